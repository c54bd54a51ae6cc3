//! Describes what a region borrows, and derives the kernel's parameters from that. It works on text alone.
//!
//! The stages: [`DebugInfo`] indexes the module, [`describe`] finds the pointers in each type, [`Layout`] chooses what
//! travels in the inline bytes, [`wrapper`] rebuilds the region on the device, and [`source`] prints the runtime's part.

mod describe;
mod homeward;
mod obstacle;
mod outline;
mod results;
mod shape;
mod source;
mod tail;
#[cfg(test)]
mod tests;
mod types;
mod views;
mod wrapper;

pub use outline::outline;
pub use results::Results;
pub use types::Strides;

use crate::known::debug_info::{DebugInfo, Node};
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::environment::Environment;
use offload_kernels::contract::exceptions;
use offload_kernels::intrinsics::flags;
use std::ops::Range;
use types::{Cause, Field, Kind, Ownership, Type};

/// A larger value without pointers is read better from global memory, and costs nothing there if it is not used.
const SMALL_VALUE: usize = 512;
const POINTER_SIZE: usize = size_of::<u64>();
/// What the inline bytes and the arrays may take, with room for padding before and after the inline bytes.
const BUDGET: usize = Captures::PARAMETER_LIMIT - size_of::<Environment>() - 2 * Captures::ALIGN;

/// A kernel's parameters: the environment, the inline bytes, and the arrays.
pub struct Layout {
    types: Vec<Type>,
    inline_values: Vec<InlineValue>,
    arrays: Vec<Array>,
    inline_bytes: usize,
    flags: u32,
    results: Results,
}

/// A value in the inline bytes. The reference to it lies at `at` in its *holder*: 0 stands for the pointer to the
/// region, and `n + 1` for the inline value number `n`.
struct InlineValue {
    holder: usize,
    at: usize,
    offset: usize,
    ty: usize,
    /// How the user gets to it from the region.
    path: String,
}

/// A field of an inline value, as a parameter of its own. Its path starts at the region.
struct Array {
    holder: usize,
    field: Field,
}

impl Layout {
    /// Describes what the first parameter of the function `entry_symbol` points to.
    ///
    /// `flags` are the region's.
    pub fn new(info: &DebugInfo<'_>, entry_symbol: &str, flags: u32) -> Result<Self, String> {
        let region = (info.function(entry_symbol))
            .and_then(|entry| entry.child("type")?.items("types").nth(1)??.base())
            .ok_or_else(|| format!("the debug info of `{entry_symbol}` does not say what the region borrows"))?;
        let kind = Kind::Pointer { target: 0, len_at: None, ownership: Ownership::Borrowed };
        let root = Array {
            holder: 0,
            field: Field {
                at: 0,
                extent: 0..POINTER_SIZE,
                kind,
                when: Vec::new(),
                path: String::new(),
                is_text: false,
            },
        };
        let types = describe::describe(region, flags & flags::BLOCK != 0);
        let results = Results::of(region);
        let mut this = Self { types, inline_values: Vec::new(), arrays: vec![root], inline_bytes: 0, flags, results };
        this.fill_inline_bytes();
        this.inline_bytes = this.inline_bytes.max(1).next_multiple_of(Captures::ALIGN);
        Ok(this)
    }

    /// Those of `Kernel::exceptions` that the types show.
    pub fn exceptions(&self) -> u32 {
        let has_atomics = self.types.iter().any(|ty| ty.shape.has_atomics);
        let is_owned = |field: &Field| match field.kind {
            Kind::Pointer { ownership, .. } => ownership != Ownership::Borrowed,
            Kind::View { owner_at, .. } => owner_at.is_some(),
            Kind::Buffer { .. } | Kind::Repeat { .. } => true,
            Kind::WrittenPointer { .. } | Kind::Opaque(_) => false,
        };
        let consumes = self.types[0].is_exclusive && self.types[0].fields.iter().any(is_owned);
        self.results.exceptions
            | if has_atomics { exceptions::ATOMICS } else { 0 }
            | if consumes { exceptions::CONSUMES } else { 0 }
    }

    /// The positions of the array parameters among the kernel's.
    pub fn array_parameters(&self) -> Range<usize> {
        2..2 + self.arrays.len()
    }

    /// For each array parameter, whether it stands for something that cannot be copied.
    pub fn obstacles(&self) -> Vec<bool> {
        self.arrays.iter().map(|array| matches!(array.field.kind, Kind::Opaque(_))).collect()
    }

    /// Inline bytes that are always initialised.
    pub fn numbers(&self) -> Vec<Range<usize>> {
        let moved = |value: &InlineValue| {
            let offset = value.offset;
            self.types[value.ty].numbers.iter().map(move |number| number.start + offset..number.end + offset)
        };
        self.inline_values.iter().flat_map(moved).collect()
    }

