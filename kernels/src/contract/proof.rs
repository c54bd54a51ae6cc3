//! A test, on the host and before a launch, that none of the checks which some code lacks could fail in it.
//!
//! The builder writes it as it writes a precheck, with the whole grid in the place of a loop.

use super::geometry::Extent;

/// One number of 64 bits. An operand is the place of an earlier step. The proof holds if the last is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// This number.
    Constant(u64),
    /// The trip count of a loop, as in [`Extent`].
    Count(u8),
    /// An unsigned integer of so many bytes, at this offset in the inline bytes. They are always initialised.
    Captured(u16, u8),
    /// An operation on two steps.
    Binary(Operator, u16, u16),
    /// The second if the first is not 0, and otherwise the third.
    Select(u16, u16, u16),
}

/// These are unsigned, and wrap. A quotient or remainder by 0, which a kernel never uses, is 0.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Equal,
    Less,
}

impl Operator {
    /// A comparison gives 0 or 1.
    #[inline]
    pub fn apply(self, left: u64, right: u64) -> u64 {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.wrapping_mul(right),
            Self::Div => left.checked_div(right).unwrap_or(0),
            Self::Rem => left.checked_rem(right).unwrap_or(0),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Shl => left.wrapping_shl(right as u32),
            Self::Shr => left.wrapping_shr(right as u32),
            Self::Equal => (left == right).into(),
            Self::Less => (left < right).into(),
        }
    }
}

impl Step {
    /// Its value, given those of the steps before it. `captured` reads the inline bytes.
    #[inline]
    pub fn value(self, earlier: &[u64], extent: Extent, captured: impl Fn(usize, usize) -> u64) -> u64 {
        let at = |place: u16| earlier[usize::from(place)];
        match self {
            Self::Constant(value) => value,
            Self::Count(axis) => extent.0[usize::from(axis)] as u64,
            Self::Captured(offset, bytes) => captured(offset.into(), bytes.into()),
            Self::Binary(operator, left, right) => operator.apply(at(left), at(right)),
            Self::Select(condition, then, otherwise) => at(if at(condition) != 0 { then } else { otherwise }),
        }
    }
}
