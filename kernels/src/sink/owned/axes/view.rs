//! What stands for a written array of several axes inside the body: indexing that checks bounds and ownership.

use super::{Access, AxesRule, BoxReach};
use crate::array::borrows::Borrows;
use crate::array::components::{Chain, Components, check_bounds, each_axis};
use crate::array::layout::{Layout, count, locate};
use crate::array::shaped::Shaped;
use crate::array::written::{Label, Name, Written};
use crate::contract::binding::{ArrayBinding, Binding, Reach};
use crate::contract::geometry::{Extent, Point};
use crate::sink::owned::overwritten::Assign;
use crate::sink::owned::{Touches, Within, refuse, refuse_conflict};
use crate::sink::{Block, Lend, Refusal, Sink};
use core::ops::{Index, IndexMut};

/// A written array of `K` axes with its rule.
pub struct CheckedAxes<'a, B, N, L: Layout<K>, R, const K: usize> {
    array: Shaped<'a, B, N, L, K>,
    rule: R,
    reach: Reach,
}

impl<'a, B, N, L: Layout<K>, const K: usize> Shaped<'a, B, N, L, K> {
    /// Shares it out by `rule`.
    #[inline(always)]
    pub fn shared_by<R: AxesRule<K>>(self, rule: R) -> CheckedAxes<'a, B, N, L, R, K> {
        CheckedAxes { array: self, rule, reach: Reach::default() }
    }

    /// The runs of the storage that hold what a loop reaches.
    #[inline(always)]
    fn in_storage(&self, BoxReach { start, end, reads_inside, overwritten, outer_steps }: BoxReach<K>) -> Reach {
        let (layout, shape) = (&self.layout, self.layout.shape());
        let elements = |end: [usize; K]| count::<K>(each_axis(|axis| end[axis].saturating_sub(start[axis])));
        let span = |end: [usize; K]| match elements(end) {
            0 => 0..0,
            _ => layout.span(start, each_axis(|axis| end[axis].wrapping_sub(1))),
        };
        let (written, has_gaps) = (span(end), layout.gaps().is_some());
        let is_solid =
            elements(end).wrapping_mul(size_of::<L::Element>()) == written.len().wrapping_mul(size_of::<L::Stored>());
        let outer_stride =
            outer_steps.filter(|_| !has_gaps && layout.is_ascending()).map_or(0, |[first_end, steps]| {
                let next = each_axis(|axis| start[axis].saturating_add(steps[axis]));
                let is_inside = (0..K).all(|axis| next[axis] < shape[axis]) && elements(first_end) > 0;
                let stride = layout.span(next, next).start.wrapping_sub(written.start);
                if is_inside && span(first_end).len() <= stride { stride } else { 0 }
            });
        Reach {
            touched: if reads_inside { written.clone() } else { 0..self.storage.len },
            overwritten: overwritten && (is_solid || (has_gaps && elements(end) == count(shape))),
            written,
            outer_stride,
        }
    }
}

impl<'i, B, N, L: Layout<K>, R, const K: usize> Lend<'i> for CheckedAxes<'_, B, N, L, R, K> {
    type Item = AxesView<'i, N, L, R, K>;
}

// SAFETY: every access through a view passes the rule, and the layout keeps the elements apart.
unsafe impl<B: Borrows, N: Name, L, R: AxesRule<K>, const K: usize> Sink for CheckedAxes<'_, B, N, L, R, K>
where
    L: Layout<K, Stored: Send + Sync>,
{
    type Borrows = B;
    type Partial = ();
    const HAS_TAGS: bool = R::HAS_TAGS;

    #[inline(always)]
    fn plan(&mut self, extent: Extent) -> Result<(), Refusal> {
        let name = self.array.storage.name.text();
        let reach = self.rule.plan(extent, &self.array.layout).map_err(|conflict| (name, conflict))?;
        self.reach = self.array.in_storage(reach);
        Ok(())
    }

    #[inline(always)]
    fn bind(&mut self, visit: &mut impl FnMut(Binding)) {
        let Shaped { storage, layout, .. } = &mut self.array;
        visit(Binding::Array(ArrayBinding { gaps: layout.gaps(), ..storage.binding(self.reach.clone()) }));
        self.rule.bind(storage.name.text(), visit);
    }

    #[inline(always)]
    fn start(&self) {}

    #[inline(always)]
    unsafe fn item<'i>(&'i self, at: Point, _: &mut (), block: Block<'i>) -> AxesView<'i, N, L, R, K> {
        let (&Shaped { ref storage, layout, len }, Block { touches, on_gpu, .. }) = (&self.array, block);
        let (data, stored, name) = (storage.element(0), storage.len, storage.name);
        AxesView { data, stored, layout, len, name, rule: &self.rule, at, touches, on_gpu }
    }
}

