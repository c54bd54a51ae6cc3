//! The constants of type `Location`, which say where a panic is.
//!
//! They change whenever a line is added above a region, and the region's code does not. So the optimiser is not shown
//! their contents, and a kernel from which they are all gone in the end can be reused with new ones.

use crate::llvm::{Module, TypeKind, Value, Variable};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Location {
    /// What a constant `&Location` points to: the file's name, then its length, the line and the column.
    pub fn read(reference: Value) -> Option<Self> {
        let contents = reference.as_variable()?.initializer()?;
        if contents.ty().kind() != TypeKind::Struct || contents.ty().size() != 24 {
            return None;
        }
        let [file, numbers] = contents.operands()[..] else { return None };
        let (file, numbers) = (file.as_variable()?.initializer()?.as_bytes()?, numbers.as_bytes()?);
        let number = |at: usize| Some(u32::from_le_bytes(*numbers.get(at..)?.first_chunk()?));
        let file = file.strip_suffix(b"\0").filter(|name| numbers.starts_with(&name.len().to_le_bytes()))?;
        Some(Self { file: String::from_utf8(file.to_vec()).ok()?, line: number(8)?, column: number(12)? })
    }
}

/// Hides each location's contents from the optimiser.
pub fn conceal(module: &Module) {
    let variables = module.variables().into_iter();
    variables.filter(|variable| Location::read(variable.value()).is_some()).for_each(|it| it.set_opaque(true));
}

/// The locations that [`conceal`] has hidden.
pub fn concealed<'c>(module: &Module<'c>) -> Vec<(Variable<'c>, Location)> {
    let variables = module.variables().into_iter().filter(|variable| variable.is_opaque());
    variables.filter_map(|variable| Some((variable, Location::read(variable.value())?))).collect()
}

/// Makes ordinary constants of those that are left, and tells whether there are any.
pub fn reveal(module: &Module) -> bool {
    let concealed: Vec<_> = module.variables().into_iter().filter(|variable| variable.is_opaque()).collect();
    concealed.iter().for_each(|variable| variable.set_opaque(false));
    !concealed.is_empty()
}
