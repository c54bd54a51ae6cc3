//! Types as the copy sees them: the builder's own form of what `offload_kernels::contract::captures` embeds.

use super::shape::Shape;
use offload_kernels::contract::captures::Axis;

/// Bytes, some of which are pointers.
#[derive(Clone, Default)]
pub(super) struct Type {
    pub name: String,
    /// If it is unsized, where its elements start.
    pub size: usize,
    pub align: usize,
    pub fields: Vec<Field>,
    /// Some of the bytes that are initialised in every value: those of numbers and lengths outside enums and unions.
    pub numbers: Vec<std::ops::Range<usize>>,
    /// Those of each array in it that has axes.
    pub strides: Vec<Strides>,
    /// For a slice, or a struct that ends in one, the elements' type.
    pub element: Option<usize>,
    /// A marked block has such a value to itself.
    pub is_exclusive: bool,
    /// Only a type that a marked block may change has one. A slice has its elements'.
    pub shape: Shape,
    /// The types of the values that it has a kernel send home as bytes, each with whether the region leaves with it.
    pub homeward: Vec<(usize, bool)>,
}

/// The strides of one array that may turn out to be 1 at a launch.
#[derive(Clone, Default, Hash)]
pub struct Strides {
    /// Where they are, by axis. There are none if the type says which axis is contiguous.
    pub offsets: Vec<usize>,
    /// The array's code may put constants from its type in the place of some, which it then never reads.
    pub may_be_fixed: bool,
}

#[derive(Clone)]
pub(super) struct Field {
    pub at: usize,
    /// The bytes that belong with it, such as a `Vec`'s length and capacity.
    pub extent: std::ops::Range<usize>,
    pub kind: Kind,
    /// The field exists only while the enums around it are in these variants.
    pub when: Vec<Variant>,
    /// How the user gets here from the value, such as `.grid.cells`.
    pub path: String,
    /// It is a `&str`.
    pub is_text: bool,
}

/// Each `target` and `element` is the index of a [`Type`].
#[derive(Clone)]
pub(super) enum Kind {
    Pointer { target: usize, len_at: Option<usize>, ownership: Ownership },
    Buffer { element: usize, is_exclusive: bool },
    View { element: usize, axes: Vec<Axis>, owner_at: Option<usize>, is_exclusive: bool },
    WrittenPointer { element: usize, atomic: bool },
    Repeat { element: usize, count: usize },
    Opaque(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ownership {
    Owned,
    Borrowed,
    Counted,
}

/// A condition on an enum: that its tag, the `size` bytes at `at`, is or is not `among` the `values`.
#[derive(Clone)]
pub(super) struct Variant {
    pub at: usize,
    pub size: usize,
    pub values: Vec<u128>,
    pub among: bool,
}

/// Bytes that must not reach the device.
#[derive(Clone)]
pub(super) struct Obstacle {
    pub size: usize,
    pub cause: Cause,
    /// The standard library's type that they lie in, such as `HashMap`.
    pub owner: Option<String>,
}

#[derive(Clone)]
pub(super) enum Cause {
    RawPointer,
    Function,
    Dyn,
    /// An `UnsafeCell`: a write to the copy would be lost.
    Cell {
        pointers: bool,
    },
    /// A union with a pointer or a cell in it.
    Union,
    /// The value of a reduction, by its type's name, with a pointer or a cell in it. It would come home as it is.
    Reduced(String),
    /// The pointer of a container that cannot be followed, with the reason and the remedy.
    Container(String),
    /// A type, by name, whose debug info does not say enough.
    Unknown(String),
}

impl Obstacle {
    pub fn is_plain_cell(&self) -> bool {
        matches!(self.cause, Cause::Cell { pointers: false })
    }

    /// Whether a kernel could write these bytes through a shared reference.
    pub fn may_be_written(&self) -> bool {
        matches!(self.cause, Cause::Cell { .. } | Cause::Union | Cause::Unknown(_))
    }
}

impl Kind {
    /// The type that a copy goes on to.
    pub fn leads_to(&self) -> Option<usize> {
        match *self {
            Self::Pointer { target: next, .. } | Self::Repeat { element: next, .. } => Some(next),
            Self::Buffer { .. } | Self::View { .. } | Self::WrittenPointer { .. } | Self::Opaque(_) => None,
        }
    }
}
