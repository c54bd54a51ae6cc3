//! The elements that a block works on at a time.
//!
//! Both sorts only work out the order of a tile's elements, and then store each once. Elements move in the widest
//! words that divide their size, with neighbouring words in neighbouring threads.

use super::block::{Shared, THREADS, thread, wait};
use crate::contract::geometry::Needs;
use crate::intrinsics::team;
use core::mem::MaybeUninit;

/// Larger elements stay in device memory until they are stored.
const MOST_STAGED: usize = 48;
/// What a sort may keep in shared memory beside a tile: so many bytes for each element, and so many more.
pub(super) const ORDER_BYTES: u32 = 4;
pub(super) const OTHER_BYTES: u32 = 6400;
/// The most elements that a tile has for each thread.
pub(super) const MOST_EACH: u32 = 20;

/// The words that a thread has on their way at once.
pub(super) type Batch = MaybeUninit<[u128; MOST_EACH as usize]>;

/// The indices that lie constant offsets beyond a thread's first. Kept so, they take no register each.
#[derive(Clone, Copy)]
pub(super) struct Indices {
    first: u32,
    /// The offset of the last index that exists, which may be negative.
    last: i32,
}

impl Indices {
    /// Those below `end` exist.
    #[inline(always)]
    pub fn new(first: u32, end: u32) -> Self {
        Self { first, last: team::hide(end.wrapping_sub(first).wrapping_sub(1)) as i32 }
    }

    #[inline(always)]
    pub fn has(self, offset: u32) -> bool {
        offset as i32 <= self.last
    }

    /// The element of `array` at an offset, or else the last that exists. A load from there needs no branch.
    #[inline(always)]
    pub fn clamped<T>(self, array: *const T, offset: u32) -> *const T {
        array.wrapping_add(self.index(offset) as usize)
    }

    #[inline(always)]
    fn index(self, offset: u32) -> u32 {
        self.first.wrapping_add_signed(self.last.min(offset as i32))
    }
}

pub(super) struct Tile<T> {
    /// Its first element, in device memory.
    pub first: *const T,
    /// At least 1.
    pub count: u32,
    /// Before the element with this index, it skips `gap` elements of device memory.
    pub split: u32,
    pub gap: usize,
}

/// Calls a method of a `Tile<T>` with the type of its words. Device arrays are aligned to 16, so their words are too.
macro_rules! in_words {
    ($tile:ident.$method:ident($($argument:expr),*)) => {
        if const { size_of::<T>().is_multiple_of(16) } {
            $tile.$method::<u128>($($argument),*)
        } else if const { size_of::<T>().is_multiple_of(8) } {
            $tile.$method::<u64>($($argument),*)
        } else if const { size_of::<T>().is_multiple_of(4) } {
            $tile.$method::<u32>($($argument),*)
        } else if const { size_of::<T>().is_multiple_of(2) } {
            $tile.$method::<u16>($($argument),*)
        } else {
            $tile.$method::<u8>($($argument),*)
        }
    };
}

impl<T> Tile<T> {
    /// Whether its elements are copied to the start of shared memory.
    pub const IS_STAGED: bool = size_of::<T>() <= MOST_STAGED;
    /// What an element takes there.
    pub const STAGED_BYTES: u32 = if Self::IS_STAGED { size_of::<T>() as u32 } else { 0 };
    /// The most elements for each thread that there is room for.
    pub const ROOM_EACH: u32 = {
        let fitting = (Needs::SHARED_LIMIT as u32 - OTHER_BYTES) / THREADS / (Self::STAGED_BYTES + ORDER_BYTES);
        if fitting < MOST_EACH { fitting } else { MOST_EACH }
    };

    /// The one with this number, if the `len` elements at `array` are cut into tiles of `size`.
    #[inline(always)]
    pub fn of(array: *const T, len: usize, size: u32, number: usize) -> Self {
        let start = number * size as usize;
        Self { first: array.wrapping_add(start), count: (len - start).min(size as usize) as u32, split: 0, gap: 0 }
    }

    #[inline(always)]
    fn in_memory(&self, index: u32) -> *const T {
        self.first.wrapping_add(index as usize).wrapping_add(if index < self.split { 0 } else { self.gap })
    }

    /// Where the element with this index is, once the tile is loaded.
    #[inline(always)]
    pub fn element(&self, index: u32) -> *const T {
        if Self::IS_STAGED { Shared::<T>::at(0).skip(index).0 } else { self.in_memory(index) }
    }

