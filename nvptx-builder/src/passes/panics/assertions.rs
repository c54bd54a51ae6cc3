//! Replaces the instances of `assert_failed` that a dependency has compiled.
//!
//! rustc reuses those, though they may have no bitcode and no debug info. The types that they show are those of the
//! variables which `assert_eq!` declares around the call.

use crate::known::debug_info::{DebugInfo, Node};
use crate::known::panics::{ASSERT_FAILED_INNER, is_assertion};
use crate::link::symbols::{Catalogue, Home};
use crate::llvm::{Function, Module};

/// Returns the formatters that the replacements name, each with the type that it stands for. They have no code.
pub fn replace<'c, 'i>(
    module: &Module<'c>,
    info: &'i DebugInfo,
    catalogue: &Catalogue,
) -> Result<Vec<(String, Option<Node<'i>>)>, String> {
    let (mut ir, mut formatters, mut replaced) = (String::new(), Vec::new(), Vec::new());
    for function in module.functions().into_iter().filter(|function| is_foreign(*function, info, catalogue)) {
        let (number, symbol) = (replaced.len(), function.name());
        let types: Vec<_> = function.parameters().iter().map(|parameter| parameter.ty().to_string()).collect();
        // The kind, then two references of one or two words each, then the message's two words and the location.
        let Some(operand_words @ 2..=4) = types.len().checked_sub(4) else { continue };
        let operands = ["left_val", "right_val"].map(|name| info.variable_at_call(&symbol, name));
        let left_words =
            operands[0].map_or(operand_words / 2, |reference| reference.size() / 8).clamp(1, operand_words - 1);

        let (mut body, mut arguments) = (String::new(), String::from("i8 %p0"));
        for (side, words) in [1..1 + left_words, 1 + left_words..1 + operand_words].into_iter().enumerate() {
            let formatter = formatter_symbol(2 * number + side);
            let vtable = format!("@offload_operand_{number}_{side}");
            ir += &format!("define void @\"{formatter}\"() {{ unreachable }}\n");
            ir += &format!("{vtable} = private constant {{ ptr }} {{ ptr @\"{formatter}\" }}\n");
            body += &format!("%side{side} = alloca [3 x i64], align 8\n");
            for (word, parameter) in words.enumerate() {
                body += &format!("%at{parameter} = getelementptr i64, ptr %side{side}, i64 {word}\n");
                body += &format!("store {} %p{parameter}, ptr %at{parameter}, align 8\n", types[parameter]);
            }
            arguments += &format!(", ptr %side{side}, ptr {vtable}");
            formatters.push((formatter, operands[side]));
        }
        let typed = |index: usize| format!("{} %p{index}", types[index]);
        let parameters: Vec<_> = (0..types.len()).map(typed).collect();
        let name = format!("offload_assertion_{number}");
        ir += &format!(
            "define void @{name}({}) noreturn {{\n{body}call void @{ASSERT_FAILED_INNER}({arguments}, {})\nunreachable\n}}\n",
            parameters.join(", "),
            parameters[1 + operand_words..].join(", ")
        );
        replaced.push((symbol, name));
    }
    if !replaced.is_empty() {
        ir += &format!("declare void @{ASSERT_FAILED_INNER}(i8, ptr, ptr, ptr, ptr, ptr, ptr, ptr) noreturn");
        module.link(module.context().parse(ir)?)?;
    }
    for (old, new) in replaced.iter().filter_map(|(old, new)| module.function(old).zip(module.function(new))) {
        old.replace_with(new);
    }
    Ok(formatters)
}

/// Whether `function` is an instance of `assert_failed` that a dependency has compiled, so that its types are unknown.
/// The standard library's own instances have their types in their names, and always have bitcode.
pub fn is_foreign(function: Function, info: &DebugInfo, catalogue: &Catalogue) -> bool {
    let has_types = || info.function(&function.name()).is_some_and(|it| it.items("templateParams").next().is_some());
    is_assertion(function) && !has_types() && !matches!(catalogue.home(&function.name()), Some(Home::Standard(_)))
}

fn formatter_symbol(number: usize) -> String {
    let owner = "_$LT$value$u20$as$u20$core..fmt..Debug$GT$";
    format!("_ZN{}{owner}3fmt17h{number:016x}E", owner.len())
}
