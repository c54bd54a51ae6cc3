//! Sorts by comparisons: first each tile, and then in each *round* pairs of sorted runs become one.
//!
//! A merge is cut into pieces of equal length by binary searches. If the order is not total, the pieces may overlap or
//! leave a gap. So each cut is compared with the next, and a sort that would lose an element panics.

use super::block::{LANES, Shared, THREADS, share, thread, wait};
use super::tile::{ORDER_BYTES, Tile};
use super::{Memory, Order, Shape};
use crate::array::written::Label;
use core::ops::{Add, Div, Sub};

/// A thread's elements in a tile. With an odd number, neighbouring threads start in different banks.
const fn each<T>() -> u32 {
    const MOST: u32 = 15;
    if Tile::<T>::ROOM_EACH < MOST { (Tile::<T>::ROOM_EACH - 1) | 1 } else { MOST }
}

pub(super) fn shape<T>(len: usize) -> Shape {
    let size = const { each::<T>() * THREADS };
    let tiles = len.div_ceil(size as usize);
    Shape {
        steps: 1 + 2 * rounds::<T>(tiles),
        blocks: tiles,
        shared_bytes: (size * (Tile::<T>::STAGED_BYTES + ORDER_BYTES) + 2 * THREADS) as usize,
        table_words: tiles,
    }
}

/// The last round ends in the array itself. A tile that is not staged cannot be sorted in place, so it needs an odd
/// number, of which the last may only copy.
#[inline(always)]
fn rounds<T>(tiles: usize) -> u32 {
    (usize::BITS - (tiles - 1).leading_zeros()) | u32::from(!Tile::<T>::IS_STAGED)
}

/// How many of the first `count` elements of a merge come from its first run. The runs have `lens`, and `precedes` tells
/// whether an element of the second comes before one of the first. Whatever it says, the answer suits the lengths.
#[inline(always)]
pub fn cut<I>(count: I, lens: [I; 2], mut precedes: impl FnMut(I, I) -> bool) -> I
where
    I: Copy + Ord + From<u8> + Add<Output = I> + Sub<Output = I> + Div<Output = I>,
{
    let (mut low, mut high, one) = (count - count.min(lens[1]), count.min(lens[0]), I::from(1));
    while low < high {
        let middle = (low + high) / I::from(2);
        (low, high) = if precedes(count - middle - one, middle) { (low, middle) } else { (middle + one, high) };
    }
    low
}

/// The first step sorts the tiles. In each round, one step cuts the merges into tiles, and the next merges those.
///
/// # Safety
/// The whole grid calls it for each step in turn, with the memory of [`shape`].
#[inline(always)]
pub(super) unsafe fn step<T, O: Order<T>>(step: u32, memory: &Memory<T>, order: &O, name: impl Label) {
    let each = const { each::<T>() };
    let size = (each * THREADS) as usize;
    let (&Memory { data, spare, len, table }, round) = (memory, step.div_ceil(2));
    let tiles = len.div_ceil(size);
    let (from, to) = if (rounds::<T>(tiles) - round).is_multiple_of(2) { (spare, data) } else { (data, spare) };
    // The start of the two runs that a tile is merged from, their lengths, and the tile's start among them.
    let runs = |tile: usize| {
        let (start, run) = ((tile >> round << round) * size, size << (round - 1));
        let first = run.min(len - start);
        (from.wrapping_add(start), [first, run.min(len - start - first)], tile * size - start)
    };
    if step % 2 == 1 {
        // Only one warp of a block searches, so that the loads come from all multiprocessors.
        return share(tiles.div_ceil(LANES as usize), |warp| {
            let tile = warp * LANES as usize + thread() as usize;
            if thread() >= LANES || tile >= tiles {
                return;
            }
            let (start, lens, count) = runs(tile);
            // SAFETY: the last step has left the runs at `from`, and the table has a word for each tile.
            unsafe {
                let precedes = |second, first| order.is_less(&*start.add(lens[0] + second), &*start.add(first));
                table.add(tile).write(cut(count, lens, precedes) as u64);
            }
        });
    }
    share(tiles, |number| {
        let mut tile = Tile::of(data, len, size as u32, number);
        if step > 0 {
            let (start, lens, count) = runs(number);
            let is_last = count + size >= lens[0] + lens[1];
            // SAFETY: the last step has filled the table.
            let [first, next] =
                [number, number + usize::from(!is_last)].map(|it| unsafe { table.add(it).read() } as usize);
            let end = if is_last { lens[0] } else { next };
            let split = end.wrapping_sub(first);
            confirm(split <= tile.count as usize, &name);
            tile = Tile {
                first: start.wrapping_add(first),
                split: split as u32,
                gap: lens[0] - end + count - first,
                ..tile
            };
        }
        // SAFETY: the tiles of a merge hold each of its elements once, and each has its own indices of `to`. If that is
        // where it came from, it is staged.
        unsafe {
            tile.load(each);
            wait();
            let sorted = Sorter { tile: &tile, order, name: &name }.run(step > 0);
            tile.store(each, |position| {
                (sorted.get(position).into(), to.wrapping_add(number * size + position as usize))
            });
        }
    });
}

