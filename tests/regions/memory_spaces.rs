//! Rust has one kind of memory, and PTX has several, each with its own rules.

use offload::offload;
use std::hint::black_box;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::any_rust::agree;

#[repr(C, packed)]
struct Element {
    number: u8,
    symbol: &'static str,
    weigh: fn(u8) -> u32,
}

static ELEMENTS: [Element; 3] = [
    Element { number: 1, symbol: "H", weigh: u32::from },
    Element { number: 2, symbol: "He", weigh: |n| 2 * u32::from(n) },
    Element { number: 3, symbol: "Li", weigh: |n| 2 * u32::from(n) + 1 },
];

#[test]
fn a_packed_static_holds_addresses_at_odd_offsets() {
    agree(&[0, 1, 2], |i: usize| {
        let Element { number, symbol, weigh } = ELEMENTS[i];
        (number, symbol.as_bytes()[0], symbol.len(), weigh(number))
    });
}

#[repr(C, packed)]
struct Loose<T>(&'static [u16; 2], T);

#[test]
fn a_packed_static_has_an_odd_size_or_no_alignment() {
    static ODD: Loose<[u8; 3]> = Loose(&[1, 2], [3, 4, 5]);
    static EVEN: [Loose<u64>; 2] = [Loose(&[6, 7], 8), Loose(&[9, 10], 11)];
    agree(&[0, 1], |i: usize| (black_box(&ODD).0[i], black_box(&ODD).1[i]));
    agree(&[0, 1], |i: usize| (EVEN[i].0[i], EVEN[i].1));
}

#[test]
fn atomics_work_on_locals_that_are_reached_through_an_array() {
    agree(&[0, 1, 2, 3, 4], |i: usize| {
        let (a, b, c) = (AtomicU32::new(1), AtomicU32::new(20), AtomicU32::new(300));
        let table = black_box([&a, &b, &c]);
        let old = table[i % 3].fetch_add(i as u32, Relaxed);
        let exchanged = table[(i + 1) % 3].compare_exchange(20, 7, SeqCst, Relaxed);
        table[(i + 2) % 3].store(table[i % 3].load(SeqCst) + 1, SeqCst);
        (old, exchanged, a.into_inner(), b.into_inner(), c.into_inner())
    });
    agree(&[0, 1, 2], |i: usize| {
        let (bytes, wide) = ([AtomicU8::new(250), AtomicU8::new(3)], AtomicU64::new(1));
        let old = black_box(&bytes)[i % 2].fetch_add(9, Relaxed);
        black_box(&wide).fetch_max(i as u64, SeqCst);
        (old, bytes.map(AtomicU8::into_inner), wide.into_inner())
    });
}

#[offload]
fn count_here_or_there(shared: &mut [AtomicU32], own: &mut [u32]) {
    #[target(atomic(shared))]
    for i in 0..own.len() {
        let local = AtomicU32::new(10);
        black_box([&shared[0], &local, &shared[1]])[i % 3].fetch_add(1, Relaxed);
        own[i] = local.into_inner();
    }
}

#[test]
fn one_atomic_operation_reaches_a_local_or_a_shared_value() {
    let (mut shared, mut own) = ([0, 5].map(AtomicU32::new), [0; 300]);
    count_here_or_there(&mut shared, &mut own);
    assert_eq!(shared.map(AtomicU32::into_inner), [100, 105]);
    assert_eq!(own[..], [10, 11, 10].repeat(100));
}
