//! Copying a box of up to three axes between the host and a GPU.

use super::handle::Kind;
use super::memory::{on_gpu, on_host};
use super::{Handle, in_context, not_modelled};
use crate::machine::{Machine, Pitched, Result, Status, Work, misuse, require};
use std::ffi::c_void;

const MEMORY_TYPE_HOST: u32 = 1;
const MEMORY_TYPE_DEVICE: u32 = 2;

/// `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Memcpy3D {
    /// The fields that start with `src`.
    pub from: Memcpy3DEnd,
    /// Those that start with `dst`.
    pub to: Memcpy3DEnd,
    /// The bytes in a row, the rows in a plane, and the planes.
    pub extent: [usize; 3],
}

/// The fields that `CUDA_MEMCPY3D` has for each end.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Memcpy3DEnd {
    /// Where the box starts, in bytes, rows and planes.
    pub offset: [usize; 3],
    /// It must be 0.
    pub level_of_detail: usize,
    /// Says which of the next three counts.
    pub memory_type: u32,
    /// An address of the host.
    pub host: *const c_void,
    /// An address on the GPU.
    pub device: u64,
    /// A CUDA array, which is not modelled.
    pub array: *const c_void,
    /// It must be null.
    pub reserved: *const c_void,
    /// The distance between rows, in bytes.
    pub pitch: usize,
    /// The distance between planes, in rows. With one plane it may be 0.
    pub height: usize,
}

/// Puts a copy of a box on a stream.
///
/// # Safety
/// The host's rows are valid, and if written otherwise untouched, until the stream has done the copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpy3DAsync_v2(copy: Option<&Memcpy3D>, stream: Handle) -> Status {
    in_context("cuMemcpy3DAsync", |machine, gpu| {
        let Memcpy3D { from, to, extent } = *copy.ok_or_else(|| misuse(Status::InvalidValue, "the copy is null"))?;
        require(!extent.contains(&0), "a box of 0 bytes")?;
        let is_upload = to.memory_type == MEMORY_TYPE_DEVICE;
        require(from.memory_type != to.memory_type, "the simulator does not model a box copied within one memory")?;
        let (to, from) = (to.check(machine, gpu, extent)?, from.check(machine, gpu, extent)?);
        machine.streams.push(stream.find_on(Kind::Stream, machine, gpu)?, Work::CopyBox { to, from, extent });
        let counts = &mut machine.counts;
        counts.copies += 1;
        *(if is_upload { &mut counts.uploaded } else { &mut counts.downloaded }) += extent.iter().product::<usize>();
        Ok(())
    })
}

impl Memcpy3DEnd {
    fn check(self, machine: &Machine, gpu: usize, [width, rows, planes]: [usize; 3]) -> Result<Pitched> {
        let Self { pitch, height, .. } = self;
        require(self.offset == [0; 3], "the simulator does not model a box's offsets")?;
        require(self.level_of_detail == 0, "the level of detail is not 0")?;
        require(self.reserved.is_null(), "a reserved field is not null")?;
        require(pitch <= machine.spec.max_pitch as usize, format_args!("the pitch {pitch} is above the maximum"))?;
        require(pitch >= width, format_args!("the pitch {pitch} is less than the width {width}"))?;
        let holds_rows = height >= rows || (height, planes) == (0, 1);
        require(holds_rows, format_args!("the height {height} is less than the box's {rows}"))?;
        // A box that overflows lies in no allocation.
        let last_row = (planes - 1).saturating_mul(height).saturating_add(rows - 1);
        let span = last_row.saturating_mul(pitch).saturating_add(width);
        let start = match self.memory_type {
            MEMORY_TYPE_HOST => on_host(machine, self.host, span)?,
            MEMORY_TYPE_DEVICE => on_gpu(machine, gpu, self.device, span)?,
            other => return Err(not_modelled("memory type", other)),
        };
        Ok(Pitched { start, pitch, height })
    }
}
