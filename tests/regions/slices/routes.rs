//! Regions over slices, each checked against its plain loop. Their size decides which way the slices travel.

use crate::panic_of;
use offload::{Buffer, offload};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

fn numbers(len: usize) -> Vec<u32> {
    (0..len as u32).map(|k| k.wrapping_mul(2_654_435_761) >> 8).collect()
}

/// Leaves elements out at both ends, so that the span starts at an odd address.
#[offload]
pub fn update_span(len: usize) {
    let (x, mut y) = (numbers(len + 5), numbers(len + 5));
    #[target]
    for i in 3..len + 3 {
        y[i] += 2 * x[i + 1];
    }
    assert!((0..len + 5).all(|i| y[i] == x[i] + if (3..len + 3).contains(&i) { 2 * x[i + 1] } else { 0 }), "{len}");
}

/// Arrays of different widths and steps: one updated, one overwritten, and a `Buffer`.
#[offload]
pub fn update_several(len: usize) {
    let (old, mut wide, mut kept) = (numbers(3 * len), vec![0u64; len], Buffer::filled(1u8, len));
    let mut x = old.clone();
    #[target]
    for (i, x) in x.iter_mut().step_by(3).enumerate() {
        wide[i] = u64::from(*x) << 20;
        kept[i] += *x as u8 / 2;
        *x += 7;
    }
    assert!((0..3 * len).all(|i| x[i] == old[i] + if i % 3 == 0 { 7 } else { 0 }), "{len}");
    assert!((0..len).all(|i| wide[i] == u64::from(old[3 * i]) << 20 && kept[i] == 1 + old[3 * i] as u8 / 2), "{len}");
}

#[offload]
pub fn update_backwards(len: usize) {
    let (old, mut x) = (numbers(len), numbers(len));
    #[target]
    for i in 0..len {
        x[len - 1 - i] += i as u32;
    }
    assert!((0..len).all(|i| x[i] == old[i] + (len - 1 - i) as u32), "{len}");
}

#[offload]
pub fn update_interior(len: usize) {
    let (height, width) = (len.isqrt() + 2, len.isqrt() + 1);
    let (old, mut x) = (numbers(height * width), numbers(height * width));
    #[target(collapse(2))]
    for row in 1..height - 1 {
        for column in 1..width {
            x[row * width + column] += (row ^ column) as u32;
        }
    }
    let added = |row, column| if (1..height - 1).contains(&row) && column > 0 { (row ^ column) as u32 } else { 0 };
    assert!((0..x.len()).all(|i| x[i] == old[i] + added(i / width, i % width)), "{len}");
}

#[offload]
pub fn update_layers(len: usize) {
    let (old, mut x) = (numbers(len / 35 * 35), numbers(len / 35 * 35));
    #[target(collapse(3))]
    for layer in 0..len / 35 {
        for row in 0..5 {
            for column in 0..7 {
                x[(layer * 5 + row) * 7 + column] += (layer + 2 * row + 3 * column) as u32;
            }
        }
    }
    assert!((0..x.len()).all(|i| x[i] == old[i] + (i / 35 + 2 * (i / 7 % 5) + 3 * (i % 7)) as u32), "{len}");
}

#[offload]
pub fn update_and_reduce(len: usize) {
    let (old, mut x, mut sum, mut counts) = (numbers(len), numbers(len), 0, [1usize; 3]);
    #[target(reduction(+: sum, counts))]
    for i in 0..len {
        sum += u64::from(x[i]);
        counts[i % 3] += 1;
        x[i] += 1;
    }
    assert_eq!((sum, counts), (old.iter().map(|&v| u64::from(v)).sum(), [0, 1, 2].map(|k| 1 + (len + 2 - k) / 3)));
    assert!((0..len).all(|i| x[i] == old[i] + 1), "{len}");
}

fn steps_to_one(n: u64) -> u8 {
    if n <= 1 { 0 } else { steps_to_one(if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 }).wrapping_mul(3) ^ 5 }
}

/// Threads take very different times, and some do nothing.
#[offload]
pub fn update_unevenly(len: usize) {
    let (mut x, mut marks) = (vec![9u8; len + 1], [const { AtomicU8::new(0) }; 3]);
    #[taskgroup]
    {
        #[target(atomic(marks), nowait)]
        for i in 1..=len {
            if i % 5 == 0 {
                continue;
            }
            x[i] ^= steps_to_one(i as u64 % 26);
            if i < 1000 {
                marks[i % 3].fetch_add(1, Relaxed);
            }
        }
    }
    assert!((0..=len).all(|i| x[i] == 9 ^ if i % 5 == 0 { 0 } else { steps_to_one(i as u64 % 26) }), "{len}");
    let expected = [0, 1, 2].map(|k| (1..=len.min(999)).filter(|i| i % 5 != 0 && i % 3 == k).count() as u8);
    assert_eq!(marks.map(AtomicU8::into_inner), expected, "{len}");
}

#[offload]
fn divide(divisors: &mut [u32], quotients: &mut [u32]) {
    #[target]
    for i in 0..divisors.len() {
        quotients[i] = 1000 / divisors[i];
        divisors[i] += 1;
    }
}

/// The quotients are never uploaded, so what the device holds for one that was not assigned must not come back.
pub fn panic_half_way(len: usize) {
    let (mut divisors, mut quotients, bad) = (vec![4; len + 1], vec![1; len + 1], len / 2);
    divisors[bad] = 0;
    let text = panic_of(|| divide(&mut divisors, &mut quotients));
    assert!(text.contains("divide by zero") && text.contains(&format!("i = {bad}")), "{text}");
    assert_eq!((divisors[bad], quotients[bad]), (0, 1));
    assert!((0..=len).all(|i| i == bad || matches!((divisors[i], quotients[i]), (4, 1) | (5, 250))), "{len}");
}

#[offload]
fn swap_with_reverse(bad: u32, a: &mut [u32], b: &mut [u32]) {
    #[target]
    for (x, y) in a.iter_mut().zip(b.iter_mut().rev()) {
        assert!(*x != bad);
        std::mem::swap(x, y);
    }
}

/// If only one of the arrays came back, a value with a destructor would be dropped twice.
pub fn panic_while_swapping(len: usize) {
    let (mut a, mut b) = (Vec::from_iter(0..len as u32), vec![u32::MAX; len]);
    panic_of(|| swap_with_reverse(len as u32 - 1, &mut a, &mut b));
    assert!(a.iter().zip(b.iter().rev()).all(|(&x, &y)| (x == u32::MAX) != (y == u32::MAX)), "{len}");
}

pub const ALL: [fn(usize); 9] = [
    update_span,
    update_several,
    update_backwards,
    update_interior,
    update_layers,
    update_and_reduce,
    update_unevenly,
    panic_half_way,
    panic_while_swapping,
];

/// On either side of what fits a warp or a block.
pub const SMALL_LENS: [usize; 17] = [1, 2, 3, 4, 5, 31, 33, 42, 64, 121, 124, 127, 128, 129, 253, 256, 257];

/// As `u32`s, too many for one pinned piece, and not a whole number of pieces.
pub const LARGE: usize = (9 << 18) + 3;
