//! Which iteration may touch which element of a written array.
//!
//! The macro's reading of an index only proposes a [`Rule`]. The host checks the rule once, and each access checks
//! its final index against it. A wrong guess is thus a panic and never a race.

mod affine;
mod lattice;
mod shared;
mod view;

pub use affine::{Affine, Indices, shape};
pub use shared::Tags;
pub use view::{Checked, RangeIndex, View};

use crate::binding::Binding;
use crate::geometry::{Extent, Point};
use core::fmt::{self, Display};
use core::ops::Range;

/// The elements that a rule lets a loop reach.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// As `ArrayBinding::touched`.
    pub touched: Range<usize>,
    /// As `ArrayBinding::written`.
    pub written: Range<usize>,
    /// As `ArrayBinding::overwritten`.
    pub overwritten: bool,
    /// As `ArrayBinding::per_turn`.
    pub per_turn: usize,
}

impl Reach {
    /// Any iteration may read or write any of `len` elements.
    #[inline(always)]
    pub(crate) fn whole(len: usize) -> Self {
        Self { touched: 0..len, written: 0..len, overwritten: false, per_turn: 0 }
    }
}

/// Why an array cannot be shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// Two iterations' parts overlap, or the strides do not nest.
    Overlap,
    /// Two written indices move at different rates.
    DifferentStrides,
    /// An offset or a stride is far beyond any array.
    TooLarge,
}

impl Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Overlap => "the parts that different iterations write overlap, or their strides do not nest",
            Self::DifferentStrides => "its written indices have different strides",
            Self::TooLarge => "an offset or a stride of its index is too large",
        })
    }
}

/// A way to share an array out.
///
/// # Safety
/// Once `plan` has succeeded, an element that one iteration is allowed to write, no other is allowed to read or
/// write, and whatever is allowed lies in the [`Reach`]. A bitwise copy can stand in for the value.
pub unsafe trait Rule: Sync {
    /// Whether this is `shared(..)`, whose failures mean something else.
    const SHARED: bool = false;

    /// Checks the rule for an array of `len` elements.
    fn plan(&mut self, extent: Extent, len: usize) -> Result<Reach, Conflict>;

    /// Reports memory of its own.
    #[inline(always)]
    fn bind(&mut self, _name: &'static str, _visit: &mut impl FnMut(Binding)) {}

    /// Whether the iteration `at` may go on with an access.
    ///
    /// # Safety
    /// The rule is planned and bound, and `index` is below `len`.
    unsafe fn allows(&self, at: Point, index: usize, write: bool) -> bool;

    /// A quick test that `allows` holds for all of `range`, which is not empty. `false` says nothing.
    #[inline(always)]
    fn surely_allows(&self, _at: Point, _range: &Range<usize>, _write: bool) -> bool {
        false
    }
}
