//! Which iteration may touch which element of a written array of several axes.

mod along;
mod by_axis;
mod cut;
mod flat;
mod view;

pub use along::Along;
pub use by_axis::ByAxis;
pub use cut::Cut;
pub use view::{AxesView, CheckedAxes};

use super::{Conflict, Touches};
use crate::array::layout::Layout;
use crate::contract::binding::Binding;
use crate::contract::geometry::{Extent, Point};

/// A way to share out an array of `K` axes.
///
/// # Safety
/// As for [`Rule`](super::Rule), with components for indices and a [`BoxReach`] for its `Reach`.
pub unsafe trait AxesRule<const K: usize>: Sync {
    /// As `Rule::SHARED`.
    const SHARED: bool = false;
    /// As `Rule::HAS_TAGS`.
    const HAS_TAGS: bool = false;
    /// The axis that the innermost loop most likely runs along.
    const FASTEST: usize = 0;

    /// Checks the rule.
    fn plan<L: Layout<K>>(&mut self, extent: Extent, layout: &L) -> Result<BoxReach<K>, Conflict>;

    /// Reports memory of its own.
    #[inline(always)]
    fn bind(&mut self, _name: &'static str, _visit: &mut impl FnMut(Binding)) {}

    /// Whether an iteration may go on with an access.
    ///
    /// # Safety
    /// The rule is bound, and planned for `layout`, inside whose shape the components lie.
    unsafe fn allows<L: Layout<K>>(&self, layout: &L, access: Access<'_, K>) -> bool;

    /// The first and the last components that an iteration owns along each axis.
    fn part<L: Layout<K>>(&self, layout: &L, at: Point) -> [[usize; K]; 2];
}

/// An iteration's use of one element.
#[derive(Clone, Copy)]
pub struct Access<'a, const K: usize> {
    at: Point,
    components: [usize; K],
    write: bool,
    on_gpu: bool,
    /// In an inner loop with tags, what stands for those, and the element's address.
    touches: Option<(&'a Touches, usize)>,
}

/// The elements of a written array that a loop can reach.
#[derive(Clone, Copy)]
pub struct BoxReach<const K: usize> {
    /// It writes from these components,
    start: [usize; K],
    /// up to but not including these, which lie inside the shape or at its end.
    end: [usize; K],
    /// It reads nothing else.
    reads_inside: bool,
    /// Unless the region panics, it assigns all of the box and reads none of it.
    overwritten: bool,
    /// Where the box of the outermost loop's first iteration ends, and how far each next one lies from the last.
    outer_steps: Option<[[usize; K]; 2]>,
}

impl<const K: usize> BoxReach<K> {
    #[inline(always)]
    fn whole(shape: [usize; K]) -> Self {
        Self { start: [0; K], end: shape, reads_inside: true, overwritten: false, outer_steps: None }
    }
}
