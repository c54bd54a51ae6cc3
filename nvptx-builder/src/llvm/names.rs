//! From symbols to Rust paths, in the legacy mangling and in v0.

/// The Rust path that a symbol stands for, without its hash. Any other name comes back as it is.
///
/// A trait's own version of a method is `Trait::method` in both manglings, so that it counts as that crate's code.
pub fn demangle(symbol: &str) -> String {
    let Some((_, path)) = parse(symbol) else { return symbol.to_owned() };
    let path = format!("{path:#}");
    let is_provided = v0_root(symbol).is_some_and(|root| root.starts_with('Y'));
    is_provided.then(|| without_self_type(&path)).flatten().unwrap_or(path)
}

/// A symbol as rustc has mangled it, without the linker's number. `None` for any other name.
pub fn rust_symbol(symbol: &str) -> Option<&str> {
    parse(symbol).map(|(plain, _)| plain)
}

fn parse(symbol: &str) -> Option<(&str, rustc_demangle::Demangle<'_>)> {
    // The linker gives a number to an internal symbol whose name is taken. On some targets no dot comes before it.
    let stem = symbol.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut candidates =
        stem.strip_suffix('.').into_iter().chain((stem.len()..=symbol.len()).rev().map(|len| &symbol[..len]));
    candidates.find_map(|plain| Some((plain, rustc_demangle::try_demangle(plain).ok()?)))
}

/// The crate in whose source a function stands, if its symbol says. A v0 path would not: it names a method by the
/// type that it was instantiated for.
pub fn defining_crate(symbol: &str) -> Option<&str> {
    let name = without_disambiguator(v0_root(symbol)?.strip_prefix('C')?)?;
    let (len, rest) = name.split_at(name.find(|c: char| !c.is_ascii_digit())?);
    rest.strip_prefix('_').unwrap_or(rest).get(..len.parse().ok()?)
}

/// Each character of a path with its offset, and the number of pairs of angle brackets that it is in or a part of.
pub fn nesting(path: &str) -> impl Iterator<Item = (usize, char, usize)> {
    path.char_indices().scan(0, |depth: &mut usize, (at, c)| {
        *depth += usize::from(c == '<');
        let here = *depth;
        *depth = depth.saturating_sub(usize::from(c == '>' && !path[..at].ends_with('-')));
        Some((at, c, here))
    })
}

/// A v0 symbol from its innermost path on: `C` starts a crate, and `Y` a type with a trait that provides the method.
fn v0_root(symbol: &str) -> Option<&str> {
    let mut rest = symbol.strip_prefix("_R")?;
    loop {
        rest = match rest.split_at_checked(1)? {
            ("I", generic) => generic,
            ("N", nested) => nested.get(1..)?,
            ("M" | "X", implementation) => without_disambiguator(implementation)?,
            _ => return Some(rest),
        };
    }
}

fn without_disambiguator(text: &str) -> Option<&str> {
    if text.starts_with('s') { Some(text.split_once('_')?.1) } else { Some(text) }
}

/// `Trait::method` for `<Type as Trait>::method`.
fn without_self_type(path: &str) -> Option<String> {
    let end = nesting(path).find(|&(.., depth)| depth == 0)?.0.checked_sub(1)?;
    let (before, ..) = nesting(&path[..end]).find(|&(at, _, depth)| depth == 1 && path[at..].starts_with(" as "))?;
    Some(format!("{}{}", &path[before + " as ".len()..end], &path[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_v0_method_belongs_to_the_crate_that_wrote_it() {
        let provided = "_RNCNvYNtCs1_3app4RowsNtNtCs2_4core4iter8Iterator3sum0";
        assert_eq!(demangle(provided), "core::iter::Iterator::sum::{closure#0}");
        let implemented = "_RNvXs0_NtCs2_4core3cmpRNtCs1_3app4RowsNtNtCs2_4core3cmp3Ord3cmp";
        assert_eq!(demangle(implemented), "<&app::Rows as core::cmp::Ord>::cmp");
        assert_eq!([implemented, provided, "_ZN3app1fE"].map(defining_crate), [Some("core"), None, None]);
        assert_eq!(without_self_type("<fn() -> <A as B>::C as D<E>>::f").as_deref(), Some("D<E>::f"));
    }
}
