//! `shared(y)` against a list of all accesses so far.

use crate::{Random, points};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::geometry::Extent;
use offload_kernels::sink::owned::{Rule, Tags};
use std::sync::atomic::AtomicU64;

fn with_tags(extent: Extent, len: usize, test: impl FnOnce(&Tags<true>)) {
    let (mut rule, mut memory) = (Tags::checked(), Vec::from_iter((0..len).map(|_| AtomicU64::new(0))));
    let reach = rule.plan(extent, len).unwrap();
    assert_eq!((reach.touched, reach.written, reach.overwritten), (0..len, 0..len, false));
    rule.bind("y", &mut |binding| {
        let Binding::Array(tags) = binding else { panic!("tags are an array") };
        assert_eq!(tags.len * tags.size, size_of_val(&memory[..]));
        // SAFETY: the pointer is a field of the rule.
        unsafe { *tags.pointer_at = memory.as_mut_ptr().cast() };
    });
    test(&rule);
}

#[test]
fn an_access_is_refused_exactly_if_it_conflicts_with_an_earlier_one() {
    let mut random = Random(1);
    for round in 0..2000 {
        let extent = random.extent(1 + round % 4, 3);
        let (all, mut history) = (points(extent), Vec::new());
        with_tags(extent, 4, |rule| {
            for _ in 0..12 {
                let (at, index, write) = (random.pick(&all), random.below(4), random.below(3) == 0);
                let conflicts =
                    history.iter().any(|&(other, its, wrote)| other != at && its == index && (write || wrote));
                // SAFETY: the rule is planned and bound, and the index is in bounds.
                assert_eq!(
                    unsafe { rule.allows(at, index, write, false) },
                    !conflicts,
                    "{at:?} {index} {write} {history:?}"
                );
                history.extend((!conflicts).then_some((at, index, write)));
            }
        });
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
