//! Runs a region over large slices as many launches, so that one part comes down while the next goes up.
//!
//! The link carries both directions at once. Each *piece* is some consecutive blocks of the region's grid, with the
//! elements that their iterations own. It travels as one chunk of a chunked transfer.

use super::Launch;
use super::allocations::Allocations;
use super::route::Strip;
use crate::device::{Chunk, ChunkedTransfer, CopyRange, Device, Landing, LaunchMemory, chunk_bytes};
use crate::driver::{Direction, Function, Result};
use crate::model::lock;
use crate::task::Dependencies;
use offload_kernels::contract::binding::{Binding, Home};
use offload_kernels::contract::environment::{BlockOffset, Environment};
use offload_kernels::contract::geometry::{Geometry, outer_axis};
use std::ffi::c_void;
use std::ops::ControlFlow;
use std::sync::Mutex;

/// How a region is cut.
pub(super) struct Pieces {
    strips: Vec<Strip>,
    /// The axis of the grid along which it is cut.
    axis: usize,
    /// How many blocks along that axis a piece has.
    blocks: u32,
    /// How many iterations of the outermost loop those run.
    outer_iterations: usize,
}

impl Pieces {
    /// Cuts the region, or gives the strips back if it cannot run in pieces or would gain nothing.
    pub fn new(
        launch: &Launch,
        geometry: &Geometry,
        dependencies: &Dependencies,
        strips: Vec<Strip>,
    ) -> std::result::Result<Self, Vec<Strip>> {
        let Launch { request, code, .. } = *launch;
        let goes_both_ways = strips.iter().any(|strip| strip.upload);
        // Pieces are copied back as they end, which is too early if a region that this one follows may yet fail.
        if !goes_both_ways || !dependencies.writers.is_empty() || !are_possible(launch) {
            return Err(strips);
        }
        let rank = request.numbering.rank;
        let Some(per_block) = geometry.outer_iterations_per_block(request.extent, rank, &code.tiling) else {
            return Err(strips);
        };
        let outer_stride = strips.iter().fold(0usize, |sum, strip| sum.saturating_add(strip.outer_stride));
        match chunk_bytes(total_bytes(&strips)) / outer_stride / per_block {
            0 => Err(strips),
            blocks => {
                Ok(Self { strips, axis: outer_axis(rank), blocks: blocks as u32, outer_iterations: blocks * per_block })
            }
        }
    }
}

fn are_possible(&Launch { request, device, kernel, .. }: &Launch) -> bool {
    // After a panic, pieces that succeeded are back and a slice that travels whole is not. A value that an iteration
    // has moved between the two would then be in both, or in neither.
    let returns_in_pieces = |binding: &Binding| match binding {
        Binding::Array(array) => !array.atomic && (Strip::suits(array) || matches!(array.home, Home::Buffer(_))),
        Binding::Result(_) => false,
    };
    let needs_one_launch = request.clauses.nowait
        || kernel.prints
        || kernel.frame_bytes > 0
        || !request.bindings.iter().all(returns_in_pieces);
    let is_watched = device.tracer.is_some() || device.settings.force_synchronize;
    let is_limited = request.clauses.num_teams.is_some() || device.settings.num_teams.is_some();
    // A piece leaves most of the GPU idle, which costs little only if the kernel is light. So the builder gives only
    // light kernels the block offset that a piece needs.
    kernel.light && !needs_one_launch && !is_watched && !is_limited
}

fn total_bytes(strips: &[Strip]) -> usize {
    strips.iter().map(|strip| strip.bytes).sum()
}

/// A plan's pieces, while they run.
pub(super) struct Run<'a> {
    pub pieces: &'a Pieces,
    pub device: &'static Device,
    pub function: &'a Function,
    pub allocations: &'a Allocations,
    /// These three are those of one launch of the whole grid.
    pub geometry: Geometry,
    pub environment: &'a Environment,
    pub parameters: &'a [*mut c_void],
    /// The region's, which gets a copy of a piece's panic. Every piece may read the tiny arrays in it.
    pub memory: Mutex<&'a mut LaunchMemory>,
}

// SAFETY: the threads only read the plan and the parameters, and each piece has elements of its own.
unsafe impl Sync for Run<'_> {}

