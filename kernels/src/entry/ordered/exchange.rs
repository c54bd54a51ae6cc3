//! How many iterations a lane has in a step, and the shared memory through which their running values change lanes.

use crate::contract::geometry::WARP;
use crate::contract::ordered::{EXCHANGE_ALIGN, Exit, LONGEST_STEP};
use crate::intrinsics::{lane, team, thread_index};
use crate::ordered::{Outputs, Scans};

const LANES: usize = WARP as usize;

/// As many as leave room in the registers.
///
/// In a scan that may leave, a lane has one. If it panicked at a later member, the earlier ones would never run.
pub(super) const fn members<R: Scans, O: Outputs, X>() -> usize {
    if (R::ANY && Exit::<X>::IS_POSSIBLE) || align_of::<R::Values>() > EXCHANGE_ALIGN {
        return 1;
    }
    match size_of::<R::Total>() + size_of::<O::Slots>() {
        0..=8 => LONGEST_STEP / LANES,
        9..=32 => 4,
        _ => 1,
    }
}

/// See `Form::exchange_bytes`. The odd one spreads a warp's accesses over the banks.
pub(super) const fn bytes<R: Scans, O: Outputs, X>() -> usize {
    match members::<R, O, X>() {
        1 => 0,
        members => (members + 1) * size_of::<R::Values>(),
    }
}

/// That of a block.
pub(super) struct Exchange<T>(*mut T);

impl<T: Copy> Exchange<T> {
    /// `after` is the end of the block's other shared memory.
    #[inline(always)]
    pub fn at(shared: *mut u8, after: usize) -> Self {
        Self(shared.wrapping_add(after.wrapping_add(EXCHANGE_ALIGN - 1) & !(EXCHANGE_ALIGN - 1)).cast())
    }

    /// Takes the values of this lane's `N` neighbouring iterations. Until the next call, the result gives that of the
    /// lane's member with an index below `N`, where members lie a warp apart.
    ///
    /// # Safety
    /// A whole warp calls it, and each thread has aligned room for `N + 1` values. Neither is needed if `N` is 1.
    #[inline(always)]
    pub unsafe fn spread<const N: usize>(&self, values: [T; N]) -> impl Fn(usize) -> T + use<T, N> {
        let (lane, warp) = (lane() as usize, thread_index(0) as usize / LANES);
        let (memory, only) = (self.0.wrapping_add(warp.wrapping_mul((N + 1) * LANES)), values[0]);
        if N > 1 {
            let first = lane.wrapping_mul(N);
            team::wait(WARP as u32);
            for (member, value) in values.into_iter().enumerate() {
                // SAFETY: each position has its own place, which the last step's members have read by now.
                unsafe { memory.add(first.wrapping_add(first / LANES).wrapping_add(member)).write(value) }
            }
            team::wait(WARP as u32);
        }
        move |member| {
            // SAFETY: some lane has written that place before the wait.
            if N == 1 { only } else { unsafe { memory.add((member % N * (LANES + 1)).wrapping_add(lane)).read() } }
        }
    }
}
