//! Regions that write a view, between whose elements lie those of another.
#![expect(clippy::reversed_empty_ranges, reason = "in `s!`, a negative end counts from the back")]

use ndarray::{Array2, ArrayViewMut2, SliceInfo, SliceInfoElem, s};
use offload::offload;

type Part = SliceInfo<[SliceInfoElem; 2], ndarray::Ix2, ndarray::Ix2>;

/// With these, a view of wide elements takes each route.
const SHAPES: [(usize, usize); 4] = [(5, 7), (23, 19), (90, 101), (150, 131)];
const WIDTH: usize = 64;
type Wide = [u32; WIDTH];

fn parts() -> [Part; 4] {
    [s![.., 1..;2], s![..;-1, 1..-1], s![1..;2, ..;-3], s![1..;-2, ..]]
}

fn numbered(shape: (usize, usize)) -> Array2<Wide> {
    Array2::from_shape_fn(shape, |(j, i)| [(1000 * j + i) as u32; WIDTH])
}

/// `region` and `plain` do the same to a part of an array. The rest of it must stay as it is.
#[track_caller]
fn assert_agree(region: fn(ArrayViewMut2<Wide>), plain: fn(ArrayViewMut2<Wide>)) {
    for (shape, part) in SHAPES.into_iter().flat_map(|shape| parts().map(|part| (shape, part))) {
        let (mut found, mut expected) = (numbered(shape), numbered(shape));
        region(found.slice_mut(part));
        plain(expected.slice_mut(part));
        assert!(found == expected, "{part:?} of {shape:?}");
    }
}

#[offload]
fn update_inside(mut a: ArrayViewMut2<Wide>) {
    #[target(collapse(2))]
    for j in 1..a.nrows() {
        for i in 1..a.ncols() - 1 {
            a[[j, i]][WIDTH - 1] += a[[j, i]][0];
        }
    }
}

#[test]
fn a_part_of_a_view_is_updated() {
    assert_agree(update_inside, |mut a| a.slice_mut(s![1.., 1..-1]).map_inplace(|it| it[WIDTH - 1] += it[0]));
}

/// The gaps of its copy hold nothing, since no upload is needed.
#[offload]
fn overwrite(mut a: ArrayViewMut2<Wide>) {
    #[target(collapse(2))]
    for j in 0..a.nrows() {
        for i in 0..a.ncols() {
            a[[j, i]] = [(j ^ i) as u32; WIDTH];
        }
    }
}

#[test]
fn a_view_is_overwritten() {
    assert_agree(overwrite, |mut a| a.indexed_iter_mut().for_each(|((j, i), it)| *it = [(j ^ i) as u32; WIDTH]));
}

/// Both hulls are on the device at once, so either would undo the other's work if its gaps came back.
#[test]
#[offload]
fn interleaved_views_are_written_by_one_region() {
    for shape in SHAPES {
        let (mut found, mut expected) = (numbered(shape), numbered(shape));
        let (mut even, mut odd) = found.multi_slice_mut((s![.., ..-1;2], s![.., 1..;2]));
        #[target(collapse(2))]
        for j in 0..shape.0 {
            for i in 0..shape.1 / 2 {
                even[[j, i]][0] += 1;
                odd[[j, i]][0] += 2;
            }
        }
        expected.slice_mut(s![.., ..-1]).indexed_iter_mut().for_each(|((_, i), it)| it[0] += 1 + i as u32 % 2);
        assert!(found == expected, "{shape:?}");
    }
}

#[offload]
fn add_meanwhile(ours: &mut ArrayViewMut2<Wide>, theirs: &mut ArrayViewMut2<Wide>) {
    #[target(collapse(2), nowait)]
    for j in 0..ours.nrows() {
        for i in 0..ours.ncols() {
            ours[[j, i]][0] += 1;
        }
    }
    theirs.map_inplace(|it| it[0] += 2);
}

#[test]
fn the_host_writes_the_gaps_of_a_region_in_flight() {
    for shape in SHAPES {
        let mut a = numbered(shape);
        let (mut ours, mut theirs) = a.multi_slice_mut((s![.., ..;2], s![.., 1..;2]));
        add_meanwhile(&mut ours, &mut theirs);
        assert!(a.indexed_iter().all(|((_, i), it)| it[0] == it[1] + 1 + i as u32 % 2), "{shape:?}");
    }
}
