//! Reads a *shape*, which says where a type's numbers are. `docs/record-format.md` defines its text.

use std::iter::Peekable;
use std::str::SplitAsciiWhitespace;

/// No real type nests arrays and enums so deeply.
const DEEPEST: usize = 200;

/// A part of a value, at an offset in it. `name` is how the user gets there, such as `.position.x`.
pub(super) struct Item<'a> {
    pub at: usize,
    pub name: &'a str,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Unsigned(usize),
    Signed(usize),
    Float(usize),
    /// Such as a union.
    Unknown,
    Array {
        count: usize,
        stride: usize,
        element: Vec<Item<'a>>,
    },
    /// The item's offset is the tag's. Those in the variants count from where the item's own does.
    Enum {
        tag_size: usize,
        variants: Vec<Variant<'a>>,
    },
}

pub(super) struct Variant<'a> {
    /// `None` stands for every tag that no other variant has.
    pub tag: Option<u128>,
    pub name: &'a str,
    pub items: Vec<Item<'a>>,
}

/// `None` unless `text` is a shape, all of whose items lie within `size` bytes.
pub(super) fn parse(text: &str, size: usize) -> Option<Vec<Item<'_>>> {
    let mut words = text.split_ascii_whitespace().peekable();
    items(&mut words, size, 0).filter(|_| words.next().is_none())
}

type Words<'a> = Peekable<SplitAsciiWhitespace<'a>>;

fn items<'a>(words: &mut Words<'a>, room: usize, depth: usize) -> Option<Vec<Item<'a>>> {
    let mut found = Vec::new();
    while let Some(word) = words.next_if(|word| !word.starts_with([']', '}', '='])) {
        let (head, name) = word.split_at(word.find('.').unwrap_or(word.len()));
        let (sign, rest) = head.split_at_checked(1).filter(|_| depth < DEEPEST)?;
        let (sizes, at) = rest.split_once('@')?;
        let (count, size) = if sign == "[" { sizes.split_once('*')? } else { ("1", sizes) };
        let [count, size, at] = [count.parse().ok()?, size.parse().ok()?, at.parse::<usize>().ok()?];
        at.checked_add(size.checked_mul(count)?).filter(|&end| end <= room)?;
        let kind = match (sign, size) {
            ("u", 1 | 2 | 4 | 8 | 16) => Kind::Unsigned(size),
            ("i", 1 | 2 | 4 | 8 | 16) => Kind::Signed(size),
            ("f", 4 | 8) => Kind::Float(size),
            ("?", _) => Kind::Unknown,
            ("[", 1..) => {
                let element = items(words, size, depth + 1)?;
                words.next_if_eq(&"]")?;
                Kind::Array { count, stride: size, element }
            }
            ("{", 1 | 2 | 4 | 8 | 16) => {
                let mut variants = Vec::new();
                while words.next_if_eq(&"}").is_none() {
                    let (tag, name) = words.next()?.strip_prefix('=')?.split_once('.')?;
                    let tag = if tag == "_" { None } else { Some(tag.parse().ok()?) };
                    variants.push(Variant { tag, name, items: items(words, room, depth + 1)? });
                }
                Kind::Enum { tag_size: size, variants }
            }
            _ => return None,
        };
        found.push(Item { at, name, kind });
    }
    Some(found)
}
