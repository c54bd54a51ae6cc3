//! Whatever a region reads is copied deeply, with nothing declared.

use offload::offload;
use std::collections::HashMap;
use std::sync::Arc;

#[offload]
fn count_letter(letter: char, lines: &[Vec<String>], counts: &mut [usize]) {
    #[target]
    for i in 0..lines.len() {
        counts[i] = lines[i].iter().map(|word| word.chars().filter(|&c| c == letter).count()).sum();
    }
}

// The fault: a pointer three levels down is left pointing at the host, or an empty vector is followed.
#[test]
fn jagged_vectors_of_strings() {
    let mut lines: Vec<Vec<String>> = (0..200).map(|i| (0..i % 5).map(|k| "aßb".repeat(k)).collect()).collect();
    let mut counts = vec![9; 200];
    count_letter('ß', &lines, &mut counts);
    assert_eq!(counts, [0, 0, 1, 3, 6].repeat(40));
    lines[199][0].push_str("ßß");
    count_letter('ß', &lines, &mut counts);
    assert_eq!(counts[198..], [3, 8]);
}

enum Formula {
    X,
    Number(i64),
    Negated(Box<Formula>),
    Product(Box<Formula>, Box<Formula>),
    Sum(Vec<Formula>),
}

impl Formula {
    fn at(&self, x: i64) -> i64 {
        match self {
            Self::X => x,
            Self::Number(value) => *value,
            Self::Negated(inner) => -inner.at(x),
            Self::Product(left, right) => left.at(x) * right.at(x),
            Self::Sum(terms) => terms.iter().map(|term| term.at(x)).sum(),
        }
    }
}

#[offload]
fn tabulate(formula: &Formula, y: &mut [i64]) {
    #[target]
    for i in 0..y.len() {
        y[i] = formula.at(i as i64);
    }
}

// The fault: a copy follows the pointers of a variant that is not the live one, or stops at a recursive type.
#[test]
fn recursive_enum_tree() {
    use Formula::{Negated, Number, Product, Sum, X};
    let square = Product(Box::new(X), Box::new(Sum(vec![X, Number(3)])));
    let formula = Sum(vec![square, Negated(Box::new(X)), Sum(Vec::new()), Number(-7)]);
    let mut y = vec![0; 500];
    tabulate(&formula, &mut y);
    assert_eq!(y, (0..500).map(|x| x * x + 2 * x - 7).collect::<Vec<_>>());
}

struct Palette {
    base: u32,
    shades: Arc<[u32]>,
}

#[offload]
fn paint(palettes: &[Arc<Palette>], out: &mut [u32]) {
    #[target]
    for i in 0..out.len() {
        out[i] = palettes[i].base + palettes[i].shades[i % 3];
    }
}

// The fault: an `Arc`'s data is read at its counts' offset, or the copy changes a count.
#[test]
fn arcs_with_many_owners() {
    let shades: Arc<[u32]> = Arc::from([1, 2, 3]);
    let two = [100, 200].map(|base| Arc::new(Palette { base, shades: shades.clone() }));
    let palettes: Vec<Arc<Palette>> = (0..600).map(|i| two[i % 2].clone()).collect();
    let mut out = vec![0; 600];
    paint(&palettes, &mut out);
    assert_eq!(out, [101, 202, 103, 201, 102, 203].repeat(100));
    assert_eq!((Arc::strong_count(&two[0]), Arc::strong_count(&shades)), (301, 3));
}

#[offload]
fn generate<T: Copy + Send + Sync>(value_at: impl Fn(usize) -> T + Sync, out: &mut [T]) {
    #[target]
    for i in 0..out.len() {
        out[i] = value_at(i);
    }
}

// The fault: a closure is copied as plain bytes, so what it borrows or owns stays on the host.
#[test]
fn closures_that_borrow_and_own() {
    let (squares, offset): (Vec<u64>, u64) = ((0..300).map(|i| i * i).collect(), 5);
    let shifted = |i: usize| squares[i] + offset;
    let mut out = vec![0; 300];
    generate(|i| 2 * shifted(299 - i), &mut out);
    assert_eq!(out, (0..300).rev().map(|i| 2 * (i * i + 5)).collect::<Vec<_>>());

    let text = String::from("abc");
    let mut bytes = vec![0; 300];
    generate(move |i| text.as_bytes()[i % 3], &mut bytes);
    assert_eq!(bytes, b"abc".repeat(100));
}

struct Catalogue {
    by_name: HashMap<String, usize>,
    prices: Vec<u32>,
    tax: u32,
}

#[offload]
impl Catalogue {
    fn gross(&self, item: usize) -> u32 {
        self.prices[item] + self.tax
    }

    fn bill(&self, items: &[usize]) -> u32 {
        let mut total = 0;
        #[target(reduction(+: total))]
        for &item in items.iter() {
            total += self.gross(item);
        }
        total
    }
}

// The fault: a field that cannot be copied is refused, or followed, though the kernel never uses it.
#[test]
fn unused_hash_map_field() {
    let by_name = HashMap::from([("tea".to_string(), 0), ("rye".to_string(), 1)]);
    let catalogue = Catalogue { by_name, prices: vec![30, 500], tax: 2 };
    let items = [catalogue.by_name["tea"], catalogue.by_name["rye"]].repeat(100);
    assert_eq!(catalogue.bill(&items), 53_400);
    assert_eq!(catalogue.by_name["rye"], 1);
}
