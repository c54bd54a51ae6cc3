//! One allocation: its bytes, and a shadow of the same size that says which of their bits have been written.
//!
//! Both come zeroed from the system, which supplies a page only when it is touched. So a page gets its junk at its
//! first use, and one that a copy writes whole never needs its shadow.

use super::{Extent, JUNK, Owner};
use std::alloc::{self, Layout};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::sync::{Mutex, PoisonError};

/// No two allocations share a page.
pub(crate) const PAGE: usize = 4096;
const POISON: u8 = 0xdd;

/// A page that nothing has touched.
const FRESH: u8 = 0;
/// A page whose shadow is in use.
const MIXED: u8 = 1;
/// A page that counts as written, whatever its shadow holds.
const WRITTEN: u8 = 2;

pub(crate) struct Allocation {
    extent: Extent,
    block: u64,
    layout: Layout,
    first_page: u64,
    /// From a byte of device memory to its shadow. Pinned memory has none, and its pages are always `WRITTEN`.
    shadow_offset: u64,
    states: Box<[AtomicU8]>,
    changing_state: Mutex<()>,
}

/// Cuts a range at the ends of pages, into each piece's address and its place in the range.
pub(super) fn pieces(address: u64, bytes: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, at) = (done, address + done as u64);
        done = bytes.min(done + PAGE - at as usize % PAGE);
        (start < bytes).then_some((at, start..done))
    })
}

