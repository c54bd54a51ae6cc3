//! Each way to order two accesses, and the race that is left without it.

use crate::kernel;
use offload_simulator::interpreter::Reason;

#[test]
fn unordered_accesses_race_if_one_writes_and_one_is_weak() {
    for (first, second) in [
        ("st.u32 [%out], 1;", "st.u32 [%out], 1;"),
        ("st.u32 [%out], 1;", "ld.u32 %r0, [%out];"),
        ("st.u8 [%out+7], 1;", "ld.u64 %d0, [%out];"),
        ("st.u32 [%out], 1;", "ld.volatile.u32 %r0, [%out];"),
        ("red.add.u32 [%out], 1;", "ld.u32 %r0, [%out];"),
        ("ld.u32 %r0, [%out];", "ld.u32 %r0, [%out]; st.u32 [%out], 1;"),
    ] {
        let body = format!("setp.eq.u32 %p0, %t, %b; @%p0 bra first; {second} ret; first: {first}");
        kernel(&body).grid(1, 2).stops(Reason::Race);
        kernel(&body).grid(2, 1).stops(Reason::Race);
    }
}

#[test]
fn neighbouring_bytes_and_strong_accesses_do_not_race() {
    kernel("cvt.u64.u32 %d0, %t; add.u64 %d0, %d0, %out; st.u8 [%d0], %t;").grid(1, 4).gives([0x0302_0100]);
    kernel("red.add.u32 [%out], 1; ld.relaxed.gpu.u32 %r0, [%out]; st.volatile.u32 [%out+4], 1;")
        .grid(3, 5)
        .gives([15, 1]);
}

#[test]
fn atomics_of_one_blocks_scope_race_with_another_block() {
    let test = kernel("red.cta.add.u32 [%out], 1;");
    test.grid(1, 8).gives([8]);
    test.grid(2, 1).stops(Reason::Race);
}

/// Each thread reads what the thread `distance` away wrote, then writes again.
fn exchange(distance: u32, first: &str, second: &str) -> String {
    format!(
        "mov.u32 %r0, dynamic; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %t, {distance}; mad.lo.u32 %r2, %r2, 4, %r0;
        st.shared.u32 [%r1], %t; {first} ld.shared.u32 %r3, [%r2]; {second} st.shared.u32 [%r1], 0; st.u32 [%mine], %r3;"
    )
}

#[test]
fn a_barrier_orders_its_block() {
    kernel(&exchange(32, "bar.sync 0;", "bar.sync 0;")).grid(1, 64).gives((0..64).map(|t| t ^ 32));
    kernel(&exchange(32, "", "bar.sync 0;")).grid(1, 64).stops(Reason::Race);
    kernel(&exchange(32, "bar.sync 0;", "")).grid(1, 64).stops(Reason::Race);
    kernel("bar.sync 0; st.u32 [%mine], 1; bar.sync 0;").grid(2, 1).stops(Reason::Race);
}

#[test]
fn a_warps_barrier_orders_only_its_lanes_and_a_shuffle_orders_nothing() {
    let (barrier, shuffle) = ("bar.warp.sync -1;", "shfl.sync.bfly.b32 %r4, %t, 1, 31, -1;");
    kernel(&exchange(1, barrier, barrier)).grid(1, 64).gives((0..64).map(|t| t ^ 1));
    kernel(&exchange(32, barrier, barrier)).grid(1, 64).stops(Reason::Race);
    kernel(&exchange(1, shuffle, barrier)).grid(1, 64).stops(Reason::Race);
    let halves = "and.b32 %r4, %t, 16; shl.b32 %r4, 0xffff, %r4; bar.warp.sync %r4;";
    kernel(&exchange(8, halves, halves)).grid(1, 32).gives((0..32).map(|t| t ^ 8));
    kernel(&exchange(16, halves, halves)).grid(1, 32).stops(Reason::Race);
}

