//! Gives the functions of `offload_kernels::intrinsics` their meaning on the device.

use super::team;
use crate::known::{linkage, paths};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};
use offload_kernels::contract::environment::GiveUps;
use offload_kernels::contract::tiling::Tiling;

/// The *deferred* intrinsics, whose meaning later passes decide. Until then they are calls that touch no memory of the program's.
const DEFERRED: &str = "
    declare void @offload_enter_iteration(i64, i64, i64) nounwind willreturn memory(inaccessiblemem: readwrite)
    declare i32 @offload_group_size() nounwind willreturn memory(none)
    declare i32 @offload_group_columns() nounwind willreturn memory(none)
    declare zeroext i1 @offload_is_jammed() nounwind willreturn memory(none)
    declare zeroext i1 @offload_runs_once() nounwind willreturn memory(none)
    declare i64 @offload_position(i32, i64) nounwind willreturn memory(none)
    declare void @offload_member(i32) nounwind willreturn memory(inaccessiblemem: readwrite)
    declare i64 @offload_coordinate(i32, i64, i64, i64) nounwind willreturn speculatable memory(none)
    declare i64 @offload_remainder(i64, i64, i64) nounwind willreturn speculatable memory(none)
    declare zeroext i1 @offload_has_block_offset() nounwind willreturn speculatable memory(none)
    declare zeroext i1 @offload_speculate() nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_note_exceptions(i32) nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_note_ordered_loop(ptr, i64) nomerge nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_rare() cold nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_count_give_up(ptr, i1 zeroext) nounwind willreturn memory(inaccessiblemem: readwrite)
    declare void @offload_give_up() cold nomerge nounwind noreturn memory(inaccessiblemem: readwrite)
";

/// The product's upper half is the quotient, or one less.
const REMAINDER: &str = "
    define linkonce_odr i64 @offload_remainder(i64 %dividend, i64 %divisor, i64 %reciprocal) alwaysinline {
      %wide_dividend = zext i64 %dividend to i128
      %wide_reciprocal = zext i64 %reciprocal to i128
      %product = mul i128 %wide_dividend, %wide_reciprocal
      %upper = lshr i128 %product, 64
      %estimate = trunc i128 %upper to i64
      %taken = mul i64 %estimate, %divisor
      %rest = sub i64 %dividend, %taken
      %less = sub i64 %rest, %divisor
      %remainder = call i64 @llvm.umin.i64(i64 %rest, i64 %less)
      ret i64 %remainder
    }
";

/// The block's dynamic shared memory, which the driver defines.
pub const SHARED_MEMORY: &str = "offload_shared";

/// Renames each intrinsic `x` to `offload_x`, and `team::x` to `offload_team_x`, and defines those that are not deferred.
pub fn define(module: &Module) -> Result<(), String> {
    let context = module.context();
    let deferred = context.parse([DEFERRED, team::DEFERRED].concat())?;
    for function in module.functions() {
        if !function.is_declaration() {
            // The optimiser must not copy a call that reaches a barrier. It unmarks the functions that reach none.
            function.add_attribute("convergent");
        } else if let Some(name) = paths::intrinsic_name(&function.path()) {
            let replacement = module.declare(&format!("offload_{}", name.replace("::", "_")), function.value_type());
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

/// Whether `instruction` calls this deferred intrinsic.
pub fn is(instruction: Instruction, name: &str) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().strip_prefix("offload_") == Some(name))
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

/// Resolves the intrinsics that say which iterations a thread takes.
pub fn resolve_tiling(module: &Module, tiling: Tiling) {
    let constant = |bits, value: u32| Some(module.context().integer(bits).constant(value.into()));
    resolve(module, "group_size", constant(32, tiling.group));
    resolve(module, "group_columns", constant(32, tiling.columns));
    resolve(module, "is_jammed", constant(1, tiling.jammed.into()));
    resolve(module, "runs_once", constant(1, tiling.once.into()));
    for call in calls(module, "coordinate") {
        let mut point = [1, 2, 3].map(|number| call.operand(number));
        point.swap(0, tiling.lead);
        call.replace_with(point[call.operand(0).as_integer().expect("the axis is a constant") as usize]);
    }
    // Where a group has one member, the loop over its members goes.
    let members = |call: &Instruction| if call.operand(0).is_zero() { tiling.columns } else { tiling.group };
    calls(module, "member").into_iter().filter(|call| members(call) == 1).for_each(Instruction::erase);
}

/// Replaces each call of `position` by the position itself. A `narrow` one is known to fit in 32 bits.
pub fn resolve_positions(module: &Module, narrow: bool) {
    let needed = module.context().integer(if narrow { 32 } else { 64 });
    for call in calls(module, "position") {
        let builder = Builder::before(call);
        call.replace_with(builder.cast(Opcode::ZExt, builder.cast(Opcode::Trunc, call.operand(1), needed), call.ty()));
    }
}

/// Stands for the trip count of one of the region's loops, in code that only the host evaluates.
pub fn trip_count<'c>(builder: &Builder<'c>, beside: Function<'c>, axis: u64) -> Value<'c> {
    let long = beside.context().integer(64);
    builder.call(beside.declare_beside("offload_trip_count", long.function(&[long])), &[long.constant(axis)])
}

/// Replaces the calls of `remainder` by its arithmetic.
pub fn define_remainder(module: &Module) -> Result<(), String> {
    inline_deferred(module, "remainder", REMAINDER)
}

/// Gives `count_give_up` its body. As assembly, no part of it moves out of the other version and into registers.
pub fn define_count_give_up(module: &Module) -> Result<(), String> {
    let (mask, row_bytes) = (GiveUps::ROWS - 1, size_of::<GiveUps>() / GiveUps::ROWS);
    let assembly = format!(
        "{{ .reg .pred p; .reg .b32 r; .reg .b64 a; setp.ne.u64 p, $0, 0; mov.u32 r, %clock; and.b32 r, r, {mask}; \
         mad.wide.u32 a, r, {row_bytes}, $0; @p red.relaxed.gpu.global.add.u64 [a], 1; }}"
    );
    let definition = format!(
        r#"define linkonce_odr void @offload_count_give_up(ptr %counts, i1 zeroext %is_whole) alwaysinline {{
          br i1 %is_whole, label %count, label %end
        count:
          call void asm sideeffect "{assembly}", "l"(ptr %counts) nounwind willreturn memory(inaccessiblemem: readwrite)
          br label %end
        end:
          ret void
        }}"#
    );
    inline_deferred(module, "count_give_up", &definition)
}

/// Puts `definition` in the place of each call of a deferred intrinsic, which rustc has marked not to be inlined.
fn inline_deferred(module: &Module, name: &str, definition: &str) -> Result<(), String> {
    let calls = calls(module, name);
    if calls.is_empty() {
        return Ok(());
    }
    calls.iter().for_each(|call| call.remove_call_attribute("noinline"));
    module.link(module.context().parse(definition)?)?;
    module.run("always-inline,globaldce")
}
