//! The metadata of a printed module. Its named fields are stable, where the positions of operands are not.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

/// An index of a module's debug info. A node is parsed only when somebody asks for it.
pub struct DebugInfo<'a> {
    ir: &'a str,
    /// The text of each numbered node.
    nodes: Vec<&'a str>,
    /// For each node, where in its text the name and the value of each field are.
    fields: Vec<OnceCell<Vec<[Range<usize>; 2]>>>,
    /// The subprogram of each function that the module defines.
    functions: HashMap<&'a str, usize>,
}

impl<'a> DebugInfo<'a> {
    /// Indexes the textual IR of a module.
    pub fn parse(ir: &'a str) -> Self {
        let mut this = Self { ir, nodes: Vec::new(), fields: Vec::new(), functions: HashMap::new() };
        for line in ir.lines() {
            if let Some((id, text)) = line.strip_prefix('!').and_then(|line| line.split_once(' '))
                && let Ok(id) = id.parse::<usize>()
            {
                if this.nodes.len() <= id {
                    this.nodes.resize(id + 1, "");
                }
                this.nodes[id] = text.trim_start_matches("= ").trim_start_matches("distinct ");
            } else if line.starts_with("define ") {
                this.functions.extend(definition(line));
            }
        }
        this.fields.resize(this.nodes.len(), OnceCell::new());
        this
    }

    /// The subprogram of the function with this symbol.
    pub fn function(&self, symbol: &str) -> Option<Node<'_>> {
        let linked = || {
            let name = format!("linkageName: \"{symbol}\"");
            self.nodes.iter().position(|text| text.starts_with("!DISubprogram(") && text.contains(&name))
        };
        self.functions.get(symbol).copied().or_else(linked).map(|id| Node { info: self, id })
    }

    /// The type of the variable `name`, where the function with this symbol is called.
    pub fn variable_at_call(&self, symbol: &str, name: &str) -> Option<Node<'_>> {
        let start = format!("!DILocalVariable(name: \"{name}\",");
        let ids = (0..self.nodes.len()).filter(|&id| self.nodes[id].starts_with(&start));
        // A macro's variable has a scope of its own that only changes the file.
        let block =
            |scope: Node| Some(if scope.class() == "DILexicalBlockFile" { scope.child("scope")?.id } else { scope.id });
        let variables = ids.map(|id| Node { info: self, id });
        let types: HashMap<_, _> =
            variables.filter_map(|it| Some((block(it.child("scope")?)?, it.child("type")?))).collect();
        self.ir.match_indices(&format!("call void @{symbol}(")).find_map(|(at, _)| {
            let (_, location) = self.ir[at..].lines().next()?.rsplit_once(" !dbg ")?;
            let location = self.node(location.split(',').next()?)?;
            std::iter::successors(location.child("scope"), |scope| scope.child("scope"))
                .find_map(|scope| types.get(&scope.id).copied())
        })
    }

    fn node(&self, reference: &str) -> Option<Node<'_>> {
        let id = reference.strip_prefix('!')?.parse().ok().filter(|&id| id < self.nodes.len())?;
        Some(Node { info: self, id })
    }
}

/// The symbol and the subprogram in a `define` line.
fn definition(line: &str) -> Option<(&str, usize)> {
    let (_, name) = line.split_once('@')?;
    let (symbol, _) = name.strip_prefix('"').map_or_else(|| name.split_once('('), |name| name.split_once('"'))?;
    let (_, id) = line.rsplit_once(" !dbg !")?;
    Some((symbol, id.split(' ').next()?.parse().ok()?))
}

