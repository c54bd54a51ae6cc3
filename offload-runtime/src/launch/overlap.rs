//! Runs a region over large slices as many launches, so that one part comes down while the next goes up.
//!
//! The link carries both directions at once. Each piece is some consecutive blocks of the region's grid, with the
//! elements that their iterations own.

use super::Launch;
use super::placement::MOST_STAGED;
use crate::device::{Chunk, ChunkedTransfer, CopyRange, Device, LaunchMemory, chunk_bytes};
use crate::driver::{Direction, Result};
use crate::model::lock;
use crate::model::request::Request;
use offload_kernels::contract::binding::{ArrayBinding, Binding, Home};
use offload_kernels::contract::environment::{BlockOffset, Environment};
use offload_kernels::contract::geometry::{Geometry, outer_axis};
use offload_kernels::contract::kernel::Kernel;
use std::ffi::c_void;
use std::ops::ControlFlow;
use std::sync::Mutex;

/// A large written slice, of which each turn of the outermost loop owns the next part.
pub(super) struct Strip {
    pub name: &'static str,
    pub whole: CopyRange,
    pub bytes_per_turn: usize,
    pub upload: bool,
}

impl Strip {
    pub fn suits(array: &ArrayBinding) -> bool {
        matches!(array.home, Home::Slice) && array.outer_stride > 0 && array.touched.len() * array.size > MOST_STAGED
    }
}

/// Whether a region can run in pieces, and gains from it.
#[inline]
pub(super) fn are_possible(request: &Request, device: &Device, kernel: &Kernel) -> bool {
    let goes_both_ways = |binding: &Binding| matches!(binding, Binding::Array(a) if Strip::suits(a) && !a.overwritten);
    // A piece alone is too small for the GPU, which only a light kernel can afford.
    if !kernel.light || request.clauses.nowait || !request.bindings.iter().any(goes_both_ways) {
        return false;
    }
    // After a panic, a slice that lands whole would lack what the pieces' iterations have moved into it.
    let lands_in_pieces = |binding: &Binding| match binding {
        Binding::Array(array) => !array.atomic && (Strip::suits(array) || matches!(array.home, Home::Buffer(_))),
        Binding::Result(_) => false,
    };
    let needs_one_launch = kernel.prints || !request.bindings.iter().all(lands_in_pieces);
    let is_watched = device.tracer.is_some() || device.settings.force_synchronize;
    let is_limited = request.clauses.num_teams.is_some() || device.settings.num_teams.is_some();
    !needs_one_launch && !is_watched && !is_limited
}

/// How a region is cut.
pub(super) struct Plan {
    strips: Vec<Strip>,
    geometry: Geometry,
    /// Along which the grid is cut.
    axis: usize,
    /// What a piece has of each.
    blocks: u32,
    turns: usize,
}

impl Plan {
    /// Takes the strips, unless the grid cannot be cut finely enough.
    pub fn new(launch: &Launch, geometry: Geometry, strips: &mut Vec<Strip>) -> Option<Self> {
        let Launch { request, kernel, .. } = *launch;
        let outer_iterations_per_block =
            geometry.outer_iterations_per_block(request.extent, request.numbering.rank, kernel.group)?;
        let bytes_per_turn = strips.iter().fold(0usize, |sum, strip| sum.saturating_add(strip.bytes_per_turn));
        let blocks = chunk_bytes(total_bytes(strips)) / bytes_per_turn / outer_iterations_per_block;
        (blocks > 0).then(|| Self {
            strips: std::mem::take(strips),
            geometry,
            axis: outer_axis(request.numbering.rank),
            blocks: blocks as u32,
            turns: blocks * outer_iterations_per_block,
        })
    }

    /// Runs all pieces, and lands each that succeeds. If one panics, `slot` becomes the one that says how.
    ///
    /// # Safety
    /// The launch's request is valid, `parameters` are its own, all but its strips is on the device,
    /// and no work uses `slot`.
    pub unsafe fn run(
        &self,
        launch: &Launch,
        whole: &Environment,
        parameters: &[*mut c_void],
        slot: &mut LaunchMemory,
    ) -> Result<()> {
        launch.device.relay(&Run { plan: self, launch, whole, parameters, slot: Mutex::new(slot) })
    }

