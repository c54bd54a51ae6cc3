//! The faults of LLVM and of `ptxas` with the bits of floats.

use crate::llvm::{Builder, Function, Instruction, Opcode, TypeKind, Value, graph};
use crate::nvptx::opaque::{self, Zero, Zeros};
use std::collections::HashSet;

/// The intrinsics whose result does not tell the sign of a NaN.
const BLIND: &str = "fma fmuladd sqrt powi floor ceil trunc round roundeven rint nearbyint minnum maxnum minimum \
                     maximum minimumnum maximumnum fptosi.sat fptoui.sat is.fpclass nvvm.rsqrt.approx.f \
                     nvvm.rsqrt.approx.d";

pub fn run<'c>(function: Function<'c>, zeros: &mut Zeros<'c>) {
    for it in function.instructions() {
        compared_bits_of_copied_sign(it, zeros);
        bits_of_converted_truth(it, zeros);
    }
    keep_signs_of_nans(function, zeros);
    for it in function.instructions() {
        choice_of_bounds_bits(it, zeros);
        narrow_store(it);
        copied_sign(it);
    }
    comparisons_that_choose(function);
}

/// `ptxas` can crash where a branch compares the bits of a `copysign.f32` with zero. `is.fpclass` may become that too.
fn compared_bits_of_copied_sign<'c>(it: Instruction<'c>, zeros: &mut Zeros<'c>) {
    let is_call = |it: Instruction, wanted: &str| it.intrinsic().is_some_and(|name| name == wanted);
    let compares_bits = is_call(it, "is.fpclass")
        || it.opcode() == Opcode::BitCast && super::users(it.value()).any(|user| user.predicate().is_some());
    let copies_sign = |float: &Value| float.as_instruction().is_some_and(|it| is_call(it, "copysign"));
    if compares_bits
        && float_width(it.operand(0)) == Some(32)
        && graph::search([it.operand(0)], sources).order.iter().any(copies_sign)
    {
        add_zero_to_bits(it, 0, zeros);
    }
}

/// For an operand that is an `f32`.
fn add_zero_to_bits<'c>(it: Instruction<'c>, index: u32, zeros: &mut Zeros<'c>) {
    let (builder, word, float) = (Builder::before(it), it.context().integer(32), it.operand(index));
    let bits = builder.cast(Opcode::BitCast, float, word);
    let hidden = builder.binary(Opcode::Add, zeros.get(it.function(), word, Zero::Added), bits);
    it.set_operand(index, builder.cast(Opcode::BitCast, hidden, float.ty()));
}

/// Where a function has a loop, `ptxas` makes 1 of `(condition as u8 as f32).to_bits() as u64`.
fn bits_of_converted_truth<'c>(it: Instruction<'c>, zeros: &mut Zeros<'c>) {
    let is_converted =
        |float: &Value| float.as_instruction().is_some_and(|it| matches!(it.opcode(), Opcode::SIToFP | Opcode::UIToFP));
    let gives_bits = it.opcode() == Opcode::BitCast && super::width(it.value()).is_some();
    if gives_bits && graph::search([it.operand(0)], sources).order.iter().any(is_converted) {
        let zero = zeros.get(it.function(), it.ty(), Zero::Added);
        super::wrap_result(it, |builder, bits| builder.binary(Opcode::Add, bits, zero));
    }
}

/// The back end makes a `min` of `if x < 0.0 { x } else { 0.0 }`, which then gives -0.0 for -0.0; and so a `max`.
///
/// It may still find out that a bound is zero, or that two floats are the same, so no such comparison is left to it.
fn comparisons_that_choose(function: Function) {
    let chooses = |it: &Instruction| it.opcode() == Opcode::Select && float_width(it.value()).is_some();
    let mut seen = HashSet::new();
    for comparison in function.instructions().into_iter().filter(chooses).flat_map(conditions) {
        let variable = (0..2).find(|&side| !comparison.operand(side).is_constant());
        variable.filter(|_| seen.insert(comparison)).inspect(|&side| hide_operand(comparison, side));
    }
}