/// Where each field's name and text are. A string's text is what its quotes enclose, and holds no quote.
///
/// This runs unoptimised, where plain loops over bytes are much quicker than searches for patterns.
fn fields(node: &str) -> Vec<[Range<usize>; 2]> {
    let (bytes, len) = (node.as_bytes(), node.len());
    let next = |mut at: usize, one: u8, other: u8| {
        while at < len && bytes[at] != one && bytes[at] != other {
            at += 1;
        }
        at
    };
    let (mut fields, mut name) = (Vec::new(), next(0, b'(', b'(') + 1);
    loop {
        let colon = next(name, b':', b':');
        let quoted = colon + 2 < len && bytes[colon + 2] == b'"';
        let start = colon + 2 + usize::from(quoted);
        let end = if quoted { next(start, b'"', b'"') } else { next(start, b',', b')') };
        if end >= len {
            return fields;
        }
        fields.push([name..colon, start..end]);
        name = end + usize::from(quoted) + ", ".len();
    }
}

/// See [`Node::wide_pointer`].
pub struct WidePointer<'a> {
    pub data_at: usize,
    pub len_at: usize,
    /// The slice's elements, or the struct.
    pub target: Node<'a>,
}

/// A metadata node: a type, a member, a function or a list.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    info: &'a DebugInfo<'a>,
    id: usize,
}

impl<'a> Node<'a> {
    /// Tells nodes apart.
    pub fn id(self) -> usize {
        self.id
    }

