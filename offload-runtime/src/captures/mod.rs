//! The deep copy: from a live region and its [`Captures`] to a kernel's parameters. It knows no driver.
//!
//! A launch calls [`DeepCopy::walk`]. If there is an [packed bytes](DeepCopy::packed_layout), it then finds device memory for
//! it and uploads what [`DeepCopy::relocate`] returns. Last it reads the [parameters](DeepCopy::parameters).

mod field;
mod seen;

use field::{is_live, read};
use offload_kernels::contract::binding::{BufferHeader, PLACEHOLDER};
use offload_kernels::contract::captures::{Captures, Field, Kind, Type};
use offload_kernels::contract::environment::Environment;
use seen::{Key, Seen};
use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};

/// The address of what is empty or unused: not null, and aligned for every type.
pub(crate) const DANGLING: u64 = 1 << 29;

/// From this size an array parameter without pointers is worth a transfer of its own.
const LARGE_PARAMETER: usize = 8 << 10;
/// The same for an array deeper down, of which there may be thousands.
const LARGE_NESTED: usize = 256 << 10;
/// Working memory above this size is not kept for the next launch.
const KEPT_BYTES: usize = 1 << 20;

const STATE: usize = offset_of!(BufferHeader<u8>, state);

/// Where things are on the device. Every address is aligned to 16, and to its elements.
///
/// A `name` is what the user calls the array, or the variable that leads to it.
pub(crate) trait Addresses {
    /// Why there is no address.
    type Error;

    /// The elements of a `Buffer` that the kernel reads. It is no placeholder, may be empty, and may come up twice.
    ///
    /// # Safety
    /// `header` is that of a live `Buffer`, whose elements have `element_size` bytes.
    unsafe fn buffer(
        &mut self,
        header: *const BufferHeader<u8>,
        element_size: usize,
        name: &'static str,
    ) -> Result<u64, Self::Error>;

    /// Element 0 of the written array whose `ArrayBinding::slot` this is.
    fn written_pointer(&mut self, pointer_at: *mut *mut u8) -> Result<u64, Self::Error>;

    /// A copy of a large array that holds no pointers.
    ///
    /// # Safety
    /// `host` is readable for `layout.size()` bytes for as long as the region is borrowed.
    unsafe fn array(&mut self, host: *const u8, layout: Layout, name: &'static str) -> Result<u64, Self::Error>;
}

/// Where a copy is.
#[derive(Clone, Copy)]
enum Address {
    Device(u64),
    /// At this offset in the packed bytes.
    Packed(usize),
}

/// A value in the packed bytes whose pointers are still the host's.
struct Pending {
    key: Key,
    offset: usize,
    name: &'static str,
}

/// One launch's copy. Reusing it spares the next launch all allocation.
#[derive(Default)]
pub(crate) struct DeepCopy {
    inline_bytes: Vec<MaybeUninit<u128>>,
    arrays: Vec<u64>,
    /// All that is small or holds pointers, packed for one transfer.
    packed: Vec<MaybeUninit<u8>>,
    packed_align: usize,
    /// The indices into `arrays`, and the places in `packed bytes`, that hold an offset into the packed bytes.
    relative_arrays: Vec<usize>,
    relative_places: Vec<usize>,
    /// The host address of each holder.
    holders: Vec<*const u8>,
    /// A work list, because a linked list may be longer than the stack is deep.
    pending: Vec<Pending>,
    seen: Seen,
    parameters: Vec<*mut c_void>,
}

// SAFETY: the pointers are scratch values, which each call sets before it uses them.
unsafe impl Send for DeepCopy {}

impl DeepCopy {
    /// Gathers what the kernel uses of `region`.
    ///
    /// # Safety
    /// `region` points to a live value of the type that `captures` describes.
    pub unsafe fn walk<A: Addresses>(
        &mut self,
        captures: &Captures,
        region: *const u8,
        addresses: &mut A,
    ) -> Result<(), A::Error> {
        self.clear();
        self.inline_bytes.resize(captures.inline_bytes.div_ceil(size_of::<u128>()), MaybeUninit::uninit());
        let inline_bytes = self.inline_bytes.as_mut_ptr().cast::<u8>();
        self.holders.push((&raw const region).cast());
        for value in captures.inline_values {
            // SAFETY: the holder has a reference at `at`, to `size` bytes, for which the inline bytes have room.
            unsafe {
                let host: *const u8 = read(self.holders[value.holder], value.at);
                host.copy_to_nonoverlapping(inline_bytes.add(value.offset), value.size);
                self.holders.push(host);
            }
        }
        // Parameters come first, so that a value which is also reached deeper down has a parameter's alignment.
        for array in captures.arrays {
            let (holder, field) = (self.holders[array.holder], &array.field);
            let mut address = Address::Device(DANGLING);
            // SAFETY: `field` describes `holder`. A `Buffer`'s holder is an inline value, and so has a copy in the inline bytes.
            unsafe {
                if is_live(field, holder) {
                    if let Kind::Buffer { .. } = field.kind {
                        hide_state(inline_bytes.add(captures.inline_values[array.holder - 1].offset + field.at));
                    }
                    if array.used {
                        address = self.follow(captures.types, field, holder, array.name, true, addresses)?;
                    }
                }
            }
            let value = match address {
                Address::Device(address) => address,
                Address::Packed(offset) => {
                    self.relative_arrays.push(self.arrays.len());
                    offset as u64
                }
            };
            self.arrays.push(value);
        }
        while let Some(Pending { key, offset, name }) = self.pending.pop() {
            let ty = &captures.types[key.ty];
            // SAFETY: `place` has copied a value of this type and length from `key.host` to `offset`.
            unsafe {
                self.patch(captures.types, ty.fields, key.host, offset, name, addresses)?;
                if let Some(element) = ty.element {
                    let all = Field { at: ty.size, kind: Kind::Repeat { element, count: key.len }, when: &[] };
                    self.patch(captures.types, &[all], key.host, offset, name, addresses)?;
                }
            }
        }
        Ok(())
    }

