//! The place of a single value that a region gives.

use crate::contract::binding::{Binding, ResultBinding};
use crate::contract::geometry::Needs;
use crate::contract::ordered::Homeward;
use core::marker::PhantomData;

/// Where the value goes on the host, and where a kernel leaves it for that.
pub struct ResultPlace<'a, T> {
    /// The exposed address of the place.
    address: usize,
    among_results: Homeward<T>,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: Copy> ResultPlace<'a, T> {
    /// Borrows `place`.
    #[inline(always)]
    pub fn of(place: &'a mut T) -> Self {
        Self {
            address: core::ptr::from_mut(place).expose_provenance(),
            among_results: Homeward::NEW,
            borrow: PhantomData,
        }
    }

    /// As `Sink::lay_out`.
    #[inline]
    pub fn lay_out(&mut self, needs: &mut Needs) {
        self.among_results.offset = needs.reserve_result(size_of::<T>());
    }

    /// What `Sink::bind` reports.
    #[inline(always)]
    pub fn binding(&self) -> Binding {
        let place = core::ptr::with_exposed_provenance_mut(self.address);
        let described_at = &raw const self.among_results as *const u8;
        Binding::Result(ResultBinding { place, offset: self.among_results.offset, size: size_of::<T>(), described_at })
    }

    /// The value in the place.
    ///
    /// # Safety
    /// The place is on this processor.
    #[inline(always)]
    pub unsafe fn load(&self) -> T {
        // SAFETY: the place is borrowed exclusively.
        unsafe { core::ptr::with_exposed_provenance::<T>(self.address).read() }
    }

    /// Stores the value among `results`, or else in the place.
    ///
    /// # Safety
    /// As `Sink::finish`.
    #[inline(always)]
    pub unsafe fn store(&self, value: T, results: Option<*mut u8>) {
        match results {
            // SAFETY: `lay_out` made room there.
            Some(results) => unsafe { store_result(results.add(self.among_results.offset), value) },
            // SAFETY: the place is borrowed exclusively.
            None => unsafe { core::ptr::with_exposed_provenance_mut::<T>(self.address).write(value) },
        }
    }
}

/// # Safety
/// `to` has room for the value, and is aligned to 8.
#[inline(always)]
pub(crate) unsafe fn store_result<T>(to: *mut u8, value: T) {
    // SAFETY: there is room, and only what is aligned is written so.
    unsafe { if align_of::<T>() <= 8 { to.cast::<T>().write(value) } else { to.cast::<T>().write_unaligned(value) } }
}