/// The floats that the condition of a `select` compares.
fn compared<'c>(choice: Instruction<'c>) -> Vec<Value<'c>> {
    conditions(choice).into_iter().flat_map(|it| it.operands()).collect()
}

/// The comparisons of floats in the condition of a `select`. Both compilers take a compound condition apart.
fn conditions<'c>(choice: Instruction<'c>) -> Vec<Instruction<'c>> {
    let parts = |truth: Value<'c>| match truth.as_instruction().map(Instruction::opcode) {
        Some(Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Select | Opcode::Freeze) => truth.operands(),
        _ => Vec::new(),
    };
    let truths = graph::search([choice.operand(0)], parts).order.into_iter().filter_map(Value::as_instruction);
    truths.filter(|it| it.opcode() == Opcode::FCmp && float_width(it.operand(0)).is_some()).collect()
}

fn constant_bits<'c>(user: Instruction<'c>, value: Value<'c>) -> Option<u64> {
    let bits = float_width(value).filter(|_| value.is_constant())?;
    // A cast of a constant is a constant, so this inserts nothing.
    Builder::before(user).cast(Opcode::BitCast, value, value.context().integer(bits)).as_integer()
}

/// If `st.b16` is given a wider register that float arithmetic wrote, `ptxas` stores the float's value as an integer
/// in place of its low bits. A plain copy in between prevents that. The back end writes such stores for
/// `to_bits() as u16`, and for a float that is stored unaligned, which it may also make of a later `memcpy`.
fn narrow_store(it: Instruction) {
    let index = match it.opcode() {
        Opcode::BitCast | Opcode::Store => 0,
        Opcode::InsertElement => 1,
        _ => return,
    };
    if float_width(it.operand(index)).is_some() && !it.operand(index).is_constant() {
        hide_operand(it, index);
    }
}

/// If the back end sees that a sign comes from a constant or through a cast, it copies it with `neg` and `abs`.
fn copied_sign(it: Instruction) {
    if float_width(it.value()).is_some() && it.intrinsic().is_some_and(|name| name == "copysign") {
        hide_operand(it, 1);
    }
}

fn hide_operand(it: Instruction, index: u32) {
    let (builder, float) = (Builder::before(it), it.operand(index));
    let integer = it.context().integer(float_width(float).expect("the operand is a float"));
    let hidden = opaque::copy(&builder, builder.cast(Opcode::BitCast, float, integer));
    it.set_operand(index, builder.cast(Opcode::BitCast, hidden, float.ty()));
}

/// In Rust, `-x` and `abs` change the sign bit alone, of a NaN too. PTX's `neg` and `abs` may give any NaN.
///
/// They are free as part of the arithmetic that follows, whose NaN has no defined sign anyway. So only those whose
/// bits the program can see become operations on bits.
fn keep_signs_of_nans<'c>(function: Function<'c>, zeros: &mut Zeros<'c>) {
    let observers = function.instructions().into_iter().filter(|&it| !passes_bits_on(it) && !is_blind(it));
    let seen = graph::search(observers.flat_map(float_operands), sources).order;
    let seen: Vec<_> = seen.into_iter().filter_map(Value::as_instruction).collect();
    seen.iter().for_each(|&it| choice_of_bound(it, zeros));
    seen.into_iter().for_each(make_exact);
}

/// `ptxas` makes a `max` of `if x < 2.0 { 2.0 } else { x }` in `f32`, which gives another NaN than `x`.
fn choice_of_bound<'c>(it: Instruction<'c>, zeros: &mut Zeros<'c>) {
    if it.opcode() != Opcode::Select || float_width(it.value()) != Some(32) {
        return;
    }
    let (compared, arms) = (compared(it), [it.operand(1), it.operand(2)]);
    let is_number = |value: &Value| {
        value.as_instruction().map_or(value.is_constant(), |it| matches!(it.opcode(), Opcode::SIToFP | Opcode::UIToFP))
    };
    if let Some(arm) = arms.iter().position(is_number).filter(|_| arms.iter().all(|arm| compared.contains(arm))) {
        add_zero_to_bits(it, arm as u32 + 1, zeros);
    }
}

