//! The elements that a block works on at a time.
//!
//! Both sorts only work out the order of a tile's elements, and then store each once. Elements move in the widest
//! words that divide their size, with neighbouring words in neighbouring threads.

use super::block::{Shared, THREADS, thread, wait};
use crate::contract::geometry::Needs;
use core::mem::MaybeUninit;

/// Larger elements stay in device memory until they are stored.
const MOST_STAGED: usize = 48;
/// What a sort may keep in shared memory beside a tile: so many bytes for each element, and so many more.
pub(super) const ORDER_BYTES: u32 = 4;
pub(super) const OTHER_BYTES: u32 = 6400;
/// The most elements that a tile has for each thread.
pub(super) const MOST_EACH: u32 = 20;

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
        // SAFETY: the words divide the elements.
        if const { Self::IS_STAGED } { unsafe { in_words!(self.load_words(each)) } } else { wait() }
    }

    #[inline(always)]
    unsafe fn load_words<W: Copy>(&self, each: u32) {
        let words = (size_of::<T>() / size_of::<W>()) as u32;
        // A thread has a batch of loads in flight at once, so none may stand under a branch.
        for batch in 0..words {
            let mut loaded = [MaybeUninit::<W>::uninit(); MOST_EACH as usize];
            let position = |k: u32| (batch * each + k) * THREADS + thread();
            for k in 0..each {
                let word = position(k).min(self.count * words - 1);
                let from = self.in_memory(word / words).cast::<MaybeUninit<W>>().wrapping_add((word % words) as usize);
                // SAFETY: it is a word of one of the tile's elements.
                loaded[k as usize] = unsafe { from.read() };
            }
            wait();
            for k in 0..each {
                // SAFETY: there is room for `each` elements of each thread, and no two threads have one position.
                unsafe { Shared::at(0).set(position(k), loaded[k as usize]) };
            }
        }
    }

    /// For each position below `count`, copies the element whose index `route` gives to the place that it gives.
    ///
    /// # Safety
    /// The whole block calls it, and the tile is loaded. `route` gives valid indices, and places that nothing else uses.
    #[inline(always)]
    pub unsafe fn store(&self, route: impl Fn(u32) -> (u32, *mut T)) {
        // SAFETY: the words divide the elements.
        unsafe { in_words!(self.store_words(route)) }
    }

    #[inline(always)]
    unsafe fn store_words<W>(&self, route: impl Fn(u32) -> (u32, *mut T)) {
        let words = size_of::<T>() / size_of::<W>();
        // The optimiser counts in 32 bits if it can see that they are enough.
        let (mut word, end) = (thread() as usize, self.count.min(MOST_EACH * THREADS) as usize * words);
        while word < end {
            let ((index, to), part) = (route((word / words) as u32), word % words);
            let from = self.element(index).cast::<MaybeUninit<W>>().wrapping_add(part);
            // SAFETY: both are words of valid places, and this thread alone has this word.
            unsafe { to.cast::<MaybeUninit<W>>().wrapping_add(part).write(from.read()) };
            word += THREADS as usize;
        }
    }
}