#[inline(always)]
fn confirm(is_consistent: bool, name: &impl Label) {
    assert!(is_consistent, "the order that `{}` is sorted by is not total", name.text());
}

/// Puts the indices of a loaded tile in the order of their elements.
struct Sorter<'a, T, O, N> {
    tile: &'a Tile<T>,
    order: &'a O,
    name: &'a N,
}

impl<T, O: Order<T>, N: Label> Sorter<'_, T, O, N> {
    const EACH: u32 = each::<T>();
    const SIZE: u32 = Self::EACH * THREADS;

    /// After the tile, shared memory has two lists of indices, and then a word for each thread.
    #[inline(always)]
    fn list(number: u32) -> Shared<u16> {
        Shared::at(Self::SIZE * Tile::<T>::STAGED_BYTES).skip(number * Self::SIZE)
    }

    /// # Safety
    /// Both indices are the tile's.
    #[inline(always)]
    unsafe fn is_less(&self, a: u16, b: u16) -> bool {
        // SAFETY: the tile is loaded.
        unsafe { self.order.is_less(&*self.tile.element(a.into()), &*self.tile.element(b.into())) }
    }

    /// Gives the sorted list. The tile `has_runs` if it is sorted on either side of its split.
    ///
    /// # Safety
    /// The whole block calls it.
    #[inline(always)]
    unsafe fn run(&self, has_runs: bool) -> Shared<u16> {
        let (&Tile { count, split, .. }, own) = (self.tile, thread() * Self::EACH);
        // SAFETY: a thread sets only its own positions of a list, and others get them after a wait.
        unsafe {
            if has_runs {
                self.merge([0, split, count], |position| position as u16, Self::list(0));
                return Self::list(0);
            }
            let (mut from, mut to) = (Self::list(0), Self::list(1));
            for index in own..count.min(own + Self::EACH) {
                let mut hole = index;
                while hole > own && self.is_less(index as u16, from.get(hole - 1)) {
                    from.set(hole, from.get(hole - 1));
                    hole -= 1;
                }
                from.set(hole, index as u16);
            }
            wait();
            let mut threads = 1;
            while threads * Self::EACH < count {
                let start = (thread() & !(2 * threads - 1)) * Self::EACH;
                let bounds = [0, 1, 2].map(|runs| count.min(start + runs * threads * Self::EACH));
                self.merge(bounds, |position| from.get(position), to);
                (from, to, threads) = (to, from, 2 * threads);
            }
            from
        }
    }

    /// Fills this thread's positions of `to`, from the two runs of the list `from` that lie between these bounds.
    ///
    /// # Safety
    /// The whole block calls it. The bounds ascend, and include this thread's positions if the tile has those.
    #[inline(always)]
    unsafe fn merge(&self, [start, middle, end]: [u32; 3], from: impl Fn(u32) -> u16, to: Shared<u16>) {
        let (own, cuts) = (end.min(thread() * Self::EACH), Self::list(2));
        let (count, next) = (own - start, end.min(own + Self::EACH));
        // SAFETY: each position that is read lies in its run. A thread sets only its own positions and its own cut.
        unsafe {
            let precedes = |second, first| self.is_less(from(middle + second), from(start + first));
            let taken = cut(count, [middle - start, end - middle], precedes);
            let (mut first, mut second) = (start + taken, middle + count - taken);
            cuts.set(thread(), first as u16);
            for position in own..next {
                let (a, b) = (from(first.min(end - 1)), from(second.min(end - 1)));
                let takes_second = first == middle || (second < end && self.is_less(b, a));
                to.set(position, if takes_second { b } else { a });
                (first, second) =
                    (first.wrapping_add((!takes_second).into()), second.wrapping_add(takes_second.into()));
            }
            wait();
            confirm(next == end || u32::from(cuts.get(thread() + 1)) == first, self.name);
            wait();
        }
    }
}
