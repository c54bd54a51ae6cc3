//! Brings home the values that a marked block has to itself.
//!
//! They come back as bytes, with the device's pointers in them. Each pointer must be as it went, and gets the host's
//! address again. A `Buffer` carries a *ticket*, by which it may have taken another's place.

use super::field::{is_live, read};
use super::seen::Key;
use super::{DeepCopy, Elements, Footprint, all_fields, element_size, size_of_value};
use offload_kernels::contract::binding::BufferHeader;
use offload_kernels::contract::captures::{Field, Kind, Type, View};
use std::mem::{MaybeUninit, offset_of};
use std::ops::Range;

type Header = BufferHeader<u8>;

const TICKET: usize = offset_of!(Header, capacity);

/// The values that come home. It is empty unless the region is a marked block.
#[derive(Default)]
pub(super) struct Changes {
    values: Vec<Value>,
    /// The views whose hulls are in the packed bytes, with their offsets, shapes and names.
    views: Vec<(Elements, usize, &'static str, &'static str)>,
    /// The `Buffer`s in them, by ticket.
    buffers: Vec<*const Header>,
    /// Where the inline bytes and the packed bytes arrive.
    arrived: [Vec<MaybeUninit<u8>>; 2],
}

struct Value {
    key: Key,
    name: &'static str,
    /// In the packed bytes, or else in the inline bytes.
    is_packed: bool,
    offset: usize,
}

/// Something that a marked block may change, in the inline bytes or the packed bytes.
pub(crate) struct Changed<'a> {
    pub name: &'static str,
    pub shape: &'static str,
    pub host: *const u8,
    pub bytes: usize,
    /// `None` unless it is an array.
    pub element_size: Option<usize>,
    pub footprint: Option<&'a Footprint>,
    pub is_packed: bool,
    pub offset: usize,
    /// The bytes that a kernel does not leave as the host has them, since they belong to pointers.
    pub pointers: Vec<Range<usize>>,
}

impl Changes {
    pub fn add(&mut self, key: Key, name: &'static str, is_packed: bool, offset: usize) {
        self.values.push(Value { key, name, is_packed, offset });
    }

    pub fn add_view(&mut self, elements: Elements, offset: usize, shape: &'static str, name: &'static str) {
        self.views.push((elements, offset, shape, name));
    }

    /// Gives the `copy` of a `Buffer`'s header a ticket.
    ///
    /// # Safety
    /// `copy` is writable.
    pub unsafe fn add_buffer(&mut self, header: *const u8, copy: *mut u8) {
        // SAFETY: the field is inside the header.
        unsafe { copy.add(TICKET).cast::<usize>().write_unaligned(self.buffers.len()) };
        self.buffers.push(header.cast());
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.views.clear();
        self.buffers.clear();
    }
}

impl DeepCopy {
    /// Room for the inline bytes as the kernel leaves them, and for the packed bytes if it may change any.
    pub fn arrivals(&mut self) -> [*mut [MaybeUninit<u8>]; 2] {
        let Changes { values, views, .. } = &self.changes;
        let packed =
            if !views.is_empty() || values.iter().any(|value| value.is_packed) { self.packed.len() } else { 0 };
        self.changes.arrived = [size_of_val(&*self.inline_bytes), packed].map(|len| vec![MaybeUninit::uninit(); len]);
        self.changes.arrived.each_mut().map(|bytes| &raw mut **bytes)
    }

