//! Gives the functions of `offload_kernels::intrinsics::team` their meaning on the device.
//!
//! All are deferred, since the pass `teams` must see them. It resolves some, and [`define`] the others.

use super::{intrinsics, opaque, thread_state};
use crate::known::linkage;
use crate::llvm::{Builder, Instruction, Module, Opcode, Type, Value};
use offload_kernels::contract::environment::{Environment, SyncWords};
use offload_kernels::contract::teams::{TeamLaunch, Teams};
use offload_kernels::intrinsics::team::SLOT_ALIGN;
use std::mem::offset_of;

/// What the optimiser may assume. Nothing moves across those that may touch all memory.
pub const DEFERRED: &str = "
    declare zeroext i1 @offload_team_is_used() #0
    declare zeroext i1 @offload_team_is_grid() #0
    declare i32 @offload_team_member(i32) #0
    declare ptr @offload_team_block_slots(i64) #1
    declare ptr @offload_team_warp_words() #0
    declare ptr @offload_team_scratch() #0
    declare i64 @offload_team_scratch_bytes() #0
    declare zeroext i1 @offload_team_is_private(ptr) #0
    declare i64 @offload_team_position(i64) #0
    declare i32 @offload_team_size() nounwind willreturn memory(inaccessiblemem: read)
    declare zeroext i1 @offload_team_lend(ptr) #1
    declare i32 @offload_team_hide(i32) #1
    declare void @offload_team_update(ptr) #1
    declare zeroext i1 @offload_team_has_updated_private() #1
    declare void @offload_team_shared_room(i64) #1
    declare void @offload_team_reach(ptr, i64, i1 zeroext, i64) #1
    declare i64 @offload_team_probed() #1
    declare void @offload_team_enter_iteration(ptr, i64, i32, i64, i64, i64, i64) #1
    declare void @offload_team_leave_iteration() #1
    declare ptr @offload_team_grid_slots() #1
    declare void @offload_team_confirm_lanes(i32) #2
    declare i32 @offload_team_shuffle(i32, i32, i32) convergent nounwind willreturn memory(none)
    declare void @offload_team_form(i32) convergent noduplicate nounwind
    declare void @offload_team_part() #3
    declare void @offload_team_join(i32) #3
    declare void @offload_team_settle() #3
    declare void @offload_team_wait(i32) #3
    declare void @offload_team_wait_for_block() #3
    declare void @offload_team_wait_for_other_blocks(i32) #3
    declare i32 @offload_team_broadcast(i32, i32) #3
    attributes #0 = { nounwind willreturn memory(none) }
    attributes #1 = { nomerge nounwind willreturn memory(inaccessiblemem: readwrite) }
    attributes #2 = { convergent nounwind memory(inaccessiblemem: readwrite) }
    attributes #3 = { convergent nomerge nounwind }
";

/// Gives the declarations that the builder has made itself their attributes.
pub fn describe_deferred(module: &Module) {
    let models = module.context().parse(DEFERRED).expect("the declarations are valid");
    for model in models.functions() {
        module.function(&model.name()).inspect(|declared| declared.copy_attributes(model));
    }
}

/// The name of the team's intrinsic that `instruction` calls.
pub fn name(instruction: Instruction) -> Option<String> {
    Some(instruction.callee()?.name().strip_prefix("offload_team_")?.to_owned())
}

pub fn calls<'c>(module: &Module<'c>, name: &str) -> Vec<Instruction<'c>> {
    intrinsics::calls(module, &format!("team_{name}"))
}

/// As [`intrinsics::resolve`].
pub fn resolve<'c>(module: &Module<'c>, name: &str, result: Option<Value<'c>>) {
    intrinsics::resolve(module, &format!("team_{name}"), result);
}

/// Calls an intrinsic, or another function that [`define`] supplies.
pub fn call<'c>(
    module: &Module<'c>,
    at: &Builder<'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    at.call(module.declare(&format!("offload_team_{name}"), result.function(&types)), arguments)
}

