; Finds each call's heap, as `offload_kernels::contract::heap` lays them out, for the device library's allocator.
; `heap.rs` adds the constants.

declare void @offload_heap_clear(ptr, i64)
declare ptr @offload_heap_allocate(ptr, i64, i64)
declare ptr @offload_heap_resize(ptr, ptr, i64, i64, i64)
declare void @offload_heap_free(ptr, ptr, i64)
declare zeroext i1 @offload_heap_is_empty(ptr)
declare i32 @offload_thread_number()
declare i32 @offload_block_size(i32)
declare i32 @offload_block_index(i32)
declare i32 @offload_grid_size(i32)

define private i64 @size(i16 %grains, i1 %is_of_team) alwaysinline {
  %wide = zext i16 %grains to i64
  %grain = load i64, ptr @grain
  %of_thread = mul i64 %wide, %grain
  %factor = load i64, ptr @team_factor
  %of_team = mul i64 %of_thread, %factor
  %size = select i1 %is_of_team, i64 %of_team, i64 %of_thread
  ret i64 %size
}

; What so many heaps take.
define private i64 @extent(i32 %count, i16 %grains, i1 %is_of_team) alwaysinline {
  %size = call i64 @size(i16 %grains, i1 %is_of_team)
  %line = load i64, ptr @line
  %each = add i64 %size, %line
  %wide = zext i32 %count to i64
  %all = mul i64 %each, %wide
  ret i64 %all
}

; The first byte that the heap hands out. A grid with teams lies along x.
define private ptr @start(i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %blocks = call i32 @offload_grid_size(i32 0)
  %threads = call i32 @offload_block_size(i32 0)
  %all_threads = mul i32 %blocks, %threads
  %has_thread_heaps = load i1, ptr @has_thread_heaps
  %thread_heaps = select i1 %has_thread_heaps, i32 %all_threads, i32 0
  %thread = call i32 @offload_thread_number()
  %earlier_threads = select i1 %is_of_team, i32 %thread_heaps, i32 %thread
  %block = call i32 @offload_block_index(i32 0)
  %is_grid = load i1, ptr @is_grid
  %team = select i1 %is_grid, i32 0, i32 %block
  %earlier_teams = select i1 %is_of_team, i32 %team, i32 0
  %of_threads = call i64 @extent(i32 %earlier_threads, i16 %grains, i1 false)
  %of_teams = call i64 @extent(i32 %earlier_teams, i16 %grains, i1 true)
  %size = call i64 @size(i16 %grains, i1 %is_of_team)
  %earlier = add i64 %of_threads, %of_teams
  %end = sub i64 %frames, %earlier
  %address = sub i64 %end, %size
  %start = inttoptr i64 %address to ptr
  ret ptr %start
}

define private i1 @exists(i1 %is_of_team) alwaysinline {
  %has_thread_heaps = load i1, ptr @has_thread_heaps
  %has_team_heaps = load i1, ptr @has_team_heaps
  %exists = select i1 %is_of_team, i1 %has_team_heaps, i1 %has_thread_heaps
  ret i1 %exists
}

define void @offload_clear_heap(i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %exists = call i1 @exists(i1 %is_of_team)
  br i1 %exists, label %clear, label %end
clear:
  %heap = call ptr @start(i64 %frames, i16 %grains, i1 %is_of_team)
  %size = call i64 @size(i16 %grains, i1 %is_of_team)
  call void @offload_heap_clear(ptr %heap, i64 %size) alwaysinline
  br label %end
end:
  ret void
}

define i1 @offload_is_heap_empty(i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %exists = call i1 @exists(i1 %is_of_team)
  br i1 %exists, label %look, label %none
look:
  %heap = call ptr @start(i64 %frames, i16 %grains, i1 %is_of_team)
  %is_empty = call zeroext i1 @offload_heap_is_empty(ptr %heap) alwaysinline
  ret i1 %is_empty
none:
  ret i1 true
}

define i1 @offload_is_in_heap(ptr %pointer, i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %heap = call ptr @start(i64 %frames, i16 %grains, i1 %is_of_team)
  %size = call i64 @size(i16 %grains, i1 %is_of_team)
  %start = ptrtoint ptr %heap to i64
  %address = ptrtoint ptr %pointer to i64
  %offset = sub i64 %address, %start
  %is_inside = icmp ult i64 %offset, %size
  ret i1 %is_inside
}

define ptr @offload_allocate(i64 %size, i64 %align, i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %heap = call ptr @start(i64 %frames, i16 %grains, i1 %is_of_team)
  %pointer = call ptr @offload_heap_allocate(ptr %heap, i64 %size, i64 %align)
  ret ptr %pointer
}

define ptr @offload_resize(ptr %old, i64 %old_size, i64 %align, i64 %size, i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %heap = call ptr @start(i64 %frames, i16 %grains, i1 %is_of_team)
  %pointer = call ptr @offload_heap_resize(ptr %heap, ptr %old, i64 %old_size, i64 %align, i64 %size)
  ret ptr %pointer
}

define void @offload_free(ptr %pointer, i64 %size, i64 %frames, i16 %grains, i1 %is_of_team) alwaysinline {
  %heap = call ptr @start(i64 %frames, i16 %grains, i1 %is_of_team)
  call void @offload_heap_free(ptr %heap, ptr %pointer, i64 %size)
  ret void
}
