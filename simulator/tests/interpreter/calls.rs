//! Calls, the stack and indirect branches.

use crate::{Test, kernel};
use offload_simulator::interpreter::Reason;

/// It keeps its argument in local memory across the call to itself.
const FUNCTIONS: &str = "
    .func (.param .b32 result) triangle(.param .b32 n) {
        .local .align 4 .b8 depot[16];
        .reg .pred %p; .reg .b32 %r<3>;
        ld.param.b32 %r0, [n]; st.local.b32 [depot+4], %r0;
        setp.eq.b32 %p, %r0, 0; @%p bra done;
        sub.s32 %r1, %r0, 1;
        { .param .b32 a; .param .b32 r; st.param.b32 [a], %r1; call.uni (r), triangle, (a); ld.param.b32 %r2, [r]; }
        ld.local.b32 %r0, [depot+4]; add.s32 %r0, %r0, %r2;
    done:
        st.param.b32 [result], %r0; ret;
    }
    .func (.param .b32 result) twice(.param .b32 n) {
        .reg .b32 %r; ld.param.b32 %r, [n]; add.s32 %r, %r, %r; st.param.b32 [result], %r; ret;
    }
    .func nothing() { ret; }
    .global .align 8 .u64 table[4] = {triangle, twice, nothing, 0};";

/// Calls the entry of `table` whose index is the input, with the thread's number.
fn through_table(input: u64, threads: u32) -> Test<'static> {
    let body = "
        mov.u64 %d0, table; mad.lo.u64 %d0, %in, 8, %d0; ld.global.u64 %d1, [%d0];
        .param .b32 a; .param .b32 r; st.param.b32 [a], %t;
        prototype: .callprototype (.param .b32 _) _ (.param .b32 _);
        call (r), %d1, (a), prototype;
        ld.param.b32 %r0, [r]; st.b32 [%mine], %r0;";
    Test { input, ..kernel(body).after(FUNCTIONS).grid(1, threads) }
}

#[test]
fn calls_may_be_recursive_and_indirect() {
    through_table(0, 32).gives((0..32).map(|n| n * (n + 1) / 2));
    through_table(1, 32).gives((0..32).map(|n| 2 * n));
}

#[test]
fn one_frame_too_many_overflows_the_stack() {
    assert_eq!(through_table(0, 33).stops(Reason::StackOverflow).thread, Some(([0; 3], [32, 0, 0])));
}

#[test]
fn the_stack_grows_for_a_direct_call() {
    let large = ".func large() { .local .b8 depot[4096]; st.local.b8 [depot+4095], 1; ret; }";
    kernel("call large; st.b32 [%out], 1;").after(large).gives([1]);
}

#[test]
fn an_indirect_call_needs_a_function_of_its_type() {
    through_table(2, 1).stops(Reason::BadTarget);
    through_table(3, 1).stops(Reason::BadTarget);
}

#[test]
fn a_callee_reaches_its_callers_locals_and_its_own_parameters_by_address() {
    let store = ".func store(.param .align 8 .b8 pair[16]) {
        .reg .b64 %d<3>; mov.b64 %d0, pair; ld.param.b64 %d1, [%d0]; ld.local.b64 %d2, [%d0+8]; st.b32 [%d1], %d2; ret;
    }";
    let body = ".local .b32 x; cvta.local.u64 %d0, x;
        { .param .align 16 .b8 a[16]; st.param.v2.b64 [a], {%d0, 7}; call store, (a); }
        ld.local.b32 %r0, [x]; st.b32 [%out], %r0;";
    kernel(body).after(store).gives([7]);
}

#[test]
fn exit_in_a_callee_ends_the_thread() {
    kernel("st.b32 [%mine], 1; call quit; st.b32 [%mine], 2;").after(".func quit() { exit; }").grid(1, 3).gives([1; 3]);
}

#[test]
fn an_indexed_branch_stays_in_its_list() {
    let test = kernel(
        "targets: .branchtargets zero, one; brx.idx %t, targets;
        one: st.b32 [%mine], 11; ret;
        zero: st.b32 [%mine], 10;",
    );
    test.grid(1, 2).gives([10, 11]);
    test.grid(1, 3).stops(Reason::BadTarget);
}

#[test]
fn a_trap_stops() {
    kernel("trap;").stops(Reason::Trap);
}
