//! `Grid` as a data type, wherever its elements are.

use crate::panic_of;
use crate::random::Random;
use ndarray::{Array, Array2, Axis, ShapeBuilder, array, s};
use offload::{Buffer, Grid, offload};
use std::array::from_fn;
use std::fmt::Debug;

#[offload]
fn start_division(by: u32, x: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..x.len() {
        x[i] /= by;
    }
}

#[offload]
fn pick(u: &Grid<u32, 3>, places: &[[usize; 3]]) -> Vec<u32> {
    let mut picked = vec![0; places.len()];
    #[target]
    for k in 0..places.len() {
        picked[k] = u[places[k]];
    }
    picked
}

/// Leaves the only fresh copy on the GPU, if there is one.
fn sent_to_gpu<T: Copy + Send, const N: usize>(u: Grid<T, N>) -> Grid<T, N> {
    let (shape, mut elements) = (u.shape(), u.into_buffer());
    // SAFETY: nothing uses the pointer.
    unsafe { elements.lend_to_gpu(None, |_, _| ()) };
    Grid::new(shape, elements)
}

/// Each element spells its index.
fn digits<const N: usize>(shape: [usize; N]) -> Grid<u32, N> {
    Grid::from_fn(shape, |at| at.iter().fold(0, |number, &digit| 10 * number + digit as u32))
}

#[test]
fn the_last_axis_is_the_fastest() {
    let mut u = digits([2, 1, 3]);
    assert_eq!((u.shape(), u.len(), u.is_empty()), ([2, 1, 3], 6, false));
    assert_eq!(u.as_buffer()[..], [0, 1, 2, 100, 101, 102]);
    u[[1, 0, 0]] = 7;
    for value in &mut u {
        *value += 1;
    }
    assert_eq!(Vec::from_iter(&u), [&1, &2, &3, &8, &102, &103]);
    assert_eq!(Grid::new([3, 2], u.into_buffer())[[1, 1]], 8);
}

#[test]
fn a_shape_must_match_and_must_not_overflow() {
    assert_eq!(panic_of(|| Grid::new([2, 3], vec![0; 5])), "a Grid of shape [2, 3] has 6 elements, but 5 were given");
    // Each product wraps to 0.
    let half = 1 << (usize::BITS / 2);
    for shape in [[half, half, 1], [half, half, 0], [0, half, half]] {
        assert!(panic_of(|| Grid::new(shape, Vec::<u8>::new())).contains("overflows"));
        assert!(panic_of(|| Grid::filled((), shape)).contains("overflows"));
        assert!(panic_of(|| Grid::from_fn(shape, |_| 0)).contains("overflows"));
    }
}

#[test]
fn each_component_is_checked_on_the_host_and_in_a_region() {
    let mut u = digits([2, 3, 4]);
    assert_eq!(pick(&u, &[[1, 2, 3], [0, 1, 0], [1, 0, 2]]), [123, 10, 102]);
    for (at, axis) in [([2, 0, 0], 0), ([0, 3, 0], 1), ([0, 0, 4], 2)] {
        let expected = format!("the len of axis {axis} is {0} but the index is {0}", at[axis]);
        for text in [panic_of(|| u[at]), panic_of(|| u[at] = 0), panic_of(|| pick(&u, &[at]))] {
            assert!(text.contains(&expected), "{text}");
        }
    }
}

#[test]
fn rows_go_both_ways_and_know_their_number() {
    let mut u = sent_to_gpu(digits([2, 2, 2]));
    assert_eq!(
        Vec::from_iter(u.rows().enumerate().skip(1).rev()),
        [(3, &[110, 111][..]), (2, &[100, 101]), (1, &[10, 11])]
    );
    u.rows_mut().rev().step_by(2).zip(1..).for_each(|(row, k)| row[1] = k);
    assert_eq!(u.as_buffer()[..], [0, 1, 10, 2, 100, 101, 110, 1]);
    assert_eq!(Vec::from_iter(digits([3]).rows()), [[0, 1, 2]]);
}

#[test]
fn empty_rows_are_still_rows() {
    let mut u = digits([2, 3, 0]);
    assert_eq!(Vec::from_iter(u.rows().enumerate().skip(4).rev()), [(5, &[][..]), (4, &[])]);
    assert_eq!(Vec::from_iter(u.rows_mut().rev().step_by(4).map(|row| row.len())), [0, 0]);
    assert_eq!((u.is_empty(), digits([0]).rows().count(), digits([0, 3]).rows().count()), (true, 1, 0));
}

