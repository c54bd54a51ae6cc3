//! Simulated device and pinned memory.
//!
//! Every address is a real address of the host. The host may use pinned memory directly, so all of it counts as
//! written. Device memory is reached only through [`Memory`], which records the bits that have been written.
//!
//! All methods take `&self`, so that launches and copies can run on several threads. As on a GPU, ordering those
//! that touch the same bytes is the caller's job.

mod allocation;

pub(crate) use allocation::{Allocation, PAGE};
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Every allocation is aligned to this and to no more, so that code which assumes more fails.
pub const ALIGN: usize = 256;
/// What each byte holds until it is written.
pub const JUNK: u8 = 0xa5;
/// The addresses of freed memory are not used again until this much more has been freed.
const QUARANTINE: usize = 16 << 20;

/// Whose an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// Pinned memory, which every GPU can reach too.
    Host,
    /// The memory of the GPU with this number.
    Gpu(usize),
}

/// Where a live allocation lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its first address.
    pub start: u64,
    /// Its length in bytes.
    pub size: usize,
    /// Whose it is.
    pub owner: Owner,
}

/// A misuse of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryError {
    /// The address is in no allocation, and near none.
    Unknown,
    /// The range lies partly or just outside this allocation.
    OutOfBounds(Extent),
    /// The address is in an allocation that has been freed.
    Freed,
    /// What was to be freed is not the start of an allocation of that owner.
    NotAllocated,
    /// The host wrote to pinned memory after it was freed.
    WrittenAfterFree,
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("an address in no allocation"),
            Self::OutOfBounds(Extent { start, size, .. }) => {
                write!(f, "an access outside the {size} bytes allocated at {start:#x}")
            }
            Self::Freed => f.write_str("a use of freed memory"),
            Self::NotAllocated => f.write_str("a free of an unknown block"),
            Self::WrittenAfterFree => f.write_str("a write to freed memory"),
        }
    }
}

impl std::error::Error for MemoryError {}

/// The memory of all simulated GPUs, and the host's pinned memory.
#[derive(Default)]
pub struct Memory(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// Live and quarantined allocations, by the address of their first page.
    entries: BTreeMap<u64, Entry>,
    used: BTreeMap<Owner, usize>,
    quarantine: VecDeque<Arc<Allocation>>,
    quarantined_bytes: usize,
}

struct Entry {
    allocation: Arc<Allocation>,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Live,
    /// A module's variable, which no call of the program allocated, and so is no leak.
    Variable,
    Freed,
}

impl Memory {
    /// Allocates `size` bytes of junk. Gives `None` if the host has no room for them.
    pub fn allocate(&self, owner: Owner, size: usize) -> Option<u64> {
        let address = self.insert(Allocation::new(owner, size, ALIGN)?, State::Live);
        *self.table().used.entry(owner).or_default() += size;
        Some(address)
    }

    pub(crate) fn allocate_variable(&self, gpu: usize, size: usize, align: usize) -> Option<u64> {
        Some(self.insert(Allocation::new(Owner::Gpu(gpu), size, align.max(ALIGN))?, State::Variable))
    }

    fn insert(&self, allocation: Allocation, state: State) -> u64 {
        let start = allocation.extent().start;
        self.table().entries.insert(allocation.pages().start, Entry { allocation: Arc::new(allocation), state });
        start
    }

    /// Frees the allocation that starts at `address`. It may also report a write to memory that was freed earlier.
    pub fn free(&self, owner: Owner, address: u64) -> Result<(), MemoryError> {
        let allocation = self.allocation(address, 0).map_err(|_| MemoryError::NotAllocated)?;
        let extent = allocation.extent();
        let mut table = self.table();
        let entry = table.entries.get_mut(&allocation.pages().start);
        let entry =
            entry.filter(|entry| entry.state != State::Freed && (extent.start, extent.owner) == (address, owner));
        if std::mem::replace(&mut entry.ok_or(MemoryError::NotAllocated)?.state, State::Freed) == State::Live {
            *table.used.entry(owner).or_default() -= extent.size;
        }
        allocation.poison();
        table.quarantined_bytes += allocation.footprint();
        table.quarantine.push_back(allocation);
        table.release(QUARANTINE)
    }

    /// Gives all freed memory back to the host, and tells whether any was written after it was freed.
    pub fn release_freed(&self) -> Result<(), MemoryError> {
        self.table().release(0)
    }

    /// The live allocation that holds the whole range.
    pub fn find(&self, address: u64, bytes: usize) -> Result<Extent, MemoryError> {
        Ok(self.allocation(address, bytes)?.extent())
    }

    /// How many bytes an owner has allocated and not freed, apart from modules' variables.
    pub fn used(&self, owner: Owner) -> usize {
        self.table().used.get(&owner).copied().unwrap_or(0)
    }

    /// The sum of [`Self::used`] over all owners.
    pub fn live_bytes(&self) -> usize {
        self.table().used.values().sum()
    }

    /// Copies from the host. The bytes then count as written.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.allocation(address, bytes.len())?.write(address, bytes, None);
        Ok(())
    }

    /// Copies to the host. What nothing has written arrives as junk.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.allocation(address, bytes.len())?.read(address, bytes, None);
        Ok(())
    }

    /// Copies between ranges that do not overlap. What was not written in the source is not written in the copy.
    pub fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), MemoryError> {
        let (target, source) = (self.allocation(to, bytes)?, self.allocation(from, bytes)?);
        let (mut data, mut written) = ([0; PAGE], [0; PAGE]);
        for (address, range) in allocation::pieces(to, bytes) {
            let (data, written) = (&mut data[..range.len()], &mut written[..range.len()]);
            source.read(from + range.start as u64, data, Some(written));
            let whole = written.iter().fold(0xff, |all, byte| all & byte) == 0xff;
            target.write(address, data, (!whole).then_some(written));
        }
        Ok(())
    }

    /// Sets each byte of the range to `value`.
    pub fn fill(&self, address: u64, value: u8, bytes: usize) -> Result<(), MemoryError> {
        let (target, data) = (self.allocation(address, bytes)?, [value; PAGE]);
        allocation::pieces(address, bytes)
            .for_each(|(address, range)| target.write(address, &data[..range.len()], None));
        Ok(())
    }

    pub(crate) fn allocation(&self, address: u64, bytes: usize) -> Result<Arc<Allocation>, MemoryError> {
        let table = self.table();
        let entry = table.entries.range(..=address).next_back().map(|(_, entry)| entry);
        let entry = entry.filter(|entry| entry.allocation.pages().contains(&address)).ok_or(MemoryError::Unknown)?;
        if entry.state == State::Freed {
            Err(MemoryError::Freed)
        } else if entry.allocation.holds(address, bytes) {
            Ok(entry.allocation.clone())
        } else {
            Err(MemoryError::OutOfBounds(entry.allocation.extent()))
        }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn release(&mut self, kept: usize) -> Result<(), MemoryError> {
        let mut intact = true;
        while self.quarantined_bytes > kept
            && let Some(allocation) = self.quarantine.pop_front()
        {
            self.quarantined_bytes -= allocation.footprint();
            self.entries.remove(&allocation.pages().start);
            intact &= allocation.is_still_poisoned();
        }
        if intact { Ok(()) } else { Err(MemoryError::WrittenAfterFree) }
    }
}
