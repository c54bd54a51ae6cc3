//! How values lie in a section: every number as 8 bytes, a list after its length, and a struct field by field.

use crate::captures::Pointer;
use offload_kernels::contract::geometry::Needs;
use offload_kernels::contract::heap::Heaps;
use offload_kernels::contract::teams::Teams;
use offload_kernels::contract::tiling::Tiling;
use std::ops::Range;

pub(super) trait Stored: Sized {
    fn write(&self, to: &mut Vec<u8>);

    /// Takes one off the front. It never allocates by a length that it has not found bytes for.
    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self>;
}

/// What a whole section holds.
pub(super) trait Section: Stored {
    /// A reader that does not know it may skip it if it starts in lower case.
    const TAG: &[u8; 4];
}

/// Has structs be stored as their fields, in this order.
macro_rules! store_fields {
    ($($type:ty { $($field:ident),* })*) => {$(
        impl $crate::recording::encoding::Stored for $type {
            fn write(&self, to: &mut Vec<u8>) {
                $($crate::recording::encoding::Stored::write(&self.$field, to);)*
            }

            #[cfg(feature = "replay")]
            fn read(from: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::recording::encoding::Stored::read(from)?),* })
            }
        }
    )*};
}
pub(super) use store_fields;

/// Declares such structs. One with a tag is a [`Section`].
macro_rules! stored {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(= $tag:literal)? { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$attribute])*
        $visibility struct $name { $($(#[$doc])* pub $field: $type,)* }
        $crate::recording::encoding::store_fields!($name { $($field),* });
        $(impl $crate::recording::encoding::Section for $name {
            const TAG: &[u8; 4] = $tag;
        })?
    )*};
}
pub(super) use stored;

store_fields! {
    Pointer { allocation, offset }
    Range<usize> { start, end }
    Needs { partial_size, result_bytes, bin_bytes, exchange_bytes, steps }
    Heaps { of_threads, of_teams }
    Teams { per_block, shared_bytes, global_bytes, has_scratch }
    Tiling { group, columns, jammed, lead, block_width, once }
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Stored for $type {
            fn write(&self, to: &mut Vec<u8>) {
                to.extend((*self as u64).to_le_bytes());
            }

            #[cfg(feature = "replay")]
            fn read(from: &mut &[u8]) -> Option<Self> {
                u64::from_le_bytes(from.split_off(..8)?.try_into().ok()?).try_into().ok()
            }
        }
    )*};
}
numbers!(u16 u32 u64 usize);

impl Stored for bool {
    fn write(&self, to: &mut Vec<u8>) {
        u64::from(*self).write(to);
    }

    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self> {
        u64::read(from).filter(|&number| number < 2).map(|number| number == 1)
    }
}

impl Stored for Vec<u8> {
    fn write(&self, to: &mut Vec<u8>) {
        self.len().write(to);
        to.extend(self);
    }

    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self> {
        let len = usize::read(from)?;
        from.split_off(..len).map(Vec::from)
    }
}

impl Stored for String {
    fn write(&self, to: &mut Vec<u8>) {
        self.len().write(to);
        to.extend(self.as_bytes());
    }

    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Stored::read(from)?).ok()
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, to: &mut Vec<u8>) {
        self.len().write(to);
        self.iter().for_each(|item| item.write(to));
    }

    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self> {
        (0..usize::read(from)?).map(|_| T::read(from)).collect()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, to: &mut Vec<u8>) {
        self.is_some().write(to);
        self.iter().for_each(|item| item.write(to));
    }

    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self> {
        if bool::read(from)? { T::read(from).map(Some) } else { Some(None) }
    }
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn write(&self, to: &mut Vec<u8>) {
        self.iter().for_each(|item| item.write(to));
    }

    #[cfg(feature = "replay")]
    fn read(from: &mut &[u8]) -> Option<Self> {
        (0..N).map(|_| T::read(from)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}
