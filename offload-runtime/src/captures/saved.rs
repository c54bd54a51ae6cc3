//! A kernel's parameters, kept for a launch that comes later.

use super::DeepCopy;
use offload_kernels::contract::environment::Environment;
use std::ffi::c_void;
use std::mem::MaybeUninit;

pub(crate) struct SavedParameters {
    environment: Environment,
    inline_bytes: Vec<MaybeUninit<u128>>,
    arrays: Vec<u64>,
    addresses: Vec<*mut c_void>,
}

// SAFETY: the environment's pointers are the device's, and `addresses` is filled anew before each use.
unsafe impl Send for SavedParameters {}

impl DeepCopy {
    /// A copy of its [parameters](Self::parameters), in the memory of `spare` if there is one.
    pub fn save_parameters(&self, environment: &Environment, spare: Option<SavedParameters>) -> SavedParameters {
        assert!(self.array_values.len() == self.arrays.len(), "the captures have not been relocated");
        let (mut inline_bytes, mut arrays, addresses) =
            spare.map(|spare| (spare.inline_bytes, spare.arrays, spare.addresses)).unwrap_or_default();
        inline_bytes.clone_from(&self.inline_bytes);
        arrays.clone_from(&self.array_values);
        SavedParameters { environment: *environment, inline_bytes, arrays, addresses }
    }
}

impl SavedParameters {
    /// As [`DeepCopy::parameters`].
    pub fn addresses(&mut self) -> &mut [*mut c_void] {
        list(&mut self.addresses, &self.environment, &mut self.inline_bytes, &mut self.arrays)
    }
}

/// Lists the parameters' addresses in the kernel's order.
#[inline]
pub(super) fn list<'a>(
    addresses: &'a mut Vec<*mut c_void>,
    environment: &Environment,
    inline_bytes: &mut [MaybeUninit<u128>],
    arrays: &mut [u64],
) -> &'a mut [*mut c_void] {
    addresses.clear();
    addresses.extend([(&raw const *environment).cast_mut().cast(), inline_bytes.as_mut_ptr().cast()]);
    addresses.extend(arrays.iter_mut().map(|array| (&raw mut *array).cast::<c_void>()));
    addresses
}
