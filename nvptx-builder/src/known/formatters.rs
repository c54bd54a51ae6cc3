//! The functions that implement the traits of `core::fmt`.

use super::debug_info::Node;
use crate::llvm::{Function, Value};
use std::collections::BTreeSet;

/// Each trait, and the end of a placeholder that selects it.
const TRAITS: [(&str, &str); 9] = [
    ("Display", ""),
    ("Debug", "?"),
    ("LowerHex", "x"),
    ("UpperHex", "X"),
    ("Octal", "o"),
    ("Binary", "b"),
    ("LowerExp", "e"),
    ("UpperExp", "E"),
    ("Pointer", "p"),
];

#[derive(Debug, PartialEq)]
pub struct Formatter {
    /// The type that it shows, as its symbol names that: generic parameters may be left open.
    pub ty: String,
    /// The end of a placeholder that selects its trait, such as `?` or `x`.
    pub kind: &'static str,
}

impl Formatter {
    pub fn of(function: Function) -> Option<Self> {
        // Demangling every symbol would take long.
        function.name().contains("3fmt").then(|| Self::parse(&function.path()))?
    }

    fn parse(path: &str) -> Option<Self> {
        let owner = path.strip_suffix(">::fmt")?;
        let (name, ty) = match owner.rsplit_once("<impl core::fmt::") {
            Some((_, rest)) => rest.split_once(" for ")?,
            None => owner.strip_prefix('<')?.rsplit_once(" as core::fmt::").map(|(ty, name)| (name, ty))?,
        };
        TRAITS.iter().find(|(known, _)| *known == name).map(|(_, kind)| Self { ty: ty.into(), kind })
    }

    pub fn is_debug(&self) -> bool {
        self.kind == "?"
    }

    /// Whether it shows an address. The device's addresses mean nothing to the user.
    pub fn is_pointer(&self) -> bool {
        self.kind == "p"
    }
}

/// Whether `function`, which is `Debug::fmt` for `ty` and has not been optimised, comes from `derive(Debug)`.
pub fn is_derived(function: Function, ty: Node) -> bool {
    let callees = function.callees().into_iter().filter(|callee| !callee.is_intrinsic());
    let names: Vec<String> = callees.map(|callee| callee.path()).collect();
    // These are unstable, so that nothing else calls them.
    let is_private = |name: &String| {
        let method = name.rsplit("::").next().unwrap_or_default();
        name.contains("core::fmt::Formatter")
            && ["debug_struct_field", "debug_tuple_field", "debug_c_like"].iter().any(|start| method.starts_with(start))
    };
    if !names.iter().all(|name| is_private(name) || name.ends_with("::write_str")) {
        return false;
    }
    names.iter().any(is_private) || texts(function) == names_without_fields(ty)
}

/// The constant strings that a function uses.
fn texts(function: Function) -> BTreeSet<Vec<u8>> {
    let operands = function.instructions().into_iter().flat_map(|instruction| instruction.operands());
    operands.filter_map(Value::as_variable).filter_map(|variable| variable.initializer()?.as_bytes()).collect()
}

/// What a derived `Debug` writes, if the type and its variants have no fields. Otherwise a set that is not UTF-8,
/// and so equals no function's [`texts`].
fn names_without_fields(ty: Node) -> BTreeSet<Vec<u8>> {
    let name = |node: Node| node.name().split('<').next().unwrap_or_default().as_bytes().to_vec();
    let unit = |node: Node| if node.elements().next().is_none() { name(node) } else { vec![0xff] };
    match ty.elements().next() {
        Some(_) if ty.tag() == "enumeration_type" => ty.elements().map(name).collect(),
        Some(part) if part.tag() == "variant_part" => part.elements().filter_map(Node::base).map(unit).collect(),
        _ => [unit(ty)].into(),
    }
}

#[cfg(test)]
mod tests {
    use super::Formatter;

    #[test]
    fn both_manglings_name_the_type_and_the_trait() {
        let formatter = |ty: &str, kind| Some(Formatter { ty: ty.into(), kind });
        assert_eq!(Formatter::parse("core::fmt::num::<impl core::fmt::LowerHex for i8>::fmt"), formatter("i8", "x"));
        assert_eq!(Formatter::parse("<&str as core::fmt::Debug>::fmt"), formatter("&str", "?"));
        assert_eq!(Formatter::parse("<app::Cell as app::Show>::fmt"), None);
    }
}
