//! A register's contents, and how operations pass on the bits that nothing wrote.
//!
//! A result's bit is undefined if some choice of the operands' undefined bits could change it. The rules are exact
//! where compilers rely on that, as in masks, shifts and comparisons of a padded word, and cautious elsewhere.

use crate::memory::JUNK;

/// An integer's width, as the number of a `u64`'s bits that it leaves unused.
#[derive(Clone, Copy, Debug)]
pub struct Width(u8);

impl Width {
    pub const FULL: Self = Self(0);

    pub fn new(bits: u32) -> Self {
        Self(64 - bits as u8)
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        64 - u32::from(self.0)
    }

    #[inline(always)]
    pub fn mask(self) -> u64 {
        u64::MAX >> self.0
    }

    #[inline(always)]
    pub fn sign_extend(self, bits: u64) -> i64 {
        (bits << self.0) as i64 >> self.0
    }

    /// The number that these bits stand for.
    #[inline(always)]
    pub fn number(self, bits: u64, signed: bool) -> i128 {
        if signed { self.sign_extend(bits).into() } else { (bits & self.mask()).into() }
    }

    /// The nearest number that it can hold.
    pub fn saturate(self, number: i128, signed: bool) -> i128 {
        let max = i128::from(self.mask() >> u32::from(signed));
        number.clamp(if signed { -max - 1 } else { 0 }, max)
    }
}

/// Above the register's width, both fields are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    pub bits: u64,
    pub undefined: u64,
}

impl Value {
    #[inline(always)]
    pub const fn new(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }

    pub fn junk(width: Width) -> Self {
        Self { bits: u64::from_ne_bytes([JUNK; 8]), undefined: !0 }.truncate(width)
    }

    /// A result that is wholly undefined if any bit of `undefined` is set.
    #[inline(always)]
    pub fn derived(bits: u64, undefined: u64, width: Width) -> Self {
        Self { bits, undefined: if undefined == 0 { 0 } else { !0 } }.truncate(width)
    }

    /// Applies a function that only moves, copies and clears bits.
    #[inline(always)]
    pub fn rearrange(self, function: impl Fn(u64) -> u64) -> Self {
        Self { bits: function(self.bits), undefined: function(self.undefined) }
    }

    /// Makes it wholly undefined if any bit of `control` is set.
    #[inline(always)]
    pub fn steered_by(self, control: u64, width: Width) -> Self {
        Self { undefined: if control == 0 { self.undefined } else { width.mask() }, ..self }
    }

    #[inline(always)]
    pub fn truncate(self, width: Width) -> Self {
        self.rearrange(|bits| bits & width.mask())
    }

    /// Extends its low `width` to 64 bits.
    #[inline(always)]
    pub fn extend(self, width: Width, signed: bool) -> Self {
        if signed { self.rearrange(|bits| width.sign_extend(bits) as u64) } else { self.truncate(width) }
    }

    #[inline(always)]
    pub fn least(self) -> u64 {
        self.bits & !self.undefined
    }

    #[inline(always)]
    pub fn greatest(self) -> u64 {
        self.bits | self.undefined
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Self {
        let mut undefined = self.undefined | other.undefined;
        if undefined != 0 {
            std::hint::cold_path();
            undefined |= self.least().wrapping_add(other.least()) ^ self.greatest().wrapping_add(other.greatest());
        }
        Self { bits: self.bits.wrapping_add(other.bits), undefined }
    }

    #[inline(always)]
    pub fn subtract(self, other: Self) -> Self {
        let mut undefined = self.undefined | other.undefined;
        if undefined != 0 {
            std::hint::cold_path();
            undefined |= self.least().wrapping_sub(other.greatest()) ^ self.greatest().wrapping_sub(other.least());
        }
        Self { bits: self.bits.wrapping_sub(other.bits), undefined }
    }

    #[inline(always)]
    pub fn multiply(self, other: Self) -> Self {
        let undefined = if self.undefined | other.undefined == 0 { 0 } else { self.undefined_product(other) };
        Self { bits: self.bits.wrapping_mul(other.bits), undefined }
    }

    /// Compilers multiply to shift and to spread a field, so the product is followed as a sum of shifted copies.
    #[cold]
    fn undefined_product(self, other: Self) -> u64 {
        let copies = (0..64).filter(|bit| other.greatest() >> bit & 1 == 1).map(|bit| {
            let chosen = other.rearrange(|bits| (bits >> bit & 1).wrapping_neg());
            self.and(chosen).rearrange(|bits| bits << bit)
        });
        copies.fold(Self::new(0), Self::add).undefined
    }

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        let undefined = (self.undefined | other.undefined) & self.greatest() & other.greatest();
        Self { bits: self.bits & other.bits, undefined }
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        let undefined = (self.undefined | other.undefined) & !(self.least() | other.least());
        Self { bits: self.bits | other.bits, undefined }
    }

    #[inline(always)]
    pub fn xor(self, other: Self) -> Self {
        Self { bits: self.bits ^ other.bits, undefined: self.undefined | other.undefined }
    }

    /// Inverts the bits of `mask`.
    #[inline(always)]
    pub fn flip(self, mask: u64) -> Self {
        Self { bits: self.bits ^ mask, ..self }
    }

    #[inline(always)]
    pub fn equals(self, other: Self) -> Self {
        let difference = self.xor(other);
        let open = (difference.undefined != 0) & (difference.least() == 0);
        Self { bits: (difference.bits == 0).into(), undefined: open.into() }
    }

    /// Compares as unsigned numbers.
    #[inline(always)]
    pub fn less(self, other: Self) -> Self {
        let open = self.undefined | other.undefined != 0 && {
            std::hint::cold_path();
            (self.least() < other.greatest()) != (self.greatest() < other.least())
        };
        Self { bits: (self.bits < other.bits).into(), undefined: open.into() }
    }

    /// Chooses by this predicate.
    #[inline(always)]
    pub fn select(self, yes: Self, no: Self) -> Self {
        let mut chosen = if self.bits != 0 { yes } else { no };
        if self.undefined != 0 {
            std::hint::cold_path();
            chosen.undefined = yes.xor(no).greatest();
        }
        chosen
    }
}