/// A new variable in the block's shared memory, by a generic address.
pub fn shared_variable<'c>(module: &Module<'c>, at: &Builder<'c>, bytes: u64, alignment: u32) -> Value<'c> {
    const SHARED: u32 = 3;
    let variable = module.add_variable(module.context().integer(8).array(bytes), SHARED);
    variable.set_alignment(alignment);
    at.cast(Opcode::AddrSpaceCast, variable.value(), module.context().pointer())
}

/// Resolves `position`, which [`define`] leaves.
pub fn hide_positions(module: &Module) {
    for call in calls(module, "position") {
        let at = Builder::before(call);
        let hidden = opaque::copy(&at, at.cast(Opcode::Trunc, call.operand(0), module.context().integer(32)));
        let position = at.cast(Opcode::ZExt, hidden, call.ty());
        drop(at);
        call.replace_with(position);
    }
}

/// The shared memory of `team.ll`, at most.
pub const OWN_SHARED_BYTES: u64 = 4 * 32 + 4 + SLOT_ALIGN as u64;

/// Inlines the intrinsics that are left. `global_bytes` is as in `Teams`.
pub fn define(module: &Module, is_grid: bool, global_bytes: u64) -> Result<(), String> {
    let all = module.functions().into_iter().filter(|function| function.name().starts_with("offload_team_"));
    for call in all.flat_map(|function| function.calls()) {
        call.remove_call_attribute("noinline");
        // These would pass to the barriers, and say that those leave some memory alone.
        call.remove_alias_scopes();
    }
    let text =
        [include_str!("team.ll"), &with_layout(is_grid, global_bytes), &bulk("copy", "ptr"), &bulk("fill", "i8")];
    let bodies = module.context().parse(text.concat())?;
    linkage::offer(&bodies);
    module.link(bodies)?;
    module.run("always-inline,globaldce")
}

fn with_layout(is_grid: bool, global_bytes: u64) -> String {
    let (sync, launch) = (offset_of!(Environment, sync), offset_of!(Environment, teams));
    let [sync, memory, scratch_bytes] =
        [sync, launch + offset_of!(TeamLaunch, memory), launch + offset_of!(TeamLaunch, scratch_bytes)]
            .map(|offset| thread_state::ENVIRONMENT + offset);
    let (arrivals, claimed) = (offset_of!(SyncWords, arrivals), offset_of!(SyncWords, fault_claimed));
    let (round, slot) = (thread_state::ROUND, Teams::SLOT_BYTES);
    format!(
        "declare ptr @offload_thread_state() nounwind willreturn memory(none)
        define zeroext i1 @offload_team_is_grid() alwaysinline {{
          ret i1 {is_grid}
        }}
        define private ptr @global_at(i64 %field, i64 %offset) alwaysinline {{
          %state = call ptr @offload_thread_state()
          %at = getelementptr i8, ptr %state, i64 %field
          %generic = load ptr, ptr %at, align 8
          %global = addrspacecast ptr %generic to ptr addrspace(1)
          %inside = getelementptr i8, ptr addrspace(1) %global, i64 %offset
          %result = addrspacecast ptr addrspace(1) %inside to ptr
          ret ptr %result
        }}
        define private ptr @offload_team_arrivals() alwaysinline {{
          %word = call ptr @global_at(i64 {sync}, i64 {arrivals})
          ret ptr %word
        }}
        define private ptr @offload_team_fault_claimed() alwaysinline {{
          %word = call ptr @global_at(i64 {sync}, i64 {claimed})
          ret ptr %word
        }}
        define i64 @offload_team_scratch_bytes() alwaysinline {{
          %state = call ptr @offload_thread_state()
          %at = getelementptr i8, ptr %state, i64 {scratch_bytes}
          %bytes = load i64, ptr %at, align 8
          ret i64 %bytes
        }}
        define ptr @offload_team_memory() alwaysinline {{
          %scratch = call i64 @offload_team_scratch_bytes()
          %each = add i64 %scratch, {global_bytes}
          %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
          %wide = zext i32 %block to i64
          %team = select i1 {is_grid}, i64 0, i64 %wide
          %offset = mul i64 %team, %each
          %memory = call ptr @global_at(i64 {memory}, i64 %offset)
          ret ptr %memory
        }}
        define ptr @offload_team_scratch() alwaysinline {{
          %memory = call ptr @offload_team_memory()
          %scratch = getelementptr i8, ptr %memory, i64 {global_bytes}
          ret ptr %scratch
        }}
        define ptr @offload_team_grid_slots() alwaysinline {{
          %state = call ptr @offload_thread_state()
          %round_at = getelementptr i8, ptr %state, i64 {round}
          %round = load i32, ptr %round_at, align 4
          %next = xor i32 %round, 1
          store i32 %next, ptr %round_at, align 4
          %blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
          %earlier = mul i32 %round, %blocks
          %wide = zext i32 %earlier to i64
          %scratch = call ptr @offload_team_scratch()
          %bytes = call i64 @offload_team_scratch_bytes()
          %sets = getelementptr i8, ptr %scratch, i64 %bytes
          %slots = getelementptr [{slot} x i8], ptr %sets, i64 %wide
          ret ptr %slots
        }}
        "
    )
}

