//! Sorts by a numeric key, one byte in each *pass*, the lowest first.
//!
//! A pass has three steps. The first counts the digits of each tile, and adds them up within *parts* of the array. The
//! second works out where each part's elements of each digit start. The third moves the elements, with neighbouring
//! tiles in neighbouring blocks, so that their short runs meet in the cache. A pass whose digit is the same in all keys
//! is left out.

use super::block::{ALL_LANES, LANES, Shared, THREADS, WARPS, in_grid, share, sum_before, thread, wait};
use super::tile::{Batch, Indices, MOST_EACH, ORDER_BYTES, OTHER_BYTES, Tile};
use super::{Memory, Order, Shape};
use crate::array::written::Label;
use crate::intrinsics::team::hide;
use crate::intrinsics::{ballot, peers_by_byte, warp_barrier};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Each thread of a block looks after one digit.
const DIGITS: u32 = 256;
const _: () = assert!(DIGITS == THREADS);
/// The counts of so many parts are also added up, so that a block need not read them all.
const GROUP: usize = 32;
const MOST_BLOCKS: usize = 2048;

pub(super) fn shape<T, O: Order<T>>(len: usize) -> Shape {
    let (passes, layout) = (size_of::<O::Key>(), Layout::of::<T>());
    let tiles = len.div_ceil(layout.size as usize);
    let blocks = tiles.min(MOST_BLOCKS);
    let table = Table::new(core::ptr::null_mut(), passes, len, blocks);
    Shape {
        steps: 3 * passes as u32 + 2,
        blocks,
        shared_bytes: (layout.targets + OTHER_BYTES) as usize,
        table_words: (table.cleared_rows() + 2 * table.parts + tiles.div_ceil(2)) * DIGITS as usize,
    }
}

/// Where things are in shared memory, after the tile.
#[derive(Clone, Copy)]
struct Layout {
    /// The elements in a tile.
    size: u32,
    /// A `u32` for each position of the sorted tile: its element's index and digit.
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

/// The table's rows have a word for each digit. The first row's first word has a bit for each pass that is needed. Then
/// come each pass's counts for the groups, the parts' counts, the parts' starts, and half a row for each tile.
struct Table {
    words: *mut u64,
    passes: usize,
    parts: usize,
}

impl Table {
    /// There is a part for each block, or more if their counts might not fit in 32 bits.
    #[inline(always)]
    fn new(words: *mut u64, passes: usize, len: usize, blocks: usize) -> Self {
        Self { words, passes, parts: blocks.max(len.div_ceil(1 << 31)) }
    }

    #[inline(always)]
    fn cleared_rows(&self) -> usize {
        1 + self.passes * self.parts.div_ceil(GROUP)
    }

    /// # Safety
    /// The table is valid.
    #[inline(always)]
    unsafe fn needed(&self) -> &AtomicU64 {
        // SAFETY: after the first step, all accesses to this word are atomic.
        unsafe { AtomicU64::from_ptr(self.words) }
    }

    /// The word of this thread's digit.
    #[inline(always)]
    fn in_row(&self, row: usize) -> *mut u64 {
        self.words.wrapping_add(row * DIGITS as usize + thread() as usize)
    }

    #[inline(always)]
    fn group_count(&self, pass: u32, group: usize) -> *mut u64 {
        self.in_row(1 + pass as usize * self.parts.div_ceil(GROUP) + group)
    }

    #[inline(always)]
    fn part_count(&self, part: usize) -> *mut u64 {
        self.in_row(self.cleared_rows() + part)
    }

    #[inline(always)]
    fn part_start(&self, part: usize) -> *mut u64 {
        self.part_count(self.parts + part)
    }

