//! Whatever a closure does with a borrowed `Buffer`, the memory ends as a `Vec` would, and its neighbours stay.

use super::foreign::Foreign;
use super::panic_of;
use offload::{Buffer, offload};
use std::mem;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

const LEN: usize = 61;

#[offload]
fn start_adding(offload: bool, divisor: u32, x: &mut Buffer<u32>) {
    #[target(if(offload), nowait)]
    for i in 0..x.len() {
        x[i] += 1 / divisor;
    }
}

fn start_increment(x: &mut Buffer<u32>) {
    start_adding(true, 1, x);
}

#[offload]
fn start_doubling_into(x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] = 2 * x[i];
    }
}

#[offload]
fn swap_in_block(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
    #[target]
    {
        mem::swap(x, y);
    }
}

#[offload]
fn count_into(counts: &mut Buffer<AtomicU8>) {
    #[target(atomic(counts))]
    for i in 0..counts.len() {
        counts[i].fetch_add(1, Relaxed);
    }
}

/// What a closure does to the borrowed `Buffer` and to another, which starts as sevens. Then what each holds in the end
/// where the first has held `v`.
type Case = (&'static str, fn(&mut Buffer<u32>, &mut Buffer<u32>), fn(u32) -> (u32, u32));

const CASES: &[Case] = &[
    ("nothing", |_, _| (), |v| (v, 7)),
    ("a region", |x, _| start_increment(x), |v| (v + 1, 7)),
    ("a chain", |x, _| (0..70).for_each(|_| start_increment(x)), |v| (v + 70, 7)),
    ("a reader", |x, y| start_doubling_into(x, y), |v| (v, 2 * v)),
    ("a region on the CPU", |x, _| start_adding(false, 1, x), |v| (v + 1, 7)),
    ("a host write", |x, _| x.iter_mut().for_each(|v| *v *= 3), |v| (3 * v, 7)),
    ("a host read", |x, y| y.copy_from_slice(x), |v| (v, v)),
    ("write", |x, y| x.write(0, y), |_| (7, 7)),
    ("copy_from_slice", |x, y| x.copy_from_slice(y), |_| (7, 7)),
    ("fill", |x, _| x.fill(0x0102_0304), |_| (0x0102_0304, 7)),
    ("clone", |x, y| *y = x.clone(), |v| (v, v)),
    ("clone_from", |x, y| x.clone_from(y), |_| (7, 7)),
    ("swap", increment_and_swap, |v| (8, v + 1)),
    ("a swap in a block", swap_in_block, |v| (7, v)),
    ("steps", |x, y| (0..3).for_each(|_| step(x, y)), |v| (8 * v, 4 * v)),
    ("into_vec", |x, _| *x = mem::take(x).into_vec().into_iter().map(|v| v + 5).collect(), |v| (v + 5, 7)),
    ("push and truncate", grow_and_shrink, |v| (v + 1, 7)),
    ("truncate and push", push_the_last_again, |v| (v + 1, 7)),
    ("poison that is cleared", clear_poison, |_| (3, 7)),
];

fn increment_and_swap(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
    start_increment(x);
    start_increment(y);
    mem::swap(x, y);
}

fn step(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
    start_doubling_into(x, y);
    mem::swap(x, y);
}

fn grow_and_shrink(x: &mut Buffer<u32>, _: &mut Buffer<u32>) {
    x.push(0);
    start_increment(x);
    x.truncate(LEN);
}

fn push_the_last_again(x: &mut Buffer<u32>, _: &mut Buffer<u32>) {
    let last = x.read(LEN - 1..)[0];
    x.truncate(LEN - 1);
    x.push(last);
    start_increment(x);
}

fn clear_poison(x: &mut Buffer<u32>, _: &mut Buffer<u32>) {
    assert!(panic_of(|| (start_adding(true, 0, x), x[0])).contains("divide by zero"));
    x.fill(3);
}

/// Runs each case at the allocation's start, further in, and where no kernel can work.
pub fn check_cases(gpu: i32) {
    for (&(name, work, expected), at) in CASES.iter().flat_map(|case| [0, 4, 3].map(|at| (case, at))) {
        let (mut foreign, mut other) = (Foreign::new(gpu, LEN + 8), Buffer::filled(7, LEN));
        foreign.borrow(at, LEN, |x| work(x, &mut other));
        let inside = at as u32..(at + LEN) as u32;
        let in_memory = (0..LEN as u32 + 8).map(|v| if inside.contains(&v) { expected(v).0 } else { v });
        assert_eq!(foreign.values(), Vec::from_iter(in_memory), "{name}, at {at}");
        // Neither may the other `Buffer` still have the memory, nor a region that it waits for.
        foreign.start_filling(u32::MAX, foreign.stream);
        foreign.borrow(0, 1, |_: &mut Buffer<u32>| ());
        assert_eq!(other.into_vec(), Vec::from_iter(inside.map(|v| expected(v).1)), "{name}, at {at}");
    }
}

pub fn check_nesting() {
    let (a, b) = (Foreign::new(0, LEN), Foreign::new(0, LEN));
    a.borrow(0, LEN, |x| b.borrow(0, LEN, |y| step(x, y)));
    assert!(a.values().into_iter().eq((0..LEN as u32).map(|v| 2 * v)));
    assert!(b.values().into_iter().eq(0..LEN as u32));
}

pub fn check_streams() {
    let mut foreign = Foreign::new(0, LEN);
    let defaults = [0, 1, 2].map(std::ptr::without_provenance_mut);
    for (value, stream) in (10..).step_by(10).zip([foreign.stream].into_iter().chain(defaults)) {
        foreign.start_filling(value, stream);
        foreign.borrow(0, LEN, start_increment);
        assert_eq!(foreign.values(), [value + 1; LEN], "{stream:?}");
    }
}

pub fn check_atomics() {
    let foreign = Foreign::new(0, 2);
    foreign.borrow(0, 2, |x: &mut Buffer<AtomicU32>| x[1].store(9, Relaxed));
    foreign.borrow(0, 5, count_into);
    assert_eq!(foreign.values(), [0x0101_0101, 10]);
}

pub fn check_panics() {
    let assert_panics = |expected: &str, foreign: &Foreign, len, f: &mut dyn FnMut(&mut Buffer<u32>)| {
        let text = panic_of(|| foreign.borrow(0, len, f));
        assert!(text.contains(expected), "{text}");
    };
    let (foreign, mut moved) = (Foreign::new(0, LEN), Buffer::filled(0, LEN));
    assert_panics("its own", &foreign, LEN, &mut |x| {
        start_increment(x);
        mem::swap(x, &mut moved);
        start_increment(x);
        std::panic::panic_any(String::from("its own"));
    });
    assert_eq!(foreign.values(), [1; LEN]);
    assert!(moved.iter().copied().eq(1..=LEN as u32));

    assert_panics("has left a Buffer of 60", &foreign, LEN, &mut |x| x.truncate(60));
    assert_panics("has left a Buffer of 62", &foreign, LEN, &mut |x| x.push(0));
    assert_panics("has left a Buffer of 0", &foreign, LEN, &mut |x| moved = mem::take(x));
    assert_eq!((foreign.values(), &moved[..]), (vec![1; LEN], &[1; LEN][..]));

    assert_panics("divide by zero", &foreign, LEN, &mut |x| start_adding(true, 0, x));
    assert_panics("poisoned", &foreign, LEN, &mut |x| _ = panic_of(|| (start_adding(true, 0, x), x[0])));
    assert_panics("their allocation ends after", &foreign, 1 << 30, &mut |_| unreachable!());
    assert_panics("no allocation is that large", &foreign, usize::MAX, &mut |_| unreachable!());
    for pointer in [vec![0u32; 4].as_mut_ptr(), std::ptr::null_mut()] {
        // SAFETY: the borrow refuses the pointer.
        let text = panic_of(|| unsafe { Buffer::borrow_from_gpu(pointer, 4, foreign.stream, |_| ()) });
        assert!(text.contains("not in any GPU's memory"), "{text}");
    }
    // SAFETY: it has no elements.
    let empty =
        unsafe { Buffer::borrow_from_gpu(std::ptr::null_mut(), 0, foreign.stream, |x| (start_increment(x), x.len())) };
    assert_eq!(empty.1, 0);
}