/// One iteration's access to a written array of `K` axes.
pub struct AxesView<'i, N, L: Layout<K>, R, const K: usize> {
    data: *mut L::Stored,
    /// The length of the storage.
    stored: usize,
    layout: L,
    len: usize,
    name: N,
    rule: &'i R,
    at: Point,
    touches: Option<&'i Touches>,
    on_gpu: bool,
}

// SAFETY: a shared reference to a view gives only shared references to elements.
unsafe impl<N: Sync, L: Layout<K, Stored: Sync>, R: Sync, const K: usize> Sync for AxesView<'_, N, L, R, K> {}

impl<N: Label, L: Layout<K>, R: AxesRule<K>, const K: usize> AxesView<'_, N, L, R, K> {
    /// What the array's own `len` gives.
    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "the body cannot ask that")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// As `View::offload_write`.
    #[inline(always)]
    pub fn offload_write(&mut self, _name: impl Label) -> Shaped<'_, &mut (), Within<'_, Self>, L, K> {
        // SAFETY: the view is borrowed exclusively, and the name allows only what that does.
        unsafe { Shaped::new(Written::at(self.data, self.stored, Within(self)), self.layout) }
    }

    /// Where an element starts. It panics unless the rule allows this iteration the access.
    ///
    /// # Safety
    /// The components lie inside the shape.
    #[inline(always)]
    #[track_caller]
    unsafe fn claim(&self, components: [usize; K], write: bool) -> *mut L::Unit {
        let Self { at, on_gpu, layout, .. } = *self;
        let unit = self.data.cast::<L::Unit>().wrapping_add(layout.offset(components));
        let touches = self.touches.map(|touches| (touches, unit.addr()));
        // SAFETY: the components lie inside the shape, and a view is made only from a planned and bound rule.
        let allowed = unsafe {
            self.name.claim_components(&components, write);
            self.rule.allows(&layout, Access { at, components, write, on_gpu, touches })
        };
        // As in `View::is_refused`.
        let moved = components[R::FASTEST].wrapping_add(if allowed { 0 } else { 1 << (usize::BITS - 1) });
        if if on_gpu || R::SHARED { !allowed } else { moved >= layout.shape()[R::FASTEST] } {
            self.refuse(components, write)
        }
        unit
    }

    #[cold]
    #[inline(always)]
    #[track_caller]
    fn refuse(&self, components: [usize; K], write: bool) -> ! {
        let name = self.name.text();
        if const { R::SHARED } {
            refuse_conflict!(name, "{:?}", components)
        }
        let [first, last] = self.rule.part(&self.layout, self.at);
        refuse!(write, name, "{:?}", components, "no component below {:?} or above {:?}", first, last)
    }
}

impl<N: Label, L: Layout<K>, R: AxesRule<K>, const K: usize> Label for Within<'_, AxesView<'_, N, L, R, K>> {
    #[inline(always)]
    fn text(&self) -> &'static str {
        self.0.name.text()
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn claim_components(&self, components: &[usize], write: bool) {
        // SAFETY: the inner loop's array starts with the view's axes.
        unsafe { self.0.claim(each_axis(|axis| components[axis]), write) };
    }
}

/// What an index of the user's array gives: an element `E`, or a row of them.
#[diagnostic::on_unimplemented(message = "this index gives a `{Self}`, but the array's storage holds `{E}`")]
pub trait Piece<E> {
    /// Checks the access, and panics if it is not allowed.
    fn locate<N: Label, L: Layout<K, Element = E>, R: AxesRule<K>, const K: usize>(
        view: &AxesView<'_, N, L, R, K>,
        index: impl Components,
        write: bool,
    ) -> *mut Self;
}