    /// How often this thread's digit occurs in a tile, and in the earlier ones of its part.
    #[inline(always)]
    fn count_up_to(&self, tile: usize) -> *mut u32 {
        let rows = self.words.wrapping_add((self.cleared_rows() + 2 * self.parts) * DIGITS as usize);
        rows.cast::<u32>().wrapping_add(tile * DIGITS as usize + thread() as usize)
    }
}

/// The first step clears the table, each pass has three, and the last brings the elements home if they are not.
///
/// # Safety
/// The whole grid calls it for each step in turn, with the memory of [`shape`].
#[inline(always)]
pub(super) unsafe fn step<T, O: Order<T>>(step: u32, memory: &Memory<T>, order: &O, name: impl Label) {
    let table = Table::new(memory.table, size_of::<O::Key>(), memory.len, in_grid().1);
    if step == 0 {
        // SAFETY: the word is in the table, and this thread's alone.
        return share(table.cleared_rows(), |row| unsafe { table.in_row(row).write(0) });
    }
    // The first count is still adding to it, and uses none of it.
    // SAFETY: the table is valid.
    let (number, needed) = ((step - 1) / 3, unsafe { table.needed() }.load(Relaxed) as u32);
    let is_home = (needed & ((1 << number) - 1)).count_ones().is_multiple_of(2);
    let (from, to) = if is_home { (memory.data, memory.spare) } else { (memory.spare, memory.data) };
    let (tiles, parts) = (memory.len.div_ceil(const { Layout::of::<T>().size } as usize), table.parts);
    let pass = Pass { number, from, to, len: memory.len, tiles, part_tiles: tiles.div_ceil(parts), table, order };
    // SAFETY: the earlier steps have left the elements at `from`, and each condition is the same for the whole grid.
    unsafe {
        if number as usize == pass.table.passes {
            if !is_home {
                share(tiles, |tile| pass.copy(tile));
            }
        } else if (step == 1) | (needed >> number & 1 == 1) {
            match step % 3 {
                1 => share(parts, |part| pass.count(part)),
                2 => share(parts, |part| pass.place(part)),
                _ => pass.scatter(&name),
            }
        }
    }
}

/// The table's entries for a tile and this thread's digit. The counts go up to the tile before, and up to this one.
struct Counted {
    part_start: u64,
    before: u32,
    end: u32,
}

/// The whole block calls each method.
struct Pass<'a, T, O> {
    number: u32,
    from: *const T,
    to: *mut T,
    len: usize,
    tiles: usize,
    /// The tiles in a part. The last parts may have fewer, or none.
    part_tiles: usize,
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

