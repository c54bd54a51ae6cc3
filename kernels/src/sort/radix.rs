//! Sorts by a numeric key, one byte in each *pass*, the lowest first.
//!
//! Each block has a *part* of the array. In a pass's first step it counts that part's digits. In the second it adds up
//! the counts to see where its elements go, and moves them. A pass whose digit is the same in all keys is left out.

use super::block::{ALL_LANES, LANES, Shared, THREADS, WARPS, in_grid, sum_before, thread, wait};
use super::tile::{MOST_EACH, ORDER_BYTES, OTHER_BYTES, Tile};
use super::{Memory, Order, Shape};
use crate::array::written::Label;
use crate::intrinsics::{ballot, warp_barrier};
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Each thread of a block looks after one digit.
const DIGITS: u32 = 256;
const _: () = assert!(DIGITS == THREADS);
/// The counts of so many parts are also added up, so that a block need not read them all.
const GROUP: usize = 32;
const MOST_PARTS: usize = 2048;

pub(super) fn shape<T, O: Order<T>>(len: usize) -> Shape {
    let (passes, layout) = (size_of::<O::Key>(), Layout::of::<T>());
    let blocks = len.div_ceil(layout.size as usize).min(MOST_PARTS);
    Shape {
        steps: 2 * passes as u32 + 2,
        blocks,
        shared_bytes: (layout.targets + OTHER_BYTES) as usize,
        table_words: Table::cleared_words(blocks, passes) + blocks * DIGITS as usize,
    }
}

/// Where things are in shared memory, after the tile.
#[derive(Clone, Copy)]
struct Layout {
    /// The elements in a tile.
    size: u32,
    /// A `u32` for each position of the sorted tile: its element's digit and index.
    order: u32,
    /// A `u64` for each digit: what to add to a position, for its index in the whole array.
    targets: u32,
    /// A `u16` for each warp and digit.
    counters: u32,
    /// A `u64` for each warp.
    sums: u32,
}

impl Layout {
    #[inline(always)]
    const fn of<T>() -> Self {
        const { assert!(8 * DIGITS + 2 * WARPS * DIGITS + 8 * WARPS <= OTHER_BYTES) };
        let size = Tile::<T>::ROOM_EACH * THREADS;
        let order = size * Tile::<T>::STAGED_BYTES;
        let targets = order + size * ORDER_BYTES;
        let counters = targets + 8 * DIGITS;
        Self { size, order, targets, counters, sums: counters + 2 * WARPS * DIGITS }
    }
}

/// The table: a word with a bit for each pass that is needed, each pass's rows for the groups, and a row for each part.
/// A row has a count for each digit.
struct Table {
    words: *mut u64,
    passes: usize,
}

impl Table {
    #[inline(always)]
    fn cleared_words(parts: usize, passes: usize) -> usize {
        (1 + passes * parts.div_ceil(GROUP)) * DIGITS as usize
    }

    /// # Safety
    /// The table is valid.
    #[inline(always)]
    unsafe fn needed(&self) -> &AtomicU64 {
        // SAFETY: after the first step, all accesses to this word are atomic.
        unsafe { AtomicU64::from_ptr(self.words) }
    }

    /// The count of this thread's digit in a group.
    #[inline(always)]
    fn of_group(&self, pass: u32, group: usize) -> *mut u64 {
        let row = 1 + pass as usize * in_grid().1.div_ceil(GROUP) + group;
        self.words.wrapping_add(row * DIGITS as usize + thread() as usize)
    }

    /// The same in a part.
    #[inline(always)]
    fn of_part(&self, part: usize) -> *mut u64 {
        let rows = self.words.wrapping_add(Self::cleared_words(in_grid().1, self.passes));
        rows.wrapping_add(part * DIGITS as usize + thread() as usize)
    }
}

