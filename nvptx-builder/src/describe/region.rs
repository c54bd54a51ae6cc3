//! Finds the regions in a linked program. Each is an instantiation of one generic function.

use crate::llvm::{Frame, Function, Module, Value, demangle};
use crate::nvptx::intrinsics;
use offload_kernels::intrinsics::flags;
use std::collections::HashSet;

#[derive(Clone, Default)]
pub struct Region {
    /// Its entry function.
    pub symbol: String,
    /// See `Kernel::key`.
    pub key: [u64; 2],
    pub flags: u32,
    /// Where its body starts.
    pub source: Frame,
    /// The symbols of its [`closures`], in the program that it was read from.
    pub closures: Vec<String>,
}

pub fn is_entry(symbol: &str) -> bool {
    // Demangling every symbol of a crate would take long. Both manglings spell the path as `15offload_kernels5entry`.
    let likely = symbol.get(..64).unwrap_or(symbol).split('5').any(|part| part == "offload_kernels");
    let path = if likely { demangle(symbol) } else { return false };
    let rest = path.strip_prefix("offload_kernels::entry::entry");
    rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with("::<") && rest.ends_with('>')))
}

impl Region {
    pub fn read(program: &Module, symbol: &str) -> Result<Self, String> {
        let malformed = || format!("`{symbol}` does not start with a call of `mark` with constants");
        let entry = program.function(symbol).ok_or_else(malformed)?;
        let marks = |callee: Function| intrinsics::name(&callee.path()) == Some("mark");
        let mark = entry.instructions().into_iter().find(|call| call.callee().is_some_and(marks));
        let [key, flags] = mark.ok_or_else(malformed)?.arguments()[..] else { return Err(malformed()) };
        let (key, flags) = type_id(key).zip(flags.as_integer()).ok_or_else(malformed)?;
        let closures = closures(entry);
        let frames = closures.iter().filter_map(|closure| closure.frame());
        let source = frames.min_by_key(|frame| frame.line).or(entry.frame()).unwrap_or_default();
        let closures = closures.iter().map(|closure| closure.name()).collect();
        Ok(Self { symbol: symbol.to_owned(), key, flags: flags as u32, source, closures })
    }

    pub fn has_fast_math(&self) -> bool {
        self.flags & flags::FAST_MATH != 0
    }

    pub fn has_placeholders(&self) -> bool {
        self.flags & flags::PLACEHOLDERS != 0
    }

    /// Sorts regions as they stand in the source.
    pub fn order(&self) -> (&str, u32, [u64; 2]) {
        (&self.source.file, self.source.line, self.key)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.source.file, self.source.line)
    }

    /// The name of the function that it stands in, and its line, as an identifier of PTX.
    pub fn name(&self) -> String {
        let (mut plain, mut depth) = (String::new(), 0);
        for c in self.source.function.replace("->", "").chars() {
            depth += i32::from(c == '<');
            plain.extend((depth == 0).then_some(c));
            depth -= i32::from(c == '>');
        }
        let function = plain.rsplit("::").find(|segment| !segment.is_empty() && !segment.starts_with('{'));
        let ascii = function.unwrap_or("region").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("{ascii}_line{}", self.source.line)
    }
}

/// A `TypeId` is two words, which rustc emits as pointers.
fn type_id(reference: Value) -> Option<[u64; 2]> {
    let contents = reference.as_variable()?.initializer()?;
    let word = |part: Value| match part.is_constant_expression() {
        true => Some(part.operand(0).as_integer()?.to_le_bytes().to_vec()),
        false => part.as_bytes(),
    };
    let parts = || Some(contents.operands().into_iter().map(word).collect::<Option<Vec<_>>>()?.concat());
    let bits = u128::from_le_bytes(contents.as_bytes().or_else(parts)?.try_into().ok()?);
    Some([bits as u64, (bits >> 64) as u64])
}

/// The closures of the macro's expansion that `entry` calls: the body, and any filter or combiner.
pub fn closures(entry: Function) -> Vec<Function> {
    let (mut seen, mut pending, mut found) = (HashSet::new(), vec![entry], Vec::new());
    while let Some(function) = pending.pop() {
        if is_users_closure(&function.name()) {
            found.push(function);
        } else {
            pending.extend(function.callees().into_iter().filter(|callee| seen.insert(*callee)));
        }
    }
    found
}

fn is_users_closure(symbol: &str) -> bool {
    // Demangling every symbol would take long. These are how the paths of ours and of `core` start in one mangling.
    if ["_ZN15offload_kernels", "_ZN4core"].iter().any(|start| symbol.starts_with(start)) {
        return false;
    }
    let path = demangle(symbol);
    let last = path.rsplit("::").next().unwrap_or_default();
    last.starts_with('{') && last.contains("closure") && !is_ours(&path) && !is_standard(&path)
}

/// Whether a path is that of a function in one of this project's crates.
pub fn is_ours(path: &str) -> bool {
    ["offload_kernels", "offload_runtime", "offload"].contains(&crate_of(path))
}

pub fn is_standard(path: &str) -> bool {
    ["core", "alloc", "std", "std_detect", "__rustc"].contains(&crate_of(path))
}

/// For a method, the crate of its type; or that of its trait, if the type is primitive or generic.
pub fn crate_of(path: &str) -> &str {
    let before = path.split_once("::").map_or(path, |(before, _)| before);
    before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_named_after_its_function_and_line() {
        for (function, expected) in [
            ("app::saxpy::{{closure}}", "saxpy_line7"),
            ("<app::Grid<T> as app::Step>::step::{{closure}}::{{closure}}", "step_line7"),
            ("app::apply::<fn(f32) -> app::Cell>::{closure#1}", "apply_line7"),
            ("app::größe::{{closure}}", "gr__e_line7"),
        ] {
            let source = Frame { function: function.into(), line: 7, ..Frame::default() };
            assert_eq!(Region { source, ..Region::default() }.name(), expected);
        }
    }

    #[test]
    fn a_path_names_its_crate() {
        assert_eq!(crate_of("<&mut glam::Vec3 as core::ops::Add>::add"), "glam");
        assert_eq!(crate_of("<usize as core::ops::Add>::add"), "core");
        assert_eq!(crate_of("malloc"), "malloc");
    }
}
