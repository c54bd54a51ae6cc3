//! Loads, stores and atomic operations in every address space, with their checks.

use super::block::Block;
use super::race::{Conflict, History, Role};
use super::thread::{Thread, read_integer};
use super::{Fault, Machine, position};
use crate::interpreter::Reason;
use crate::interpreter::code::{self, Access, Atomic, Strength, WINDOW};
use crate::interpreter::value::{Value, Width};
use crate::memory::{Allocation, MemoryError, Owner, PAGE};
use crate::ptx::Space;
use std::collections::HashMap;
use std::sync::Arc;

const RECENT_BITS: u32 = 10;

/// The pages of global memory that a launch has touched.
pub struct Pages {
    pages: Vec<Page>,
    /// From a page's number to its index in `pages`.
    indices: HashMap<u64, u32>,
    /// A guess at the same, by a hash of the number.
    recent: [u32; 1 << RECENT_BITS],
}

struct Page {
    number: u64,
    allocation: Arc<Allocation>,
    history: History,
}

impl Pages {
    pub fn new() -> Self {
        Self { pages: Vec::new(), indices: HashMap::new(), recent: [0; _] }
    }
}

/// The space that an access reaches, and its address there.
#[inline(always)]
fn locate(access: &Access, base: Value) -> Result<(Space, u64), Fault> {
    let address = base.bits.wrapping_add(access.offset);
    if base.undefined | (address & (u64::from(access.align) - 1)) != 0 {
        return Err(bad_address(base, address, access.align));
    }
    Ok(if access.space == Space::Generic { code::resolve(address) } else { (access.space, address) })
}

#[cold]
fn bad_address(base: Value, address: u64, align: u8) -> Fault {
    if base.undefined != 0 {
        Fault::new(Reason::Undefined, "an address that depends on what nothing wrote")
    } else {
        Fault::new(Reason::Misaligned, format!("a misaligned access of {align} bytes at {address:#x}"))
    }
}

fn name(space: Space) -> String {
    format!("`.{}`", format!("{space:?}").to_lowercase())
}

/// An access beyond the `length` bytes of a space that is not global.
#[cold]
fn outside(space: Space, address: u64, length: usize) -> Fault {
    // No space is nearly this large, and no address of the host is this small.
    if (address as i64).unsigned_abs() >> 32 != 0 {
        return foreign(space, address);
    }
    let detail = format!("an access out of bounds, at byte {} of {length} in {} memory", address as i64, name(space));
    Fault::new(Reason::OutOfBounds, detail)
}

#[cold]
fn foreign(space: Space, address: u64) -> Fault {
    Fault::new(
        Reason::WrongSpace,
        format!("an access to {} memory at {address:#x}, which is in another space", name(space)),
    )
}

#[cold]
fn forbidden(what: &str, space: Space) -> Fault {
    Fault::new(Reason::WrongSpace, format!("{what} {} memory", name(space)))
}

