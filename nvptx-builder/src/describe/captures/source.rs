//! Prints a [`Layout`] as the Rust source of a `Captures`.

use super::Layout;
use super::obstacle::expression;
use super::types::{Field, Kind, Ownership, Type, Variant};

impl Layout {
    pub(super) fn source(&self, used: &[bool]) -> String {
        let mut printer = Printer { types: &self.types, order: Vec::new() };
        let inline_values = list(self.inline_values.iter().map(|value| {
            let Type { size, align, .. } = self.types[value.ty];
            let (holder, at, offset) = (value.holder, value.at, value.offset);
            format!("InlineValue {{ holder: {holder}, at: {at}, offset: {offset}, size: {size}, align: {align} }}")
        }));
        let arrays = list(self.arrays.iter().zip(used).map(|(array, &used)| {
            let name = expression(&array.field.path).unwrap_or("the loop's source");
            let (holder, field) = (array.holder, printer.field(&array.field, used));
            format!("Array {{ name: {name:?}, holder: {holder}, field: {field}, used: {used} }}")
        }));
        let mut types = Vec::new();
        while let Some(&index) = printer.order.get(types.len()) {
            let Type { size, align, fields, element, .. } = &self.types[index];
            let fields = list(fields.iter().map(|field| printer.field(field, true)));
            let element = element.map(|element| printer.index(element));
            types.push(format!("Type {{ size: {size}, align: {align}, fields: {fields}, element: {element:?} }}"));
        }
        let (inline_bytes, types) = (self.inline_bytes, list(types.into_iter()));
        format!(
            "Captures {{ inline_bytes: {inline_bytes}, inline_values: {inline_values}, arrays: {arrays}, types: {types} }}"
        )
    }
}

/// Numbers the types again, leaving out those that no copy reaches.
struct Printer<'a> {
    types: &'a [Type],
    order: Vec<usize>,
}

impl Printer<'_> {
    fn index(&mut self, ty: usize) -> usize {
        self.order.iter().position(|&known| known == ty).unwrap_or_else(|| {
            self.order.push(ty);
            self.order.len() - 1
        })
    }

    fn field(&mut self, field: &Field, used: bool) -> String {
        let kind = match field.kind {
            Kind::Pointer { .. } if !used => "Unused".into(),
            Kind::Pointer { target, len_at, ownership } => {
                let (target, shared) = (self.index(target), ownership != Ownership::Owned);
                format!("Pointer {{ target: {target}, len_at: {len_at:?}, shared: {shared} }}")
            }
            Kind::Buffer { element } => format!("Buffer {{ element_size: {} }}", self.types[element].size),
            Kind::WrittenPointer { .. } => "WrittenPointer".into(),
            Kind::Repeat { element, count } => format!("Repeat {{ element: {}, count: {count} }}", self.index(element)),
            Kind::Opaque(_) => "Opaque".into(),
        };
        let when = list(field.when.iter().map(|Variant { at, size, values, among }| {
            format!("Variant {{ at: {at}, size: {size}, values: &{values:?}, among: {among} }}")
        }));
        format!("Field {{ at: {}, kind: Kind::{kind}, when: {when} }}", field.at)
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("&[{}]", items.collect::<Vec<_>>().join(", "))
}
