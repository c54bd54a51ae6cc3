//! Allocating, copying and filling memory.
//!
//! A range is checked when the call is made, and again when its stream gets to it. Nothing here waits for a stream,
//! not even a free or a copy of pageable memory: the driver may, but does not promise to.

use super::devices::after_init;
use super::handle::Kind;
use super::{Handle, Out, check_flags, in_context, not_modelled, place, with_context};
use crate::machine::{Machine, Place, Result, Status, Work, misuse, require};
use crate::memory::{MemoryError, Owner};
use std::ffi::c_void;

const HOST_ALLOC_PORTABLE: u32 = 1;
const HOST_ALLOC_DEVICE_MAP: u32 = 2;
const POINTER_CONTEXT: u32 = 1;
const POINTER_MEMORY_TYPE: u32 = 2;
const POINTER_DEVICE_ORDINAL: u32 = 9;
const POINTER_RANGE_START: u32 = 11;
const POINTER_RANGE_SIZE: u32 = 12;
const MEMORY_TYPE_HOST: u32 = 1;
const MEMORY_TYPE_DEVICE: u32 = 2;

/// Allocates device memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) -> Status {
    in_context("cuMemAlloc", |machine, gpu| allocate(machine, Owner::Gpu(gpu), bytes, place(address)?))
}

/// Allocates pinned memory, which has the same address on every GPU.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(address: Out<u64>, bytes: usize, flags: u32) -> Status {
    in_context("cuMemHostAlloc", |machine, _| {
        check_flags(flags, HOST_ALLOC_PORTABLE | HOST_ALLOC_DEVICE_MAP)?;
        allocate(machine, Owner::Host, bytes, place(address)?)
    })
}

fn allocate(machine: &mut Machine, owner: Owner, bytes: usize, address: &mut u64) -> Result<()> {
    require(bytes > 0, "an allocation of 0 bytes")?;
    let Machine { memory, counts, spec, .. } = machine;
    let (limit, peak) = match owner {
        Owner::Gpu(_) => (spec.device_memory, &mut counts.peak_device_memory),
        Owner::Host => (spec.pinned_memory, &mut counts.peak_pinned_memory),
    };
    let used = memory.used(owner).checked_add(bytes).filter(|&used| used <= limit).ok_or(Status::OutOfMemory)?;
    *address = memory.allocate(owner, bytes).ok_or(Status::OutOfMemory)?;
    *peak = used.max(*peak);
    counts.allocations += 1;
    Ok(())
}

/// Gives the bytes of the GPU's memory that are free, and that it has in all.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    in_context("cuMemGetInfo", |machine, gpu| {
        *place(free)? = machine.spec.device_memory - machine.memory.used(Owner::Gpu(gpu));
        place(total).map(|total| *total = machine.spec.device_memory)
    })
}

/// Describes the allocation that an address lies in. For an address in none, each attribute is 0.
///
/// # Safety
/// Both arrays have `count` elements, and each value has room for its attribute.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuPointerGetAttributes(
    count: u32,
    attributes: *const u32,
    values: *const *mut c_void,
    address: u64,
) -> Status {
    after_init("cuPointerGetAttributes", |machine| {
        let extent = machine.memory.find(address, 1).ok();
        let (memory_type, gpu) = match extent.map(|extent| extent.owner) {
            None => (0, None),
            Some(Owner::Host) => (MEMORY_TYPE_HOST, None),
            Some(Owner::Gpu(gpu)) => (MEMORY_TYPE_DEVICE, Some(gpu)),
        };
        machine.begin_call(gpu.unwrap_or(0))?;
        let context = gpu.map_or(Handle::NULL, |gpu| Handle::new(Kind::Context, machine.number, gpu));
        for k in 0..count as usize {
            // SAFETY: both arrays have this element, and the value has the attribute's type.
            unsafe {
                let value = *values.add(k);
                match *attributes.add(k) {
                    POINTER_CONTEXT => value.cast::<Handle>().write(context),
                    POINTER_MEMORY_TYPE => value.cast::<u32>().write(memory_type),
                    POINTER_DEVICE_ORDINAL => value.cast::<u32>().write(gpu.unwrap_or(0) as u32),
                    POINTER_RANGE_START => value.cast::<u64>().write(extent.map_or(0, |extent| extent.start)),
                    POINTER_RANGE_SIZE => value.cast::<usize>().write(extent.map_or(0, |extent| extent.size)),
                    other => return Err(not_modelled("attribute", other)),
                }
            }
        }
        Ok(())
    })
}

