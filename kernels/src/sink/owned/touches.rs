//! `shared(y)` on an inner loop, which runs in order on one thread.
//!
//! A tag for each element would cost the array's whole length in each run, so a hash table holds those of the elements
//! that the run has touched.

extern crate alloc;

use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

const FIRST_CAPACITY: usize = 16;

/// What one run of an inner loop has done to the elements of its shared arrays.
pub struct Touches {
    table: UnsafeCell<Table>,
    /// On the CPU, a body may hand its views to other threads.
    is_locked: AtomicBool,
}

// SAFETY: the table is reached under the lock, or on a GPU by the one thread that made it.
unsafe impl Sync for Touches {}

/// At most half full, with linear probing.
struct Table {
    entries: *mut Entry,
    /// 0, or a power of two.
    capacity: usize,
    used: usize,
    /// On a GPU, the memory after the entries, and how many it has room for.
    spare: (*mut Entry, usize),
    /// On the CPU, the memory of the entries. It is dropped by hand, since a kernel cannot even hold code that frees.
    heap: core::mem::ManuallyDrop<Vec<Entry>>,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Entry {
    /// The element's; 0 in a free entry.
    address: usize,
    /// The number of the first iteration to touch it, above [`SEVERAL`] and [`WRITTEN`].
    tag: u64,
}

const WRITTEN: u64 = 1;
const SEVERAL: u64 = 2;

impl Touches {
    /// The most bytes that the table, and those that it has outgrown, take for each element in it.
    pub const BYTES_EACH: usize = 8 * size_of::<Entry>();

    /// For a GPU.
    ///
    /// # Safety
    /// The memory is aligned to 16, and is this value's for as long as it lives.
    #[inline(always)]
    pub unsafe fn within(memory: *mut u8, bytes: usize) -> Self {
        let (spare, heap) = ((memory.cast(), bytes / size_of::<Entry>()), core::mem::ManuallyDrop::new(Vec::new()));
        let table = Table { entries: core::ptr::dangling_mut(), capacity: 0, used: 0, spare, heap };
        Self { table: UnsafeCell::new(table), is_locked: AtomicBool::new(false) }
    }

    /// Calls `run` with a table for the CPU.
    #[inline]
    pub fn on_heap<R>(run: impl FnOnce(&Self) -> R) -> R {
        struct Owner(Touches);

        impl Drop for Owner {
            fn drop(&mut self) {
                drop(core::mem::take(&mut *self.0.table.get_mut().heap));
            }
        }

        // SAFETY: it is given no memory.
        run(&Owner(unsafe { Self::within(core::ptr::dangling_mut::<Entry>().cast(), 0) }).0)
    }

    /// Notes an access to the element at `address`, which is not 0, and tells whether it is free of conflict.
    #[inline(always)]
    #[track_caller]
    pub(super) fn admit(&self, address: usize, iteration: usize, write: bool, on_gpu: bool) -> bool {
        while !on_gpu && self.is_locked.swap(true, Acquire) {
            core::hint::spin_loop();
        }
        // SAFETY: this thread has the lock, or is the only one.
        let table = unsafe { &mut *self.table.get() };
        if table.used >= table.capacity / 2 {
            table.grow(on_gpu);
        }
        let (mine, entry) = ((iteration as u64) << 2, table.find(address));
        let is_new = entry.address == 0;
        let tag = if is_new { mine } else { entry.tag };
        let tag = tag | u64::from(write) | if tag & !(SEVERAL | WRITTEN) == mine { 0 } else { SEVERAL };
        *entry = Entry { address, tag };
        table.used = table.used.wrapping_add(is_new.into());
        if !on_gpu {
            self.is_locked.store(false, Release);
        }
        tag & (SEVERAL | WRITTEN) != SEVERAL | WRITTEN
    }
}

impl Table {
    /// The element's entry, or the free one that it would get. There is a free one.
    #[inline]
    fn find(&mut self, address: usize) -> &mut Entry {
        let mut slot = ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            // SAFETY: the table has `capacity` entries, which are initialised.
            let entry = unsafe { &mut *self.entries.add(slot & self.capacity.wrapping_sub(1)) };
            if entry.address == address || entry.address == 0 {
                return entry;
            }
            slot = slot.wrapping_add(1);
        }
    }

    #[inline(always)]
    #[track_caller]
    fn grow(&mut self, on_gpu: bool) {
        const FREE: Entry = Entry { address: 0, tag: 0 };
        let (old, capacity) = ((self.entries, self.capacity), self.capacity.wrapping_mul(2).max(FIRST_CAPACITY));
        if !on_gpu {
            let _old = core::mem::replace(&mut *self.heap, alloc::vec![FREE; capacity]);
            (self.entries, self.capacity) = (self.heap.as_mut_ptr(), capacity);
            // SAFETY: `_old` keeps the old entries.
            return unsafe { self.take_over(old) };
        }
        let ((entries, room), most) = (self.spare, self.used);
        assert!(
            capacity <= room,
            "a GPU can check at most {most} elements of `shared` arrays in one run of this inner loop; let each \
             iteration write its own part, or use `unsafe(shared(..))` in a release build"
        );
        (self.entries, self.capacity) = (entries, capacity);
        self.spare = (entries.wrapping_add(capacity), room.wrapping_sub(capacity));
        // SAFETY: the new entries lie in spare memory, and the old ones before it.
        unsafe {
            (0..capacity).for_each(|slot| entries.add(slot).write(FREE));
            self.take_over(old);
        }
    }

    /// # Safety
    /// There are so many old entries, apart from the new ones, which are free and at least as many.
    #[inline]
    unsafe fn take_over(&mut self, (entries, count): (*mut Entry, usize)) {
        for slot in 0..count {
            // SAFETY: it is one of the old entries.
            let entry = unsafe { entries.add(slot).read() };
            if entry.address != 0 {
                *self.find(entry.address) = entry;
            }
        }
    }
}
