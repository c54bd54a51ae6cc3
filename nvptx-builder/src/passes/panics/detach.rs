//! Makes each panic take the values in its message, in place of their addresses and their formatters.
//!
//! An address that escaped to a cold call would keep its variable in local memory on the hot path too.

use super::message::{self, Message, Template};
use super::reading::ZEROS;
use super::{holes, own};
use crate::known::fmt_template::{self, Count, Item};
use crate::known::locations::Location;
use crate::known::{linkage, panics, paths};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Type, TypeKind, Value};
use std::collections::{BTreeSet, HashMap};

/// A declaration with this attribute is a detached panic. The attribute is its message's source, and its parameters
/// are a `&Location` or null, then what fills the holes.
pub const MESSAGE: &str = "offload-message";

const DISSOLVE: &str = "dce,sroa<modify-cfg>,sccp,early-cse";

/// Detaches the calls of panicking functions. Unless this is the `last` time, those with an unknown template wait.
///
/// Several kernels may share the module, so what happens to a function must not depend on the others in it.
pub fn run(module: &Module, last: bool) -> Result<(), String> {
    if !last {
        inline_helpers(module);
        // Dissolving variables takes time for each of a function's blocks, so it is first done before they are inlined.
        module.run(&format!("function(sroa<modify-cfg>),always-inline,function({DISSOLVE})"))?;
    }
    let mut stubs = Stubs {
        module,
        stem: if last { "offload_late" } else { "offload_early" },
        ir: String::new(),
        known: HashMap::new(),
    };
    let (mut gathered, mut with_values, mut changed) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (panic, path) in super::panic_functions(module) {
        for call in panic.calls() {
            changed.insert(call.function().name());
            let position = panics::arguments_position(&path).filter(|&at| at + 1 < call.arguments().len());
            match position.map(|at| (at, read_template(call, at))) {
                Some((at, Some(items))) => {
                    let has_values = items.iter().any(|item| matches!(item, Item::Placeholder(_)));
                    with_values.extend(has_values.then(|| call.function().name()));
                    let values_from = call.arguments().len();
                    gathered.push((gather(module, call, at, &items), path.clone(), items, values_from));
                }
                Some((_, None)) if !last => {}
                _ => stubs.replace(call, &path, None),
            }
        }
    }
    let run_on = |names: &BTreeSet<String>, passes| {
        names.iter().filter_map(|name| module.function(name)).try_for_each(|function| module.run_on(function, passes))
    };
    run_on(&with_values, DISSOLVE)?;
    for (name, path, items, values_from) in gathered {
        for call in module.function(&name).map_or(Vec::new(), Function::calls) {
            stubs.replace(call, &path, Some(Template { items: &items, values_from }));
        }
    }
    if stubs.known.is_empty() {
        return Ok(());
    }
    let definitions = module.context().parse(format!("{ZEROS}\n{}", stubs.ir))?;
    linkage::offer(&definitions);
    module.link(definitions)?;
    // Formatters go here, before any time is spent on them.
    module.run("always-inline,globaldce")?;
    run_on(&changed, "sroa<modify-cfg>")
}

/// Marks what builds `fmt::Arguments`, and what only passes them on to a panic.
fn inline_helpers(module: &Module) {
    let mut helpers = module.functions();
    helpers.retain(|function| {
        !function.is_declaration()
            && (function.has_attribute("noreturn") || paths::builds_format_arguments(&function.name()))
    });
    for helper in &helpers {
        helper.remove_attribute("noinline");
        helper.add_attribute("alwaysinline");
        helper.calls().into_iter().for_each(|call| call.remove_call_attribute("noinline"));
    }
}

/// The items of the `fmt::Arguments` that start at argument `at`.
fn read_template(call: Instruction, at: usize) -> Option<Vec<Item>> {
    let (template, values) = (call.arguments()[at], call.arguments()[at + 1]);
    if template.is_zero() {
        return Some(Vec::new());
    }
    // With no values, their address holds the text's length, shifted and tagged.
    let number = values.is_constant_expression().then(|| values.operand(0).as_integer()).flatten();
    if let Some(tagged) = number.filter(|number| number & 1 == 1) {
        let text = message::constant_bytes(template, call.context().integer(64).constant(tagged >> 1))?;
        return Some(vec![Item::Text(String::from_utf8(text).ok()?)]);
    }
    let is_array =
        values.is_constant() || matches!(values.as_instruction()?.opcode(), Opcode::Alloca | Opcode::GetElementPtr);
    fmt_template::parse(&template.as_variable().filter(|_| is_array)?.initializer()?.as_bytes()?)
}

