//! The faults of `ptxas` with integers. Adding a zero that it does not know parts what it would fuse or fold.
//!
//! Names such as m003 are the reports in <https://github.com/SemiAnalysisAI/FuzzX/tree/HEAD/ptx/known-miscompiles>.

use super::{DEPTH, halves, users, width, wrap_result};
use crate::llvm::{Builder, Instruction, Opcode, Predicate, Value, graph};
use crate::nvptx::opaque::{self, Zero, Zeros};
use std::collections::HashSet;

/// Where an instruction gets a zero added.
#[derive(Clone, Copy, PartialEq)]
pub enum Hide {
    Operand(u32),
    Result,
    /// No zero is needed: a copy of the result makes LLVM choose other instructions.
    Copy,
    /// To the value of a `switch`, which is also widened to 64 bits.
    Switch,
}

pub fn run<'c>(instructions: &[Instruction<'c>], zeros: &mut Zeros<'c>) {
    let (chained, unsigned) = (chained_extrema(instructions), unsigned_comparisons(instructions));
    let mut hidden = Vec::new();
    for &it in instructions {
        let wanted = [
            negation(it),
            magnitude(it),
            extremum(it, &chained),
            shift_of_negative(it),
            complement_of_compared(it),
            signed_twin(it, &unsigned),
            small_cases(it),
            unsigned_to_float(it),
            halves::of_product(it).or_else(|| halves::of_extension(it)),
            halves::as_minuend(it),
            half_of_a_rotation(it),
            narrow_sum(it).or_else(|| widened_sum(it)),
        ];
        hidden.extend(wanted.into_iter().flatten().chain(narrow_checked_product(it)).map(|hide| (it, hide)));
    }
    hidden.dedup();
    for (instruction, hide) in hidden {
        let mut add_zero = |builder: &Builder<'c>, value: Value<'c>| {
            let mut zero = |which| zeros.get(instruction.function(), value.ty(), which);
            match value.is_zero() {
                true => zero(Zero::SubtractedFrom),
                // LLVM would move a constant past the zero.
                false if value.is_constant() && matches!(width(value), Some(16 | 32 | 64)) => {
                    builder.binary(Opcode::Add, opaque::copy(builder, value), zero(Zero::SubtractedFrom))
                }
                false => builder.binary(Opcode::Add, value, zero(Zero::Added)),
            }
        };
        match hide {
            Hide::Result => {
                wrap_result(instruction, add_zero);
                // LLVM would move a sum's constant past the zero, and so see it again.
                if instruction.opcode() == Opcode::Add {
                    wrap_result(instruction, opaque::copy);
                }
            }
            Hide::Copy => wrap_result(instruction, opaque::copy),
            Hide::Operand(index) => {
                instruction.set_operand(index, add_zero(&Builder::before(instruction), instruction.operand(index)));
            }
            Hide::Switch => {
                let (builder, wide) = (Builder::before(instruction), instruction.context().integer(64));
                let widen = |value| builder.cast(Opcode::ZExt, value, wide);
                let cases: Vec<_> = instruction.block().cases().into_iter().map(widen).collect();
                // With a sum, LLVM would make it one value with what the other workarounds have hidden.
                let zero = zeros.get(instruction.function(), instruction.operand(0).ty(), Zero::Added);
                instruction.block().set_cases(widen(builder.binary(Opcode::Or, instruction.operand(0), zero)), &cases);
            }
        }
    }
}

/// Whether it lives in a register of 16 bits.
fn is_narrow(value: Value) -> bool {
    width(value).is_some_and(|bits| bits <= 16)
}

/// It makes a negation a mark on an operand, and several rewrites then lose the mark: that of two maxima (m003), that
/// of a shift and a sum (m008, m028, m040), and a comparison (m026, m032). In 16 bits, it leaves the negation of
/// -32768 as 32768 (m057, m060). So it gets no negation, nor what LLVM's back end would make one of.
fn negation(it: Instruction) -> Option<Hide> {
    // The back end also narrows an operation whose high bits nothing reads, and its constant with it.
    let narrowed = |value: Value| value.as_signed().into_iter().flat_map(|c| [c, (c as i32).into(), (c as i16).into()]);
    let is_negative_power = |value| narrowed(value).any(|c| c < 0 && c.unsigned_abs().is_power_of_two());
    let operand = || it.operand(0);
    let hide = match (it.opcode(), it.intrinsic().as_deref()) {
        (Opcode::Sub, _) | (_, Some("ssub.sat" | "ssub.with.overflow" | "usub.with.overflow")) => {
            (operand().is_zero() || narrowed(operand()).any(|c| c == 0)).then_some(Hide::Operand(0))
        }
        (Opcode::Mul | Opcode::SDiv, _) => is_negative_power(it.operand(1)).then_some(Hide::Result),
        (_, Some("smul.with.overflow" | "umul.with.overflow")) => {
            is_negative_power(it.operand(1)).then_some(Hide::Operand(1))
        }
        _ => None,
    };
    hide.filter(|_| width(operand()).is_some())
}