impl Run<'_> {
    /// Runs all pieces, and copies back each that succeeds.
    ///
    /// # Safety
    /// The region is borrowed, all that it uses but the strips is on the device, and no work uses `memory`.
    pub unsafe fn all(&self) -> Result<()> {
        self.device.run_chunked(self)
    }

    /// Each strip's part in a piece, unless that is empty, with the chunk's pinned memory narrowed to it.
    fn parts(&self, chunk: Chunk) -> impl Iterator<Item = (&Strip, CopyRange, Chunk)> {
        let mut offset = 0;
        self.pieces.strips.iter().filter_map(move |strip| {
            let whole =
                CopyRange { host: strip.host, device: self.allocations.address(strip.device), bytes: strip.bytes };
            let part = whole.part(chunk.number, self.pieces.outer_iterations * strip.outer_stride);
            let pinned = chunk.pinned.map(|pinned| pinned + offset);
            offset += part.bytes;
            (part.bytes > 0).then_some((strip, part, Chunk { pinned, ..chunk }))
        })
    }

    /// # Safety
    /// The piece's elements are on their way, and `memory` outlives the kernel.
    unsafe fn launch(&self, chunk: Chunk, memory: &LaunchMemory) -> Result<()> {
        let (Pieces { axis, blocks, .. }, mut geometry) = (self.pieces, self.geometry);
        let offset = BlockOffset { first: chunk.number as u32 * blocks, ..self.environment.offset };
        geometry.grid[*axis] = (offset.whole - offset.first).min(*blocks);
        let mut environment =
            Environment { sync: memory.sync_words(), report: memory.report(), offset, ..*self.environment };
        let mut parameters = self.parameters.to_vec();
        parameters[0] = (&raw mut environment).cast();
        // SAFETY: the parameters are the whole launch's but for the environment, and these blocks touch only this
        // piece's part of each strip.
        unsafe { self.device.context.launch(self.function, &geometry, chunk.stream, &mut parameters) }
    }
}

// SAFETY: `Pieces::new` gives a piece no more iterations than fit a chunk, and its parts lie inside the strips.
unsafe impl ChunkedTransfer for Run<'_> {
    /// Only the first thread to panic fills a fault record. If pieces shared one, a piece that panicked second could
    /// end before the record was filled, and pass for a success.
    type ChunkState = LaunchMemory;

    fn bytes(&self) -> usize {
        total_bytes(&self.pieces.strips)
    }

    fn chunks(&self) -> usize {
        self.geometry.grid[self.pieces.axis].div_ceil(self.pieces.blocks) as usize
    }

    fn state(&self) -> Result<LaunchMemory> {
        self.device.launch_memory()
    }

    unsafe fn send(&self, chunk: Chunk, memory: &mut LaunchMemory) -> Result<()> {
        memory.reset(chunk.stream)?;
        // SAFETY: `memory` and the pinned memory are this piece's alone, and no other piece touches these parts.
        unsafe {
            for (_, part, chunk) in self.parts(chunk).filter(|(strip, ..)| strip.upload) {
                part.start_copy(self.device, Direction::Up, chunk)?;
            }
            self.launch(chunk, memory)?;
            for (_, part, chunk) in self.parts(chunk).filter(|_| chunk.pinned.is_some()) {
                part.start_copy(self.device, Direction::Down, chunk)?;
            }
        }
        Ok(())
    }

    unsafe fn receive(&self, chunk: Chunk, memory: &mut LaunchMemory) -> Result<ControlFlow<()>> {
        // After a panic, an element that was not uploaded may hold anything, so nothing of the piece is copied back.
        if memory.has_panicked() {
            // SAFETY: this piece's kernel has ended, and no piece is given the region's own report.
            unsafe { lock(&self.memory).copy_panic(memory) };
            return Ok(ControlFlow::Break(()));
        }
        memory.mark_clean();
        if chunk.pinned.is_some() {
            // SAFETY: the piece's work has ended, and the region borrows the slices.
            self.parts(chunk).for_each(|(_, part, chunk)| unsafe { part.finish_download(chunk) });
            return Ok(ControlFlow::Continue(()));
        }
        // All parts come back or none, since an iteration may have moved a value from one to another.
        let mut landed = Vec::new();
        for (_, part, chunk) in self.parts(chunk) {
            let (landing, _) = landed.push_mut((Landing::default(), part));
            // SAFETY: the piece's kernel has ended, and the landing outlives the wait.
            unsafe { landing.start(part, self.device, chunk) }?;
            self.device.synchronize(chunk.stream)?;
        }
        // SAFETY: the copies have succeeded, and the region borrows the slices.
        landed.iter().for_each(|(landing, part)| unsafe { landing.finish(*part) });
        Ok(ControlFlow::Continue(()))
    }
}