/// The first step clears the table, each pass has two, and the last brings the elements home if they are not.
///
/// # Safety
/// The whole grid calls it for each step in turn, with the memory of [`shape`].
#[inline(always)]
pub(super) unsafe fn step<T, O: Order<T>>(step: u32, memory: &Memory<T>, order: &O, name: impl Label) {
    let (table, (part, parts)) = (Table { words: memory.table, passes: size_of::<O::Key>() }, in_grid());
    if step == 0 {
        let mut word = part * THREADS as usize + thread() as usize;
        while word < Table::cleared_words(parts, table.passes) {
            // SAFETY: the word is in the table, and this thread's alone.
            unsafe { table.words.add(word).write(0) };
            word += parts * THREADS as usize;
        }
        return;
    }
    // The first count is still adding to it, and uses none of it.
    // SAFETY: the table is valid.
    let (number, needed) = ((step - 1) / 2, unsafe { table.needed() }.load(Relaxed) as u32);
    let is_home = (needed & ((1 << number) - 1)).count_ones().is_multiple_of(2);
    let (from, to) = if is_home { (memory.data, memory.spare) } else { (memory.spare, memory.data) };
    let tiles = memory.len.div_ceil(const { Layout::of::<T>().size } as usize);
    let tiles = tiles * part / parts..tiles * (part + 1) / parts;
    let pass = Pass { number, from, to, len: memory.len, tiles, table, order };
    // SAFETY: the earlier steps have left the elements at `from`, and each condition is the same for the whole grid.
    unsafe {
        if number as usize == pass.table.passes {
            if !is_home {
                pass.copy();
            }
        } else if (step == 1) | (needed >> number & 1 == 1) {
            if step % 2 == 1 { pass.count() } else { pass.scatter(name) }
        }
    }
}

/// One block's share of a pass. The whole block calls each method.
struct Pass<'a, T, O> {
    number: u32,
    from: *const T,
    to: *mut T,
    len: usize,
    /// The numbers of its part's tiles.
    tiles: Range<usize>,
    table: Table,
    order: &'a O,
}

