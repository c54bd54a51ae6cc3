//! Finds a place on the device for each array of a launch, and plans the copies around its kernel.

use super::Launch;
use super::allocations::Allocations;
use super::route::{self, HostBytes, MOST_STAGED, PINNED_BUDGET, Pack, Placement, Route, Strip};
use crate::buffer::{Access, Problem, State};
use crate::captures::{Elements, Footprint, Placer, Pointer};
use crate::device::LaunchMemory;
use crate::driver::{self, Result};
use crate::model::address::{HostAddress, PinnedAddress};
use crate::task::{CopyBack, Dependencies, Origin};
use crate::trace::Cause;
use offload_kernels::contract::binding::{ArrayBinding, Binding, BufferHeader, Home, PLACEHOLDER};
use offload_kernels::contract::captures::Captures;
use smallvec::SmallVec;
use std::alloc::Layout;
use std::ops::Range;

/// The states of the `Buffer`s that a region borrows, apart from those in its bindings.
#[derive(Default)]
pub(super) struct Buffers<'a> {
    pub read: SmallVec<[&'a State; 8]>,
    /// Those that a marked block may write.
    pub changed: Vec<&'a State>,
}

/// An operation on the region's stream.
pub(super) enum Step {
    Upload { to: Pointer, from: PinnedAddress, bytes: usize },
    Download { to: PinnedAddress, from: Pointer, bytes: usize },
    Zero { to: Pointer, bytes: usize },
}

/// An upload by [`Route::Chunked`], from memory that the region borrows.
pub(super) struct ChunkedUpload {
    pub name: &'static str,
    pub to: Pointer,
    pub from: HostAddress,
    pub bytes: usize,
    /// Which of the bytes, if not all.
    pub gaps: Option<Box<Footprint>>,
}

/// A launch's memory, and all that must happen before and after its kernel, in this order.
pub(super) struct Transfers {
    pub allocations: Allocations,
    pub chunked: Vec<ChunkedUpload>,
    pub before: Vec<Step>,
    pub dependencies: Dependencies,
    pub after: Vec<Step>,
    pub copies_back: SmallVec<[CopyBack<Pointer>; 1]>,
}

impl Transfers {
    #[inline]
    pub fn new() -> Self {
        Self {
            allocations: Allocations::new(),
            chunked: Vec::new(),
            before: Vec::new(),
            dependencies: Dependencies::default(),
            after: Vec::new(),
            copies_back: SmallVec::new(),
        }
    }

    /// Has strips travel whole, before and after the kernel.
    pub fn add_whole(&mut self, strips: Vec<Strip>) {
        for Strip { name, host, device, bytes, element_size, upload, .. } in strips {
            self.chunked.extend(upload.then_some(ChunkedUpload { name, to: device, from: host, bytes, gaps: None }));
            self.copies_back.push(CopyBack {
                name: Some(name),
                to: host.pointer(),
                from: Origin::Device { start: device, element_size },
                bytes,
                gaps: None,
            });
        }
    }
}

/// Places the arrays of one launch.
pub(super) struct Arrays<'a, 'r> {
    launch: &'a Launch<'r>,
    nowait: bool,
    transfers: &'a mut Transfers,
    buffers: &'a mut Buffers<'r>,
    /// Element 0 of the array for each `ArrayBinding::pointer_at`.
    written: SmallVec<[(*mut *mut u8, Pointer); 4]>,
    /// The launch memory's own room, and then the packs on the two routes through pinned memory.
    tiny: Pack,
    mapped: Option<Pack>,
    staged: Option<Pack>,
    pinned_bytes: usize,
    /// They have a place, and nothing is planned for them yet.
    strips: Vec<Strip>,
}

impl<'a, 'r> Arrays<'a, 'r> {
    #[inline]
    pub fn new(
        launch: &'a Launch<'r>,
        nowait: bool,
        memory: &LaunchMemory,
        transfers: &'a mut Transfers,
        buffers: &'a mut Buffers<'r>,
    ) -> Self {
        let pointer = transfers.allocations.borrow(memory.arrays().on_device());
        let tiny = Pack {
            start: Placement { pointer, route: Route::Mapped(memory.arrays()) },
            free: 0..LaunchMemory::ARRAY_BYTES,
        };
        let (written, strips) = (SmallVec::new(), Vec::new());
        Self { launch, nowait, transfers, buffers, written, tiny, mapped: None, staged: None, pinned_bytes: 0, strips }
    }

