//! Proposes what each iteration owns where an index has several components, or is a flat one that is cut into tiles.

use super::ownership::{Proposer, Shape};
use crate::analyse::index::{Index, Tile};
use crate::analyse::linear::{Linear, Loops};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use std::collections::BTreeSet;

/// What the written indices have for one axis.
struct Axis<'a> {
    number: usize,
    components: Vec<&'a Linear>,
    loops: Loops,
}

impl<'a> Axis<'a> {
    fn new(number: usize, components: impl Iterator<Item = &'a Linear>) -> Self {
        let mut seen = BTreeSet::new();
        let components: Vec<_> = components.filter(|component| seen.insert(*component)).collect();
        Self { number, loops: components.iter().fold(0, |loops, component| loops | component.loops()), components }
    }

    /// Whether an iteration owns all of it: some component has no loop variable, and is not a position beside others.
    fn is_whole(&self) -> bool {
        self.components.iter().any(|component| component.loops() == 0 && (self.loops != 0 || !component.is_fixed()))
    }

    /// Whether an iteration surely owns the position that `read` has along it.
    fn owns(&self, read: &Index) -> bool {
        self.components.iter().all(|it| it.is_fixed()) && self.components.contains(&&read.0[self.number])
    }
}

impl Proposer<'_> {
    /// The rule for `indices`, which all have the same number of components. `reads` is `None` if some are hidden.
    pub(super) fn by_axis(&self, indices: &[&Index], reads: Option<Vec<&Index>>, assigned: bool) -> TokenStream {
        let count = indices[0].0.len();
        let each = (0..count).map(|number| Axis::new(number, indices.iter().map(|index| &index.0[number])));
        let (mut left, mut axes, mut told): (Vec<_>, _, Loops) =
            (each.filter(|axis| !axis.is_whole()).collect(), Vec::new(), 0);
        // An axis with fewer loops of its own is likelier to tell them apart, and then helps the others to.
        while let Some(next) = (0..left.len()).min_by_key(|&at| (left[at].loops & !told).count_ones()) {
            told |= left[next].loops;
            axes.push(left.remove(next));
        }
        let is_own = |read: &&Index| read.0.len() == count && axes.iter().all(|axis| axis.owns(read));
        let own_reads = reads.is_some_and(|reads| reads.iter().all(is_own));
        let (private, rank, parts) = (self.private(), self.rank(), self.list(&axes, None));
        quote_spanned!(self.span=> #private::ByAxis::<_, #own_reads, #rank, #count>::new(#parts, #assigned))
    }

    /// The rule for flat `indices`, if all are tiles with the same pitches. It may still find that the `row` holds.
    pub(super) fn tiles(&self, indices: &[&Linear], row: &TokenStream) -> Option<TokenStream> {
        let tiles: Vec<_> = indices.iter().map(|index| Tile::of(index)).collect::<Option<_>>()?;
        let Tile { pitches, sides } =
            tiles.first().filter(|first| tiles.iter().all(|it| it.pitches == first.pitches))?;
        let each = (0..sides.len()).rev().map(|number| Axis::new(number, tiles.iter().map(|tile| &tile.sides[number])));
        let (parts, count) = (self.list(&each.collect::<Vec<_>>(), Some(Shape::Row)), sides.len());
        // The first side has no pitch.
        let pitches = self.values([&pitches[0]].into_iter().chain(pitches));
        let (private, rank, source) = (self.private(), self.rank(), self.source);
        Some(quote_spanned!(self.span=> #private::Cut::<_, _, #rank, #count>::new(#parts, #row, &#source, #pitches)))
    }

    fn list(&self, axes: &[Axis], shape: Option<Shape>) -> TokenStream {
        axes.iter().rfold(quote_spanned!(self.span=> ()), |rest, Axis { number, components, loops }| {
            let shape = shape.unwrap_or_else(|| Shape::of(components));
            let (private, rule) = (self.private(), self.along_axis(components, shape));
            // The kernels count loops from the innermost.
            let loops = loops.reverse_bits() >> (Loops::BITS as usize - self.rank());
            quote_spanned!(self.span=> #private::Along::<#number, #loops, _, _>::new(#rule, #rest))
        })
    }
}
