//! `Affine` against parts that are listed element by element.

use crate::{Random, points};
use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::geometry::{Extent, Point};
use offload_kernels::sink::Conflict;
use offload_kernels::sink::owned::shape::{ELEMENT, LANE, ROW};
use offload_kernels::sink::owned::{Affine, Indices, Rule};
use offload_kernels::source::Source;
use std::collections::{BTreeMap, BTreeSet};
use std::num::Wrapping;

/// Loops whose variables are their positions.
struct Loops<const RANK: usize>(Extent);

// SAFETY: it hands out nothing.
unsafe impl<const RANK: usize> Source for Loops<RANK> {
    type Item = ();
    type Counters = Point;
    type Borrows = ();
    const RANK: usize = RANK;

    fn extent(&self) -> Extent {
        self.0
    }

    unsafe fn get(&self, _: Point) -> Option<()> {
        Some(())
    }

    fn counters(&self, at: Point) -> Point {
        assert!((0..4).all(|axis| at[axis] < self.0.0[axis]), "the host evaluated an index outside the loop");
        at
    }

    fn leaves(&self, _: Point, _: &mut impl FnMut(usize, Option<i128>)) {}

    fn bind(&mut self, _: &mut impl FnMut(Binding)) {}
}

#[derive(Debug)]
struct Case<const N: usize> {
    shape: u8,
    extent: Extent,
    strides: [isize; 4],
    offsets: [isize; N],
    /// A row's length or a lane's pitch.
    size: usize,
    len: usize,
}

impl<const N: usize> Case<N> {
    /// Mostly strides that nest or only just fail to, since that is where a slip would be.
    fn new(shape: u8, rank: usize, step: isize, random: &mut Random) -> Self {
        let extent = random.extent(rank, 6 - rank);
        let row = if shape == ROW { random.below(5) } else { 1 };
        let (mut strides, mut span) = ([0; 4], if shape == ROW { row } else { random.pick(&[1, N]) } as isize);
        let mut axes: Vec<usize> = (0..rank).collect();
        while !axes.is_empty() {
            let axis = axes.swap_remove(random.below(axes.len()));
            let stride = (span + random.pick(&[0, 0, 0, 0, 1, 2, -1])) * random.pick(&[1, 1, -1]);
            strides[axis] = if axis == 0 && step != 0 { step } else { stride };
            span += strides[axis].abs() * (extent.0[axis] as isize - 1);
        }
        let first = random.below(span as usize + 4) as isize - 3;
        let mut offset = |k| match random.below(3) {
            0 => first + k as isize,
            1 => first + k as isize * span,
            _ => first + random.below(2 * span as usize + 1) as isize - span,
        };
        let offsets = std::array::from_fn(&mut offset);
        let size = if shape == LANE {
            (span * random.pick(&[1, N as isize]) + random.pick(&[0, 0, 3, -1])) as usize
        } else {
            row
        };
        Self { shape, extent, strides, offsets, size, len: random.below(4 * span as usize + 8) }
    }

    fn start(&self, offset: isize, at: Point) -> isize {
        offset + (0..4).map(|axis| self.strides[axis] * at[axis] as isize).sum::<isize>()
    }

    /// Elements, also outside the array, or for lanes the remainders by the pitch.
    fn part(&self, at: Point) -> BTreeSet<isize> {
        let starts = self.offsets.iter().map(|&offset| self.start(offset, at));
        match self.shape {
            ROW => starts.min().into_iter().flat_map(|start| start..start + self.size as isize).collect(),
            _ => starts.map(|start| self.key(start)).collect(),
        }
    }

    fn key(&self, index: isize) -> isize {
        if self.shape == LANE && self.size > 0 { index.rem_euclid(self.size as isize) } else { index }
    }

    /// Who owns what, unless two parts overlap.
    fn owners(&self) -> Option<BTreeMap<isize, Point>> {
        let mut owners = BTreeMap::new();
        let mut all =
            points(self.extent).into_iter().flat_map(|at| self.part(at).into_iter().map(move |key| (key, at)));
        all.all(|(key, at)| owners.insert(key, at).is_none()).then_some(owners)
    }

    /// Whether each stride, and a lane's pitch, steps over all that the smaller ones reach.
    fn nests(&self) -> bool {
        let mut levels: Vec<_> = (0..4).map(|axis| (self.strides[axis].unsigned_abs(), self.extent.0[axis])).collect();
        levels.retain(|&(_, count)| count > 1);
        levels.sort_unstable();
        let width = if self.shape == ROW { self.size } else { 1 };
        let span = levels
            .iter()
            .try_fold(width, |span, &(stride, count)| (stride >= span).then(|| span + stride * (count - 1)));
        width == 0 || span.is_some_and(|span| self.shape != LANE || self.size == 0 || span <= self.size)
    }
}

