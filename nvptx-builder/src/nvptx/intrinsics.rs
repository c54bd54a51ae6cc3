//! Gives the functions of `offload_kernels::intrinsics` their meaning on the device.

use crate::known::{linkage, paths};
use crate::llvm::{Instruction, Module, Value};

/// The *deferred* intrinsics, whose meaning later passes decide. Until then they are calls that touch no memory of the program's.
const DEFERRED: &str = "
    declare void @offload_enter_iteration(i64, i64, i64) nounwind willreturn memory(inaccessiblemem: readwrite)
    declare i32 @offload_group_size() nounwind willreturn memory(none)
    declare zeroext i1 @offload_has_block_offset() nounwind willreturn speculatable memory(none)
    declare zeroext i1 @offload_speculate() nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_rare() cold nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_give_up() cold nounwind noreturn memory(inaccessiblemem: readwrite)
";

/// The block's dynamic shared memory, which the driver defines.
pub const SHARED_MEMORY: &str = "offload_shared";

/// Renames each intrinsic `x` to `offload_x`, and defines those that are not deferred.
pub fn define(module: &Module) -> Result<(), String> {
    let context = module.context();
    let deferred = context.parse(DEFERRED)?;
    for function in module.functions() {
        if !function.is_declaration() {
            // The optimiser must not copy a call that reaches a barrier. It unmarks the functions that reach none.
            function.add_attribute("convergent");
        } else if let Some(name) = paths::intrinsic_name(&function.path()) {
            let replacement = module.declare(&format!("offload_{name}"), function.value_type());
            deferred.function(&replacement.name()).inspect(|model| replacement.copy_attributes(*model));
            function.replace_with(replacement);
        }
    }
    link_bodies(module)
}

/// Defines the intrinsics that `module` declares as `offload_x`, unless they are deferred.
pub fn link_bodies(module: &Module) -> Result<(), String> {
    let bodies = module.context().parse(include_str!("intrinsics.ll"))?;
    linkage::offer(&bodies);
    module.link(bodies)
}

/// The calls of a deferred intrinsic.
pub fn calls<'c>(module: &Module<'c>, name: &str) -> Vec<Instruction<'c>> {
    module.function(&format!("offload_{name}")).map_or(Vec::new(), |function| function.calls())
}

/// Replaces the calls of a deferred intrinsic by their result, if they have one.
pub fn resolve<'c>(module: &Module<'c>, name: &str, result: Option<Value<'c>>) {
    for call in calls(module, name) {
        result.inspect(|result| call.replace_uses_with(*result));
        call.erase();
    }
}
