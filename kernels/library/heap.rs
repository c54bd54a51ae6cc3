//! The allocator of one heap, which only one thread ever changes, and so needs no lock.
//!
//! The free runs form a list in the order of their addresses, and no two touch. Rust says how large an allocation is
//! when it frees that, so allocations have no headers. Each function takes the heap's first byte, before which lies a
//! [`Run`] that holds the heap's end and the start of the list.

use core::mem::MaybeUninit;
use core::ptr::{null_mut, with_exposed_provenance_mut};

/// Every allocation and every run starts and ends at a multiple of this.
const UNIT: usize = size_of::<Run>();

/// What stands at the start of a free run.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Run {
    end: usize,
    /// The next run's start, or [`NONE`].
    next: usize,
}

/// It lies beyond every address, which ends a search.
const NONE: usize = usize::MAX;

fn run(start: usize) -> *mut Run {
    with_exposed_provenance_mut(start)
}

/// `align` is a power of two.
fn align_up(address: usize, align: usize) -> usize {
    (address + (align - 1)) & !(align - 1)
}

/// The address of the `Run` before a heap.
#[derive(Clone, Copy)]
struct Heap(usize);

impl Heap {
    fn at(start: *mut u8) -> Self {
        Self(start.expose_provenance() - UNIT)
    }

    /// # Safety
    /// The heap has been cleared, and is this thread's. The same goes for the other methods.
    unsafe fn holds(self, address: usize) -> bool {
        // SAFETY: clearing wrote the `Run`.
        address > self.0 && address < unsafe { (*run(self.0)).end }
    }

    /// The last run that starts below `address`, or else the heap's own `Run`; and the run after it.
    unsafe fn around(self, address: usize) -> (usize, usize) {
        let mut before = self.0;
        loop {
            // SAFETY: each member of the list is a `Run`.
            let after = unsafe { (*run(before)).next };
            if after >= address {
                return (before, after);
            }
            before = after;
        }
    }

    /// Takes `start..end` out of the run that follows `before`, in which it lies.
    unsafe fn take(before: usize, start: usize, end: usize) {
        // SAFETY: both are members of the list, and what is left beyond `end` has room for a `Run`.
        unsafe {
            let first = (*run(before)).next;
            let whole = *run(first);
            if end < whole.end {
                *run(end) = whole;
            }
            let next = if end < whole.end { end } else { whole.next };
            if first < start { *run(first) = Run { end: start, next } } else { (*run(before)).next = next }
        }
    }

    /// Makes `start..end` free, no part of which is. It may be empty.
    unsafe fn give(self, start: usize, end: usize) {
        if start == end {
            return;
        }
        // SAFETY: the neighbours are members of the list, and the range has room for a `Run`.
        unsafe {
            let (before, after) = self.around(start);
            let joined = if after == end { *run(after) } else { Run { end, next: after } };
            if (*run(before)).end == start {
                *run(before) = joined;
            } else {
                (*run(start), (*run(before)).next) = (joined, start);
            }
        }
    }

    /// Grows `start..end` to `size` within the free runs beside it, and gives its new start.
    unsafe fn grow(self, start: usize, end: usize, align: usize, size: usize) -> Option<usize> {
        // SAFETY: the neighbours are members of the list, and each leaves it before the copy can overwrite its `Run`.
        unsafe {
            let (before, after) = self.around(start);
            let high = if after == end { (*run(after)).end } else { end };
            if size <= high - start {
                Self::take(before, end, start + size);
                return Some(start);
            }
            let low = align_up(before, align);
            if (*run(before)).end != start || size > high - low {
                return None;
            }
            if after == end {
                Self::take(before, end, high);
            }
            Self::take(self.around(before).0, low, start);
            copy_down(start, low, end - start);
            self.give(low + size, high);
            Some(low)
        }
    }
}

/// # Safety
/// Both ranges are in the heap, in whole units. If they overlap, `to` is the lower.
unsafe fn copy_down(from: usize, to: usize, bytes: usize) {
    let mut done = 0;
    while done < bytes {
        // SAFETY: the unit is inside both ranges.
        unsafe { *run(to + done).cast::<MaybeUninit<u128>>() = *run(from + done).cast::<MaybeUninit<u128>>() };
        done += UNIT;
    }
}

/// Makes all of a heap free.
///
/// # Safety
/// The `bytes` from `heap` on, and the unit before them, are this thread's. They are whole units, and at least one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_heap_clear(heap: *mut u8, bytes: usize) {
    let (own, start) = (Heap::at(heap).0, heap.addr());
    // SAFETY: both units are this thread's.
    unsafe {
        (*run(own), *run(start)) = (Run { end: start + bytes, next: start }, Run { end: start + bytes, next: NONE })
    }
}

/// Whether nothing is allocated.
///
/// # Safety
/// The heap has been cleared, and is this thread's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_heap_is_empty(heap: *mut u8) -> bool {
    // SAFETY: clearing wrote the heap's own `Run`, and its `next` is one.
    unsafe {
        let Run { end, next } = *run(Heap::at(heap).0);
        next == heap.addr() && (*run(next)).end == end
    }
}

/// The lowest place that is free for this layout, or null.
///
/// # Safety
/// The heap has been cleared, and is this thread's. `size` and `align` are a `Layout`'s, and `size` is not 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_heap_allocate(heap: *mut u8, size: usize, align: usize) -> *mut u8 {
    let (mut before, size) = (Heap::at(heap).0, align_up(size, UNIT));
    // SAFETY: each member of the list is a `Run`, and what is taken lies inside one.
    unsafe {
        loop {
            let first = (*run(before)).next;
            if first == NONE {
                return null_mut();
            }
            let start = align_up(first, align);
            if size <= (*run(first)).end.saturating_sub(start) {
                Heap::take(before, start, start + size);
                return run(start).cast();
            }
            before = first;
        }
    }
}

/// Frees an allocation, unless it is not this heap's.
///
/// # Safety
/// The heap has been cleared, and is this thread's. `pointer` is a live allocation of `size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_heap_free(heap: *mut u8, pointer: *mut u8, size: usize) {
    let (heap, start) = (Heap::at(heap), pointer.addr());
    // SAFETY: the allocation has taken these whole units.
    unsafe {
        if heap.holds(start) {
            heap.give(start, start + align_up(size, UNIT));
        }
    }
}

/// As `realloc`. It gives null, and changes nothing, if there is no room or the allocation is not this heap's.
///
/// # Safety
/// As [`offload_heap_free`] for the old size, and [`offload_heap_allocate`] for the new one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_heap_resize(
    heap: *mut u8,
    pointer: *mut u8,
    old_size: usize,
    align: usize,
    size: usize,
) -> *mut u8 {
    let (own, start) = (Heap::at(heap), pointer.addr());
    let (old_size, size) = (align_up(old_size, UNIT), align_up(size, UNIT));
    // SAFETY: the allocation has taken `old_size` bytes, and a new one lies apart from it.
    unsafe {
        if !own.holds(start) {
            return null_mut();
        }
        if size <= old_size {
            own.give(start + size, start + old_size);
            return pointer;
        }
        if let Some(grown) = own.grow(start, start + old_size, align, size) {
            return run(grown).cast();
        }
        let moved = offload_heap_allocate(heap, size, align);
        if !moved.is_null() {
            copy_down(start, moved.addr(), old_size);
            own.give(start, start + old_size);
        }
        moved
    }
}
