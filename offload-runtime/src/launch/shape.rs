//! Chooses the version of its kernel that a launch uses, and its grid.

use super::{Launch, pieces};
use crate::device::Device;
use crate::request::Request;
use crate::version::{Parcel, Version};
use offload_kernels::binding::{Binding, Home};
use offload_kernels::captures::{Captures, Kind};
use offload_kernels::environment::Environment;
use offload_kernels::geometry::{Geometry, Limits};
use offload_kernels::kernel::Kernel;

/// It is chosen before the arrays are known, so that a launch loads only one.
#[inline]
pub(crate) fn choose_version(request: &Request, device: &Device, kernel: &Kernel) -> Version {
    match parcel_version(request, device, kernel) {
        Some(version) => version,
        None if pieces::are_possible(request, device, kernel) => Version::Share,
        None => Version::Plain,
    }
}

/// `None` if the launch cannot have a parcel, or is sure to have nothing for it.
#[inline]
fn parcel_version(request: &Request, device: &Device, kernel: &Kernel) -> Option<Version> {
    // A parcel needs a single block, which must not make the kernel slow.
    let most_iterations = match (kernel.light, request.numbering.rank) {
        (true, _) => 2 * Geometry::SMALL_BLOCK,
        (false, 1) => Geometry::SMALL_BLOCK,
        (false, _) => 0,
    };
    if request.iterations > most_iterations || thread_limit(request, device) < Geometry::SMALL_BLOCK as u64 {
        return None;
    }
    let uploads = request.bindings.iter().filter_map(|binding| match binding {
        Binding::Array(array) if matches!(array.home, Home::Slice) && !array.overwritten => {
            let phase = array.touched.start * array.size % Captures::ALIGN;
            Some((phase + array.touched.len() * array.size).next_multiple_of(Captures::ALIGN))
        }
        _ => None,
    });
    let written: usize = uploads.filter(|&bytes| bytes <= Parcel::MOST).sum();
    // The size of what is only read is not known yet.
    let reads =
        kernel.captures.arrays.iter().any(|array| array.used && matches!(array.field.kind, Kind::Pointer { .. }));
    let version = match written {
        0 if !reads => return None,
        _ if reads || written > Parcel::MOST / 2 => Version::Parcel,
        _ => Version::HalfParcel,
    };
    has_room(kernel, Parcel::HEADER + version.capacity()?).then_some(version)
}

/// Whether the kernel can take another parameter of this size.
pub(super) fn has_room(kernel: &Kernel, bytes: usize) -> bool {
    let Captures { arrays, block_size, .. } = kernel.captures;
    let padding = 3 * Captures::ALIGN;
    size_of::<Environment>() + block_size + size_of::<u64>() * arrays.len() + padding + bytes
        <= Captures::PARAMETER_LIMIT
}

fn thread_limit(request: &Request, device: &Device) -> u64 {
    least(request.clauses.thread_limit, device.settings.thread_limit)
}

fn least(clause: Option<i128>, setting: Option<u64>) -> u64 {
    clause.and_then(|limit| u64::try_from(limit).ok()).unwrap_or(u64::MAX).min(setting.unwrap_or(u64::MAX))
}

impl Launch<'_> {
    pub(super) fn geometry(&self) -> Geometry {
        let Self { request, device, function, .. } = *self;
        let blocks = least(request.clauses.num_teams, device.settings.num_teams);
        let limits = Limits {
            threads: thread_limit(request, device).min(function.block_threads.into()) as u32,
            blocks: if function.version.capacity().is_some() { 1 } else { blocks },
            multiprocessors: device.properties.multiprocessors,
            resident_threads: function.resident_threads,
        };
        Geometry::new(request.extent, request.numbering.rank, self.kernel.group, request.needs, limits)
    }

    /// Whether the kernel takes only microseconds: its body is light, and the GPU runs all iterations in one wave.
    pub(super) fn is_brief(&self, geometry: &Geometry) -> bool {
        let threads = geometry.blocks().saturating_mul(geometry.block.iter().product::<u32>().into());
        self.kernel.light && self.request.iterations <= self.device.properties.resident_threads.min(threads as usize)
    }
}
