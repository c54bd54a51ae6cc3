//! Finds the first iteration that leaves or panics, by the protocol in [`contract::ordered`](crate::contract::ordered).

use crate::contract::environment::SyncWords;
use crate::contract::ordered::urgency;
use crate::intrinsics::{self, active_lanes, ballot, shuffle};
use crate::ordered::ALL_LANES;
use crate::sink::result::store_result;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub(super) struct Ends<'a>(&'a SyncWords);

impl<'a> Ends<'a> {
    #[inline(always)]
    pub fn new(sync: &'a SyncWords) -> Self {
        Self(sync)
    }

    /// Whether an iteration before this one has ended. All lanes of a warp ask together, and get one answer.
    #[inline(always)]
    pub fn any_before(self, number: usize) -> bool {
        ballot(ALL_LANES, self.0.first_end.load(Relaxed) > !(number as u64)) != 0
    }

    /// The same for anything that has ended.
    #[inline(always)]
    pub fn any(self) -> bool {
        ballot(ALL_LANES, self.0.first_end.load(Relaxed) != 0) != 0
    }

    /// Has an iteration leave with `value`, which goes to `record` as `Exit` says, unless an earlier one has ended.
    ///
    /// # Safety
    /// `record` is the `Exit`'s place among the launch's results.
    #[inline(always)]
    pub unsafe fn leave<X>(self, number: usize, value: X, record: *mut u8) {
        let (Self(sync), own, value) = (self, urgency(number as u64), ManuallyDrop::new(value));
        // All threads may leave at once, and would then queue at one word. The first lane is mostly the earliest.
        let here = active_lanes();
        let of_first = |word: u32| u64::from(shuffle(here, word, here.trailing_zeros()));
        if (of_first((own >> 32) as u32) << 32 | of_first(own as u32)) > own
            || sync.first_end.load(Relaxed) > own
            || sync.first_end.fetch_max(own, Relaxed) > own
        {
            return;
        }
        while sync.fault_claimed.swap(1, Relaxed) != 0 {
            if sync.first_end.load(Relaxed) > own {
                return;
            }
            intrinsics::sleep(64);
        }
        intrinsics::fence_system();
        if sync.first_end.load(Relaxed) == own {
            // SAFETY: this thread holds the lock, and the value moves there.
            unsafe {
                record.cast::<u64>().write((number as u64).wrapping_add(1));
                store_result(record.add(size_of::<u64>()), core::ptr::read(&*value));
            }
        }
        intrinsics::fence_system();
        sync.fault_claimed.swap(0, Relaxed);
    }
}
