//! Loop sources against std's iterators.

use crate::{Random, points};
use offload_kernels::array::written::Written;
use offload_kernels::contract::binding::{ArrayBinding, Binding};
use offload_kernels::source::{Counter, Exclusive, Sequence, Single, Source, Storage};
use std::slice::from_ref;

/// The items in the order of the sequential loops, and what was bound.
fn run<S: Source>(mut source: S) -> (Vec<S::Item>, Vec<ArrayBinding>) {
    let mut bindings = Vec::new();
    if source.extent().count() > 0 {
        source.resolve();
        source.bind(&mut |binding| {
            let Binding::Array(array) = binding else { panic!("a source has only arrays") };
            bindings.push(array);
        });
    }
    // SAFETY: the source is bound to host memory, and each point is asked for once.
    (points(source.extent()).into_iter().filter_map(|at| unsafe { source.get(at) }).collect(), bindings)
}

fn items<S: Sequence>(sequence: S) -> Vec<S::Item> {
    run(Single(sequence)).0
}

/// Calls `$check!` with each chain of up to three of the adaptors that pick items.
macro_rules! each_chain {
    ($check:ident, $a:ident, $b:ident, $s:ident) => {
        each_chain!(@ $check [] [.skip($a)] [.take($b)] [.step_by($s)] [.rev()]; x x x)
    };
    (@ $check:ident [$($chain:tt)*] $p:tt $q:tt $r:tt $t:tt;) => { $check!($($chain)*); };
    (@ $check:ident [$($chain:tt)*] [$($p:tt)*] [$($q:tt)*] [$($r:tt)*] [$($t:tt)*]; x $($depth:tt)*) => {{
        $check!($($chain)*);
        each_chain!(@ $check [$($chain)* $($p)*] [$($p)*] [$($q)*] [$($r)*] [$($t)*]; $($depth)*);
        each_chain!(@ $check [$($chain)* $($q)*] [$($p)*] [$($q)*] [$($r)*] [$($t)*]; $($depth)*);
        each_chain!(@ $check [$($chain)* $($r)*] [$($p)*] [$($q)*] [$($r)*] [$($t)*]; $($depth)*);
        each_chain!(@ $check [$($chain)* $($t)*] [$($p)*] [$($q)*] [$($r)*] [$($t)*]; $($depth)*);
    }};
}

fn exclusive(array: &mut [usize]) -> impl Storage<One = &mut usize, Many = &mut [usize]> {
    Exclusive::new(Written::slice(array, || "y"), true)
}

/// The array's elements are their own indices, so `outer` tells which the loop was given.
#[track_caller]
fn check_binding(bindings: &[ArrayBinding], outer: &[&[usize]]) {
    let mut visited = outer.concat();
    visited.sort_unstable();
    let Some((first, last)) = visited.first().zip(visited.last()) else { return assert!(bindings.is_empty()) };
    let ([binding], hull) = (bindings, *first..last + 1) else { panic!("one array is written") };
    assert_eq!((&binding.touched, &binding.written), (&hull, &hull));
    assert!(!binding.overwritten || visited.len() == hull.len(), "{binding:?} for {visited:?}");
    for (iteration, elements) in outer.iter().enumerate().filter(|_| binding.outer_stride > 0) {
        assert!(
            elements.iter().all(|index| (index - first) / binding.outer_stride == iteration),
            "{binding:?} for {outer:?}"
        );
    }
}

#[test]
fn chains_of_adaptors() {
    let mut random = Random(1);
    for _ in 0..200 {
        let (len, a, b, s) = (random.below(30), random.below(6), random.below(30), 1 + random.below(4));
        let (from, other) = (random.below(len + 1).min(3), random.below(30) as i32 - 9);
        let mut array: Vec<usize> = (0..len).collect();
        macro_rules! check {
            ($($chain:tt)*) => {
                let expected = Vec::from_iter((from..len).zip(-5..other).enumerate() $($chain)*);
                let elements = exclusive(&mut array).narrow(from..).elements();
                let (found, bindings) = run(Single(elements.zip(Counter::exclusive(-5..other)).enumerate() $($chain)*));
                let found = Vec::from_iter(found.into_iter().map(|(k, (element, value))| (k, (*element, value))));
                assert_eq!(found, expected, "{}", stringify!($($chain)*));
                check_binding(&bindings, &Vec::from_iter(found.iter().map(|(_, (element, _))| from_ref(element))));
            };
        }
        each_chain!(check, a, b, s);
    }
}

