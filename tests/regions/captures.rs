//! Whatever a region reads is copied deeply, with nothing declared.

use offload::{Buffer, offload};
use std::collections::HashMap;
use std::convert::Infallible;
use std::num::NonZeroU128;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

#[offload]
fn tabulate(count: usize, value_at: &(impl Fn(usize) -> u64 + Sync)) -> Vec<u64> {
    let mut found = vec![u64::MAX; count];
    #[target]
    for i in 0..count {
        found[i] = value_at(i);
    }
    found
}

/// Runs `value_at` as a plain loop and as a region.
fn agree(count: usize, value_at: impl Fn(usize) -> u64 + Sync) {
    let expected: Vec<_> = (0..count).map(&value_at).collect();
    assert_eq!(tabulate(count, &value_at), expected);
}

fn digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(7, |digest, &byte| digest.wrapping_mul(31).wrapping_add(byte.into()))
}

#[test]
fn jagged_vectors_and_text() {
    let lines: Vec<Vec<String>> = (0..200).map(|i| (0..i % 5).map(|k| "aßb".repeat(k)).collect()).collect();
    let (title, boxed): (&str, Box<str>) = ("größe", "box".into());
    agree(200, |i| {
        let words = lines[i].iter().fold(0, |all, word| all ^ digest(word.as_bytes()));
        words ^ digest(title.as_bytes()) ^ digest(&boxed.as_bytes()[i % 3..])
    });
}

