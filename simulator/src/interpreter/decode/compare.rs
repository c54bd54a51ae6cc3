//! Comparisons and selections.

use super::Result;
use super::floating::Mode;
use super::instruction::Instruction;
use crate::interpreter::code::{Binary, BinaryFn, Op, SINK};
use crate::interpreter::float::Format;
use crate::interpreter::value::{Value, Width};
use crate::ptx::{Kind, Type};

const SELECTABLE: &str = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";

/// `setp` and `set`.
pub fn compare(it: &mut Instruction<'_, '_, '_>) -> Result {
    let result = if it.name == "set" { it.ty("u32 s32 f32")? } else { Type::PREDICATE };
    let ty = it.ty("b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 f32 f64")?;
    if ty.kind == Kind::Halves && it.name == "set" {
        return Err("`set` of packed halves".into());
    }
    let results = if it.name == "set" { [it.result(result)?, SINK] } else { it.result_pair(result)? };
    let operands = Binary { d: results[0], a: it.source(ty)?, b: it.source(ty)? };
    let op = if ty.is_float() { Op::Binary(operands, float_test(it, ty)?) } else { integer_test(it, ty, operands)? };
    let combine = it.take_with(|modifier| match modifier {
        "and" => Some(Value::and as fn(Value, Value) -> Value),
        "or" => Some(Value::or),
        "xor" => Some(Value::xor),
        _ => None,
    });
    if it.name == "setp" && combine.is_none() && results[1] == SINK && ty.kind != Kind::Halves {
        return it.emit(op);
    }

    let (operands, test): (_, BinaryFn) = match op {
        Op::Equal { negate, operands } => (operands, Box::new(move |a, b| a.equals(b).flip(negate.into()))),
        Op::Less { negate, operands, sign } => {
            (operands, Box::new(move |a, b| a.flip(sign).less(b.flip(sign)).flip(negate.into())))
        }
        Op::Binary(operands, test) => (operands, test),
        _ => unreachable!("a test is one of these"),
    };
    let (c, negate) = match combine {
        Some(_) => it.operand().and_then(|operand| it.body.predicate(operand))?,
        None => (it.body.number(0), false),
    };
    let truth = Value::new(if result.is_float() { 1f32.to_bits().into() } else { Width::new(result.bits).mask() });
    it.emit_general(results, &[operands.a, operands.b, c], move |[a, b, c, _]| {
        let upper = |value: Value| value.rearrange(|bits| bits >> 16);
        let second = if ty.kind == Kind::Halves { test(upper(a), upper(b)) } else { test(a, b).flip(1) };
        let combine = combine.unwrap_or(Value::or);
        [test(a, b), second].map(|holds| combine(holds, c.flip(negate.into())).select(truth, Value::new(0)))
    })
}

fn integer_test(it: &mut Instruction<'_, '_, '_>, ty: Type, operands: Binary) -> Result<Op> {
    let relation = it.one_of(match ty.kind {
        Kind::Bits => "eq ne",
        Kind::Signed => "eq ne lt le gt ge",
        _ => "eq ne lt le gt ge lo ls hi hs",
    })?;
    let (sign, swapped) =
        (u64::from(ty.is_signed()) << (ty.bits - 1), Binary { a: operands.b, b: operands.a, ..operands });
    Ok(match relation {
        "eq" | "ne" => Op::Equal { negate: relation == "ne", operands },
        "lt" | "lo" => Op::Less { negate: false, operands, sign },
        "ge" | "hs" => Op::Less { negate: true, operands, sign },
        "gt" | "hi" => Op::Less { negate: false, operands: swapped, sign },
        _ => Op::Less { negate: true, operands: swapped, sign },
    })
}

fn float_test(it: &mut Instruction<'_, '_, '_>, ty: Type) -> Result<BinaryFn> {
    // Each relation's position has a bit for each outcome that satisfies it: less, equal, greater and unordered.
    const RELATIONS: [&str; 14] =
        ["lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"];
    let outcomes = it.take_with(|modifier| (1..).zip(RELATIONS).find(|(_, name)| *name == modifier));
    let (outcomes, _): (u64, _) = outcomes.ok_or("a comparison with no known relation")?;
    let mode = Mode::take(it, ty);
    let mask = Width::new(mode.format.0).mask();
    Ok(Box::new(move |a, b| {
        let outcome =
            mode.input(a.bits & mask).partial_cmp(&mode.input(b.bits & mask)).map_or(3, |order| order as i8 + 1);
        Value::derived(outcomes >> outcome, (a.undefined | b.undefined) & mask, Width::new(1))
    }))
}

/// `selp` and `slct`.
pub fn select(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty(SELECTABLE)?;
    if it.name == "selp" {
        let op = Op::Select(it.operands(ty, &[ty, ty])?, it.source(Type::PREDICATE)?);
        return it.emit(op);
    }
    let tested = it.ty("s32 f32")?;
    let mode = tested.is_float().then(|| Mode::take(it, tested));
    it.general(ty, &[ty, ty, tested], move |[a, b, c, _]| match mode {
        Some(mode) => Value::derived((mode.input(c.bits) >= 0.0).into(), c.undefined, Width::new(1)).select(a, b),
        None => c.rearrange(|bits| bits >> 31).select(b, a),
    })
}

/// `testp`.
pub fn classify(it: &mut Instruction<'_, '_, '_>) -> Result {
    let test: fn(f64, bool) -> bool = match it.one_of("finite infinite number notanumber normal subnormal")? {
        "finite" => |x, _| x.is_finite(),
        "infinite" => |x, _| x.is_infinite(),
        "number" => |x, _| !x.is_nan(),
        "notanumber" => |x, _| x.is_nan(),
        // The ISA counts zeros as normal.
        "normal" => |x, subnormal| x.is_finite() && !subnormal,
        _ => |_, subnormal| subnormal,
    };
    let ty = it.ty("f32 f64")?;
    let format = Format(ty.bits);
    it.strict(Type::PREDICATE, &[ty], move |a, _| test(format.value(a), format.flush(a) != a).into())
}