/// `memcpy` or `memset`, of which this thread is number `%member` of `%sharers`. It moves the widest aligned words.
fn bulk(name: &str, source: &str) -> String {
    let copies = source == "ptr";
    let walk = |(bytes, ty): (u32, &str)| {
        let word = match copies {
            true => format!(
                "%from{bytes} = getelementptr i8, ptr %source, i64 %at{bytes}
                 %word{bytes} = load {ty}, ptr %from{bytes}, align {bytes}"
            ),
            false => format!(
                "%one{bytes} = insertelement <{bytes} x i8> poison, i8 %source, i32 0
                 %all{bytes} = shufflevector <{bytes} x i8> %one{bytes}, <{bytes} x i8> poison, <{bytes} x i32> zeroinitializer
                 %word{bytes} = bitcast <{bytes} x i8> %all{bytes} to {ty}"
            ),
        };
        format!(
            "start{bytes}:
              %first{bytes} = mul i64 %own, {bytes}
              %step{bytes} = mul i64 %count, {bytes}
              br label %test{bytes}
            test{bytes}:
              %at{bytes} = phi i64 [ %first{bytes}, %start{bytes} ], [ %next{bytes}, %move{bytes} ]
              %is_inside{bytes} = icmp ult i64 %at{bytes}, %len
              br i1 %is_inside{bytes}, label %move{bytes}, label %end
            move{bytes}:
              {word}
              %to{bytes} = getelementptr i8, ptr %destination, i64 %at{bytes}
              store {ty} %word{bytes}, ptr %to{bytes}, align {bytes}
              %next{bytes} = add nuw i64 %at{bytes}, %step{bytes}
              br label %test{bytes}
            "
        )
    };
    let walks: String = [(16, "<2 x i64>"), (4, "i32"), (1, "i8")].into_iter().map(walk).collect();
    let from = if copies { "ptrtoint ptr %source to i64" } else { "add i64 0, 0" };
    format!(
        "define void @offload_team_{name}(ptr %destination, {source} %source, i64 %len, i32 %member, i32 %sharers) alwaysinline {{
          %own = zext i32 %member to i64
          %count = zext i32 %sharers to i64
          %to = ptrtoint ptr %destination to i64
          %from = {from}
          %both = or i64 %to, %from
          %bits = or i64 %both, %len
          %low4 = and i64 %bits, 15
          %fits16 = icmp eq i64 %low4, 0
          br i1 %fits16, label %start16, label %narrower
        narrower:
          %low2 = and i64 %bits, 3
          %fits4 = icmp eq i64 %low2, 0
          br i1 %fits4, label %start4, label %start1
        {walks}
        end:
          ret void
        }}
        "
    )
}
