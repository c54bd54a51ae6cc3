//! `shared(y)` against a list of all accesses so far.

use crate::{Random, points};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::geometry::{Extent, Point};
use offload_kernels::sink::Conflict;
use offload_kernels::sink::owned::{Rule, Tags};
use std::sync::atomic::AtomicU64;

/// Gives the bytes that the tags took.
fn with_tags(extent: Extent, len: usize, test: impl FnOnce(&Tags<true>)) -> usize {
    let (mut rule, mut memory, mut bytes) = (Tags::checked(), Vec::new(), 0);
    let reach = rule.plan(extent, len).unwrap();
    assert_eq!((reach.touched, reach.written, reach.overwritten), (0..len, 0..len, false));
    rule.bind("y", &mut |binding| {
        let Binding::Array(tags) = binding else { panic!("tags are an array") };
        bytes = tags.len * tags.size;
        memory.resize_with(bytes.div_ceil(8), || AtomicU64::new(0));
        // SAFETY: the pointer is a field of the rule.
        unsafe { *tags.pointer_at = memory.as_mut_ptr().cast() };
    });
    test(&rule);
    bytes
}

/// A refused access counts too: the region has failed by then, and its element does have a conflict.
fn check_random_accesses(random: &mut Random, extent: Extent, among: &[Point]) {
    let mut histories = [const { Vec::new() }; 4];
    with_tags(extent, histories.len(), |rule| {
        for _ in 0..12 {
            let (at, index, write) = (random.pick(among), random.below(4), random.below(3) == 0);
            let history = &mut histories[index];
            history.push((at, write));
            let conflicts = history.iter().any(|&(other, _)| other != at) && history.iter().any(|&(_, wrote)| wrote);
            // SAFETY: the rule is planned and bound, and the index is in bounds.
            assert_eq!(unsafe { rule.allows(at, index, write, false) }, !conflicts, "{extent:?} {history:?}");
        }
    });
}

#[test]
fn an_access_is_refused_exactly_if_its_element_has_a_conflict() {
    let mut random = Random(1);
    for round in 0..2000 {
        let extent = random.extent(1 + round % 4, 3);
        check_random_accesses(&mut random, extent, &points(extent));
    }
}

#[test]
fn iterations_that_differ_in_any_one_bit_are_told_apart() {
    let mut random = Random(2);
    for bits in [1, 24, 25, 26, 32, 33, 57].into_iter().filter(|&bits| bits < usize::BITS) {
        let last = (1usize << bits) - 1;
        for bit in (0..bits).flat_map(|bit| [bit; 20]) {
            let number = random.pick(&[0, last, last / 3]);
            let among = [number, number ^ 1 << bit, last - number].map(|x| [x, 0, 0, 0]);
            check_random_accesses(&mut random, Extent([last + 1, 1, 1, 1]), &among);
        }
    }
}

#[test]
fn tags_are_as_small_as_the_iterations_allow() {
    let bytes = |count| with_tags(Extent([1, count, 1, 1]), 10, |_| {});
    assert_eq!([1, 2, 1 << 25, (1 << 25) + 1].map(bytes), [0, 40, 40, 80]);
    if let Some(most) = 1usize.checked_shl(57) {
        assert_eq!(Tags::checked().plan(Extent([most + 1, 1, 1, 1]), 10), Err(Conflict::TooLarge));
    }
}

#[test]
fn of_a_writer_and_a_reader_at_the_same_time_one_is_let_in() {
    const LEN: usize = 100_000;
    with_tags(Extent([2, 1, 1, 1]), LEN, |rule| {
        // SAFETY: the rule is planned and bound, and the indices are in bounds.
        let sweep =
            |k: usize| Vec::from_iter((0..LEN).map(|index| unsafe { rule.allows([k, 0, 0, 0], index, k == 0, false) }));
        let (writer, reader) = std::thread::scope(|scope| {
            let writer = scope.spawn(|| sweep(0));
            let reader = sweep(1);
            (writer.join().unwrap(), reader)
        });
        assert!(writer.iter().zip(reader).all(|(&writer, reader)| writer != reader));
    });
}
