//! Edge values. Each expectation is worked out from the ISA's definition.

use crate::kernel;

/// Each instruction leaves its result in `%p0`, `%h0`, `%r0` or `%d0`, whichever the case names last of all.
#[track_caller]
fn check(cases: &[(&str, u64)]) {
    for &(code, expected) in cases {
        let result = ["%p0", "%h0", "%r0", "%d0"].into_iter().max_by_key(|name| code.rfind(name)).unwrap();
        let store = match result {
            "%p0" => "selp.b32 %r7, 1, 0, %p0; st.b32 [%out], %r7;",
            "%h0" => "st.b16 [%out], %h0;",
            "%r0" => "st.b32 [%out], %r0;",
            _ => "st.b64 [%out], %d0;",
        };
        let words = kernel(&format!("{code}; {store}")).results(0);
        let found = u64::from(words[0]) | u64::from(words[1]) << 32;
        assert_eq!(found, expected, "`{code}` gives {found:#x}, and not {expected:#x}");
    }
}

#[test]
fn integers() {
    check(&[
        ("add.s16 %h0, 0x7fff, 0x8002", 1),
        ("add.sat.s32 %r0, 0x7fffffff, 1", 0x7fff_ffff),
        ("sub.sat.s32 %r0, -2, 0x7fffffff", 0x8000_0000),
        ("sub.u32 %r0, 0, 1", 0xffff_ffff),
        ("mul.lo.s16 %h0, 0x101, 0x101", 0x201),
        ("mul.hi.s16 %h0, -2, 3", 0xffff),
        ("mul.hi.u32 %r0, -1, -1", 0xffff_fffe),
        ("mul.hi.u64 %d0, -1, -1", !1),
        ("mul.hi.s64 %d0, 0x8000000000000000, 0x8000000000000000", 1 << 62),
        ("mul.wide.s32 %d0, -1, 2", !1),
        ("mul.wide.u16 %r0, -1, 2", 0x1_fffe),
        ("mad.lo.s32 %r0, -3, 5, 20", 5),
        ("mad.hi.u32 %r0, 0x80000000, 6, 1", 4),
        ("mad.hi.sat.s32 %r0, 0x40000000, 8, 0x7fffffff", 0x7fff_ffff),
        ("mad.wide.s32 %d0, -1, 1, 0x100000000", 0xffff_ffff),
        ("mul24.lo.s32 %r0, 0x1ffffff, 2", 0xffff_fffe),
        ("mad24.hi.u32 %r0, 0x800000, 0x100, 1", 0x8001),
        ("div.s32 %r0, -7, 2", 0xffff_fffd),
        ("div.s64 %d0, 0x8000000000000000, -1", 1 << 63),
        ("div.u16 %h0, -1, 2", 0x7fff),
        ("rem.s32 %r0, -7, 2", 0xffff_ffff),
        ("rem.u64 %d0, -1, 10", 5),
        ("abs.s16 %h0, 0x8000", 0x8000),
        ("abs.s32 %r0, -5", 5),
        ("neg.s64 %d0, 1", !0),
        ("min.s16 %h0, -1, 1", 0xffff),
        ("min.u16 %h0, -1, 1", 1),
        ("max.s64 %d0, -1, 1", 1),
        ("sad.s32 %r0, -3, 4, 1", 8),
        ("dp4a.s32.u32 %r0, 0x01ff0203, 0xff020101, 1", 259),
        ("dp2a.hi.u32.s32 %r0, 0x00020003, 0xff040000, 0", 10),
    ]);
}

