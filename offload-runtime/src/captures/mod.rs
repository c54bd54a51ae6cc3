//! The deep copy: from a live region and its [`Captures`] to a kernel's parameters. It knows no driver.
//!
//! A launch calls [`DeepCopy::walk`], which asks a [`Placer`] for the large arrays and packs all else into one run of
//! bytes. If there are any [packed bytes](DeepCopy::packed_layout), it then finds device memory for them. Up to here no
//! pointer has an address: [`DeepCopy::relocate`] gives them theirs, and then the [parameters](DeepCopy::parameters)
//! can be read.

mod changes;
mod field;
mod footprint;
mod saved;
mod seen;
mod slices;
mod texts;
mod views;

pub(crate) use changes::Changed;
use changes::Changes;
pub(crate) use field::inline_number;
use field::{capacity_at, is_live, read};
pub(crate) use footprint::Footprint;
use offload_kernels::contract::binding::{BufferHeader, PLACEHOLDER};
use offload_kernels::contract::captures::{Captures, Field, Kind, Type, View};
use offload_kernels::contract::environment::Environment;
pub(crate) use saved::SavedParameters;
use seen::{Key, Seen};
use slices::{Deferred, Runs};
use std::alloc::Layout;
use std::collections::HashMap;
use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};
pub(crate) use texts::{intern, replace_texts};
pub(crate) use views::Elements;

/// From this size an array parameter without pointers is worth a transfer of its own.
const LARGE_PARAMETER: usize = 8 << 10;
/// The same for an array deeper down, of which there may be thousands.
const LARGE_NESTED: usize = 256 << 10;
/// Working memory above this size is not kept for the next launch.
const KEPT_BYTES: usize = 1 << 20;

const STATE: usize = offset_of!(BufferHeader<u8>, state);

/// A place on the device: so many bytes into one of a launch's allocations. The offset may wrap.
#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub allocation: usize,
    pub offset: usize,
}

impl Pointer {
    /// Stands for what is empty or unused. Allocation 0 has no memory, but an address that is not null and that is
    /// aligned for every type.
    pub const DANGLING: Self = Self { allocation: 0, offset: 0 };

    pub fn offset(self, bytes: usize) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// Finds the places of large and written arrays on the device. Each is aligned to 16, and to its elements.
///
/// A `name` is what the user calls the array, or the variable that leads to it. A `shape` is that of an element that a
/// marked block may change.
pub(crate) trait Placer {
    /// Why there is no place.
    type Error;

    /// The elements of a `Buffer` that the kernel reads. It may be a placeholder, be empty, or come up twice.
    ///
    /// # Safety
    /// `header` is that of a live `Buffer`, whose elements have `element_size` bytes.
    unsafe fn buffer(
        &mut self,
        header: *const BufferHeader<u8>,
        element_size: usize,
        name: &'static str,
    ) -> Result<Pointer, Self::Error>;

    /// The elements of a `Buffer` that a marked block has to itself, and so may write.
    ///
    /// # Safety
    /// `header` is that of a live `Buffer`, which is borrowed exclusively, and whose elements have this layout.
    unsafe fn changed_buffer(
        &mut self,
        header: *mut BufferHeader<u8>,
        element: Layout,
        has_cells: bool,
        shape: &'static str,
        name: &'static str,
    ) -> Result<Pointer, Self::Error>;

    /// As [`Self::array`], for one that a marked block may change, and which comes home if that succeeds.
    ///
    /// # Safety
    /// `host` is writable too, and holds whole values of `element_size` bytes.
    unsafe fn changed_array(
        &mut self,
        host: *mut u8,
        layout: Layout,
        element_size: usize,
        shape: &'static str,
        name: &'static str,
    ) -> Result<Pointer, Self::Error>;

    /// Element 0 of the written array whose `ArrayBinding::pointer_at` this is.
    fn written_pointer(&mut self, pointer_at: *mut *mut u8) -> Result<Pointer, Self::Error>;

