//! A message is the Rust source of its `Piece`s, with a *hole* wherever a value of the kernel's goes. A hole holds IR
//! operands: one number, or a pointer and a length in bytes.

/// Stands before and after a hole. Quoted text has it only escaped.
const MARK: char = '\u{1}';

pub fn hole(operands: &str) -> String {
    format!("{MARK}{operands}{MARK}")
}

/// Source text and holes, alternating, with text first.
pub fn split(source: &str) -> impl Iterator<Item = &str> {
    source.split(MARK)
}
