//! Which iteration may touch which element of a written array.
//!
//! The macro's reading of an index only proposes a [`Rule`]. The host checks the rule once, and each access checks
//! its final index against it. A wrong guess is thus a panic and never a race.

mod affine;
mod axes;
mod lattice;
mod overwritten;
mod refusal;
mod shared;
mod touches;
mod view;

pub use affine::{Affine, Indices, shape};
pub use axes::{Along, AxesView, ByAxis, CheckedAxes, Cut};
pub use overwritten::{Overwritten, OverwrittenItem};
pub use shared::Tags;
pub use touches::Touches;
pub use view::{Checked, View, Within};

use super::Conflict;
use crate::contract::binding::{Binding, Reach};
use crate::contract::geometry::{Extent, Point};
use core::ops::Range;
use refusal::{refuse, refuse_conflict};

/// A way to share an array out.
///
/// # Safety
/// Once `plan` has succeeded, an element that one iteration is allowed to write, no other is allowed to read or
/// write, and whatever is allowed lies in the [`Reach`]. A bitwise copy can stand in for the value.
pub unsafe trait Rule: Sync {
    /// Whether this is `shared(..)`, whose failures mean something else.
    const SHARED: bool = false;
    /// Whether it has tags. An inner loop then asks its [`Touches`] in place of `allows`.
    const HAS_TAGS: bool = false;
    /// Whether an iteration owns just one element.
    const IS_ONE_ELEMENT: bool = false;

    /// A number of the iteration's own, if it has tags.
    #[inline(always)]
    fn number(&self, _at: Point) -> usize {
        0
    }

    /// Checks the rule for an array of `len` elements.
    fn plan(&mut self, extent: Extent, len: usize) -> Result<Reach, Conflict>;

    /// Reports memory of its own.
    #[inline(always)]
    fn bind(&mut self, _name: &'static str, _visit: &mut impl FnMut(Binding)) {}

    /// Whether the iteration `at` may go on with an access.
    ///
    /// # Safety
    /// The rule is planned and bound, and `index` is below `len`.
    unsafe fn allows(&self, at: Point, index: usize, write: bool, on_gpu: bool) -> bool;

    /// A quick test that `allows` holds for all of `range`, which is not empty. `false` says nothing.
    #[inline(always)]
    fn surely_allows(&self, _at: Point, _range: &Range<usize>, _write: bool) -> bool {
        false
    }

    /// The first and the last element that the iteration `at` may own, for a message.
    #[inline(always)]
    fn ends(&self, _at: Point, len: usize) -> [usize; 2] {
        [0, len.wrapping_sub(1)]
    }

    /// Panics for an access that it does not allow.
    #[track_caller]
    fn refuse(&self, at: Point, name: &'static str, len: usize, index: usize, write: bool) -> !;
}
