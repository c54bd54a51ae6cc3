//! How a cold path reads a value that a message shows. The host then formats it, so no formatter runs on the device.
//!
//! Only debug info knows the value's type, and kernels are compiled without it. So each formatter is given its
//! [`Reading`] as an attribute beforehand, which also makes it a part of the key under which a kernel is cached.

use super::assertions;
use super::holes::hole;
use crate::known::debug_info::{DebugInfo, Node, WidePointer};
use crate::known::formatters::{self, Formatter};
use crate::known::{panics, paths};
use crate::link::symbols::Catalogue;
use crate::llvm::{Function, Module};
use std::collections::HashSet;

const ATTRIBUTE: &str = "offload-reading";
/// What a pointer in a variant that is not live is replaced by.
pub const ZEROS: &str = "@offload_zeros = private constant [512 x i8] zeroinitializer, align 16";
const ZEROS_SIZE: usize = 512;
const MOST_ALIGN: usize = 16;
/// Limits that keep cold paths short, and end recursive types.
const MOST_INSTRUCTIONS: usize = 300;
const MOST_ITEMS: usize = 32;
const MOST_DEPTH: usize = 10;

/// The IR that loads a value, and the source that shows it. The names in the IR start with `%~`, for which each use puts
/// a prefix of its own. `%~0` points to the value.
pub struct Reading {
    pub instructions: String,
    /// The source of a `Value`, with holes.
    pub source: String,
}

impl Reading {
    pub fn opaque(name: &str) -> Self {
        Self { instructions: String::new(), source: format!("Value::Opaque({name:?})") }
    }

    /// The reading of the values that `function` formats.
    pub fn of(function: Function, formatter: &Formatter) -> Self {
        if let Some((source, instructions)) =
            function.string_attribute(ATTRIBUTE).as_deref().and_then(|text| text.split_once('\n'))
        {
            return Self { instructions: instructions.into(), source: source.into() };
        }
        // The standard library has no debug info for types, but its symbols name them.
        let mut reader = Reader::new(formatter, None);
        let source = reader.named(&formatter.ty, &Spot::start(1));
        source.map_or_else(|| Self::opaque(&formatter.ty), |source| Self { instructions: reader.instructions, source })
    }
}

/// The functions whose debug info [`annotate`] reads.
pub fn described_functions<'c>(module: &Module<'c>) -> Vec<Function<'c>> {
    let mut functions = module.functions();
    functions.retain(|&function| panics::is_assertion(function) || Formatter::of(function).is_some());
    functions
}

/// Whether [`annotate`] needs all of the printed module, where `outline` has only the [`described_functions`].
pub fn needs_bodies(module: &Module, outline: &DebugInfo, catalogue: &Catalogue) -> bool {
    module.functions().into_iter().any(|function| assertions::is_foreign(function, outline, catalogue))
}

/// Gives each formatter in `module`, which `info` describes, its reading.
pub fn annotate(module: &Module, info: &DebugInfo, catalogue: &Catalogue) -> Result<(), String> {
    let stand_ins = assertions::replace(module, info, catalogue)?;
    let formatters =
        module.functions().into_iter().filter(|function| !function.is_declaration()).filter_map(|function| {
            let formatter = Formatter::of(function)?;
            Some((function, formatter, info.function(&function.name())?.child("type")?.items("types").nth(1)??.base()?))
        });
    let formatters: Vec<_> = formatters.collect();
    let derived = formatters
        .iter()
        .filter(|(function, formatter, ty)| formatter.is_debug() && formatters::is_derived(*function, *ty));
    let derived = derived.map(|(.., ty)| identity(*ty)).collect();
    let stand_ins = stand_ins.into_iter().filter_map(|(name, ty)| {
        let function = module.function(&name)?;
        Some((function, Formatter::of(function)?, ty?))
    });
    let stand_ins: Vec<_> = stand_ins.collect();
    for (function, formatter, ty) in formatters.iter().chain(&stand_ins) {
        let mut reader = Reader::new(formatter, Some(&derived));
        let source = reader.value(*ty, &Spot::start(ty.align()));
        function.add_string_attribute(ATTRIBUTE, &format!("{source}\n{}", reader.instructions));
    }
    Ok(())
}

