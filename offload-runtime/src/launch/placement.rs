//! Finds a place on the device for each array of a launch, and plans the copies around its kernel.

use super::overlap::Strip;
use super::route::{HostBytes, Pack, Placement, Route};
use crate::buffer::{Access, Problem, State};
use crate::captures::{Addresses, DANGLING};
use crate::device::{Allocation, CopyRange, Device, host_pointer};
use crate::driver::{self, Direction, Memory, Pattern, Result, Stream};
use crate::model::request::Request;
use crate::task::{Dependencies, Origin, Return};
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Binding, BufferHeader, Home};
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::kernel::Kernel;
use smallvec::SmallVec;
use std::alloc::Layout;
use std::ops::Range;

/// Up to this size, a light kernel works on pinned memory, which spares the copy calls.
const MOST_MAPPED: usize = 2 << 20;
/// Each access to pinned memory crosses the link, so there may be one iteration for each word, or this many.
const FEW_ITERATIONS: usize = 4096;
/// Up to this size an array is staged in one piece, on the region's stream. A larger one goes by copy_streams.
pub(super) const MOST_STAGED: usize = 4 << 20;
/// The most pinned memory that one launch takes.
const PINNED_BUDGET: usize = 16 << 20;
/// Small arrays share a block of this size, and one upload.
const PACK: usize = 32 << 10;

/// An operation on the region's stream.
enum Step {
    Copy { direction: Direction, to: u64, from: u64, bytes: usize },
    Zero { to: u64, bytes: usize },
}

pub(super) struct Arrays<'a> {
    device: &'static Device,
    request: &'a Request<'a>,
    light: bool,
    nowait: bool,
    /// The address of element 0 for each `ArrayBinding::pointer_at`.
    slots: SmallVec<[(*mut *mut u8, u64); 4]>,
    /// The packs that the kernel uses in pinned memory, and in device memory.
    mapped: Option<Pack>,
    staged: Option<Pack>,
    pinned_bytes: usize,
    before: Vec<Step>,
    after: Vec<Step>,
    /// What has a place, but is not on its way there yet.
    pub strips: Vec<Strip>,
    pub blocks: SmallVec<[Allocation; 1]>,
    pub returns: SmallVec<[Return; 1]>,
    pub buffers_read: SmallVec<[&'a State; 8]>,
    pub dependencies: Dependencies,
}

impl<'a> Arrays<'a> {
    pub fn new(device: &'static Device, request: &'a Request<'a>, kernel: &Kernel, nowait: bool) -> Self {
        Self {
            device,
            request,
            light: kernel.light,
            nowait,
            slots: SmallVec::new(),
            mapped: None,
            staged: None,
            pinned_bytes: 0,
            before: Vec::new(),
            after: Vec::new(),
            strips: Vec::new(),
            blocks: SmallVec::new(),
            returns: SmallVec::new(),
            buffers_read: SmallVec::new(),
            dependencies: Dependencies::default(),
        }
    }

    /// # Safety
    /// The request's bindings are valid.
    pub unsafe fn place_written(&mut self) -> std::result::Result<(), Problem> {
        for binding in self.request.bindings {
            let Binding::Array(array) = binding else { continue };
            let address = match array.home {
                // SAFETY: the binding is valid.
                Home::Slice => unsafe { self.written_slice(array) }?,
                Home::Zeroed => self.zeroed(array_layout(array.len * array.size, array.align))?,
                Home::Buffer(header) => {
                    let overwritten = array.overwritten.then(|| in_bytes(&array.touched, array));
                    let access = Access::Write { overwritten, atomic: array.atomic, nowait: self.nowait };
                    // SAFETY: the region borrows the `Buffer` exclusively.
                    let state = unsafe { State::attach(header, array) };
                    state.prepare(self.device, access, self.cause(array.name), &mut self.dependencies)?
                }
            };
            self.slots.push((array.pointer_at, address));
        }
        Ok(())
    }

    /// Places the packed captures. `relocate` gives their bytes for an address.
    pub fn place_packed(&mut self, layout: Layout, relocate: impl FnOnce(u64) -> *const u8) -> Result<()> {
        let mut span = HostBytes::read("captured values", std::ptr::null(), layout);
        let place = self.find_place(&span)?;
        span.host = relocate(place.device);
        // SAFETY: the packed bytes has the layout's size.
        unsafe { self.fill(&span, place) }
    }

    /// Uploads the strips, and has them downloaded after the kernel.
    pub fn move_strips_whole(&mut self) -> Result<()> {
        while let Some(Strip { name, whole: CopyRange { host, device, bytes }, upload, .. }) = self.strips.pop() {
            if upload {
                // SAFETY: `written_slice` made the strip of a borrowed slice and a block of this launch's.
                unsafe { self.device.upload(device, host_pointer(host), bytes, self.cause(name)) }?;
            }
            self.returns.push(Return { name: Some(name), to: host_pointer(host), from: Origin::Device(device), bytes });
        }
        Ok(())
    }