    /// Enters a part's counts in the table. The first pass also notes which digits differ among the keys.
    ///
    /// # Safety
    /// The elements are at `from`, and the table has been cleared.
    #[inline(always)]
    unsafe fn count(&self, part: usize) {
        let counters = Shared::<u32>::at(0);
        // SAFETY: each index is clamped to the tile. Between two waits, a counter is atomic or has one thread. A row of
        // the table is one block's, or atomic.
        unsafe {
            let (first, mut differing, mut total) = (self.order.number(&*self.from), 0, 0);
            counters.set(thread(), 0);
            for number in part * self.part_tiles..self.tiles.min((part + 1) * self.part_tiles) {
                let (tile, mut digits) = (self.tile(number), [0; MOST_EACH as usize]);
                let indices = Indices::new(thread(), tile.count);
                for k in 0..Self::EACH {
                    let key = self.order.number(&*indices.clamped(tile.first, k * THREADS));
                    (digits[k as usize], differing) = (self.digit(key), differing | (key ^ first));
                }
                wait();
                for k in 0..Self::EACH {
                    // The counter after the last takes what lies beyond the tile.
                    let counter = if indices.has(k * THREADS) { digits[k as usize] } else { DIGITS };
                    AtomicU32::from_ptr(counters.skip(counter).0).fetch_add(1, Relaxed);
                }
                wait();
                total = counters.get(thread());
                self.table.count_up_to(number).write(total);
            }
            self.table.part_count(part).write(total.into());
            AtomicU64::from_ptr(self.table.group_count(self.number, part / GROUP)).fetch_add(total.into(), Relaxed);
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

    /// Enters a part's starts in the table.
    ///
    /// # Safety
    /// The pass has been counted.
    #[inline(always)]
    unsafe fn place(&self, part: usize) {
        let (mut total, mut before) = (0u64, 0u64);
        // SAFETY: the last step has filled the rows that are read, and the one that is written is this block's.
        unsafe {
            for group in 0..self.table.parts.div_ceil(GROUP) {
                let count = self.table.group_count(self.number, group).read();
                total = total.wrapping_add(count);
                before = before.wrapping_add(if group < part / GROUP { count } else { 0 });
            }
            // With a constant length and no branch, the loads overlap.
            for other in (0..GROUP).map(|member| part / GROUP * GROUP + member) {
                let count = self.table.part_count(other.min(part)).read();
                before = before.wrapping_add(if other < part { count } else { 0 });
            }
            wait();
            self.table.part_start(part).write(before + sum_before(total, Shared::at(0)));
        }
    }

    /// Moves the elements of this block's tiles to `to`, by their digits.
    ///
    /// # Safety
    /// The elements are at `from`, and the pass has been counted and placed.
    #[inline(always)]
    unsafe fn scatter(&self, name: &impl Label) {
        let (order, targets) = (Shared::<u32>::at(Self::LAYOUT.order), Shared::<u64>::at(Self::LAYOUT.targets));
        let ((block, blocks), mut batch) = (in_grid(), Batch::uninit());
        // SAFETY: there are no more blocks than tiles. Between two waits, a target is either its digit's or read. The
        // ranks give each element a position of its own, and each digit keeps to the tile's own places.
        unsafe {
            let mut counted = self.start_loading(block, &mut batch);
            share(self.tiles, |number| {
                let tile = self.tile(number);
                tile.finish_loading(Self::EACH, &mut batch);
                let before = if number.is_multiple_of(self.part_tiles) { 0 } else { counted.before };
                targets.set(thread(), counted.part_start + u64::from(before));
                self.arrange(&tile, counted.end - before, name);
                // After the stores, these loads would queue behind them.
                counted = self.start_loading((number + blocks).min(self.tiles - 1), &mut batch);
                wait();
                tile.store(Self::EACH, |position| {
                    let entry = order.get(position);
                    let place = targets.get(entry % DIGITS).wrapping_add(position.into());
                    (entry >> 16, self.to.wrapping_add(place as usize))
                });
            });
        }
    }

    /// # Safety
    /// As [`Self::scatter`], and there is such a tile.
    #[inline(always)]
    unsafe fn start_loading(&self, number: usize, batch: &mut Batch) -> Counted {
        // SAFETY: the tile is valid, and the last two steps have filled these rows.
        unsafe {
            let [before, end] = [number.saturating_sub(1), number].map(|it| self.table.count_up_to(it).read());
            let part_start = self.table.part_start(number / self.part_tiles).read();
            self.tile(number).start_loading(Self::EACH, batch);
            Counted { part_start, before, end }
        }
    }

    /// Fills `Layout::order`, and takes each digit's first position from its target. This thread's digit is to occur
    /// `expected` times.
    ///
    /// # Safety
    /// The tile has been loaded since the last wait.
    #[inline(always)]
    unsafe fn arrange(&self, tile: &Tile<T>, expected: u32, name: &impl Label) {
        let Layout { size, order, targets, counters, sums } = Self::LAYOUT;
        let (order, targets) = (Shared::<u32>::at(order), Shared::<u64>::at(targets));
        let of_warp = |warp: u32| Shared::<u16>::at(counters).skip(warp * DIGITS);
        // A warp has a run of the tile, so that the order of warps, turns and lanes is that of the elements.
        let (warp, digit) = (thread() / LANES, thread());
        let first = warp * Self::EACH * LANES + thread() % LANES;
        // SAFETY: between two waits, the counters are either each warp's or each digit's. The ranks give each element a
        // position of its own.
        unsafe {
            (0..WARPS).for_each(|warp| of_warp(warp).set(digit, 0));
            wait();

            let (indices, mut ranked) = (Indices::new(first, tile.count), [0; MOST_EACH as usize]);
            for k in 0..Self::EACH {
                let own = self.digit(self.order.number(&*indices.clamped(tile.element(0), k * LANES)));
                // What lies beyond the tile goes last.
                ranked[k as usize] = if indices.has(k * LANES) { own } else { DIGITS - 1 };
            }
            for k in 0..Self::EACH {
                // Hidden, the two share a register.
                let own = ranked[k as usize];
                ranked[k as usize] = hide(rank(own, of_warp(warp)) << 16 | own);
            }
            wait();

            let (mut earlier, mut count) = ([0; WARPS as usize], 0u32);
            for warp in 0..WARPS {
                (earlier[warp as usize], count) = (count, count.wrapping_add(of_warp(warp).get(digit).into()));
            }
            let start = sum_before(count.into(), Shared::at(sums));
            for warp in 0..WARPS {
                of_warp(warp).set(digit, earlier[warp as usize].wrapping_add(start as u32) as u16);
            }
            targets.set(digit, targets.get(digit).wrapping_sub(start));
            let beyond = if digit == DIGITS - 1 { size - tile.count } else { 0 };
            assert!(count == expected + beyond, "the key of an element of `{}` has changed", name.text());
            wait();

            let first = hide(first);
            for k in 0..Self::EACH {
                let (rank, own) = (ranked[k as usize] >> 16, ranked[k as usize] % DIGITS);
                let entry = (first << 16 | own).wrapping_add((k * LANES) << 16);
                order.set(u32::from(of_warp(warp).get(own)).wrapping_add(rank), entry);
            }
        }
    }

    /// # Safety
    /// The elements are at `from`.
    #[inline(always)]
    unsafe fn copy(&self, number: usize) {
        let (tile, to) = (self.tile(number), self.to.wrapping_add(number * Self::LAYOUT.size as usize));
        // SAFETY: the tile goes to the same indices of the other array.
        unsafe {
            tile.load(Self::EACH);
            wait();
            tile.store(Self::EACH, |position| (position, to.wrapping_add(position as usize)));
        }
    }
}

/// Counts each lane's `digit`, and tells how often the warp has had it before this lane.
///
/// # Safety
/// The whole warp calls it, with counters of its own.
#[inline(always)]
unsafe fn rank(digit: u32, counters: Shared<u16>) -> u32 {
    let (peers, lane) = (peers_by_byte(digit), thread() % LANES);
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