#[test]
fn the_shape_counts_in_equality_clones_and_debug() {
    let u = sent_to_gpu(digits([2, 2]));
    for mut copy in [Grid::filled(9, [2, 2]), Grid::filled(9, [1, 4]), Grid::filled(9, [3, 3])] {
        assert_ne!(copy, u);
        copy.clone_from(&u);
        assert_eq!(format!("{copy:?}"), "Grid { shape: [2, 2], elements: [0, 1, 10, 11] }");
    }
    assert_eq!(u.clone(), digits([2, 2]));
    assert_ne!(Grid::filled(0, [2, 3]), Grid::filled(0, [3, 2]));
}

#[test]
fn a_box_that_does_not_fit_names_its_axis() {
    let (mut u, values) = (digits([3, 4]), digits([2, 2]));
    let beyond =
        |axis, len, range| format!("box out of bounds: the len of axis {axis} is {len} but the range is {range}");
    assert_eq!(panic_of(|| u.read([0..4, 0..1])), beyond(0, 3, "0..4"));
    assert_eq!(panic_of(|| u.read([0..0, 5..5])), beyond(1, 4, "5..5"));
    assert_eq!(panic_of(|| u.write([0, 3], &values)), beyond(1, 4, "3..5"));
    assert!(panic_of(|| u.write([usize::MAX, 0], &values)).contains("axis 0"));
    assert_eq!(panic_of(|| u.read([0..1, u.shape()[0]..2])), "the box starts at 3 but ends at 2 on axis 1");
    assert_eq!((u.read([3..3, 1..4]).shape(), u), ([0, 3], digits([3, 4])));
}

/// Reads and writes random boxes, and does the same element by element to a `Vec`.
fn compare_boxes<T: Copy + Send + PartialEq + Debug, const N: usize>(seed: u64, value: fn(u64) -> T) {
    let random = &mut Random(seed);
    let shape: [usize; N] = from_fn(|_| [1, 2, 3, 4, 5, 5, 6, usize::from(!seed.is_multiple_of(8))][random.below(8)]);
    let position = |at: [usize; N]| (0..N).fold(0, |before, axis| before * shape[axis] + at[axis]);
    let (mut u, mut model) = (Grid::filled(value(0), shape), vec![value(0); shape.iter().product()]);
    for step in 0..60 {
        // Whole axes and single places are the ones that merge with their neighbours.
        let lens = shape.map(|len| {
            [len, len.min(1), random.below(len + 1), len.saturating_sub(1).max(len.min(1))][random.below(4)]
        });
        let at: [usize; N] = from_fn(|axis| random.below(shape[axis] - lens[axis] + 1));
        let places = Grid::from_fn(lens, |inside| position(from_fn(|axis| at[axis] + inside[axis])));
        // Where the seed is odd, a fill lasts until it has no room for more boxes.
        match random.below(if seed % 2 == 1 && step < 45 { 10 } else { 15 }) {
            0..5 => {
                let expected = Grid::new(lens, places.iter().map(|&place| model[place]).collect::<Vec<_>>());
                let found = u.read(from_fn(|axis| at[axis]..at[axis] + lens[axis]));
                assert_eq!(found, expected, "seed {seed}, step {step}: {lens:?} at {at:?} of {shape:?}");
            }
            5..10 => {
                let values = Grid::from_fn(lens, |_| value(random.bits()));
                places.iter().zip(&values).for_each(|(&place, &value)| model[place] = value);
                u.write(at, &if random.below(4) == 0 { sent_to_gpu(values) } else { values });
            }
            10..13 => u = sent_to_gpu(u),
            13 => assert_eq!(u.as_buffer()[..], model, "seed {seed}, step {step}"),
            _ => {
                u.fill(value(step));
                model.fill(value(step));
            }
        }
    }
    assert_eq!(u.as_buffer()[..], model, "seed {seed}");
}

#[test]
fn random_boxes_agree_with_brute_force() {
    fn each_rank<T: Copy + Send + PartialEq + Debug>(seed: u64, value: fn(u64) -> T) {
        let ranks = [compare_boxes::<T, 1>, compare_boxes::<T, 2>, compare_boxes::<T, 3>, compare_boxes::<T, 4>];
        ranks.into_iter().chain([compare_boxes::<T, 5> as _]).for_each(|compare| compare(seed, value));
    }
    for seed in 0..40 {
        each_rank(seed, |bits| bits);
        each_rank(1000 + seed, |bits| [0, 8, 16].map(|shift| (bits >> shift) as u8));
    }
}

#[test]
fn elements_of_no_size_make_boxes_too() {
    let mut u = sent_to_gpu(Grid::filled((), [1 << 15, 1 << 15]));
    u.write([5, 7], &Grid::filled((), [3, 2]));
    assert_eq!(u.read([1..9, 2..5]).len(), 24);
}