/// It takes a magnitude to be positive, which that of the least value is not (m026, m057).
fn magnitude(it: Instruction) -> Option<Hide> {
    let bits = width(it.value())?;
    // The back end finds one in `(x ^ sign) - sign`.
    let is_sign = it.opcode() == Opcode::AShr && it.operand(1).as_integer() == Some(u64::from(bits) - 1);
    let is_spelled_out = is_sign && users(it.value()).any(|user| user.opcode() == Opcode::Xor);
    (is_spelled_out || it.intrinsic().is_some_and(|name| name == "abs")).then_some(Hide::Result)
}

/// From LLVM 23 on, the back end writes a magnitude as `max(x, -x)`, which has both the negation and the maximum that
/// the assembler gets wrong. So this chooses the instruction for it.
pub fn keep_magnitudes_whole(instructions: &[Instruction]) {
    for &it in instructions.iter().filter(|it| it.intrinsic().is_some_and(|name| name == "abs")) {
        let (bits, text, constraints) = match width(it.value()) {
            Some(..=16) => (16, "abs.s16 $0, $1;", "=h,h"),
            Some(17..=32) => (32, "abs.s32 $0, $1;", "=r,r"),
            Some(33..=64) => (64, "abs.s64 $0, $1;", "=l,l"),
            _ => continue,
        };
        let builder = Builder::before(it);
        let operand = builder.cast(Opcode::SExt, it.operand(0), it.context().integer(bits));
        it.replace_with(builder.cast(Opcode::Trunc, builder.pure_assembly(text, constraints, operand), it.ty()));
    }
}

/// The intrinsics that become a `max`, and those that become a `min`.
const EXTREMA: [&[&str]; 2] =
    [&["smax", "umax", "usub.sat", "sadd.sat", "ssub.sat"], &["smin", "umin", "uadd.sat", "sadd.sat", "ssub.sat"]];

fn is_among(it: Instruction, names: &[&str]) -> bool {
    it.intrinsic().is_some_and(|name| names.contains(&&*name)) && width(it.value()).is_some_and(|bits| bits <= 32)
}

/// From sm_90 on, it fuses two maxima or two minima into one instruction, which ignores a negation (m003, and
/// <https://github.com/pytorch/pytorch/issues/190973>). It may find one where the PTX has none, as when it unrolls
/// `x -= y` from zero, so it must not fuse any. It also gets a comparison of a 16-bit one wrong (m058, m059, m064).
fn extremum<'c>(it: Instruction<'c>, chained: &HashSet<Instruction<'c>>) -> Option<Hide> {
    let is_narrow = is_narrow(it.value()) && EXTREMA.iter().any(|names| is_among(it, names));
    (is_narrow || chained.contains(&it)).then_some(Hide::Result)
}

/// The maxima that reach a maximum unchanged, and likewise the minima.
fn chained_extrema<'c>(instructions: &[Instruction<'c>]) -> HashSet<Instruction<'c>> {
    let sources = |value: Value<'c>| match value.as_instruction().map(Instruction::opcode) {
        Some(Opcode::Phi | Opcode::Select | Opcode::Freeze | Opcode::Trunc | Opcode::ZExt | Opcode::SExt) => {
            value.operands()
        }
        _ => Vec::new(),
    };
    // The back end makes both kinds of some selections, such as that of `abs_diff`.
    let conditions = instructions.iter().filter(|it| it.opcode() == Opcode::Select).map(|it| it.operand(0));
    let comparisons = conditions.filter_map(Value::as_instruction).filter(|it| it.opcode() == Opcode::ICmp);
    let compared: Vec<_> = comparisons.flat_map(|it| it.operands()).collect();
    let chained = |names: &'static [&str]| {
        let operands = instructions.iter().filter(|it| is_among(**it, names)).flat_map(|it| it.arguments());
        let reaching = graph::search(operands.chain(compared.iter().copied()), sources)
            .order
            .into_iter()
            .filter_map(Value::as_instruction);
        reaching.filter(|it| is_among(*it, names))
    };
    EXTREMA.into_iter().flat_map(chained).collect()
}

/// If it knows that a number's sign bit is set, it takes a signed shift of it to be positive (m010).
fn shift_of_negative(it: Instruction) -> Option<Hide> {
    let is_shift = it.opcode() == Opcode::AShr && width(it.value()).is_some() && it.operand(1).is_constant();
    (is_shift && may_have_known_ones(it.operand(0), DEPTH)).then_some(Hide::Result)
}

