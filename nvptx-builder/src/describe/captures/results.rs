//! What a loop's source and sinks give: the shapes of those values, and whether their order may show.

use super::shape::Shape;
use crate::known::debug_info::Node;
use crate::known::paths;
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::exceptions;

#[derive(Default)]
pub struct Results {
    /// As `Captures::shapes`.
    pub shapes: Vec<(usize, String)>,
    /// Those that the types show.
    pub exceptions: u32,
}

/// What becomes of the values that iterations give.
#[derive(Clone, Copy)]
enum Combined {
    Not,
    InOrder,
    InAnyOrder,
}

impl Results {
    /// `node` is a region, or anything else that holds sinks by value.
    pub fn of(node: Node<'_>) -> Self {
        let mut results = Self::default();
        results.add(node, 0, Combined::Not);
        results
    }

    fn add(&mut self, node: Node<'_>, at: usize, mut combined: Combined) {
        if node.tag() == "structure_type" {
            // A closure holds what the region only reads.
            if node.size() == 0 || node.name().starts_with('{') {
                return;
            }
            let path = node.path();
            match path.split('<').next().unwrap_or_default() {
                paths::EXIT => return self.value(node, Captures::EXIT, combined),
                paths::OWNED_POINTER | paths::ATOMIC_POINTER | paths::POINTER_FREE | paths::HOMEWARD => {
                    return self.value(node, at, combined);
                }
                paths::REDUCE | paths::BINS => combined = Combined::InAnyOrder,
                paths::SCAN | paths::FOLD_IN_ORDER => combined = Combined::InOrder,
                paths::SHARED_ATOMICS => self.exceptions |= exceptions::ATOMICS,
                paths::TAGS if path.ends_with("<false>") => self.exceptions |= exceptions::UNCHECKED,
                _ => {}
            }
        } else if node.tag() != "variant_part" {
            return;
        }
        for member in node.elements() {
            self.add(member.base().unwrap_or(member), at + member.offset(), combined);
        }
    }

    /// `marker`'s argument is the type of a value that the region gives.
    fn value(&mut self, marker: Node<'_>, at: usize, combined: Combined) {
        let Some(shape) = marker.argument().map(Shape::of) else { return };
        let order_may_show = match combined {
            Combined::Not => false,
            Combined::InOrder => shape.has_floats,
            Combined::InAnyOrder => shape.has_floats || shape.has_own_types,
        };
        self.exceptions |= if order_may_show { exceptions::REDUCTION } else { 0 };
        self.shapes.push((at, shape.text));
    }
}
