//! Finds the part of each written array that a chunk has to itself.
//!
//! The loop gets each such part as a `&mut` parameter, which tells the optimiser that a write to the array changes
//! nothing else. It can then load a borrowed scalar, or a `Vec`'s address and length, once, and vectorise.

use offload_kernels::contract::binding::{ArrayBinding, Binding};
use offload_kernels::region::Region;
use offload_kernels::sink::Sink;
use offload_kernels::source::Source;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

/// The bytes of a chunk's part of an array.
pub(super) type NoAliasHint = [MaybeUninit<u8>];

/// A chunk's parts of the first few arrays whose elements iterations own, in the order in which the region binds
/// them. The rest are empty.
pub(super) struct Hints {
    pub parts: [*mut NoAliasHint; Self::MOST],
    /// How many bytes into its array each part starts.
    pub starts: [usize; Self::MOST],
}

impl Hints {
    pub const MOST: usize = 6;
}

/// How the iterations of the outermost loop share those arrays out.
pub(super) struct Division {
    arrays: SmallVec<[Divided; Hints::MOST]>,
    /// The iterations in one of the outermost loop.
    inner: usize,
}

// SAFETY: the addresses are those in a `Region`, which is `Sync`.
unsafe impl Sync for Division {}

/// An array of which each outer iteration touches only the next `stride` of the `touched` bytes.
struct Divided {
    first_element: *mut u8,
    touched: Range<usize>,
    stride: usize,
}

impl Division {
    /// `None` unless the loop goes forwards through each of the arrays, and touches only what it owns.
    #[inline]
    pub fn of<S: Source, W: Sink, F>(region: &mut Region<S, W, F>) -> Option<Self> {
        let inner = region.source.extent().0[..S::RANK - 1].iter().product();
        let (mut arrays, mut is_in_order) = (SmallVec::new(), true);
        region.bind(&mut |binding| {
            if let (Some(pointer_at), Binding::Array(array)) = (owned_pointer(&binding), &binding)
                && arrays.len() < Hints::MOST
            {
                let &ArrayBinding { ref touched, size, outer_stride, .. } = array;
                // SAFETY: it is a field of the region.
                let first_element = unsafe { *pointer_at };
                let (touched, stride) = (touched.start * size..touched.end * size, outer_stride.saturating_mul(size));
                arrays.push(Divided { first_element, touched, stride });
                is_in_order &= outer_stride > 0;
            }
        });
        is_in_order.then_some(Self { arrays, inner })
    }

    /// `None` if the iterations share an outer one with others.
    #[inline]
    pub fn hints(&self, iterations: &Range<usize>) -> Option<Hints> {
        let whole = |count: usize| {
            if self.inner == 1 { Some(count) } else { count.is_multiple_of(self.inner).then(|| count / self.inner) }
        };
        let outer = [whole(iterations.start)?, whole(iterations.end)?];
        let mut hints = Hints { parts: [ptr::slice_from_raw_parts_mut(ptr::dangling_mut(), 0); _], starts: [0; _] };
        for (k, Divided { first_element, touched, stride }) in self.arrays.iter().enumerate() {
            let [start, end] =
                outer.map(|count| touched.start.saturating_add(count.saturating_mul(*stride)).min(touched.end));
            hints.parts[k] = ptr::slice_from_raw_parts_mut(first_element.wrapping_add(start).cast(), end - start);
            hints.starts[k] = start;
        }
        Some(hints)
    }
}

/// Where the pointer of an array is, if iterations own its elements.
#[inline(always)]
pub(super) fn owned_pointer(binding: &Binding) -> Option<*mut *mut u8> {
    match binding {
        Binding::Array(array) if !array.atomic => Some(array.pointer_at),
        _ => None,
    }
}
