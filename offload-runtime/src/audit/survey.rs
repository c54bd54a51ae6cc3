//! Copies, on the host, all that a region may change, and for a recording also all that it reads.
//!
//! It takes the place of a GPU in the deep copy, so it finds just what a launch does.

use super::environment;
use crate::buffer::{Problem, State};
use crate::captures::{Changed, DeepCopy, Elements, Footprint, Placer, Pointer};
use crate::compare::{Subject, UNKNOWN, filled};
use crate::launch::{Launch, PACKED};
use crate::recording::{Bytes, Link, Memory};
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Binding, BufferHeader, Home, PLACEHOLDER};
use offload_kernels::contract::captures::Captures;
use std::alloc::Layout;
use std::collections::HashMap;
use std::ops::Range;

/// Some bytes of the program's.
#[derive(Clone)]
pub(super) struct Source {
    owner: Owner,
    bytes: Range<usize>,
}

#[derive(Clone)]
enum Owner {
    /// With which of the bytes are its own, if not all.
    Host(*mut u8, Option<Footprint>),
    /// A marked block may move the `Buffer`, but its state stays.
    Buffer(*const State),
}

impl Source {
    fn host(start: *const u8, bytes: usize, footprint: Option<&Footprint>) -> Self {
        Self { owner: Owner::Host(start.cast_mut(), footprint.cloned()), bytes: 0..bytes }
    }

    /// Tells it from any other.
    pub fn identity(&self) -> (usize, usize, usize) {
        match self.owner {
            Owner::Host(start, _) => (start.addr(), self.bytes.start, self.bytes.end),
            Owner::Buffer(state) => (state.addr(), self.bytes.start, self.bytes.end),
        }
    }

    /// Gaps come as zeros.
    ///
    /// # Safety
    /// The region borrows it, and is not running.
    pub unsafe fn read(&self, cause: Cause) -> Result<Vec<u8>, Problem> {
        let (Range { start, .. }, len) = (&self.bytes, self.bytes.len());
        // SAFETY: the bytes are there, and the copy has room for them.
        let (bytes, result) = filled(len, |to| unsafe {
            match &self.owner {
                _ if len == 0 => {}
                Owner::Host(host, None) => host.add(*start).copy_to_nonoverlapping(to, len),
                Owner::Host(host, Some(gaps)) => gaps.skip(*start).copy(host.wrapping_add(*start), to, len),
                Owner::Buffer(state) => (**state).peek(self.bytes.clone(), to, cause)?,
            }
            Ok(())
        });
        result.map(|()| bytes)
    }

    /// # Safety
    /// The region borrows it exclusively, and is not running. `bytes` have been read from it.
    pub unsafe fn write(&self, bytes: &[u8], cause: Cause) -> Result<(), Problem> {
        let (start, from, len) = (self.bytes.start, bytes.as_ptr(), bytes.len());
        // SAFETY: the bytes are there, and may be written.
        unsafe {
            match &self.owner {
                Owner::Host(host, None) => host.add(start).copy_from_nonoverlapping(from, len),
                Owner::Host(host, Some(gaps)) => gaps.skip(start).copy(from, host.wrapping_add(start), len),
                Owner::Buffer(state) => (**state).reclaim(cause)?.add(start).copy_from_nonoverlapping(from, len),
            }
        }
        Ok(())
    }
}

/// Something that a region may change. Four of the fields are a [`Subject`]'s.
pub(super) struct Place {
    pub name: String,
    pub shape: &'static str,
    pub size: usize,
    pub first: Option<usize>,
    pub source: Source,
    /// Where a kernel leaves it, among the survey's memories.
    pub copy: Pointer,
    /// As `Changed::pointers`.
    pub pointers: Vec<Range<usize>>,
}

impl Place {
    pub fn subject(&self) -> Subject<'_> {
        Subject { name: &self.name, shape: self.shape, size: self.size, first: self.first }
    }
}