#[test]
fn chunks_and_windows() {
    let mut random = Random(2);
    for _ in 0..2000 {
        let (len, size, a, s) =
            (2 + random.below(25), random.pick(&[1, 2, 3, 7, usize::MAX]), random.below(3), 1 + random.below(3));
        let (mut array, end) = (Vec::from_iter(0..len), 1 + random.below(len - 1));
        let copy = array.clone();
        let (part, storage) = (&copy[1..=end], (&copy[..]).narrow(1..).narrow(..end));
        assert_eq!(
            items(Storage::windows(storage, size).rev().skip(a)),
            Vec::from_iter(part.windows(size).rev().skip(a))
        );
        assert_eq!(items(storage.elements().rev().copied()), Vec::from_iter(part.iter().rev().copied()));
        macro_rules! check {
            ($exact:literal, $method:ident, $($chain:tt)*) => {
                let expected = Vec::from_iter(part.$method(size) $($chain)*);
                assert_eq!(items(Storage::chunks::<$exact>(storage, size) $($chain)*), expected);
                let chunks = exclusive(&mut array).narrow(1..=end).chunks::<$exact>(size);
                let (found, bindings) = run(Single(chunks $($chain)*));
                assert_eq!(found, expected);
                check_binding(&bindings, &expected);
            };
        }
        check!(false, chunks, .skip(a).step_by(s));
        check!(false, chunks, .rev().take(s));
        check!(true, chunks_exact, .rev().step_by(s).skip(a));
    }
}

#[test]
fn only_a_loop_that_gets_every_element_overwrites() {
    let mut array = Vec::from_iter(0..9);
    assert!(run(Single(exclusive(&mut array).elements().skip(2).rev().take(4))).1[0].overwritten);
    let keep = |element: &&mut usize| **element != 4;
    let (found, bindings) = run(Single(exclusive(&mut array).elements()).filter(&keep));
    assert!(found.len() == 8 && !bindings[0].overwritten);
}

#[test]
fn only_a_loop_that_goes_forwards_takes_its_elements_in_order() {
    let mut array = Vec::from_iter(0..99);
    assert_eq!(run(Single(exclusive(&mut array).chunks::<false>(4).skip(1).step_by(3))).1[0].outer_stride, 12);
    assert_eq!(run(Single(exclusive(&mut array).elements().rev())).1[0].outer_stride, 0);
}

#[test]
fn ranges_at_the_ends_of_every_type() {
    macro_rules! check {
        ($($ty:ty)*) => {$(
            let ends = [<$ty>::MIN, <$ty>::MIN + 1, 0, 1, 100, <$ty>::MAX - 1, <$ty>::MAX];
            for (start, end) in ends.into_iter().flat_map(|start| ends.map(|end| (start, end))) {
                if start > end || (end.abs_diff(start) as u128) < usize::MAX as u128 {
                    assert_eq!(items(Counter::exclusive(start..end).take(3)), Vec::from_iter((start..end).take(3)));
                    let backwards = Counter::inclusive(start..=end).rev().step_by(2).take(3);
                    assert_eq!(items(backwards), Vec::from_iter((start..=end).rev().step_by(2).take(3)));
                }
            }
        )*};
    }
    check!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
    let mut exhausted = 3..=3;
    exhausted.next();
    assert_eq!(items(Counter::inclusive(exhausted)), []);
}

#[test]
#[should_panic(expected = "more than `usize::MAX` values")]
fn a_range_too_long_to_count() {
    Counter::inclusive(0..=usize::MAX);
}

#[test]
fn collapsed_loops_run_in_the_order_of_nested_ones() {
    let mut random = Random(3);
    for _ in 0..200 {
        let [a, b, c, d] = [(); 4].map(|()| random.below(5) as i32);
        let nest = Single(Counter::exclusive(0..a))
            .around(|| Counter::inclusive(-1..=b).rev())
            .around(|| Counter::exclusive(1..c))
            .around(|| Counter::exclusive(-2..d).step_by(2));
        let expected = (0..a)
            .flat_map(|i| (-1..=b).rev().map(move |j| (i, j)))
            .flat_map(|outer| (1..c).map(move |k| (outer, k)))
            .flat_map(|outer| (-2..d).step_by(2).map(move |l| (outer, l)));
        let counters = Vec::from_iter(points(nest.extent()).into_iter().map(|at| nest.counters(at)));
        assert_eq!(counters, Vec::from_iter(expected));
        assert_eq!(run(nest).0, counters);
    }
}
