//! Compares two arrays number by number, so that padding and the unused bytes of an enum count for nothing.

mod shape;

use offload_kernels::contract::exceptions;
use shape::{Item, Kind};

/// The shape of a type that the builder has not described.
pub(crate) const UNKNOWN: &str = "?0@0";

/// Whether `text` is a shape that fits an element of this size.
pub(crate) fn is_shape(text: &str, size: usize) -> bool {
    shape::parse(text, size).is_some()
}

/// What is compared.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    /// What messages call it, such as "`y`".
    pub name: &'a str,
    pub shape: &'a str,
    /// An element's size.
    pub size: usize,
    /// The index of the first element, unless it is a single value.
    pub first: Option<usize>,
}

/// One number, or one enum's variant, that differs.
#[derive(Clone)]
pub(crate) struct Mismatch {
    /// Such as "`y[3].x`".
    pub place: String,
    pub values: [String; 2],
    /// It is infinite unless both are numbers.
    pub distance: f64,
}

impl Mismatch {
    /// One that has no distance.
    pub fn of(place: impl ToString, values: [impl ToString; 2]) -> Self {
        Self { place: place.to_string(), values: values.map(|value| value.to_string()), distance: f64::INFINITY }
    }

    /// `sides` say where each value is from.
    pub fn describe(&self, sides: [&str; 2]) -> String {
        format!("{} is {} {}, and {} {}", self.place, self.values[0], sides[0], self.values[1], sides[1])
    }
}

/// All that comparisons have found.
#[derive(Default)]
pub(crate) struct Differences {
    pub count: u64,
    pub first: Option<Mismatch>,
    pub largest: Option<Mismatch>,
    /// The subjects with bytes that differ, and that may or may not mean anything.
    pub unknown: Vec<String>,
}

impl Differences {
    /// Compares two arrays. Any two NaNs are equal, and so are 0.0 and -0.0.
    pub fn compare(&mut self, subject: Subject, both @ [one, other]: [&[u8]; 2]) {
        if one == other {
            return;
        }
        if one.len() != other.len() {
            let lengths = both.map(|bytes| bytes.len() / subject.size.max(1));
            return self.add(Mismatch::of(format_args!("the length of {}", subject.name), lengths));
        }
        let mut walk = Walk { differences: self, subject, path: Vec::new() };
        let Some(items) = shape::parse(subject.shape, subject.size).filter(|_| subject.size > 0) else {
            return walk.note_unknown();
        };
        let elements = one.chunks_exact(subject.size).zip(other.chunks_exact(subject.size)).enumerate();
        for (index, (one, other)) in elements.filter(|(_, (one, other))| one != other) {
            walk.path.clear();
            walk.path.extend(subject.first.map(|first| Step::Index(first.wrapping_add(index))));
            walk.items(&items, [one, other]);
        }
    }

    pub fn add(&mut self, mismatch: Mismatch) {
        self.add_with(mismatch.distance, || mismatch);
    }

    fn add_with(&mut self, distance: f64, describe: impl FnOnce() -> Mismatch) {
        self.count += 1;
        if self.largest.as_ref().is_none_or(|largest| distance > largest.distance) {
            let largest = self.largest.insert(describe());
            self.first.get_or_insert_with(|| largest.clone());
        }
    }
}

enum Step<'a> {
    Index(usize),
    Name(&'a str),
}

struct Walk<'a, 's> {
    differences: &'a mut Differences,
    subject: Subject<'s>,
    path: Vec<Step<'s>>,
}

impl<'s> Walk<'_, 's> {
    fn items(&mut self, items: &[Item<'s>], both: [&[u8]; 2]) {
        for Item { at, name, kind } in items {
            let bits = |size: usize| both.map(|bytes| unsigned(&bytes[*at..][..size]));
            self.path.push(Step::Name(name));
            match *kind {
                Kind::Unsigned(size) => self.numbers(bits(size), |a, b| a.abs_diff(b) as f64),
                Kind::Signed(size) => {
                    let extend = |bits: u128| (bits << (128 - 8 * size)).cast_signed() >> (128 - 8 * size);
                    self.numbers(bits(size).map(extend), |a, b| a.abs_diff(b) as f64);
                }
                Kind::Float(4) => self.numbers(bits(4).map(|it| f32::from_bits(it as u32)), between),
                Kind::Float(_) => self.numbers(bits(8).map(|it| f64::from_bits(it as u64)), between),
                Kind::Unknown => self.note_unknown(),
                Kind::Array { count, stride, ref element } => {
                    for index in 0..count {
                        self.path.push(Step::Index(index));
                        self.items(element, both.map(|bytes| &bytes[at + index * stride..]));
                        self.path.pop();
                    }
                }
                Kind::Enum { tag_size, ref variants } => {
                    let with = |tag| variants.iter().position(|variant| variant.tag == tag);
                    match bits(tag_size).map(|tag| with(Some(tag)).or_else(|| with(None))) {
                        [Some(one), Some(other)] if one == other => self.items(&variants[one].items, both),
                        // Such are the bytes between a view's elements.
                        [None, None] => {}
                        two => self.mismatch(f64::INFINITY, || {
                            two.map(|it| it.map_or("no variant".into(), |it| format!("`{}`", variants[it].name)))
                        }),
                    }
                }
            }
            self.path.pop();
        }
    }

    fn numbers<T: Copy + std::fmt::Debug>(&mut self, both @ [one, other]: [T; 2], distance: fn(T, T) -> f64) {
        let distance = distance(one, other);
        if distance > 0.0 {
            self.mismatch(distance, || both.map(|value| format!("{value:?}")));
        }
    }

    fn mismatch(&mut self, distance: f64, values: impl FnOnce() -> [String; 2]) {
        self.differences.add_with(distance, || {
            let step = |step: &Step| match step {
                Step::Index(index) => format!("[{index}]"),
                Step::Name(name) => (*name).into(),
            };
            let (name, path) = (self.subject.name, self.path.iter().map(step).collect::<String>());
            let place = match name.strip_suffix('`') {
                Some(open) => format!("{open}{path}`"),
                None if path.is_empty() => name.into(),
                None => format!("`{path}` of {name}"),
            };
            Mismatch { place, values: values(), distance }
        });
    }

    fn note_unknown(&mut self) {
        if !self.differences.unknown.iter().any(|name| name == self.subject.name) {
            self.differences.unknown.push(self.subject.name.into());
        }
    }
}

