//! Merges the updates that neighbouring lanes of a warp make to one element, as they do when keys are sorted.
//!
//! A *run* is a row of lanes with one key; lanes that are elsewhere do not break it. Finding all equal keys would take
//! `match.any`, which is slowest in the usual case that there are none.

use crate::contention::Bits;
use crate::intrinsics::{active_lanes, ballot, lane, shuffle};

/// The operand that this lane must apply, or `None` if another lane applies it. Only a GPU runs it.
///
/// Equal `key`s have equal `hint`s. If `merge` gives `None` anywhere, every lane keeps its own operand. It must not
/// panic: the lanes that enter together take every branch together, so that none waits for one that never comes.
#[inline(always)]
pub fn merge_runs<V: Bits>(hint: u32, key: u64, operand: V, merge: impl Fn(V, V) -> Option<V>) -> Option<V> {
    let (here, own) = (active_lanes(), lane());
    let below = here & !u32::MAX.wrapping_shl(own);
    let previous = if below == 0 { own } else { const { u32::BITS - 1 }.wrapping_sub(below.leading_zeros()) };
    if ballot(here, (shuffle(here, hint, previous) == hint) & (below != 0)) == 0 {
        return Some(operand);
    }

    // `total` covers the lanes after `from` up to this one, and twice as many with each step. `from` becomes this
    // lane itself at the start of the run.
    let mut from = if key.of_lane(here, previous) == key { previous } else { own };
    // The next lane is the lowest bit of `above`. Unless that carries the run on, this one ends it.
    let above = here.wrapping_shr(own) >> 1;
    let is_last = above & above.wrapping_neg() & ballot(here, from != own).wrapping_shr(own) >> 1 == 0;
    let (mut total, mut failed) = (operand, false);
    // Unrolled, this costs the common path a dozen registers.
    loop {
        let (earlier, further) = (total.of_lane(here, from), shuffle(here, from, from));
        let merged = if from == own { Some(total) } else { merge(earlier, total) };
        (total, failed) = (merged.unwrap_or(total), failed | merged.is_none());
        from = if further == from { own } else { further };
        if ballot(here, from != own) == 0 {
            break;
        }
    }
    if ballot(here, failed) != 0 {
        return Some(operand);
    }
    is_last.then_some(total)
}
