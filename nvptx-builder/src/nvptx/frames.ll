; Any function can find its thread's frame, since the kernel leaves the address of all frames in shared memory.

@offload_frames = internal addrspace(3) global i64 undef, align 8
declare i32 @offload_thread_index(i32)
declare i32 @offload_block_size(i32)
declare i32 @offload_block_index(i32)
declare i32 @offload_grid_size(i32)

define void @offload_publish_frames(i64 %frames) alwaysinline {
  store atomic i64 %frames, ptr addrspace(3) @offload_frames monotonic, align 8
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

define ptr @offload_find_frame(i64 %size) alwaysinline {
  %z = call i32 @count_along(i32 0, i32 2)
  %y = call i32 @count_along(i32 %z, i32 1)
  %x = call i32 @count_along(i32 %y, i32 0)
  %number = zext i32 %x to i64
  %offset = mul i64 %number, %size
  %frames = load atomic i64, ptr addrspace(3) @offload_frames monotonic, align 8
  %address = add i64 %frames, %offset
  %global = inttoptr i64 %address to ptr addrspace(1)
  %frame = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %frame
}

; These stand in for `memset` and `memcpy`, which NVPTX does byte by byte. In a frame, where each thread's access is a
; transaction of its own, that is many times slower.

define private i64 @wide_part(ptr %to, ptr %from, i64 %len) alwaysinline {
  %to_address = ptrtoint ptr %to to i64
  %from_address = ptrtoint ptr %from to i64
  %both = or i64 %to_address, %from_address
  %misaligned = and i64 %both, 15
  %is_aligned = icmp eq i64 %misaligned, 0
  %whole = and i64 %len, -16
  %part = select i1 %is_aligned, i64 %whole, i64 0
  ret i64 %part
}

define void @offload_wide_set(ptr %to, i8 %byte, i64 %len) alwaysinline {
start:
  %end = call i64 @wide_part(ptr %to, ptr %to, i64 %len)
  %extended = zext i8 %byte to i64
  %word = mul i64 %extended, u0x0101010101010101
  %half = insertelement <2 x i64> poison, i64 %word, i32 0
  %piece = insertelement <2 x i64> %half, i64 %word, i32 1
  br label %test
test:
  %at = phi i64 [0, %start], [%next, %step]
  %target = getelementptr i8, ptr %to, i64 %at
  %is_done = icmp eq i64 %at, %end
  br i1 %is_done, label %rest, label %step
step:
  store <2 x i64> %piece, ptr %target, align 16
  %next = add i64 %at, 16
  br label %test
rest:
  %left = sub i64 %len, %end
  call void @llvm.memset.p0.i64(ptr %target, i8 %byte, i64 %left, i1 false)
  ret void
}

define void @offload_wide_copy(ptr %to, ptr %from, i64 %len) alwaysinline {
start:
  %end = call i64 @wide_part(ptr %to, ptr %from, i64 %len)
  br label %test
test:
  %at = phi i64 [0, %start], [%next, %step]
  %target = getelementptr i8, ptr %to, i64 %at
  %source = getelementptr i8, ptr %from, i64 %at
  %is_done = icmp eq i64 %at, %end
  br i1 %is_done, label %rest, label %step
step:
  %piece = load <2 x i64>, ptr %source, align 16
  store <2 x i64> %piece, ptr %target, align 16
  %next = add i64 %at, 16
  br label %test
rest:
  %left = sub i64 %len, %end
  call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %source, i64 %left, i1 false)
  ret void
}