    /// Memory that lives as long as the launch.
    pub fn scratch(&mut self, memory: Memory, layout: Layout) -> Result<u64> {
        let block = self.device.allocate(memory, layout)?;
        Ok(self.keep(block))
    }

    /// Zeroes device memory before the kernel.
    pub fn zero(&mut self, to: u64, bytes: usize) {
        self.before.push(Step::Zero { to, bytes });
    }

    /// Whether it puts nothing on the stream.
    pub fn has_no_steps(&self) -> bool {
        self.staged.is_none() && self.before.is_empty() && self.after.is_empty()
    }

    pub fn has_downloads(&self) -> bool {
        !self.after.is_empty()
    }

    /// # Safety
    /// The blocks outlive the stream's work.
    pub unsafe fn enqueue_uploads(&self, stream: Stream) -> Result<()> {
        let packed = self.staged.as_ref().filter(|pack| pack.free.start > 0).and_then(|Pack { start, free }| {
            let Route::Pinned(from) = start.route else { return None };
            Some(Step::Copy { direction: Direction::Up, to: start.device, from, bytes: free.start })
        });
        // SAFETY: the caller's promise.
        packed.iter().chain(&self.before).try_for_each(|step| unsafe { self.enqueue(step, stream) })
    }

    /// # Safety
    /// The blocks outlive the stream's work.
    pub unsafe fn enqueue_downloads(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.after.iter().try_for_each(|step| unsafe { self.enqueue(step, stream) })
    }

    /// # Safety
    /// The step's memory outlives the stream's work.
    unsafe fn enqueue(&self, step: &Step, stream: Stream) -> Result<()> {
        let context = &self.device.context;
        // SAFETY: the caller's promise.
        unsafe {
            match *step {
                Step::Copy { direction, to, from, bytes } => context.copy(direction, to, from, bytes, stream),
                Step::Zero { to, bytes } => context.set(to, Pattern::Word(0), bytes.next_multiple_of(4), stream),
            }
        }?;
        if self.device.settings.force_synchronize { self.device.synchronize(stream) } else { Ok(()) }
    }

    fn zeroed(&mut self, layout: Layout) -> Result<u64> {
        if layout.size() == 0 {
            return Ok(DANGLING);
        }
        let address = self.scratch(Memory::Device, layout)?;
        self.zero(address, layout.size());
        Ok(address)
    }

    /// Only the touched span gets memory, so element 0 may lie before it.
    ///
    /// # Safety
    /// The binding is valid, and its slot holds the host's address.
    unsafe fn written_slice(&mut self, array: &ArrayBinding) -> Result<u64> {
        let (touched, written) = (in_bytes(&array.touched, array), in_bytes(&array.written, array));
        if touched.is_empty() {
            return Ok(DANGLING);
        }
        // SAFETY: the caller's promise.
        let host = unsafe { *array.pointer_at };
        let align = array.align.max(Captures::ALIGN);
        let span = HostBytes {
            name: array.name,
            host: host.wrapping_add(touched.start),
            len: touched.len(),
            align,
            phase: touched.start % align,
            upload: !array.overwritten,
            atomic: array.atomic,
        };
        let place = self.find_place(&span)?;
        let first_element = place.device.wrapping_sub(touched.start as u64);
        if Strip::suits(array) {
            let whole = CopyRange { host: span.host.expose_provenance() as u64, device: place.device, bytes: span.len };
            let bytes_per_turn = array.outer_stride.saturating_mul(array.size);
            self.strips.push(Strip { name: array.name, whole, bytes_per_turn, upload: span.upload });
            return Ok(first_element);
        }
        // SAFETY: the touched elements lie inside the array.
        unsafe { self.fill(&span, place) }?;
        if !written.is_empty() {
            let from = self.plan_download(place.offset(written.start - touched.start), written.len());
            let to = host.wrapping_add(written.start);
            self.returns.push(Return { name: Some(array.name), to, from, bytes: written.len() });
        }
        Ok(first_element)
    }

    /// Where the host will find what the kernel leaves at `place`.
    fn plan_download(&mut self, place: Placement, bytes: usize) -> Origin {
        match place.route {
            Route::Pinned(to) => {
                if to != place.device {
                    self.after.push(Step::Copy { direction: Direction::Down, to, from: place.device, bytes });
                }
                Origin::Pinned(to)
            }
            Route::Chunked => Origin::Device(place.device),
        }
    }