#[test]
fn carry_chains() {
    check(&[
        ("add.cc.s64 %d1, -1, 1; addc.cc.s64 %d0, 5, 0", 6),
        ("add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 0, 0", 1),
        ("add.cc.u32 %r1, -2, 1; addc.u32 %r0, 7, 0", 7),
        ("add.cc.u32 %r1, -1, 1; addc.u32 %r1, 0, 0; addc.u32 %r0, 0, 0", 1),
        ("sub.cc.s64 %d1, 0, 1; subc.cc.s64 %d0, 5, 0", 4),
        ("sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 3, 0", 2),
        ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", 0xffff_ffff),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shl.b64 %d0, 1, 64", 0),
        ("shl.b16 %h0, 0x8001, 1", 2),
        ("shr.u32 %r0, -1, 256", 0),
        ("shr.s16 %h0, 0x8000, 99", 0xffff),
        ("shr.s64 %d0, -8, 1", -4i64 as u64),
        ("not.b16 %h0, 1", 0xfffe),
        ("cnot.b32 %r0, 0", 1),
        ("mov.pred %p1, -1; not.pred %p0, %p1", 0),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1b", 0xffff_ff1b),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3),
        ("shf.l.clamp.b32 %r0, 7, 1, 33", 7),
        ("shf.r.wrap.b32 %r0, 2, 1, 1", 0x8000_0001),
        ("shf.r.clamp.b32 %r0, 2, 9, 40", 9),
        ("bfe.u32 %r0, 0xabcd, 4, 8", 0xbc),
        ("bfe.s32 %r0, 0xabcd, 4, 8", 0xffff_ffbc),
        ("bfe.s32 %r0, 0x80000000, 40, 1", 0xffff_ffff),
        ("bfe.s32 %r0, -1, 4, 0", 0),
        ("bfe.u64 %d0, -1, 60, 8", 15),
        ("bfi.b32 %r0, 0xff, 0x1000, 28, 8", 0xf000_1000),
        ("bfi.b64 %d0, 0, -1, 0, 64", 0),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741", 0xff77_4411),
        ("prmt.b32.f4e %r0, 0x33221100, 0x77665544, 3", 0x6655_4433),
        ("prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1", 0x6677_0011),
        ("brev.b32 %r0, 6", 0x6000_0000),
        ("brev.b64 %d0, 1", 1 << 63),
        ("clz.b32 %r0, 0", 32),
        ("clz.b64 %r0, 0", 64),
        ("clz.b64 %r0, 1", 63),
        ("popc.b64 %r0, -1", 64),
        ("bfind.u32 %r0, 0", 0xffff_ffff),
        ("bfind.s32 %r0, -5", 2),
        ("bfind.shiftamt.u64 %r0, 1", 63),
        ("mov.b64 %d0, {1, 2}", 0x2_0000_0001),
        ("mov.b64 %d0, {1, 2, 3, 4}", 0x4_0003_0002_0001),
        ("mov.b64 %d1, 0x500000006; mov.b64 {_, %r0}, %d1", 5),
    ]);
}

#[test]
fn comparisons() {
    check(&[
        ("setp.lt.s16 %p0, -1, 0", 1),
        ("setp.lt.u16 %p0, -1, 0", 0),
        ("setp.le.s64 %p0, 3, 3", 1),
        ("setp.gt.s32 %p0, 3, 3", 0),
        ("setp.hs.u32 %p0, 3, 4", 0),
        ("setp.eq.s32 %p1|%p0, 1, 2", 1),
        ("mov.pred %p1, 1; setp.eq.and.s32 %p0, 1, 1, !%p1", 0),
        ("set.lt.u32.s32 %r0, -1, 0", 0xffff_ffff),
        ("set.gt.f32.f32 %r0, 2.0, 1.0", 0x3f80_0000),
        ("setp.ne.f32 %p0, 0f7fc00000, 1.0", 0),
        ("setp.neu.f32 %p0, 0f7fc00000, 1.0", 1),
        ("setp.geu.f64 %p0, 0.5, 1.0", 0),
        ("setp.le.f64 %p0, 0.0, -0.0", 1),
        ("setp.nan.f64 %p0, 1.0, 0d7ff8000000000000", 1),
        ("setp.eq.ftz.f32 %p0, 0f00000001, 0.0", 1),
        ("slct.u32.s32 %r0, 1, 2, -1", 2),
        ("slct.u32.f32 %r0, 1, 2, -0.0", 1),
        ("testp.subnormal.f32 %p0, 0f00000001", 1),
    ]);
}

