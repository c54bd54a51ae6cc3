//! A value of any type that threads update under a lock. The lock is a version, which is odd while a thread holds it.
//!
//! On a GPU, a thread that panics ends at once, and would keep its lock. So it reads the value, applies the operator,
//! and takes the lock only to store the result, if the version is still the same. Holding it, a thread never waits, so
//! the lanes of a warp cannot block each other. One that fails backs off, as in [`contention`].
//!
//! A bin in shared memory is read and written by atomic operations. Relaxed loads and stores would do, but NVIDIA's
//! racecheck reports those, which would hide a user's own races.
//!
//! On the CPU a panic unwinds, so a thread holds the lock throughout.

use crate::contention;
use crate::intrinsics::{
    active_lanes, ballot, compare_and_swap, exchange_shared_word, fence_block, fence_device, fetch_shared_word,
};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The version of a bin that has no value.
pub const EMPTY: u32 = 0;
/// The least version of one that has.
pub const FIRST: u32 = 2;

/// A `T`, padded to whole words.
#[repr(C, align(4))]
pub struct Words<T>(pub MaybeUninit<T>);

pub struct Locked<'a, T> {
    value: *mut T,
    version: &'a AtomicU32,
    /// It may be empty, and only the threads of one block share it.
    is_bin: bool,
    on_gpu: bool,
}

impl<'a, T: Copy> Locked<'a, T> {
    /// # Safety
    /// `value` is valid, and all threads reach it with this `version`. `on_gpu` is as in `Block`.
    #[inline(always)]
    pub unsafe fn element(value: *mut T, version: &'a AtomicU32, on_gpu: bool) -> Self {
        Self { value, version, is_bin: false, on_gpu }
    }

    /// # Safety
    /// The same for a GPU block's own bin, which has a value unless the version is [`EMPTY`].
    #[inline(always)]
    pub unsafe fn bin(value: *mut Words<T>, version: &'a AtomicU32) -> Self {
        Self { value: value.cast(), version, is_bin: true, on_gpu: true }
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        self.value.addr()
    }

    /// A value that it has held. For an empty bin, it waits until there is one.
    #[inline(always)]
    pub fn load(&self) -> T {
        if !self.on_gpu {
            let _held = Held::take(self.version);
            // SAFETY: this thread holds the lock.
            return unsafe { *self.value };
        }
        let mut failures = 0;
        loop {
            if let Some((Some(value), _)) = self.read() {
                return value;
            }
            contention::back_off(&mut failures);
        }
    }

    /// Applies `operand` to it, or makes that the value of an empty bin.
    #[inline(always)]
    pub fn update(&self, operand: T, apply: impl Fn(&mut T, T)) {
        if !self.on_gpu {
            let _held = Held::take(self.version);
            // SAFETY: this thread holds the lock.
            return apply(unsafe { &mut *self.value }, operand);
        }
        // The lanes leave together. Otherwise the optimiser moves the store and the release out of the loop, where a
        // lane would hold its lock until the others had got theirs. One that has panicked casts no vote.
        let (here, mut is_pending, mut failures) = (active_lanes(), true, 0);
        loop {
            is_pending = self.try_if(is_pending, operand, &apply);
            if ballot(here, is_pending) == 0 {
                return;
            }
            contention::back_off(&mut failures);
        }
    }

    /// Makes one attempt at an update that `is_pending`, and tells whether it still is.
    ///
    /// Inlined, its branches would let rustc give each side its own copy of the vote that follows.
    #[inline(never)]
    fn try_if(&self, is_pending: bool, operand: T, apply: impl Fn(&mut T, T)) -> bool {
        if !is_pending {
            return false;
        }
        let Some((seen, stamp)) = self.read() else { return true };
        let mut new = operand;
        if let Some(seen) = seen {
            new = seen;
            apply(&mut new, operand);
        }
        !self.replace(stamp, new)
    }

    /// Its value, if it has one, and the version of that. `None` if a thread has changed it meanwhile.
    #[inline(always)]
    fn read(&self) -> Option<(Option<T>, u32)> {
        let stamp = self.stamp();
        if stamp & 1 == 1 {
            return None;
        }
        if self.is_bin && stamp == EMPTY {
            return Some((None, stamp));
        }
        self.fence();
        let seen = self.copy_out();
        self.fence();
        // SAFETY: no thread has stored since the first fence, so the copy is a whole `T`.
        if self.stamp() == stamp { Some((Some(unsafe { seen.0.assume_init() }), stamp)) } else { None }
    }