    /// A copy of a large array that holds no pointers.
    ///
    /// # Safety
    /// `host` is readable for `layout.size()` bytes for as long as the region is borrowed.
    unsafe fn array(&mut self, host: *const u8, layout: Layout, name: &'static str) -> Result<Pointer, Self::Error>;

    /// The start of a copy of a large view's hull, at the view's [phase](Elements::phase).
    ///
    /// # Safety
    /// The region borrows the elements, exclusively if they say so.
    unsafe fn view(
        &mut self,
        elements: &Elements,
        shape: &'static str,
        name: &'static str,
    ) -> Result<Pointer, Self::Error>;
}

/// Where a value's copy is.
#[derive(Clone, Copy)]
enum Target {
    Apart(Pointer),
    /// At this offset in the packed bytes.
    Packed(usize),
}

impl Target {
    fn offset(self, bytes: usize) -> Self {
        match self {
            Self::Apart(pointer) => Self::Apart(pointer.offset(bytes)),
            Self::Packed(offset) => Self::Packed(offset.wrapping_add(bytes)),
        }
    }
}

/// A value in the packed bytes whose pointers are still the host's.
struct Pending {
    key: Key,
    offset: usize,
    name: &'static str,
}

/// How a field has been reached.
#[derive(Clone, Copy)]
struct Way {
    /// What the user calls it, or the variable that leads to it.
    name: &'static str,
    is_parameter: bool,
    /// A marked block may change the value that it lies in.
    is_exclusive: bool,
}

/// One launch's copy. Reusing it spares the next launch all allocation.
#[derive(Default)]
pub(crate) struct DeepCopy {
    inline_bytes: Vec<MaybeUninit<u128>>,
    /// The array parameters, and their values once they have been relocated.
    arrays: Vec<Target>,
    array_values: Vec<u64>,
    /// All that is small or holds pointers, packed for one transfer.
    packed: Vec<MaybeUninit<u8>>,
    packed_align: usize,
    /// The offset of each pointer in `packed`, and what it must point to.
    relocations: Vec<(usize, Target)>,
    /// The host address of each holder.
    holders: Vec<*const u8>,
    /// A work list, because a linked list may be longer than the stack is deep.
    pending: Vec<Pending>,
    deferred: Vec<Deferred>,
    runs: Runs,
    seen: Seen,
    /// Where the first element of each view is.
    views: HashMap<Elements, Target>,
    changes: Changes,
    parameters: Vec<*mut c_void>,
}

// SAFETY: the pointers are scratch values, which each call sets before it uses them.
unsafe impl Send for DeepCopy {}

impl DeepCopy {
    /// Gathers what the kernel uses of `region`.
    ///
    /// # Safety
    /// `region` points to a live value of the type that `captures` describes.
    pub unsafe fn walk<P: Placer>(
        &mut self,
        captures: &Captures,
        region: *const u8,
        placer: &mut P,
    ) -> Result<(), P::Error> {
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
                value
                    .changed
                    .inspect(|&ty| self.changes.add(Key { host, ty, len: 0 }, value.name, false, value.offset));
            }
        }
        // Parameters come first, so that a value which is also reached deeper down has a parameter's alignment.
        for array in captures.arrays {
            let (holder, field) = (self.holders[array.holder], &array.field);
            let mut target = Target::Apart(Pointer::DANGLING);
            // SAFETY: `field` describes `holder`. A `Buffer`'s holder is an inline value, whose copy is changed.
            unsafe {
                if is_live(field, holder) {
                    let value = array.holder.checked_sub(1).map(|number| &captures.inline_values[number]);
                    let is_exclusive = value.is_some_and(|value| value.changed.is_some());
                    if let (Kind::Buffer { .. }, Some(value)) = (field.kind, value) {
                        self.copy_header(holder.add(field.at), inline_bytes.add(value.offset + field.at), is_exclusive);
                    }
                    if array.used {
                        let way = Way { name: array.name, is_parameter: true, is_exclusive };
                        target = self.follow(captures.types, field, holder, way, placer)?;
                    }
                }
            }
            self.arrays.push(target);
        }
        while !self.pending.is_empty() {
            while let Some(Pending { key, offset, name }) = self.pending.pop() {
                let ty = &captures.types[key.ty];
                let way = Way { name, is_parameter: false, is_exclusive: ty.is_exclusive };
                for fields in all_fields(ty, key.len).slices() {
                    // SAFETY: `pack` has copied a value of this type and length from `key.host` to `offset`.
                    unsafe { self.patch(captures.types, fields, key.host, offset, way, placer) }?;
                }
            }
            // SAFETY: `patch` defers only live slices that take memory.
            unsafe { self.place_deferred(captures.types, placer) }?;
        }
        Ok(())
    }

