//! What the summary is told of a launch, once its kernel has ended.

use super::{Allocation, Device};
use crate::driver::{Ends, Pattern, Result, Stream};
use crate::model::address::{DeviceAddress, PinnedAddress};
use crate::trace::Facts;
use offload_kernels::contract::environment::GiveUps;
use offload_kernels::contract::teams::Teams;
use std::alloc::Layout;

/// Its owner drops it only after the launch's work has ended.
pub(crate) struct Watch {
    facts: Facts,
    /// The iterations in a whole group.
    group: u64,
    /// Where the kernel counts, and where the host reads that. A report is no reason to fail for lack of memory.
    give_ups: Option<(Allocation<DeviceAddress>, Allocation<PinnedAddress>)>,
}

impl Watch {
    pub fn new(device: &'static Device, facts: Facts, group: u64) -> Self {
        let layout = Layout::new::<GiveUps>();
        Self { facts, group, give_ups: device.try_allocate(layout).ok().zip(device.try_allocate(layout).ok()) }
    }

    /// The launch's `Environment::give_ups`.
    pub fn give_ups(&self) -> *mut GiveUps {
        self.give_ups.as_ref().map_or(std::ptr::null_mut(), |(counts, _)| counts.address().pointer())
    }

    /// Enqueues what precedes the kernel.
    ///
    /// # Safety
    /// `self` outlives the stream's work.
    pub unsafe fn clear(&self, device: &Device, stream: Stream) -> Result<()> {
        let Some((counts, _)) = &self.give_ups else { return Ok(()) };
        // SAFETY: `self` owns the memory, and keeps it until the stream has set it.
        unsafe { device.context.set(counts.address(), Pattern::Word(0), size_of::<GiveUps>(), stream) }
    }

    /// Enqueues what follows the kernel.
    ///
    /// # Safety
    /// `self` outlives the stream's work.
    pub unsafe fn fetch(&self, device: &Device, stream: Stream) -> Result<()> {
        let Some((counts, copy)) = &self.give_ups else { return Ok(()) };
        let ends = Ends::Down { to: copy.address().on_host(), from: counts.address() };
        // SAFETY: `self` owns both ranges, and keeps them until the stream has done the copy.
        unsafe { device.context.copy(ends, size_of::<GiveUps>(), stream) }
    }

    /// # Safety
    /// The stream has done the work of [`Self::fetch`].
    pub unsafe fn finish(self) -> Facts {
        // SAFETY: the download has filled the pinned memory, which `self` owns.
        let rows = self.give_ups.as_ref().map(|(_, copy)| unsafe { &(*copy.address().pointer::<GiveUps>()).0 });
        let sum = |word: usize| rows.into_iter().flatten().map(|row| row[word]).sum::<u64>();
        let (groups, mut facts) = (sum(0), self.facts);
        let sizes = (0..=Teams::BLOCK_THREADS.ilog2()).map(|power| (1 << power, sum(1 + power as usize)));
        facts.team_sizes.extend(sizes.filter(|&(_, iterations)| iterations > 0));
        // Jammed code takes partial groups for whole ones.
        Facts { given_up: self.group.saturating_mul(groups).min(facts.iterations), ..facts }
    }
}
