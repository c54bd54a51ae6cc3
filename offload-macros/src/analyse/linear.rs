//! The normal form of an index: *offset + factor × varying + …*, so that spelling makes no difference.

use std::collections::BTreeMap;

/// The largest `weight` of a normal form. Without a bound, each `let b = a * a` would square the size of the next.
/// An index of five dimensions with halos stays below it.
const MOST_WEIGHT: usize = 1024;
/// A tile of four loops has three.
const MOST_CUTS: usize = 6;

/// A sum of products of atoms, which are the same in every iteration. The keys are sorted lists of atoms' numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(pub BTreeMap<Vec<usize>, i128>);

impl Polynomial {
    pub fn constant(value: i128) -> Self {
        let mut this = Self::default();
        this.add_term(Vec::new(), value);
        this
    }

    pub fn atom(number: usize) -> Self {
        Self([(vec![number], 1)].into())
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    /// Whether it is 1 or -1.
    pub fn is_unit(&self) -> bool {
        matches!(self.as_constant(), Some(1 | -1))
    }

    /// Whether a term is subtracted, as far as the spelling tells.
    pub fn is_negative(&self) -> bool {
        self.0.iter().max_by_key(|(atoms, _)| atoms.len()).is_some_and(|(_, &coefficient)| coefficient < 0)
    }

    /// Whether each of its products has all the atoms of `divisor`, which is one product of some.
    fn has_atoms_of(&self, divisor: &Self) -> bool {
        let [wanted] = Vec::from_iter(divisor.0.keys())[..] else { return false };
        let count = |atoms: &[usize], atom| atoms.iter().filter(|&it| it == atom).count();
        let has_all = |atoms: &Vec<usize>| wanted.iter().all(|atom| count(atoms, atom) >= count(wanted, atom));
        !wanted.is_empty() && self.0.keys().all(has_all)
    }

    /// The number of its products and of their factors, if each has `more` factors besides its atoms.
    fn weight(&self, more: usize) -> usize {
        self.0.keys().map(|atoms| 1 + atoms.len() + more).sum()
    }

    fn add_term(&mut self, atoms: Vec<usize>, coefficient: i128) {
        let sum = self.0.remove(&atoms).unwrap_or(0).wrapping_add(coefficient);
        if sum != 0 {
            self.0.insert(atoms, sum);
        }
    }

    fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(atoms, coefficient)| self.add_term(atoms, coefficient));
    }

    fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for ((left, a), (right, b)) in self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right))) {
            let mut atoms = [&left[..], &right[..]].concat();
            atoms.sort_unstable();
            product.add_term(atoms, a.wrapping_mul(*b));
        }
        product
    }
}

/// The loops that a value follows from, as a bit for each of the collapsed ones.
pub type Loops = u8;

/// What changes between iterations, or inside one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Varying {
    /// A loop variable, by the number of its leaf.
    Counter(usize, Loops),
    /// A call that depends only on loop variables, by its number among the atoms.
    Call(usize, Loops),
    /// A variable of the body whose value cannot be followed, by its number.
    Local(usize),
    /// The variable of a plain loop over a range, by the number of its start in the `Evaluator`.
    Stepping(usize),
    /// Any other expression that is computed inside the iteration, by a number of its own.
    Computed(usize),
    Product(Box<Varying>, Box<Varying>),
}

