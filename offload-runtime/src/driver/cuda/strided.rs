//! A strided copy as the driver takes it.

use crate::driver::{Direction, StridedCopy};
use cudarc::driver::sys::{CUDA_MEMCPY3D, CUmemorytype};
use std::ffi::c_void;
use std::ptr::null_mut;

/// One end of a copy. Of its two addresses, the driver reads the one that `kind` names.
struct End {
    kind: CUmemorytype,
    host: *mut c_void,
    device: u64,
    pitch: usize,
    /// The distance between planes, in rows.
    height: usize,
}

/// Each address is that of the first byte, so all offsets are 0.
pub(super) fn describe(copy: StridedCopy) -> CUDA_MEMCPY3D {
    let StridedCopy { direction, host, device, width, rows, planes } = copy;
    let host = End {
        kind: CUmemorytype::CU_MEMORYTYPE_HOST,
        host: host.pointer(),
        device: 0,
        pitch: rows.host_stride,
        height: planes.map_or(rows.count, |planes| planes.host_stride / rows.host_stride),
    };
    let device = End {
        kind: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        host: null_mut(),
        device: device.0,
        pitch: rows.device_stride,
        height: planes.map_or(rows.count, |planes| planes.device_stride / rows.device_stride),
    };
    let (to, from) = match direction {
        Direction::Up => (device, host),
        Direction::Down => (host, device),
    };
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: from.kind,
        srcHost: from.host,
        srcDevice: from.device,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: from.pitch,
        srcHeight: from.height,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: to.kind,
        dstHost: to.host,
        dstDevice: to.device,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: to.pitch,
        dstHeight: to.height,
        WidthInBytes: width,
        Height: rows.count,
        Depth: planes.map_or(1, |planes| planes.count),
    }
}
