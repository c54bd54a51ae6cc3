//! Prints a [`Layout`] as the Rust source of a `Captures`.

use super::Layout;
use super::obstacle::expression;
use super::types::{Field, Kind, Ownership, Type, Variant};
use offload_kernels::contract::captures::Axis;

impl Layout {
    pub(super) fn source(&self, used: &[bool]) -> String {
        let mut printer = Printer { types: &self.types, order: Vec::new() };
        let inline_values = list(self.inline_values.iter().map(|value| {
            let Type { size, align, is_exclusive, .. } = self.types[value.ty];
            let changed = is_exclusive.then(|| printer.index(value.ty, false));
            let name = expression(&value.path).filter(|_| is_exclusive).unwrap_or_default();
            let (holder, at, offset) = (value.holder, value.at, value.offset);
            format!(
                "InlineValue {{ holder: {holder}, at: {at}, offset: {offset}, size: {size}, align: {align}, \
                 changed: {changed:?}, name: {name:?} }}"
            )
        }));
        let arrays = list(self.arrays.iter().zip(used).map(|(array, &used)| {
            let name = expression(&array.field.path).unwrap_or("the loop's source");
            let (holder, field) = (array.holder, printer.field(&array.field, used));
            format!("Array {{ name: {name:?}, holder: {holder}, field: {field}, used: {used} }}")
        }));
        let exit = list(self.exit_fields().map(|field| printer.field(field, true)));
        let mut types = Vec::new();
        while let Some(&(index, is_followed)) = printer.order.get(types.len()) {
            let Type { size, align, fields, element, is_exclusive, shape, .. } = &self.types[index];
            let fields = list(fields.iter().map(|field| printer.field(field, is_followed)));
            let element = element.map(|element| printer.index(element, true));
            types.push(format!(
                "Type {{ size: {size}, align: {align}, fields: {fields}, element: {element:?}, is_exclusive: {is_exclusive}, \
                 shape: {:?} }}",
                shape.text
            ));
        }
        let (inline_bytes, types) = (self.inline_bytes, list(types.into_iter()));
        format!(
            "Captures {{ inline_bytes: {inline_bytes}, inline_values: {inline_values}, arrays: {arrays}, \
             exit: {exit}, shapes: &{:?}, types: {types} }}",
            self.results.shapes
        )
    }
}

/// Numbers the types again, leaving out those that no copy reaches.
struct Printer<'a> {
    types: &'a [Type],
    /// Each with whether its pointers are followed. Those of an inline value are arrays, or other inline values.
    order: Vec<(usize, bool)>,
}

impl Printer<'_> {
    fn index(&mut self, ty: usize, is_followed: bool) -> usize {
        self.order.iter().position(|&known| known == (ty, is_followed)).unwrap_or_else(|| {
            self.order.push((ty, is_followed));
            self.order.len() - 1
        })
    }

    fn field(&mut self, field: &Field, used: bool) -> String {
        let kind = match field.kind {
            Kind::Pointer { .. } if !used => "Unused".into(),
            Kind::Pointer { target, len_at, ownership } => {
                let shared = ownership != Ownership::Owned && !self.types[target].is_exclusive;
                let target = self.index(target, true);
                format!("Pointer {{ target: {target}, len_at: {len_at:?}, shared: {shared} }}")
            }
            Kind::Buffer { element, .. } => {
                let Type { size, align, fields, shape, .. } = &self.types[element];
                let (has_cells, shape) = (!fields.is_empty(), &shape.text);
                format!(
                    "Buffer {{ element_size: {size}, element_align: {align}, has_cells: {has_cells}, shape: {shape:?} }}"
                )
            }
            Kind::View { element, ref axes, owner_at, is_exclusive } => {
                let Type { size, align, shape, .. } = &self.types[element];
                let axis = |Axis { len, stride }: &Axis| {
                    format!("Axis {{ len: Number::{len:?}, stride: Number::{stride:?} }}")
                };
                format!(
                    "View(View {{ element_size: {size}, element_align: {align}, axes: {}, owner_at: {owner_at:?}, \
                     is_exclusive: {is_exclusive}, shape: {:?} }})",
                    list(axes.iter().map(axis)),
                    shape.text
                )
            }
            Kind::WrittenPointer { .. } => "WrittenPointer".into(),
            Kind::Repeat { element, count } => {
                format!("Repeat {{ element: {}, count: {count} }}", self.index(element, true))
            }
            Kind::Opaque(_) => "Opaque".into(),
        };
        let when = list(field.when.iter().map(|Variant { at, size, values, among }| {
            format!("Variant {{ at: {at}, size: {size}, values: &{values:?}, among: {among} }}")
        }));
        format!("Field {{ at: {}, extent: {:?}, kind: Kind::{kind}, when: {when} }}", field.at, field.extent)
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("&[{}]", items.collect::<Vec<_>>().join(", "))
}
