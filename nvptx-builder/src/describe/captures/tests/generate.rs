//! Seeded random types, each with a way to make a value and to list all that the value holds.

use std::fmt::Write;

const PLAIN: &[&str] = &[
    "u8",
    "u16",
    "u64",
    "i128",
    "f64",
    "bool",
    "char",
    "()",
    "std::num::NonZeroU128",
    "std::cmp::Ordering",
    "[u8; 3]",
    "[u32; 700]",
    "Aligned<u8>",
];

const POINTERS: &[&str] =
    &["String", "&'static str", "Box<str>", "Arc<str>", "Buffer<u32>", "&'static std::path::Path"];

/// Each `$` is another type.
const WRAPPERS: &[&str] = &[
    "Vec<$>",
    "Vec<$>",
    "Box<$>",
    "Arc<$>",
    "&'static $",
    "&'static $",
    "Box<[$]>",
    "Arc<[$]>",
    "&'static [$]",
    "Option<$>",
    "Option<$>",
    "Option<Option<$>>",
    "Result<$, $>",
    "Result<$, Infallible>",
    "($, $)",
    "[$; 0]",
    "[$; 2]",
    "Aligned<$>",
    "Box<Tail<$, [$]>>",
    "Arc<Tail<$, Tail<u8, [$]>>>",
    "Twice<$>",
];

struct Generator {
    state: u64,
    /// How many types have been declared.
    declared: usize,
}

/// The source of the types `T0`, `T1` and so on.
pub fn declarations(seed: u64, count: usize) -> String {
    let mut generator = Generator { state: seed, declared: 0 };
    let mut source = String::new();
    for index in 0..count {
        generator.declared = index;
        let name = format!("T{index}");
        let declaration =
            if generator.below(5) < 2 { generator.structure(&name) } else { generator.enumeration(&name) };
        writeln!(source, "{declaration}").unwrap();
    }
    source
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn ty(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 4 } else { 9 }) {
            0 | 1 => self.pick(PLAIN).into(),
            2 => self.pick(POINTERS).into(),
            3 if self.declared > 0 => format!("T{}", self.below(self.declared)),
            3 => "[Box<u8>; 70]".into(),
            _ => {
                let wrapper = self.pick(WRAPPERS);
                wrapper.chars().map(|c| if c == '$' { self.ty(depth - 1) } else { c.into() }).collect()
            }
        }
    }

    fn fields(&mut self, name: &str, least: usize) -> String {
        let each = (0..least + self.below(4)).map(|index| match self.below(12) {
            0 => format!("f{index}: Option<Box<{name}>>"),
            1 => format!("f{index}: Vec<{name}>"),
            _ => format!("f{index}: {}", self.ty(2)),
        });
        each.collect::<Vec<_>>().join(", ")
    }

    fn structure(&mut self, name: &str) -> String {
        let repr = self.pick(&["Rust", "Rust", "C", "align(32)"]);
        format!("structure! {{ #[repr({repr})] {name} {{ {} }} }}", self.fields(name, 1))
    }

    fn enumeration(&mut self, name: &str) -> String {
        let repr = self.pick(&["Rust", "Rust", "Rust", "Rust", "u8", "i16", "u128", "C"]);
        let absent = self.pick(&["", "Never(Infallible),"]);
        let count = 1 + self.below(4);
        // Mostly unit variants beside one with data, as those get a niche.
        let variants = (0..count).map(|index| match index == 0 || self.below(3) == 0 {
            true => format!("V{index} {{ {} }}", self.fields(name, 1)),
            false => format!("V{index} {{}}"),
        });
        let variants = variants.collect::<Vec<_>>().join(", ");
        format!("enumeration! {{ #[repr({repr})] {name} [{absent}] {variants} }}")
    }
}
