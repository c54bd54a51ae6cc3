//! Integer arithmetic.

use super::Result;
use super::instruction::Instruction;
use crate::interpreter::code::{Binary, CARRY, Op, SINK};
use crate::interpreter::value::{Value, Width};
use crate::ptx::{Kind, Type};

const TYPES: &str = "u16 u32 u64 s16 s32 s64";
const S32: Type = Type { kind: Kind::Signed, bits: 32 };

/// `add`, `sub`, `addc` and `subc`.
pub fn add(it: &mut Instruction<'_, '_, '_>) -> Result {
    let subtract = it.name.starts_with("sub");
    let (carry_in, carry_out) = (it.name.ends_with('c'), it.take("cc"));
    if carry_in || carry_out {
        let ty = it.ty("u32 u64 s32 s64")?;
        let (Binary { d, a, b }, width) = (it.operands(ty, &[ty, ty])?, Width::new(ty.bits));
        let sources = [a, b, if carry_in { CARRY } else { it.body.number(0) }];
        let results = [d, if carry_out { CARRY } else { SINK }];
        return it.emit_general(results, &sources, move |[a, b, carry, _]| with_carry(a, b, carry, subtract, width));
    }
    let ty = it.ty(TYPES)?;
    let width = Width::new(ty.bits);
    if ty == S32 && it.take("sat") {
        return it.strict(ty, &[ty, ty], move |a, b| {
            let (a, b) = (width.number(a, true), width.number(b, true));
            width.saturate(if subtract { a - b } else { a + b }, true) as u64
        });
    }
    let operands = it.operands(ty, &[ty, ty])?;
    it.emit(if subtract { Op::Subtract(width, operands) } else { Op::Add(width, operands) })
}

/// The sum or difference, and the carry or borrow.
fn with_carry(a: Value, b: Value, carry: Value, subtract: bool, width: Width) -> [Value; 2] {
    let carries = |a: u64, b: u64, carry: u64| {
        let addend = i128::from(b) + i128::from(carry);
        if subtract { i128::from(a) < addend } else { i128::from(a) + addend > width.mask().into() }
    };
    let (low, high) = if subtract { (a.greatest(), a.least()) } else { (a.least(), a.greatest()) };
    let open = carries(low, b.least(), carry.least()) != carries(high, b.greatest(), carry.greatest());
    let result = if subtract { a.subtract(b).subtract(carry) } else { a.add(b).add(carry) };
    [result.truncate(width), Value { bits: carries(a.bits, b.bits, carry.bits).into(), undefined: open.into() }]
}

/// `mul`, `mad` and `madc`.
pub fn multiply(it: &mut Instruction<'_, '_, '_>) -> Result {
    let half = it.one_of("lo hi wide")?;
    let (carry_in, carry_out) = (it.name == "madc", it.name != "mul" && it.take("cc"));
    let ty = it.ty(if half == "wide" { "u16 u32 s16 s32" } else { TYPES })?;
    let result = if half == "wide" { Type { bits: 2 * ty.bits, ..ty } } else { ty };
    let (width, result_width, signed) = (Width::new(ty.bits), Width::new(result.bits), ty.is_signed());
    let high = half == "hi";
    let product = move |a: Value, b: Value| {
        if !high {
            return a.extend(width, signed).multiply(b.extend(width, signed)).truncate(result_width);
        }
        let whole = width.number(a.bits, signed).wrapping_mul(width.number(b.bits, signed));
        let undefined = if a.greatest() == 0 || b.greatest() == 0 { 0 } else { a.undefined | b.undefined };
        Value::derived((whole >> width.bits()) as u64, undefined, width)
    };

    let operands @ Binary { d, a, b } = it.operands(result, &[ty, ty])?;
    if it.name == "mul" {
        return it.emit(if half == "lo" {
            Op::Multiply(width, operands)
        } else {
            Op::Binary(operands, Box::new(product))
        });
    }
    let c = it.source(result)?;
    if half == "lo" && !carry_in && !carry_out {
        it.emit(Op::MultiplyAdd(width, operands, c))
    } else if high && ty == S32 && !carry_in && !carry_out && it.take("sat") {
        it.emit_general([d, SINK], &[a, b, c], move |[a, b, c, _]| [saturating_add(product(a, b), c); 2])
    } else {
        let sources = [a, b, c, if carry_in { CARRY } else { it.body.number(0) }];
        let results = [d, if carry_out { CARRY } else { SINK }];
        it.emit_general(results, &sources, move |[a, b, c, carry]| {
            with_carry(product(a, b), c, carry, false, result_width)
        })
    }
}