#[test]
fn large_boxes_move_in_chunks() {
    // The chunks end between planes, between rows, within a row, and after a million rows of one byte.
    let cases =
        [([40, 201, 301], [37, 200, 299]), ([2, 1101, 1002], [2, 1100, 1001]), ([1, 2, 1_200_003], [1, 2, 1_200_001])];
    for (shape, lens) in cases.into_iter().chain([([1, 1_100_000, 2], [1, 1_100_000, 1])]) {
        let numbered = |shape: [usize; 3], period| {
            let mut bytes = Vec::from_iter(0..period).repeat(shape.iter().product::<usize>().div_ceil(period.into()));
            bytes.truncate(shape.iter().product());
            Grid::new(shape, bytes)
        };
        let (mut model, values) = (numbered(shape, 251u8), numbered(lens, 241));
        let (mut u, at) = (sent_to_gpu(model.clone()), from_fn(|axis| shape[axis] - lens[axis]));
        u.write(at, &values);
        let inside = s![at[0].., at[1].., at[2]..];
        model.view_mut().slice_mut(inside).assign(&values.view());
        assert!(u.read(from_fn(|axis| at[axis]..shape[axis])) == values, "{shape:?}");
        assert!(u == model, "{shape:?}");
    }
}

#[test]
fn a_box_written_to_a_fill_keeps_its_place_in_another_shape() {
    let mut u = Grid::filled(0, [3, 4]);
    u.write([0, 1], &Grid::new([3, 2], vec![1, 2, 3, 4, 5, 6]));
    let u = Grid::new([4, 3], u.into_buffer());
    assert_eq!(u.read([0..4, 0..2]).as_buffer()[..], [0, 1, 0, 0, 4, 0, 5, 6]);
    assert_eq!(u.as_buffer().read(2..10), [2, 0, 0, 3, 4, 0, 0, 5]);
}

#[test]
fn boxes_follow_nowait_regions() {
    let mut elements = Buffer::filled(60, 12);
    start_division(2, &mut elements);
    let mut u = Grid::new([3, 4], elements);
    u.write([1, 1], &Grid::filled(90, [2, 1]));
    let mut elements = u.into_buffer();
    start_division(3, &mut elements);
    assert_eq!(Grid::new([3, 4], elements).read([0..3, 1..3]), Grid::new([3, 2], vec![10, 10, 30, 10, 30, 10]));
}

/// A region that writes it has failed. Unless that ran on the CPU, nothing has raised its panic.
fn poisoned() -> Grid<u32, 2> {
    let mut elements = Buffer::filled(1, 4);
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| start_division(0, &mut elements)));
    Grid::new([2, 2], elements)
}

#[test]
fn poison_lasts_until_a_fill() {
    let mut u = poisoned();
    assert!(panic_of(|| u.read([0..2, 0..1])).contains("divide by zero"));
    let texts = [
        panic_of(|| u.read([0..0, 0..0])),
        panic_of(|| u.write([0, 0], &digits([2, 1]))),
        panic_of(|| digits([3, 3]).write([0, 0], &u)),
        panic_of(|| u[[0, 0]]),
        panic_of(|| u.rows().len()),
    ];
    assert!(texts.iter().all(|text| text.contains("poisoned")), "{texts:?}");
    u.fill(3);
    assert_eq!(u.read([0..2, 1..2]), Grid::filled(3, [2, 1]));
}

#[test]
fn a_panic_in_clone_from_leaves_the_shape_with_its_elements() {
    let mut u = poisoned();
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| u.clone_from(&digits([1, 3]))));
    assert_eq!((u.shape(), u.len()), ([1, 3], 3));
}

#[test]
fn views_see_the_same_indices() {
    let mut u = sent_to_gpu(digits([2, 3]));
    assert_eq!(u.view(), array![[0, 1, 2], [10, 11, 12]]);
    u.view_mut().column_mut(1).fill(5);
    assert_eq!(sent_to_gpu(u).as_buffer()[..], [0, 5, 2, 10, 5, 12]);
    assert_eq!(digits([2, 0, 3]).view().shape(), [2, 0, 3]);
}

#[test]
fn an_array_of_any_layout_keeps_its_indices() {
    let spelt = |(j, i)| format!("{j}{i}");
    let standard = || Array::from_shape_fn((4, 3), spelt);
    let mut inverted = standard();
    inverted.invert_axis(Axis(0));
    let sliced = [s![1..3, ..], s![.., 1..], s![..;2, ..;-1], s![2..2, ..], s![2..3, 1..]]
        .map(|part| standard().slice_move(part));
    let others: [Array2<String>; 3] = [standard(), inverted, Array::from_shape_fn((4, 3).f(), spelt)];
    for array in others.into_iter().chain(sliced) {
        let expected = Grid::from_fn([array.nrows(), array.ncols()], |at| array[at].clone());
        assert_eq!(Grid::from(array), expected);
    }
}