    /// The device memory that the packed bytes need, unless there are none.
    pub fn packed_layout(&self) -> Option<Layout> {
        (!self.packed.is_empty()).then(|| layout(self.packed.len(), self.packed_align))
    }

    /// Gives every pointer its address, and returns the packed bytes as they must be at `packed` on the device.
    #[inline]
    pub fn relocate(&mut self, packed: Pointer, address_of: impl Fn(Pointer) -> u64) -> &[MaybeUninit<u8>] {
        assert!(address_of(packed).is_multiple_of(self.packed_align as u64), "the packed captures are misaligned");
        let address_of = |target: &Target| match *target {
            Target::Apart(pointer) => address_of(pointer),
            Target::Packed(offset) => address_of(packed.offset(offset)),
        };
        self.array_values.clear();
        self.array_values.extend(self.arrays.iter().map(address_of));
        for (at, target) in &self.relocations {
            self.packed[*at..][..size_of::<u64>()].write_copy_of_slice(&address_of(target).to_ne_bytes());
        }
        &self.packed
    }

    /// The address of each parameter's value, as `cuLaunchKernel` takes them. They are valid until an argument changes.
    #[inline]
    pub fn parameters(&mut self, environment: &Environment) -> &mut [*mut c_void] {
        assert!(self.array_values.len() == self.arrays.len(), "the captures have not been relocated");
        saved::list(&mut self.parameters, environment, &mut self.inline_bytes, &mut self.array_values)
    }

    /// Whether the region that this is the copy of is small enough to lie in the inline bytes.
    pub fn has_inline(&self, region: *const u8) -> bool {
        self.holders.get(1) == Some(&region)
    }

    /// Changes the copy of a field of the region, which is the first inline value, for the next launch.
    ///
    /// # Safety
    /// This is the copy of `region`, and `field` lies in that.
    pub unsafe fn set_in_region<T>(&mut self, region: *const u8, field: *const T, value: T) {
        let offset = field.addr() - region.addr();
        assert!(self.has_inline(region), "the region is among the kernel's parameters");
        // SAFETY: the inline bytes start with the whole region.
        unsafe { self.inline_bytes.as_mut_ptr().cast::<u8>().add(offset).cast::<T>().write_unaligned(value) };
    }

    /// The inline bytes.
    pub fn inline_bytes(&self) -> *const [u8] {
        std::ptr::slice_from_raw_parts(self.inline_bytes.as_ptr().cast(), size_of_val(&*self.inline_bytes))
    }

    /// What the array parameters point to; and the offset of each pointer in the packed bytes, with what that does.
    pub fn pointers(&self, packed: Pointer) -> (Vec<Pointer>, Vec<(usize, Pointer)>) {
        let pointer = |target: Target| match target {
            Target::Apart(pointer) => pointer,
            Target::Packed(offset) => packed.offset(offset),
        };
        let within = self.relocations.iter().map(|&(at, target)| (at, pointer(target))).collect();
        (self.arrays.iter().copied().map(pointer).collect(), within)
    }

    /// Whether its memory is small enough to keep for the next launch.
    pub fn is_worth_keeping(&self) -> bool {
        self.packed.capacity() <= KEPT_BYTES
    }

    /// Forgets the last walk.
    fn clear(&mut self) {
        self.arrays.clear();
        self.packed.clear();
        self.packed_align = Captures::ALIGN;
        self.array_values.clear();
        self.relocations.clear();
        self.holders.clear();
        self.pending.clear();
        self.deferred.clear();
        self.runs.clear();
        self.seen.clear();
        self.views.clear();
        self.changes.clear();
    }