    fn find_place(&mut self, span: &HostBytes) -> Result<Placement> {
        let mapped = !span.atomic
            && (self.light || !span.upload)
            && span.len <= MOST_MAPPED
            && self.request.iterations <= (span.len / 4).max(FEW_ITERATIONS);
        if let Some(place) = self.place_in_pack(span, mapped)? {
            return Ok(place);
        }
        let layout = array_layout(span.phase + span.len, span.align);
        let start = match span.len <= MOST_STAGED {
            true => self.allocate_pinned(layout, mapped)?,
            false => None,
        };
        let Some(start) = start else {
            return Ok(
                Placement { device: self.scratch(Memory::Device, layout)?, route: Route::Chunked }.offset(span.phase)
            );
        };
        let place = start.offset(span.phase);
        if let (Route::Pinned(from), true) = (place.route, span.upload && !mapped) {
            self.before.push(Step::Copy { direction: Direction::Up, to: place.device, from, bytes: span.len });
        }
        Ok(place)
    }

    fn place_in_pack(&mut self, span: &HostBytes, mapped: bool) -> Result<Option<Placement>> {
        if span.len > PACK / 2 || span.align > driver::ALIGN {
            return Ok(None);
        }
        let mut pack = if mapped { self.mapped.take() } else { self.staged.take() };
        if pack.is_none() {
            let start = self.allocate_pinned(array_layout(PACK, driver::ALIGN), mapped)?;
            pack = start.map(|start| Pack { start, free: 0..PACK });
        }
        let place = pack.as_mut().and_then(|pack| pack.reserve(span));
        *(if mapped { &mut self.mapped } else { &mut self.staged }) = pack;
        Ok(place)
    }

    /// Pinned memory and, unless it is `mapped`, as much on the device. `None` if nothing can be pinned.
    fn allocate_pinned(&mut self, layout: Layout, mapped: bool) -> Result<Option<Placement>> {
        if self.pinned_bytes + layout.size() > PINNED_BUDGET {
            return Ok(None);
        }
        let Ok(pinned) = self.device.try_allocate(Memory::Pinned, layout) else { return Ok(None) };
        self.pinned_bytes += layout.size();
        let pinned = self.keep(pinned);
        let device = if mapped { pinned } else { self.scratch(Memory::Device, layout)? };
        Ok(Some(Placement { device, route: Route::Pinned(pinned) }))
    }

    /// Takes the span's bytes, if the kernel needs them.
    ///
    /// # Safety
    /// The span is readable, and `find_place` gave `place` for it.
    unsafe fn fill(&mut self, span: &HostBytes, place: Placement) -> Result<()> {
        if !span.upload {
            return Ok(());
        }
        let (device, cause) = (self.device, self.cause(span.name));
        // SAFETY: the caller's promise.
        unsafe {
            let to: *mut u8 = match place.route {
                Route::Pinned(pinned) => host_pointer(pinned),
                Route::Chunked => return device.upload(place.device, span.host, span.len, cause),
            };
            let _span = device.tracer.map(|tracer| tracer.copy(device.number, Direction::Up, span.len, cause));
            span.host.copy_to_nonoverlapping(to, span.len);
        }
        Ok(())
    }

    fn keep(&mut self, block: Allocation) -> u64 {
        let address = block.address();
        self.blocks.push(block);
        address
    }

    fn cause(&self, name: &'static str) -> Cause {
        Cause::Region(self.request.site, name)
    }
}

impl Addresses for Arrays<'_> {
    type Error = Problem;

    unsafe fn buffer(
        &mut self,
        header: *const BufferHeader<u8>,
        element_size: usize,
        name: &'static str,
    ) -> std::result::Result<u64, Problem> {
        // SAFETY: the region borrows the `Buffer` until the launch returns.
        let (header, state) = unsafe { (&*header, (*header).state.cast::<State>().as_ref()) };
        let Some(state) = state else {
            // It was made where no GPU was known, which only an isolated runtime can change.
            // SAFETY: without a state, `data` holds the elements.
            return unsafe { self.array(header.data, array_layout(header.len * element_size, driver::ALIGN), name) };
        };
        self.buffers_read.push(state);
        state.prepare(self.device, Access::Read, self.cause(name), &mut self.dependencies)
    }

    fn written_pointer(&mut self, pointer_at: *mut *mut u8) -> std::result::Result<u64, Problem> {
        // A part that needs no memory this time, such as unchecked `shared` tags, has no binding.
        Ok(self.slots.iter().find(|(bound, _)| *bound == pointer_at).map_or(DANGLING, |&(_, address)| address))
    }

    unsafe fn array(
        &mut self,
        host: *const u8,
        layout: Layout,
        name: &'static str,
    ) -> std::result::Result<u64, Problem> {
        let span = HostBytes::read(name, host, layout);
        let place = self.find_place(&span)?;
        // SAFETY: the caller's promise.
        unsafe { self.fill(&span, place) }?;
        Ok(place.device)
    }
}

fn in_bytes(elements: &Range<usize>, array: &ArrayBinding) -> Range<usize> {
    elements.start * array.size..elements.end * array.size
}

fn array_layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("the size of something that fits in memory")
}
