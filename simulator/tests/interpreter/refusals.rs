//! What the interpreter does not know, it refuses, even where no thread would reach it.

use crate::kernel;
use offload_simulator::interpreter::Reason;

#[test]
fn unknown_instructions_modifiers_and_operands() {
    for instruction in [
        "frobnicate.u32 %r0, %r1;",
        "add.u32.sometimes %r0, %r1, %r2;",
        "add.sat.u32 %r0, %r1, %r2;",
        "add.rn.rz.f32 %r0, %r1, %r2;",
        "add.ftz.f64 %d0, %d1, %d2;",
        "add.u8 %h0, %h1, %h2;",
        "div.f32 %r0, %r1, %r2;",
        "cvt.s32.f32 %r0, %r1;",
        "ld.relaxed.u32 %r0, [%out];",
        "ld.shared.nc.u32 %r0, [dynamic];",
        "ld.global.u32 %r0, [dynamic];",
        "shfl.up.b32 %r0, %r1, 1, 0;",
        "fence.proxy.alias;",
        "add.u32 %r0, %r1;",
        "add.u32 %r0, %r1, %r2, %r3;",
        "add.u32 %r0, %r1, %d2;",
        "add.u32 %r0, %r1, %r8;",
        "mov.u32 %r0, %envreg3;",
        "bra nowhere;",
        "call vprintf;",
    ] {
        let stop = kernel(&format!("ret;\n{instruction}")).after(".extern .func vprintf();").stops(Reason::Unsupported);
        assert_eq!((&*stop.kernel, &*stop.instruction.unwrap().1), ("test", instruction));
    }
}

#[test]
fn unknown_directives() {
    for before in [".tex .u64 image;", ".extern .global .u32 elsewhere;", ".entry other() .explicitcluster { ret; }"] {
        assert_eq!(&*kernel("").after(before).stops(Reason::Unsupported).instruction.unwrap().1, before);
    }
}
