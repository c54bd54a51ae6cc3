//! A region's panic reads like that of the plain loop: the same message and place, and the iteration besides.

use offload::offload;
use std::cell::RefCell;
use std::panic;
use std::sync::Once;

const FAILING: usize = 37;

#[offload]
fn region(body: &(impl Fn(usize) + Sync)) {
    let failing = FAILING;
    #[target]
    for i in 0..64 {
        if i == failing {
            body(i);
        }
    }
}

/// The message and the place of the panic of `action`.
fn caught(action: impl FnOnce()) -> (String, String) {
    thread_local!(static PLACE: RefCell<String> = const { RefCell::new(String::new()) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PLACE.set(info.location().unwrap().to_string());
            previous(info);
        }));
    });
    (crate::panic_of(action), PLACE.take())
}

#[track_caller]
fn reads_as_on_the_host(body: impl Fn(usize) + Sync) {
    let (message, place) = caught(|| body(FAILING));
    let (found, _) = caught(|| region(&body));
    assert!(found.starts_with(&format!("{message}\n")), "expected {message:?} in {found:?}");
    assert!(found.contains(&place) && found.contains(&format!("i = {FAILING}")), "expected {place} in {found:?}");
}

#[test]
fn literals() {
    reads_as_on_the_host(|_| panic!("plain {{text}}"));
    reads_as_on_the_host(|_| unreachable!());
    reads_as_on_the_host(|i| assert!(i < 3));
    reads_as_on_the_host(|i| todo!("case {i}"));
}

#[test]
fn numbers_with_their_specs() {
    let (small, wide, real, single) = (-3i8, u128::MAX - 1, -1234.5678f64, 0.1f32);
    reads_as_on_the_host(|i| {
        panic!("{i} {small} {wide} {real} {single} {} {:?}", i > 3, (b'a' + i as u8 % 26) as char)
    });
    reads_as_on_the_host(|i| panic!("{i:é^7}|{small:+05}|{small:#x}|{wide:#X}|{i:#010b}|{i:o}|{i:e}|{i:<4x?}|{{"));
    reads_as_on_the_host(|i| {
        panic!("{real:10.2}|{real:E}|{single:?}|{real:>w$.p$}|{0:.1$e}", real, 2, w = i, p = i % 5)
    });
}

