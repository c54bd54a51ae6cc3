//! Bodies that allocate. `teams/heaps.rs` has those with inner loops.

use crate::panic_of;
use offload::offload;
use std::collections::{BTreeMap, VecDeque};
use std::hint::black_box;
use std::rc::Rc;

/// Compares `$function` of each number below `$count` in a region with the plain loop's.
macro_rules! agrees {
    ($function:ident, $count:expr) => {{
        #[offload]
        fn marked() -> Vec<u64> {
            let mut y = vec![0; $count];
            // Each thread runs several iterations, in the same heap.
            #[target(num_teams(2), thread_limit(8))]
            for (i, y) in y.iter_mut().enumerate() {
                *y = $function(i);
            }
            y
        }
        assert_eq!(marked(), (0..$count).map($function).collect::<Vec<_>>());
    }};
}

fn digest(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(7, |digest, number| (digest ^ number).wrapping_mul(0x100_0000_01b3))
}

#[test]
fn collections_and_boxes() {
    enum Tree {
        Leaf(u64),
        Fork(Box<Tree>, Box<Tree>),
    }
    fn grow(seed: u64, depth: u32) -> Tree {
        let branch = |k| Box::new(grow(seed * 2 + k, depth - 1));
        if depth == 0 { Tree::Leaf(seed) } else { Tree::Fork(branch(0), branch(1)) }
    }
    fn weigh(tree: &Tree) -> u64 {
        match tree {
            Tree::Leaf(seed) => *seed,
            Tree::Fork(left, right) => 3 * weigh(left) + weigh(right),
        }
    }
    fn work(i: usize) -> u64 {
        let numbers = || (0..i as u64).map(|k| k * 37 % 41);
        let mut rows: Vec<Vec<u64>> = vec![Vec::new(); 3];
        let (mut queue, mut counts) = (VecDeque::new(), BTreeMap::new());
        for number in numbers() {
            rows[number as usize % 3].push(number);
            queue.push_front(number);
            *counts.entry(number % 29).or_insert(0) += 1;
        }
        rows[1].retain(|number| number % 2 == 0);
        rows[1].shrink_to_fit();
        let shared = Rc::new(weigh(&grow(i as u64, i as u32 % 4)));
        let kept = shared.clone();
        let add: Box<dyn Fn(u64) -> u64> = black_box(Box::new(move |number| number + *kept));
        digest(rows.concat().into_iter().chain(queue).chain(counts.into_values()).map(add).chain([*shared]))
    }
    agrees!(work, 40);
}

#[test]
fn text() {
    fn work(i: usize) -> u64 {
        let mut text = format!("{i:>5}|{:?}", i.is_multiple_of(3).then_some(i));
        (0..i % 7).for_each(|k| text += &k.to_string());
        text.insert(2, 'é');
        digest(text.bytes().map(u64::from)) + u64::from(text == "  é  0|Some(0)")
    }
    agrees!(work, 40);
}

#[test]
fn a_stable_sort_that_needs_room() {
    fn work(i: usize) -> u64 {
        let mut pairs: Vec<_> = (0..300 * i as u64).map(|k| (k * 37 % 11, k)).collect();
        pairs.sort_by_key(|pair| pair.0);
        digest(pairs.into_iter().map(|pair| pair.1))
    }
    agrees!(work, 3);
}

#[test]
#[offload]
fn the_key_of_a_marked_sort() {
    let key = |&number: &u32| black_box(vec![number % 7; 2])[1];
    let mut numbers: Vec<u32> = (0..300).collect();
    let mut expected = numbers.clone();
    #[target]
    numbers.sort_by_key(key);
    expected.sort_by_key(key);
    assert_eq!(numbers, expected);
}

#[test]
fn memory_is_reused_zeroed_and_aligned_and_a_leak_ends_with_its_iteration() {
    #[repr(align(4096))]
    struct Page(u64);
    fn work(i: usize) -> u64 {
        let mut total = 0;
        for round in 0..3 {
            let mut zeros = black_box(vec![0_u64; 100]);
            let room = black_box(Vec::<u8>::with_capacity(30 << 10));
            total += zeros.iter().sum::<u64>() + room.capacity() as u64;
            zeros.fill(round + 1);
            black_box(&zeros);
        }
        let page = black_box(Box::new(Page(i as u64)));
        assert!((&raw const *page).is_aligned());
        let leaked = black_box(Vec::<u64>::with_capacity(5000).leak());
        total + page.0 + leaked.len() as u64
    }
    agrees!(work, 50);
}

#[test]
fn a_growing_vector_can_fill_the_heap() {
    fn work(i: usize) -> u64 {
        // What is freed leaves a gap below the vector.
        let first = black_box(vec![i as u64; 1000]);
        let mut grown = vec![[first[999]; 8]];
        drop(first);
        (1..1024).for_each(|k| grown.push([k; 8]));
        assert_eq!(size_of_val(&*grown), 64 << 10);
        digest(black_box(grown).iter().map(|row| row[7]))
    }
    agrees!(work, 2);
}

#[test]
#[offload]
fn collapsed_loops_and_a_reduction_whose_function_allocates() {
    fn add(a: u64, b: u64) -> u64 {
        black_box(vec![a, b]).into_iter().sum()
    }
    let (mut y, mut total) = (vec![0; 3 * 5 * 40], 0);
    #[target(collapse(3), reduction(add: total))]
    for k in 0..3 {
        for j in 0..5 {
            for i in 0..40 {
                let at = k * 200 + j * 40 + i;
                y[at] = add(at as u64, 1);
                total = add(total, y[at]);
            }
        }
    }
    assert!(y.into_iter().eq(1..=600));
    assert_eq!(total, 600 * 601 / 2);
}

#[test]
fn a_vectors_own_panics_and_errors_are_the_usual_ones() {
    #[offload::target]
    fn reserve(len: usize, refused: &mut [bool]) {
        for refused in refused.iter_mut() {
            let mut numbers = black_box(Vec::<u64>::with_capacity(len));
            *refused = numbers.try_reserve(usize::MAX).is_err() && numbers.try_reserve(100).is_ok();
            numbers.insert(len - 1, 7);
        }
    }
    let mut refused = [false; 2];
    reserve(1, &mut refused);
    assert_eq!(refused, [true; 2]);
    for (len, text) in [(usize::MAX, "capacity overflow\n"), (3, "insertion index (is 2) should be <= len (is 0)\n")] {
        let message = panic_of(|| reserve(len, &mut refused));
        assert!(message.starts_with(text), "{message}");
    }
}
