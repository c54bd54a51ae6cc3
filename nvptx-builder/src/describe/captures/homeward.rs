//! The values that a kernel sends home as bytes: a chain's result, pushed elements, and what a loop leaves with.

use super::Layout;
use super::types::{Field, Kind};

impl Layout {
    /// The `&str`s in the value with which the region leaves early.
    pub(super) fn exit_fields(&self) -> impl Iterator<Item = &Field> {
        self.types[0]
            .homeward
            .iter()
            .filter(|&&(_, is_exit)| is_exit)
            .flat_map(|&(ty, _)| &self.types[ty].fields)
            .filter(|field| field.is_text)
    }

    /// A message for each of those values that cannot go home.
    pub(super) fn homeward_refusals(&self) -> impl Iterator<Item = String> {
        self.types[0].homeward.iter().filter_map(|&(ty, is_exit)| {
            let ty = &self.types[ty];
            let has_pointer = ty.fields.iter().any(|field| !(is_plain_cell(field) || (is_exit && field.is_text)));
            Some(match (has_pointer, is_exit) {
                (true, true) => {
                    "the value with which this loop leaves holds a pointer, which would mean nothing on the \
                                 host; only a string literal may. Leave with numbers, such as the index, and build the \
                                 rest from those after the loop"
                        .into()
                }
                (true, false) => format!(
                    "this region gives values of the type `{}`, which holds a pointer. Its bytes move to the host as \
                     they are, so give an index or a copy instead",
                    ty.name
                ),
                // A `Buffer` grows from its GPU's copy, which would lack what the host has changed in that way.
                (false, false) if !ty.fields.is_empty() => format!(
                    "this region gives values of the type `{}`, which can change behind a shared reference; give plain \
                     values instead",
                    ty.name
                ),
                (false, _) => return None,
            })
        })
    }
}

fn is_plain_cell(field: &Field) -> bool {
    matches!(&field.kind, Kind::Opaque(obstacle) if obstacle.is_plain_cell())
}
