; The device's bodies of the functions in `offload_kernels::intrinsics`. Where the name of an NVVM intrinsic varies
; with the version of LLVM, they use inline assembly.

@offload_shared = external addrspace(3) global [0 x i8], align 256

define void @offload_mark(ptr %key, i32 %flags) alwaysinline {
  ret void
}

define zeroext i1 @offload_on_gpu() alwaysinline {
  ret i1 true
}

define private i32 @along(i32 %axis, i32 %x, i32 %y, i32 %z) alwaysinline {
  %is_x = icmp eq i32 %axis, 0
  %is_y = icmp eq i32 %axis, 1
  %y_or_z = select i1 %is_y, i32 %y, i32 %z
  %result = select i1 %is_x, i32 %x, i32 %y_or_z
  ret i32 %result
}

define i32 @offload_thread_index(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %result = call i32 @along(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %result
}

define i32 @offload_block_size(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  %result = call i32 @along(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %result
}

define i32 @offload_block_index(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %result = call i32 @along(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %result
}

define i32 @offload_grid_size(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
  %result = call i32 @along(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i32 %result
}

define ptr @offload_shared_memory() alwaysinline {
  ret ptr addrspacecast (ptr addrspace(3) @offload_shared to ptr)
}

; Not the unaligned `barrier.sync`: in a loop that a warp enters divided, ptxas 13.0 makes code of it that deadlocks.
define void @offload_barrier() alwaysinline convergent {
  call void asm sideeffect "bar.sync 0;", "~{memory}"() convergent nounwind
  ret void
}

define zeroext i1 @offload_barrier_any(i1 zeroext %vote) alwaysinline convergent {
  %word = zext i1 %vote to i32
  %any = call i32 asm sideeffect "{ .reg .pred p; setp.ne.u32 p, $1, 0; bar.red.or.pred p, 0, p; selp.u32 $0, 1, 0, p; }", "=r,r,~{memory}"(i32 %word) convergent nounwind
  %result = icmp ne i32 %any, 0
  ret i1 %result
}

define i32 @offload_barrier_count() alwaysinline convergent {
  %count = call i32 asm sideeffect "{ .reg .pred p; setp.ne.u32 p, $1, 0; bar.red.popc.u32 $0, 0, p; }", "=r,r,~{memory}"(i32 1) convergent nounwind
  ret i32 %count
}

define void @offload_fence_block() alwaysinline {
  call void asm sideeffect "fence.acq_rel.cta;", "~{memory}"() nounwind
  ret void
}

define void @offload_fence_device() alwaysinline {
  call void asm sideeffect "fence.acq_rel.gpu;", "~{memory}"() nounwind
  ret void
}

define void @offload_fence_system() alwaysinline {
  call void asm sideeffect "fence.acq_rel.sys;", "~{memory}"() nounwind
  ret void
}

define void @offload_atomic_add_f64(ptr %place, double %value) alwaysinline {
  %old = atomicrmw fadd ptr %place, double %value syncscope("device") monotonic, align 8
  ret void
}

; Not `atomicrmw`, which LLVM may turn into a loop to keep subnormals.
define void @offload_atomic_add_f32(ptr %place, float %value, i1 zeroext %is_shared) alwaysinline {
  br i1 %is_shared, label %shared, label %global
shared:
  %bin = addrspacecast ptr %place to ptr addrspace(3)
  call void asm sideeffect "red.relaxed.cta.shared.add.f32 [$0], $1;", "l,f,~{memory}"(ptr addrspace(3) %bin, float %value) nounwind
  ret void
global:
  %element = addrspacecast ptr %place to ptr addrspace(1)
  call void asm sideeffect "red.relaxed.gpu.global.add.f32 [$0], $1;", "l,f,~{memory}"(ptr addrspace(1) %element, float %value) nounwind
  ret void
}

; Not `cmpxchg`, after which a lane that has failed may sleep while the one that has succeeded waits for it.
define i32 @offload_compare_and_swap(ptr %place, i32 %old, i32 %new, i1 zeroext %is_shared) alwaysinline {
  br i1 %is_shared, label %shared, label %global
shared:
  %near = addrspacecast ptr %place to ptr addrspace(3)
  %found_near = call i32 asm sideeffect "atom.relaxed.cta.shared.cas.b32 $0, [$1], $2, $3;", "=r,l,r,r,~{memory}"(ptr addrspace(3) %near, i32 %old, i32 %new) nounwind
  ret i32 %found_near
global:
  %far = addrspacecast ptr %place to ptr addrspace(1)
  %found_far = call i32 asm sideeffect "atom.relaxed.gpu.global.cas.b32 $0, [$1], $2, $3;", "=r,l,r,r,~{memory}"(ptr addrspace(1) %far, i32 %old, i32 %new) nounwind
  ret i32 %found_far
}

define void @offload_fetch_shared_word(ptr %from, ptr %to) alwaysinline {
  %near = addrspacecast ptr %from to ptr addrspace(3)
  %word = call i32 asm sideeffect "atom.relaxed.cta.shared.or.b32 $0, [$1], 0;", "=r,l,~{memory}"(ptr addrspace(3) %near) nounwind
  store i32 %word, ptr %to, align 4
  ret void
}

define void @offload_exchange_shared_word(ptr %from, ptr %to) alwaysinline {
  %near = addrspacecast ptr %to to ptr addrspace(3)
  %padded = load i32, ptr %from, align 4
  %word = freeze i32 %padded
  %old = call i32 asm sideeffect "atom.relaxed.cta.shared.exch.b32 $0, [$1], $2;", "=r,l,r,~{memory}"(ptr addrspace(3) %near, i32 %word) nounwind
  ret void
}

define i32 @offload_lane() alwaysinline {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  ret i32 %lane
}

define i32 @offload_active_lanes() alwaysinline convergent {
  %here = call i32 asm sideeffect "activemask.b32 $0;", "=r"() convergent nounwind
  ret i32 %here
}

define i32 @offload_ballot(i32 %peers, i1 zeroext %vote) alwaysinline convergent {
  %word = zext i1 %vote to i32
  %votes = call i32 asm sideeffect "{ .reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, p, $2; }", "=r,r,r"(i32 %word, i32 %peers) convergent nounwind
  ret i32 %votes
}

define i32 @offload_peers(i64 %key) alwaysinline convergent {
  %here = call i32 @offload_active_lanes()
  %peers = call i32 asm sideeffect "match.any.sync.b64 $0, $1, $2;", "=r,l,r"(i64 %key, i32 %here) convergent nounwind
  ret i32 %peers
}

; As assembly each bit takes three instructions. LLVM would make it seven.
define private i32 @peers_by_bit(i32 %peers, i32 %key, i32 %bit) alwaysinline convergent {
  %left = call i32 asm sideeffect "{ .reg .pred p; .reg .b32 r; and.b32 r, $2, $3; setp.ne.u32 p, r, 0; vote.sync.ballot.b32 r, p, -1; @!p not.b32 r, r; and.b32 $0, $1, r; }", "=r,r,r,n"(i32 %peers, i32 %key, i32 %bit) convergent nounwind
  ret i32 %left
}

define i32 @offload_peers_by_byte(i32 %key) alwaysinline convergent {
  %by_1 = call i32 @peers_by_bit(i32 -1, i32 %key, i32 1)
  %by_2 = call i32 @peers_by_bit(i32 %by_1, i32 %key, i32 2)
  %by_3 = call i32 @peers_by_bit(i32 %by_2, i32 %key, i32 4)
  %by_4 = call i32 @peers_by_bit(i32 %by_3, i32 %key, i32 8)
  %by_5 = call i32 @peers_by_bit(i32 %by_4, i32 %key, i32 16)
  %by_6 = call i32 @peers_by_bit(i32 %by_5, i32 %key, i32 32)
  %by_7 = call i32 @peers_by_bit(i32 %by_6, i32 %key, i32 64)
  %by_8 = call i32 @peers_by_bit(i32 %by_7, i32 %key, i32 128)
  ret i32 %by_8
}

define i32 @offload_shuffle(i32 %peers, i32 %value, i32 %lane) alwaysinline convergent {
  %result = call i32 asm sideeffect "shfl.sync.idx.b32 $0, $1, $2, 31, $3;", "=r,r,r,r"(i32 %value, i32 %lane, i32 %peers) convergent nounwind
  ret i32 %result
}

define i32 @offload_shuffle_word(i32 %peers, i32 %word, i32 %lane) alwaysinline convergent {
  %result = call i32 @offload_shuffle(i32 %peers, i32 %word, i32 %lane)
  ret i32 %result
}

define void @offload_warp_barrier(i32 %peers) alwaysinline convergent {
  call void asm sideeffect "bar.warp.sync $0;", "r,~{memory}"(i32 %peers) convergent nounwind
  ret void
}

define i32 @offload_clock() alwaysinline {
  %cycles = call i32 asm sideeffect "mov.u32 $0, %clock;", "=r"() nounwind
  ret i32 %cycles
}

define void @offload_sleep(i32 %nanoseconds) alwaysinline {
  call void asm sideeffect "nanosleep.u32 $0;", "r"(i32 %nanoseconds) nounwind
  ret void
}

define private i32 @count_along(i32 %outer, i32 %axis) alwaysinline {
  %blocks = call i32 @offload_grid_size(i32 %axis)
  %block = call i32 @offload_block_index(i32 %axis)
  %threads = call i32 @offload_block_size(i32 %axis)
  %thread = call i32 @offload_thread_index(i32 %axis)
  %outer_blocks = mul i32 %outer, %blocks
  %earlier_blocks = add i32 %outer_blocks, %block
  %earlier_threads = mul i32 %earlier_blocks, %threads
  %number = add i32 %earlier_threads, %thread
  ret i32 %number
}

; This thread's number in the whole grid, by which it finds its frame and its heap.
define i32 @offload_thread_number() alwaysinline {
  %z = call i32 @count_along(i32 0, i32 2)
  %y = call i32 @count_along(i32 %z, i32 1)
  %x = call i32 @count_along(i32 %y, i32 0)
  ret i32 %x
}