/// Each block's threads write a word, and the last block to be counted reads that of the next block.
fn last_block_reads(before: &str, release: &str, acquire: &str) -> String {
    format!(
        "mad.wide.u32 %d0, %b, 16, %mine; st.u32 [%d0+16], 7; {before}
        setp.ne.u32 %p0, %t, 0; mov.pred %p1, 0; @%p0 bra counted;
        {release} atom.add.u32 %r0, [%out], 1; {acquire} setp.eq.u32 %p1, %r0, 39;
    counted:
        bar.red.or.pred %p1, 0, %p1; @!%p1 ret;
        add.u32 %r1, %b, 1; rem.u32 %r1, %r1, 40; mad.wide.u32 %d0, %r1, 16, %mine;
        ld.u32 %r0, [%d0+16]; red.add.u32 [%out+4], %r0;"
    )
}

#[test]
fn fences_around_a_counter_order_whole_blocks() {
    let (barrier, fence, narrow) = ("bar.sync 0;", "fence.acq_rel.gpu;", "fence.acq_rel.cta;");
    kernel(&last_block_reads(barrier, fence, fence)).grid(40, 4).gives([40, 28]);
    kernel(&last_block_reads("bar.warp.sync -1;", "membar.gl;", "membar.gl;")).grid(40, 4).gives([40, 28]);
    for (before, release, acquire) in [
        ("", fence, fence),
        (barrier, "", fence),
        (barrier, fence, ""),
        (barrier, narrow, fence),
        (barrier, fence, narrow),
    ] {
        kernel(&last_block_reads(before, release, acquire)).grid(40, 4).stops(Reason::Race);
    }
}

/// Adds to a word under a spin lock at `%d0`.
fn locked(place: &str, lock: &str, unlock: &str) -> String {
    format!(
        "{place} spin: atom.{lock}.cas.b32 %r0, [%d0], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;
        ld.u32 %r1, [%out]; add.u32 %r1, %r1, 1; st.u32 [%out], %r1; st.{unlock}.u32 [%d0], 0;"
    )
}

#[test]
fn a_lock_orders_those_who_acquire_and_release_it() {
    let (one, two) =
        ("add.u64 %d0, %out, 4;", "and.b32 %r0, %t, 1; mad.wide.u32 %d0, %r0, 4, %out; add.u64 %d0, %d0, 4;");
    kernel(&locked(one, "acquire.gpu", "release.gpu")).grid(6, 100).gives([600]);
    kernel(&locked(one, "acquire.cta", "release.cta")).grid(1, 100).gives([100]);
    kernel(&locked(one, "relaxed.gpu", "release.gpu")).grid(1, 2).stops(Reason::Race);
    kernel(&locked(one, "acquire.gpu", "relaxed.gpu")).grid(1, 2).stops(Reason::Race);
    kernel(&locked(two, "acquire.gpu", "release.gpu")).grid(1, 2).stops(Reason::Race);
}

/// Block 0 writes the data, and each block raises a flag for the next.
fn relay(early: &str, late: &str) -> String {
    format!(
        "mad.wide.u32 %d0, %b, 4, %out; setp.eq.u32 %p0, %b, 0; @%p0 bra first;
        wait: ld.acquire.gpu.u32 %r0, [%d0]; setp.eq.u32 %p1, %r0, 0; @%p1 bra wait;
        setp.eq.u32 %p1, %b, 2; @%p1 ld.u32 %r0, [%out]; st.release.gpu.u32 [%d0+4], %r0; ret;
        first: {early} st.release.gpu.u32 [%d0+4], 1; {late}"
    )
}

#[test]
fn a_release_passes_along_a_chain_and_covers_nothing_later() {
    kernel(&relay("st.u32 [%out], 9;", "")).grid(3, 1).gives([9, 1, 1, 9]);
    kernel(&relay("", "st.u32 [%out], 9;")).grid(3, 1).stops(Reason::Race);
}

#[test]
fn a_compare_and_swap_loop_may_start_from_a_plain_load() {
    let body = "ld.u32 %r0, [%out];
        again: add.u32 %r1, %r0, 1; atom.cas.b32 %r2, [%out], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra again;";
    kernel(body).grid(8, 128).gives([1024]);
}
