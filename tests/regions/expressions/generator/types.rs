//! The types that an expression can have, and the values of each at which compilers tend to go wrong.

use super::Random;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Integer {
        signed: bool,
        bits: u32,
    },
    /// If it is `exact`, Rust defines all its bits. Otherwise it may be the NaN of a computation, with any sign.
    Float {
        bits: u32,
        exact: bool,
    },
    Bool,
}

impl Type {
    /// Most have the widths of a GPU's registers, since the assembler rewrites those the most.
    pub fn integer(random: &mut Random) -> Self {
        let bits = pick(random, &[8, 8, 8, 16, 16, 16, 16, 32, 32, 32, 32, 32, 32, 64, 64, 64, 128]);
        Self::Integer { signed: random.below(5) < 3, bits }
    }

    pub fn float(random: &mut Random) -> Self {
        Self::Float { bits: pick(random, &[32, 64]), exact: false }
    }

    pub fn any(random: &mut Random) -> Self {
        match random.below(20) {
            0 => Self::Bool,
            1 => Self::Float { bits: pick(random, &[32, 64]), exact: true },
            2..=4 => Self::float(random),
            _ => Self::integer(random),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Integer { bits, .. } | Self::Float { bits, .. } => bits,
            Self::Bool => 1,
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Integer { signed, bits } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
            Self::Float { bits, .. } => format!("f{bits}"),
            Self::Bool => "bool".into(),
        }
    }

    /// The bits of a value, in the low end of the result.
    pub fn value(self, random: &mut Random) -> u128 {
        match self {
            Self::Integer { bits, .. } => integer(bits, random) & (u128::MAX >> (128 - bits)),
            Self::Float { bits, .. } => float(bits, random).into(),
            Self::Bool => random.below(2) as u128,
        }
    }

    /// Source text for a value, which a method call may follow.
    pub fn literal(self, random: &mut Random) -> String {
        let (value, name) = (self.value(random), self.name());
        let text = match self {
            Self::Integer { signed: true, bits } => ((value << (128 - bits)) as i128 >> (128 - bits)).to_string(),
            Self::Integer { .. } => value.to_string(),
            Self::Float { bits: 32, .. } => format!("{:?}", f32::from_bits(value as u32)),
            Self::Float { .. } => format!("{:?}", f64::from_bits(value as u64)),
            Self::Bool => return (value == 1).to_string(),
        };
        match &*text {
            "NaN" => format!("{name}::NAN"),
            "inf" => format!("{name}::INFINITY"),
            "-inf" => format!("{name}::NEG_INFINITY"),
            _ if text.starts_with('-') => format!("({text}{name})"),
            _ => text + &name,
        }
    }
}

pub fn pick<T: Clone>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())].clone()
}

fn integer(bits: u32, random: &mut Random) -> u128 {
    let (sign, power) = (1u128 << (bits - 1), 1u128 << random.below(bits as usize));
    let narrower = 1u128 << pick(random, &[7, 8, 15, 16, 31, 32, 63, 64]);
    let (step, small) = (pick(random, &[0, 0, 1, u128::MAX]), random.below(70) as u128);
    match random.below(16) {
        0..=2 => step,
        3..=5 => sign.wrapping_add(step),
        6 => power.wrapping_add(step),
        7 => power.wrapping_neg(),
        8 => pick(random, &[narrower, narrower.wrapping_neg()]).wrapping_add(step),
        // It looks small once it is cut short.
        9 => (1 << (bits / 2)) + small % 16,
        10 => small % 9,
        11 => small,
        12 => small.wrapping_neg(),
        13 => (u128::from(random.bits()) << 64 | u128::from(random.bits())) >> (127 - random.below(bits as usize)),
        _ => u128::from(random.bits()) << 64 | u128::from(random.bits()),
    }
}

/// No NaN is a signalling one: what `min` and `max` make of those varies even among hosts.
fn float(bits: u32, random: &mut Random) -> u64 {
    let fraction = if bits == 32 { 23 } else { 52 };
    let encode = |value: f64| if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() };
    let (infinity, any) = (encode(f64::INFINITY), random.bits());
    let power = (1u128 << pick(random, &[0, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 127])) as f64;
    let magnitude = match random.below(12) {
        0 => 0,
        1 => pick(random, &[infinity, infinity - 1, 1, (1 << fraction) - 1, 1 << fraction]),
        2 => infinity | 1 << (fraction - 1) | pick(random, &[0, any % (1 << fraction)]),
        3..=4 => encode(power) + random.below(3) as u64 - 1,
        5..=6 => encode(random.below(12) as f64 / 2.0),
        7 => encode(0.5) - 1,
        8..=9 => encode(random.below(1 << 20) as f64 / 1000.0),
        _ => any % infinity,
    };
    magnitude | (random.below(2) as u64) << (bits - 1)
}
