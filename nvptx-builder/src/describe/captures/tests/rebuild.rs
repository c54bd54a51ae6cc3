//! The inverse of the copy: what a kernel's wrapper does, done on the host.

use super::field::is_live;
use super::layout;
use offload_kernels::contract::captures::{Captures, Kind};
use offload_kernels::contract::environment::Environment;
use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr;

/// A launch's parameters, put together again. It owns copies of them, as a driver takes at the launch.
pub(crate) struct Rebuilt {
    environment: Environment,
    region: *const u8,
    inline_values: Vec<(*mut u8, Layout)>,
}

// SAFETY: it owns the copies of the values, and a region is `Sync`.
unsafe impl Send for Rebuilt {}

impl Rebuilt {
    /// Reads the parameters, but nothing that they point to: that may not have been uploaded yet.
    ///
    /// # Safety
    /// `parameters` are what [`DeepCopy::parameters`](super::DeepCopy::parameters) gave for these `captures`.
    pub unsafe fn new(captures: &Captures, parameters: *const *mut c_void) -> Self {
        let mut region = ptr::null::<u8>();
        let mut holders = vec![(&raw mut region).cast::<u8>()];
        let mut inline_values = Vec::new();
        // SAFETY: the parameters are an environment, the inline bytes and the arrays, and offsets lie inside their holders.
        let environment = unsafe {
            let inline_bytes = parameters.add(1).read().cast::<u8>();
            for value in captures.inline_values {
                let layout = layout(value.size.max(1), value.align);
                let copy = alloc::alloc(layout);
                if copy.is_null() {
                    alloc::handle_alloc_error(layout);
                }
                copy.copy_from_nonoverlapping(inline_bytes.add(value.offset), value.size);
                holders[value.holder].add(value.at).cast::<*mut u8>().write_unaligned(copy);
                holders.push(copy);
                inline_values.push((copy, layout));
            }
            for (index, array) in captures.arrays.iter().enumerate() {
                let holder = holders[array.holder];
                if is_live(&array.field, holder) {
                    let address = parameters.add(2 + index).read().cast::<u64>().read();
                    let pointer = ptr::with_exposed_provenance::<u8>(address as usize);
                    // What is opaque may be narrower than a pointer.
                    if array.field.kind != Kind::Opaque {
                        holder.add(array.field.at).cast::<*const u8>().write_unaligned(pointer);
                    }
                }
            }
            parameters.read().cast::<Environment>().read()
        };
        Self { environment, region, inline_values }
    }

    /// The entry's first argument.
    pub fn region(&self) -> *const u8 {
        self.region
    }

    /// The entry's second argument.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }
}

impl Drop for Rebuilt {
    fn drop(&mut self) {
        for &(copy, layout) in &self.inline_values {
            // SAFETY: `new` allocated this copy with this layout, and only this frees it.
            unsafe { alloc::dealloc(copy, layout) };
        }
    }
}
