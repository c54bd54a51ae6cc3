//! A type's description in a few words, which the probe compares with what it expects.
//!
//! A type is its size, its fields in braces, and the elements that it ends in, in brackets. A `Vec<u16>` is thus
//! `24{owned 0[2]}`. Only a field that the user can name shows its offset, since the others' are not promised.

use super::describe::describe;
use super::types::{Cause, Field, Kind, Type, Variant};
use crate::known::debug_info::Node;

/// The fields of a type that does not lead to itself.
pub fn outline(node: Node<'_>) -> String {
    let types = describe(node, false);
    fields(&types, &types[0])
}

fn fields(types: &[Type], ty: &Type) -> String {
    format!("{{{}}}", ty.fields.iter().map(|it| field(types, it)).collect::<Vec<_>>().join(", "))
}

fn whole(types: &[Type], index: usize) -> String {
    let ty = &types[index];
    let fields = if ty.fields.is_empty() { String::new() } else { fields(types, ty) };
    let elements = ty.element.map_or(String::new(), |element| format!("[{}]", whole(types, element)));
    format!("{}{fields}{elements}", ty.size)
}

fn field(types: &[Type], field: &Field) -> String {
    let mut text = if field.path.is_empty() { String::new() } else { format!("{} at {}: ", field.path, field.at) };
    text += &match &field.kind {
        Kind::Pointer { target, ownership, .. } => {
            format!("{} {}", format!("{ownership:?}").to_lowercase(), whole(types, *target))
        }
        Kind::Repeat { element, count } => format!("{count} times {}", whole(types, *element)),
        Kind::Buffer { .. } | Kind::WrittenPointer { .. } => "device array".into(),
        Kind::View { element, .. } => format!("view of {}", whole(types, *element)),
        Kind::Opaque(obstacle) => match obstacle.cause {
            Cause::RawPointer | Cause::Container(_) => "raw pointer",
            Cause::Function => "function",
            Cause::Dyn => "dyn",
            Cause::Cell { .. } => "cell",
            Cause::Union => "union",
            Cause::Reduced(_) => "reduced",
            Cause::Unknown(_) => "not understood",
        }
        .into(),
    };
    for Variant { at, size, values, among } in &field.when {
        text += &format!(" if tag {at}..{} {} {values:?}", at + size, if *among { "in" } else { "not in" });
    }
    text
}
