//! The end of an inner loop: the team waits, and all its threads get the same total of its reductions.

use super::is_serial;
use crate::contract::geometry::WARP;
use crate::contract::teams::Teams;
use crate::intrinsics::team::{self, SLOT_ALIGN};
use crate::intrinsics::{active_lanes, ballot, block_index, block_size, grid_size, thread_index, warp_barrier};
use crate::sink::Sink;
use crate::sink::reduce::by_words;
use core::mem::MaybeUninit;

const LANES: u32 = WARP as u32;

/// Combines the partial results of a team of `size` in a fixed order. Only the first `busy` threads have had iterations.
///
/// # Safety
/// The whole team calls it.
#[inline(always)]
pub(super) unsafe fn total<W: Sink>(sinks: &W, partial: W::Partial, size: u32, busy: u32) -> W::Partial {
    if size <= 1 {
        return partial;
    }
    if const { size_of::<W::Partial>() == 0 } {
        team::wait(size);
        return partial;
    }
    if const { is_serial::<W>() } {
        // SAFETY: all words come from the first thread's value.
        return unsafe { by_words(partial, |word| team::broadcast(size, word)) };
    }
    let threads = if team::is_grid() { block_size(0) } else { size };
    let lanes = Lanes::of(threads.min(LANES));
    let (warp, warps) = (thread_index(0) / LANES, threads / LANES);
    let has_values = team::member(size).wrapping_sub(lanes.own) < busy;
    // SAFETY: the whole team takes each branch. Each slot has one writer, and a wait lies between that and its readers,
    // and between those and the next writer.
    unsafe {
        let partial = lanes.combine(sinks, partial, lanes.count & u32::from(has_values).wrapping_neg());
        if warps <= 1 && !team::is_grid() {
            return partial;
        }
        let of_warps = Slots::<W>::in_block();
        of_warps.store_if(lanes.own == 0, warp, partial);
        team::wait_for_block();
        if !team::is_grid() {
            return lanes.combine(sinks, of_warps.load(lanes.own & warps.wrapping_sub(1)), warps);
        }
        let result = Slots::<W>::in_block();
        across_blocks(sinks, lanes, [&of_warps, &Slots(team::grid_slots().cast()), &result]);
        team::wait_for_block();
        result.load(0)
    }
}

/// Has each block's first warp store the grid's total as the first `result`. More warps would only slow it down.
///
/// # Safety
/// The whole grid calls it, with the totals `of_warps` stored, and the other slots free.
#[inline(never)]
unsafe fn across_blocks<W: Sink>(sinks: &W, lanes: Lanes, [of_warps, of_blocks, result]: [&Slots<W>; 3]) {
    if thread_index(0) >= LANES {
        return;
    }
    let warps = (block_size(0) / LANES).max(1);
    // SAFETY: all of the warp's lanes are here, and read the blocks' slots only after they have waited for those.
    unsafe {
        let partial = lanes.combine(sinks, of_warps.load(lanes.own & warps.wrapping_sub(1)), warps);
        of_blocks.store_if(lanes.own == 0, block_index(0), partial);
        team::wait_for_other_blocks(lanes.mask);
        let partial = of_blocks.gather(sinks, lanes.own, lanes.count, grid_size(0));
        result.store_if(lanes.own == 0, 0, lanes.combine(sinks, partial, lanes.count));
    }
}

/// The lanes of a team that lie in one warp.
#[derive(Clone, Copy)]
struct Lanes {
    count: u32,
    mask: u32,
    /// The first one's number in the warp, and this thread's number among them.
    first: u32,
    own: u32,
}

impl Lanes {
    /// `count` is a power of two.
    #[inline(always)]
    fn of(count: u32) -> Self {
        let (lane, own) = (thread_index(0) % LANES, thread_index(0) & count.wrapping_sub(1));
        let first = lane.wrapping_sub(own);
        Self { count, mask: u32::MAX.wrapping_shr(LANES.wrapping_sub(count)).wrapping_shl(first), first, own }
    }

    /// Gives all lanes the total of the first so many, which is a power of two, and orders their accesses. With none, it
    /// does nothing.
    ///
    /// # Safety
    /// All lanes call it.
    #[inline(never)]
    unsafe fn combine<W: Sink>(self, sinks: &W, partial: W::Partial, used: u32) -> W::Partial {
        if used == 0 {
            return partial;
        }
        // A warp whose lanes name different masks runs each collective instruction once for each mask. So the teams
        // that are here go on as one, unless some team is here only in part. Their sizes are the same.
        let here = active_lanes();
        let (together, is_whole) = (Self { mask: here, ..self }, here & self.mask == self.mask);
        // SAFETY: all lanes of each mask take the same branch, and the first only with primed values.
        unsafe {
            if ballot(here, is_whole & is_primed::<W>(&partial)) == here {
                together.combine_primed(sinks, partial, used)
            } else if ballot(here, is_whole) == here {
                together.combine_any(sinks, partial, used)
            } else {
                team::confirm_lanes(self.mask);
                self.combine_any(sinks, partial, used)
            }
        }
    }

    /// # Safety
    /// All lanes of the mask call it, with the same `used`, and none has ended.
    #[inline(always)]
    unsafe fn combine_any<W: Sink>(self, sinks: &W, mut partial: W::Partial, used: u32) -> W::Partial {
        warp_barrier(self.mask);
        let mut half = used / 2;
        // SAFETY: all lanes are here.
        unsafe {
            while half > 0 {
                partial = merge(sinks, partial, self.fetch(partial, (thread_index(0) % LANES) ^ half));
                team::confirm_lanes(self.mask);
                half /= 2;
            }
            // A user's function may break ties by the order of its arguments, so only one lane's result counts.
            self.fetch(partial, self.first)
        }
    }

