//! A place where a kernel can panic, and how its message is put together on the host.

use crate::contract::environment::FaultRecord;
pub use crate::contract::panic_value::{Bits, Bytes, Scalar, Shown, Value};
use core::fmt::{self, Display, Formatter};
use core::ops::Range;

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

/// Writes a value with the options of its placeholder, given a width and a precision.
///
/// Stable Rust cannot make a `Formatter` with chosen options, so the builder emits a closure with the placeholder.
pub type Format = fn(Shown<'_>, usize, usize, &mut Formatter<'_>) -> fmt::Result;

/// A part of a message.
#[derive(Debug)]
pub enum Piece {
    /// Literal text.
    Text(&'static str),
    /// `{}`.
    Display(Value),
    /// `{:?}`.
    Debug(Value),
    /// Any other placeholder, with its width and its precision.
    Formatted(Value, Bits, Bits, Format),
    /// What is wrong with a range in a slice, given its start, its end and the slice's length.
    SliceRange(Bits, Bits, Bits),
    /// What is wrong with a range in a `str`, given the text, the start and the end.
    StrRange(Bytes, Bits, Bits),
    /// The same, for a standard library whose message quotes the text.
    QuotedStrRange(Bytes, Bits, Bits),
}

impl PanicSite {
    /// The message, given the values that the kernel recorded.
    pub fn message<'a>(&'a self, values: &'a [u8; FaultRecord::CAPACITY]) -> impl Display + 'a {
        fmt::from_fn(move |f| self.pieces.iter().try_for_each(|piece| piece.write(values, f)))
    }
}

impl Piece {
    fn write(&self, record: &[u8], f: &mut Formatter<'_>) -> fmt::Result {
        let number = |bits: Bits| bits.read(record) as usize;
        match *self {
            Self::Text(text) => f.write_str(text),
            Self::Display(ref value) => write!(f, "{}", Shown { value, record }),
            Self::Debug(ref value) => write!(f, "{:?}", Shown { value, record }),
            Self::Formatted(ref value, width, precision, format) => {
                format(Shown { value, record }, number(width), number(precision), f)
            }
            Self::SliceRange(start, end, len) => slice_range(number(start), number(end), number(len), f),
            Self::StrRange(text, start, end) => str_range(text.text(record), number(start), number(end), f),
            Self::QuotedStrRange(text, start, end) => {
                quoted_str_range(text.text(record), number(start), number(end), f)
            }
        }
    }
}

fn slice_range(start: usize, end: usize, len: usize, f: &mut Formatter<'_>) -> fmt::Result {
    if start > len {
        write!(f, "range start index {start} out of range for slice of length {len}")
    } else if start > end {
        write!(f, "slice index starts at {start} but ends at {end}")
    } else {
        write!(f, "range end index {end} out of range for slice of length {len}")
    }
}

/// The message of Rust 1.96 and later. `text` may be only the start of the `len` bytes.
fn str_range((text, len): (&str, usize), start: usize, end: usize, f: &mut Formatter<'_>) -> fmt::Result {
    match StrFault::find(text, len, start, end) {
        StrFault::Outside(which, index) => {
            write!(f, "{which} byte index {index} is out of bounds for string of length {len}")
        }
        StrFault::Backwards => write!(f, "byte range starts at {start} but ends at {end}"),
        StrFault::Inside(which, index, letter, bytes) => write!(
            f,
            "{which} byte index {index} is not a char boundary; it is inside {letter:?} (bytes {bytes:?} of string)"
        ),
        StrFault::Unseen => {
            write!(f, "byte index {start} or {end} is not a char boundary, or out of bounds for string of length {len}")
        }
    }
}

/// As [`str_range`], with the message of Rust 1.95.
fn quoted_str_range((text, len): (&str, usize), start: usize, end: usize, f: &mut Formatter<'_>) -> fmt::Result {
    const SHOWN_BYTES: usize = 256;
    match StrFault::find(text, len, start, end) {
        StrFault::Outside(which, index) => write!(f, "{which} byte index {index} is out of bounds of"),
        StrFault::Backwards => write!(f, "begin > end ({start} > {end}) when slicing"),
        StrFault::Inside(which, index, letter, bytes) => {
            write!(f, "{which} byte index {index} is not a char boundary; it is inside {letter:?} (bytes {bytes:?}) of")
        }
        StrFault::Unseen => write!(f, "byte index {start} or {end} is not a char boundary, or out of bounds, of"),
    }?;
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    write!(f, " `{shown}`{}", if shown.len() < len { "[...]" } else { "" })
}

/// What is wrong with a range in a `str`. An index comes with the word for its end of the range.
enum StrFault {
    Outside(&'static str, usize),
    Backwards,
    /// The index is inside this character, which has these bytes.
    Inside(&'static str, usize, char, Range<usize>),
    /// The fault lies beyond the text that was recorded.
    Unseen,
}

impl StrFault {
    fn find(text: &str, len: usize, start: usize, end: usize) -> Self {
        let ends = [("start", start), ("end", end)];
        let inside = |&(_, index): &(&str, usize)| index < text.len() && !text.is_char_boundary(index);
        if let Some((which, index)) = ends.into_iter().find(|(_, index)| *index > len) {
            Self::Outside(which, index)
        } else if start > end {
            Self::Backwards
        } else if let Some((which, index)) = ends.into_iter().find(inside) {
            let bytes = text.floor_char_boundary(index)..text.ceil_char_boundary(index);
            Self::Inside(which, index, text[bytes.clone()].chars().next().unwrap_or_default(), bytes)
        } else if text.len() < len {
            Self::Unseen
        } else {
            // An inclusive range ends at the length.
            Self::Outside("end", end)
        }
    }
}
