//! A hash of all the IR that a function reaches, taken from a printed module without debug info.
//!
//! It leaves out what an edit elsewhere changes: the numbers and made-up names by which definitions refer to each
//! other, and the contents of `Location`s. All else counts, so equal hashes mean equal code.

use crate::known::locations::Location;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

pub struct Fingerprint {
    pub hash: u64,
    /// The locations that were left out, in an order that the hash determines.
    pub locations: Vec<Location>,
}

/// A function, variable, type, attribute group or metadata node.
struct Definition<'a> {
    name: &'a str,
    text: &'a str,
    /// The hash of its text without its references, and those references.
    digest: OnceCell<(u64, Vec<usize>)>,
}

pub struct Definitions<'a> {
    all: Vec<Definition<'a>>,
    /// By name, with its sigil and any quotes.
    index: HashMap<&'a str, usize>,
    /// By name, without them.
    locations: HashMap<String, Location>,
}

impl<'a> Definitions<'a> {
    pub fn new(module: &'a str, locations: HashMap<String, Location>) -> Self {
        let (mut all, mut start, mut offset) = (Vec::new(), 0, 0);
        for line in module.split_inclusive('\n') {
            let end = offset + line.len();
            let mut define = |text: &'a str, name_at: usize| {
                all.push(Definition { name: &text[name_at..token_end(text, name_at)], text, digest: OnceCell::new() });
            };
            match line.as_bytes()[0] {
                b'@' | b'%' | b'!' => define(line, 0),
                b'a' if line.starts_with("attributes #") => define(line, "attributes ".len()),
                b'd' if line.starts_with("declare ") => define(line, line.find('@').unwrap_or(0)),
                b'd' if line.starts_with("define ") => start = offset,
                b'}' => define(&module[start..end], module[start..end].find('@').unwrap_or(0)),
                _ => {}
            }
            offset = end;
        }
        let index = all.iter().enumerate().map(|(number, definition)| (definition.name, number)).collect();
        Self { all, index, locations }
    }

    /// `None` if there is no such function.
    pub fn fingerprint(&self, function: &str) -> Option<Fingerprint> {
        let root =
            [format!("@{function}"), format!("@\"{function}\"")].iter().find_map(|name| self.index.get(&**name))?;
        let (mut order, mut ranks) = (vec![*root], vec![usize::MAX; self.all.len()]);
        let (mut hasher, mut locations, mut next) = (DefaultHasher::new(), Vec::new(), 0);
        ranks[*root] = 0;
        while let Some(definition) = order.get(next).map(|&number| &self.all[number]) {
            next += 1;
            let location =
                definition.name.strip_prefix('@').and_then(|name| self.locations.get(name.trim_matches('"')));
            if let Some(location) = location {
                locations.push(location.clone());
                hasher.write_u64(0);
                continue;
            }
            let (hash, references) = definition.digest.get_or_init(|| self.digest(definition));
            hasher.write_u64(*hash);
            for &reference in references {
                if ranks[reference] == usize::MAX {
                    ranks[reference] = order.len();
                    order.push(reference);
                }
                hasher.write_usize(ranks[reference]);
            }
        }
        Some(Fingerprint { hash: hasher.finish(), locations })
    }

    fn digest(&self, definition: &Definition<'a>) -> (u64, Vec<usize>) {
        let (text, bytes) = (definition.text, definition.text.as_bytes());
        let (mut kept, mut references, mut copied, mut at) = (String::new(), Vec::new(), 0, 0);
        while at < bytes.len() {
            let (start, sigil) = (at, bytes[at]);
            at = match sigil {
                b'"' | b'@' | b'#' | b'!' => token_end(text, at),
                // Only a type's name starts like this; those of values are far more common.
                b'%' if !matches!(bytes[at + 1], b'_' | b'0'..=b'9') => token_end(text, at),
                _ => at + 1,
            };
            if at - start > 1
                && sigil != b'"'
                && let Some(&reference) = self.index.get(&text[start..at])
            {
                // A value may have the name of a type, so such names stay.
                kept.push_str(&text[copied..if sigil == b'%' { at } else { start + 1 }]);
                copied = at;
                // That is the position of inline assembly in the source.
                references.extend((!kept.ends_with("!srcloc !")).then_some(reference));
            }
        }
        kept.push_str(&text[copied..]);
        let mut hasher = DefaultHasher::new();
        kept.hash(&mut hasher);
        // The passes know functions and missing variables by name.
        if text.starts_with('d') || text[definition.name.len()..].starts_with(" = external") {
            without_number(definition.name[1..].trim_matches('"')).hash(&mut hasher);
        }
        (hasher.finish(), references)
    }
}