    /// Lists the values that come home.
    ///
    /// # Safety
    /// `types` are those of the walk, and nothing that it has found has changed since.
    pub unsafe fn changed(&self, types: &[Type]) -> Vec<Changed<'_>> {
        let values = self.changes.values.iter().map(|&Value { key, name, is_packed, offset }| {
            let (ty, host, bytes) = (&types[key.ty], key.host, size_of_value(types, key));
            // SAFETY: the fields describe the value.
            let pointers = ty.fields.iter().filter(|field| !is_packed && unsafe { is_live(field, host) });
            let (pointers, element_size) = (pointers.map(|it| it.extent.clone()).collect(), element_size(types, ty));
            Changed { name, shape: ty.shape, host, bytes, element_size, footprint: None, is_packed, offset, pointers }
        });
        let views = self.changes.views.iter().map(|&(ref elements, offset, shape, name)| Changed {
            name,
            shape,
            host: elements.host,
            bytes: elements.footprint.hull(),
            element_size: Some(elements.element_size),
            footprint: Some(&elements.footprint),
            is_packed: true,
            offset,
            pointers: Vec::new(),
        });
        values.chain(views).collect()
    }

    /// Stores what has arrived in the host's values. If a pointer has changed it stores nothing, and gives the name of
    /// the variable that leads to it, which may be empty.
    ///
    /// # Safety
    /// The [`arrivals`](Self::arrivals) are filled, by a kernel that has succeeded. `types` are those of the walk, and
    /// the region still borrows all that it did.
    pub unsafe fn store_changes(&mut self, types: &[Type]) -> Result<(), &'static str> {
        let Changes { values, views, buffers, arrived } = &mut self.changes;
        // SAFETY: each is the header of a live `Buffer`.
        let headers = buffers.iter().map(|&header| Some(unsafe { header.read_unaligned() })).collect();
        let (mut restorer, arrived) = (Restorer { types, headers }, arrived.each_mut().map(|it| it.as_mut_ptr()));
        let place = |value: &Value| arrived[usize::from(value.is_packed)].wrapping_add(value.offset).cast::<u8>();
        for value in &*values {
            let sent = value.is_packed.then(|| self.packed.as_ptr().wrapping_add(value.offset).cast());
            let copies = Copies { old: value.key.host, sent, new: place(value) };
            for fields in all_fields(&types[value.key.ty], value.key.len).slices() {
                // SAFETY: all three are values of the type that has these fields.
                unsafe { restorer.restore(fields, copies) }.ok_or(value.name)?;
            }
        }
        for value in &*values {
            // SAFETY: the block borrows the value exclusively, and its copy holds the host's pointers again.
            unsafe {
                value.key.host.cast_mut().copy_from_nonoverlapping(place(value), size_of_value(types, value.key))
            };
        }
        for (Elements { host, footprint, .. }, offset, ..) in &*views {
            // SAFETY: the block borrows the elements exclusively, and their hull has arrived at that offset.
            unsafe { footprint.copy(arrived[1].add(*offset).cast(), host.cast_mut(), footprint.hull()) };
        }
        Ok(())
    }
}

/// One value: on the host, as it went to the device, and as it has come back.
#[derive(Clone, Copy)]
struct Copies {
    old: *const u8,
    /// In the inline bytes there is none: the kernel leaves 0 for a pointer that has not changed.
    sent: Option<*const u8>,
    new: *mut u8,
}

struct Restorer<'a> {
    types: &'a [Type],
    /// The `Buffer`s that have no place yet, by ticket.
    headers: Vec<Option<Header>>,
}

impl Restorer<'_> {
    /// Puts the host's pointers into the new value, unless one has changed.
    ///
    /// # Safety
    /// The copies are values of a type that has `fields`.
    unsafe fn restore(&mut self, fields: &[Field], copies: Copies) -> Option<()> {
        let Copies { old, sent, new } = copies;
        // SAFETY: each field that is live in the old value lies inside all three, and is initialised.
        unsafe {
            for Field { at, extent, kind, .. } in fields.iter().filter(|field| is_live(field, old)) {
                let bytes = |value: *const u8| std::slice::from_raw_parts(value.add(extent.start), extent.len());
                match *kind {
                    Kind::Repeat { element, count } => {
                        let Type { size, fields, .. } = self.types[element];
                        for by in (0..count).take_while(|_| !fields.is_empty()).map(|k| at + k * size) {
                            let sent = sent.map(|sent| sent.add(by));
                            self.restore(fields, Copies { old: old.add(by), sent, new: new.add(by) })?;
                        }
                    }
                    Kind::Buffer { .. } => {
                        let header = self.headers.get_mut(read::<usize>(new, at + TICKET))?.take()?;
                        new.add(*at).cast::<Header>().write_unaligned(header);
                    }
                    // A kernel that changes it does not build.
                    Kind::Opaque => new.add(extent.start).copy_from_nonoverlapping(old.add(extent.start), extent.len()),
                    Kind::Pointer { .. } | Kind::View(_) | Kind::Unused | Kind::WrittenPointer => {
                        let owner_at = if let Kind::View(View { owner_at, .. }) = *kind { owner_at } else { None };
                        for at in owner_at.into_iter().chain([*at]) {
                            (read::<u64>(new, at) == sent.map_or(0, |sent| read(sent, at))).then_some(())?;
                            new.add(at).cast::<*const u8>().write_unaligned(read(old, at));
                        }
                        (bytes(new) == bytes(old)).then_some(())?;
                    }
                }
            }
            // An enum's tag may lie in a pointer, so it is read only now.
            fields.iter().all(|field| is_live(field, new) == is_live(field, old)).then_some(())
        }
    }
}