    /// The device memory that the packed bytes needs, unless it is empty.
    pub fn packed_layout(&self) -> Option<Layout> {
        (!self.packed.is_empty()).then(|| layout(self.packed.len(), self.packed_align))
    }

    /// The packed bytes, as it must be at the device address `base`. Call it once after a walk.
    pub fn relocate(&mut self, base: u64) -> &[MaybeUninit<u8>] {
        assert!(base.is_multiple_of(self.packed_align as u64), "the packed of the captures is misaligned");
        for index in self.relative_arrays.drain(..) {
            self.arrays[index] += base;
        }
        for at in self.relative_places.drain(..) {
            let place = self.packed[at..at + size_of::<u64>()].as_mut_ptr().cast::<u64>();
            // SAFETY: `patch` has written an offset to these bytes.
            unsafe { place.write_unaligned(place.read_unaligned() + base) };
        }
        &self.packed
    }

    /// The address of each parameter's value, as `cuLaunchKernel` takes them. They are valid until an argument changes.
    pub fn parameters(&mut self, environment: &Environment) -> &mut [*mut c_void] {
        assert!(self.relative_arrays.is_empty(), "the packed of the captures has no address yet");
        self.parameters.clear();
        self.parameters.extend([(&raw const *environment).cast_mut().cast(), self.inline_bytes.as_mut_ptr().cast()]);
        self.parameters.extend(self.arrays.iter_mut().map(|array| (&raw mut *array).cast::<c_void>()));
        &mut self.parameters
    }

    /// Forgets the last walk, and frees the memory of a large one.
    pub fn clear(&mut self) {
        if self.packed.capacity() > KEPT_BYTES {
            *self = Self::default();
        }
        self.arrays.clear();
        self.packed.clear();
        self.packed_align = Captures::ALIGN;
        self.relative_arrays.clear();
        self.relative_places.clear();
        self.holders.clear();
        self.pending.clear();
        self.seen.clear();
    }

    /// The device's value for a pointer.
    ///
    /// # Safety
    /// `field` is a live field of the value at `holder`.
    unsafe fn follow<A: Addresses>(
        &mut self,
        types: &[Type],
        field: &Field,
        holder: *const u8,
        name: &'static str,
        is_parameter: bool,
        addresses: &mut A,
    ) -> Result<Address, A::Error> {
        // SAFETY: the field is what its kind says.
        let address = unsafe {
            match field.kind {
                Kind::Pointer { target, len_at, shared } => {
                    let len = len_at.map_or(0, |at| read(holder, at));
                    let key = Key { host: read(holder, field.at), ty: target, len };
                    return self.place(types, key, name, is_parameter, shared, addresses);
                }
                Kind::Buffer { .. } if read::<*const ()>(holder, field.at + STATE) == PLACEHOLDER => DANGLING,
                Kind::Buffer { element_size } => addresses.buffer(holder.add(field.at).cast(), element_size, name)?,
                Kind::WrittenPointer => addresses.written_pointer(holder.add(field.at).cast_mut().cast())?,
                Kind::Repeat { .. } | Kind::Unused | Kind::Opaque => {
                    unreachable!("the description of `{name}` is not a pointer's")
                }
            }
        };
        // An empty array may have no memory, but a kernel assumes that no slice is null.
        Ok(Address::Device(if address == 0 { DANGLING } else { address }))
    }

