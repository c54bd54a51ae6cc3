//! How a region shows the runtime what it writes, and the types that the builder knows by name.

use super::strided::Gaps;
use core::ops::Range;

/// The address of an array whose elements iterations own.
///
/// The builder makes it a `noalias` kernel parameter, aligned to 16, and refuses a `T` that holds pointers.
/// The runtime matches the parameter with its [`ArrayBinding`] by the address of this value.
#[repr(transparent)]
pub struct OwnedPointer<T>(pub *mut T);

/// As [`OwnedPointer`], but not `noalias`: iterations update the elements atomically.
#[repr(transparent)]
pub struct AtomicPointer<T>(pub *mut T);

/// A value that comes back from the device as plain bytes. The builder refuses a `T` that holds pointers.
#[repr(transparent)]
pub struct PointerFree<T>(pub T);

/// The part of a `Buffer` that a kernel sees. The deep copy finds it by this name, at any depth.
#[repr(C)]
pub struct BufferHeader<T> {
    /// The elements, if `state` is null.
    pub data: *mut T,
    /// How many there are.
    pub len: usize,
    /// On the host, the runtime's record of the copies, if it needs one. On the device, null unless the `Buffer`
    /// is a placeholder.
    pub state: *const (),
    /// On the host, that of its memory once it has some. A marked block gets a number here that tells it apart.
    pub capacity: usize,
}

/// The `state` of a placeholder, which stands in for a `Buffer` while a region writes that.
pub const PLACEHOLDER: *const () = core::ptr::without_provenance(1);

/// Where a written array lives between regions.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// In host memory, at the address that the array's pointer holds.
    Slice,
    /// In the `Buffer` whose header has this exposed address. The region borrows it exclusively while it starts.
    Buffer(usize),
    /// Nowhere: the region needs zeroed memory of its own.
    Zeroed,
    /// The same, for the locks of a reduced array.
    Locks,
    /// Nowhere: a kernel needs memory of its own, with any contents. The CPU gets none.
    Scratch,
}

/// An array that a region writes.
#[derive(Clone, Debug)]
pub struct ArrayBinding {
    /// The array's name, as the user wrote it.
    pub name: &'static str,
    /// Where its [`OwnedPointer`] or [`AtomicPointer`] is, which must point to element 0 when the region runs.
    pub pointer_at: *mut *mut u8,
    /// Where its elements are.
    pub home: Home,
    /// The number of elements.
    pub len: usize,
    /// An element's size.
    pub size: usize,
    /// An element's alignment.
    pub align: usize,
    /// The elements that the region can read or write.
    pub touched: Range<usize>,
    /// The elements that it can write: a part of `touched`.
    pub written: Range<usize>,
    /// Unless the region panics, it assigns all of `touched` and reads none of it.
    pub overwritten: bool,
    /// Unless this is 0, the outermost loop's first iteration touches only the first so many of `touched`, its second
    /// only the next so many, and so on; and `written` is all of `touched`.
    pub outer_stride: usize,
    /// It is updated atomically, which needs device memory.
    pub atomic: bool,
    /// Which of the `len` are elements, if not all are. Its home is then a slice, and its `outer_stride` 0.
    pub gaps: Option<Gaps>,
}

/// The elements of a written array that a loop can reach.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// As [`ArrayBinding::touched`].
    pub touched: Range<usize>,
    /// As [`ArrayBinding::written`].
    pub written: Range<usize>,
    /// As [`ArrayBinding::overwritten`].
    pub overwritten: bool,
    /// As [`ArrayBinding::outer_stride`].
    pub outer_stride: usize,
}

impl Reach {
    /// Any iteration may read or write any of `len` elements.
    #[inline(always)]
    pub(crate) fn whole(len: usize) -> Self {
        Self { touched: 0..len, written: 0..len, overwritten: false, outer_stride: 0 }
    }
}

/// A single value that a region reduces into.
#[derive(Clone, Copy, Debug)]
pub struct ResultBinding {
    /// Where the new value goes, if the region ends without a panic.
    pub place: *mut u8,
    /// Where the new value is in `Environment::results`.
    pub offset: usize,
    /// Its size.
    pub size: usize,
    /// The field of the region from which the builder knows its type.
    pub described_at: *const u8,
}

/// Something that a region writes.
#[derive(Clone, Debug)]
pub enum Binding {
    /// See [`ArrayBinding`].
    Array(ArrayBinding),
    /// See [`ResultBinding`].
    Result(ResultBinding),
}
