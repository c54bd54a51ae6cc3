//! Simulated device and pinned memory, which lies in the host's heap.

use crate::device::host_pointer;
use crate::driver::{ALIGN, Memory};
use std::alloc::{self, Layout};
use std::collections::{BTreeMap, VecDeque};

const FRESH: u8 = 0xa5;
const FREED: u8 = 0xdd;
/// Freed memory is watched for writes until this much more has been freed.
const QUARANTINE: usize = 16 << 20;

/// Whose an allocation is: the host's, or a GPU's.
pub(super) type Owner = Option<usize>;

pub(super) fn owner(memory: Memory, device: usize) -> Owner {
    (memory == Memory::Device).then_some(device)
}

#[derive(Default)]
pub(super) struct Heap {
    live: BTreeMap<u64, (usize, Owner)>,
    used: BTreeMap<Owner, usize>,
    freed: VecDeque<(u64, usize)>,
    freed_bytes: usize,
}

impl Heap {
    pub fn used(&self, owner: Owner) -> usize {
        self.used.get(&owner).copied().unwrap_or(0)
    }

    pub fn allocate(&mut self, owner: Owner, size: usize) -> u64 {
        // SAFETY: the driver's callers never ask for 0 bytes.
        let memory = unsafe { alloc::alloc(layout(size)) };
        if memory.is_null() {
            alloc::handle_alloc_error(layout(size));
        }
        // SAFETY: it has just been allocated.
        unsafe { memory.write_bytes(FRESH, size) };
        let address = memory.expose_provenance() as u64;
        self.live.insert(address, (size, owner));
        *self.used.entry(owner).or_default() += size;
        address
    }

    pub fn free(&mut self, owner: Owner, address: u64) -> Result<(), &'static str> {
        let (size, _) =
            self.live.remove(&address).filter(|live| live.1 == owner).ok_or("a free of an unknown block")?;
        *self.used.entry(owner).or_default() -= size;
        // SAFETY: the heap still owns it.
        unsafe { host_pointer::<u8>(address).write_bytes(FREED, size) };
        self.freed.push_back((address, size));
        self.freed_bytes += size;
        self.release(QUARANTINE)
    }

    /// Who owns the whole range, if it is inside one allocation.
    pub fn find(&self, address: u64, bytes: usize) -> Option<Owner> {
        let (start, &(size, owner)) = self.live.range(..=address).next_back()?;
        (address + bytes as u64 <= start + size as u64).then_some(owner)
    }

    pub fn live_bytes(&self) -> usize {
        self.used.values().sum()
    }

    /// Gives freed memory back to the host, until at most `kept` bytes are left.
    pub fn release(&mut self, kept: usize) -> Result<(), &'static str> {
        let mut intact = true;
        while self.freed_bytes > kept
            && let Some((address, size)) = self.freed.pop_front()
        {
            self.freed_bytes -= size;
            // SAFETY: `allocate` made it so, and `free` has set every byte.
            unsafe {
                let bytes = std::slice::from_raw_parts(host_pointer::<u8>(address), size);
                intact &= bytes[0] == FREED && bytes[1..] == bytes[..size - 1];
                alloc::dealloc(host_pointer(address), layout(size));
            }
        }
        if intact { Ok(()) } else { Err("a write to freed memory") }
    }
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, ALIGN).expect("the size is within the simulated memory's")
}
