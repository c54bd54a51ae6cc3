//! Slices an array by its length alone, since its elements may be on another device.

use core::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use core::slice::SliceIndex;

/// A range that can index a slice.
#[diagnostic::on_unimplemented(message = "slice indices are of type `usize` or ranges of `usize`, not `{Self}`")]
pub trait RangeIndex: RangeBounds<usize> + SliceIndex<[()], Output = [()]> + Sized {
    /// The elements that it names in an array of `len`. It panics as slicing does.
    #[inline(always)]
    #[track_caller]
    fn within(self, len: usize) -> Range<usize> {
        let start = match self.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.wrapping_add(1),
            Bound::Unbounded => 0,
        };
        let count = bounds(len)[self].len();
        start..start.wrapping_add(count)
    }
}

impl RangeIndex for Range<usize> {}
impl RangeIndex for RangeInclusive<usize> {}
impl RangeIndex for RangeFrom<usize> {}
impl RangeIndex for RangeTo<usize> {}
impl RangeIndex for RangeToInclusive<usize> {}
impl RangeIndex for RangeFull {}

/// `len` values that take no memory. Indexing them panics exactly as an array of that length would.
#[inline(always)]
pub(crate) fn bounds(len: usize) -> &'static [()] {
    // SAFETY: any number of zero-sized values lies at any aligned address.
    unsafe { core::slice::from_raw_parts(core::ptr::dangling(), len) }
}