impl<E> Piece<E> for E {
    #[inline(always)]
    #[track_caller]
    fn locate<N: Label, L: Layout<K, Element = E>, R: AxesRule<K>, const K: usize>(
        view: &AxesView<'_, N, L, R, K>,
        index: impl Components,
        write: bool,
    ) -> *mut E {
        // SAFETY: `locate` has checked the components, and `claim` the access.
        unsafe { L::element(view.claim(locate(&view.layout, index), write), write) }
    }
}

impl<E> Piece<E> for [E] {
    #[inline(always)]
    #[track_caller]
    fn locate<N: Label, L: Layout<K, Element = E>, R: AxesRule<K>, const K: usize>(
        view: &AxesView<'_, N, L, R, K>,
        index: impl Components,
        write: bool,
    ) -> *mut [E] {
        let row = Row::<_, K>::of(index);
        let (shape, layout) = (view.layout.shape(), &view.layout);
        let len = shape[K - 1];
        check_bounds::<K>(row.at(0), each_axis(|axis| if axis < K - 1 { shape[axis] } else { 1 }));
        let start = layout.offset(row.at(0));
        let is_solid = len <= 1 || layout.offset(row.at(1)) == start.wrapping_add(1);
        assert!(is_solid, "`{}` is indexed by rows, so its last stride must be 1", view.name.text());
        for column in 0..len {
            // SAFETY: the row lies inside the shape.
            unsafe { view.claim(row.at(column), write) };
        }
        let first =
            if len == 0 { core::ptr::dangling_mut() } else { view.data.cast::<L::Unit>().wrapping_add(start).cast() };
        core::ptr::slice_from_raw_parts_mut(first, len)
    }
}

/// All components of an array of `K` axes but the last.
struct Row<I, const K: usize>(I);

impl<I: Components, const K: usize> Row<I, K> {
    #[inline(always)]
    fn of(index: I) -> Self {
        const { assert!(I::COUNT + 1 == K, "an index that gives a row needs a component for each other axis") };
        Self(index)
    }

    #[inline(always)]
    fn at(&self, column: usize) -> [usize; K] {
        Chain(self.0, [column]).components()
    }
}

impl<N: Label, L: Layout<K>, R: AxesRule<K>, I: Components, const K: usize> Index<I> for AxesView<'_, N, L, R, K>
where
    L::Array: Index<I, Output: Piece<L::Element>>,
{
    type Output = <L::Array as Index<I>>::Output;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &Self::Output {
        // SAFETY: no other iteration writes what the rule lets this one read, and `&self` keeps this one from it.
        unsafe { &*Piece::locate(self, index, false) }
    }
}

impl<N: Label, L: Layout<K>, R: AxesRule<K>, I: Components, const K: usize> IndexMut<I> for AxesView<'_, N, L, R, K>
where
    L::Array: IndexMut<I, Output: Piece<L::Element>>,
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut Self::Output {
        // SAFETY: no other iteration touches what the rule lets this one write, and `&mut self` is exclusive.
        unsafe { &mut *Piece::locate(self, index, true) }
    }
}

impl<N: Label, L: Layout<K>, R: AxesRule<K>, I: Components, const LATER: usize, const K: usize> Index<Chain<I, LATER>>
    for AxesView<'_, N, L, R, K>
where
    L::Array: Index<I>,
{
    type Output = L::Element;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: Chain<I, LATER>) -> &L::Element {
        // SAFETY: no other iteration writes what the rule lets this one read, and `&self` keeps this one from it.
        unsafe { &*<L::Element>::locate(self, index.components::<K>(), false) }
    }
}

impl<N: Label, L: Layout<K>, R: AxesRule<K>, I: Components, const LATER: usize, const K: usize>
    IndexMut<Chain<I, LATER>> for AxesView<'_, N, L, R, K>
where
    L::Array: IndexMut<I>,
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: Chain<I, LATER>) -> &mut L::Element {
        // SAFETY: no other iteration touches what the rule lets this one write, and `&mut self` is exclusive.
        unsafe { &mut *<L::Element>::locate(self, index.components::<K>(), true) }
    }
}

impl<N, L: Layout<K>, R, I, const K: usize> Assign<I> for AxesView<'_, N, L, R, K>
where
    Self: IndexMut<I>,
{
    type Element = <Self as Index<I>>::Output;

    /// An upload is skipped only where an iteration owns one element, so no other can be meant.
    #[inline(always)]
    #[track_caller]
    fn assign(&mut self, _number: usize, index: I) -> &mut Self::Element {
        &mut self[index]
    }
}
