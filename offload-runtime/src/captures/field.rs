//! Reads a value through its description.

use offload_kernels::contract::captures::{Captures, Field, Kind};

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

/// The offset of the capacity, if the field is a `Vec`'s. No other has a word beside its pointer and its length.
pub(super) fn capacity_at(field: &Field) -> Option<usize> {
    let Kind::Pointer { len_at: Some(len_at), .. } = field.kind else { return None };
    field.extent.clone().step_by(size_of::<usize>()).find(|&word| word != field.at && word != len_at)
}

/// The unsigned integer of so many `bytes` that will lie at `offset` in the inline bytes.
///
/// # Safety
/// `region` points to a live value of the type that `captures` describes, and those bytes are initialised.
pub(crate) unsafe fn inline_number(captures: &Captures, region: *const u8, offset: usize, bytes: usize) -> u64 {
    let values = captures.inline_values;
    let byte = |offset: usize| {
        let place = values.partition_point(|value| value.offset + value.size <= offset);
        // SAFETY: the byte lies in this value, and is initialised.
        unsafe { inline_value(captures, region, place).add(offset - values[place].offset).read() }
    };
    (offset..offset + bytes).rev().fold(0, |higher, offset| higher << 8 | u64::from(byte(offset)))
}

/// Where the inline value with this number is on the host.
///
/// # Safety
/// `region` points to a live value of the type that `captures` describes.
unsafe fn inline_value(captures: &Captures, region: *const u8, number: usize) -> *const u8 {
    let value = &captures.inline_values[number];
    // SAFETY: a holder has a reference at `at`.
    value
        .holder
        .checked_sub(1)
        .map_or(region, |holder| unsafe { read(inline_value(captures, region, holder), value.at) })
}
