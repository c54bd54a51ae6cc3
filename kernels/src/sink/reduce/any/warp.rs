//! Merges the values that the lanes of a warp have for one place, so that only one of them needs its lock.

use crate::intrinsics::{active_lanes, ballot, lane, peers, shuffle_word};
use crate::sink::reduce::by_words;

/// The value that this lane must apply, or `None` if another lane applies it. Only a GPU runs it.
///
/// Lanes with one `key` merge in pairs, the earlier on the left. A value that is to meet others first goes through `seed`.
///
/// Either function may panic, which ends its lane. The others find that out before they use anything of it, and give
/// `None`, since the region has failed.
#[inline(always)]
pub fn merge_equal<T: Copy>(
    key: u64,
    value: T,
    seed: Option<impl Fn(T) -> T>,
    combine: impl Fn(&mut T, T),
) -> Option<T> {
    let (here, own) = (active_lanes(), lane());
    let (equal, below) = (peers(key) & here, !u32::MAX.wrapping_shl(own));
    // `later` has the lanes after this one that still hold a part of the total, and `rank` counts those before it.
    let (mut later, mut rank) = (equal & !below & !1u32.wrapping_shl(own), (equal & below).count_ones());
    let (is_first, mut holds, mut total) = (rank == 0, true, value);
    if let Some(seed) = seed {
        change_if(equal.count_ones() > 1, &mut total, |total| *total = seed(*total));
    }
    loop {
        if ballot(here, true) != here {
            return None;
        }
        if ballot(here, later != 0) == 0 {
            return is_first.then_some(total);
        }
        let next = if later == 0 { own } else { later.trailing_zeros() };
        // SAFETY: no lane has ended, so all words come from that one's value.
        let theirs = unsafe { by_words(total, |word| shuffle_word(here, word, next)) };
        holds &= rank & 1 == 0;
        let remaining = ballot(here, holds);
        change_if(holds & (later != 0), &mut total, |total| combine(total, theirs));
        (later, rank) = (later & remaining & u32::from(holds).wrapping_neg(), rank >> 1);
    }
}

/// Inlined, its branch would let rustc give each side its own copy of the vote that follows.
#[inline(never)]
fn change_if<T>(condition: bool, total: &mut T, change: impl FnOnce(&mut T)) {
    if condition {
        change(total);
    }
}
