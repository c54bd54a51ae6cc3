//! Addresses as polynomials, in which `(y + 1) * n + x` and `y * n + x + n` are the same.

use crate::llvm::{Instruction, Opcode, TypeKind, Value};
use std::collections::{BTreeMap, HashMap};

/// Larger ones are left as they are.
const TERMS: usize = 48;
const DEPTH: u32 = 32;

/// A value that is not taken apart, by its number in a [`Reader`].
pub type Atom = usize;

/// Each product of atoms, in order, with its factor. The arithmetic wraps at 64 bits, as an address's does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<Atom>, u64>);

impl Polynomial {
    pub fn constant(value: u64) -> Self {
        Self::sum([(Vec::new(), value)])
    }

    fn sum(terms: impl IntoIterator<Item = (Vec<Atom>, u64)>) -> Self {
        let mut all = BTreeMap::new();
        for (mut atoms, factor) in terms {
            atoms.sort_unstable();
            all.entry(atoms).and_modify(|sum: &mut u64| *sum = sum.wrapping_add(factor)).or_insert(factor);
        }
        all.retain(|_, factor| *factor != 0);
        Self(all)
    }

    /// `self + other * times`.
    pub fn plus(&self, other: &Self, times: u64) -> Self {
        let scaled = other.0.iter().map(|(atoms, factor)| (atoms.clone(), factor.wrapping_mul(times)));
        Self::sum(self.0.clone().into_iter().chain(scaled))
    }

    fn times(&self, other: &Self) -> Self {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        Self::sum(pairs.map(|(left, right)| ([&left.0[..], right.0].concat(), left.1.wrapping_mul(*right.1))))
    }

    /// What `atom` is multiplied by.
    pub fn factor_of(&self, atom: Atom) -> Self {
        Self::sum(self.0.iter().filter_map(|(atoms, &factor)| {
            let at = atoms.iter().position(|&other| other == atom)?;
            Some(([&atoms[..at], &atoms[at + 1..]].concat(), factor))
        }))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.0.keys().flatten().copied()
    }

    /// All but its constant term, and that term.
    pub fn split(mut self) -> (Self, u64) {
        let constant = self.0.remove(&Vec::new()).unwrap_or(0);
        (self, constant)
    }

    /// Its atoms and its factor, if it is one product.
    pub fn as_product(&self) -> Option<(&[Atom], u64)> {
        self.0.first_key_value().filter(|_| self.0.len() == 1).map(|(atoms, &factor)| (&atoms[..], factor))
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.0.values().next().map_or(0, |&value| value as i64))
    }
}

/// Reads pointers and 64-bit integers.
pub struct Reader<'c> {
    pub atoms: Vec<Value<'c>>,
    known: HashMap<Value<'c>, Polynomial>,
    /// For a guess, casts and narrow arithmetic count as exact, a counter as its first value, and a choice as its
    /// side that is no constant.
    guesses: bool,
}

impl<'c> Reader<'c> {
    /// Values with equal polynomials are equal, where both are computed from the same values of the atoms.
    pub fn exact() -> Self {
        Self { atoms: Vec::new(), known: HashMap::new(), guesses: false }
    }

    pub fn guessing() -> Self {
        Self { guesses: true, ..Self::exact() }
    }

    pub fn read(&mut self, value: Value<'c>) -> Polynomial {
        self.within(value, DEPTH)
    }

    fn within(&mut self, value: Value<'c>, depth: u32) -> Polynomial {
        if let Some(constant) = value.as_signed() {
            return Polynomial::constant(constant as u64);
        }
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let parts = value.as_instruction().zip(depth.checked_sub(1)).and_then(|(it, depth)| self.expand(it, depth));
        let is_small = |it: &Polynomial| it.0.len() <= TERMS && it.atoms().count() <= 4 * TERMS;
        let read = parts.filter(is_small).unwrap_or_else(|| {
            self.atoms.push(value);
            Polynomial::sum([(vec![self.atoms.len() - 1], 1)])
        });
        self.known.insert(value, read.clone());
        read
    }

    fn expand(&mut self, it: Instruction<'c>, depth: u32) -> Option<Polynomial> {
        let is_whole = |value: Value| matches!(value.ty().kind(), TypeKind::Integer(64) | TypeKind::Pointer);
        let guesses = self.guesses;
        (guesses || it.operands().into_iter().all(is_whole)).then_some(())?;
        let mut operand = |number| self.within(it.operand(number), depth);
        Some(match if it.is_disjoint_or() { Opcode::Add } else { it.opcode() } {
            Opcode::Add => operand(0).plus(&operand(1), 1),
            Opcode::Sub => operand(0).plus(&operand(1), u64::MAX),
            Opcode::Mul => operand(0).times(&operand(1)),
            Opcode::Shl => {
                operand(0).times(&Polynomial::constant(1u64.checked_shl(it.operand(1).as_integer()?.try_into().ok()?)?))
            }
            Opcode::Xor if it.operand(1).as_signed() == Some(-1) => {
                Polynomial::constant(u64::MAX).plus(&operand(0), u64::MAX)
            }
            Opcode::GetElementPtr => {
                let stride = it.stride()?;
                operand(0).plus(&operand(1), stride)
            }
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze if guesses => operand(0),
            Opcode::Phi if guesses => {
                let steps = |next: &Value| next.as_instruction().is_some_and(|_| next.operands().contains(&it.value()));
                let operands = it.operands();
                let own = operands.iter().position(steps).or(operands.iter().position(|side| side.is_constant()));
                operand(1 - own.filter(|_| operands.len() == 2)? as u32)
            }
            _ => return None,
        })
    }
}
