//! An array of several axes that the body only reads, as one thread has looked it up.

use super::components::Components;
use super::layout::{Layout, copy_for_any, locate};
use core::marker::PhantomData;
use core::ops::Index;

/// It is indexed as its array is, and an index out of bounds names the axis.
///
/// rustc shows its name for a write through a method, such as `u[[j, i]].normalize()`, so that says what to add.
pub struct NotInMapTofrom<'a, L: Layout<K>, const K: usize> {
    storage: *const L::Unit,
    layout: L,
    borrow: PhantomData<&'a L::Element>,
}
copy_for_any!([L: Layout<K>, const K: usize] NotInMapTofrom<'_, L, K>);

// SAFETY: it gives only shared references to elements.
unsafe impl<L: Layout<K, Element: Sync>, const K: usize> Sync for NotInMapTofrom<'_, L, K> {}

impl<L: Layout<K>, const K: usize> NotInMapTofrom<'_, L, K> {
    /// # Safety
    /// The elements of `layout` in `storage` are borrowed for this value's lifetime.
    #[inline(always)]
    pub unsafe fn new(storage: *const L::Unit, layout: L) -> Self {
        Self { storage, layout, borrow: PhantomData }
    }
}

impl<L: Layout<K, Array: Index<I>>, I: Components, const K: usize> Index<I> for NotInMapTofrom<'_, L, K> {
    type Output = L::Element;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &L::Element {
        let offset = self.layout.offset(locate(&self.layout, index));
        // SAFETY: the components lie inside the shape, so the element is borrowed.
        unsafe { &*L::element(self.storage.wrapping_add(offset).cast_mut(), false) }
    }
}