impl Varying {
    fn degree(&self) -> usize {
        if let Self::Product(first, second) = self { first.degree() + second.degree() } else { 1 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Linear {
    pub offset: Polynomial,
    /// Each varying value, with its factor, which is not 0.
    pub terms: BTreeMap<Varying, Polynomial>,
    /// The value is a range, and this is its start.
    pub is_range: bool,
    /// Where it is spelt `(..) * n + ..`, the innermost product first.
    pub cuts: Vec<Cut>,
}

/// A product `(..) * pitch` in an index, whose first factor moves inside an iteration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cut {
    /// The whole product.
    pub high: Linear,
    pub pitch: Polynomial,
}

impl Linear {
    pub fn invariant(offset: Polynomial) -> Self {
        Self { offset, ..Self::default() }
    }

    pub fn varying(varying: Varying) -> Self {
        Self { terms: [(varying, Polynomial::constant(1))].into(), ..Self::default() }
    }

    fn add_term(&mut self, varying: Varying, factor: Polynomial) {
        let mut sum = self.terms.remove(&varying).unwrap_or_default();
        sum.add(factor);
        if !sum.0.is_empty() {
            self.terms.insert(varying, sum);
        }
    }

    fn weight(&self) -> usize {
        let terms = self.terms.iter().map(|(varying, factor)| factor.weight(varying.degree()));
        self.offset.weight(0) + terms.sum::<usize>()
    }

    /// The sum, unless it is too large to keep.
    pub fn checked_plus(self, other: Self) -> Option<Self> {
        Some(self.plus(other)).filter(|sum| sum.weight() <= MOST_WEIGHT)
    }

    /// The product, unless it may be too large to keep.
    pub fn checked_times(&self, other: &Self) -> Option<Self> {
        let mut product = (self.weight() * other.weight() <= MOST_WEIGHT).then(|| self.times(other))?;
        let (moving, factor) = if other.terms.is_empty() { (self, other) } else { (other, self) };
        if factor.terms.is_empty() && moving.inner_factors().next().is_some() {
            let scaled = |cut: &Cut| Cut { high: cut.high.times(factor), pitch: cut.pitch.times(&factor.offset) };
            let own = Cut { high: product.clone(), pitch: factor.offset.clone() };
            product.cuts = moving.cuts.iter().map(scaled).chain([own]).take(MOST_CUTS).collect();
        }
        Some(product)
    }

    /// Whether it has all the varying values of `part`.
    pub fn holds(&self, part: &Self) -> bool {
        part.terms.iter().all(|(varying, factor)| self.terms.get(varying) == Some(factor))
    }

    /// Its terms that lie above `cut`: the product, and any other whose factor has the pitch, as `b * m * n` has `n`.
    pub fn above(&self, cut: &Cut) -> Self {
        let mut others = self.without(&cut.high).terms;
        others.retain(|_, factor| factor.has_atoms_of(&cut.pitch));
        cut.high.clone().plus(Self { terms: others, ..Self::default() })
    }

    /// The difference, with no cuts.
    pub fn without(&self, part: &Self) -> Self {
        Self { cuts: Vec::new(), ..self.clone() }.plus(part.negated())
    }

    /// The same with the variable of each plain loop as that loop's start, if `start` gives one, plus the variable.
    pub fn with_starts(&self, start: &dyn Fn(usize) -> Option<Self>) -> Self {
        let cuts = self.cuts.iter().map(|cut| Cut { high: cut.high.with_starts(start), pitch: cut.pitch.clone() });
        let starts = self.terms.iter().filter_map(|(varying, factor)| match varying {
            Varying::Stepping(number) => Some(start(*number)?.times(&Self::invariant(factor.clone()))),
            _ => None,
        });
        starts.fold(Self { cuts: cuts.collect(), ..self.clone() }, Self::plus)
    }

    pub fn plus(mut self, other: Self) -> Self {
        self.offset.add(other.offset);
        other.terms.into_iter().for_each(|(varying, factor)| self.add_term(varying, factor));
        self.cuts.extend(other.cuts);
        self.cuts.truncate(MOST_CUTS);
        self
    }

    pub fn negated(&self) -> Self {
        self.times(&Self::invariant(Polynomial::constant(-1)))
    }

    fn times(&self, other: &Self) -> Self {
        let mut product = Self::invariant(self.offset.times(&other.offset));
        for (varying, factor) in &other.terms {
            product.add_term(varying.clone(), factor.times(&self.offset));
        }
        for (varying, factor) in &self.terms {
            product.add_term(varying.clone(), factor.times(&other.offset));
            for (second, its_factor) in &other.terms {
                let (low, high) = (varying.min(second).clone(), varying.max(second).clone());
                product.add_term(Varying::Product(low.into(), high.into()), factor.times(its_factor));
            }
        }
        product
    }

    /// Whether `varying` places the iteration's part: a loop variable does, and so does a call that follows from a
    /// loop whose variable has no term of its own.
    fn places(&self, varying: &Varying) -> bool {
        let own_loop = |term: &Varying| if let Varying::Counter(_, own) = term { *own } else { 0 };
        match varying {
            Varying::Counter(..) => true,
            Varying::Call(_, loops) => self.terms.keys().fold(*loops, |left, term| left & !own_loop(term)) != 0,
            _ => false,
        }
    }

    /// The terms that say where the iteration's part is.
    pub fn placing(&self) -> impl Iterator<Item = (&Varying, &Polynomial)> {
        self.terms.iter().filter(|(varying, _)| self.places(varying))
    }

    /// The loops that say where the iteration's part is.
    pub fn loops(&self) -> Loops {
        self.placing().fold(0, |loops, (varying, _)| match varying {
            Varying::Counter(_, own) | Varying::Call(_, own) => loops | own,
            _ => loops,
        })
    }

    /// The factors of the terms that move inside the part.
    pub fn inner_factors(&self) -> impl Iterator<Item = &Polynomial> {
        self.terms.iter().filter(|(varying, _)| !self.places(varying)).map(|(_, factor)| factor)
    }

    /// Whether it is one element that follows from the loop variables alone.
    pub fn is_fixed(&self) -> bool {
        !self.is_range && self.inner_factors().next().is_none()
    }
}