    /// Waits for the block to be done with the last tile, and loads this one, which is ready after the next wait.
    ///
    /// # Safety
    /// The whole block calls it. The tile is valid, and has at most `each` elements for each thread, for which shared
    /// memory has room.
    #[inline(always)]
    pub unsafe fn load(&self, each: u32) {
        let mut batch = Batch::uninit();
        // SAFETY: the conditions are the same.
        unsafe {
            self.start_loading(each, &mut batch);
            self.finish_loading(each, &mut batch);
        }
    }

    /// The first half of [`Self::load`], which touches no shared memory.
    ///
    /// # Safety
    /// The tile is valid.
    #[inline(always)]
    pub unsafe fn start_loading(&self, each: u32, batch: &mut Batch) {
        if const { Self::IS_STAGED } {
            // SAFETY: the words divide the elements.
            unsafe { in_words!(self.fetch(each, 0, batch)) }
        }
    }

    /// The second half.
    ///
    /// # Safety
    /// As [`Self::load`], and `batch` is what the first half has left.
    #[inline(always)]
    pub unsafe fn finish_loading(&self, each: u32, batch: &mut Batch) {
        wait();
        if const { Self::IS_STAGED } {
            // SAFETY: the words divide the elements.
            unsafe { in_words!(self.stage(each, batch)) }
        }
    }

    /// A thread has as many batches as an element has words.
    #[inline(always)]
    unsafe fn fetch<W>(&self, each: u32, number: u32, batch: &mut Batch) {
        let words = (size_of::<T>() / size_of::<W>()) as u32;
        let indices = Indices::new(thread(), self.count * words);
        for k in 0..each {
            let word = indices.index((number * each + k) * THREADS);
            let from = self.in_memory(word / words).cast::<MaybeUninit<W>>().wrapping_add((word % words) as usize);
            // SAFETY: it is a word of one of the tile's elements, and the batch has room for `each` of any width.
            unsafe { batch.as_mut_ptr().cast::<MaybeUninit<W>>().add(k as usize).write(from.read()) };
        }
    }

    #[inline(always)]
    unsafe fn stage<W>(&self, each: u32, batch: &mut Batch) {
        let own = Shared::<MaybeUninit<W>>::at(0).skip(thread());
        for number in 0..(size_of::<T>() / size_of::<W>()) as u32 {
            // SAFETY: there is room for `each` elements of each thread, and no two threads have one word.
            unsafe {
                if number > 0 {
                    self.fetch::<W>(each, number, batch);
                }
                for k in 0..each {
                    let word = batch.as_ptr().cast::<MaybeUninit<W>>().add(k as usize).read();
                    own.set((number * each + k) * THREADS, word);
                }
            }
        }
    }

    /// For each position below `count`, copies the element whose index `route` gives to the place that it gives.
    ///
    /// # Safety
    /// The whole block calls it, and the tile is loaded. `route` gives valid indices, and places that nothing else uses.
    #[inline(always)]
    pub unsafe fn store(&self, each: u32, route: impl Fn(u32) -> (u32, *mut T)) {
        // SAFETY: the words divide the elements.
        unsafe { in_words!(self.store_words(each, route)) }
    }

    #[inline(always)]
    unsafe fn store_words<W>(&self, each: u32, route: impl Fn(u32) -> (u32, *mut T)) {
        let words = size_of::<T>() / size_of::<W>();
        for batch in 0..words {
            // It is a word of the first element for each thread, and the same word of each later one.
            let word = batch * THREADS as usize + thread() as usize;
            let (first, part) = ((word / words) as u32, word % words);
            let copy = |position| {
                let (index, to) = route(position);
                let from = self.element(index).cast::<MaybeUninit<W>>().wrapping_add(part);
                // SAFETY: both are words of valid places, and this thread alone has this word.
                unsafe { to.cast::<MaybeUninit<W>>().wrapping_add(part).write(from.read()) };
            };
            // A full tile's loop is unrolled with no branches, so that its loads overlap.
            if self.count == each * THREADS {
                let first = team::hide(first);
                for k in 0..each {
                    copy(first.wrapping_add(k * THREADS));
                }
            } else {
                let mut position = first;
                while position < self.count {
                    copy(position);
                    position += THREADS;
                }
            }
        }
    }
}
