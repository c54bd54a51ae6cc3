//! Checks the numbers that the binding takes for granted, by reading back IR that spells each out.

use super::Findings;
use crate::llvm::{FastMath, Instruction, Linkage, Opcode, Ordering, Predicate, TypeKind};
use crate::nvptx::target;

/// One instruction of each kind that the passes tell apart, in the order of a function's text.
const INSTRUCTIONS: &[(Opcode, &str)] = {
    use Opcode::*;
    &[
        (Alloca, "alloca i8"),
        (Add, "add i32 %n, %n"),
        (Sub, "sub i32 %n, %n"),
        (Mul, "mul i32 %n, %n"),
        (UDiv, "udiv i32 %n, %n"),
        (SDiv, "sdiv i32 %n, %n"),
        (URem, "urem i32 %n, %n"),
        (SRem, "srem i32 %n, %n"),
        (Shl, "shl i32 %n, %n"),
        (LShr, "lshr i32 %n, %n"),
        (AShr, "ashr i32 %n, %n"),
        (And, "and i32 %n, %n"),
        (Or, "or i32 %n, %n"),
        (Xor, "xor i32 %n, %n"),
        (FAdd, "fadd float %x, %x"),
        (FSub, "fsub float %x, %x"),
        (FMul, "fmul float %x, %x"),
        (FDiv, "fdiv float %x, %x"),
        (FRem, "frem float %x, %x"),
        (FNeg, "fneg float %x"),
        (Trunc, "trunc i32 %n to i8"),
        (ZExt, "zext i32 %n to i64"),
        (SExt, "sext i32 %n to i64"),
        (FPToUI, "fptoui float %x to i32"),
        (FPToSI, "fptosi float %x to i32"),
        (UIToFP, "uitofp i32 %n to float"),
        (SIToFP, "sitofp i32 %n to float"),
        (FPTrunc, "fptrunc double %y to float"),
        (FPExt, "fpext float %x to double"),
        (PtrToInt, "ptrtoint ptr %p to i64"),
        (IntToPtr, "inttoptr i32 %n to ptr"),
        (BitCast, "bitcast i32 %n to float"),
        (AddrSpaceCast, "addrspacecast ptr %p to ptr addrspace(1)"),
        (ICmp, "icmp eq i32 %n, %n"),
        (FCmp, "fcmp oeq float %x, %x"),
        (Select, "select i1 %c, i32 %n, i32 %n"),
        (Freeze, "freeze i32 %n"),
        (ExtractElement, "extractelement <2 x i32> %v, i32 0"),
        (InsertElement, "insertelement <2 x i32> %v, i32 %n, i32 0"),
        (ShuffleVector, "shufflevector <2 x i32> %v, <2 x i32> %v, <2 x i32> zeroinitializer"),
        (ExtractValue, "extractvalue {i32} %s, 0"),
        (InsertValue, "insertvalue {i32} %s, i32 %n, 0"),
        (GetElementPtr, "getelementptr i8, ptr %p, i32 %n"),
        (Load, "load i32, ptr %p"),
        (Store, "store i32 %n, ptr %p"),
        (Fence, "fence acquire"),
        (AtomicRmw, "atomicrmw add ptr %p, i32 %n monotonic"),
        (AtomicCmpXchg, "cmpxchg ptr %p, i32 %n, i32 %n monotonic monotonic"),
        (Call, "call void %p()"),
        (Br, "br label %second"),
        (Phi, "second: phi i32 [%n, %first]"),
        (Br, "br i1 %c, label %third, label %fourth"),
        (Switch, "third: switch i32 %n, label %fifth []"),
        (Unreachable, "fourth: unreachable"),
        (Ret, "fifth: ret void"),
    ]
};

const PREDICATES: [(Predicate, &str); 10] = {
    use Predicate::*;
    [
        (Equal, "eq"),
        (NotEqual, "ne"),
        (UnsignedGreater, "ugt"),
        (UnsignedAtLeast, "uge"),
        (UnsignedLess, "ult"),
        (UnsignedAtMost, "ule"),
        (SignedGreater, "sgt"),
        (SignedAtLeast, "sge"),
        (SignedLess, "slt"),
        (SignedAtMost, "sle"),
    ]
};