    /// Copies a value, unless it has a copy already, and leaves the pointers inside it for later.
    ///
    /// # Safety
    /// `key` describes a live value.
    unsafe fn place<A: Addresses>(
        &mut self,
        types: &[Type],
        key: Key,
        name: &'static str,
        is_parameter: bool,
        shared: bool,
        addresses: &mut A,
    ) -> Result<Address, A::Error> {
        let ty = &types[key.ty];
        let element = ty.element.map(|element| &types[element]);
        let size = ty.size + element.map_or(0, |element| element.size * key.len);
        if size == 0 {
            return Ok(Address::Device(DANGLING));
        }
        let plain = ty.fields.is_empty() && element.is_none_or(|element| element.fields.is_empty());
        let large = plain && size >= if is_parameter { LARGE_PARAMETER } else { LARGE_NESTED };
        // Every cycle passes through a shared pointer, so the many small things that are owned need no record.
        let recorded = shared || large || is_parameter;
        if recorded && let Some(address) = self.seen.get(key) {
            return Ok(address);
        }
        let align = if is_parameter { ty.align.max(Captures::ALIGN) } else { ty.align };
        // An unsized struct ends in padding, which a kernel may read as a part of it.
        let size = size.next_multiple_of(ty.align);
        let address = if large {
            // SAFETY: the value has `size` bytes, and the region borrows it.
            Address::Device(unsafe { addresses.array(key.host, layout(size, align), name) }?)
        } else {
            let offset = self.packed.len().next_multiple_of(align);
            self.packed_align = self.packed_align.max(align);
            self.packed.resize(offset, MaybeUninit::new(0));
            // SAFETY: the value has `size` bytes.
            self.packed.extend_from_slice(unsafe { std::slice::from_raw_parts(key.host.cast(), size) });
            if !plain {
                self.pending.push(Pending { key, offset, name });
            }
            Address::Packed(offset)
        };
        if recorded {
            self.seen.insert(key, address);
        }
        Ok(address)
    }

    /// Replaces the pointers in a value's copy.
    ///
    /// # Safety
    /// `fields` describe the value at `host`, and the packed bytes holds its bytes at `offset`.
    unsafe fn patch<A: Addresses>(
        &mut self,
        types: &[Type],
        fields: &[Field],
        host: *const u8,
        offset: usize,
        name: &'static str,
        addresses: &mut A,
    ) -> Result<(), A::Error> {
        for field in fields {
            // SAFETY: each live field lies inside the value, and so inside its copy.
            unsafe {
                if !is_live(field, host) {
                    continue;
                }
                if let Kind::Repeat { element, count } = field.kind {
                    let Type { size, fields, .. } = types[element];
                    for at in (0..count).take_while(|_| !fields.is_empty()).map(|k| field.at + k * size) {
                        self.patch(types, fields, host.add(at), offset + at, name, addresses)?;
                    }
                    continue;
                }
                let value = match self.follow(types, field, host, name, false, addresses)? {
                    Address::Device(address) => address,
                    Address::Packed(target) => {
                        self.relative_places.push(offset + field.at);
                        target as u64
                    }
                };
                let copy = self.packed.as_mut_ptr().add(offset + field.at).cast::<u8>();
                copy.cast::<u64>().write_unaligned(value);
                if let Kind::Buffer { .. } = field.kind {
                    hide_state(copy);
                }
            }
        }
        Ok(())
    }
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("what fits in the host's memory has a layout")
}

/// Makes a header's `state` the device's: null, unless it is a placeholder.
///
/// # Safety
/// `header` points to a writable copy of a `BufferHeader`.
unsafe fn hide_state(header: *mut u8) {
    // SAFETY: the field is inside the header.
    unsafe {
        if read::<*const ()>(header, STATE) != PLACEHOLDER {
            header.add(STATE).cast::<usize>().write_unaligned(0);
        }
    }
}
