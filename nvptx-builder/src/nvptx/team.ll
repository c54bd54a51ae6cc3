; The device's bodies of the functions in `offload_kernels::intrinsics::team`, and what guards call. `team.rs` adds those
; that depend on the kernel, or on a struct's layout.

@offload_team_words = internal addrspace(3) global [32 x i32] undef, align 4
@offload_team_word = internal addrspace(3) global i32 undef, align 4

define i32 @offload_team_grid_threads() alwaysinline {
  %blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %all = mul nuw i32 %blocks, %threads
  ret i32 %all
}

; The grid counts the first warp of each block first, so that a short loop spreads over all multiprocessors.
define i32 @offload_team_member(i32 %size) alwaysinline {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %lanes = call i32 @llvm.umin.i32(i32 %threads, i32 32)
  %lane = and i32 %thread, 31
  %first = and i32 %thread, -32
  %in_earlier_warps = mul nuw i32 %first, %blocks
  %in_earlier_blocks = mul nuw i32 %block, %lanes
  %earlier = add nuw i32 %in_earlier_warps, %in_earlier_blocks
  %in_grid = add nuw i32 %earlier, %lane
  %last = add i32 %size, -1
  %in_block = and i32 %thread, %last
  %is_grid = call i1 @offload_team_is_grid()
  %number = select i1 %is_grid, i32 %in_grid, i32 %in_block
  %is_apart = icmp eq i32 %size, 0
  %member = select i1 %is_apart, i32 0, i32 %number
  ret i32 %member
}

; Which of a block's `%places` for local variables the team has.
define i32 @offload_team_place(i32 %size, i32 %places) alwaysinline {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %mask = sub i32 0, %size
  %first = and i32 %thread, %mask
  %scaled = mul nuw i32 %first, %places
  %shift = call i32 @llvm.cttz.i32(i32 %threads, i1 true)
  %place = lshr i32 %scaled, %shift
  ret i32 %place
}

define i32 @offload_team_hide(i32 %value) alwaysinline {
  %copy = call i32 asm sideeffect "mov.b32 $0, $1;", "=r,r"(i32 %value) nounwind willreturn memory(inaccessiblemem: readwrite)
  ret i32 %copy
}

define ptr @offload_team_warp_words() alwaysinline {
  ret ptr addrspacecast (ptr addrspace(3) @offload_team_words to ptr)
}

define zeroext i1 @offload_team_is_private(ptr %pointer) alwaysinline {
  %is_local = call i1 @llvm.nvvm.isspacep.local(ptr %pointer)
  ret i1 %is_local
}

; A thread that has ended casts no vote. The exit lies in the same assembly, so that no optimiser sees a panic.
define void @offload_team_confirm_lanes(i32 %lanes) alwaysinline convergent {
  %here = call i32 asm sideeffect "activemask.b32 $0;", "=r"() convergent nounwind
  %present = and i32 %here, %lanes
  %are_here = icmp eq i32 %present, %lanes
  br i1 %are_here, label %end, label %vote
vote:
  call void asm sideeffect "{ .reg .pred p; .reg .b32 r; setp.ne.u32 p, $0, 0; vote.sync.ballot.b32 r, p, $0; and.b32 r, r, $0; setp.ne.u32 p, r, $0; @p exit; }", "r"(i32 %lanes) convergent nounwind
  br label %end
end:
  ret void
}

define void @offload_team_wait_for_block() alwaysinline convergent {
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  call void asm sideeffect "{ .reg .pred p; .reg .b32 r; setp.ne.u32 p, $0, 0; bar.red.popc.u32 r, 0, p; setp.ne.u32 p, r, $0; @p exit; }", "r,~{memory}"(i32 %threads) convergent nounwind
  ret void
}

; All of a team's lanes run the same instructions, so one whose result is not used may go.
define i32 @offload_team_shuffle(i32 %lanes, i32 %word, i32 %lane) alwaysinline convergent {
  %result = call i32 asm "shfl.sync.idx.b32 $0, $1, $2, 31, $3;", "=r,r,r,r"(i32 %word, i32 %lane, i32 %lanes) convergent nounwind willreturn memory(none)
  ret i32 %result
}

; The lane of the first thread of a team that lies in one warp.
define private i32 @first_lane(i32 %size) alwaysinline {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mask = sub i32 32, %size
  %first = and i32 %thread, %mask
  ret i32 %first
}

define private i32 @lanes(i32 %size) alwaysinline {
  %first = call i32 @first_lane(i32 %size)
  %others = sub i32 32, %size
  %lowest = lshr i32 -1, %others
  %lanes = shl i32 %lowest, %first
  ret i32 %lanes
}

