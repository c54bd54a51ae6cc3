//! Floating-point arithmetic.
//!
//! An `.approx` result is the exact one rounded, which is within every bound that the ISA gives. An operation with
//! no rounding modifier rounds to nearest and is never fused, though the assembler would be free to fuse it.

use super::Result;
use super::instruction::Instruction;
use crate::interpreter::float::{Format, Rounding};
use crate::interpreter::value::{Value, Width};
use crate::ptx::{Kind, Type};

/// `.rn` and its kin, or with the suffix "i" those that round to an integer.
pub fn rounding(it: &mut Instruction<'_, '_, '_>, suffix: &str) -> Option<Rounding> {
    it.take_with(|modifier| match modifier.strip_suffix(suffix)? {
        "rn" => Some(Rounding::Nearest),
        "rz" => Some(Rounding::Zero),
        "rm" => Some(Rounding::Down),
        "rp" => Some(Rounding::Up),
        _ => None,
    })
}

/// A format, with what `.ftz` and `.sat` do to the numbers that enter and leave an operation.
#[derive(Clone, Copy)]
pub struct Mode {
    pub format: Format,
    pub flush: bool,
    pub saturate: bool,
}

impl Mode {
    /// The mode of one lane of `ty`, with the instruction's `.ftz`.
    pub fn take(it: &mut Instruction<'_, '_, '_>, ty: Type) -> Self {
        let format = Format(if ty.kind == Kind::Halves { 16 } else { ty.bits });
        Self { format, flush: format.0 < 64 && it.take("ftz"), saturate: false }
    }

    #[inline]
    pub fn input(self, bits: u64) -> f64 {
        self.format.value(if self.flush { self.format.flush(bits) } else { bits })
    }

    #[inline]
    pub fn output(self, bits: u64) -> u64 {
        let bits = if self.flush { self.format.flush(bits) } else { bits };
        if !self.saturate {
            return bits;
        }
        let x = self.format.value(bits);
        if x > 0.0 { self.format.round(x.min(1.0), Rounding::Nearest) } else { 0 }
    }
}

/// Emits `function` of `count` sources, for each lane of `ty`.
fn lanes(
    it: &mut Instruction<'_, '_, '_>,
    ty: Type,
    mode: Mode,
    count: usize,
    function: impl Fn([f64; 3]) -> u64 + Send + Sync + 'static,
) -> Result {
    let width = Width::new(mode.format.0);
    it.general(ty, &[ty; 3][..count], move |[a, b, c, _]| {
        let lane = |shift: u32| {
            let [a, b, c] = [a, b, c].map(|value| value.rearrange(|bits| bits >> shift).truncate(width));
            let bits = mode.output(function([a, b, c].map(|value| mode.input(value.bits))));
            Value::derived(bits, a.undefined | b.undefined | c.undefined, width).rearrange(|bits| bits << shift)
        };
        if ty.kind == Kind::Halves { lane(0).or(lane(16)) } else { lane(0) }
    })
}

pub fn arithmetic(it: &mut Instruction<'_, '_, '_>) -> Result {
    if it.take("approx") {
        return approximate(it);
    }
    let name = it.name;
    let basic = matches!(name, "add" | "sub" | "mul" | "fma");
    let ty = it.ty(if basic { "f16 f16x2 f32 f64" } else { "f32 f64" })?;
    let mut mode = Mode::take(it, ty);
    mode.saturate = (basic || name == "mad") && ty.bits < 64 && it.take("sat");
    let optional = matches!(name, "add" | "sub" | "mul") || (name == "div" && ty.bits == 32 && it.take("full"));
    let rounding = rounding(it, "").or(optional.then_some(Rounding::Nearest)).ok_or("no rounding modifier")?;
    let format = mode.format;
    let native = rounding == Rounding::Nearest && format.0 > 16 && !mode.flush && !mode.saturate;

    macro_rules! native {
        ($count:literal, |$a:ident, $b:ident| $result:expr) => {
            if ty.bits == 32 {
                it.strict(ty, &[ty; $count], |a, b| {
                    let ($a, $b) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
                    single($result)
                })
            } else {
                it.strict(ty, &[ty; $count], |a, b| {
                    let ($a, $b) = (f64::from_bits(a), f64::from_bits(b));
                    f64::to_bits($result)
                })
            }
        };
    }
    match (name, native) {
        ("add", true) => native!(2, |a, b| a + b),
        ("sub", true) => native!(2, |a, b| a - b),
        ("mul", true) => native!(2, |a, b| a * b),
        ("div", true) => native!(2, |a, b| a / b),
        ("rcp", true) => native!(1, |a, _b| 1.0 / a),
        ("sqrt", true) => native!(1, |a, _b| a.sqrt()),
        ("fma" | "mad", true) => it.general(ty, &[ty; 3], move |[a, b, c, _]| {
            let (narrow, wide) = (|x: Value| f32::from_bits(x.bits as u32), |x: Value| f64::from_bits(x.bits));
            let bits = match format.0 {
                32 => single(narrow(a).mul_add(narrow(b), narrow(c))),
                _ => wide(a).mul_add(wide(b), wide(c)).to_bits(),
            };
            Value::derived(bits, a.undefined | b.undefined | c.undefined, Width::FULL)
        }),
        ("add", _) => lanes(it, ty, mode, 2, move |[a, b, _]| format.add(a, b, rounding)),
        ("sub", _) => lanes(it, ty, mode, 2, move |[a, b, _]| format.add(a, -b, rounding)),
        ("mul", _) => lanes(it, ty, mode, 2, move |[a, b, _]| format.multiply(a, b, rounding)),
        ("div", _) => lanes(it, ty, mode, 2, move |[a, b, _]| format.divide(a, b, rounding)),
        ("rcp", _) => lanes(it, ty, mode, 1, move |[a, ..]| format.divide(1.0, a, rounding)),
        ("sqrt", _) => lanes(it, ty, mode, 1, move |[a, ..]| format.square_root(a, rounding)),
        ("fma" | "mad", _) => lanes(it, ty, mode, 3, move |[a, b, c]| format.fused(a, b, c, rounding)),
        _ => Err(format!("`{name}` without `.approx`")),
    }
}