/// It does the same where the optimiser has moved the choice to the floats' bits, as for `total_cmp`.
fn choice_of_bounds_bits<'c>(it: Instruction<'c>, zeros: &mut Zeros<'c>) {
    if it.opcode() != Opcode::Select || it.ty().kind() != TypeKind::Integer(32) {
        return;
    }
    let bounds: Vec<_> = compared(it).into_iter().filter_map(|side| constant_bits(it, side)).collect();
    for arm in [1, 2] {
        let is_bound = it.operand(arm).as_integer().is_some_and(|bits| bounds.contains(&bits));
        if is_bound && !it.operand(3 - arm).is_constant() {
            let zero = zeros.get(it.function(), it.ty(), Zero::Added);
            it.set_operand(arm, Builder::before(it).binary(Opcode::Add, zero, it.operand(arm)));
        }
    }
}

/// `ptxas` takes `x.abs() > -1.0` in `f32` to hold for a NaN too. It does not if the magnitude is an operation on bits.
fn may_be_folded(comparison: Instruction) -> bool {
    let is_magnitude =
        comparison.operand(0).as_instruction().and_then(Instruction::intrinsic).is_some_and(|name| name == "fabs");
    let is_positive = constant_bits(comparison, comparison.operand(1)).is_some_and(|bits| (1..1 << 31).contains(&bits));
    float_width(comparison.operand(0)) == Some(32) && !(is_magnitude && is_positive)
}

fn float_operands(it: Instruction) -> Vec<Value> {
    it.operands().into_iter().filter(|&value| float_width(value).is_some()).collect()
}

fn sources(value: Value) -> Vec<Value> {
    value.as_instruction().filter(|&it| passes_bits_on(it)).map_or(Vec::new(), float_operands)
}

fn float_width(value: Value) -> Option<u32> {
    match value.ty().kind() {
        TypeKind::F32 => Some(32),
        TypeKind::F64 => Some(64),
        _ => None,
    }
}

fn passes_bits_on(it: Instruction) -> bool {
    matches!(it.opcode(), Opcode::Phi | Opcode::Select | Opcode::Freeze | Opcode::FNeg)
        || it.intrinsic().is_some_and(|name| name == "fabs")
}

fn is_blind(it: Instruction) -> bool {
    use Opcode::{FAdd, FCmp, FDiv, FMul, FPExt, FPToSI, FPToUI, FPTrunc, FSub};
    // The only assembly that takes a float is the maths library's approximations.
    matches!(it.opcode(), FAdd | FSub | FMul | FDiv | FPToSI | FPToUI | FPExt | FPTrunc)
        || it.opcode() == FCmp && !may_be_folded(it)
        || it.called().and_then(Value::as_assembly).is_some()
        || it.intrinsic().is_some_and(|name| BLIND.split(' ').any(|blind| blind == name))
}

/// The back end would turn an operation on the sign bit back into `neg` or `abs`, so its result is hidden.
fn make_exact(it: Instruction) {
    let Some(bits) = float_width(it.value()) else { return };
    let (integer, sign) = (it.context().integer(bits), 1 << (bits - 1));
    let (opcode, mask) = match it.opcode() {
        Opcode::FNeg => (Opcode::Xor, sign),
        Opcode::Call if passes_bits_on(it) => (Opcode::And, sign - 1),
        Opcode::BitCast => return hide_logic(it),
        _ => return,
    };
    let builder = Builder::before(it);
    let changed = builder.binary(opcode, builder.cast(Opcode::BitCast, it.operand(0), integer), integer.constant(mask));
    it.replace_with(builder.cast(Opcode::BitCast, opaque::copy(&builder, changed), it.ty()));
}

fn hide_logic(cast: Instruction) {
    let source = cast.operand(0);
    let is_logic =
        source.as_instruction().is_some_and(|it| matches!(it.opcode(), Opcode::And | Opcode::Or | Opcode::Xor));
    if is_logic && matches!(source.ty().kind(), TypeKind::Integer(_)) {
        cast.set_operand(0, opaque::copy(&Builder::before(cast), source));
    }
}
