//! What cannot be copied, and what to tell the user about it.

use super::types::{Cause, Field, Kind, Obstacle, Type};
use std::collections::VecDeque;

impl Obstacle {
    /// The reason and the remedy.
    fn explain(&self) -> String {
        let owner = self.owner.as_deref().filter(|owner| !["NonNull", "UnsafeCell", "Box"].contains(owner));
        let is = |what: &str| owner.map_or(format!("it is {what}"), |owner| format!("its `{owner}` holds {what}"));
        match (&self.cause, owner.unwrap_or("")) {
            (Cause::Cell { .. }, owner) if owner.starts_with("Atomic") => {
                "it is atomic, and updates of the copy would be lost. Name it in an `atomic(...)` clause, or load its \
                 value before the loop"
                    .into()
            }
            (Cause::Cell { .. }, _) => format!(
                "{}, and a change to the copy would be lost. Take a reference to the value inside it before the loop, \
                 or collect results with `reduction(...)`",
                is("a value that can change behind a shared reference")
            ),
            (Cause::RawPointer, "Weak") => "it is a `Weak` pointer. Upgrade it before the loop, or use an index".into(),
            (Cause::RawPointer | Cause::Union, _) if owner.is_some() => format!(
                "{}, so the extent of its data is unknown. Put the data in a `Vec` or a slice before the loop",
                is("raw pointers")
            ),
            (Cause::RawPointer, _) => {
                "it is a raw pointer, so the extent of its data is unknown. Use a reference or a slice".into()
            }
            (Cause::Function, _) => format!(
                "{}, which points to the host's code. Use a generic `impl Fn` or an enum, or name the function inside \
                 the loop",
                is("a `fn` pointer")
            ),
            (Cause::Dyn, _) => format!(
                "{}, whose methods are the host's code. Use a generic type or an enum, or make the `dyn` inside the \
                 loop",
                is("a `dyn` pointer")
            ),
            (Cause::Union, _) => {
                "it is a union, and nothing tells whether its pointer or cell is the live member. Use an enum".into()
            }
            (Cause::Reduced(name), _) => {
                format!("its type `{name}` holds a pointer. Reduce a plain value instead, such as an index")
            }
            (Cause::Container(reason), _) => reason.clone(),
            (Cause::Unknown(name), _) => format!(
                "the layout of its type `{name}` is not understood. Take out what the loop needs before it starts"
            ),
        }
    }
}

/// A path from the region as the user writes it, if it starts at a variable. The loop's sources lie in tuples.
pub(super) fn expression(path: &str) -> Option<&str> {
    path.strip_prefix('.').filter(|path| !path.starts_with(|first: char| first.is_ascii_digit()))
}

/// A path as it stands in a message.
fn subject(path: &str) -> String {
    let inside = path.find(|c: char| c == '[' || c.is_alphabetic()).map_or("", |start| &path[start..]);
    expression(path).map_or_else(|| format!("the loop's source{}", detail(inside)), |path| format!("`{path}`"))
}

fn detail(path: &str) -> String {
    if path.is_empty() { String::new() } else { format!(" (at `{path}`)") }
}

/// Why a kernel must not use `field`, whose `path` starts at the region: the nearest obstacle at or behind it.
pub(super) fn refusal(types: &[Type], field: &Field) -> Option<String> {
    let mut seen = vec![false; types.len()];
    let mut queue = VecDeque::from([(field, field.path.clone())]);
    while let Some((next, mut path)) = queue.pop_front() {
        if let Some(mut message) = own_refusal(types, &next.kind, &path) {
            if path != field.path && expression(&field.path).is_some() {
                message += &format!(". The region uses {}, which is copied whole", subject(&field.path));
            }
            return Some(message);
        }
        if let Kind::Repeat { .. } = next.kind {
            path += "[_]";
        }
        let mut target = next.kind.leads_to();
        while let Some(index) = target.filter(|&index| !std::mem::replace(&mut seen[index], true)) {
            queue.extend(types[index].fields.iter().map(|inner| (inner, format!("{path}{}", inner.path))));
            target = types[index].element;
            path += "[_]";
        }
    }
    None
}

fn own_refusal(types: &[Type], kind: &Kind, path: &str) -> Option<String> {
    let (element, atomic, what) = match *kind {
        Kind::Pointer { .. } | Kind::Repeat { .. } => return None,
        Kind::Opaque(ref obstacle) => {
            let subject =
                if let Cause::Reduced(_) = obstacle.cause { "a reduction's value".into() } else { subject(path) };
            return Some(format!("{subject} cannot be copied to the GPU: {}", obstacle.explain()));
        }
        Kind::Buffer { element, is_exclusive } => {
            (&types[element], is_exclusive, format!("the `Buffer` {}", subject(path)))
        }
        Kind::View { element, .. } => (&types[element], false, format!("the array {}", subject(path))),
        Kind::WrittenPointer { element, atomic } => (&types[element], atomic, "an array that the region writes".into()),
    };
    let is_cell = |field: &Field| matches!(&field.kind, Kind::Opaque(obstacle) if obstacle.is_plain_cell());
    let name = &element.name;
    if let Some(pointer) = element.fields.iter().find(|field| !is_cell(field)) {
        Some(format!(
            "{what} has elements of type `{name}`, which hold a pointer{}. Its bytes move between host and GPU as they \
             are, so store an index or a fixed-size array instead",
            detail(&pointer.path)
        ))
    } else {
        element.fields.first().filter(|_| !atomic).map(|cell| {
            format!(
                "{what} has elements of type `{name}`, which can change behind a shared reference{}. Name an array of \
                 atomics in an `atomic(...)` clause, or store plain values",
                detail(&cell.path)
            )
        })
    }
}