pub(super) struct Survey<'a> {
    launch: &'a Launch<'a>,
    has_inputs: bool,
    pub places: Vec<Place>,
    /// The first ones are the environment's. They have contents only if the survey has inputs.
    pub memories: Vec<Memory>,
    /// Element 0 of the array for each `ArrayBinding::pointer_at`.
    written: Vec<(*mut *mut u8, Pointer)>,
    /// The `Buffer`s that are read, which may come up twice.
    buffers: HashMap<*const State, Pointer>,
}

impl<'a> Survey<'a> {
    /// What the region may change.
    ///
    /// # Safety
    /// The launch's region and bindings are valid, and it is not running.
    pub unsafe fn places(launch: &'a Launch<'a>) -> Result<Vec<Place>, Problem> {
        // SAFETY: the conditions are the same.
        let mut this = unsafe { Self::of_bindings(launch, false) }?;
        if launch.request.is_block {
            // SAFETY: the conditions are the same.
            unsafe { this.walk() }?;
        }
        Ok(this.places)
    }

    /// That and all inputs, with the deep copy and what its array parameters point to.
    ///
    /// # Safety
    /// As [`Self::places`].
    pub unsafe fn with_inputs(launch: &'a Launch<'a>) -> Result<(Self, DeepCopy, Vec<Pointer>), Problem> {
        // SAFETY: the conditions are the same.
        unsafe {
            let mut this = Self::of_bindings(launch, true)?;
            let (captures, arrays) = this.walk()?;
            Ok((this, captures, arrays))
        }
    }

    pub fn add(&mut self, memory: Memory) -> Pointer {
        self.memories.push(memory);
        Pointer { allocation: self.memories.len(), offset: 0 }
    }

    /// # Safety
    /// As [`Self::places`].
    unsafe fn of_bindings(launch: &'a Launch<'a>, has_inputs: bool) -> Result<Self, Problem> {
        let (places, written, buffers) = Default::default();
        let mut this = Self { launch, has_inputs, places, memories: environment::memories(launch), written, buffers };
        let mut values = 1..;
        for binding in launch.request.bindings {
            match binding {
                Binding::Array(array) => {
                    // SAFETY: the binding is valid.
                    let pointer = unsafe { this.bound_array(array) }?;
                    this.written.push((array.pointer_at, pointer));
                }
                Binding::Result(result) => this.places.push(Place {
                    name: format!("reduced value {}", values.next().unwrap_or_default()),
                    shape: shape_at(launch, result.described_at),
                    size: result.size,
                    first: None,
                    source: Source::host(result.place, result.size, None),
                    copy: environment::RESULTS.offset(result.offset),
                    pointers: Vec::new(),
                }),
            }
        }
        Ok(this)
    }

    /// Gives element 0. Only the touched elements get memory.
    ///
    /// # Safety
    /// The binding is valid, and the pointer of a slice holds the host's address.
    unsafe fn bound_array(&mut self, array: &ArrayBinding) -> Result<Pointer, Problem> {
        let &ArrayBinding { name, size, len, .. } = array;
        let (align, in_bytes) = (array.align.max(Captures::ALIGN), |it: &Range<usize>| it.start * size..it.end * size);
        // SAFETY: the binding's pointers lead into the live region, which borrows a `Buffer` exclusively.
        let owner = unsafe {
            match array.home {
                Home::Zeroed | Home::Locks => return Ok(self.add(Memory::zeroed("checks", len * size, align))),
                Home::Scratch => return Ok(self.add(Memory::scratch("spare room", len * size, align))),
                Home::Buffer(header) => Owner::Buffer(State::attach(header, size, array.align)),
                Home::Slice => Owner::Host(
                    *array.pointer_at,
                    array.gaps.and_then(|it| {
                        Footprint::new(size, (*it.shape).iter().copied().zip((*it.strides).iter().copied()))
                    }),
                ),
            }
        };
        let touched = in_bytes(&array.touched);
        if touched.is_empty() {
            return Ok(Pointer::DANGLING);
        }
        let (phase, source) = (touched.start % align, Source { owner, bytes: touched.clone() });
        // SAFETY: the region borrows the array.
        let first_element = unsafe {
            match array.overwritten {
                true => self.add(Memory::zeroed(name, phase + touched.len(), align)).offset(phase),
                false => self.input(name, &source, align, phase)?,
            }
        }
        .offset(touched.start.wrapping_neg());
        // The program keeps all of a `Buffer` as the kernel leaves it, so a stray write counts. A replay lacks the rest.
        let is_whole = !self.has_inputs && matches!(array.home, Home::Buffer(_));
        let kept = if is_whole { 0..len } else { array.written.clone() };
        if !kept.is_empty() {
            let (shape, bytes) = (shape_at(self.launch, array.pointer_at.cast()), in_bytes(&kept));
            let copy = first_element.offset(bytes.start);
            self.add_array(name, shape, size, kept.start, Source { bytes, ..source }, copy);
        }
        Ok(first_element)
    }