const ORDERINGS: [(Ordering, &str); 5] = {
    use Ordering::*;
    [(Relaxed, "monotonic"), (Acquire, "acquire"), (Release, "release"), (AcqRel, "acq_rel"), (SeqCst, "seq_cst")]
};

const PARAMETERS: [(TypeKind, &str); 8] = [
    (TypeKind::Integer(1), "i1 %c"),
    (TypeKind::Integer(32), "i32 %n"),
    (TypeKind::F32, "float %x"),
    (TypeKind::F64, "double %y"),
    (TypeKind::Pointer, "ptr %p"),
    (TypeKind::Vector(2), "<2 x i32> %v"),
    (TypeKind::Struct, "{i32} %s"),
    (TypeKind::Array, "[1 x i32] %a"),
];

pub fn check(findings: &mut Findings) -> Result<(), String> {
    let parameters = PARAMETERS.map(|(_, text)| text).join(", ");
    let define = |name, body: String| format!("define void @{name}({parameters}) {{\nfirst:\n{body}\n}}\n");
    let ending = |lines: &[String]| lines.join("\n") + "\nret void";
    let others = [
        "fadd float %x, %x",
        "call void %p() memory(none)",
        "call void %p() memory(read)",
        "load { i8, i16, i8, i32, i8, i64, i8, i128, i8, double, i8, ptr }, ptr %p",
    ];
    let context = target::context();
    let module = context.parse(
        define("opcodes", INSTRUCTIONS.iter().map(|(_, text)| *text).collect::<Vec<_>>().join("\n"))
            + &define("predicates", ending(&PREDICATES.map(|(_, text)| format!("icmp {text} i32 %n, %n"))))
            + &define("orderings", ending(&ORDERINGS.map(|(_, text)| format!("atomicrmw add ptr %p, i32 %n {text}"))))
            + &define("others", ending(&others.map(String::from))),
    )?;
    let [opcodes, predicates, orderings, others] = module.functions()[..] else {
        return Err("functions are lost".into());
    };

    for ((expected, text), found) in INSTRUCTIONS.iter().zip(opcodes.instructions()) {
        findings.compare(format_args!("LLVM's opcode for `{text}`"), found.opcode(), *expected);
    }
    for ((expected, text), found) in PARAMETERS.iter().zip(opcodes.parameters()) {
        findings.compare(format_args!("LLVM's kind of type for `{text}`"), found.ty().kind(), *expected);
    }
    // The binding's other methods assert the opcodes of their instructions.
    if !findings.is_empty() {
        return Ok(());
    }
    for ((expected, text), found) in PREDICATES.iter().zip(predicates.instructions()) {
        findings.compare(format_args!("LLVM's predicate for `{text}`"), found.predicate(), Some(*expected));
    }
    for ((expected, text), found) in ORDERINGS.iter().zip(orderings.instructions()) {
        findings.compare(format_args!("LLVM's ordering for `{text}`"), found.ordering(), *expected);
    }
    let [sum, pure, reading, record, _] = others.instructions()[..] else { return Err("instructions are lost".into()) };
    sum.add_fast_math(FastMath::KEEPING_NAN_AND_INFINITY);
    findings.require(
        sum.to_string().contains("fadd reassoc nsz arcp contract afn float"),
        "LLVM's fast-math flags have moved",
    );
    let effects = [pure, reading].map(Instruction::touches_no_memory);
    findings.require(effects == [true, false], "LLVM encodes a call's effects on memory in another way");
    let host = size_of::<Record>() as u64;
    findings.compare(format_args!("the size of a struct of numbers on the GPU"), record.ty().size(), host);
    for (linkage, text) in
        [(Linkage::OnDemand, "linkonce_odr void"), (Linkage::External, "void"), (Linkage::Internal, "internal void")]
    {
        others.set_linkage(linkage);
        let is_so = others.to_string().contains(&format!("define {text}"));
        findings.require(is_so, format_args!("LLVM's linkage `{linkage:?}` has another number"));
    }
    Ok(())
}

/// The host's form of the struct that the IR loads.
#[repr(C)]
struct Record(u8, u16, u8, u32, u8, u64, u8, u128, u8, f64, u8, usize);
