//! Writes a type's *shape*: where its numbers are, so that two values can be compared without their padding.
//!
//! `docs/record-format.md` defines the text. Pointers are left out.

use crate::known::debug_info::Node;
use crate::known::paths;

/// A shape, and what the type holds.
#[derive(Clone, Default)]
pub(super) struct Shape {
    pub text: String,
    pub has_floats: bool,
    pub has_atomics: bool,
    /// It holds a type that is not the standard library's, and whose operators may thus do anything.
    pub has_own_types: bool,
}

impl Shape {
    pub fn of(node: Node<'_>) -> Self {
        let mut shape = Self::default();
        shape.add(node, 0, "");
        shape.text.pop();
        shape
    }

    /// That of a type with a slice at its end.
    pub fn unknown() -> Self {
        Self { text: "?0@0".into(), ..Self::default() }
    }

    fn add(&mut self, node: Node<'_>, at: usize, name: &str) {
        let start = self.text.len();
        if node.size() > 0 && self.try_add(node, at, name).is_none() {
            self.text.truncate(start);
            self.text += &format!("?{}@{at}{name} ", node.size());
            self.has_floats = true;
        }
    }

    fn try_add(&mut self, node: Node<'_>, at: usize, name: &str) -> Option<()> {
        let size = node.is_readable().then(|| node.size())?;
        match node.tag() {
            tag if node.class() == "DIBasicType" || tag == "enumeration_type" => {
                let encoding = node.field("encoding").unwrap_or_default();
                self.has_floats |= encoding == "DW_ATE_float";
                self.has_own_types |= tag == "enumeration_type" && !paths::is_standard(&node.path());
                let kind = match (encoding, size) {
                    ("DW_ATE_float", 4 | 8) => 'f',
                    ("DW_ATE_signed", 1 | 2 | 4 | 8 | 16) => 'i',
                    (_, 1 | 2 | 4 | 8 | 16) => 'u',
                    _ => return None,
                };
                self.text += &format!("{kind}{size}@{at}{name} ");
            }
            "pointer_type" => {}
            "array_type" => {
                let element = node.base()?;
                self.text += &format!("[{}*{}@{at}{name} ", size.checked_div(element.size())?, element.size());
                self.add(element, 0, "");
                self.text += "] ";
            }
            "structure_type" => self.structure(node, at, name)?,
            _ => return None,
        }
        Some(())
    }

    fn structure(&mut self, node: Node<'_>, at: usize, name: &str) -> Option<()> {
        let path = node.path();
        let is_tuple = path.starts_with('(');
        let is_standard = !is_tuple && paths::is_standard(&path);
        self.has_atomics |= path.starts_with(paths::ATOMICS);
        self.has_own_types |= !is_tuple && !is_standard;
        // rustc lists no members for a generic type that it finds inside itself.
        node.elements().next()?;
        // The rest of a `Buffer`'s header differs between the host and a GPU.
        let is_header = path.split('<').next() == Some(paths::BUFFER_HEADER);
        for member in node.elements().filter(|member| !is_header || member.name() == "len") {
            match member.tag() {
                "variant_part" => self.variants(member, at, name)?,
                _ if is_standard => self.add(member.base()?, at + member.offset(), name),
                _ => self.member(member, at, name)?,
            }
        }
        Some(())
    }

    fn member(&mut self, member: Node<'_>, at: usize, name: &str) -> Option<()> {
        let name = format!("{name}.{}", member.name().trim_start_matches("__").replace(' ', ""));
        self.add(member.base().filter(|_| member.is_readable())?, at + member.offset(), &name);
        Some(())
    }

    fn variants(&mut self, node: Node<'_>, at: usize, name: &str) -> Option<()> {
        // A variant that cannot exist may be listed with a tag that is really another variant's data.
        let variants: Vec<_> = node.elements().filter(|variant| variant.is_inhabited()).collect();
        let tag = (variants.len() > 1).then(|| node.child("discriminator").ok_or(())).transpose().ok()?;
        if let Some(tag) = tag {
            let size = Some(tag.size()).filter(|size| [1, 2, 4, 8, 16].contains(size))?;
            self.text += &format!("{{{size}@{}{name} ", at + tag.offset());
        }
        for variant in variants {
            if let Some(tag) = tag {
                let value = match variant.field("extraData") {
                    Some(_) => variant.tag_value(tag.size())?.to_string(),
                    None => "_".into(),
                };
                self.text += &format!("={value}.{} ", variant.name());
            }
            let (at, name) = (at + variant.offset(), if tag.is_some() { "" } else { name });
            variant.base()?.elements().try_for_each(|member| self.member(member, at, name))?;
        }
        self.text += if tag.is_some() { "} " } else { "" };
        Some(())
    }
}