/// Takes off the number that the linker adds to a name that is taken. It follows a dot, or the `E` that ends a path.
fn without_number(name: &str) -> &str {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_whole_path = stem.ends_with('E') && stem.starts_with("_ZN");
    stem.strip_suffix('.').unwrap_or(if is_whole_path { stem } else { name })
}

/// The end of the string, or of the name with its sigil, that starts at `start`. LLVM escapes quotes as `\22`.
fn token_end(text: &str, start: usize) -> usize {
    let bytes = text.as_bytes();
    let mut at = if bytes[start] == b'"' { start } else { start + 1 };
    if bytes.get(at) == Some(&b'"') {
        return text[at + 1..].find('"').map_or(text.len(), |len| at + len + 2);
    }
    while at < bytes.len() && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-') {
        at += 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r##"
%Pair = type { i32, i32 }
@text = private constant [2 x i8] c"#0"
@here = private constant <{ ptr, i32 }> <{ ptr @text, i32 12 }>
@state = external global i32
define void @entry() #0 {
  %x = call i32 @"helper<T>"(ptr @text, ptr @here, ptr @state), !range !0
  call void asm "", ""(), !srcloc !1
  ret void
}
define internal i32 @"helper<T>"(ptr %a, ptr %b, ptr %c) {
  %p = getelementptr %Pair, ptr %a, i64 1
  %y = call i32 @sinf()
  ret i32 41
}
define void @unrelated() #1 {
  ret void
}
declare i32 @sinf()
attributes #0 = { cold }
attributes #1 = { cold }
!0 = !{i32 0, i32 50}
!1 = !{i64 999}
"##;

    fn hash(module: &str) -> u64 {
        let here = Location { file: "a.rs".into(), line: 12, column: 1 };
        let fingerprint =
            Definitions::new(module, [("here".into(), here.clone())].into()).fingerprint("entry").unwrap();
        assert_eq!(fingerprint.locations, [here]);
        fingerprint.hash
    }

    #[test]
    fn whatever_is_reached_counts() {
        for (old, new) in [
            ("i32 41", "i32 42"),
            ("c\"#0\"", "c\"#1\""),
            ("{ i32, i32 }", "{ i32, i64 }"),
            ("#0 = { cold }", "#0 = { hot }"),
            ("i32 50", "i32 51"),
            ("sinf", "cosf"),
            ("@state", "@other"),
            ("helper", "libm"),
            ("ptr @text, ptr @here", "ptr @here, ptr @text"),
        ] {
            assert_ne!(hash(&MODULE.replace(old, new)), hash(MODULE), "{old}");
        }
    }

    #[test]
    fn only_the_linkers_number_leaves_a_name() {
        for (name, plain) in [("_ZN1a1bE12", "_ZN1a1bE"), ("a.7", "a"), ("log10", "log10"), ("E2", "E2")] {
            assert_eq!(without_number(name), plain);
        }
    }

    #[test]
    fn numbering_and_positions_do_not_count() {
        for (old, new) in [("@text", "@text.7"), ("!0", "!5"), ("i32 12", "i32 13"), ("999", "1"), ("unrelated", "x")] {
            assert_eq!(hash(&MODULE.replace(old, new)), hash(MODULE), "{old}");
        }
    }
}