#[test]
fn slices_that_overlap_or_refer_to_each_other() {
    struct Node(u8, &'static [Node]);
    static RING: [Node; 3] = [Node(1, RING.split_at(1).1), Node(2, RING.split_at(2).0), Node(3, &RING)];
    let ring = &RING[..];
    agree(9, |i| (0..i).fold(&ring[i % 3], |node, k| &node.1[k % node.1.len()]).0.into());

    let bytes = Vec::from_iter(0..=255u8);
    let mut random = crate::random::Random(5);
    let mut slice = || &bytes[random.below(200)..][..random.below(12)];
    let slices = Vec::from_iter((0..60).map(|_| (slice(), slice().as_chunks::<3>().0)));
    agree(60, |i| digest(slices[i].0) ^ digest(slices[i].1.as_flattened()));
}

enum Niched {
    #[expect(dead_code, reason = "debug info gives it a tag that is `Flagged`'s data")]
    Absent(Infallible),
    Flagged(bool, [&'static u64; 1]),
    Empty,
}

#[repr(u128)]
enum Wide {
    Number(f64) = 1,
    List(Vec<u64>) = 1 << 64 | 1,
    Keyed(Option<(NonZeroU128, Box<u64>)>) = u128::MAX,
}

impl Wide {
    fn value(&self) -> u64 {
        match self {
            Self::Number(number) => *number as u64,
            Self::List(list) => list.iter().sum(),
            Self::Keyed(pair) => pair.as_ref().map_or(0, |(key, boxed)| u64::from(key.ilog2()) + **boxed),
        }
    }
}

#[test]
fn only_the_live_variant_is_followed() {
    let niched = [Niched::Flagged(false, [&3]), Niched::Empty, Niched::Flagged(true, [&5])];
    agree(30, |i| match niched[i % 3] {
        Niched::Flagged(flag, [value]) => u64::from(flag) + value,
        _ => 0,
    });
    let key = NonZeroU128::new(1 << 100).unwrap();
    let wide = vec![Wide::Number(2.5), Wide::List(vec![1, 2]), Wide::Keyed(None), Wide::Keyed(Some((key, 9.into())))];
    for one in &wide {
        agree(40, |i| 1000 * one.value() + wide[i % 4].value());
    }
}

enum Formula {
    X,
    Product(Box<Formula>, Box<Formula>),
    Sum(Vec<Formula>),
}

impl Formula {
    fn at(&self, x: u64) -> u64 {
        match self {
            Self::X => x,
            Self::Product(left, right) => left.at(x) * right.at(x),
            Self::Sum(terms) => terms.iter().map(|term| term.at(x)).sum(),
        }
    }
}

#[test]
fn recursive_types() {
    use Formula::{Product, Sum, X};
    let formula = Sum(vec![Product(X.into(), Sum(vec![X, X]).into()), Sum(Vec::new()), X]);
    agree(100, |i| formula.at(i as u64));
}

struct Record<T: ?Sized> {
    id: u8,
    rest: T,
}

#[test]
fn unsized_tails() {
    let boxed: Box<Record<[Vec<u64>]>> = Box::new(Record { id: 3, rest: [vec![1], vec![], vec![2, 3]] });
    let counted: Arc<Record<Record<[u16]>>> = Arc::new(Record { id: 4, rest: Record { id: 5, rest: [6, 7, 8] } });
    agree(30, |i| {
        let inner = &counted.rest;
        u64::from(boxed.id + counted.id * inner.id) + boxed.rest[i % 3].iter().sum::<u64>() * inner.rest[i % 3] as u64
    });
}

#[test]
fn counted_slices_and_text() {
    let numbers: Arc<[u32]> = (0..50).map(|k| k * k).collect();
    let (text, rows): (Arc<str>, Arc<[Vec<u8>]>) = ("größe".into(), [vec![1, 2], vec![], vec![3]].into());
    let (path, name) = (std::path::Path::new("/a/b"), c"name");
    agree(50, |i| u64::from(numbers[i]) + digest(text.as_bytes()) + digest(&rows[i % 3]));
    agree(4, |i| u64::from(path.as_os_str().as_encoded_bytes()[i]) << 8 | u64::from(name.to_bytes()[i]));
}

#[offload]
fn add_four(a: &[u16], b: &[u16], c: &[u16], d: &[u16], sums: &mut [u16]) {
    #[target]
    for ((((a, b), c), d), sum) in a.iter().zip(b.iter().rev()).zip(c.iter()).zip(d.iter()).zip(sums.iter_mut()) {
        *sum = a + b + c + d;
    }
}

// rustc leaves out of its debug info the fields of a type that it finds inside itself with a larger argument.
#[test]
fn a_zip_inside_zips_keeps_its_pointers() {
    let mut sums = [0; 2];
    add_four(&[1, 2], &[10, 20], &[100, 200], &[1000, 2000], &mut sums);
    assert_eq!(sums, [1121, 2212]);
}

#[test]
fn shared_values_keep_their_identity() {
    let two = [Arc::new(100), Arc::new(200)];
    let many: Vec<Arc<u64>> = (0..600).map(|i| two[i % 2].clone()).collect();
    let first = two[0].clone();
    agree(600, |i| *many[i] + u64::from(Arc::ptr_eq(&many[i], &first)));
    assert_eq!(Arc::strong_count(&first), 302);
}

struct Ring(u64, &'static Ring);

#[test]
fn cycles() {
    static RING: [Ring; 3] = [Ring(1, &RING[1]), Ring(2, &RING[2]), Ring(3, &RING[0])];
    let start = std::hint::black_box(&RING[1]);
    agree(20, |i| (0..i).fold(start, |link, _| link.1).0);
}

struct Link(u64, Option<Box<Link>>);

#[test]
fn a_list_longer_than_the_stack_is_deep() {
    let mut list = (1..1_000_000).fold(Link(0, None), |rest, k| Link(k, Some(Box::new(rest))));
    agree(2, |i| std::iter::successors(Some(&list), |link| link.1.as_deref()).skip(i).map(|link| link.0).sum());
    while let Some(next) = list.1.take() {
        list = *next;
    }
}

#[derive(Clone)]
#[repr(align(512))]
struct Aligned(u64);

#[repr(C, packed)]
struct Packed<'a>(u8, &'a [u64], Option<&'a u64>);

#[test]
fn alignments() {
    let (byte, one, many) = (1u8, Aligned(2), vec![Aligned(3); 40]);
    let nested = vec![(vec![4u8], Box::new(Aligned(5))); 3];
    let packed = Packed(6, &[7, 8], Some(&9));
    let check = |value: &Aligned| value.0 + std::hint::black_box(&raw const *value).addr() as u64 % 512;
    agree(40, |i| {
        let Packed(small, slice, optional) = packed;
        let (bytes, boxed) = &nested[i % 3];
        u64::from(byte + bytes[0] + small)
            + check(&one)
            + check(&many[i]) * check(boxed)
            + slice[i % 2] * optional.unwrap()
    });
}

#[test]
fn empty_and_zero_sized_arrays() {
    let (empty, units, none): (Vec<String>, _, [Vec<u8>; 0]) = (Vec::new(), vec![(); usize::MAX], []);
    let slices: Vec<Option<&[u64]>> = vec![Some(&[]), None];
    agree(10, |i| {
        let letters = empty.iter().map(String::len).sum::<usize>() + none.iter().map(Vec::len).sum::<usize>();
        (letters + units[i..].len() + usize::from(slices[i % 2].is_some()) * i) as u64
    });
}

#[test]
fn more_than_the_parameters_hold() {
    let table: [u64; 1000] = std::array::from_fn(|k| k as u64 * 3);
    let rows: [Vec<u64>; 600] = std::array::from_fn(|k| vec![k as u64; k % 3 + 1]);
    let wide: [[Vec<u64>; 8]; 8] = std::array::from_fn(|j| std::array::from_fn(|k| vec![(j * k) as u64]));
    let (second, third) = (wide.clone(), wide.clone());
    agree(600, |i| wide[i % 8][i / 8 % 8][0] + second[1][i % 8][0] + third[i % 8][2][0]);
    agree(600, move |i| table[i] + rows[i].iter().sum::<u64>());
}

/// Only `prices`, `rates` and `discounts` can be copied.
struct Catalogue {
    by_name: HashMap<String, usize>,
    lookups: AtomicU32,
    log: Mutex<Vec<String>>,
    describe: Box<dyn Fn(usize) -> String + Sync>,
    prices: Vec<u64>,
    rates: [u64; 5],
    discounts: Option<Vec<u64>>,
}

impl Catalogue {
    fn gross(&self, item: usize) -> u64 {
        self.prices[item] * self.rates[item % 5] - self.discounts.as_ref().map_or(0, |discounts| discounts[item])
    }
}

#[test]
fn fields_that_cannot_be_copied_do_no_harm_unless_used() {
    let mut catalogue = Catalogue {
        by_name: HashMap::from([("tea".into(), 1)]),
        lookups: AtomicU32::new(4),
        log: Mutex::default(),
        describe: Box::new(|item| item.to_string()),
        prices: (10..60).collect(),
        rates: [1, 2, 3, 4, 5],
        discounts: None,
    };
    agree(50, |i| catalogue.gross(i));
    catalogue.discounts = Some(vec![2; 50]);
    agree(50, |i| catalogue.gross(i) + catalogue.by_name.len() as u64);
    assert_eq!((catalogue.lookups.load(Relaxed), (catalogue.describe)(7)), (4, "7".into()));
    assert!(catalogue.log.lock().unwrap().is_empty());
}

struct Level {
    values: Buffer<u64>,
    mask: Option<Buffer<u8>>,
}

impl Level {
    fn at(&self, i: usize) -> u64 {
        self.values[i] * self.mask.as_ref().map_or(1, |mask| mask[i].into())
    }
}

#[test]
fn buffers_at_any_depth() {
    let level = |k: u64| Level { values: Vec::from_iter(k..k + 20).into(), mask: (k == 1).then(|| vec![3; 20].into()) };
    let levels: Vec<Level> = (0..3).map(level).collect();
    for one in &levels {
        let value_at = |i: usize| 1000 * one.at(i) + levels[i % 3].at(i);
        assert_eq!(tabulate(20, &value_at), Vec::from_iter((0..20).map(value_at)));
    }
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
#[test]
fn untouched_arrays_are_not_copied_and_nothing_stays_on_the_stack() {
    let mut kernels = 0;
    for kernel in offload::__private::embedded_kernels() {
        let fields = kernel.captures.arrays.iter().filter(|array| array.used);
        let used: Vec<_> = fields.filter_map(|array| array.name.strip_prefix("value_at.catalogue.")).collect();
        if !used.is_empty() {
            assert_eq!(used, ["prices", "discounts"]);
            assert!(!kernel.code.ptx.to_str().unwrap().contains(".local"));
            kernels += 1;
        }
    }
    assert_eq!(kernels, 2);
}
