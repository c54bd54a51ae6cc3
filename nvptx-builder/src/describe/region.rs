//! Finds the regions in a linked program. Each is an instantiation of one generic function.

use crate::known::{paths, type_id};
use crate::llvm::{Frame, Function, Module, nesting};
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

impl Region {
    pub fn read(program: &Module, symbol: &str) -> Result<Self, String> {
        let malformed = || format!("`{symbol}` does not start with a call of `mark` with constants");
        let entry = program.function(symbol).ok_or_else(malformed)?;
        let marks = |callee: Function| paths::intrinsic_name(&callee.path()) == Some("mark");
        let mark = entry.instructions().into_iter().find(|call| call.callee().is_some_and(marks));
        let [key, flags] = mark.ok_or_else(malformed)?.arguments()[..] else { return Err(malformed()) };
        let (key, flags) = type_id::read(key).zip(flags.as_integer()).ok_or_else(malformed)?;
        let closures = closures(entry);
        let frames = closures.iter().filter_map(|closure| closure.frame());
        let source = frames.min_by_key(|frame| frame.line).or(entry.frame()).unwrap_or_default();
        let closures = closures.iter().map(|closure| closure.name()).collect();
        Ok(Self { symbol: symbol.to_owned(), key, flags: flags as u32, source, closures })
    }

    pub fn has_fast_math(&self) -> bool {
        self.flags & flags::FAST_MATH != 0
    }

    pub fn is_published(&self) -> bool {
        self.flags & flags::PUBLISHED != 0
    }

    pub fn is_block(&self) -> bool {
        self.flags & flags::BLOCK != 0
    }

    pub fn has_steps(&self) -> bool {
        self.flags & flags::STEPS != 0
    }

    pub fn is_ordered(&self) -> bool {
        self.flags & flags::ORDERED != 0
    }

    /// Whether its entry has its own use for a block's threads, so that it forms no teams.
    pub fn keeps_threads_apart(&self) -> bool {
        self.has_steps() || self.is_ordered()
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
        let outside = nesting(&self.source.function).filter(|&(.., depth)| depth == 0);
        let plain: String = outside.map(|(_, c, _)| c).collect();
        let function = plain.rsplit("::").find(|segment| !segment.is_empty() && !segment.starts_with('{'));
        let ascii = function.unwrap_or("region").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("{ascii}_line{}", self.source.line)
    }
}

/// The closures of the macro's expansion that `entry` calls: the body, and any filter or combiner.
pub fn closures(entry: Function) -> Vec<Function> {
    let (mut seen, mut pending, mut found) = (HashSet::new(), vec![entry], Vec::new());
    while let Some(function) = pending.pop() {
        if paths::is_users_closure(&function.name()) {
            found.push(function);
        } else {
            pending.extend(function.callees().into_iter().filter(|callee| seen.insert(*callee)));
        }
    }
    found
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
}
