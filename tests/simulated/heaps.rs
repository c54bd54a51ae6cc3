//! The memory that heaps take, and what happens when there is too little.

use crate::machine::Config;
use crate::{assert_mentions, panic_of};
use offload::{Buffer, offload};
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// It could not be compiled for a GPU. It counts the allocations of one odd size.
struct Counting;

const ODD_SIZE: usize = 12_347;
static COUNTED: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNTED.fetch_add((layout.size() == ODD_SIZE).into(), Relaxed);
        // SAFETY: the layout is valid.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is valid.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the system's allocator has given the pointer, for this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Holds so many bytes for a moment. It would give 0 if an error told that there is no room.
fn hold(bytes: usize) -> usize {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes).map_or(0, |()| black_box(room).capacity())
}

#[offload::target]
fn hold_each(sizes: &mut [usize]) {
    for bytes in sizes.iter_mut() {
        *bytes = hold(*bytes) + 1;
    }
}

#[offload]
fn sum(count: usize) -> f32 {
    let mut sum = 0.0;
    #[target(reduction(+: sum))]
    for k in 1..count {
        sum += 1.0 / hold(k) as f32;
    }
    sum
}

#[offload]
fn hold_around_a_loop(outer: usize, inner: usize, y: &mut [usize]) {
    #[target]
    for row in y.chunks_mut(4) {
        let held = black_box(Vec::<u8>::with_capacity(outer));
        #[target]
        for y in row.iter_mut() {
            *y = held.capacity() + hold(inner);
        }
    }
}

#[test]
fn a_full_heap_is_a_panic_that_names_the_setting() {
    for (config, size) in [(Config::new(1), 64 << 10), (Config::new(2).set("OFFLOAD_HEAP_SIZE", "1K"), 1 << 10)] {
        config.run(|_| {
            let full = |message: String, bytes: usize, place: &str| {
                assert_mentions(&message, &[&format!("no room for {bytes} bytes"), "OFFLOAD_HEAP_SIZE", place]);
            };
            full(panic_of(|| hold_each(&mut [size, size + 1, 3])), size + 1, "iteration 1 ");
            let mut y = [0; 8];
            full(panic_of(|| hold_around_a_loop(32 * size + 1, 1, &mut y)), 32 * size + 1, "in iteration");
            full(panic_of(|| hold_around_a_loop(1, size + 1, &mut y)), size + 1, "inner loop");
            hold_around_a_loop(32 * size, size, &mut y);
            assert_eq!(y, [33 * size; 8]);
        });
    }
}

#[test]
fn heaps_take_a_share_of_the_memory_and_not_the_programs_allocator() {
    Config::new(3).device_memory(256 << 20).run(|gpu| {
        let mut sizes = [ODD_SIZE; 1000];
        let counts = gpu.count(|| hold_each(&mut sizes));
        assert_eq!((sizes, COUNTED.load(Relaxed)), ([ODD_SIZE + 1; 1000], 0));
        assert!((4 << 20..10 << 20).contains(&counts.peak_device_memory), "{counts:?}");
        assert_eq!((hold(ODD_SIZE), COUNTED.load(Relaxed)), (ODD_SIZE, 1));
    });
}

#[test]
fn with_little_memory_left_fewer_threads_run_unless_a_result_depends_on_them() {
    #[offload::target]
    fn touch(x: &mut Buffer<u32>) {
        for i in 0..1 {
            x[i] += 1;
        }
    }
    Config::new(4).device_memory(65 << 20).run(|_| {
        let bits = sum(500).to_bits();
        let mut nearly_all = Buffer::filled(0, 16 << 20);
        touch(&mut nearly_all);
        let mut sizes = [3; 100];
        hold_each(&mut sizes);
        assert_eq!(sizes, [4; 100]);
        assert_mentions(&panic_of(|| sum(500)), &["GPU 0 is out of memory", "OFFLOAD_HEAP_SIZE"]);
        drop(nearly_all);
        assert_eq!(sum(500).to_bits(), bits);
    });
}

#[test]
#[offload]
fn what_the_optimiser_removes_needs_no_heap() {
    // This GPU has no room for one such heap.
    Config::new(5).device_memory(30 << 20).set("OFFLOAD_HEAP_SIZE", "32M").run(|_| {
        let mut y = [0; 100];
        #[target]
        for i in 0..y.len() {
            let powers: Vec<usize> = (1..4).map(|k| i.pow(k)).collect();
            y[i] = powers.iter().sum::<usize>() + *Box::new(1);
        }
        assert_eq!(y[10], 1111);
        assert_mentions(&panic_of(|| hold_each(&mut [1])), &["GPU 0 is out of memory", "OFFLOAD_HEAP_SIZE"]);
    });
}

#[test]
#[offload]
fn an_inner_iteration_cannot_leave_an_allocation_to_others() {
    Config::new(7).run(|_| {
        let message = panic_of(|| {
            #[target]
            {
                let place = Box::new(AtomicPtr::default());
                #[target]
                for k in 0..1 {
                    place.store(Box::into_raw(Box::new(k)), Release);
                }
                black_box(place);
            }
        });
        assert_mentions(&message, &["what an inner iteration allocates ends with it"]);
    });
}

#[test]
#[offload]
fn a_block_neither_makes_nor_resizes_nor_drops_what_is_outside_it() {
    Config::new(6).run(|_| {
        let (mut values, mut empty, mut boxed) = (vec![1, 2], Vec::new(), Some(Box::new(3)));
        let mut change = |how: u32| {
            #[target]
            {
                match how {
                    0 => values.push(3),
                    1 => boxed = None,
                    _ => empty.push(4),
                }
            }
        };
        for how in 0..2 {
            assert_mentions(&panic_of(|| change(how)), &["cannot drop or resize"]);
        }
        assert_mentions(&panic_of(|| change(2)), &["`empty`"]);
        assert_eq!((values, empty, boxed), (vec![1, 2], vec![], Some(Box::new(3))));
    });
}