/// What tells a type from others. Its node does not, since each of a crate's units has its own.
fn identity(ty: Node) -> String {
    ty.field("identifier").map_or_else(|| ty.path(), String::from)
}

/// Where a value is.
#[derive(Clone)]
struct Spot {
    /// `None` inside an element of a slice, whose bytes are recorded whole.
    pointer: Option<String>,
    /// The alignment of `pointer`.
    align: usize,
    offset: usize,
    /// Whether the variants around it are the live ones, if there are any.
    live: Option<String>,
    depth: usize,
}

impl Spot {
    fn start(align: usize) -> Self {
        Self { pointer: Some("%~0".into()), align, offset: 0, live: None, depth: 0 }
    }

    fn at(&self, offset: usize) -> Self {
        Self { offset: self.offset + offset, depth: self.depth + 1, ..self.clone() }
    }
}

struct Reader<'a> {
    formatter: &'a Formatter,
    /// The types whose `Debug` is derived.
    derived: Option<&'a HashSet<String>>,
    instructions: String,
    count: usize,
}

impl<'a> Reader<'a> {
    fn new(formatter: &'a Formatter, derived: Option<&'a HashSet<String>>) -> Self {
        Self { formatter, derived, instructions: String::new(), count: 0 }
    }

    fn emit(&mut self, instruction: String) -> String {
        self.count += 1;
        self.instructions += &format!("%~{} = {instruction}\n", self.count);
        format!("%~{}", self.count)
    }

    fn load(&mut self, ty: &str, spot: &Spot) -> Option<String> {
        let place = self.emit(format!("getelementptr i8, ptr {}, i64 {}", spot.pointer.as_ref()?, spot.offset));
        let align = 1 << (spot.align | spot.offset | MOST_ALIGN).trailing_zeros();
        Some(self.emit(format!("load {ty}, ptr {place}, align {align}")))
    }

    /// As `load`, but gives `otherwise` where these bytes are another variant's.
    fn load_if_live(&mut self, ty: &str, spot: &Spot, otherwise: &str) -> Option<String> {
        let value = self.load(ty, spot)?;
        Some(match &spot.live {
            Some(live) => self.emit(format!("select i1 {live}, {ty} {value}, {ty} {otherwise}")),
            None => value,
        })
    }

    fn bits(&mut self, ty: &str, size: usize, spot: &Spot) -> String {
        match self.load(ty, spot) {
            Some(value) => hole(&format!("{ty} {value}")),
            None => format!("Bits::At({}, {size})", spot.offset),
        }
    }

    fn follow(&mut self, spot: &Spot, size: usize, align: usize) -> Option<Spot> {
        let pointer =
            self.load_if_live("ptr", spot, "@offload_zeros").filter(|_| spot.live.is_none() || size <= ZEROS_SIZE)?;
        Some(Spot { pointer: Some(pointer), align, offset: 0, ..spot.at(0) })
    }

    /// The bytes of a slice whose elements have this size.
    fn bytes(&mut self, pointer: &Spot, len: &Spot, size: usize) -> Option<String> {
        let (pointer, len) =
            (self.load_if_live("ptr", pointer, "@offload_zeros")?, self.load_if_live("i64", len, "0")?);
        let len = self.emit(format!("mul i64 {len}, {size}"));
        Some(hole(&format!("ptr {pointer}, i64 {len}")))
    }