    /// Where a pointer's target is on the device.
    ///
    /// # Safety
    /// `field` is a live field of the value at `holder`.
    unsafe fn follow<P: Placer>(
        &mut self,
        types: &[Type],
        field: &Field,
        holder: *const u8,
        way @ Way { name, is_parameter, is_exclusive }: Way,
        placer: &mut P,
    ) -> Result<Target, P::Error> {
        // SAFETY: the field is what its kind says.
        let pointer = unsafe {
            match field.kind {
                Kind::Pointer { target: ty, len_at, shared } => {
                    let len = len_at.map_or(0, |at| read(holder, at));
                    let mut key = Key { host: read(holder, field.at), ty, len };
                    // Safe code in a marked block can write a `Vec`'s spare capacity, so its copy needs that too.
                    if types[ty].is_exclusive
                        && let Some(at) = capacity_at(field)
                    {
                        let whole = Key { len: len.max(read(holder, at)), ..key };
                        if whole.len > len && !is_plain(types, &types[ty]) {
                            return Ok(self.pack_with_room(types, key, size_of_value(types, whole), name));
                        }
                        key = whole;
                    }
                    return self.place(types, key, name, is_parameter, shared, placer);
                }
                Kind::Buffer { element_size, element_align, has_cells, shape } if is_exclusive => {
                    let header = holder.add(field.at).cast_mut().cast();
                    placer.changed_buffer(header, layout(element_size, element_align), has_cells, shape, name)?
                }
                Kind::Buffer { element_size, .. } => placer.buffer(holder.add(field.at).cast(), element_size, name)?,
                Kind::View(view) => return self.place_view(view, holder, field.at, way, placer),
                Kind::WrittenPointer => placer.written_pointer(holder.add(field.at).cast_mut().cast())?,
                Kind::Repeat { .. } | Kind::Unused | Kind::Opaque => {
                    unreachable!("the description of `{name}` is not a pointer's")
                }
            }
        };
        Ok(Target::Apart(pointer))
    }

    /// Copies a value, unless it has a copy already, and leaves the pointers inside it for later.
    ///
    /// # Safety
    /// `key` describes a live value.
    unsafe fn place<P: Placer>(
        &mut self,
        types: &[Type],
        key: Key,
        name: &'static str,
        is_parameter: bool,
        shared: bool,
        placer: &mut P,
    ) -> Result<Target, P::Error> {
        let ty = &types[key.ty];
        let size = size_of_value(types, key);
        if size == 0 {
            return Ok(Target::Apart(Pointer::DANGLING));
        }
        let large = is_plain(types, ty) && is_large(size, is_parameter);
        // Every cycle passes through a shared pointer, so the many small things that are owned need no record.
        let recorded = shared || large || is_parameter;
        if recorded && let Some(target) = self.seen.get(key) {
            return Ok(target);
        }
        let align = if is_parameter { ty.align.max(Captures::ALIGN) } else { ty.align };
        // An unsized struct ends in padding, which a kernel may read as a part of it.
        let size = size.next_multiple_of(ty.align);
        let target = if large && ty.is_exclusive {
            let element_size = element_size(types, ty).unwrap_or(size);
            // SAFETY: the value has `size` bytes, and the region borrows it exclusively.
            Target::Apart(unsafe {
                placer.changed_array(key.host.cast_mut(), layout(size, align), element_size, ty.shape, name)
            }?)
        } else if large {
            // SAFETY: the value has `size` bytes, and the region borrows it.
            Target::Apart(unsafe { placer.array(key.host, layout(size, align), name) }?)
        } else {
            // SAFETY: the value has `size` bytes.
            unsafe { self.pack(types, key, size, align, name) }
        };
        if recorded {
            self.seen.insert(key, target);
        }
        Ok(target)
    }

    /// Appends a value to the packed bytes, and leaves the pointers inside it for later.
    ///
    /// # Safety
    /// `key` describes a live value of `size` bytes.
    unsafe fn pack(&mut self, types: &[Type], key: Key, size: usize, align: usize, name: &'static str) -> Target {
        let offset = self.packed.len().next_multiple_of(align);
        self.packed_align = self.packed_align.max(align);
        self.packed.resize(offset, MaybeUninit::new(0));
        // SAFETY: the value has `size` bytes.
        self.packed.extend_from_slice(unsafe { std::slice::from_raw_parts(key.host.cast(), size) });
        if !is_plain(types, &types[key.ty]) {
            self.pending.push(Pending { key, offset, name });
        }
        if types[key.ty].is_exclusive {
            self.changes.add(key, name, true, offset);
        }
        Target::Packed(offset)
    }

