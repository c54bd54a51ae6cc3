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
