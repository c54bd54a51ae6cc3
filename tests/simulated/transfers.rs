//! The bytes that ordinary slices move.

use crate::machine::{Config, Counts, Failure, Simulation};
use crate::regions::*;
use crate::routes::{self, LARGE};
use crate::{assert_mentions, attempt, panic_of};
use offload::{Buffer, offload};
use std::ops::Range;
use std::{slice, thread};

/// The pinned memory of the first launch environments.
const ENVIRONMENTS: usize = 208 << 10;

fn moved(counts: Counts) -> (usize, usize) {
    (counts.uploaded, counts.downloaded)
}

fn numbers(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

#[offload]
fn double_into(x: &[u32], y: &mut [u32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = 2 * x[i];
    }
}

#[offload]
fn churn(span: Range<usize>, rounds: u8, x: &mut [u8]) {
    #[target]
    for i in span {
        for round in 0..rounds {
            x[i] = x[i].wrapping_mul(x[i] | 1).wrapping_add(round);
        }
    }
}

#[test]
fn a_light_kernel_needs_no_copy_call_up_to_a_mebibyte() {
    Config::new(1).run(|gpu| {
        for len in [1, 128, 256, 257, 5000, 1 << 18] {
            let (mut x, mut y) = (numbers(len), vec![0; len]);
            assert_eq!(gpu.count(|| increment_slice(&mut x)).copies, 0);
            assert_eq!(gpu.count(|| double_into(&x, &mut y)).copies, 0);
            assert!(y.into_iter().eq((1..=len as u32).map(|v| 2 * v)));
        }
    });
}

#[test]
fn small_slices_are_right_and_leak_nothing() {
    Config::new(7).run(|_| {
        for len in routes::SMALL_LENS {
            routes::ALL.iter().for_each(|check| check(len));
        }
    });
}

#[test]
fn large_slices_move_once_in_pieces_where_iterations_own_them_in_order() {
    let side = LARGE.isqrt();
    let (span, several, interior, layers) = (4 * LARGE, 12 * LARGE - 8, 4 * (side * (side + 1) - 1), LARGE / 35 * 140);
    let cases: [(fn(usize), _, _); 6] = [
        (routes::update_span, true, (span + 4 * (LARGE + 5), span)),
        (routes::update_several, true, (several, several + 8 * LARGE + LARGE)),
        (routes::update_interior, true, (interior, interior)),
        (routes::update_layers, true, (layers, layers)),
        (routes::update_backwards, false, (span, span)),
        (routes::update_and_reduce, false, (span + 24, span + 24)),
    ];
    for (seed, (check, in_pieces, bytes)) in (0..).zip(cases) {
        Config::new(seed).run(|gpu| {
            let counts = gpu.count(|| check(LARGE));
            assert_eq!(counts.launches.len() > 8, in_pieces, "case {seed}");
            assert_eq!(moved(counts), bytes, "case {seed}");
        });
    }
}

#[test]
fn a_piece_that_panics_is_not_copied_back() {
    for config in [Config::new(1), Config::new(2).lazy(), Config::new(3).pinned_memory(ENVIRONMENTS)] {
        config.run(|gpu| {
            sum_each(1, &mut [0]);
            assert!(gpu.count(|| routes::panic_half_way(LARGE)).launches.len() > 8);
            routes::panic_while_swapping(LARGE);
        });
    }
}

#[offload]
fn divide_first(divisors: &[u32], rows: &mut [[u32; 1000]]) {
    #[target]
    for row in rows {
        row[0] /= divisors[row[1] as usize];
    }
}

/// So few iterations read `divisors` from the region's launch memory, where the other thread's regions put theirs.
#[test]
fn pieces_keep_their_tiny_arrays_after_one_has_panicked() {
    Config::new(4).lazy().run(|gpu| {
        let divide = || {
            let mut rows = vec![[0; 1000]; 2560];
            for bad in (0..rows.len()).step_by(37) {
                rows.iter_mut().enumerate().for_each(|(k, row)| (row[0], row[1]) = (12, u32::from(k == bad)));
                assert_mentions(&panic_of(|| divide_first(&[2, 0], &mut rows)), &["divide by zero"]);
                assert!(rows.iter().all(|row| matches!(row[0], 6 | 12)), "row {bad} panicked");
            }
        };
        thread::scope(|scope| {
            let dividing = scope.spawn(|| gpu.enter(divide));
            while !dividing.is_finished() {
                let mut y = Buffer::filled(0, 2);
                (0..4).for_each(|_| start_add_slice(&[3; 2], &mut y));
                assert_eq!(y.read(..), [12; 2]);
            }
        });
    });
}

#[test]
fn a_region_in_pieces_is_right_or_panics_whichever_call_fails() {
    for (call, failure) in (0..82).step_by(3).zip([Failure::Once, Failure::OutOfMemory, Failure::Sticky].iter().cycle())
    {
        Config::new(call).set("OFFLOAD_TARGET", "gpu").run(|gpu| {
            let mut x = vec![[1u32; 8]; 160_000];
            gpu.fail_after(call, *failure);
            match attempt(|| increment_first(&mut x)) {
                Ok(()) => assert!(x.iter().all(|row| row[0] == 2)),
                Err(text) => assert_mentions(&text, &[if text.contains("out of") { "memory" } else { "simulated" }]),
            }
            assert!(x.iter().all(|row| matches!(row, [1 | 2, 1, .., 1])));
        });
    }
}

#[offload]
fn increment_first(rows: &mut [[u32; 8]]) {
    #[target]
    for row in rows {
        row[0] += 1;
    }
}

#[test]
fn what_is_read_only_goes_up_and_what_is_overwritten_only_comes_down() {
    Config::new(2).run(|gpu| {
        for len in [3 << 18, LARGE] {
            let (x, mut y) = (numbers(len), vec![0; len]);
            let counts = gpu.count(|| double_into(&x, &mut y));
            assert!(counts.peak_pinned_memory <= 8 << 20, "the ring is bounded");
            assert_eq!(moved(counts), (4 * len, 4 * len));
            assert!(y.into_iter().eq(x.iter().map(|v| 2 * v)));
        }
    });
}

#[test]
fn only_the_touched_span_moves_at_any_alignment() {
    Config::new(3).run(|gpu| {
        for span in [0..1, 5..38, 16..32, 0..129, 5..138, 16..160, 1001..21_002, 99_801..100_000, 99_999..100_000] {
            let mut x = vec![3; 100_000];
            let counts = gpu.count(|| churn(span.clone(), 1, &mut x));
            // A packed span brings the padding before it.
            assert!((span.len()..span.len() + 16).contains(&counts.uploaded), "{span:?}");
            assert_eq!((counts.downloaded, counts.copies), (span.len(), 2));
            assert!(x.iter().enumerate().all(|(i, &v)| v == if span.contains(&i) { 9 } else { 3 }));
        }
    });
}

#[offload]
fn add_rows(rows: &[Vec<u32>], totals: &mut [u32]) {
    #[target]
    for i in 0..totals.len() {
        totals[i] += rows[i].iter().sum::<u32>();
    }
}

#[test]
fn many_small_arrays_go_up_in_one_copy() {
    Config::new(4).run(|gpu| {
        for (count, copies) in [(100, 2), (200, 2), (3000, 3)] {
            let (rows, mut totals) = ((0..count).map(|k| vec![k; 5]).collect::<Vec<_>>(), vec![1; count as usize]);
            assert_eq!(gpu.count(|| add_rows(&rows, &mut totals)).copies, copies);
            assert!(totals.into_iter().eq((0..count).map(|k| 1 + 5 * k)));
        }
    });
}

#[test]
fn copies_work_with_no_pinned_memory_but_the_environments() {
    Config::new(5).pinned_memory(ENVIRONMENTS).run(|gpu| {
        sum_each(1, &mut [0]);
        // Up to 256 elements would fit in the launch memory, and need no copy.
        for len in [257, 100_000, LARGE] {
            let mut x = numbers(len);
            assert_eq!(moved(gpu.count(|| increment_slice(&mut x))), (4 * len, 4 * len));
            assert!(x.into_iter().eq(1..=len as u32));
        }
    });
}

#[derive(Clone, Copy, PartialEq, Debug)]
#[repr(align(1024))]
struct Page(u32);

#[offload]
fn misaligned_pages(from: usize, pages: &mut [Page]) -> usize {
    let mut misaligned = 0;
    #[target(reduction(+: misaligned))]
    for i in from..pages.len() {
        pages[i].0 += 1;
        misaligned += std::hint::black_box((&raw const pages[i]).addr()) % 1024;
    }
    misaligned
}

#[test]
fn elements_keep_an_alignment_above_the_allocators() {
    Config::new(6).run(|_| {
        for len in 2..10 {
            let mut pages = vec![Page(0); len];
            assert_eq!((misaligned_pages(1, &mut pages), pages[0], pages[len - 1]), (0, Page(0), Page(1)));
        }
    });
}

#[offload]
fn last_elements<T: Sync>(slices: &[&[T]], value: impl Fn(&T) -> u32 + Sync) -> Vec<u32> {
    let mut found = vec![0; slices.len()];
    #[target]
    for (found, slice) in found.iter_mut().zip(slices) {
        *found = slice.iter().rev().take(2).map(&value).sum();
    }
    found
}

#[test]
fn slices_that_overlap_are_copied_once() {
    fn check<T: Sync>(gpu: &Simulation, all: &[T], each: usize, value: impl Fn(&T) -> u32 + Sync) {
        let suffixes = (0..all.len()).rev().map(|start| &all[start..]).collect();
        for slices in [suffixes, Vec::from_iter(all.windows(all.len() / 2))] {
            let expected =
                Vec::from_iter(slices.iter().map(|slice| slice.iter().rev().take(2).map(&value).sum::<u32>()));
            let counts = gpu.count(|| assert_eq!(last_elements(&slices, &value), expected));
            let needed = size_of_val(&slices[..]) + all.len() * each;
            assert!(counts.peak_pinned_memory.max(counts.uploaded) <= ENVIRONMENTS + 8 * needed, "{counts:?}");
        }
    }
    Config::new(0).run(|gpu| {
        let numbers = numbers(4000);
        check(gpu, &numbers, 4, |&number| number);
        check(gpu, &Vec::from_iter(numbers.iter().map(Box::new)), 20, |number| ***number);
    });
}

/// `rest` is the nodes after this one.
struct Node<'a> {
    value: u32,
    rest: &'a [Node<'a>],
}

