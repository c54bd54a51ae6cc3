//! Address spaces, and the accesses that they refuse.

use crate::{Test, kernel};
use offload_simulator::interpreter::Reason;
use offload_simulator::memory::{Memory, Owner};

const VARIABLES: &str = "
    .global .align 4 .u32 numbers[3] = {5, 6};
    .const .align 4 .u32 constants[2] = {7, 8};
    .shared .align 4 .u32 fixed;
    .global .align 8 .u64 pointers[2] = {generic(numbers)+4, generic(constants)+4};
    .global .align 8 .u8 packed[8] = {0xFF(generic(numbers)), 0xFF00(generic(numbers)), 0xFF0000(generic(numbers)),
        0xFF000000(generic(numbers)), 0xFF00000000(generic(numbers)), 0xFF0000000000(generic(numbers)),
        0xFF000000000000(generic(numbers)), 0xFF00000000000000(generic(numbers))};";

#[test]
fn variables_start_with_their_values() {
    let body = "
        ld.global.v2.u32 {%r0, %r1}, [numbers]; st.v2.u32 [%out], {%r1, %r0};
        ld.u32 %r0, [numbers+8]; st.u32 [%out+8], %r0;
        ld.const.u32 %r0, [constants]; st.u32 [%out+12], %r0;
        mov.u64 %d0, pointers; ld.global.v2.u64 {%d0, %d1}, [%d0];
        ld.u32 %r0, [%d0]; st.u32 [%out+16], %r0;
        ld.u32 %r0, [%d1]; st.u32 [%out+20], %r0;
        ld.global.u64 %d0, [packed]; ld.u32 %r0, [%d0]; st.u32 [%out+24], %r0;";
    kernel(body).after(VARIABLES).gives([6, 5, 0, 7, 6, 8, 5]);
}

#[test]
fn generic_addresses_reach_each_space() {
    let body = ".local .b32 own;
        cvta.shared.u64 %d0, fixed; cvta.shared.u64 %d1, dynamic; cvta.local.u64 %d2, own;
        st.u32 [%d0], 1; st.u32 [%d1], 2; st.u32 [%d2], 3;
        ld.shared.u32 %r0, [fixed]; cvta.to.shared.u64 %d3, %d1; ld.shared.u32 %r1, [%d3]; ld.local.u32 %r2, [own];
        isspacep.shared %p0, %d0; isspacep.local %p1, %d0; isspacep.global %p2, %out; isspacep.global %p3, %d2;
        st.v4.u32 [%out], {%r0, %r1, %r2, 0};
        @%p0 st.u32 [%out+12], 1; @%p1 st.u32 [%out+16], 1; @%p2 st.u32 [%out+20], 1; @%p3 st.u32 [%out+24], 1;";
    kernel(body).after(VARIABLES).gives([1, 2, 3, 1, 0, 1, 0]);
}

#[test]
fn narrow_loads_extend_by_their_type() {
    let body =
        "mov.b32 %r0, 0x1280; st.u8 [%out], %r0; ld.s8 %r1, [%out]; ld.u8 %r2, [%out]; st.v2.u32 [%out+8], {%r1, %r2};";
    kernel(body).gives([0x80, 0, 0xffff_ff80, 0x80]);
}

#[test]
fn a_stop_says_where_it_happened() {
    let test = kernel("setp.eq.u32 %p0, %b, 1; @!%p0 ret;\n st.global.u32 \t[%mine+1016], 0;").grid(2, 3);
    let line = test.text().lines().position(|line| line.contains("1016")).unwrap() + 1;
    let text = test.stops(Reason::OutOfBounds).to_string();
    let place = format!(
        "in `test`\n  at line {line} of its PTX: st.global.u32 [%mine+1016], 0;\n  in block [1, 0, 0], thread [2, 0, 0]"
    );
    assert!(text.starts_with("an access outside the 1024 bytes") && text.ends_with(&place), "{text}");
}