fn saturating_add(a: Value, b: Value) -> Value {
    Value::derived((a.bits as i32).saturating_add(b.bits as i32) as u64, a.undefined | b.undefined, Width::new(32))
}

/// `mul24` and `mad24`.
pub fn multiply_24(it: &mut Instruction<'_, '_, '_>) -> Result {
    let (shift, ty) = (if it.one_of("lo hi")? == "hi" { 16 } else { 0 }, it.ty("u32 s32")?);
    let sources = if it.name == "mad24" { 3 } else { 2 };
    it.general(ty, &[ty; 3][..sources], move |[a, b, c, _]| {
        let [a, b] = [a, b].map(|factor| factor.extend(Width::new(24), ty.is_signed()));
        a.multiply(b).rearrange(|bits| bits >> shift).add(c)
    })
}

/// `dp2a` and `dp4a`.
pub fn dot_product(it: &mut Instruction<'_, '_, '_>) -> Result {
    let count = if it.name == "dp4a" { 4 } else { 2 };
    let first_byte = if count == 2 && it.one_of("lo hi")? == "hi" { 2 } else { 0 };
    let (left, right) = (it.ty("u32 s32")?, it.ty("u32 s32")?);
    let field = |value: Value, index: u32, bits: u32, ty: Type| {
        value.rearrange(|all| all >> (index * bits)).extend(Width::new(bits), ty.is_signed())
    };
    it.general(left, &[left; 3], move |[a, b, c, _]| {
        (0..count)
            .map(|i| field(a, i, 32 / count, left).multiply(field(b, first_byte + i, 8, right)))
            .fold(c, Value::add)
    })
}

/// `div`, `rem`, `abs`, `neg`, `min`, `max` and `sad`.
pub fn other(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty(if matches!(it.name, "abs" | "neg") { "s16 s32 s64" } else { TYPES })?;
    let (width, signed) = (Width::new(ty.bits), ty.is_signed());
    let sign = u64::from(signed) << (ty.bits - 1);
    let less = move |a: Value, b: Value| a.flip(sign).less(b.flip(sign));
    let distance = move |a: Value, b: Value| less(a, b).select(b.subtract(a), a.subtract(b)).truncate(width);
    match it.name {
        "neg" => it.binary(ty, &[ty], move |a, _| Value::new(0).subtract(a).truncate(width)),
        "abs" => it.binary(ty, &[ty], move |a, _| distance(a, Value::new(0))),
        "min" => it.binary(ty, &[ty, ty], move |a, b| less(a, b).select(a, b)),
        "max" => it.binary(ty, &[ty, ty], move |a, b| less(a, b).select(b, a)),
        "sad" => it.general(ty, &[ty; 3], move |[a, b, c, _]| distance(a, b).add(c)),
        name => {
            let remainder = name == "rem";
            it.binary(ty, &[ty, ty], move |a, b| {
                let (x, y) = (width.sign_extend(a.bits), width.sign_extend(b.bits));
                let bits = match (signed, remainder) {
                    // The ISA leaves the result to the machine.
                    _ if b.bits == 0 => return Value::junk(width),
                    (true, true) => x.wrapping_rem(y) as u64,
                    (true, false) => x.wrapping_div(y) as u64,
                    (false, true) => a.bits % b.bits,
                    (false, false) => a.bits / b.bits,
                };
                Value::derived(bits, a.undefined | b.undefined, width)
            })
        }
    }
}
