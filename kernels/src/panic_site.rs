//! A place where a kernel can panic, and how its message is put together on the host.

use crate::environment::FaultRecord;
use core::fmt::{self, Display};

/// A call of a panicking function.
#[derive(Debug)]
pub struct PanicSite {
    /// As `Location::file`.
    pub file: &'static str,
    /// As `Location::line`.
    pub line: u32,
    /// As `Location::column`.
    pub column: u32,
    /// The message.
    pub pieces: &'static [Piece],
}

/// A part of a message.
#[derive(Debug)]
pub enum Piece {
    /// Literal text.
    Text(&'static str),
    /// A `usize`, at this offset in `FaultRecord::values`.
    Usize(usize),
}

impl PanicSite {
    /// The message, given the values that the kernel recorded.
    pub fn message<'a>(&'a self, values: &'a [u8; FaultRecord::CAPACITY]) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            self.pieces.iter().try_for_each(|piece| match *piece {
                Piece::Text(text) => f.write_str(text),
                Piece::Usize(at) => u64::from_le_bytes(core::array::from_fn(|k| values[at + k])).fmt(f),
            })
        })
    }
}