#[test]
fn each_space_has_bounds() {
    for body in [
        "ld.u8 %r0, [%out]; ld.u8 %r0, [%out+-1];",
        "ld.u32 %r0, [%in];",
        "ld.global.u32 %r0, [numbers+12];",
        "ld.const.u32 %r0, [constants+8];",
        "st.shared.u8 [dynamic+1024], 0;",
        "ld.param.u64 %d0, [in+8];",
        ".local .b32 own; mov.u64 %d0, own; st.local.u32 [%d0+4], 0;",
    ] {
        kernel(body).after(VARIABLES).stops(Reason::OutOfBounds);
    }
}

#[test]
fn accesses_are_aligned_to_their_whole_size() {
    kernel("ld.u32 %r0, [%out+2];").stops(Reason::Misaligned);
    kernel("st.shared.v2.u32 [dynamic+4], {1, 2};").stops(Reason::Misaligned);
    kernel("atom.add.u64 %d0, [%out+4], 1;").stops(Reason::Misaligned);
}

#[test]
fn spaces_are_not_mixed_up() {
    for body in [
        ".local .b32 own; cvta.local.u64 %d0, own; atom.add.u32 %r0, [%d0], 1;",
        ".local .b32 own; cvta.local.u64 %d0, own; cvta.to.global.u64 %d0, %d0; st.global.u32 [%d0], 1;",
        "cvta.to.shared.u64 %d0, %out; ld.shared.u32 %r0, [%d0];",
        "ld.local.u32 %r0, [%out];",
        "cvta.const.u64 %d0, constants; st.u32 [%d0], 1;",
        "st.param.u64 [in], 1;",
    ] {
        kernel(body).after(VARIABLES).stops(Reason::WrongSpace);
    }
}

#[test]
fn what_is_read_as_constant_is_never_stored_to() {
    kernel("ld.global.nc.u32 %r0, [%out]; st.u8 [%out+3], 1;").stops(Reason::WrongSpace);
    kernel("st.u8 [%out+3], 1; ld.global.nc.u32 %r0, [%out];").stops(Reason::WrongSpace);
    kernel("st.u8 [%out], 1; ld.global.nc.u8 %r0, [%out+1]; st.u8 [%out+2], 2;").gives([0x2_0001]);
}

#[test]
fn a_kernel_reaches_its_own_gpu_and_pinned_memory() {
    let memory = Memory::default();
    let on = |input| Test { input, ..kernel("st.u32 [%in], 9;") };
    let [pinned, other, freed] =
        [Owner::Host, Owner::Gpu(1), Owner::Gpu(0)].map(|owner| memory.allocate(owner, 4).unwrap());
    memory.free(Owner::Gpu(0), freed).unwrap();
    on(other).stops_in(&memory, Reason::OtherGpu);
    on(freed).stops_in(&memory, Reason::Freed);
    on(pinned).run_in(&memory, 0).unwrap();
    // SAFETY: it is live, and pinned memory is the host's to read.
    assert_eq!(unsafe { *std::ptr::with_exposed_provenance::<u32>(pinned as usize) }, 9);
}

#[test]
fn atomic_operations_give_the_old_value_and_leave_the_new() {
    for (operation, old, operands, new) in [
        ("add.u32", !0, "2", 1),
        ("and.b32", 6, "3", 2),
        ("or.b32", 6, "3", 7),
        ("xor.b32", 6, "3", 5),
        ("min.s32", 1, "-1", !0),
        ("min.u32", 1, "-1", 1),
        ("max.s32", 1, "-1", 1),
        ("inc.u32", 4, "5", 5),
        ("inc.u32", 5, "5", 0),
        ("dec.u32", 0, "5", 5),
        ("dec.u32", 3, "5", 2),
        ("exch.b32", 3, "5", 5),
        ("cas.b32", 3, "3, 4", 4),
        ("cas.b32", 3, "2, 4", 3),
        ("add.f32", 0x3f80_0000, "1.0", 0x4000_0000),
        ("add.f32", 1, "0f00000001", 0),
    ] {
        let body = format!("st.u32 [%out], {old}; atom.{operation} %r0, [%out], {operands}; st.u32 [%out+4], %r0;");
        kernel(&body).gives([new, old]);
    }
    let shared =
        "st.u32 [dynamic], 1; red.shared.add.f32 [dynamic], 0f00000001; ld.u32 %r0, [dynamic]; st.u32 [%out], %r0;";
    kernel(shared).gives([2]);
}