/// The bits of a result. Single precision has only one NaN.
#[inline(always)]
fn single(x: f32) -> u64 {
    if x.is_nan() { Format(32).nan() } else { x.to_bits().into() }
}

fn approximate(it: &mut Instruction<'_, '_, '_>) -> Result {
    let (types, function): (_, fn(f64, f64) -> f64) = match it.name {
        // It multiplies by the reciprocal, which above this bound is flushed.
        "div" => ("f32", |a, b| if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b }),
        "rcp" => ("f32 f64", |a, _| 1.0 / a),
        "sqrt" => ("f32", |a, _| a.sqrt()),
        "rsqrt" => ("f32 f64", |a, _| 1.0 / a.sqrt()),
        "sin" => ("f32", |a, _| a.sin()),
        "cos" => ("f32", |a, _| a.cos()),
        "lg2" => ("f32", |a, _| a.log2()),
        "ex2" => ("f16 f16x2 f32", |a, _| a.exp2()),
        "tanh" => ("f16 f16x2 f32", |a, _| a.tanh()),
        name => return Err(format!("`{name}` with `.approx`")),
    };
    let ty = it.ty(types)?;
    if ty.bits == 64 && it.take("ftz") {
        // This form reads and writes only the upper word.
        let upper = |bits: u64| Format(64).flush(bits) & !0 << 32;
        return it.strict(ty, &[ty], move |a, _| {
            let result = function(f64::from_bits(upper(a)), 0.0);
            if result.is_nan() || f64::from_bits(a).is_nan() { 0x7fff_ffff << 32 } else { upper(result.to_bits()) }
        });
    }
    if ty.bits == 64 && it.name == "rcp" {
        return Err("`rcp.approx.f64` without `.ftz`".into());
    }
    let (mode, count) = (Mode::take(it, ty), if it.name == "div" { 2 } else { 1 });
    lanes(it, ty, mode, count, move |[a, b, _]| mode.format.round(function(a, b), Rounding::Nearest))
}

/// `abs`, `neg`, `copysign`, `min` and `max`.
pub fn sign_or_extreme(it: &mut Instruction<'_, '_, '_>) -> Result {
    let ty = it.ty(if matches!(it.name, "abs" | "neg") { "f16 f16x2 f32 f64" } else { "f32 f64" })?;
    if it.name == "copysign" {
        let sign = Format(ty.bits).sign();
        return it.binary(ty, &[ty, ty], move |a, b| a.rearrange(|a| a & sign).or(b.rearrange(|b| b & !sign)));
    }
    let mode = Mode::take(it, ty);
    let exact = move |x| mode.format.round(x, Rounding::Nearest);
    match it.name {
        "neg" | "abs" => {
            let negate = it.name == "neg";
            let function = move |a: f64| {
                exact(if a.is_nan() {
                    a
                } else if negate {
                    -a
                } else {
                    a.abs()
                })
            };
            if ty.kind == Kind::Halves {
                lanes(it, ty, mode, 1, move |[a, ..]| function(a))
            } else {
                it.strict(ty, &[ty], move |a, _| function(mode.input(a)))
            }
        }
        name => {
            let least = name == "min";
            it.strict(ty, &[ty, ty], move |a, b| {
                let (a, b) = (mode.input(a), mode.input(b));
                // A NaN loses to a number, and -0 is less than +0.
                exact(if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt() == least) { a } else { b })
            })
        }
    }
}