    /// Such as `DIBasicType`.
    pub fn class(self) -> &'a str {
        self.info.nodes[self.id].trim_start_matches('!').split('(').next().unwrap_or("")
    }

    /// The text of a field. That of a string is still escaped.
    pub fn field(self, key: &str) -> Option<&'a str> {
        let text = self.info.nodes[self.id];
        for [name, value] in self.info.fields[self.id].get_or_init(|| fields(text)) {
            if name.end - name.start == key.len() && text[name.clone()] == *key {
                return Some(&text[value.clone()]);
            }
        }
        None
    }

    /// The node that a field refers to.
    pub fn child(self, key: &str) -> Option<Self> {
        self.info.node(self.field(key)?)
    }

    /// The items of the list that a field refers to, with `None` for `null`.
    pub fn items(self, key: &str) -> impl Iterator<Item = Option<Self>> + use<'a> {
        let list = self.child(key).map_or("", |list| self.info.nodes[list.id]);
        let items = list.trim_start_matches("!{").trim_end_matches('}');
        items.split(", ").filter(|item| !item.is_empty()).map(move |item| self.info.node(item))
    }

    /// Its members, variants or enumerators, in the order of the source.
    pub fn elements(self) -> impl Iterator<Item = Self> + use<'a> {
        self.items("elements").flatten()
    }

    /// The member with this name.
    pub fn member(self, name: &str) -> Option<Self> {
        self.elements().find(|member| member.field("name") == Some(name))
    }

    /// The first type argument.
    pub fn argument(self) -> Option<Self> {
        self.items("templateParams").next()??.child("type")
    }

    /// The type of a member, of a pointer's target or of an array's elements.
    pub fn base(self) -> Option<Self> {
        self.child("baseType")
    }

    /// Its DWARF tag, without `DW_TAG_`.
    pub fn tag(self) -> &'a str {
        self.field("tag").map_or("", |tag| tag.trim_start_matches("DW_TAG_"))
    }

    /// Its own name, with any type arguments.
    pub fn name(self) -> Cow<'a, str> {
        unescape(self.field("name").unwrap_or(""))
    }

    /// Its name after those of its scopes.
    pub fn path(self) -> String {
        self.child("scope").map_or_else(|| self.name().into(), |scope| format!("{}::{}", scope.path(), self.name()))
    }

    /// Its size in bytes.
    pub fn size(self) -> usize {
        self.bytes("size")
    }

    /// A member's offset, in bytes.
    pub fn offset(self) -> usize {
        self.bytes("offset")
    }

    /// Its alignment in bytes. Numbers state none, and are aligned to their size.
    pub fn align(self) -> usize {
        match self.bytes("align") {
            0 => self.size().max(1),
            align => align,
        }
    }

    /// The tag that selects a variant, cut to `size` bytes. The variant whose niche holds the tag has none.
    pub fn tag_value(self, size: usize) -> Option<u128> {
        let (_, digits) = self.field("extraData")?.split_once(' ')?;
        Some(digits.parse::<i128>().ok()?.cast_unsigned() & (u128::MAX >> (128 - 8 * size)))
    }

    /// Whether the methods here can read all that it says, so that a field which they do not find is really absent.
    pub fn is_readable(self) -> bool {
        let text = self.info.nodes[self.id];
        let mut names =
            self.info.fields[self.id].get_or_init(|| fields(text)).iter().map(|[name, _]| &text[name.clone()]);
        let is_bytes = |bits: &str| bits.parse::<usize>().is_ok_and(|bits| bits % 8 == 0);
        let is_list = |list: Node| self.info.nodes[list.id].starts_with("!{");
        names.all(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
            && ["size", "offset", "align"].iter().all(|key| self.field(key).is_none_or(is_bytes))
            && !self.field("flags").is_some_and(|flags| flags.contains("DIFlagFwdDecl"))
            && (self.class() != "DICompositeType"
                || self.child("elements").is_some_and(is_list) && self.items("elements").all(|item| item.is_some()))
    }

    /// The elements' type, if this is the type `[T]` or `str`. Up to Rust 1.97 there is no such node, and that of the
    /// elements stands in its place.
    pub fn slice_element(self) -> Option<Self> {
        let is_open = |range: Self| range.field("count").is_none_or(|count| count == "-1");
        self.base().filter(|_| self.tag() == "array_type" && self.elements().all(is_open))
    }

    /// What a pointer to a slice, or to a struct that ends in one, is made of.
    pub fn wide_pointer(self) -> Option<WidePointer<'a>> {
        let (data, len) = (self.member("data_ptr")?, self.member("length")?);
        let target = data.base()?.base()?;
        let is_word = |member: Self| member.is_readable() && member.size() == size_of::<u64>();
        let target = target.slice_element().unwrap_or(target);
        (is_word(data) && is_word(len)).then(|| WidePointer { data_at: data.offset(), len_at: len.offset(), target })
    }

    /// Whether the type has any value. One that is not understood may have.
    pub fn is_inhabited(self) -> bool {
        match self.tag() {
            _ if !self.is_readable() => true,
            "member" => self.base().is_none_or(Self::is_inhabited),
            "structure_type" => self.elements().all(Self::is_inhabited),
            "variant_part" => self.elements().any(Self::is_inhabited),
            "enumeration_type" => self.elements().next().is_some(),
            "array_type" => {
                self.slice_element().is_some()
                    || self.elements().any(|range| range.field("count") == Some("0"))
                    || self.base().is_none_or(Self::is_inhabited)
            }
            _ => self.field("name") != Some("!"),
        }
    }

    /// The offset and the type of the raw pointer in a struct that has just one.
    pub fn only_pointer(self) -> Option<(usize, Self)> {
        let (mut pending, mut found) = (vec![(0, self)], Vec::new());
        while let Some((at, node)) = pending.pop() {
            if node.size() > 0 && (node.tag() == "pointer_type" || node.name().starts_with('*')) {
                found.push((at, node));
            } else {
                pending.extend(node.elements().map(|member| (at + member.offset(), member.base().unwrap_or(member))));
            }
        }
        (found.len() == 1).then(|| found[0])
    }

    fn bytes(self, key: &str) -> usize {
        self.field(key).and_then(|bits| bits.parse::<usize>().ok()).map_or(0, |bits| bits / 8)
    }
}

/// LLVM prints quotes and what is not ASCII as `\` and two hexadecimal digits.
fn unescape(text: &str) -> Cow<'_, str> {
    let mut pieces = text.split('\\');
    let first = pieces.next().unwrap_or("");
    if first.len() == text.len() {
        return text.into();
    }
    let mut bytes = first.as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(piece.as_bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}