    /// # Safety
    /// As [`Self::places`].
    unsafe fn walk(&mut self) -> Result<(DeepCopy, Vec<Pointer>), Problem> {
        let (description, region) = (&self.launch.kernel.captures, self.launch.request.region);
        let mut captures = DeepCopy::default();
        // SAFETY: the kernel's description is that of the live region.
        unsafe { captures.walk(description, region, self) }?;
        let layout = captures.packed_layout();
        let packed = layout.map_or(Pointer::DANGLING, |it| self.add(Memory::zeroed(PACKED, it.size(), it.align())));
        let (arrays, links) = captures.pointers(packed);
        if layout.is_some() && self.has_inputs {
            let bytes = captures.relocate(packed, |_| 0);
            // SAFETY: they are the deep copy's own.
            let bytes = unsafe { crate::compare::frozen(bytes.as_ptr().cast(), bytes.len()) };
            let links = links.into_iter().map(|(at, to)| Link { at, to }).collect();
            self.memories[packed.allocation - 1].start = Bytes { bytes, links };
        }
        // SAFETY: nothing has changed since the walk.
        let changed = unsafe { captures.changed(description.types) };
        // What a block has in its own closure ends with it.
        for it in changed.into_iter().filter(|it| it.host != region && it.bytes > 0) {
            let Changed { name, shape, host, bytes, element_size, footprint, is_packed, offset, pointers } = it;
            self.places.push(Place {
                name: quoted(name),
                shape,
                size: element_size.unwrap_or(bytes),
                first: element_size.map(|_| 0),
                source: Source::host(host, bytes, footprint),
                copy: if is_packed { packed } else { environment::RESULTS }.offset(offset),
                pointers,
            });
        }
        Ok((captures, arrays))
    }

    /// Memory that starts with a copy of `source`, so far past a multiple of `align`.
    ///
    /// # Safety
    /// The region borrows it.
    unsafe fn input(
        &mut self,
        name: &'static str,
        source: &Source,
        align: usize,
        phase: usize,
    ) -> Result<Pointer, Problem> {
        let mut memory = Memory::zeroed(name, phase + source.bytes.len(), align.max(Captures::ALIGN));
        if self.has_inputs {
            // SAFETY: the region borrows it.
            memory.start.bytes = unsafe { source.read(Cause::Region(self.launch.request.site, name)) }?;
            memory.start.bytes.splice(..0, vec![0; phase]);
        }
        Ok(self.add(memory).offset(phase))
    }

    fn add_array(&mut self, name: &str, shape: &'static str, size: usize, first: usize, source: Source, copy: Pointer) {
        self.places.push(Place {
            name: quoted(name),
            shape,
            size,
            first: Some(first),
            source,
            copy,
            pointers: Vec::new(),
        });
    }
}