; The blocks add 1 each, and the first the rest of 2^31, so the top bit turns over when the last has come.
define private void @meet_other_blocks() alwaysinline {
start:
  %blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %has_others = icmp ne i32 %blocks, 1
  %is_first_thread = icmp eq i32 %thread, 0
  %leads = and i1 %has_others, %is_first_thread
  br i1 %leads, label %arrive, label %end
arrive:
  %arrivals = call ptr @offload_team_arrivals()
  %claimed = call ptr @offload_team_fault_claimed()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %is_first = icmp eq i32 %block, 0
  %rest = sub i32 -2147483647, %blocks
  %share = select i1 %is_first, i32 %rest, i32 1
  call void asm sideeffect "fence.acq_rel.gpu;", "~{memory}"() nounwind
  %before = atomicrmw add ptr %arrivals, i32 %share monotonic, align 4
  br label %poll
poll:
  %fault = load atomic i32, ptr %claimed monotonic, align 4
  %now = load atomic i32, ptr %arrivals acquire, align 4
  %changes = xor i32 %before, %now
  %has_turned = icmp slt i32 %changes, 0
  %has_failed = icmp ne i32 %fault, 0
  %is_over = or i1 %has_turned, %has_failed
  br i1 %is_over, label %leave, label %poll
leave:
  call void asm sideeffect "{ .reg .pred p; setp.ne.u32 p, $0, 0; @p exit; }", "r,~{memory}"(i32 %fault) nounwind
  br label %end
end:
  ret void
}

define private void @wait_for_lanes(i32 %lanes) alwaysinline convergent {
  call void asm sideeffect "bar.warp.sync $0;", "r,~{memory}"(i32 %lanes) convergent nounwind
  call void @offload_team_confirm_lanes(i32 %lanes)
  ret void
}

define void @offload_team_wait_for_other_blocks(i32 %lanes) alwaysinline convergent {
  call void @meet_other_blocks()
  call void @wait_for_lanes(i32 %lanes)
  ret void
}

define void @offload_team_wait(i32 %size) alwaysinline convergent {
  %has_others = icmp ugt i32 %size, 1
  br i1 %has_others, label %wait, label %end
wait:
  %is_grid = call i1 @offload_team_is_grid()
  br i1 %is_grid, label %grid, label %smaller
grid:
  call void @offload_team_wait_for_block()
  call void @meet_other_blocks()
  call void @offload_team_wait_for_block()
  br label %end
smaller:
  %is_block = icmp ugt i32 %size, 32
  br i1 %is_block, label %block, label %warp
block:
  call void @offload_team_wait_for_block()
  br label %end
warp:
  %lanes = call i32 @lanes(i32 %size)
  call void @wait_for_lanes(i32 %lanes)
  br label %end
end:
  ret void
}

define private void @wait_out_of_line(i32 %size) noinline convergent {
  call void @offload_team_wait(i32 %size)
  ret void
}

; As `wait`, in less code.
define void @offload_team_wait_rarely(i32 %size) alwaysinline convergent {
  %has_others = icmp ugt i32 %size, 1
  br i1 %has_others, label %wait, label %end
wait:
  call void @wait_out_of_line(i32 %size)
  br label %end
end:
  ret void
}

define private i32 @broadcast_through(ptr %place, i32 %size, i32 %word) alwaysinline convergent {
  %member = call i32 @offload_team_member(i32 %size)
  %leads = icmp eq i32 %member, 0
  br i1 %leads, label %store, label %load
store:
  store i32 %word, ptr %place, align 4
  br label %load
load:
  call void @offload_team_wait(i32 %size)
  %result = load i32, ptr %place, align 4
  ret i32 %result
}

define i32 @offload_team_broadcast(i32 %size, i32 %word) alwaysinline convergent {
  %has_others = icmp ugt i32 %size, 1
  br i1 %has_others, label %send, label %alone
alone:
  ret i32 %word
send:
  %is_grid = call i1 @offload_team_is_grid()
  br i1 %is_grid, label %grid, label %smaller
grid:
  %slots = call ptr @offload_team_grid_slots()
  %of_grid = call i32 @broadcast_through(ptr %slots, i32 %size, i32 %word)
  ret i32 %of_grid
smaller:
  %is_block = icmp ugt i32 %size, 32
  br i1 %is_block, label %block, label %warp
block:
  %of_block = call i32 @broadcast_through(ptr addrspacecast (ptr addrspace(3) @offload_team_word to ptr), i32 %size, i32 %word)
  call void @offload_team_wait_for_block()
  ret i32 %of_block
warp:
  call void @offload_team_wait(i32 %size)
  %lanes = call i32 @lanes(i32 %size)
  %first = call i32 @first_lane(i32 %size)
  %of_warp = call i32 @offload_team_shuffle(i32 %lanes, i32 %word, i32 %first)
  ret i32 %of_warp
}
