//! Reads a value through its description.

use offload_kernels::contract::captures::Field;

/// The `T` at offset `at` of `value`, which may be packed.
///
/// # Safety
/// There is one.
pub(super) unsafe fn read<T>(value: *const u8, at: usize) -> T {
    // SAFETY: a `T` lies at that offset, inside the value.
    unsafe { value.add(at).cast::<T>().read_unaligned() }
}

/// Whether `value` is in the enum variants that have this field.
///
/// # Safety
/// `field` is one of `value`'s type.
#[inline]
pub(super) unsafe fn is_live(field: &Field, value: *const u8) -> bool {
    field.when.iter().all(|variant| {
        // SAFETY: the variants around this enum have been tested, so its tag is there.
        let tag = unsafe {
            match variant.size {
                1 => read::<u8>(value, variant.at).into(),
                2 => read::<u16>(value, variant.at).into(),
                4 => read::<u32>(value, variant.at).into(),
                8 => read::<u64>(value, variant.at).into(),
                _ => read::<u128>(value, variant.at),
            }
        };
        variant.values.contains(&tag) == variant.among
    })
}
