//! What a block has reduced for one element, which may be nothing yet.

use super::locked::{self, Locked, Words};
use crate::sink::Block;
use core::sync::atomic::AtomicU32;

#[repr(C)]
pub struct Bin<T> {
    /// That of its lock, which also tells whether it is empty.
    version: u32,
    value: Words<T>,
}

/// Where a [`Bin`] is. Each method needs that to be valid, and all but `locked` that no other thread changes it meanwhile.
pub struct BinAt<T>(*mut Bin<T>);

impl<T: Copy> Bin<T> {
    /// Number `index` of the bins that start at `start`.
    #[inline(always)]
    pub fn at(start: *mut u8, index: usize) -> BinAt<T> {
        BinAt(start.cast::<Self>().wrapping_add(index))
    }

    /// The same for those at `offset` among the block's own.
    #[inline(always)]
    pub fn in_block(block: Block<'_>, offset: usize, index: usize) -> BinAt<T> {
        Self::at(block.bins.wrapping_add(offset), index)
    }
}

impl<T: Copy> BinAt<T> {
    /// # Safety
    /// See [`BinAt`]. No other thread reads it either.
    #[inline(always)]
    pub unsafe fn set(&self, value: Option<T>) {
        // SAFETY: it is this thread's.
        unsafe {
            (*self.0).version = if value.is_some() { locked::FIRST } else { locked::EMPTY };
            if let Some(value) = value {
                (*self.0).value.0.write(value);
            }
        }
    }

    /// # Safety
    /// See [`BinAt`]. It has been set.
    #[inline(always)]
    pub unsafe fn get(&self) -> Option<T> {
        // SAFETY: the version says whether it holds a value.
        unsafe { if (*self.0).version == locked::EMPTY { None } else { Some((*self.0).value.0.assume_init()) } }
    }

    /// # Safety
    /// As [`Self::set`] and [`Self::get`].
    #[inline(always)]
    pub unsafe fn absorb(&self, value: T, combine: impl Fn(&mut T, T)) {
        // SAFETY: it is this thread's, and the version says whether it holds a value.
        unsafe {
            match (*self.0).version {
                locked::EMPTY => self.set(Some(value)),
                _ => combine((*self.0).value.0.assume_init_mut(), value),
            }
        }
    }

    /// # Safety
    /// It is one of a GPU block's own, and has been set. Up to the next barrier, all threads reach it through this.
    #[inline(always)]
    pub unsafe fn locked<'a>(&self) -> Locked<'a, T> {
        // SAFETY: until that barrier, every access to the version is atomic.
        unsafe { Locked::bin(&raw mut (*self.0).value, AtomicU32::from_ptr(&raw mut (*self.0).version)) }
    }
}

/// Calls `visit` with each index below `count` that is this thread's to set up and to combine.
#[inline(always)]
pub fn each_own(count: usize, block: Block<'_>, visit: impl Fn(usize)) {
    let mut index = block.thread;
    while index < count {
        visit(index);
        index = index.wrapping_add(block.threads);
    }
}