#[test]
fn slices_that_point_into_themselves_are_copied_once() {
    const LEN: usize = 1000;
    let mut memory = Box::<[Node]>::new_uninit_slice(LEN);
    let first = memory.as_mut_ptr().cast::<Node>();
    // SAFETY: the nodes are written from the last to the first, so each slice is complete and changes no more.
    let all = unsafe {
        for k in (0..LEN).rev() {
            first.add(k).write(Node { value: k as u32, rest: slice::from_raw_parts(first.add(k + 1), LEN - 1 - k) });
        }
        slice::from_raw_parts(first, LEN)
    };
    // It follows a pointer from every node, and another from there.
    let value =
        |node: &Node| node.rest.get(node.rest.len() / 3).and_then(|it| it.rest.first()).map_or(0, |it| it.value);
    let slices = Vec::from_iter(all.chunks(2));
    let expected = Vec::from_iter(slices.iter().map(|slice| slice.iter().map(value).sum::<u32>()));
    Config::new(0).run(|gpu| {
        let counts = gpu.count(|| assert_eq!(last_elements(&slices, value), expected));
        assert!(counts.peak_pinned_memory.max(counts.uploaded) <= ENVIRONMENTS + 8 * size_of_val(all), "{counts:?}");
    });
}

/// With `backwards` the slice cannot travel in pieces.
#[offload]
fn mark_ends<const N: usize>(elements: &mut [[u8; N]], backwards: bool) {
    let last = elements.len() - 1;
    if backwards {
        #[target]
        for i in 0..elements.len() {
            (elements[last - i][0], elements[last - i][N - 1]) = (1, 1);
        }
    } else {
        #[target]
        for element in elements {
            (element[0], element[N - 1]) = (1, 1);
        }
    }
}