/// Frees device memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: u64) -> Status {
    with_context("cuMemFree", |machine, gpu| free(machine, gpu, Owner::Gpu(gpu), address))
}

/// Frees pinned memory.
///
/// # Safety
/// The host uses it no more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemFreeHost(address: u64) -> Status {
    with_context("cuMemFreeHost", |machine, gpu| free(machine, gpu, Owner::Host, address))
}

/// It frees the memory even if the call fails, so that every leak is the program's.
fn free(machine: &mut Machine, gpu: usize, owner: Owner, address: u64) -> Result<()> {
    let freed = machine.memory.free(owner, address).map_err(|error| misuse(Status::InvalidValue, error));
    machine.counts.frees += 1;
    freed.and(machine.begin_call(gpu))
}

/// Puts a copy from the host on a stream.
///
/// # Safety
/// The host's range is valid until the stream has done the copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle) -> Status {
    in_context("cuMemcpyHtoDAsync", |machine, gpu| {
        let (to, from) = (on_gpu(machine, gpu, to, bytes)?, on_host(machine, from, bytes)?);
        copy(machine, gpu, stream, to, from, bytes)?;
        machine.counts.uploaded += bytes;
        Ok(())
    })
}

/// Puts a copy to the host on a stream.
///
/// # Safety
/// The host's range is valid, and otherwise untouched, until the stream has done the copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Handle) -> Status {
    in_context("cuMemcpyDtoHAsync", |machine, gpu| {
        let (to, from) = (on_host(machine, to, bytes)?, on_gpu(machine, gpu, from, bytes)?);
        copy(machine, gpu, stream, to, from, bytes)?;
        machine.counts.downloaded += bytes;
        Ok(())
    })
}

/// Puts a copy within a GPU on a stream.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> Status {
    in_context("cuMemcpyDtoDAsync", |machine, gpu| {
        require(to.abs_diff(from) >= bytes as u64, "the ranges overlap")?;
        let (to, from) = (on_gpu(machine, gpu, to, bytes)?, on_gpu(machine, gpu, from, bytes)?);
        copy(machine, gpu, stream, to, from, bytes)
    })
}

fn copy(machine: &mut Machine, gpu: usize, stream: Handle, to: Place, from: Place, bytes: usize) -> Result<()> {
    machine.streams.push(stream.find_on(Kind::Stream, machine, gpu)?, Work::Copy { to, from, bytes });
    machine.counts.copies += 1;
    Ok(())
}

/// Puts the setting of `count` bytes on a stream.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle) -> Status {
    in_context("cuMemsetD8Async", |machine, gpu| fill(machine, gpu, stream, to, [value; 4], count))
}

/// Puts the setting of `count` words on a stream.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) -> Status {
    in_context("cuMemsetD32Async", |machine, gpu| {
        require(to.is_multiple_of(4), "the address is not a multiple of 4")?;
        fill(machine, gpu, stream, to, value.to_ne_bytes(), count.saturating_mul(4))
    })
}

fn fill(machine: &mut Machine, gpu: usize, stream: Handle, to: u64, pattern: [u8; 4], bytes: usize) -> Result<()> {
    on_gpu(machine, gpu, to, bytes)?;
    let stream = stream.or_default_stream(machine, gpu).find_on(Kind::Stream, machine, gpu)?;
    machine.streams.push(stream, Work::Fill { to, pattern, bytes });
    Ok(())
}

pub(super) fn on_gpu(machine: &Machine, gpu: usize, address: u64, bytes: usize) -> Result<Place> {
    require(bytes > 0, "a range of 0 bytes")?;
    let extent = machine.memory.find(address, bytes).map_err(|error| misuse(Status::InvalidValue, error))?;
    require(extent.owner == Owner::Gpu(gpu), format_args!("{address:#x} is not in the memory of GPU {gpu}"))?;
    Ok(Place::Allocated(address))
}

pub(super) fn on_host(machine: &Machine, pointer: *const c_void, bytes: usize) -> Result<Place> {
    require(!pointer.is_null(), "the host's address is null")?;
    let address = pointer.expose_provenance();
    match machine.memory.find(address as u64, bytes) {
        Ok(extent) => require(extent.owner == Owner::Host, "the host's address is in a GPU's memory")
            .map(|()| Place::Allocated(address as u64)),
        Err(MemoryError::Unknown) => Ok(Place::Pageable(address)),
        Err(error) => Err(misuse(Status::InvalidValue, error)),
    }
}
