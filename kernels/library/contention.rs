//! Atomic updates that the GPU has no instruction for, at a cost that does not grow with the number of threads.
//!
//! If every thread simply retried a compare-and-swap, each success would cost a failure in all the others. So the
//! threads of a warp that meet at one place send a single swap, and one that fails waits for longer each time.
//!
//! Both the kernels crate, for reductions, and the device library, for std's atomics, compile this file.

use crate::intrinsics::{clock, lane, peers, shuffle, sleep, warp_barrier};

/// How often a thread tries on its own. Most collisions are by chance, and meeting costs more than another try.
const TRIES_ALONE: u32 = 2;
/// The shortest wait and the longest, as powers of two of nanoseconds. In the longest, all warps of a GPU get a turn.
const WAITS: (u32, u32) = (7, 21);

/// An unsigned integer that can pass between the lanes of a warp.
pub trait Bits: Copy + Eq {
    /// The value that `lane` passes. All of `peers` call it together.
    fn of_lane(self, peers: u32, lane: u32) -> Self;
}

macro_rules! bits {
    ($($small:ty),*; $($large:ty: $half:ty),*) => {
        $(impl Bits for $small {
            #[inline(always)]
            fn of_lane(self, peers: u32, lane: u32) -> Self {
                shuffle(peers, self.into(), lane) as Self
            }
        })*
        $(impl Bits for $large {
            #[inline(always)]
            fn of_lane(self, peers: u32, lane: u32) -> Self {
                let (low, high) = (self as $half, (self >> <$half>::BITS) as $half);
                Self::from(low.of_lane(peers, lane)) | Self::from(high.of_lane(peers, lane)) << <$half>::BITS
            }
        })*
    };
}
bits!(u8, u16, u32; u64: u32, u128: u64);

/// A value that many threads read and replace.
pub trait Place {
    /// Its bits.
    type Value: Bits;

    /// Where it is.
    fn address(&self) -> usize;

    /// A value that it has held, and a stamp that means something to [`Self::replace`]. `None` while it is busy.
    fn read(&self) -> Option<(Self::Value, u32)>;

    /// Stores `new` if it is still as it was `seen`, and tells whether it did. It may fail while others make progress.
    fn replace(&self, seen: (Self::Value, u32), new: Self::Value) -> bool;

    /// Gives a replacement that one thread makes for others the memory order that they asked for.
    #[inline(always)]
    fn fence(&self) {}
}

/// Replaces the value at `place` by `apply(value, operand)` atomically, and returns the old one. Only a GPU runs it.
///
/// A thread may apply its own function to another's operand, so those with equal `kind`s have the same function.
#[inline(always)]
pub fn update<V: Bits>(place: &impl Place<Value = V>, operand: V, kind: u8, apply: impl Fn(V, V) -> V) -> V {
    let mut tries = 0;
    while tries < TRIES_ALONE {
        if let Some(seen) = place.read()
            && place.replace(seen, apply(seen.0, operand))
        {
            return seen.0;
        }
        tries = tries.wrapping_add(1);
    }

    // No address has bits in its top byte.
    let peers = peers(place.address() as u64 | u64::from(kind) << 56);
    let (own, leader) = (lane(), peers.trailing_zeros());
    warp_barrier(peers);
    place.fence();
    let mut failures = 0;
    loop {
        let seen = place.read();
        if u32::from(seen.is_some()).of_lane(peers, leader) == 0 {
            back_off(&mut failures);
            continue;
        }
        // All compute the same, so that a panic ends them all and none waits for a lane that has gone.
        let (seen, stamp) = seen.unwrap_or((operand, 0));
        let first = seen.of_lane(peers, leader);
        let (mut value, mut before_own, mut rest) = (first, first, peers);
        while rest != 0 {
            let next = rest.trailing_zeros();
            before_own = if next == own { value } else { before_own };
            value = apply(value, operand.of_lane(peers, next));
            rest &= rest.wrapping_sub(1);
        }
        let replaced = own == leader && place.replace((first, stamp), value);
        if u32::from(replaced).of_lane(peers, leader) != 0 {
            place.fence();
            warp_barrier(peers);
            return before_own;
        }
        back_off(&mut failures);
    }
}

/// Counts a failure, and waits for a random time whose limit doubles with each. Only a GPU runs it.
#[inline(always)]
pub fn back_off(failures: &mut u32) {
    let (shortest, longest) = WAITS;
    *failures = if *failures < longest.wrapping_sub(shortest) { failures.wrapping_add(1) } else { *failures };
    let mut wait = clock().wrapping_mul(0x9e37_79b9).wrapping_shr(u32::BITS.wrapping_sub(*failures));
    // A sleep may last up to twice its time. Ever shorter ones keep threads from waking together all the same.
    while wait != 0 {
        let part = (1u32 << 31).wrapping_shr(wait.leading_zeros());
        sleep(part.wrapping_shl(shortest));
        wait ^= part;
    }
}