    /// A primitive, or a reference to one.
    fn named(&mut self, name: &str, spot: &Spot) -> Option<String> {
        if self.formatter.is_pointer() {
            return None;
        }
        if let Some(target) = name.strip_prefix('&').map(|rest| rest.trim_start_matches("mut ")) {
            if target == "str" {
                return Some(format!("Value::Str({})", self.bytes(spot, &spot.at(8), 1)?));
            }
            let target_spot = self.follow(spot, MOST_ALIGN, 1)?;
            return self.named(target, &target_spot);
        }
        let (scalar, ty, size) = match name.replace("size", "64").as_str() {
            "()" => return Some("Value::Scalar(Scalar::Unit, Bits::Known(0))".into()),
            "bool" => ("Bool".into(), "i8".into(), 1),
            "char" => ("Char".into(), "i32".into(), 4),
            "f32" => ("F32".into(), "float".into(), 4),
            "f64" => ("F64".into(), "double".into(), 8),
            name => {
                let width: usize = name.strip_prefix(['i', 'u'])?.parse().ok()?;
                (
                    if name.starts_with('i') { format!("I{width}") } else { "Unsigned".into() },
                    format!("i{width}"),
                    width / 8,
                )
            }
        };
        Some(format!("Value::Scalar(Scalar::{scalar}, {})", self.bits(&ty, size, spot)))
    }

    fn value(&mut self, ty: Node, spot: &Spot) -> String {
        let affordable = self.count < MOST_INSTRUCTIONS && spot.depth < MOST_DEPTH && !self.formatter.is_pointer();
        affordable.then(|| self.try_value(ty, spot)).flatten().unwrap_or_else(|| Reading::opaque(&ty.name()).source)
    }

    fn try_value(&mut self, ty: Node, spot: &Spot) -> Option<String> {
        let path = ty.path();
        let head = path.split('<').next()?;
        if ty.class() == "DIBasicType" {
            return self.named(&path, spot);
        }
        if path.starts_with('&') || head == paths::BOX {
            return self.pointer(ty, &path, spot);
        }
        match head {
            paths::NON_ZERO => Some(self.value(ty.argument()?, spot)),
            paths::STRING => {
                let vec = ty.elements().next()?;
                let (data, len) = vec_parts(vec.base()?, &spot.at(vec.offset()))?;
                Some(format!("Value::Str({})", self.bytes(&data, &len, 1)?))
            }
            _ if !self.formatter.is_debug() => None,
            paths::VEC => {
                let (data, len) = vec_parts(ty, spot)?;
                self.sequence(ty.argument()?, &data, &len)
            }
            paths::RANGE => Some(format!("Value::Range(&[{}])", self.members(ty, spot, false)?)),
            _ if ty.tag() == "array_type" => {
                let count = ty.elements().next()?.field("count")?.parse().ok().filter(|&count| count <= MOST_ITEMS)?;
                let element = ty.base()?;
                let items: Vec<_> = (0..count).map(|k| self.value(element, &spot.at(k * element.size()))).collect();
                Some(format!("Value::List(&[{}])", items.join(", ")))
            }
            _ if path.starts_with('(') => Some(format!("Value::Tuple(\"\", &[{}])", self.members(ty, spot, false)?)),
            _ if !self.derived?.contains(&identity(ty)) => None,
            _ if ty.tag() == "enumeration_type" => self.enumerators(ty, spot),
            _ => match ty.elements().find(|part| part.tag() == "variant_part") {
                Some(part) => self.variants(part, spot),
                None => self.structure(ty, spot),
            },
        }
    }

    fn pointer(&mut self, ty: Node, name: &str, spot: &Spot) -> Option<String> {
        if ty.tag() == "pointer_type" {
            let target = ty.base()?;
            let spot = self.follow(spot, target.size(), target.align())?;
            return Some(self.value(target, &spot));
        }
        let WidePointer { data_at, len_at, target: element } = ty.wide_pointer()?;
        let (data, len) = (spot.at(data_at), spot.at(len_at));
        let target = paths::pointee(name)?;
        if target == "str" || target.starts_with("str,") {
            return Some(format!("Value::Str({})", self.bytes(&data, &len, 1)?));
        }
        let element = Some(element).filter(|_| target.starts_with('[') && self.formatter.is_debug())?;
        self.sequence(element, &data, &len)
    }

