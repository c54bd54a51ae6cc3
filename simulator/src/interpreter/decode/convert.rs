//! Moves, and conversions of numbers and addresses.

use super::floating::{Mode, rounding};
use super::instruction::Instruction;
use super::{Result, Symbol};
use crate::interpreter::code::{self, Binary, Constant, FRAME, FUNCTIONS, Op, Register, SINK, Special};
use crate::interpreter::float::{Format, Rounding};
use crate::interpreter::value::{Value, Width};
use crate::ptx::{Kind, Operand, Space, Type};

/// `mov`.
pub fn copy(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty("pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64")?;
    let part = |parts: &[Operand<'_>]| match (ty.kind, parts.len() as u32) {
        (Kind::Bits, count @ (2 | 4)) if ty.bits / count >= 8 => Ok(Type { bits: ty.bits / count, ..ty }),
        _ => Err("a vector that does not fit the type"),
    };
    if let [Operand::Vector(parts), ..] = it.remaining() {
        it.operand()?;
        let (part, a) = (part(parts)?, it.source(ty)?);
        for (index, operand) in (0..).zip(parts) {
            let Operand::Name(name) = operand else { return Err("a result that is not a register".into()) };
            let (d, width) = (it.named_result(name, part)?, Width::new(part.bits));
            let unpack = move |a: Value, _| a.rearrange(|bits| bits >> (index * part.bits)).truncate(width);
            it.emit(Op::Binary(Binary { d, a, b: a }, Box::new(unpack)))?;
        }
        return Ok(());
    }
    let (d, source) = (it.result(ty)?, it.operand()?);
    if let Operand::Vector(parts) = source {
        let part = part(parts)?;
        let sources = parts.iter().map(|operand| it.body.source(operand, part)).collect::<Result<Vec<_>>>()?;
        it.emit_general([d, SINK], &sources, move |values| {
            [values
                .into_iter()
                .rfold(Value::new(0), |upper, value| upper.rearrange(|bits| bits << part.bits).or(value));
                2]
        })
    } else if let Operand::Name(name) = source
        && let Some((special, bits)) = special(name)
    {
        if bits != ty.bits {
            return Err(format!("`{name}` has {bits} bits"));
        }
        it.emit(Op::Special(special, d))
    } else if let Some((_, base, offset)) = symbol_address(it, source) {
        add_constant(it, d, base, offset, ty)
    } else {
        let a = it.body.source(source, ty)?;
        it.emit(Op::Move { d, a })
    }
}

/// A special register, and its width.
fn special(name: &str) -> Option<(Special, u32)> {
    let (stem, axis) = name.strip_prefix('%').map(|name| name.split_once('.').unwrap_or((name, "")))?;
    let special = match (stem, ["x", "y", "z", ""].iter().position(|known| *known == axis)? as u8) {
        ("tid", axis @ 0..3) => Special::Thread(axis),
        ("ntid", axis @ 0..3) => Special::BlockSize(axis),
        ("ctaid", axis @ 0..3) => Special::Block(axis),
        ("nctaid", axis @ 0..3) => Special::GridSize(axis),
        ("laneid", 3) => Special::Lane,
        ("warpid", 3) => Special::Warp,
        ("lanemask_lt", 3) => Special::Lanes([true, false, false]),
        ("lanemask_le", 3) => Special::Lanes([true, true, false]),
        ("lanemask_eq", 3) => Special::Lanes([false, true, false]),
        ("lanemask_ge", 3) => Special::Lanes([false, true, true]),
        ("lanemask_gt", 3) => Special::Lanes([false, false, true]),
        ("smid", 3) => Special::Processor,
        ("nsmid", 3) => Special::Processors,
        ("dynamic_smem_size", 3) => Special::DynamicSharedBytes,
        ("total_smem_size", 3) => Special::TotalSharedBytes,
        ("clock", 3) => Special::Clock(Width::new(32)),
        ("clock64" | "globaltimer", 3) => return Some((Special::Clock(Width::FULL), 64)),
        _ => return None,
    };
    Some((special, 32))
}

/// If the operand names a variable or a function: its space, and a register and a constant that add up to its address.
fn symbol_address(it: &mut Instruction<'_, '_, '_>, operand: &Operand<'_>) -> Option<(Space, Register, Constant)> {
    let (name, offset) = match *operand {
        Operand::Name(name) => (name, 0),
        Operand::Offset(name, offset) => (name, offset),
        _ => return None,
    };
    let (space, base, address) = match it.body.find(name)?.0 {
        Symbol::Static(space, address) => (space, it.body.number(0), address),
        // Taking the address of a function's parameter makes it local.
        Symbol::Frame(_, place) => (Space::Local, FRAME, Constant::number(place.offset as u64)),
        Symbol::Function(index, _) => (Space::Generic, it.body.number(0), Constant::number(FUNCTIONS + index as u64)),
        _ => return None,
    };
    Some((space, base, address.plus(offset)))
}