#[test]
fn floats() {
    check(&[
        ("add.rn.f32 %r0, 1.0, 0f33800000", 0x3f80_0000),
        ("add.rp.f32 %r0, 1.0, 0f00000001", 0x3f80_0001),
        ("sub.rz.f64 %d0, 1.0, 0d0000000000000001", 0x3fef_ffff_ffff_ffff),
        ("sub.rm.f32 %r0, 1.0, 1.0", 0x8000_0000),
        ("mul.rm.f32 %r0, 0.0, 1.0", 0),
        ("mul.rz.f32 %r0, 0f7f7fffff, 2.0", 0x7f7f_ffff),
        ("mul.rp.f32 %r0, 0f7f7fffff, 2.0", 0x7f80_0000),
        ("mul.rn.f32 %r0, 0f00800000, 0.5", 0x0040_0000),
        ("mul.rn.ftz.f32 %r0, 0f80800000, 0.5", 0x8000_0000),
        ("add.rn.f32 %r0, 0fffc00001, 1.0", 0x7fff_ffff),
        ("add.sat.f32 %r0, 0f7fc00000, 1.0", 0),
        ("add.sat.f32 %r0, 1.0, 1.0", 0x3f80_0000),
        ("fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002", 0x2880_0000),
        ("div.rz.f32 %r0, 1.0, 3.0", 0x3eaa_aaaa),
        ("div.rn.f32 %r0, 1.0, 3.0", 0x3eaa_aaab),
        ("div.approx.f32 %r0, 0f7f000000, 0f7f000000", 0),
        ("sqrt.rp.f32 %r0, 2.0", 0x3fb5_04f4),
        ("sqrt.rn.f32 %r0, -1.0", 0x7fff_ffff),
        ("rcp.approx.ftz.f64 %d0, 3.0", 0x3fd5_5555_0000_0000),
        ("ex2.approx.f32 %r0, -149.0", 1),
        ("ex2.approx.ftz.f32 %r0, -149.0", 0),
        ("lg2.approx.f32 %r0, 8.0", 0x4040_0000),
        ("min.f32 %r0, 0.0, -0.0", 0x8000_0000),
        ("max.f64 %d0, -0.0, 0.0", 0),
        ("min.f32 %r0, 0f7fc00000, 1.0", 0x3f80_0000),
        ("max.f32 %r0, 1.0, 0f7fc00000", 0x3f80_0000),
        ("max.f32 %r0, 0f7fc00000, 0f7fc00000", 0x7fff_ffff),
        ("neg.f32 %r0, 0.0", 0x8000_0000),
        ("mov.b32 %r1, 0xbc004000; neg.f16x2 %r0, %r1", 0x3c00_c000),
        ("abs.f64 %d0, -2.0", 1 << 62),
        ("copysign.f32 %r0, -1.0, 2.0", 0xc000_0000),
        ("mov.b32 %r1, 0x3c004000; add.rn.f16x2 %r0, %r1, %r1", 0x4000_4400),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1", 0xffff_ff80),
        ("cvt.u64.s16 %d0, -1", !0),
        ("cvt.s64.u32 %d0, -1", 0xffff_ffff),
        ("cvt.u16.u64 %h0, 0x12345", 0x2345),
        ("cvt.s8.u32 %r0, 0x180", 0xffff_ff80),
        ("cvt.sat.u8.s32 %h0, -5", 0),
        ("cvt.sat.s16.u32 %h0, -1", 0x7fff),
        ("cvt.rn.f32.u64 %r0, -1", 0x5f80_0000),
        ("cvt.rz.f32.u64 %r0, -1", 0x5f7f_ffff),
        ("cvt.rm.f32.s32 %r0, -16777217", 0xcb80_0001),
        ("cvt.rzi.u32.f32 %r0, -1.5", 0),
        ("cvt.rzi.s32.f32 %r0, 0f4f000000", 0x7fff_ffff),
        ("cvt.rni.s32.f64 %r0, 2.5", 2),
        ("cvt.rmi.s16.f32 %h0, -0.5", 0xffff),
        ("cvt.rzi.s32.f32 %r0, 0f7fc00000", 0),
        ("cvt.rzi.s32.f64 %r0, 0d7ff8000000000000", 0x8000_0000),
        ("cvt.rzi.u64.f32 %d0, 0f7fc00000", 1 << 63),
        ("cvt.rpi.f32.f32 %r0, -0.5", 0x8000_0000),
        ("cvt.rpi.ftz.f32.f32 %r0, 0f00000001", 0),
        ("cvt.sat.f32.f32 %r0, 1.5", 0x3f80_0000),
        ("cvt.rz.f32.f64 %r0, 0d7fe0000000000000", 0x7f7f_ffff),
        ("cvt.rn.f16.f32 %h0, 65519.0", 0x7bff),
        ("cvt.rn.f16.f32 %h0, 65520.0", 0x7c00),
        ("cvt.rn.f16.f64 %h0, 0d3e60000000000000", 0),
        ("cvt.rn.f16.f64 %h0, 0d3e60000000000001", 1),
        ("cvt.rn.f16.f32 %h0, 0fffc00000", 0x7fff),
        ("mov.b16 %h1, 0x8001; cvt.f32.f16 %r0, %h1", 0xb380_0000),
    ]);
}
