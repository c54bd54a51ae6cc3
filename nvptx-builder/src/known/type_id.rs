//! The constants of type `TypeId`, which tell one region's kernel from another's.

use crate::llvm::Value;

/// What a constant `&TypeId` points to: two words, which rustc emits as pointers.
pub fn read(reference: Value) -> Option<[u64; 2]> {
    let contents = reference.as_variable()?.initializer()?;
    let word = |part: Value| match part.is_constant_expression() {
        true => Some(part.operand(0).as_integer()?.to_le_bytes().to_vec()),
        false => part.as_bytes(),
    };
    let parts = || Some(contents.operands().into_iter().map(word).collect::<Option<Vec<_>>>()?.concat());
    let bits = u128::from_le_bytes(contents.as_bytes().or_else(parts)?.try_into().ok()?);
    Some([bits as u64, (bits >> 64) as u64])
}