fn unsigned(bytes: &[u8]) -> u128 {
    let mut all = [0; 16];
    all[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(all)
}

fn between<T: Into<f64>>(one: T, other: T) -> f64 {
    let (one, other) = (one.into(), other.into());
    match (one.is_nan(), other.is_nan()) {
        (false, false) if one != other => (one - other).abs(),
        (true, false) | (false, true) => f64::INFINITY,
        _ => 0.0,
    }
}

/// A copy of bytes that may be padding, or not initialised.
///
/// # Safety
/// They are readable.
pub(crate) unsafe fn frozen(from: *const u8, bytes: usize) -> Vec<u8> {
    // SAFETY: the copy has room.
    filled(bytes, |to| unsafe { from.copy_to_nonoverlapping(to, bytes) }).0
}

/// Zeros that `fill` has been given to overwrite, perhaps with padding.
pub(crate) fn filled<R>(bytes: usize, fill: impl FnOnce(*mut u8) -> R) -> (Vec<u8>, R) {
    let mut copy = vec![0; bytes];
    let result = fill(copy.as_mut_ptr());
    // The optimiser must take it that this writes each byte, and so cannot know that any is undefined.
    std::hint::black_box(copy.as_mut_ptr());
    (copy, result)
}

/// Why a kernel with these `Kernel::exceptions` is not exact. It is empty if it is.
pub(crate) fn reasons(found: u32) -> String {
    let all = [
        (exceptions::FAST_MATH, "`fast_math`"),
        (exceptions::MATHS, "a function such as `sin`"),
        (exceptions::REDUCTION, "a reduction whose order may show"),
        (exceptions::ATOMICS, "atomics"),
        (exceptions::UNCHECKED, "`unsafe(shared(..))`"),
        (exceptions::UNSEEN, "an inner loop in a crate with no debug info"),
        (exceptions::FEATURES, "a test of the CPU's features"),
    ];
    all.into_iter().filter(|(bit, _)| found & bit != 0).map(|(_, reason)| reason).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(shape: &str, size: usize, one: &[u8], other: &[u8]) -> Differences {
        let mut differences = Differences::default();
        differences.compare(Subject { name: "`y`", shape, size, first: Some(10) }, [one, other]);
        differences
    }

    #[test]
    fn only_numbers_and_variants_count() {
        let shape = "[2*1@0.a i1@0 ] {1@2.b =0.None =_.Some u1@3.0 }";
        assert_eq!(compare(shape, 5, &[1, 2, 0, 7, 8], &[1, 2, 0, 9, 9]).count, 0);
        let found = compare(shape, 5, &[1, 2, 1, 7, 0, 0, 255, 2, 7, 0], &[1, 2, 2, 8, 0, 0, 4, 2, 7, 0]);
        assert_eq!(found.count, 2);
        assert_eq!(found.first.unwrap().describe(["here", "there"]), "`y[10].b.0` is 7 here, and 8 there");
        assert_eq!(found.largest.unwrap().describe(["here", "there"]), "`y[11].a[1]` is -1 here, and 4 there");
        assert_eq!(compare(shape, 5, &[0; 5], &[0, 0, 1, 0, 0]).first.unwrap().values, ["`None`", "`Some`"]);
    }

    #[test]
    fn nans_are_equal_to_each_other_alone() {
        let count = |one: f32, other: f32| compare("f4@0", 4, &one.to_le_bytes(), &other.to_le_bytes()).count;
        assert_eq!(
            [count(f32::NAN, -f32::NAN), count(0.0, -0.0), count(f32::NAN, 0.0), count(0.0, 1e-45)],
            [0, 0, 1, 1]
        );
    }

    #[test]
    fn a_bad_shape_compares_nothing_and_says_so() {
        let deep = "[1*2@0 ".repeat(100_000);
        for shape in ["u4@0", "u1@2", "[3*1@0 u1@0 ]", "[2*1@0 u1@1 ]", "[2*1@0", "{1@0 =0.A", "x1@0", "]", "é", &deep]
        {
            assert_eq!(compare(shape, 2, &[0, 0], &[1, 1]).unknown, ["`y`"]);
        }
    }
}