/// Replaces `call` by one that also takes the contents of its array of values, which the optimiser can then dissolve.
/// Gives the name of the new callee.
fn gather<'c>(module: &Module<'c>, call: Instruction<'c>, at: usize, items: &[Item]) -> String {
    const ARGUMENT_SIZE: u64 = 16;
    let (context, builder) = (module.context(), Builder::before(call));
    let mut is_count = Vec::new();
    let mut note = |argument: usize, count| {
        is_count.resize(is_count.len().max(argument + 1), false);
        is_count[argument] = count;
    };
    for item in items {
        let Item::Placeholder(placeholder) = item else { continue };
        note(placeholder.argument, false);
        for count in [placeholder.width, placeholder.precision] {
            if let Count::Argument(argument) = count {
                note(argument, true);
            }
        }
    }
    let mut arguments = call.arguments();
    let array = std::mem::replace(&mut arguments[at + 1], context.pointer().zero());
    for (index, is_count) in (0..).zip(is_count) {
        let second = if is_count { context.integer(16) } else { context.pointer() };
        arguments.push(builder.load(context.pointer(), builder.offset(array, index * ARGUMENT_SIZE)));
        arguments.push(builder.load(second, builder.offset(array, index * ARGUMENT_SIZE + 8)));
    }
    let callee = module.add_function("offload_gathered", context.void().function(&types(&arguments)));
    builder.call(callee, &arguments);
    call.erase();
    callee.name()
}

fn types<'c>(values: &[Value<'c>]) -> Vec<Type<'c>> {
    values.iter().map(|value| value.ty()).collect()
}

/// Functions that read a message's values and pass them to its detached panic.
struct Stubs<'a, 'c> {
    module: &'a Module<'c>,
    /// Panics outlive the stubs that they are named after, so each run has its own names.
    stem: &'static str,
    ir: String,
    /// Their names, by their text.
    known: HashMap<String, String>,
}

impl<'c> Stubs<'_, 'c> {
    fn replace(&mut self, call: Instruction<'c>, path: &str, template: Option<Template>) {
        let arguments = call.arguments();
        let last = template.as_ref().map_or(arguments.len(), |template| template.values_from).checked_sub(1);
        let location = last.filter(|&last| {
            let is_pointer = arguments[last].ty().kind() == TypeKind::Pointer;
            is_pointer && (panics::is_known(path) || Location::read(arguments[last]).is_some())
        });
        let Message { instructions, source, .. } = Message::new(path, &arguments, template);
        let mut operands = vec![location.map_or("ptr null".into(), |index| format!("ptr %p{index}"))];
        operands.extend(holes::split(&source).skip(1).step_by(2).flat_map(|hole| hole.split(", ")).map(String::from));
        let parameters = arguments.iter().enumerate().map(|(index, value)| format!("{} %p{index}", value.ty()));
        let parameters = parameters.collect::<Vec<_>>().join(", ");

        let signature = self.module.context().void().function(&types(&arguments));
        let name =
            self.known.entry(format!("{parameters} {} {instructions} {source}", operands[0])).or_insert_with(|| {
                let name = self.module.add_function(self.stem, signature).name();
                let types: Vec<_> = operands.iter().filter_map(|operand| operand.split(' ').next()).collect();
                self.ir += &own::declaration(&format!("{name}.panic"), &types.join(", "), &source);
                self.ir += &format!(
                    "define void @{name}({parameters}) alwaysinline {{\n{instructions}\
                     call void @{name}.panic({})\nunreachable\n}}\n",
                    operands.join(", ")
                );
                name
            });
        Builder::before(call).call(self.module.declare(name, signature), &arguments);
        // The optimiser can find that a function with a result never returns, and leave dead code that uses that.
        if call.is_used() {
            call.replace_uses_with(call.ty().zero());
        }
        call.erase();
    }
}