/// It takes a sum of 16 bits not to wrap, and adds its constant to the address that the sum is widened for. This also
/// hides `!(x - 1)`, of which the back end would make a negation.
fn narrow_sum(it: Instruction) -> Option<Hide> {
    const CHECKED: [&str; 4] = ["sadd.with.overflow", "uadd.with.overflow", "ssub.with.overflow", "usub.with.overflow"];
    let is_sum = it.opcode() == Opcode::Add || it.intrinsic().is_some_and(|name| CHECKED.contains(&&*name));
    // The back end narrows a sum of which only 16 bits are read.
    let narrows = |user: Instruction| match user.opcode() {
        Opcode::Trunc => width(user.value()) == Some(16),
        Opcode::And => user.operand(1).as_integer() == Some(u16::MAX.into()),
        _ => false,
    };
    let has_constant = || {
        let bits = width(it.operand(0));
        it.operand(1).is_constant()
            && (bits == Some(16) || matches!(bits, Some(32 | 64)) && users(it.value()).any(narrows))
    };
    (is_sum && has_constant()).then(|| if it.opcode() == Opcode::Add { Hide::Result } else { Hide::Operand(1) })
}

/// It does the same in other widths if it knows some bits, as in `(x | -64) + 7`.
fn widened_sum(it: Instruction) -> Option<Hide> {
    let is_sum = it.opcode() == Opcode::Add && it.operand(1).is_constant() && width(it.value())? <= 32;
    let is_widened = || users(it.value()).any(|user| matches!(user.opcode(), Opcode::ZExt | Opcode::SExt));
    (is_sum && is_widened() && may_have_known_ones(it.operand(0), DEPTH)).then_some(Hide::Operand(0))
}

/// The amount of a shift of any width, if that is a constant.
pub fn amount(shift: Instruction) -> Option<u64> {
    let constant = Some(shift.operand(1)).filter(|it| it.is_constant())?;
    constant
        .as_integer()
        .or_else(|| Builder::before(shift).cast(Opcode::Trunc, constant, shift.context().integer(64)).as_integer())
}

/// It makes a rotation of `(x << k) + (x >> (64 - k))`, even if the sum is a difference or the shift is signed.
fn half_of_a_rotation<'c>(it: Instruction<'c>) -> Option<Hide> {
    if it.opcode() != Opcode::Shl || width(it.value())? < 64 || it.operand(0).is_constant() {
        return None;
    }
    let left = amount(it);
    if width(it.value()) > Some(64) {
        // The back end finds a half of such a number in too many ways to follow.
        return left.is_some_and(|left| left % 64 != 0).then_some(Hide::Operand(0));
    }
    let is_other_half = |user: Instruction| match user.opcode() {
        // It may learn amounts that LLVM does not know.
        Opcode::LShr | Opcode::AShr => match (left, amount(user)) {
            (Some(left), Some(right)) => {
                (left + right) % 64 == 0 || left == 1 && width(user.value()) == Some(right as u32 + 1)
            }
            (left, right) => left.is_none() && right.is_none(),
        },
        _ => left == Some(1) && may_shift_sign_down(user),
    };
    let casts = |value: Value<'c>| {
        let cast =
            |it: &Instruction| matches!(it.opcode(), Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze);
        let source = value.as_instruction().filter(cast).map(|it| it.operand(0)).filter(|it| !it.is_constant());
        users(value).filter(cast).map(Instruction::value).chain(source).collect()
    };
    let mut twins = graph::search([it.operand(0)], casts).order.into_iter();
    twins.any(|twin| users(twin).any(is_other_half)).then_some(Hide::Operand(0))
}

/// Whether the back end may write it with a shift of an operand's top bit to the bottom.
fn may_shift_sign_down(it: Instruction) -> bool {
    use Predicate::{SignedGreater, SignedLess};
    match it.opcode() {
        Opcode::SExt => width(it.value()) > Some(64),
        Opcode::ICmp if matches!(it.predicate(), Some(SignedLess | SignedGreater)) => {
            matches!(it.operand(1).as_signed(), Some(0 | -1))
                && users(it.value()).any(|user| user.opcode() != Opcode::Br)
        }
        Opcode::Call => it.intrinsic().is_some_and(|name| name.starts_with('s') && !matches!(&*name, "smin" | "smax")),
        opcode => matches!(opcode, Opcode::SDiv | Opcode::SRem),
    }
}

/// Where only it knows that a factor is 1, it extends the two sides of the test for overflow in different ways.
fn narrow_checked_product(it: Instruction) -> Vec<Hide> {
    let is_checked = matches!(it.intrinsic().as_deref(), Some("smul.with.overflow" | "umul.with.overflow"));
    let factors =
        (0..2).filter(|&index| is_checked && is_narrow(it.operand(index)) && !it.operand(index).is_constant());
    factors.map(Hide::Operand).collect()
}