fn pointer<T>(address: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// Evaluates `$body` with `$atomic` as the atomic integer of `$size` bytes at `$address`.
macro_rules! with_atomic {
    ($address:expr, $size:expr, |$atomic:ident| $body:expr) => {
        match $size {
            1 => with_atomic!(AtomicU8, $address, $atomic, $body),
            2 => with_atomic!(AtomicU16, $address, $atomic, $body),
            4 => with_atomic!(AtomicU32, $address, $atomic, $body),
            _ => with_atomic!(AtomicU64, $address, $atomic, $body),
        }
    };
    ($type:ident, $address:expr, $atomic:ident, $body:expr) => {{
        let $atomic = $type::from_ptr(pointer($address));
        $body
    }};
}

impl Allocation {
    pub(super) fn new(owner: Owner, size: usize, align: usize) -> Option<Self> {
        // The start is `align` past a multiple of twice that, and some slack follows the end.
        let boundary = PAGE.max(2 * align);
        let span = size.checked_add(2 * align)?.checked_next_multiple_of(PAGE)?;
        let shadow = if owner == Owner::Host { 0 } else { span };
        // With a greater alignment, `alloc_zeroed` would touch every page.
        let layout = Layout::from_size_align(span.checked_add(shadow)?.checked_add(boundary)?, 8).ok()?;
        // SAFETY: the size is not zero.
        let block = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance() as u64;
        if block == 0 {
            return None;
        }
        let first_page = block.next_multiple_of(boundary as u64);
        let state = if owner == Owner::Host { WRITTEN } else { FRESH };
        let allocation = Self {
            extent: Extent { start: first_page + align as u64, size, owner },
            block,
            layout,
            first_page,
            shadow_offset: shadow as u64,
            states: (0..span / PAGE).map(|_| AtomicU8::new(state)).collect(),
            changing_state: Mutex::new(()),
        };
        allocation.fill_if_pinned(JUNK);
        Some(allocation)
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    pub(super) fn pages(&self) -> Range<u64> {
        self.first_page..self.first_page + self.footprint() as u64
    }

    pub(super) fn footprint(&self) -> usize {
        self.states.len() * PAGE
    }

    #[inline(always)]
    pub fn holds(&self, address: u64, bytes: usize) -> bool {
        let Extent { start, size, .. } = self.extent;
        bytes <= size && address.wrapping_sub(start) <= (size - bytes) as u64
    }

    /// Marks freed pinned memory, so that a later write by the host shows.
    pub(super) fn poison(&self) {
        self.fill_if_pinned(POISON);
    }

    pub(super) fn is_still_poisoned(&self) -> bool {
        let Extent { start, size, owner } = self.extent;
        // SAFETY: the extent lies in the block, whose bytes are all initialised.
        let bytes = unsafe { std::slice::from_raw_parts(pointer::<u8>(start), size) };
        owner != Owner::Host || bytes.iter().fold(0, |changed, byte| changed | (byte ^ POISON)) == 0
    }

    fn fill_if_pinned(&self, value: u8) {
        if self.extent.owner == Owner::Host {
            // SAFETY: the extent lies in the block.
            unsafe { pointer::<u8>(self.extent.start).write_bytes(value, self.extent.size) }
        }
    }

    #[inline(always)]
    fn state(&self, address: u64) -> &AtomicU8 {
        &self.states[(address - self.first_page) as usize / PAGE]
    }

    /// Readies a page for an access, and tells whether that must use the shadow. `unwrites` says that it stores
    /// bits which do not count as written.
    #[inline(always)]
    fn uses_shadow(&self, address: u64, unwrites: bool) -> bool {
        match self.state(address).load(Acquire) {
            MIXED => true,
            WRITTEN if !unwrites || self.extent.owner == Owner::Host => false,
            _ => {
                self.start_shadow(address);
                true
            }
        }
    }

    #[cold]
    fn start_shadow(&self, address: u64) {
        let _guard = self.changing_state.lock().unwrap_or_else(PoisonError::into_inner);
        let (state, page) = (self.state(address), address & !(PAGE as u64 - 1));
        let (start, value) = match state.load(Acquire) {
            FRESH => (page, JUNK),
            WRITTEN => (page + self.shadow_offset, 0xff),
            _ => return,
        };
        // SAFETY: `state` has found the page in the block, and only device memory, which has a shadow, gets here.
        unsafe { pointer::<u8>(start).write_bytes(value, PAGE) };
        state.store(MIXED, Release);
    }

    /// Copies bytes in. `written` has a 1 for each bit that counts as written; without it, all do.
    pub(super) fn write(&self, address: u64, bytes: &[u8], written: Option<&[u8]>) {
        assert!(self.holds(address, bytes.len()));
        for (address, range) in pieces(address, bytes.len()) {
            let length = range.len();
            if length == PAGE && written.is_none() {
                self.state(address).store(WRITTEN, Release);
            }
            let shadow =
                self.uses_shadow(address, written.is_some()).then(|| pointer::<u8>(address + self.shadow_offset));
            // SAFETY: the piece lies in the extent, so its shadow lies in the block.
            unsafe {
                pointer::<u8>(address).copy_from(bytes[range.clone()].as_ptr(), length);
                match (shadow, written) {
                    (Some(shadow), Some(written)) => shadow.copy_from(written[range].as_ptr(), length),
                    (Some(shadow), None) => shadow.write_bytes(0xff, length),
                    (None, _) => {}
                }
            }
        }
    }

    /// Copies bytes out, and their shadow if it is wanted.
    pub(super) fn read(&self, address: u64, bytes: &mut [u8], mut written: Option<&mut [u8]>) {
        assert!(self.holds(address, bytes.len()));
        for (address, range) in pieces(address, bytes.len()) {
            let state = self.state(address).load(Acquire);
            let copy = |to: &mut [u8], from: u64| {
                // SAFETY: `from` is a piece of the extent or its shadow, and `to` has that piece's length.
                unsafe { to.as_mut_ptr().copy_from(pointer(from), to.len()) }
            };
            match state {
                FRESH => bytes[range.clone()].fill(JUNK),
                _ => copy(&mut bytes[range.clone()], address),
            }
            match (written.as_deref_mut(), state) {
                (Some(written), MIXED) => copy(&mut written[range], address + self.shadow_offset),
                (Some(written), _) => written[range].fill(if state == FRESH { 0 } else { 0xff }),
                (None, _) => {}
            }
        }
    }

    #[inline(always)]
    fn check_word(&self, address: u64, size: usize) {
        assert!(matches!(size, 1 | 2 | 4 | 8) && self.holds(address, size) && address & (size as u64 - 1) == 0);
    }

    /// Loads an aligned integer of 1, 2, 4 or 8 bytes. Gives it, and those of its bits that nothing has written.
    #[inline(always)]
    #[allow(clippy::useless_conversion, reason = "one of the four widths is u64")]
    pub fn load(&self, address: u64, size: usize) -> (u64, u64) {
        self.check_word(address, size);
        let shadow = self.uses_shadow(address, false);
        // SAFETY: `check_word` has found it aligned and in the extent, and so is its shadow in the block.
        unsafe {
            let bits = with_atomic!(address, size, |word| word.load(Acquire).into());
            let at = address + self.shadow_offset;
            (bits, if shadow { with_atomic!(at, size, |word| (!word.load(Acquire)).into()) } else { 0 })
        }
    }

    /// The inverse of [`Self::load`]. It is a release, because the host may be polling for it.
    #[inline(always)]
    pub fn store(&self, address: u64, size: usize, bits: u64, unwritten: u64) {
        self.check_word(address, size);
        // SAFETY: as in `load`.
        unsafe {
            if self.uses_shadow(address, unwritten != 0) {
                with_atomic!(address + self.shadow_offset, size, |word| word.store(!unwritten as _, Release));
            }
            with_atomic!(address, size, |word| word.store(bits as _, Release));
        }
    }

    /// As [`Self::store`], if the integer is still `old`: another launch or the host may have changed it.
    pub fn replace(&self, address: u64, size: usize, old: u64, bits: u64, unwritten: u64) -> bool {
        self.check_word(address, size);
        // SAFETY: as in `load`.
        unsafe {
            if self.uses_shadow(address, unwritten != 0) {
                with_atomic!(address + self.shadow_offset, size, |word| word.store(!unwritten as _, Release));
            }
            with_atomic!(address, size, |word| word.compare_exchange(old as _, bits as _, AcqRel, Acquire).is_ok())
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the block with this layout.
        unsafe { alloc::dealloc(pointer(self.block), self.layout) }
    }
}
