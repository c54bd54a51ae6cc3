//! Barriers and a warp's operations.

use crate::kernel;
use offload_simulator::interpreter::Reason;

/// Two warps run `code`, which leaves each thread's result in `%r0`. `%p1` is true for every fourth thread.
#[track_caller]
fn each_gets(code: &str, expected: impl Fn(u32) -> u32) {
    let body = format!("and.b32 %r1, %t, 3; setp.eq.u32 %p1, %r1, 0; {code}; st.u32 [%mine], %r0;");
    kernel(&body).grid(1, 64).gives((0..64).map(expected));
}

#[test]
fn shuffles() {
    each_gets("shfl.sync.up.b32 %r0, %t, 3, 0, -1", |t| if t % 32 < 3 { t } else { t - 3 });
    each_gets("shfl.sync.down.b32 %r0, %t, 3, 31, -1", |t| if t % 32 > 28 { t } else { t + 3 });
    each_gets("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1", |t| t ^ 5);
    each_gets("shfl.sync.idx.b32 %r0, %t, 39, 31, -1", |t| t / 32 * 32 + 7);
    each_gets("mov.u32 %r0, %t; shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1", |t| t ^ 1);
}

#[test]
fn shuffles_in_segments_of_eight() {
    each_gets("shfl.sync.idx.b32 %r0, %t, 10, 0x181f, -1", |t| t / 8 * 8 + 2);
    each_gets("shfl.sync.up.b32 %r0, %t, 1, 0x1800, -1", |t| if t % 8 == 0 { t } else { t - 1 });
    each_gets("shfl.sync.down.b32 %r2|%p0, %t, 2, 0x181f, -1; selp.u32 %r0, %r2, 0, %p0", |t| {
        if t % 8 < 6 { t + 2 } else { 0 }
    });
}

#[test]
fn votes_and_matches() {
    let truth = "selp.u32 %r0, 1, 0, %p0";
    each_gets("vote.sync.ballot.b32 %r0, !%p1, -1", |_| 0xeeee_eeee);
    each_gets(&format!("setp.eq.u32 %p1, %t, 40; vote.sync.any.pred %p0, %p1, -1; {truth}"), |t| t / 32);
    each_gets(&format!("setp.ne.u32 %p1, %t, 4; vote.sync.all.pred %p0, %p1, -1; {truth}"), |t| t / 32);
    each_gets(&format!("setp.eq.u32 %p1, %t, 4; vote.sync.uni.pred %p0, %p1, -1; {truth}"), |t| t / 32);
    each_gets("match.any.sync.b32 %r0, %r1, -1", |t| 0x1111_1111 << (t % 4));
    each_gets("min.u32 %r1, %t, 32; match.all.sync.b32 %r0|%p0, %r1, -1", |t| if t < 32 { 0 } else { !0 });
}

#[test]
fn lanes_know_their_place_and_who_is_with_them() {
    each_gets("mov.u32 %r0, %laneid", |t| t % 32);
    each_gets("mov.u32 %r0, %warpid", |t| t / 32);
    each_gets("mov.u32 %r0, %lanemask_ge", |t| !0 << (t % 32));
    each_gets("activemask.b32 %r0", |_| !0);
    each_gets(
        "@%p1 activemask.b32 %r0; @!%p1 activemask.b32 %r0",
        |t| if t % 4 == 0 { 0x1111_1111 } else { 0xeeee_eeee },
    );
}

#[test]
fn lanes_may_meet_at_different_instructions_of_one_kind() {
    each_gets("@%p1 shfl.sync.bfly.b32 %r0, 100, 1, 31, -1; @!%p1 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1", |t| {
        if t % 4 == 1 { 100 } else { t ^ 1 }
    });
}

#[test]
fn barriers_reduce() {
    each_gets("bar.red.popc.u32 %r0, 0, !%p1", |_| 48);
    each_gets("setp.eq.u32 %p1, %t, 63; bar.red.or.pred %p0, 0, %p1; selp.u32 %r0, 1, 0, %p0", |_| 1);
    each_gets("setp.ne.u32 %p1, %t, 63; barrier.red.and.aligned.pred %p0, 1, %p1; selp.u32 %r0, 1, 2, %p0", |_| 2);
}

#[test]
fn threads_that_have_ended_count_as_arrived() {
    let body = "st.u32 [%mine], 5; setp.ne.u32 %p0, %t, 0; @%p0 exit;
        bar.sync 0; vote.sync.ballot.b32 %r1, !%p0, -1; ld.u32 %r0, [%out+156]; st.v2.u32 [%out], {%r0, %r1};";
    kernel(body).grid(1, 40).gives([5, 1]);
}

#[test]
fn a_lane_that_takes_no_part_gives_nothing_defined() {
    let test = kernel("shfl.sync.bfly.b32 %r0, %t, 16, 31, -1; setp.eq.u32 %p0, %r0, 16; @%p0 st.u32 [%out], 1;");
    test.grid(1, 32).gives([1]);
    test.grid(1, 31).stops(Reason::Undefined);
}

#[test]
fn a_barrier_with_a_count_joins_and_orders_that_many() {
    let body = |count: u32| {
        format!(
            "setp.ge.u32 %p0, %t, 64; @%p0 bra end; setp.lt.u32 %p0, %t, 32; @%p0 bra consume;
            st.u32 [%mine], %t; bar.arrive 1, {count}; bra end;
            consume: bar.sync 1, {count}; ld.u32 %r0, [%mine+128]; st.u32 [%mine], %r0;
            end: bar.sync 0;"
        )
    };
    kernel(&body(64)).grid(1, 96).gives(32..64);
    kernel(&body(96)).grid(1, 96).stops(Reason::Divergence);
}

#[test]
fn all_threads_must_reach_the_same_operation() {
    for code in [
        "@%p0 bar.sync 0; @!%p0 bar.sync 0;",
        "selp.u32 %r0, 0, 1, %p0; bar.sync %r0;",
        "@%p0 bar.warp.sync -1; bar.sync 0;",
        "@%p0 shfl.sync.up.b32 %r0, %t, 1, 0, -1; @!%p0 shfl.sync.down.b32 %r0, %t, 1, 31, -1;",
        "selp.u32 %r0, 0xffff, -1, %p0; bar.warp.sync %r0;",
        "bar.warp.sync 0xfffffffe;",
    ] {
        kernel(&format!("setp.lt.u32 %p0, %t, 5; {code}")).grid(1, 32).stops(Reason::Divergence);
    }
}
