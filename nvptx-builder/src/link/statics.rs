//! Reads another crate's immutable statics from its object code, so that they need no bitcode.
//!
//! A static is immutable if rustc has put it in a section that is read-only while the program runs. Its bytes there are
//! what the host reads, and each pointer in it is a relocation.

use super::features::{self, Verdict};
use super::symbols::{Catalogue, Home};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, Section, SectionIndex};
use object::{SectionKind, Symbol, SymbolKind};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// IR that defines those of `names` that can be read from `home`, which has no bitcode. `None` if there are none.
pub fn definitions(catalogue: &Catalogue, home: &Home, names: &[String]) -> Result<Option<String>, String> {
    let Some(bytes) = catalogue.object(home)? else { return Ok(None) };
    let file =
        File::parse(&*bytes).map_err(|error| format!("cannot read the object code of `{}`: {error}", names[0]))?;
    let mut hasher = DefaultHasher::new();
    home.hash(&mut hasher);
    let mut all = Globals::new();
    for name in names {
        let mut reader = Reader { file: &file, object: hasher.finish(), globals: Globals::new(), pending: Vec::new() };
        if reader.read(name).is_some() {
            for (name, definition) in reader.globals {
                let known = all.entry(name).or_default();
                *known = known.take().or(definition);
            }
        }
    }
    let line = |(name, definition): (String, Option<String>)| {
        format!("@\"{}\" = {}\n", escaped(name.as_bytes()), definition.as_deref().unwrap_or("external global i8"))
    };
    Ok((!all.is_empty()).then(|| all.into_iter().map(line).collect()))
}

/// Whether bitcode may be all that is wanting for a variable that linking has left without a value.
pub fn needs_bitcode(catalogue: &Catalogue, symbol: &str) -> bool {
    let can_change = || {
        let bytes = catalogue.object(&catalogue.home(symbol)?).ok()??;
        let file = File::parse(&*bytes).ok()?;
        let variable = file.symbol_by_name(symbol).filter(|it| it.kind() == SymbolKind::Data)?;
        Some(!is_read_only(&file.section_by_index(variable.section_index()?).ok()?))
    };
    matches!(features::verdict(catalogue, symbol), Some(Verdict::Unseen))
        || (catalogue.lacks_bitcode(symbol) && can_change() != Some(true))
}

/// The loader writes the pointers in `.data.rel.ro`, and nothing else writes there.
fn is_read_only(section: &Section) -> bool {
    let is_relocated = section.name().is_ok_and(|name| name == ".data.rel.ro" || name.starts_with(".data.rel.ro."));
    is_relocated || matches!(section.kind(), SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
}

/// Each variable's name, and its definition unless it is only declared.
type Globals = BTreeMap<String, Option<String>>;

/// Reads one static, and the private data that it points to. Each method gives `None` if that cannot be done.
struct Reader<'a> {
    file: &'a File<'a>,
    /// Tells this file's sections from those of others.
    object: u64,
    globals: Globals,
    /// Sections that are pointed to, with their names in `globals`.
    pending: Vec<(String, SectionIndex)>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, name: &str) -> Option<()> {
        let symbol = self.file.symbol_by_name(name).filter(|it| it.kind() == SymbolKind::Data && !it.is_weak())?;
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        self.define(name.to_owned(), &section, symbol.address()..symbol.address() + symbol.size())?;
        while let Some((name, index)) = self.pending.pop() {
            let section = self.file.section_by_index(index).ok()?;
            self.define(name, &section, 0..section.size())?;
        }
        Some(())
    }

    fn define(&mut self, name: String, section: &Section<'a, '_>, range: Range<u64>) -> Option<()> {
        let data = section.data().ok().filter(|_| is_read_only(section))?;
        let bytes = |start: u64, end: u64| {
            let bytes = data.get(start as usize..end as usize)?;
            Some((format!("[{} x i8]", bytes.len()), format!("c\"{}\"", escaped(bytes))))
        };
        let pointers: BTreeMap<_, _> = section.relocations().filter(|(offset, _)| range.contains(offset)).collect();
        let (mut fields, mut at) = (Vec::new(), range.start);
        for (offset, pointer) in pointers {
            let is_plain = pointer.kind() == RelocationKind::Absolute && pointer.size() == 64;
            let RelocationTarget::Symbol(target) = pointer.target() else { return None };
            if !is_plain || pointer.has_implicit_addend() {
                return None;
            }
            if offset != at {
                fields.push(bytes(at, offset)?);
            }
            fields.push(("ptr".into(), self.address(&self.file.symbol_by_index(target).ok()?, pointer.addend())?));
            at = offset + 8;
        }
        fields.push(bytes(at, range.end)?);
        let types: Vec<_> = fields.iter().map(|(ty, _)| ty.as_str()).collect();
        let values: Vec<_> = fields.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        let (types, values, align) = (types.join(", "), values.join(", "), section.align().max(1));
        self.globals.insert(name, Some(format!("constant <{{ {types} }}> <{{ {values} }}>, align {align}")));
        Some(())
    }

    /// What other objects can name is left to the linker. For anything else, its whole section comes along.
    fn address(&mut self, target: &Symbol, mut offset: i64) -> Option<String> {
        let name = if target.is_local() {
            let index = target.section_index()?;
            let name = format!("offload_data_{:x}_{}", self.object, index.0);
            self.pending.extend((!self.globals.contains_key(&name)).then(|| (name.clone(), index)));
            offset += target.address() as i64;
            name
        } else {
            target.name().ok()?.to_owned()
        };
        let address = format!("getelementptr (i8, ptr @\"{}\", i64 {offset})", escaped(name.as_bytes()));
        self.globals.entry(name).or_default();
        Some(address)
    }
}

/// The inside of a string in LLVM's syntax.
fn escaped(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        write!(text, "\\{byte:02X}").expect("a string takes any text");
        text
    })
}