    /// The same in the usual case. No lane need tell whether it has a value, and the optimiser drops those words.
    ///
    /// # Safety
    /// As [`combine_any`](Self::combine_any), with primed values.
    #[inline(always)]
    unsafe fn combine_primed<W: Sink>(self, sinks: &W, mut partial: W::Partial, used: u32) -> W::Partial {
        warp_barrier(self.mask);
        // Steps that are not needed do nothing, since the assembler tests a mask anew after each branch.
        let mut step = |half: u32| {
            let half = half & used.wrapping_sub(1);
            // SAFETY: all lanes are here, and have primed values.
            partial = unsafe {
                merge_primed(half != 0, sinks, partial, self.fetch(partial, (thread_index(0) % LANES) ^ half))
            };
            team::confirm_lanes(self.mask);
        };
        step(16);
        step(8);
        step(4);
        step(2);
        step(1);
        // SAFETY: the same.
        unsafe { merge_primed(false, sinks, self.fetch(partial, self.first), partial) }
    }

    /// The `value` of the warp's `lane`, which is one of these.
    ///
    /// # Safety
    /// All lanes of the mask call it, and none may have ended: a merge can panic.
    #[inline(always)]
    unsafe fn fetch<T: Copy>(self, value: T, lane: u32) -> T {
        // SAFETY: no lane has ended, so all words come from that one's value.
        unsafe { by_words(value, |word| team::shuffle(self.mask, word, lane)) }
    }
}

#[inline(never)]
fn is_primed<W: Sink>(partial: &W::Partial) -> bool {
    W::is_primed(partial)
}

#[inline(never)]
fn merge<W: Sink>(sinks: &W, mut into: W::Partial, from: W::Partial) -> W::Partial {
    sinks.merge(&mut into, from);
    into
}

/// # Safety
/// Both are primed.
#[inline(never)]
unsafe fn merge_primed<W: Sink>(is_needed: bool, sinks: &W, into: W::Partial, from: W::Partial) -> W::Partial {
    // SAFETY: both are.
    unsafe { core::hint::assert_unchecked(W::is_primed(&into) && W::is_primed(&from)) };
    if is_needed { merge(sinks, into, from) } else { into }
}

/// Memory for partial results.
struct Slots<W: Sink>(*mut W::Partial);

impl<W: Sink> Slots<W> {
    /// A serial loop has no use for slots, and its partial result may be larger than they are.
    const BYTES: usize = if size_of::<W::Partial>() > Teams::SLOT_BYTES { 0 } else { size_of::<W::Partial>() };
    const IS_ALIGNED: bool = align_of::<W::Partial>() <= SLOT_ALIGN;

    /// One for each warp, as `team::block_slots` gives.
    #[inline(always)]
    fn in_block() -> Self {
        Self(team::block_slots(const { Self::BYTES * LANES as usize }).cast())
    }

    /// # Safety
    /// If `condition` holds, the slot exists, and no other thread is using it.
    #[inline(never)]
    unsafe fn store_if(&self, condition: bool, slot: u32, partial: W::Partial) {
        let place = self.0.wrapping_add(slot as usize);
        if condition {
            // SAFETY: the slot is this thread's.
            unsafe { if Self::IS_ALIGNED { place.write(partial) } else { place.write_unaligned(partial) } }
        }
    }

    /// # Safety
    /// The slot has been stored, and no thread is changing it.
    #[inline(always)]
    unsafe fn load(&self, slot: u32) -> W::Partial {
        let place = self.0.wrapping_add(slot as usize);
        // SAFETY: it holds a value.
        unsafe { if Self::IS_ALIGNED { place.read() } else { place.read_unaligned() } }
    }

    /// The total of the slots `first`, `first + step` and so on, below `end`.
    ///
    /// # Safety
    /// They are the grid's and have been stored, and no thread is changing them.
    #[inline(never)]
    unsafe fn gather(&self, sinks: &W, first: u32, step: u32, end: u32) -> W::Partial {
        let (mut total, mut slot) = (sinks.start(), first);
        while slot < end {
            let number = |k: u32| slot.wrapping_add(k.wrapping_mul(step));
            // SAFETY: the grid's slots are aligned, and these hold values. A volatile load stays where it is.
            let load = |k| unsafe {
                self.0
                    .add(number(k).min(end.wrapping_sub(1)) as usize)
                    .cast::<MaybeUninit<W::Partial>>()
                    .read_volatile()
            };
            let mut add = |k, loaded: MaybeUninit<W::Partial>| {
                if number(k) < end {
                    // SAFETY: it is a slot's value.
                    sinks.merge(&mut total, unsafe { loaded.assume_init() });
                }
            };
            // With five loads at once, a warp waits for memory once on today's GPUs. Large ones would fill the registers.
            slot = if const { size_of::<W::Partial>() <= 32 } {
                let (a, b, c, d, e) = (load(0), load(1), load(2), load(3), load(4));
                add(0, a);
                add(1, b);
                add(2, c);
                add(3, d);
                add(4, e);
                number(5)
            } else {
                add(0, load(0));
                number(1)
            };
        }
        total
    }
}
