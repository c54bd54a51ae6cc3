//! The allocator, against a map of which bytes are in use.

use crate::inputs::Random;
use crate::library::heap::*;

const UNIT: usize = 16;
const BYTES: usize = 4096;

#[derive(Clone, Copy)]
struct Allocation {
    pointer: *mut u8,
    size: usize,
    align: usize,
    /// What all its bytes hold.
    fill: u8,
}

/// Whether the heap has a place for this layout beside the `live` allocations.
fn has_room(heap: *mut u8, live: &[Allocation], size: usize, align: usize) -> bool {
    (heap.addr()..=heap.addr() + BYTES - size).step_by(UNIT).any(|start| is_free(live, start, size, align))
}

fn is_free(live: &[Allocation], start: usize, size: usize, align: usize) -> bool {
    let is_apart = |it: &Allocation| it.pointer.addr() + it.size <= start || start + size <= it.pointer.addr();
    start.is_multiple_of(align) && live.iter().all(is_apart)
}

#[test]
fn it_fails_only_where_no_place_is_free_and_keeps_all_contents() {
    let mut memory = vec![0_u128; 1 + BYTES / UNIT];
    let (heap, mut random) = (memory.as_mut_ptr().wrapping_add(1).cast::<u8>(), Random(1));
    let mut below = |end: usize| random.bits() as usize % end;
    let (mut live, mut failures) = (Vec::<Allocation>::new(), 0);
    for step in 0..20_000 {
        let (most, fill) = ([40, 300, 3000][below(3)], step as u8);
        let old = (below(3) > 0 && !live.is_empty()).then(|| live.swap_remove(below(live.len())));
        let (size, align) = (1 + below(most), old.map_or(1 << below(9), |old| old.align));
        // SAFETY: the heap is this thread's and is cleared first, and only live allocations are used.
        unsafe {
            let holds = |pointer: *mut u8, len, fill| (0..len).all(|at| pointer.add(at).read() == fill);
            if step % 1000 == 0 {
                live.clear();
                offload_heap_clear(heap, BYTES);
                continue;
            }
            assert!(old.is_none_or(|old| holds(old.pointer, old.size, old.fill)), "step {step}");
            assert_eq!(offload_heap_is_empty(heap), live.is_empty() && old.is_none(), "step {step}");
            let pointer = match old {
                None => offload_heap_allocate(heap, size, align),
                Some(old) if below(3) == 0 => {
                    offload_heap_free(heap, old.pointer, old.size);
                    continue;
                }
                Some(old) => offload_heap_resize(heap, old.pointer, old.size, align, size),
            };
            assert_eq!(!pointer.is_null(), has_room(heap, &live, size, align), "step {step}");
            if pointer.is_null() {
                failures += 1;
                live.extend(old);
                continue;
            }
            assert!(heap <= pointer && pointer.add(size) <= heap.add(BYTES), "step {step}");
            assert!(is_free(&live, pointer.addr(), size, align), "step {step}");
            assert!(old.is_none_or(|old| holds(pointer, old.size.min(size), old.fill)), "step {step}");
            pointer.write_bytes(fill, size);
            live.push(Allocation { pointer, size, align, fill });
        }
    }
    assert!((1000..10_000).contains(&failures), "{failures}");
}