#[test]
fn a_copy_back_that_fails_tears_no_element() {
    fn check<const N: usize>(config: Config, backwards: bool) {
        let (mut elements, mut was_partial) = (vec![0; (5 << 20) / N * N], false);
        let elements = elements.as_chunks_mut::<N>().0;
        for call in 0.. {
            elements.iter_mut().for_each(|element| (element[0], element[N - 1]) = (0, 0));
            let has_failed = config.clone().run(|gpu| {
                sum_each(1, &mut [0]);
                gpu.fail_after(call, Failure::Sticky);
                let result = attempt(|| mark_ends(elements, backwards));
                assert!(result.is_err() || elements.iter().all(|element| element[0] == 1));
                !gpu.cancel_failure()
            });
            assert!(elements.iter().all(|element| element[0] == element[N - 1]), "size {N}, call {call}");
            was_partial |= elements[0][0] != elements[elements.len() - 1][0];
            if !has_failed {
                break;
            }
        }
        assert!(was_partial, "no failure came during the copy back");
    }
    for config in [Config::new(0), Config::new(1).pinned_memory(ENVIRONMENTS)] {
        for backwards in [true, false] {
            check::<3000>(config.clone(), backwards);
            // An element is larger than a chunk.
            check::<1_500_000>(config.clone(), backwards);
        }
    }
}