fn check<const SHAPE: u8, const STEP: isize, const OWN_READS: bool, const RANK: usize, const N: usize>() {
    let (mut random, mut accepted, mut refused, mut overwritten) = (Random((RANK * 10 + N) as u64), 0, 0, 0);
    let mut in_order = 0;
    for _ in 0..400 {
        let case = Case::<N>::new(SHAPE, RANK, STEP, &mut random);
        let loops = Loops::<RANK>(case.extent);
        let indices = Indices::sample(&loops, |at| case.offsets.map(|offset| Wrapping(case.start(offset, at))));
        let indices = indices.sized(&loops, |_| [Wrapping(case.size as isize)]).assigned();
        let mut rule = Affine::<SHAPE, STEP, OWN_READS, RANK, N>::new(indices);
        let (reach, owners) = match (rule.plan(case.extent, case.len), case.owners().filter(|_| case.nests())) {
            (Ok(reach), Some(owners)) => (reach, owners),
            (Err(Conflict::Overlap), None) => {
                refused += 1;
                continue;
            }
            (outcome, _) => panic!("{outcome:?} for {case:?}"),
        };
        accepted += 1;
        let owner = |index: usize| owners.get(&case.key(index as isize)).copied();
        let owned: Vec<usize> = (0..case.len).filter(|&index| owner(index).is_some()).collect();
        assert!(reach.touched.end <= case.len && owned.iter().all(|index| reach.written.contains(index)), "{case:?}");
        assert!(reach.written.clone().all(|index| reach.touched.contains(&index)), "{case:?}");
        if reach.overwritten {
            overwritten += 1;
            assert!(SHAPE == ELEMENT && OWN_READS && reach.touched.clone().eq(owned), "{case:?}");
        }

        for (at, write) in points(case.extent).into_iter().flat_map(|at| [(at, false), (at, true)]) {
            let is_allowed = |index| owner(index).map_or(!write && !OWN_READS, |owner| owner == at);
            for index in 0..case.len {
                // SAFETY: the rule is planned, and the index is in bounds.
                let allowed = unsafe { rule.allows(at, index, write, false) };
                assert_eq!(allowed, is_allowed(index), "{index} from {at:?}, write: {write}, {case:?}");
                assert!(!allowed || reach.touched.contains(&index), "{case:?}");
                if allowed && reach.outer_stride > 0 {
                    in_order += 1;
                    assert_eq!((index - reach.touched.start) / reach.outer_stride, at[RANK - 1], "{case:?}");
                    assert_eq!(reach.touched, reach.written);
                }
                let range = index..case.len.min(index + 1 + random.below(4));
                assert!(!rule.surely_allows(at, &range, write) || range.clone().all(is_allowed), "{range:?}, {case:?}");
            }
        }
    }
    assert!(accepted >= 20 && refused > 0 || STEP != 0 && accepted > 0, "{accepted} accepted, {refused} refused");
    assert!(overwritten > 0 || SHAPE != ELEMENT || !OWN_READS, "no upload was skipped");
    assert!(in_order > 0 || SHAPE == LANE || !OWN_READS, "no outer iterations took their elements in order");
}

fn check_all<const SHAPE: u8>() {
    check::<SHAPE, 0, false, 1, 1>();
    check::<SHAPE, 0, false, 1, 3>();
    check::<SHAPE, 0, false, 2, 2>();
    check::<SHAPE, 0, false, 3, 2>();
    check::<SHAPE, 0, false, 4, 1>();
    check::<SHAPE, 0, false, 4, 2>();
    check::<SHAPE, 1, false, 2, 1>();
    check::<SHAPE, -2, false, 2, 2>();
}

#[test]
fn elements() {
    check_all::<ELEMENT>();
    check::<ELEMENT, 0, true, 1, 3>();
    check::<ELEMENT, -1, true, 2, 1>();
    check::<ELEMENT, 0, true, 3, 2>();
}

#[test]
fn rows() {
    check_all::<ROW>();
    check::<ROW, 0, true, 1, 2>();
    check::<ROW, 0, true, 2, 1>();
}

#[test]
fn lanes() {
    check_all::<LANE>();
    check::<LANE, 0, true, 2, 1>();
}

fn plan<const N: usize>(count: usize, indices: impl Fn(isize) -> [isize; N]) -> Result<(), Conflict> {
    let loops = Loops::<1>(Extent([count, 1, 1, 1]));
    let indices = Indices::sample(&loops, |at| indices(at[0] as isize).map(Wrapping));
    Affine::<ELEMENT, 0, false, 1, N>::new(indices).plan(loops.0, 100).map(drop)
}

#[test]
fn strides_that_differ_or_would_wrap_around_are_refused() {
    assert_eq!(plan(5, |i| [i, 50 + 2 * i]), Err(Conflict::DifferentStrides));
    assert_eq!(plan(1, |i| [i, 50 + 2 * i]), Ok(()));
    assert_eq!(plan(5, |i| [i << (isize::BITS - 2)]), Err(Conflict::TooLarge));
    assert_eq!(plan(5, |i| [i, i + isize::MIN]), Err(Conflict::TooLarge));
}
