//! The description of what a region borrows, which the builder reads from debug info and the runtime copies by.
//!
//! After its `Environment` a kernel takes the *inline bytes*, which hold the small values, and then one address for
//! each [`Array`]. From these it rebuilds the region.
//!
//! A `holder` is the value that a field lies in: 0 is the reference to the region, and `k + 1` is `inline_values[k]`.
//!
//! A *shape* is a text that says where a type's numbers are, so that values can be compared. `docs/record-format.md`
//! defines it.

use core::ops::Range;

/// What a kernel's parameters are made from.
#[derive(Debug)]
pub struct Captures {
    /// The length of the inline bytes.
    pub inline_bytes: usize,
    /// The values in the inline bytes. Each comes after its holder.
    pub inline_values: &'static [InlineValue],
    /// The parameters after the inline bytes.
    pub arrays: &'static [Array],
    /// The `&str`s in the value with which the region leaves early.
    pub exit: &'static [Field],
    /// The shape of each value that a loop gives, by the offset in the region of its `ArrayBinding::pointer_at` or its
    /// `described_at`, or by [`Self::EXIT`].
    pub shapes: &'static [(usize, &'static str)],
    /// What [`Kind`] and [`Type::element`] refer to by index.
    pub types: &'static [Type],
}

impl Captures {
    /// The alignment of the inline bytes, and the least one of an array parameter.
    pub const ALIGN: usize = 16;
    /// The most bytes that a kernel's parameters take together. Every driver accepts this.
    pub const PARAMETER_LIMIT: usize = 4096;
    /// Stands among the [`Self::shapes`] for the value with which the region leaves early.
    pub const EXIT: usize = usize::MAX;
}

/// A value that travels in the inline bytes.
#[derive(Debug)]
pub struct InlineValue {
    /// The value that refers to it.
    pub holder: usize,
    /// Where in the holder that reference is.
    pub at: usize,
    /// Where it is in the inline bytes.
    pub offset: usize,
    /// Its size.
    pub size: usize,
    /// Its type's alignment, which its offset in the inline bytes need not have.
    pub align: usize,
    /// Its type, if a marked block may change it. The kernel then leaves it in `Environment::results`, at `offset`,
    /// with 0 for each pointer that it has not changed.
    pub changed: Option<usize>,
    /// What the user calls it, if it may change.
    pub name: &'static str,
}

/// A pointer that travels as a parameter of its own.
#[derive(Debug)]
pub struct Array {
    /// The field's name, as the user would write it.
    pub name: &'static str,
    /// The value that the field lies in.
    pub holder: usize,
    /// The pointer.
    pub field: Field,
    /// Whether the kernel needs what it points to.
    pub used: bool,
}

/// A type as the deep copy sees it: bytes, some of which are pointers.
#[derive(Debug)]
pub struct Type {
    /// Its size; if it is unsized, where its elements start.
    pub size: usize,
    /// Its alignment.
    pub align: usize,
    /// The pointers in its first `size` bytes.
    pub fields: &'static [Field],
    /// For a slice, or a struct that ends in one, the elements' type.
    pub element: Option<usize>,
    /// A marked block has such a value to itself, and may change it. It then comes home, but for its fields.
    pub is_exclusive: bool,
    /// If it is exclusive, its shape; for a slice, that of its elements.
    pub shape: &'static str,
}

/// A part of a value that is more than plain bytes.
#[derive(Debug)]
pub struct Field {
    /// Its offset.
    pub at: usize,
    /// The bytes that belong with it, such as a `Vec`'s length and capacity. They start at or before `at`.
    pub extent: Range<usize>,
    /// What it is.
    pub kind: Kind,
    /// The enum variants that it lies in, the outermost first.
    pub when: &'static [Variant],
}

/// What a [`Field`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The pointer of a reference, `Box`, `Vec` or `Arc`.
    Pointer {
        /// The type that it points to.
        target: usize,
        /// If that is unsized, the offset of the number of its elements.
        len_at: Option<usize>,
        /// Other pointers may lead to the same value.
        shared: bool,
    },
    /// A `BufferHeader`.
    Buffer {
        /// An element's size.
        element_size: usize,
        /// An element's alignment.
        element_align: usize,
        /// The elements can change behind a shared reference.
        has_cells: bool,
        /// An element's shape, if a marked block may change it.
        shape: &'static str,
    },
    /// The pointer of a strided view, to its element whose components are all 0.
    View(View),
    /// An `OwnedPointer` or `AtomicPointer`.
    WrittenPointer,
    /// A long array, held by value, whose elements have fields. An [`Array`] never has this kind.
    Repeat {
        /// The elements' type.
        element: usize,
        /// How many there are.
        count: usize,
    },
    /// A pointer whose target is not described. Only an unused [`Array`] or a changed [`InlineValue`] has one.
    Unused,
    /// Something that cannot be copied. Only an unused [`Array`] or a changed [`InlineValue`] has one.
    Opaque,
}

/// Elements without pointers, which lie at fixed steps along each axis. What lies between them is not the view's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    /// An element's size.
    pub element_size: usize,
    /// An element's alignment.
    pub element_align: usize,
    /// Where the elements are.
    pub axes: &'static [Axis],
    /// The offset of a second pointer, to the memory that holds the elements. It keeps its distance from the first.
    pub owner_at: Option<usize>,
    /// A marked block has the elements to itself, and may change them.
    pub is_exclusive: bool,
    /// If so, an element's shape.
    pub shape: &'static str,
}

/// One axis of a [`View`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// Its length.
    pub len: Number,
    /// How many elements apart its neighbours lie, as the bits of an `isize`.
    pub stride: Number,
}

/// A length or a stride.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// It is the word at this offset in the value that has the [`Field`].
    At(usize),
    /// It is a part of the type.
    Fixed(usize),
}

/// A test of an enum's tag.
#[derive(Debug)]
pub struct Variant {
    /// The tag's offset.
    pub at: usize,
    /// The tag's size.
    pub size: usize,
    /// What to compare it with.
    pub values: &'static [u128],
    /// Whether the tag must be among `values`, or must not: the variant whose niche holds the tag has no value.
    pub among: bool,
}