    /// Stores `new` if the version is still `stamp`, and tells whether it did.
    #[inline(always)]
    fn replace(&self, stamp: u32, new: T) -> bool {
        // SAFETY: it is an atomic, and on a GPU bins are in shared memory and an array's locks in device memory.
        if unsafe { compare_and_swap(self.version.as_ptr(), stamp, stamp | 1, self.is_bin) } != stamp {
            return false;
        }
        self.fence();
        // SAFETY: this thread holds the lock.
        unsafe { self.copy_in(&Words(MaybeUninit::new(new))) };
        self.fence();
        // A version that wraps must not make a bin seem empty.
        let next = stamp.wrapping_add(2).max(FIRST);
        if self.is_bin {
            // SAFETY: it is an atomic in shared memory.
            unsafe { exchange_shared_word(&next, self.version.as_ptr()) };
        } else {
            self.version.store(next, Relaxed);
        }
        true
    }

    /// The version as it is now.
    #[inline(always)]
    fn stamp(&self) -> u32 {
        if !self.is_bin {
            return self.version.load(Relaxed);
        }
        let mut stamp = EMPTY;
        // SAFETY: it is an atomic in shared memory.
        unsafe { fetch_shared_word(self.version.as_ptr(), &mut stamp) };
        stamp
    }

    /// The value's bytes, which are a mixture if a thread stores meanwhile.
    #[inline(always)]
    fn copy_out(&self) -> Words<T> {
        let mut seen = Words(MaybeUninit::uninit());
        let (from, to) = (self.value.cast::<u32>(), (&raw mut seen).cast::<u32>());
        // SAFETY: both are valid, and a bin's value is `Words` in shared memory.
        unsafe {
            if self.is_bin {
                each_word::<T>(|word| fetch_shared_word(from.add(word), to.add(word)));
            } else {
                by_units(self.value, seen.0.as_mut_ptr(), Shared::Source);
            }
        }
        seen
    }

    /// # Safety
    /// This thread holds the lock, so readers discard what they see meanwhile.
    #[inline(always)]
    unsafe fn copy_in(&self, new: &Words<T>) {
        let (from, to) = ((&raw const *new).cast::<u32>(), self.value.cast::<u32>());
        // SAFETY: both are valid, and a bin's value is `Words` in shared memory.
        unsafe {
            if self.is_bin {
                each_word::<T>(|word| exchange_shared_word(from.add(word), to.add(word)));
            } else {
                by_units(new.0.as_ptr(), self.value, Shared::Destination);
            }
        }
    }

    #[inline(always)]
    fn fence(&self) {
        if self.is_bin { fence_block() } else { fence_device() }
    }
}

#[inline(always)]
fn each_word<T>(visit: impl Fn(usize)) {
    let mut word = 0;
    while word < const { size_of::<Words<T>>() / 4 } {
        visit(word);
        word = word.wrapping_add(1);
    }
}

/// A lock on the CPU, until it drops.
struct Held<'a>(&'a AtomicU32);

impl<'a> Held<'a> {
    #[inline(always)]
    fn take(version: &'a AtomicU32) -> Self {
        while version.swap(1, Acquire) != 0 {
            while version.load(Relaxed) != 0 {
                core::hint::spin_loop();
            }
        }
        Self(version)
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

/// The side of a copy that other threads may touch at the same time.
#[derive(Clone, Copy)]
enum Shared {
    Source,
    Destination,
}

/// Copies a value with its padding, in the widest units that are aligned. A GPU's volatile accesses are relaxed atomic
/// ones, and unlike Rust's atomics they may carry padding.
///
/// # Safety
/// Both are valid and aligned, and this is a GPU.
#[inline(always)]
unsafe fn by_units<T>(from: *const T, to: *mut T, shared: Shared) {
    #[inline(always)]
    unsafe fn copy<T, U>(from: *const T, to: *mut T, shared: Shared) {
        let (from, to, mut unit) = (from.cast::<MaybeUninit<U>>(), to.cast::<MaybeUninit<U>>(), 0);
        while unit < const { size_of::<T>() / size_of::<U>() } {
            // SAFETY: the unit lies inside both values, whose size is a multiple of their alignment.
            unsafe {
                match shared {
                    Shared::Source => to.add(unit).write(from.add(unit).read_volatile()),
                    Shared::Destination => to.add(unit).write_volatile(from.add(unit).read()),
                }
            }
            unit = unit.wrapping_add(1);
        }
    }
    // SAFETY: a unit is no more aligned than a `T`.
    unsafe {
        match const { align_of::<T>() } {
            1 => copy::<T, u8>(from, to, shared),
            2 => copy::<T, u16>(from, to, shared),
            4 => copy::<T, u32>(from, to, shared),
            _ => copy::<T, u64>(from, to, shared),
        }
    }
}