impl Placer for Survey<'_> {
    type Error = Problem;

    unsafe fn buffer(
        &mut self,
        header: *const BufferHeader<u8>,
        size: usize,
        name: &'static str,
    ) -> Result<Pointer, Problem> {
        // SAFETY: the region borrows the `Buffer`. Without a state, `data` holds its elements.
        unsafe {
            let BufferHeader { data, len, state, .. } = *header;
            let (align, bytes) = (crate::driver::ALIGN.max(1 << size.max(1).trailing_zeros().min(12)), 0..len * size);
            if state == PLACEHOLDER {
                return Ok(Pointer::DANGLING);
            } else if state.is_null() {
                return self.input(name, &Source::host(data, bytes.end, None), align, 0);
            } else if let Some(&known) = self.buffers.get(&state.cast()) {
                return Ok(known);
            }
            let copy = self.input(name, &Source { owner: Owner::Buffer(state.cast()), bytes }, align, 0)?;
            self.buffers.insert(state.cast(), copy);
            Ok(copy)
        }
    }

    unsafe fn changed_buffer(
        &mut self,
        header: *mut BufferHeader<u8>,
        element: Layout,
        _has_cells: bool,
        shape: &'static str,
        name: &'static str,
    ) -> Result<Pointer, Problem> {
        // SAFETY: the block borrows the `Buffer` exclusively.
        unsafe {
            if (*header).state == PLACEHOLDER {
                return Err(Problem::Placeholder);
            }
            let bytes = 0..(*header).len * element.size();
            let state = State::attach(header.expose_provenance(), element.size(), element.align());
            let source = Source { owner: Owner::Buffer(state), bytes };
            let copy = self.input(name, &source, element.align(), 0)?;
            self.add_array(name, shape, element.size(), 0, source, copy);
            Ok(copy)
        }
    }

    unsafe fn changed_array(
        &mut self,
        host: *mut u8,
        layout: Layout,
        element_size: usize,
        shape: &'static str,
        name: &'static str,
    ) -> Result<Pointer, Problem> {
        // SAFETY: the block borrows the array.
        let copy = unsafe { self.array(host, layout, name) }?;
        self.add_array(name, shape, element_size, 0, Source::host(host, layout.size(), None), copy);
        if element_size == layout.size() {
            self.places.last_mut().expect("it has just been added").first = None;
        }
        Ok(copy)
    }

    fn written_pointer(&mut self, pointer_at: *mut *mut u8) -> Result<Pointer, Problem> {
        Ok(self.written.iter().find(|(bound, _)| *bound == pointer_at).map_or(Pointer::DANGLING, |it| it.1))
    }

    unsafe fn array(&mut self, host: *const u8, layout: Layout, name: &'static str) -> Result<Pointer, Problem> {
        // SAFETY: the region borrows the array.
        unsafe { self.input(name, &Source::host(host, layout.size(), None), layout.align(), 0) }
    }

    unsafe fn view(
        &mut self,
        elements: &Elements,
        shape: &'static str,
        name: &'static str,
    ) -> Result<Pointer, Problem> {
        let source = Source::host(elements.host, elements.footprint.hull(), Some(&elements.footprint));
        // SAFETY: the region borrows the elements.
        let copy = unsafe { self.input(name, &source, elements.align, elements.phase()) }?;
        if elements.is_exclusive {
            self.add_array(name, shape, elements.element_size, 0, source, copy);
        }
        Ok(copy)
    }
}

/// The shape that the builder has found at a field of the region.
pub(super) fn shape_at(launch: &Launch, field: *const u8) -> &'static str {
    shape(launch, field.addr().wrapping_sub(launch.request.region.addr()))
}

/// One of `Captures::shapes`.
pub(super) fn shape(launch: &Launch, key: usize) -> &'static str {
    launch.kernel.captures.shapes.iter().find(|(at, _)| *at == key).map_or(UNKNOWN, |(_, shape)| shape)
}

pub(super) fn pushed_onto(name: &str) -> String {
    format!("the elements that `{name}` gains")
}

fn quoted(name: &str) -> String {
    if name.is_empty() { "an outer value".into() } else { format!("`{name}`") }
}