    fn sequence(&mut self, element: Node, data: &Spot, len: &Spot) -> Option<String> {
        let size = Some(element.size()).filter(|&size| size > 0)?;
        let bytes = self.bytes(data, len, size)?;
        let element = self.value(element, &Spot { pointer: None, offset: 0, ..data.at(0) });
        Some(format!("Value::Sequence({bytes}, {size}, &{element})"))
    }

    fn members(&mut self, ty: Node, spot: &Spot, named: bool) -> Option<String> {
        let each = ty.elements().map(|member| {
            let value = self.value(member.base()?, &spot.at(member.offset()));
            Some(if named { format!("({:?}, {value})", member.name()) } else { value })
        });
        Some(each.collect::<Option<Vec<_>>>()?.join(", "))
    }

    fn structure(&mut self, ty: Node, spot: &Spot) -> Option<String> {
        let named = ty.elements().next().is_some_and(|first| first.name() != "__0");
        let (kind, name) = (if named { "Struct" } else { "Tuple" }, ty.name());
        Some(format!("Value::{kind}({:?}, &[{}])", name.split('<').next()?, self.members(ty, spot, named)?))
    }

    fn enumerators(&mut self, ty: Node, spot: &Spot) -> Option<String> {
        let size = ty.size();
        let each = ty.elements().map(|variant| {
            let digits = variant.field("value")?;
            let value = digits.parse().or(digits.parse().map(i128::cast_unsigned)).ok()?;
            let tag = (size > 0).then(|| value & u128::MAX >> (128 - 8 * size));
            Some(format!("({tag:?}, Value::Tuple({:?}, &[]))", variant.name()))
        });
        let variants = each.collect::<Option<Vec<_>>>()?.join(", ");
        let tag = if size > 0 { self.bits(&format!("i{}", 8 * size), size, spot) } else { "Bits::Known(0)".into() };
        Some(format!("Value::Enum({tag}, &[{variants}])"))
    }

    fn variants(&mut self, part: Node, spot: &Spot) -> Option<String> {
        let variants: Vec<_> = part.elements().filter(|variant| variant.is_inhabited()).collect();
        let Some(tag) = part.child("discriminator").filter(|_| variants.len() > 1) else {
            return self.structure(variants.first()?.base()?, spot);
        };
        let (size, ty, tag_spot) = (tag.size(), format!("i{}", 8 * tag.size()), spot.at(tag.offset()));
        let loaded = self.load(&ty, &tag_spot);
        let mut sources = Vec::new();
        for variant in &variants {
            let (own, mut inner) = (variant.tag_value(size), spot.clone());
            if let Some(loaded) = &loaded {
                let tests = match own {
                    Some(value) => vec![("eq", value)],
                    None => variants.iter().filter_map(|other| Some(("ne", other.tag_value(size)?))).collect(),
                };
                for (test, value) in tests {
                    let holds = self.emit(format!("icmp {test} {ty} {loaded}, {value}"));
                    // Not `and`: the tag of an enum that is not live may be poison.
                    let outer = inner.live.as_deref().unwrap_or("true");
                    inner.live = Some(self.emit(format!("select i1 {outer}, i1 {holds}, i1 false")));
                }
            }
            sources.push(format!("({own:?}, {})", self.structure(variant.base()?, &inner)?));
        }
        Some(format!("Value::Enum({}, &[{}])", self.bits(&ty, size, &tag_spot), sources.join(", ")))
    }
}

/// Where a `Vec`'s pointer and length are.
fn vec_parts(vec: Node, spot: &Spot) -> Option<(Spot, Spot)> {
    Some((spot.at(vec.only_pointer()?.0), spot.at(vec.member("len")?.offset())))
}