/// It follows bits through logic and shifts, and not through sums or selections.
fn may_have_known_ones(value: Value, depth: usize) -> bool {
    let Some(it) = value.as_instruction() else { return value.is_constant() && !value.is_zero() };
    let has_ones = |index| depth == 0 || may_have_known_ones(it.operand(index), depth - 1);
    match it.opcode() {
        Opcode::Or | Opcode::Xor => has_ones(0) || has_ones(1),
        Opcode::And => has_ones(0) && has_ones(1),
        Opcode::Shl | Opcode::LShr | Opcode::AShr | Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze => {
            has_ones(0)
        }
        _ => false,
    }
}

/// Where a branch says that `x` is some constant, it puts that constant for `!x` too (m006, m033, m035).
fn complement_of_compared(it: Instruction) -> Option<Hide> {
    let is_complement = it.opcode() == Opcode::Xor && it.operand(1).as_signed() == Some(-1);
    let tests_equality = |user: Instruction| match user.predicate() {
        Some(Predicate::Equal | Predicate::NotEqual) => user.operand(1).is_constant(),
        _ => user.opcode() == Opcode::Switch,
    };
    let is_compared = || users(it.operand(0)).any(tests_equality);
    (is_complement && width(it.value()) > Some(1) && !it.operand(0).is_constant() && is_compared())
        .then_some(Hide::Operand(0))
}

/// It converts a signed field of a word to a float as a signed number, even where the conversion is unsigned.
fn unsigned_to_float(it: Instruction) -> Option<Hide> {
    let may_be_field =
        |source: Instruction| matches!(source.opcode(), Opcode::SExt | Opcode::AShr | Opcode::Trunc | Opcode::Freeze);
    let is_conversion = it.opcode() == Opcode::UIToFP && width(it.operand(0)) > Some(8);
    (is_conversion && it.operand(0).as_instruction().is_some_and(may_be_field)).then_some(Hide::Operand(0))
}

/// One side of a comparison, as the assembler may come to see it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side<'c> {
    /// Its low 32 bits.
    Constant(u32),
    /// What it is a cast of.
    Variable(Value<'c>),
}

fn side(value: Value) -> Side {
    match (value.as_integer(), value.as_instruction().map(Instruction::opcode)) {
        (Some(number), _) => Side::Constant(number as u32),
        (_, Some(Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze)) => side(value.operand(0)),
        _ => Side::Variable(value),
    }
}

/// The sides of each unsigned comparison, in both orders. LLVM may turn `< 33` into `<= 32`, or back.
fn unsigned_comparisons<'c>(instructions: &[Instruction<'c>]) -> HashSet<[Side<'c>; 2]> {
    use Predicate::{UnsignedAtLeast, UnsignedAtMost, UnsignedGreater, UnsignedLess};
    let mut pairs = HashSet::new();
    for it in instructions {
        if matches!(it.predicate(), Some(UnsignedLess | UnsignedAtMost | UnsignedGreater | UnsignedAtLeast)) {
            match [side(it.operand(0)), side(it.operand(1))] {
                [left, Side::Constant(c)] => {
                    pairs.extend([-1, 0, 1].map(|k| [left, Side::Constant(c.wrapping_add_signed(k))]))
                }
                [left, right] => pairs.extend([[left, right], [right, left]]),
            }
        }
    }
    pairs
}

/// After a branch on `x < y`, it takes the same comparison with the other signedness to have the same result (m007).
fn signed_twin<'c>(it: Instruction<'c>, unsigned: &HashSet<[Side<'c>; 2]>) -> Option<Hide> {
    use Predicate::{SignedAtLeast, SignedAtMost, SignedGreater, SignedLess};
    let is_signed = matches!(it.predicate(), Some(SignedLess | SignedAtMost | SignedGreater | SignedAtLeast));
    let is_twin = is_signed && unsigned.contains(&[side(it.operand(0)), side(it.operand(1))]);
    (is_twin && width(it.operand(0)).is_some()).then_some(Hide::Operand(0))
}

/// The back end makes such twins of a `switch`: it searches with signed comparisons, and tests for a run of cases from
/// zero, or for a set of cases below 64, with an unsigned one. The assembler confuses them only in 32 bits.
fn small_cases(it: Instruction) -> Option<Hide> {
    let is_word = it.opcode() == Opcode::Switch && matches!(width(it.operand(0)), Some(17..=32));
    let small = || it.block().cases().iter().filter(|case| case.as_integer() < Some(64)).count();
    (is_word && small() > 1).then_some(Hide::Switch)
}