fn add_constant(it: &mut Instruction<'_, '_, '_>, d: Register, a: Register, constant: Constant, ty: Type) -> Result {
    let b = it.body.constant(constant);
    it.emit(Op::Add(Width::new(ty.bits), Binary { d, a, b }))
}

/// `cvta` and `isspacep`.
pub fn address(it: &mut Instruction<'_, '_, '_>) -> Result {
    let space = it.take_with(Space::named).ok_or("no address space")?;
    if it.name == "isspacep" {
        return it.strict(Type::PREDICATE, &[Type::U64], move |a, _| {
            // The window of parameters counts as part of the global one.
            let found = code::resolve(a).0;
            (found == space || (found, space) == (Space::Param, Space::Global)).into()
        });
    }
    // An address outside the window gives one outside the space, which stops the launch if it is ever used.
    let (to_space, ty) = (it.take("to"), it.ty("u64")?);
    let window = if to_space { code::window(space).wrapping_neg() } else { code::window(space) };
    let (d, source) = (it.result(ty)?, it.operand()?);
    let (a, offset) = match symbol_address(it, source) {
        Some((found, base, offset)) if found == space && !to_space => (base, offset),
        Some(_) => return Err("a variable of another address space".into()),
        None => (it.body.source(source, ty)?, Constant::number(0)),
    };
    add_constant(it, d, a, offset.plus(window), ty)
}

/// `cvt`.
pub fn convert(it: &mut Instruction<'_, '_, '_>) -> Result {
    const TYPES: &str = "u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64";
    let (to, from) = (it.ty(TYPES)?, it.ty(TYPES)?);
    let (result, source) = (it.operand()?, it.operand()?);
    let ((d, register), a) = (it.wide_result(result, to)?, it.wide_source(source, from)?);
    let (from_width, to_width, saturate) = (Width::new(from.bits), Width::new(to.bits), it.take("sat"));
    let single = Type { kind: Kind::Float, bits: 32 };
    let flush = (from == single || to == single) && it.take("ftz");
    let input = Mode { format: Format(from.bits), flush: flush && from == single, saturate: false };
    let output = Mode { format: Format(to.bits), flush: flush && to == single, saturate };

    macro_rules! emit {
        (|$a:ident| $bits:expr) => {{
            let function = move |a: Value, _| {
                let Value { bits: $a, undefined } = a.truncate(from_width);
                Value::derived($bits, undefined, to_width).extend(to_width, to.is_signed()).truncate(register)
            };
            it.emit(Op::Binary(Binary { d, a, b: a }, Box::new(function)))
        }};
    }
    match (from.is_float(), to.is_float()) {
        (false, false) if saturate => {
            emit!(|a| to_width.saturate(from_width.number(a, from.is_signed()), to.is_signed()) as u64)
        }
        (false, false) => {
            if to.bits > from.bits {
                it.emit(Op::Resize { signed: from.is_signed(), from: from_width, to: to_width, d, a })?;
                if register.bits() == to.bits {
                    return Ok(());
                }
            }
            let a = if to.bits > from.bits { d } else { a };
            it.emit(Op::Resize { signed: to.is_signed(), from: to_width, to: register, d, a })
        }
        (false, true) => {
            let rounding = rounding(it, "").ok_or("no rounding modifier")?;
            emit!(|a| output.output(output.format.round_integer(from_width.number(a, from.is_signed()), rounding)))
        }
        (true, false) => {
            let rounding = rounding(it, "i").ok_or("no integer rounding modifier")?;
            let nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            emit!(|a| match rounding.to_integer(input.input(a)) {
                x if x.is_nan() => nan,
                x => to_width.saturate(x as i128, to.is_signed()) as u64,
            })
        }
        (true, true) => {
            let integral = if to == from { rounding(it, "i") } else { None };
            let narrowing =
                if to.bits < from.bits { rounding(it, "").ok_or("no rounding modifier")? } else { Rounding::Nearest };
            emit!(|a| {
                let x = input.input(a);
                output.output(if x.is_nan() && (from.bits, to.bits) == (64, 32) {
                    // Between these two formats a NaN keeps its sign and what fits of its payload.
                    (x as f32).to_bits().into()
                } else {
                    output.format.round(integral.map_or(x, |rounding| rounding.to_integer(x)), narrowing)
                })
            })
        }
    }
}