    /// Places all that the region writes.
    ///
    /// # Safety
    /// The request's bindings are valid.
    pub unsafe fn place_written(&mut self) -> std::result::Result<(), Problem> {
        for binding in self.launch.request.bindings {
            let Binding::Array(array) = binding else { continue };
            let pointer = match array.home {
                // SAFETY: the binding is valid.
                Home::Slice => unsafe { self.written_slice(array) }?,
                Home::Zeroed | Home::Locks => self.zeroed(array_layout(array.len * array.size, array.align))?,
                Home::Scratch => self.allocate(array_layout(array.len * array.size, array.align))?,
                Home::Buffer(header) => {
                    let overwritten = array.overwritten.then(|| in_bytes(&array.touched, array));
                    let access = Access::Write { overwritten, atomic: array.atomic, nowait: self.nowait };
                    // SAFETY: the region borrows the `Buffer` exclusively.
                    self.prepare(unsafe { State::attach(header, array.size, array.align) }, access, array.name)?
                }
            };
            self.written.push((array.pointer_at, pointer));
        }
        Ok(())
    }

    /// Plans the upload of the staged pack, and gives the strips, whose transfers are still to be planned.
    #[inline]
    pub fn finish(&mut self) -> Vec<Strip> {
        if let Some(Pack { start: Placement { pointer, route: Route::Staged(from) }, ref free }) = self.staged
            && free.start > 0
        {
            self.transfers.before.push(Step::Upload { to: pointer, from, bytes: free.start });
        }
        std::mem::take(&mut self.strips)
    }

    /// Chooses a route, and plans the upload of a staged one. The caller fills the pinned memory, or else plans a
    /// chunked upload.
    pub fn find_place(&mut self, bytes: &HostBytes) -> Result<Placement> {
        let Launch { kernel, request, .. } = self.launch;
        // The iterations say nothing of how often a team touches memory.
        let mapped = kernel.teams.is_none() && bytes.suit_mapping(kernel.light, request.iterations);
        if let Some(placement) = self.place_in_pack(bytes, mapped)? {
            return Ok(placement);
        }
        let layout = array_layout(bytes.phase + bytes.len, bytes.align);
        let pinned = if bytes.len <= MOST_STAGED { self.allocate_pinned(layout, mapped)? } else { None };
        let start = match pinned {
            Some(start) => start,
            None => Placement { pointer: self.allocate(layout)?, route: Route::Chunked },
        };
        let placement = start.offset(bytes.phase);
        if let (Route::Staged(from), true) = (placement.route, bytes.upload) {
            self.transfers.before.push(Step::Upload { to: placement.pointer, from, bytes: bytes.len });
        }
        Ok(placement)
    }

    fn prepare(&mut self, state: &State, access: Access, name: &'static str) -> std::result::Result<Pointer, Problem> {
        let address = state.prepare(self.launch.device, access, self.cause(name), &mut self.transfers.dependencies)?;
        Ok(self.transfers.allocations.borrow(address))
    }

    fn zeroed(&mut self, layout: Layout) -> Result<Pointer> {
        if layout.size() == 0 {
            return Ok(Pointer::DANGLING);
        }
        let to = self.allocate(layout)?;
        self.transfers.before.push(Step::Zero { to, bytes: layout.size() });
        Ok(to)
    }

    /// Only the touched elements get memory, so element 0, which this returns, may lie before it.
    ///
    /// # Safety
    /// The binding is valid, and its pointer holds the host's address.
    unsafe fn written_slice(&mut self, array: &ArrayBinding) -> Result<Pointer> {
        let (name, touched, written) = (array.name, in_bytes(&array.touched, array), in_bytes(&array.written, array));
        if touched.is_empty() {
            return Ok(Pointer::DANGLING);
        }
        // SAFETY: a valid binding's `pointer_at` is a field of the live region.
        let host = unsafe { *array.pointer_at };
        let (first_touched, align) = (host.wrapping_add(touched.start), array.align.max(Captures::ALIGN));
        let (len, upload) = (touched.len(), !array.overwritten);
        let placement =
            self.find_place(&HostBytes { len, align, phase: touched.start % align, upload, atomic: array.atomic })?;
        let first_element = placement.pointer.offset(touched.start.wrapping_neg());
        if Strip::suits(array) {
            let (host, outer_stride) = (HostAddress::of(first_touched), array.outer_stride.saturating_mul(array.size));
            let (device, element_size) = (placement.pointer, array.size);
            self.strips.push(Strip { name, host, device, bytes: len, element_size, outer_stride, upload });
            return Ok(first_element);
        }
        // SAFETY: a valid binding's `gaps` point into the live region.
        let footprint = array.gaps.and_then(|gaps| unsafe {
            Footprint::new(array.size, (*gaps.shape).iter().copied().zip((*gaps.strides).iter().copied()))
        });
        let gaps_from = |start| footprint.as_ref().and_then(|footprint| gaps(footprint, start));
        if upload {
            // SAFETY: the touched elements lie inside the array, and the placement is theirs.
            unsafe { self.fill(name, placement, first_touched, len, gaps_from(touched.start)) };
        }
        if !written.is_empty() {
            let from = self.plan_download(placement.offset(written.start - touched.start), written.len(), array.size);
            let (to, gaps) = (host.wrapping_add(written.start), gaps_from(written.start));
            self.transfers.copies_back.push(CopyBack { name: Some(name), to, from, bytes: written.len(), gaps });
        }
        Ok(first_element)
    }