    /// As [`Self::pack`], for a slice that may grow to so many bytes.
    ///
    /// # Safety
    /// `key` describes a live slice.
    unsafe fn pack_with_room(&mut self, types: &[Type], key: Key, room: usize, name: &'static str) -> Target {
        let (size, align) = (size_of_value(types, key), types[key.ty].align.max(Captures::ALIGN));
        // SAFETY: the slice has `size` bytes.
        let target = unsafe { self.pack(types, key, size, align, name) };
        self.packed.resize(self.packed.len() + room - size, MaybeUninit::new(0));
        target
    }

    /// Makes the `copy` of a `Buffer`'s header the device's. Its `state` is null there, unless it is a placeholder.
    ///
    /// # Safety
    /// `copy` points to a writable copy of the `BufferHeader` at `header`.
    unsafe fn copy_header(&mut self, header: *const u8, copy: *mut u8, is_exclusive: bool) {
        // SAFETY: the field is inside the header.
        unsafe {
            if read::<*const ()>(copy, STATE) != PLACEHOLDER {
                copy.add(STATE).cast::<usize>().write_unaligned(0);
            }
            if is_exclusive {
                self.changes.add_buffer(header, copy);
            }
        }
    }

    /// Follows the pointers in a value, and notes where its copy needs their new addresses.
    ///
    /// # Safety
    /// `fields` describe the value at `host`, and the packed bytes hold a copy of it at `offset`.
    unsafe fn patch<P: Placer>(
        &mut self,
        types: &[Type],
        fields: &[Field],
        host: *const u8,
        offset: usize,
        way: Way,
        placer: &mut P,
    ) -> Result<(), P::Error> {
        for field in fields {
            // SAFETY: each live field lies inside the value, and so inside its copy.
            unsafe {
                if !is_live(field, host) {
                    continue;
                }
                if let Kind::Repeat { element, count } = field.kind {
                    let Type { size, fields, .. } = types[element];
                    for at in (0..count).take_while(|_| !fields.is_empty()).map(|k| field.at + k * size) {
                        self.patch(types, fields, host.add(at), offset + at, way, placer)?;
                    }
                    continue;
                }
                if let Kind::Pointer { target: ty, len_at: Some(len_at), shared: true } = field.kind
                    && let Type { size: 0, element: Some(element), align, .. } = types[ty]
                    && let key = (Key { host: read(host, field.at), ty, len: read(host, len_at) })
                    && key.len * types[element].size > 0
                    && align == types[element].align
                {
                    self.deferred.push(Deferred { key, at: offset + field.at, name: way.name });
                    continue;
                }
                let target = self.follow(types, field, host, way, placer)?;
                self.relocations.push((offset + field.at, target));
                if let Kind::View(View { owner_at: Some(at), .. }) = field.kind {
                    let distance = read::<usize>(host, at).wrapping_sub(read(host, field.at));
                    self.relocations.push((offset + at, target.offset(distance)));
                }
                if let Kind::Buffer { .. } = field.kind {
                    let copy = self.packed.as_mut_ptr().add(offset + field.at).cast();
                    self.copy_header(host.add(field.at), copy, way.is_exclusive);
                }
            }
        }
        Ok(())
    }
}

/// Whether a value of this type holds no pointers.
fn is_plain(types: &[Type], ty: &Type) -> bool {
    ty.fields.is_empty() && ty.element.is_none_or(|element| types[element].fields.is_empty())
}

/// `None` unless it is a slice.
fn element_size(types: &[Type], ty: &Type) -> Option<usize> {
    ty.element.filter(|_| ty.size == 0).map(|element| types[element].size)
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("what fits in the host's memory has a layout")
}

fn is_large(bytes: usize, is_parameter: bool) -> bool {
    bytes >= if is_parameter { LARGE_PARAMETER } else { LARGE_NESTED }
}

/// The bytes of a value, with no padding after its elements.
fn size_of_value(types: &[Type], Key { ty, len, .. }: Key) -> usize {
    types[ty].size + types[ty].element.map_or(0, |element| types[element].size * len)
}

/// The fields of a value with `len` elements: its type's own, and one for those.
fn all_fields(ty: &Type, len: usize) -> AllFields {
    let repeat = |element| Field { at: ty.size, extent: 0..0, kind: Kind::Repeat { element, count: len }, when: &[] };
    AllFields(ty.fields, ty.element.map(repeat))
}

struct AllFields(&'static [Field], Option<Field>);

impl AllFields {
    fn slices(&self) -> [&[Field]; 2] {
        [self.0, self.1.as_slice()]
    }
}