#[test]
fn text() {
    let (names, owned) = (["zero", "\"größe\"\n"], String::from("owned"));
    reads_as_on_the_host(|i| panic!("{}", names[i % 2]));
    reads_as_on_the_host(|i| panic!("{0:?} {0:>12.3} {owned} {1}", names[i % 2], &&i));
    reads_as_on_the_host(|i| panic!("{owned:?} {i} {}", i > 3));
    reads_as_on_the_host(|i| _ = names.get(i).expect(&owned));
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Point {
    x: f32,
    tag: (u8, bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Empty,
    Dot(Point),
    Named { name: &'static str, sides: Option<u16> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sign {
    Minus = -1,
    Plus = 1,
}

#[test]
fn derived_debug() {
    let point = Point { x: 1.5, tag: (2, true) };
    for shape in [Shape::Empty, Shape::Dot(point), Shape::Named { name: "box", sides: Some(4) }] {
        reads_as_on_the_host(|i| panic!("{shape:?} {shape:#.2?} {:?}", (i, [Sign::Minus, Sign::Plus], (), (i,))));
    }
    let values = vec![1.0, 2.5];
    reads_as_on_the_host(|i| panic!("{values:?} {:?} {:?} {:?}", values.get(i % 2), values.get(i), 1..i));
}

#[test]
fn assertions_and_unwrapping() {
    let point = Point { x: 1.5, tag: (2, true) };
    reads_as_on_the_host(|i| assert_eq!(i, 4));
    reads_as_on_the_host(|i| assert_ne!(i as f32, 37.0, "at {i}"));
    reads_as_on_the_host(|i| assert_eq!(Point { x: i as f32, ..point }, point, "moved"));
    reads_as_on_the_host(|i| _ = 3usize.checked_sub(i).unwrap());
    reads_as_on_the_host(|i| _ = 3usize.checked_sub(i).expect("too far"));
    reads_as_on_the_host(|i| _ = u8::try_from(i * 100).unwrap());
    reads_as_on_the_host(|i| if i > 3 { Err(Shape::Dot(point)) } else { Ok(()) }.expect("a shape"));
}

#[test]
fn indices_and_arithmetic() {
    let (values, text) = (vec![1, 2, 3], "ß".repeat(30));
    reads_as_on_the_host(|i| _ = std::hint::black_box(values[i]));
    for (start, end) in [(4, 5), (1, 9), (2, 1)] {
        reads_as_on_the_host(|_| _ = &values[start..end]);
        reads_as_on_the_host(|_| _ = &text[start * 14..end * 7 + 2 - start / 4]);
    }
    for (start, end) in [(1, 4), (2, 5), (61, 62)] {
        reads_as_on_the_host(|_| _ = &text[start..end]);
    }
    reads_as_on_the_host(|i| _ = &values[..=i - 34]);
    reads_as_on_the_host(|i| [0; 2][..i % 2].copy_from_slice(&values));
    reads_as_on_the_host(|i| _ = 1 / (i - FAILING));
    reads_as_on_the_host(|i| _ = i32::MIN % (36 - i as i32));
    reads_as_on_the_host(|i| _ = (i as f64).clamp(i as f64, 1.0));
    if cfg!(debug_assertions) {
        reads_as_on_the_host(|i| _ = i as u8 * 100);
    }
}

#[track_caller]
#[inline(never)]
fn descend(depth: usize, limit: usize) -> usize {
    assert!(depth < limit, "{depth} is too deep");
    if depth == 0 { 0 } else { 1 + descend(depth - 1, limit) * descend(depth / 2, limit) }
}

#[test]
fn callers_of_functions_that_stay_apart() {
    for limit in [2, 5] {
        reads_as_on_the_host(|i| {
            descend(i - 34, limit);
            descend(i, limit);
        });
    }
}

struct Secret(usize);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Secret").field(&(self.0 + 1)).finish()
    }
}

#[test]
fn what_cannot_be_shown_appears_as_its_type() {
    let (found, _) = caught(|| region(&|i| panic!("{:?} at {i}", Some(Secret(i)))));
    let expected = if offload::gpu_count() > 0 { "Some(<Secret>) at 37" } else { "Some(Secret(38)) at 37" };
    assert!(found.starts_with(expected), "{found}");
}

/// What the builder has made of these panics, which needs no GPU.
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod embedded {
    use offload::__private::kernels::contract::environment::FaultRecord;
    use offload::__private::kernels::contract::kernel::Kernel;
    use offload::__private::kernels::contract::panic_site::PanicSite;

    /// The kernel and the site whose message is `expected` when it has recorded these words.
    #[track_caller]
    fn site(words: &[u64], expected: &str) -> (&'static Kernel, &'static PanicSite) {
        let mut record = [0; FaultRecord::CAPACITY];
        record.chunks_mut(8).zip(words).for_each(|(place, word)| place.copy_from_slice(&word.to_le_bytes()));
        let kernels = offload::__private::embedded_kernels()
            .filter(|kernel| kernel.panics.iter().any(|site| site.file == file!()));
        let mut sites = kernels.flat_map(|kernel| kernel.panics.iter().map(move |site| (kernel, site)));
        let found = sites.find(|(_, site)| site.message(&record).to_string() == expected);
        found.unwrap_or_else(|| panic!("no site says {expected:?}"))
    }

    #[test]
    fn the_host_formats_what_the_kernel_records() {
        let float = |value: f32| u64::from(value.to_bits());
        let (i, small, real) = (37usize, -3i8, -1234.5678f64);
        let (wide, byte, bits) = (1u128 << 64 | 2, 253, real.to_bits());
        let specs = format!("{i:é^7}|{small:+05}|{small:#x}|{wide:#X}|{i:#010b}|{i:o}|{i:e}|{i:<4x?}|{{");
        let counts = format!("{real:10.2}|{real:E}|0.5|{real:>12.1}|{real:.2e}");
        let moved = "assertion `left == right` failed: moved\n  left: Point { x: 37.0, tag: (2, true) }\n \
                     right: Point { x: 1.5, tag: (3, false) }";
        // Rust's releases word these differently.
        let inside_a_letter = crate::panic_of(|| &"ßß"[std::hint::black_box(1)..4]);
        let too_large = crate::panic_of(|| u8::try_from(i * 100).unwrap());
        let expectations: [(&[u64], &str); 10] = [
            (&[], "plain {text}"),
            (&[], &too_large),
            (&[37, byte, byte, 2, 1, 37, 37, 37, 37], &specs),
            (&[bits, bits, float(0.5), bits, 12, 1, bits], &counts),
            (&[37], "assertion `left == right` failed\n  left: 37\n right: 4"),
            (&[float(37.0), 2, 1, float(1.5), 3, 0], moved),
            (&[37], "Some(<Secret>) at 37"),
            (&[2, 1, 3], "slice index starts at 2 but ends at 1"),
            (&[1, 4, 4, 0x9fc3_9fc3], &inside_a_letter),
            (&[37, 1, 5, u64::from_le_bytes(*b"owned\0\0\0")], "\"owned\" 37 true"),
        ];
        for (words, expected) in expectations {
            let (kernel, _) = site(words, expected);
            let ptx = kernel.code.ptx.to_str().unwrap();
            assert!(!ptx.contains(".func") && !ptx.contains(".local"), "{expected:?} has a call or a stack:\n{ptx}");
        }
    }

    #[test]
    fn a_function_that_stays_apart_has_a_site_for_each_caller() {
        let (kernel, one) = site(&[9], "9 is too deep");
        let source: Vec<_> = include_str!("panic_messages.rs").lines().collect();
        let alike = kernel.panics.iter().filter(|site| format!("{:?}", site.pieces) == format!("{:?}", one.pieces));
        let places: Vec<_> = alike.map(|site| &source[site.line as usize - 1][site.column as usize - 1..]).collect();
        assert!(places.contains(&"descend(i - 34, limit);") && places.contains(&"descend(i, limit);"), "{places:?}");
    }
}

#[offload(crate = ::offload)]
#[test]
fn a_block_or_a_sort_raises_its_panic_at_its_own_line() {
    let (mut values, none, first) = ([2, 1], 0, line!());
    let (_, of_block) = caught(|| {
        #[target(num_teams(none))]
        {
            values[0] = 3;
        }
    });
    let (_, of_sort) = caught(|| {
        #[target(num_teams(none))]
        values.sort();
    });
    for (place, line) in [(of_block, first + 3), (of_sort, first + 9)] {
        assert!(place.starts_with(&format!("{}:{line}:", file!())), "{place}");
    }
}