    /// Where the host will find what the kernel leaves at a placement.
    pub fn plan_download(
        &mut self,
        Placement { pointer, route }: Placement,
        bytes: usize,
        element_size: usize,
    ) -> Origin<Pointer> {
        match route {
            Route::Mapped(pinned) => Origin::Pinned(pinned),
            Route::Staged(to) => {
                self.transfers.after.push(Step::Download { to, from: pointer, bytes });
                Origin::Pinned(to)
            }
            Route::Chunked => Origin::Device { start: pointer, element_size },
        }
    }

    fn place_in_pack(&mut self, bytes: &HostBytes, mapped: bool) -> Result<Option<Placement>> {
        if bytes.len > Pack::SIZE / 2 || bytes.align > driver::ALIGN {
            return Ok(None);
        }
        if mapped && let Some(placement) = self.tiny.reserve(bytes) {
            return Ok(Some(placement));
        }
        let mut pack = if mapped { self.mapped.take() } else { self.staged.take() };
        if pack.is_none() {
            let start = self.allocate_pinned(array_layout(Pack::SIZE, driver::ALIGN), mapped)?;
            pack = start.map(|start| Pack { start, free: 0..Pack::SIZE });
        }
        let placement = pack.as_mut().and_then(|pack| pack.reserve(bytes));
        *(if mapped { &mut self.mapped } else { &mut self.staged }) = pack;
        Ok(placement)
    }

    /// Pinned memory and, unless it is `mapped`, as much on the device. `None` if nothing can be pinned.
    fn allocate_pinned(&mut self, layout: Layout, mapped: bool) -> Result<Option<Placement>> {
        if self.pinned_bytes + layout.size() > PINNED_BUDGET {
            return Ok(None);
        }
        let Ok(pinned) = self.launch.device.try_allocate(layout) else { return Ok(None) };
        self.pinned_bytes += layout.size();
        let pinned = self.transfers.allocations.own_pinned(pinned);
        Ok(Some(match mapped {
            true => Placement {
                pointer: self.transfers.allocations.borrow(pinned.on_device()),
                route: Route::Mapped(pinned),
            },
            false => Placement { pointer: self.allocate(layout)?, route: Route::Staged(pinned) },
        }))
    }

    /// Device memory that lives as long as the launch.
    fn allocate(&mut self, layout: Layout) -> Result<Pointer> {
        Ok(self.transfers.allocations.own(self.launch.device.allocate(layout)?))
    }

    /// Starts an array's values on their route.
    ///
    /// # Safety
    /// `from` is readable for `bytes` but for the `gaps`, for as long as the region is borrowed, and `find_place` gave
    /// `to` for as many.
    unsafe fn fill(
        &mut self,
        name: &'static str,
        to: Placement,
        from: *const u8,
        bytes: usize,
        gaps: Option<Box<Footprint>>,
    ) {
        match to.route {
            // SAFETY: both ranges are valid, and the pinned one has just been allocated.
            Route::Mapped(to) | Route::Staged(to) => unsafe {
                route::stage(self.launch.device, to, from, bytes, gaps.as_deref(), self.cause(name));
            },
            Route::Chunked => {
                let (to, from) = (to.pointer, HostAddress::of(from));
                self.transfers.chunked.push(ChunkedUpload { name, to, from, bytes, gaps });
            }
        }
    }

    fn cause(&self, name: &'static str) -> Cause {
        Cause::Region(self.launch.request.site, name)
    }
}

impl Placer for Arrays<'_, '_> {
    type Error = Problem;

