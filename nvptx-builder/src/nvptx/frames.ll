; Any function can find its thread's frame, since the kernel leaves the address of all frames in shared memory.

@offload_frames = internal addrspace(3) global i64 undef, align 8
declare i32 @offload_thread_number()

define void @offload_publish_frames(i64 %frames) alwaysinline {
  store atomic i64 %frames, ptr addrspace(3) @offload_frames monotonic, align 8
  ret void
}

define ptr @offload_find_frame(i64 %size) alwaysinline {
  %x = call i32 @offload_thread_number()
  %number = zext i32 %x to i64
  %offset = mul i64 %number, %size
  %frames = load atomic i64, ptr addrspace(3) @offload_frames monotonic, align 8
  %address = add i64 %frames, %offset
  %global = inttoptr i64 %address to ptr addrspace(1)
  %frame = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %frame
}