impl<T, O: Order<T>> Pass<'_, T, O> {
    const LAYOUT: Layout = Layout::of::<T>();
    const EACH: u32 = Tile::<T>::ROOM_EACH;

    #[inline(always)]
    fn tile(&self, number: usize) -> Tile<T> {
        Tile::of(self.from, self.len, Self::LAYOUT.size, number)
    }

    #[inline(always)]
    fn digit(&self, key: u64) -> u32 {
        let shift = 8 * self.number;
        (if size_of::<O::Key>() > 4 { key.wrapping_shr(shift) as u32 } else { (key as u32).wrapping_shr(shift) })
            % DIGITS
    }

    /// Enters the part's counts in the table. The first pass also notes which digits differ among the keys.
    ///
    /// # Safety
    /// The elements are at `from`, and the table has been cleared.
    #[inline(always)]
    unsafe fn count(&self) {
        let (counters, part) = (Shared::<u32>::at(0), in_grid().0);
        // SAFETY: each index is clamped to the tile. Between two waits, a counter is atomic or has one thread. A row of
        // the table is one block's, or atomic.
        unsafe {
            let (first, mut differing, mut total) = (self.order.number(&*self.from), 0, 0);
            counters.set(thread(), 0);
            wait();
            for number in self.tiles.clone() {
                let (tile, mut digits) = (self.tile(number), [0; MOST_EACH as usize]);
                for k in 0..Self::EACH {
                    let index = (k * THREADS + thread()).min(tile.count - 1);
                    let key = self.order.number(&*tile.first.add(index as usize));
                    (digits[k as usize], differing) = (self.digit(key), differing | (key ^ first));
                }
                for k in 0..Self::EACH {
                    // The counter after the last takes what lies beyond the tile.
                    let counter = if k * THREADS + thread() < tile.count { digits[k as usize] } else { DIGITS };
                    AtomicU32::from_ptr(counters.skip(counter).0).fetch_add(1, Relaxed);
                }
                // The counters have only 32 bits.
                if (number + 1 == self.tiles.end) | (number % 4096 == 4095) {
                    wait();
                    total += u64::from(counters.get(thread()));
                    counters.set(thread(), 0);
                    wait();
                }
            }
            self.table.of_part(part).write(total);
            AtomicU64::from_ptr(self.table.of_group(self.number, part / GROUP)).fetch_add(total, Relaxed);
            if self.number == 0 {
                let mut needed = 0;
                for pass in 0..size_of::<O::Key>() {
                    needed |= u64::from(ballot(ALL_LANES, (differing >> (8 * pass)) as u8 != 0) != 0) << pass;
                }
                if thread().is_multiple_of(LANES) && needed & !self.table.needed().load(Relaxed) != 0 {
                    self.table.needed().fetch_or(needed, Relaxed);
                }
            }
        }
    }

    /// The indices that the part's elements with this thread's digit go to.
    ///
    /// # Safety
    /// The pass has been counted.
    #[inline(always)]
    unsafe fn places(&self) -> Range<u64> {
        let ((part, parts), mut total, mut before) = (in_grid(), 0u64, 0u64);
        // SAFETY: the last step has filled these rows, and this is the first use of shared memory.
        unsafe {
            for group in 0..parts.div_ceil(GROUP) {
                let count = self.table.of_group(self.number, group).read();
                total = total.wrapping_add(count);
                before = before.wrapping_add(if group < part / GROUP { count } else { 0 });
            }
            for other in part - part % GROUP..part {
                before = before.wrapping_add(self.table.of_part(other).read());
            }
            let start = before + sum_before(total, Shared::at(Self::LAYOUT.sums));
            start..start + self.table.of_part(part).read()
        }
    }

    /// Moves the part's elements to `to`, by their digits.
    ///
    /// # Safety
    /// The elements are at `from`, and the pass has been counted.
    #[inline(always)]
    unsafe fn scatter(&self, name: impl Label) {
        let Layout { size, order, targets, counters, sums } = Self::LAYOUT;
        let (order, targets) = (Shared::<u32>::at(order), Shared::<u64>::at(targets));
        let of_warp = |warp: u32| Shared::<u16>::at(counters).skip(warp * DIGITS);
        // A warp has a run of the tile, so that the order of warps, turns and lanes is that of the elements.
        let (warp, digit) = (thread() / LANES, thread());
        let index = |k: u32| (warp * Self::EACH + k) * LANES + thread() % LANES;
        // SAFETY: between two waits, the counters are either each warp's or each digit's. The ranks give each element a
        // position of its own, and the assertion keeps each digit to the part's own places.
        unsafe {
            let mut places = self.places();
            for number in self.tiles.clone() {
                let (tile, mut ranked) = (self.tile(number), [0; MOST_EACH as usize]);
                tile.load(Self::EACH);
                (0..WARPS).for_each(|warp| of_warp(warp).set(digit, 0));
                wait();
                for k in 0..Self::EACH {
                    let own = self.digit(self.order.number(&*tile.element(index(k).min(tile.count - 1))));
                    // What lies beyond the tile goes last.
                    ranked[k as usize] = if index(k) < tile.count { own } else { DIGITS - 1 };
                }
                for k in 0..Self::EACH {
                    let own = ranked[k as usize];
                    ranked[k as usize] = own << 16 | rank(own, of_warp(warp));
                }
                wait();

                let (mut earlier, mut count) = ([0; WARPS as usize], 0u16);
                for warp in 0..WARPS {
                    (earlier[warp as usize], count) = (count, count.wrapping_add(of_warp(warp).get(digit)));
                }
                let count = u64::from(count) - u64::from(if digit == DIGITS - 1 { size - tile.count } else { 0 });
                let start = sum_before(count, Shared::at(sums));
                for warp in 0..WARPS {
                    of_warp(warp).set(digit, earlier[warp as usize].wrapping_add(start as u16));
                }
                targets.set(digit, places.start.wrapping_sub(start));
                places.start += count;
                assert!(places.start <= places.end, "the key of an element of `{}` has changed", name.text());
                wait();

                for k in 0..Self::EACH {
                    let (own, rank) = (ranked[k as usize] >> 16, ranked[k as usize] as u16);
                    order.set(of_warp(warp).get(own).wrapping_add(rank).into(), own << 16 | index(k));
                }
                wait();
                tile.store(|position| {
                    let entry = order.get(position);
                    let place = targets.get(entry >> 16).wrapping_add(position.into());
                    (entry & 0xffff, self.to.wrapping_add(place as usize))
                });
            }
        }
    }

    /// # Safety
    /// The elements are at `from`.
    #[inline(always)]
    unsafe fn copy(&self) {
        for number in self.tiles.clone() {
            let (tile, to) = (self.tile(number), self.to.wrapping_add(number * Self::LAYOUT.size as usize));
            // SAFETY: the tile goes to the same indices of the other array.
            unsafe {
                tile.load(Self::EACH);
                wait();
                tile.store(|position| (position, to.wrapping_add(position as usize)));
            }
        }
    }
}

/// Counts each lane's `digit`, and tells how often the warp has had it before this lane.
///
/// # Safety
/// The whole warp calls it, with counters of its own.
#[inline(always)]
unsafe fn rank(digit: u32, counters: Shared<u16>) -> u32 {
    // The instruction that matches values takes a turn for each different one.
    let mut others = 0;
    for bit in 0..DIGITS.ilog2() {
        let is_set = digit & (1 << bit) != 0;
        let set = ballot(ALL_LANES, is_set);
        others |= if is_set { !set } else { set };
    }
    let (peers, lane) = (!others, thread() % LANES);
    // SAFETY: all lanes get their counters before the last of each digit sets it.
    unsafe {
        let rank = u32::from(counters.get(digit)).wrapping_add((peers & !(ALL_LANES << lane)).count_ones());
        warp_barrier(ALL_LANES);
        if peers >> lane == 1 {
            counters.set(digit, rank.wrapping_add(1) as u16);
        }
        warp_barrier(ALL_LANES);
        rank
    }
}
