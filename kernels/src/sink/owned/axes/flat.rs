//! A rule for one index, on an array of several axes: `shared`, a single axis, whole rows, or nalgebra's `m[k]`.

use super::{Access, AxesRule, BoxReach};
use crate::array::components::{each_axis, position};
use crate::array::layout::{Layout, count};
use crate::contract::binding::Binding;
use crate::contract::geometry::{Extent, Point};
use crate::sink::Conflict;
use crate::sink::owned::Rule;

/// Whether the rule's index is the first component. If not, it numbers all the elements.
#[inline(always)]
fn is_along_first<R: Rule, L: Layout<K>, const K: usize>() -> bool {
    !R::SHARED && !L::counts_by_columns()
}

#[inline(always)]
fn reversed<const K: usize>(values: [usize; K]) -> [usize; K] {
    each_axis(|axis| values[K - 1 - axis])
}

// SAFETY: each element has one index, which is below the length that the rule is planned for.
unsafe impl<R: Rule, const K: usize> AxesRule<K> for R {
    const SHARED: bool = <R as Rule>::SHARED;
    const HAS_TAGS: bool = <R as Rule>::HAS_TAGS;

    #[inline]
    fn plan<L: Layout<K>>(&mut self, extent: Extent, layout: &L) -> Result<BoxReach<K>, Conflict> {
        let shape = layout.shape();
        if !is_along_first::<R, L, K>() {
            return Rule::plan(self, extent, count(shape)).map(|_| BoxReach::whole(shape));
        }
        let reach = Rule::plan(self, extent, shape[0])?;
        let with_first = |first, others: [usize; K]| each_axis(|axis| if axis == 0 { first } else { others[axis] });
        let first_end = reach.written.start.saturating_add(reach.outer_stride).min(shape[0]);
        Ok(BoxReach {
            start: with_first(reach.written.start, [0; K]),
            end: with_first(reach.written.end, shape),
            reads_inside: reach.touched == reach.written,
            overwritten: reach.overwritten && R::IS_ONE_ELEMENT && count(shape) == shape[0],
            outer_steps: (reach.outer_stride > 0)
                .then(|| [with_first(first_end, shape), with_first(reach.outer_stride, [0; K])]),
        })
    }

    #[inline(always)]
    fn bind(&mut self, name: &'static str, visit: &mut impl FnMut(Binding)) {
        Rule::bind(self, name, visit);
    }

    #[inline(always)]
    unsafe fn allows<L: Layout<K>>(&self, layout: &L, access: Access<'_, K>) -> bool {
        let Access { at, components, write, on_gpu, touches } = access;
        if let Some((touches, address)) = touches.filter(|_| <R as Rule>::HAS_TAGS) {
            return size_of::<L::Element>() == 0 || touches.admit(address, self.number(at), write, on_gpu);
        }
        let index = match is_along_first::<R, L, K>() {
            true => components[0],
            false if L::TAKES_ONE => position(reversed(components), reversed(layout.shape())),
            false => position(components, layout.shape()),
        };
        // SAFETY: the rule is planned and bound, for a length that `index` is below.
        unsafe { Rule::allows(self, at, index, write, on_gpu) }
    }

    #[inline(always)]
    fn part<L: Layout<K>>(&self, layout: &L, at: Point) -> [[usize; K]; 2] {
        let (shape, rows) = (layout.shape(), layout.shape()[0].max(1));
        if is_along_first::<R, L, K>() {
            let [first, last] = self.ends(at, shape[0]);
            let last = each_axis(|axis| if axis == 0 { last } else { shape[axis].wrapping_sub(1) });
            return [each_axis(|axis| if axis == 0 { first } else { 0 }), last];
        }
        let [first, last] = self.ends(at, count(shape));
        let components = |index: usize| each_axis(|axis| if axis == 0 { index % rows } else { index / rows });
        [components(first), components(last)]
    }
}
