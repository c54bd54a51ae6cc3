//! A type for each kind of address, so that one cannot stand in for another.

use std::ops::Add;
use std::ptr;

/// An address of any kind.
pub(crate) trait Address: Copy + Add<usize, Output = Self> {
    /// The first address from this one on that is a multiple of `align`.
    fn aligned(self, align: usize) -> Self;
}

macro_rules! addresses {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(pub u64);

        /// It wraps, because element 0 of an array may lie before the part that has memory.
        impl Add<usize> for $name {
            type Output = Self;

            #[inline]
            fn add(self, bytes: usize) -> Self {
                Self(self.0.wrapping_add(bytes as u64))
            }
        }

        impl Address for $name {
            #[inline]
            fn aligned(self, align: usize) -> Self {
                Self(self.0.next_multiple_of(align as u64))
            }
        }
    )*};
}

addresses! {
    /// What a kernel can reach. The host must not follow it.
    DeviceAddress;
    /// In pinned memory, which the host and every GPU reach at the same address.
    PinnedAddress;
    /// In the host's memory, pageable or pinned. Its provenance is exposed.
    HostAddress;
}

impl DeviceAddress {
    /// The address of what is empty or unused: not null, and aligned for every type.
    pub const DANGLING: Self = Self(1 << 29);

    /// As a kernel, or another library, takes it.
    #[inline]
    pub fn pointer<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

impl PinnedAddress {
    #[inline]
    pub fn on_device(self) -> DeviceAddress {
        DeviceAddress(self.0)
    }

    #[inline]
    pub fn on_host(self) -> HostAddress {
        HostAddress(self.0)
    }

    #[inline]
    pub fn pointer<T>(self) -> *mut T {
        self.on_host().pointer()
    }
}

impl HostAddress {
    #[inline]
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance() as u64)
    }

    #[inline]
    pub fn pointer<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}