    /// Those of each array in the inline bytes that has axes.
    pub fn strides(&self) -> Vec<Strides> {
        let moved = |value: &InlineValue| {
            let offset = value.offset;
            self.types[value.ty].strides.iter().map(move |strides| Strides {
                offsets: strides.offsets.iter().map(|at| at + offset).collect(),
                ..*strides
            })
        };
        self.inline_values.iter().flat_map(moved).collect()
    }

    /// The source of the `Captures`, given which array parameters the optimised kernel uses; or else a message for
    /// each that it must not use.
    pub fn finish(&self, used: &[bool]) -> Result<String, Vec<String>> {
        assert_eq!(used.len(), self.arrays.len(), "one flag for each array parameter");
        let mut messages: Vec<_> = self.homeward_refusals().collect();
        for (array, _) in self.arrays.iter().zip(used).filter(|(_, used)| **used) {
            let message = obstacle::refusal(&self.types, &array.field).filter(|message| !messages.contains(message));
            messages.extend(message);
        }
        if messages.is_empty() { Ok(self.source(used)) } else { Err(messages) }
    }

    /// Moves values into the inline bytes while there is room, the cheapest first. Their own fields become arrays.
    fn fill_inline_bytes(&mut self) {
        let routes = count_routes(&self.types);
        while let Some((_, index, ty)) = (self.arrays.iter().enumerate())
            .filter_map(|(index, array)| self.candidate(array, &routes).map(|ty| (self.size_with(ty), index, ty)))
            .min()
            .filter(|&(size, ..)| size <= BUDGET)
        {
            let offset = self.next_offset(ty);
            let holder = self.inline_values.len() + 1;
            let Array { holder: outer, field: reference } = self.arrays.remove(index);
            let inner = self.types[ty].fields.iter().map(|field| {
                let path = format!("{}{}", reference.path, field.path);
                Array { holder, field: Field { path, ..field.clone() } }
            });
            self.arrays.splice(index..index, inner);
            self.inline_values.push(InlineValue { holder: outer, at: reference.at, offset, ty, path: reference.path });
            self.inline_bytes = offset + self.types[ty].size;
        }
    }

    /// The type behind an array parameter, if its value could travel in the inline bytes instead.
    fn candidate(&self, array: &Array, routes: &[u8]) -> Option<usize> {
        let Kind::Pointer { target, len_at: None, ownership } = array.field.kind else { return None };
        let Type { size, fields, .. } = &self.types[target];
        let parent = |holder: usize| holder.checked_sub(1).map(|value| &self.inline_values[value]);
        let mut holders = std::iter::successors(parent(array.holder), |value| parent(value.holder));
        // Only an array is copied once however often it is reached, as `Arc::ptr_eq` needs.
        let keeps_identity = || {
            ownership == Ownership::Counted
                && routes[target] > 1
                && obstacle::refusal(&self.types, &array.field).is_none()
        };
        let suits = array.field.when.is_empty()
            && (*size <= SMALL_VALUE || !fields.is_empty() || array.holder == 0)
            && !fields.iter().any(|field| matches!(field.kind, Kind::Repeat { .. }))
            && !holders.any(|value| value.ty == target)
            && !keeps_identity();
        suits.then_some(target)
    }

    fn next_offset(&self, ty: usize) -> usize {
        self.inline_bytes.next_multiple_of(self.types[ty].align.min(Captures::ALIGN))
    }

    /// The size of the inline bytes and the arrays, if a value of this type took the place of an array.
    fn size_with(&self, ty: usize) -> usize {
        let Type { size, fields, .. } = &self.types[ty];
        self.next_offset(ty) + size + (self.arrays.len() - 1 + fields.len()) * POINTER_SIZE
    }
}

/// The name of a type with a pointer in it that `sinks`, which holds a source and sinks, writes or reduces.
pub fn written_type_with_pointer(sinks: Node<'_>) -> Option<String> {
    let types = describe::describe(sinks, false);
    let is_cell = |field: &Field| matches!(&field.kind, Kind::Opaque(obstacle) if obstacle.is_plain_cell());
    types[0].fields.iter().find_map(|field| match &field.kind {
        Kind::WrittenPointer { element, .. } => {
            Some(&types[*element]).filter(|element| !element.fields.iter().all(is_cell)).map(|it| it.name.clone())
        }
        Kind::Opaque(types::Obstacle { cause: Cause::Reduced(name), .. }) => Some(name.clone()),
        _ => None,
    })
}

/// In how many ways the region may lead to a value of each type: 0, 1, or 2 for more.
fn count_routes(types: &[Type]) -> Vec<u8> {
    let mut routes = vec![0; types.len()];
    let mut arrivals = vec![0];
    while let Some(index) = arrivals.pop() {
        if routes[index] < 2 {
            routes[index] += 1;
            for Field { kind, .. } in &types[index].fields {
                let times = if let Kind::Repeat { .. } = kind { 2 } else { 1 };
                arrivals.extend(kind.leads_to().into_iter().cycle().take(times));
            }
            arrivals.extend(types[index].element.into_iter().cycle().take(2));
        }
    }
    routes
}
