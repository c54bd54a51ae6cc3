//! Strided views. A copy keeps the host's strides, which a program can see, so it takes the memory of the view's hull.

use super::field::read;
use super::{DeepCopy, Footprint, Placer, Pointer, Target, Way, is_large};
use offload_kernels::contract::captures::{Captures, Number, View};
use std::mem::MaybeUninit;

/// The elements of a live view.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Elements {
    /// Where the hull starts.
    pub host: *const u8,
    pub footprint: Footprint,
    pub element_size: usize,
    /// What the copy of the element at `Footprint::first` is aligned to.
    pub align: usize,
    /// A marked block may change them. They then come home if it succeeds.
    pub is_exclusive: bool,
}

impl Elements {
    /// How far past a multiple of `align` the hull's copy must start.
    pub fn phase(&self) -> usize {
        self.footprint.first().wrapping_neg() % self.align
    }
}

impl DeepCopy {
    /// Copies a view's elements, unless they have a copy already, and gives the place of the first.
    ///
    /// # Safety
    /// The value at `holder` has such a view, whose pointer lies at `at`.
    pub(super) unsafe fn place_view<P: Placer>(
        &mut self,
        View { element_size, element_align, axes, is_exclusive, shape, .. }: View,
        holder: *const u8,
        at: usize,
        Way { name, is_parameter, .. }: Way,
        placer: &mut P,
    ) -> Result<Target, P::Error> {
        let value = |number| match number {
            Number::Fixed(value) => value,
            // SAFETY: the holder has a word there.
            Number::At(at) => unsafe { read(holder, at) },
        };
        let axes = axes.iter().map(|axis| (value(axis.len), value(axis.stride).cast_signed()));
        let Some(footprint) = Footprint::new(element_size, axes) else { return Ok(Target::Apart(Pointer::DANGLING)) };
        let (first, bytes) = (footprint.first(), footprint.hull());
        // SAFETY: the holder has a pointer there.
        let host = unsafe { read::<*const u8>(holder, at) }.wrapping_sub(first);
        let align = element_align.max(Captures::ALIGN);
        let elements = Elements { host, footprint, element_size, align, is_exclusive };
        if let Some(&target) = self.views.get(&elements) {
            return Ok(target);
        }
        let start = if is_large(bytes, is_parameter) {
            // SAFETY: the region borrows the view.
            Target::Apart(unsafe { placer.view(&elements, shape, name) }?)
        } else {
            // SAFETY: the view is live.
            unsafe { self.pack_view(&elements, shape, name) }
        };
        self.views.insert(elements, start.offset(first));
        Ok(start.offset(first))
    }

    /// Appends a view's hull to the packed bytes.
    ///
    /// # Safety
    /// The view is live.
    unsafe fn pack_view(&mut self, elements: &Elements, shape: &'static str, name: &'static str) -> Target {
        let Elements { host, footprint, align, .. } = elements;
        let offset = self.packed.len().next_multiple_of(*align) + elements.phase();
        self.packed_align = self.packed_align.max(*align);
        self.packed.resize(offset + footprint.hull(), MaybeUninit::new(0));
        // SAFETY: the elements are readable, and the packed bytes now have room for the hull.
        unsafe { footprint.copy(*host, self.packed.as_mut_ptr().add(offset).cast(), footprint.hull()) };
        if elements.is_exclusive {
            self.changes.add_view(elements.clone(), offset, shape, name);
        }
        Target::Packed(offset)
    }
}