    /// Each strip's part in a piece, unless that is empty, with the piece's pinned memory narrowed to it.
    fn parts(&self, piece: Chunk) -> impl Iterator<Item = (&Strip, CopyRange, Chunk)> {
        let mut offset = 0;
        self.strips.iter().filter_map(move |strip| {
            let part = strip.whole.part(piece.number, self.turns * strip.bytes_per_turn);
            let pinned = piece.pinned.map(|pinned| pinned + offset);
            offset += part.bytes as u64;
            (part.bytes > 0).then_some((strip, part, Chunk { pinned, ..piece }))
        })
    }
}

fn total_bytes(strips: &[Strip]) -> usize {
    strips.iter().map(|strip| strip.whole.bytes).sum()
}

/// A call of [`Plan::run`].
struct Run<'a> {
    plan: &'a Plan,
    launch: &'a Launch<'a>,
    whole: &'a Environment,
    parameters: &'a [*mut c_void],
    /// The region's.
    slot: Mutex<&'a mut LaunchMemory>,
}

// SAFETY: the threads only read the request and the parameters, and each piece has elements of its own.
unsafe impl Sync for Run<'_> {}

impl Run<'_> {
    /// # Safety
    /// The piece's elements are on their way, and the slot outlives the kernel.
    unsafe fn launch(&self, piece: Chunk, slot: &LaunchMemory) -> Result<()> {
        let Launch { device, function, .. } = *self.launch;
        let Plan { mut geometry, axis, blocks, .. } = *self.plan;
        let offset = BlockOffset { first: piece.number as u32 * blocks, ..self.whole.offset };
        geometry.grid[axis] = blocks.min(offset.whole - offset.first);
        let mut environment = Environment { sync: slot.scratch(), report: slot.report(), offset, ..*self.whole };
        let mut parameters = self.parameters.to_vec();
        parameters[0] = (&raw mut environment).cast();
        // SAFETY: the caller's promise, and that of `Plan::run`'s.
        unsafe { device.context.launch(function, &geometry, piece.stream, &mut parameters) }
    }
}

// SAFETY: `Plan::new` gives a piece no more turns than fit, and its parts lie inside the strips.
unsafe impl ChunkedTransfer for Run<'_> {
    /// With a shared fault record, a piece could end before another had written down the panic that both have had.
    type ChunkState = LaunchMemory;

    fn bytes(&self) -> usize {
        total_bytes(&self.plan.strips)
    }

    fn chunks(&self) -> usize {
        self.plan.geometry.grid[self.plan.axis].div_ceil(self.plan.blocks) as usize
    }

    fn state(&self) -> Result<LaunchMemory> {
        self.launch.device.slot()
    }

    unsafe fn send(&self, piece: Chunk, slot: &mut LaunchMemory) -> Result<()> {
        let device = self.launch.device;
        slot.reset(piece.stream)?;
        // SAFETY: the caller's promise, and no other piece touches these parts.
        unsafe {
            for (_, part, piece) in self.plan.parts(piece).filter(|(strip, ..)| strip.upload) {
                part.start_copy(device, Direction::Up, piece)?;
            }
            self.launch(piece, slot)?;
            for (_, part, piece) in self.plan.parts(piece).filter(|_| piece.pinned.is_some()) {
                part.start_copy(device, Direction::Down, piece)?;
            }
        }
        Ok(())
    }

    unsafe fn receive(&self, piece: Chunk, slot: &mut LaunchMemory) -> Result<ControlFlow<()>> {
        // After a panic, an element that was not uploaded may hold anything, so nothing of the piece lands.
        if slot.has_panicked() {
            std::mem::swap(*lock(&self.slot), slot);
            return Ok(ControlFlow::Break(()));
        }
        slot.mark_clean();
        let device = self.launch.device;
        for (_, part, piece) in self.plan.parts(piece) {
            // SAFETY: the piece's work has ended, and the region borrows the slice.
            unsafe {
                if piece.pinned.is_none() {
                    part.start_copy(device, Direction::Down, piece)?;
                    device.synchronize(piece.stream)?;
                }
                part.finish_download(piece);
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
