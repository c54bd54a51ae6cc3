//! What the driver tells of GPUs and addresses. None of it needs a context, so it takes no memory on a GPU.

use super::cu;
use super::entry_points::{cuDeviceGetName, cuPointerGetAttributes, loaded};
use crate::driver::{Description, Error, ErrorKind, Result, Whereabouts};
use crate::model::address::DeviceAddress;
use cudarc::driver::sys::{CUdevice, CUdevice_attribute as Attribute, CUmemorytype, CUpointer_attribute};
use std::ffi::{CStr, c_int, c_uint, c_void};

/// The compute capability that kernels are compiled for.
const OLDEST_GPU: (c_int, c_int) = (7, 5);

/// A GPU that can run our kernels.
pub(super) struct Usable {
    pub device: CUdevice,
    pub memory: usize,
    compute_capability: (u32, u32),
}

impl Usable {
    pub fn find(number: usize) -> Result<Self> {
        let (mut device, mut memory) = (0, 0);
        // SAFETY: the driver is initialised, and the pointers are to locals.
        unsafe {
            cu!(cuDeviceGet(&mut device, number as c_int))?;
            cu!(cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let major = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if (major, minor) < OLDEST_GPU {
            let text = format!("its compute capability is {major}.{minor}, and 7.5 is needed");
            return Err(Error::new(ErrorKind::Unsupported, text));
        }
        if attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? == 0 {
            return Err(Error::new(ErrorKind::Unsupported, "it does not share an address space with the host"));
        }
        Ok(Self { device, memory, compute_capability: (major as u32, minor as u32) })
    }

    pub fn describe(self) -> Result<Description> {
        let mut name = [0u8; 256];
        // SAFETY: the device exists, and the name has more room than the call is told.
        unsafe { cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, self.device) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        Ok(Description { name, memory: self.memory, compute_capability: self.compute_capability })
    }
}

pub(super) fn attribute(device: CUdevice, attribute: Attribute) -> Result<c_int> {
    let mut value = 0;
    // SAFETY: the driver is initialised, and the pointer is to a local.
    unsafe { cu!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value)
}

pub(super) fn locate(address: DeviceAddress) -> Result<Option<Whereabouts>> {
    use CUpointer_attribute::*;
    let (mut kind, mut number, mut context, mut start, mut size) = (0 as c_uint, 0 as c_int, 0usize, 0u64, 0usize);
    // `cuMemGetAddressRange` would give only one piece of memory that is mapped in pieces, as PyTorch's may be.
    let asked: [(_, *mut c_void); _] = [
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut number).cast()),
        (CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
        (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut start).cast()),
        (CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut size).cast()),
    ];
    let (mut names, mut values) = (asked.map(|(name, _)| name), asked.map(|(_, value)| value));
    // SAFETY: each value is a local of its attribute's size. An address that the driver does not know is no error.
    unsafe { cuPointerGetAttributes(asked.len() as c_uint, names.as_mut_ptr(), values.as_mut_ptr(), address.0) }?;
    Ok((kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as c_uint).then(|| Whereabouts {
        number: number as usize,
        context: (context != 0).then_some(context),
        room: size.saturating_sub(address.0.wrapping_sub(start) as usize),
    }))
}
