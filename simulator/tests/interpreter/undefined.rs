//! What nothing wrote may be carried around, but decides nothing.

use crate::{Test, kernel};
use offload_simulator::interpreter::Reason;
use offload_simulator::memory::{Memory, Owner};

/// Leaves in `%r0` a word whose low byte is 5, and whose others are padding.
const PADDED: &str = ".local .b32 padded; st.local.u8 [padded], 5; ld.local.u32 %r0, [padded];";
/// Branches on `%p0`.
const BRANCH: &str = "@%p0 st.u32 [%out], 1;";

#[test]
fn padding_that_is_masked_off_decides_nothing() {
    for code in [
        "and.b32 %r1, %r0, 255; setp.eq.u32 %p0, %r1, 5;",
        "or.b32 %r1, %r0, -256; setp.eq.s32 %p0, %r1, -251;",
        "shl.b32 %r1, %r0, 24; setp.gt.s32 %p0, %r1, 0;",
        "mul.lo.u32 %r1, %r0, 0x1000000; setp.eq.u32 %p0, %r1, 0x5000000;",
        "add.u32 %r1, %r0, 1; cvt.u16.u8 %h0, %r1; setp.eq.u16 %p0, %h0, 6;",
        "bfe.u32 %r1, %r0, 2, 6; setp.eq.u32 %p0, %r1, 1;",
        "prmt.b32 %r1, %r0, 0, 0x7770; setp.eq.u32 %p0, %r1, 5;",
        "setp.ne.u32 %p0, %r0, 0;",
        "setp.gt.u32 %p0, %r0, 4;",
        "setp.eq.u32 %p1, %r0, 5; setp.eq.u32 %p2, %t, 0; or.pred %p0, %p1, %p2;",
        "setp.eq.u32 %p1, %t, 0; selp.u32 %r1, 3, %r0, %p1; setp.eq.u32 %p0, %r1, 3;",
        "st.u32 [%out+4], %r0; ld.u8 %r1, [%out+4]; setp.eq.u32 %p0, %r1, 5;",
    ] {
        kernel(&format!("{PADDED} {code} {BRANCH}")).gives([1]);
    }
}

#[test]
fn padding_that_matters_stops_a_branch() {
    for code in [
        "setp.eq.u32 %p0, %r0, 5;",
        "setp.gt.u32 %p0, %r0, 5;",
        "and.b32 %r1, %r0, 256; setp.eq.u32 %p0, %r1, 0;",
        "shr.u32 %r1, %r0, 31; add.u32 %r1, %r1, 1; and.b32 %r1, %r1, 2; setp.eq.u32 %p0, %r1, 0;",
        "shl.b32 %r1, 1, %r0; setp.eq.u32 %p0, %r1, 0;",
        "add.f32 %r1, %r0, 1.0; setp.gt.f32 %p0, %r1, 0.0;",
        "setp.eq.u32 %p1, %r0, 5; selp.u32 %r1, 1, 2, %p1; setp.eq.u32 %p0, %r1, 1;",
        "st.u32 [%out+4], %r0; ld.u8 %r1, [%out+5]; setp.eq.u32 %p0, %r1, 0;",
        "ld.shared.u32 %r1, [dynamic]; setp.eq.u32 %p0, %r1, 0;",
        "div.u32 %r1, 1, %t; setp.eq.u32 %p0, %r1, 0;",
    ] {
        kernel(&format!("{PADDED} {code} {BRANCH}")).stops(Reason::Undefined);
    }
}

#[test]
fn an_address_must_be_defined() {
    kernel(&format!("{PADDED} and.b32 %r0, %r0, 256; mad.wide.u32 %d0, %r0, 1, %out; st.u32 [%d0], 1;"))
        .stops(Reason::Undefined);
}

#[test]
fn nothing_is_inherited_from_an_earlier_thread_or_block() {
    for (write, read) in [
        ("mov.u32 %r0, 1;", ""),
        ("st.local.u32 [own], 1;", "ld.local.u32 %r0, [own];"),
        ("st.shared.u32 [dynamic], 1;", "ld.shared.u32 %r0, [dynamic];"),
    ] {
        // Only the block that runs first writes.
        let body = format!(
            ".local .b32 own; atom.add.u32 %r1, [%out+4], 1; setp.eq.u32 %p1, %r1, 0;
            @%p1 {write} {read} setp.eq.u32 %p0, %r0, 1; @%p0 ret;"
        );
        kernel(&body).gives([0, 1]);
        Test { resident_blocks: 1, ..kernel(&body).grid(2, 1) }.stops(Reason::Undefined);
    }
}

#[test]
fn copies_carry_what_has_been_written() {
    let memory = Memory::default();
    let [source, copy] = [(); 2].map(|()| memory.allocate(Owner::Gpu(0), 3 << 12).unwrap());
    memory.write(source + 5000, &[1]).unwrap();
    memory.fill(copy, 0, 3 << 12).unwrap();
    memory.copy(copy + 1, source, (3 << 12) - 1).unwrap();
    let body = format!("ld.u8 %r0, [%in]; setp.eq.u32 %p0, %r0, 1; {BRANCH}");
    let reading = |input| Test { input, ..kernel(&body) };
    assert_eq!(reading(copy + 5001).run_in(&memory, 0).unwrap().0[0], 1);
    assert_eq!(reading(copy).run_in(&memory, 0).unwrap().0[0], 0);
    for unwritten in [source, source + 5001, copy + 1, copy + 5000] {
        reading(unwritten).stops_in(&memory, Reason::Undefined);
    }
}

#[test]
fn a_byte_is_updated_atomically_through_a_word_with_padding() {
    let update = "ld.shared.u32 %r0, [dynamic];
        again: add.u32 %r1, %r0, 1; atom.shared.cas.b32 %r2, [dynamic], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra again;
        ld.shared.u8 %r0, [dynamic]; st.u32 [%out], %r0;";
    for update in [update, &update.replacen("ld.shared", "ld.relaxed.gpu.shared", 1)] {
        kernel(&format!("st.shared.u8 [dynamic], 5; {update}")).gives([6]);
    }
    kernel(update).stops(Reason::Undefined);
}
