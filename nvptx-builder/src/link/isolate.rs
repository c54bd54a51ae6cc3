//! Takes out of freshly linked code all that ties it to the host, before the optimiser can draw conclusions from it.

use super::features;
use crate::describe::problem::Cause;
use crate::known::{allocator, panics, paths};
use crate::llvm::{Function, Linkage, Module, Symbol, Variable};
use crate::nvptx::{library, target};

/// The attribute of the functions that are isolated already.
const DONE: &str = "offload-isolated";

pub fn run(module: &Module) -> Result<(), String> {
    for (alias, target) in module.aliases() {
        alias.replace_uses_with(target);
    }
    module.variables().into_iter().for_each(hide_state);
    for function in module.functions().into_iter().filter(|function| !function.has_string_attribute(DONE)) {
        if function.is_declaration() {
            continue;
        }
        if is_followed(*function) {
            target::retarget(function);
            // Whether a function is inlined on the host says nothing about the GPU.
            ["noinline", "optnone", "optsize", "minsize"].into_iter().for_each(|name| function.remove_attribute(name));
            function.add_string_attribute(DONE, "");
        } else {
            drop_body(module, function);
        }
    }
    // Nothing unwinds on the GPU.
    module.run("function(lower-invoke,unreachableblockelim)")?;
    module.functions().into_iter().for_each(Function::remove_personality);
    Ok(())
}

/// Whether the device needs the host's definition of `symbol`. The passes replace or reject the others.
pub fn is_followed(symbol: Symbol) -> bool {
    let Some(function) = symbol.as_function() else {
        return symbol.as_variable().is_some_and(|variable| !variable.is_thread_local());
    };
    if function.is_intrinsic() {
        return false;
    }
    let path = function.path();
    let replaced =
        paths::intrinsic_name(&path).is_some() || library::replaces(&path) || panics::is_panic(function, &path);
    !replaced && allocator::Entry::at(&path).is_none() && Cause::of_function(&path).is_none()
}

fn drop_body<'c>(module: &Module<'c>, function: Function<'c>) {
    let (name, declaration) = (function.name(), module.add_function("", function.value_type()));
    declaration.copy_calling_convention(function);
    if function.has_attribute("noreturn") {
        declaration.add_attribute("noreturn");
    }
    function.replace_with(declaration);
    declaration.set_name(&name);
}

/// Makes a declaration of a variable that can change.
///
/// The optimiser would fold in its first value, and delete the stores to it. A declaration keeps every use, and each
/// that survives optimisation is a build error.
fn hide_state(variable: Variable) {
    if variable.is_immutable() && !variable.is_thread_local() {
        return;
    }
    if paths::is_feature_cache(&variable.path()) {
        return features::answer_standard_library(variable);
    }
    if !variable.is_declaration() {
        variable.set_initializer(None);
        variable.set_linkage(Linkage::External);
    }
}
