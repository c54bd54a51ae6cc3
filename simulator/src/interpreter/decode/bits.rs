//! Logic, shifts and bit fields.

use super::Result;
use super::instruction::Instruction;
use crate::interpreter::code::{Binary, Op};
use crate::interpreter::value::{Value, Width};
use crate::ptx::Type;

/// `and`, `or`, `xor`, `not` and `cnot`.
pub fn logic(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty("pred b16 b32 b64")?;
    let operands = it.operands(ty, &[ty, ty][..if it.name.ends_with("not") { 1 } else { 2 }])?;
    let op = match it.name {
        "and" => Op::And(operands),
        "or" => Op::Or(operands),
        "xor" => Op::Xor(operands),
        "not" => Op::Xor(Binary { b: it.body.number(Width::new(ty.bits).mask()), ..operands }),
        _ => Op::Equal { negate: false, operands: Binary { b: it.body.number(0), ..operands } },
    };
    it.emit(op)
}

/// `lop3`.
pub fn table(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty("b32")?;
    it.general(ty, &[ty; 4], |[a, b, c, table]| {
        // The positions at which the sources could select a row whose entry is `entry`.
        let possible = |entry: u64, [a, b, c]: [Value; 3]| {
            let may_be = |value: Value, bit: u64| if bit != 0 { value.greatest() } else { !value.least() };
            let rows = (0..8).filter(|row| table.bits >> row & 1 == entry);
            rows.fold(0, |all, row| all | may_be(a, row & 4) & may_be(b, row & 2) & may_be(c, row & 1))
        };
        let bits = possible(1, [a, b, c].map(|value| Value::new(value.bits)));
        Value { bits, undefined: possible(0, [a, b, c]) & possible(1, [a, b, c]) }
    })
}

/// `shl` and `shr`.
pub fn shift(it: &mut Instruction<'_, '_, '_>) -> Result {
    let left = it.name == "shl";
    let ty = it.ty(if left { "b16 b32 b64" } else { "b16 b32 b64 u16 u32 u64 s16 s32 s64" })?;
    let (operands, width) = (it.operands(ty, &[ty, Type::U32])?, Width::new(ty.bits));
    it.emit(if left {
        Op::ShiftLeft(width, operands)
    } else {
        Op::ShiftRight { signed: ty.is_signed(), width, operands }
    })
}

fn concatenate(low: Value, high: Value) -> Value {
    low.or(high.rearrange(|bits| bits << 32))
}

/// `shf`.
pub fn funnel_shift(it: &mut Instruction<'_, '_, '_>) -> Result {
    let (left, wrap, ty) = (it.one_of("l r")? == "l", it.one_of("wrap clamp")? == "wrap", it.ty("b32")?);
    it.general(ty, &[ty; 3], move |[low, high, amount, _]| {
        let amount = if wrap { amount.truncate(Width::new(5)) } else { amount };
        let down = if left { 32 - amount.bits.min(32) } else { amount.bits.min(32) };
        concatenate(low, high).rearrange(|bits| bits >> down).steered_by(amount.undefined, Width::FULL)
    })
}

/// Ones at the first `count` positions.
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// `bfe`.
pub fn extract(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty("u32 u64 s32 s64")?;
    let bits = u64::from(ty.bits);
    it.general(ty, &[ty, Type::U32, Type::U32], move |[a, position, length, _]| {
        let control = (position.undefined | length.undefined) & 0xff;
        let (position, length) = (position.bits & 0xff, length.bits & 0xff);
        let field = ones(length.min(bits.saturating_sub(position)));
        let extracted = a.rearrange(|a| {
            let negative = ty.is_signed() && length > 0 && a >> ((position + length).min(bits) - 1) & 1 == 1;
            a.unbounded_shr(position as u32) & field | if negative { !field } else { 0 }
        });
        extracted.steered_by(control, Width::FULL)
    })
}

/// `bfi`.
pub fn insert(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty("b32 b64")?;
    it.general(ty, &[ty, ty, Type::U32, Type::U32], |[a, b, position, length]| {
        let up = |bits: u64| bits.unbounded_shl(position.bits as u32 & 0xff);
        let field = up(ones(length.bits & 0xff));
        let inserted = a.rearrange(|a| up(a) & field).or(b.rearrange(|b| b & !field));
        inserted.steered_by((position.undefined | length.undefined) & 0xff, Width::FULL)
    })
}

/// `prmt`.
pub fn permute(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty("b32")?;
    // Each mode is four selectors of the generic form, of which the last operand chooses one.
    let mode = it.take_with(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    it.general(ty, &[ty; 3], move |[low, high, control, _]| {
        let control = control.truncate(Width::new(if mode.is_some() { 2 } else { 16 }));
        let selectors = mode.map_or(control.bits, |mode| mode[control.bits as usize]);
        let permuted = concatenate(low, high).rearrange(|bytes| {
            (0..4).fold(0, |result, index| {
                let selector = selectors >> (4 * index);
                let byte = (bytes >> (8 * (selector & 7))) as i8;
                result | u64::from(if selector & 8 == 0 { byte } else { byte >> 7 } as u8) << (8 * index)
            })
        });
        permuted.steered_by(control.undefined, Width::FULL)
    })
}

/// `brev`, `clz`, `popc` and `bfind`.
pub fn count(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty(if it.name == "bfind" { "u32 u64 s32 s64" } else { "b32 b64" })?;
    let (unused, width) = (64 - ty.bits, Width::new(ty.bits));
    match it.name {
        "brev" => it.binary(ty, &[ty], move |a, _| a.rearrange(|bits| bits.reverse_bits() >> unused)),
        "popc" => it.strict(Type::U32, &[ty], |a, _| a.count_ones().into()),
        "clz" => it.binary(Type::U32, &[ty], move |a, _| {
            let open = a.least().leading_zeros() ^ a.greatest().leading_zeros();
            Value::derived((a.bits.leading_zeros() - unused).into(), open.into(), Width::new(7))
        }),
        _ => {
            let as_shift = it.take("shiftamt");
            it.strict(Type::U32, &[ty], move |a, _| {
                let a = if width.number(a, ty.is_signed()) < 0 { !a & width.mask() } else { a };
                a.checked_ilog2().map_or(u32::MAX, |bit| if as_shift { ty.bits - 1 - bit } else { bit }).into()
            })
        }
    }
}