    unsafe fn buffer(
        &mut self,
        header: *const BufferHeader<u8>,
        element_size: usize,
        name: &'static str,
    ) -> std::result::Result<Pointer, Problem> {
        // SAFETY: the region borrows the `Buffer` until the launch returns.
        let header = unsafe { &*header };
        if header.state == PLACEHOLDER {
            return if self.launch.request.has_placeholders {
                Ok(Pointer::DANGLING)
            } else {
                Err(Problem::Placeholder)
            };
        }
        // SAFETY: any other `state` is null, or the one that the `Buffer` owns.
        let Some(state) = (unsafe { header.state.cast::<State>().as_ref() }) else {
            // A plain `Buffer` meets a GPU only if it was made under another runtime, as an isolated test's may be.
            // SAFETY: without a state, `data` holds the elements.
            return unsafe { self.array(header.data, array_layout(header.len * element_size, driver::ALIGN), name) };
        };
        self.buffers.read.push(state);
        self.prepare(state, Access::Read, name)
    }

    unsafe fn changed_buffer(
        &mut self,
        header: *mut BufferHeader<u8>,
        element: Layout,
        has_cells: bool,
        _shape: &'static str,
        name: &'static str,
    ) -> std::result::Result<Pointer, Problem> {
        // SAFETY: the block borrows the `Buffer` exclusively until the launch returns.
        let state = unsafe {
            if (*header).state == PLACEHOLDER {
                return Err(Problem::Placeholder);
            }
            State::attach(header.expose_provenance(), element.size(), element.align())
        };
        self.buffers.changed.push(state);
        self.prepare(state, Access::Write { overwritten: None, atomic: has_cells, nowait: false }, name)
    }

    unsafe fn changed_array(
        &mut self,
        host: *mut u8,
        layout: Layout,
        element_size: usize,
        _shape: &'static str,
        name: &'static str,
    ) -> std::result::Result<Pointer, Problem> {
        let (placement, bytes) = (self.find_place(&HostBytes::read(layout))?, layout.size());
        // SAFETY: the block borrows the array, and the placement is for its layout.
        unsafe { self.fill(name, placement, host, bytes, None) };
        let from = self.plan_download(placement, bytes, element_size);
        self.transfers.copies_back.push(CopyBack { name: Some(name), to: host, from, bytes, gaps: None });
        Ok(placement.pointer)
    }

    fn written_pointer(&mut self, pointer_at: *mut *mut u8) -> std::result::Result<Pointer, Problem> {
        // A sink that needs no memory this time, such as unchecked `shared` tags, has no binding.
        Ok(self
            .written
            .iter()
            .find(|(bound, _)| *bound == pointer_at)
            .map_or(Pointer::DANGLING, |&(_, pointer)| pointer))
    }

    unsafe fn array(
        &mut self,
        host: *const u8,
        layout: Layout,
        name: &'static str,
    ) -> std::result::Result<Pointer, Problem> {
        let placement = self.find_place(&HostBytes::read(layout))?;
        // SAFETY: the region borrows the array, and the placement is for its layout.
        unsafe { self.fill(name, placement, host, layout.size(), None) };
        Ok(placement.pointer)
    }

    unsafe fn view(
        &mut self,
        elements: &Elements,
        _shape: &'static str,
        name: &'static str,
    ) -> std::result::Result<Pointer, Problem> {
        let &Elements { host, ref footprint, element_size, align, is_exclusive } = elements;
        let bytes = footprint.hull();
        let placement =
            self.find_place(&HostBytes { phase: elements.phase(), ..HostBytes::read(array_layout(bytes, align)) })?;
        // SAFETY: the region borrows the elements, and the placement is for their hull.
        unsafe { self.fill(name, placement, host, bytes, gaps(footprint, 0)) };
        if is_exclusive {
            let (to, from) = (host.cast_mut(), self.plan_download(placement, bytes, element_size));
            self.transfers.copies_back.push(CopyBack { name: Some(name), to, from, bytes, gaps: gaps(footprint, 0) });
        }
        Ok(placement.pointer)
    }
}

/// What a copy from the byte `start` on must keep to, unless it may move every byte.
fn gaps(footprint: &Footprint, start: usize) -> Option<Box<Footprint>> {
    footprint.has_gaps().then(|| Box::new(footprint.skip(start)))
}

fn in_bytes(elements: &Range<usize>, array: &ArrayBinding) -> Range<usize> {
    elements.start * array.size..elements.end * array.size
}

fn array_layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("the size of something that fits in memory")
}
