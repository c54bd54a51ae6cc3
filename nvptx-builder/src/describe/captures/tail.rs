//! Finds the slice that an unsized struct ends in, as in `Arc<str>` and `Path`.

use crate::known::debug_info::Node;
use crate::known::paths;

/// The tags of the types that elements can have, numbers apart.
const TYPES: [&str; 5] = ["structure_type", "union_type", "enumeration_type", "array_type", "pointer_type"];

pub(super) struct Tail<'a> {
    /// The member that is the slice, in the struct itself or in one that it ends in.
    pub member: Node<'a>,
    /// Where the slice starts in the outermost struct.
    pub at: usize,
    /// `None` if the elements have no size.
    pub element: Option<Node<'a>>,
    /// Whether the slice lies in an `UnsafeCell`.
    pub in_cell: bool,
}

impl<'a> Tail<'a> {
    /// `None` if the debug info of the unsized struct `node` shows no slice.
    pub fn of(node: Node<'a>) -> Option<Self> {
        let member = node.elements().last().filter(|last| last.tag() == "member" && last.is_readable())?;
        let base = member.base().filter(|base| node.is_readable() && base.is_readable())?;
        let end = |element| Self { member, at: 0, element, in_cell: false };
        let inner = match base.slice_element() {
            Some(element) => end(Some(element).filter(|element| element.size() > 0)),
            // Where debug info has no slice types, the member has no size, and its type is that of the elements.
            None if member.size() == 0 && base.size() > 0 => end(Some(base)),
            None if member.size() != base.size() => return None,
            None if base.tag() == "structure_type" && base.elements().any(|it| it.tag() == "member") => Self::of(base)?,
            None if base.size() == 0 && (base.class() == "DIBasicType" || TYPES.contains(&base.tag())) => end(None),
            None => return None,
        };
        let in_cell = inner.in_cell || node.path().split('<').next() == Some(paths::UNSAFE_CELL);
        Some(Self { at: member.offset() + inner.at, in_cell, ..inner })
    }
}