impl Machine<'_> {
    /// It writes `result` in place. Returned, the value would pass through the host's stack and stall it.
    #[inline(always)]
    pub(super) fn load(
        &mut self,
        block: &mut Block,
        thread: &mut Thread,
        access: &Access,
        base: Value,
        result: &mut Value,
    ) -> Result<(), Fault> {
        let ((space, address), size) = (locate(access, base)?, usize::from(access.size));
        let (value, length) = match space {
            Space::Local => (thread.local.load(address, size), thread.local.len()),
            Space::Param | Space::Const => {
                let bytes = if space == Space::Param { self.launch.parameters } else { &self.launch.globals.constants };
                (read_integer(bytes, address, size).map(Value::new), bytes.len())
            }
            _ => return self.load_common(block, thread, access, space, address, result),
        };
        let Some(value) = value else { return Err(outside(space, address, length)) };
        *result = value;
        Ok(())
    }

    /// Loads from memory that threads have in common, which is global or shared.
    #[inline(never)]
    fn load_common(
        &mut self,
        block: &mut Block,
        thread: &mut Thread,
        access: &Access,
        space: Space,
        address: u64,
        result: &mut Value,
    ) -> Result<(), Fault> {
        let size = usize::from(access.size);
        let page = self.page(block, space, address, size)?;
        self.record(block, thread, page, address, size, Role::of_read(access.strength))?;
        if let Strength::Strong { scope, acquire, .. } = access.strength {
            self.note_poll(page);
            self.order.read(&mut thread.clock, code::window(space) + address, scope, acquire);
        }
        *result = self.read(block, page, address, access);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        block: &mut Block,
        thread: &mut Thread,
        access: &Access,
        base: Value,
        value: Value,
    ) -> Result<(), Fault> {
        let ((space, address), size) = (locate(access, base)?, usize::from(access.size));
        match space {
            Space::Local => {
                thread.local.store(address, size, value).ok_or_else(|| outside(space, address, thread.local.len()))
            }
            Space::Param | Space::Const => Err(forbidden("a store to", space)),
            _ => self.store_common(block, thread, access, space, address, value),
        }
    }

    #[inline(never)]
    fn store_common(
        &mut self,
        block: &mut Block,
        thread: &mut Thread,
        access: &Access,
        space: Space,
        address: u64,
        value: Value,
    ) -> Result<(), Fault> {
        let size = usize::from(access.size);
        let (page, value) = (self.page(block, space, address, size)?, value.truncate(Width::new(8 * size as u32)));
        self.record(block, thread, page, address, size, Role::of_write(access.strength))?;
        match page {
            Some(page) => self.pages.pages[page].allocation.store(address, size, value.bits, value.undefined),
            None => block.shared.store(address, size, value).expect("`page` has checked the bounds"),
        }
        if let Strength::Strong { scope, release, .. } = access.strength {
            self.order.write(&mut thread.clock, code::window(space) + address, scope, release);
        }
        self.quiet_turns = 0;
        Ok(())
    }

    /// Gives the old value, and whether the operation changed it.
    #[inline(never)]
    pub(super) fn atomic(
        &mut self,
        block: &mut Block,
        thread: &mut Thread,
        atomic: &Atomic,
        base: Value,
        [b, c]: [Value; 2],
    ) -> Result<(Value, bool), Fault> {
        let access = &atomic.access;
        let ((space, address), size) = (locate(access, base)?, usize::from(access.size));
        if !matches!(space, Space::Global | Space::Shared) {
            return Err(forbidden("an atomic operation on", space));
        }
        let (page, width) = (self.page(block, space, address, size)?, Width::new(8 * size as u32));
        let (old, new) = loop {
            let old = self.read(block, page, address, access);
            let Some(new) = (atomic.function)(old, b, c, space).map(|new| new.truncate(width)) else {
                break (old, None);
            };
            let stored = match page {
                Some(page) => {
                    self.pages.pages[page].allocation.replace(address, size, old.bits, new.bits, new.undefined)
                }
                None => block.shared.store(address, size, new).is_some(),
            };
            if stored {
                break (old, Some(new));
            }
        };
        let role = if new.is_some() { Role::of_write(access.strength) } else { Role::of_read(access.strength) };
        self.record(block, thread, page, address, size, role)?;
        let Strength::Strong { scope, acquire, release } = access.strength else { unreachable!("atomics are strong") };
        if atomic.d.is_some() {
            self.note_poll(page);
            self.order.read(&mut thread.clock, code::window(space) + address, scope, acquire);
        }
        if new.is_some() {
            self.order.write(&mut thread.clock, code::window(space) + address, scope, release);
        }
        let changed = new.is_some_and(|new| new.bits != old.bits);
        if changed {
            self.quiet_turns = 0;
        }
        Ok((old, changed))
    }

    /// The host may end a spin on pinned memory at any time, so that is never a deadlock.
    fn note_poll(&mut self, page: Option<usize>) {
        if page.is_some_and(|page| self.pages.pages[page].allocation.extent().owner == Owner::Host) {
            self.quiet_turns = 0;
        }
    }

    #[inline(always)]
    fn read(&self, block: &Block, page: Option<usize>, address: u64, access: &Access) -> Value {
        let size = usize::from(access.size);
        let value = match page {
            Some(page) => {
                let (bits, undefined) = self.pages.pages[page].allocation.load(address, size);
                Value { bits, undefined }
            }
            None => block.shared.load(address, size).expect("`page` has checked the bounds"),
        };
        let partly_written = || value.undefined != Width::new(8 * size as u32).mask();
        if access.accepts_padding && partly_written() { Value::new(value.bits) } else { value }
    }

    /// Checks the bounds of an access, and gives the index of its page. Shared memory has none.
    #[inline(always)]
    fn page(&mut self, block: &Block, space: Space, address: u64, size: usize) -> Result<Option<usize>, Fault> {
        if space == Space::Shared {
            let inside = address.saturating_add(size as u64) <= block.shared.len() as u64;
            return if inside { Ok(None) } else { Err(outside(space, address, block.shared.len())) };
        }
        let number = address / PAGE as u64;
        let hash = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        let guess = self.pages.recent[hash] as usize;
        if self.pages.pages.get(guess).is_some_and(|page| page.number == number && page.allocation.holds(address, size))
        {
            return Ok(Some(guess));
        }
        self.pages.recent[hash] = self.find_page(address, size)?;
        Ok(Some(self.pages.recent[hash] as usize))
    }

    #[cold]
    fn find_page(&mut self, address: u64, size: usize) -> Result<u32, Fault> {
        let (Pages { pages, indices, .. }, number) = (&mut self.pages, address / PAGE as u64);
        if let Some(&index) =
            indices.get(&number).filter(|index| pages[**index as usize].allocation.holds(address, size))
        {
            return Ok(index);
        }
        if address >= WINDOW && code::resolve(address).0 != Space::Global {
            return Err(foreign(Space::Global, address));
        }
        let allocation = self.memory.allocation(address, size).map_err(|error| {
            let reason = if error == MemoryError::Freed { Reason::Freed } else { Reason::OutOfBounds };
            Fault::new(reason, format!("{error}: {size} bytes at {address:#x}"))
        })?;
        let own = self.launch.globals.gpu;
        if let Owner::Gpu(gpu) = allocation.extent().owner
            && gpu != own
        {
            return Err(Fault::new(
                Reason::OtherGpu,
                format!("an access by GPU {own} to the memory of GPU {gpu}, at {address:#x}"),
            ));
        }
        indices.insert(number, pages.len() as u32);
        pages.push(Page { number, allocation, history: History::new() });
        Ok(pages.len() as u32 - 1)
    }

    #[inline(always)]
    fn record(
        &mut self,
        block: &mut Block,
        thread: &Thread,
        page: Option<usize>,
        address: u64,
        size: usize,
        role: Role,
    ) -> Result<(), Fault> {
        let history = match page {
            Some(page) => &mut self.pages.pages[page].history,
            None => &mut block.histories[address as usize / PAGE],
        };
        let recorded = history.record(address as usize % PAGE, size, role, &thread.clock, &self.order);
        recorded.map_err(|conflict| {
            self.race(conflict, if page.is_some() { Space::Global } else { Space::Shared }, address)
        })
    }

    #[cold]
    fn race(&self, conflict: Conflict, space: Space, address: u64) -> Fault {
        let Conflict::Unordered { stamp, wrote } = conflict else {
            let detail = format!("the launch both stores to {address:#x} and reads it by `ld.global.nc`");
            return Fault::new(Reason::WrongSpace, detail);
        };
        let (block, thread) = (position(stamp.block(), self.launch.grid), position(stamp.thread(), self.launch.block));
        let (space, what) = (name(space), if wrote { "write" } else { "read" });
        let detail = format!(
            "a data race at {address:#x} in {space} memory, with a {what} by block {block:?}, thread {thread:?}"
        );
        Fault::new(Reason::Race, detail)
    }
}
