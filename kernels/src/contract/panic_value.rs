//! A value in a panic's message: the kernel records its bits, and the host's own `fmt` code shows them.

use core::fmt::{self, Binary, Debug, Display, Formatter, LowerExp, LowerHex, Octal, UpperExp, UpperHex};

/// A number of up to 128 bits.
#[derive(Clone, Copy, Debug)]
pub enum Bits {
    /// It was a constant.
    Known(u128),
    /// The offset and the size of its bytes, in the record or in an element of a [`Value::Sequence`].
    At(usize, usize),
}

/// A run of bytes.
#[derive(Clone, Copy, Debug)]
pub enum Bytes {
    /// It was a constant.
    Known(&'static [u8]),
    /// At this offset in the record is a `u64` with its length, and then at most so many of the bytes.
    At(usize, usize),
}

/// The type of a [`Value::Scalar`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "they are the primitive types")]
pub enum Scalar {
    Unsigned,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    Bool,
    Char,
    Unit,
}

/// How to put a value together from a record.
#[derive(Debug)]
pub enum Value {
    /// A primitive.
    Scalar(Scalar, Bits),
    /// A `str`.
    Str(Bytes),
    /// A struct or a variant with named fields, as `derive(Debug)` shows it.
    Struct(&'static str, &'static [(&'static str, Value)]),
    /// One with numbered fields or none, or a tuple, whose name is empty.
    Tuple(&'static str, &'static [Value]),
    /// A tag, and the variant for each of its values. The one without a value takes all others.
    Enum(Bits, &'static [(Option<u128>, Value)]),
    /// A `Range`.
    Range(&'static [Value; 2]),
    /// An array.
    List(&'static [Value]),
    /// A slice: its bytes, an element's size, and the element.
    Sequence(Bytes, usize, &'static Value),
    /// Something that cannot be shown, by the name of its type.
    Opaque(&'static str),
}

impl Bits {
    pub(crate) fn read(self, record: &[u8]) -> u128 {
        match self {
            Self::Known(bits) => bits,
            Self::At(at, size) => {
                record[at..at + size].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
            }
        }
    }
}

impl Bytes {
    /// Those that were recorded, and how many there are in all.
    fn read(self, record: &[u8]) -> (&[u8], usize) {
        match self {
            Self::Known(bytes) => (bytes, bytes.len()),
            Self::At(at, capacity) => {
                let len = Bits::At(at, size_of::<u64>()).read(record) as usize;
                (&record[at + size_of::<u64>()..][..len.min(capacity)], len)
            }
        }
    }

    /// The whole characters that were recorded, and the length of the whole text.
    pub(crate) fn text(self, record: &[u8]) -> (&str, usize) {
        let (bytes, len) = self.read(record);
        (bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()), len)
    }
}

/// A [`Value`] with its record. It has every formatting trait, and passes the options on as the real value would.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    pub(crate) value: &'a Value,
    pub(crate) record: &'a [u8],
}

impl<'a> Shown<'a> {
    fn of(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    fn write_text(
        self,
        text: Bytes,
        show: fn(&str, &mut Formatter<'_>) -> fmt::Result,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        let (text, len) = text.text(self.record);
        show(text, f)?;
        f.write_str(if text.len() < len { "[...]" } else { "" })
    }

    /// Whatever is no number or text has only `Debug`.
    fn write_compound(self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self.value {
            Value::Struct(name, fields) => {
                let mut all = f.debug_struct(name);
                fields.iter().fold(&mut all, |all, (name, field)| all.field(name, &self.of(field))).finish()
            }
            Value::Tuple(name, fields) => {
                let mut all = f.debug_tuple(name);
                fields.iter().fold(&mut all, |all, field| all.field(&self.of(field))).finish()
            }
            Value::Enum(tag, variants) => {
                let with = |tag| variants.iter().find(|(value, _)| *value == tag);
                let variant = with(Some(tag.read(self.record))).or(with(None));
                Debug::fmt(&self.of(variant.map_or(&Value::Opaque("invalid enum"), |(_, variant)| variant)), f)
            }
            Value::Range([start, end]) => Debug::fmt(&(self.of(start)..self.of(end)), f),
            Value::List(items) => f.debug_list().entries(items.iter().map(|item| self.of(item))).finish(),
            Value::Sequence(bytes, size, value) => {
                let (bytes, len) = bytes.read(self.record);
                let mut list = f.debug_list();
                list.entries(bytes.chunks_exact(size).map(|record| Shown { value, record }));
                if bytes.len() < len { list.finish_non_exhaustive() } else { list.finish() }
            }
            Value::Opaque(name) => write!(f, "<{name}>"),
            Value::Scalar(..) | Value::Str(_) => f.write_str("<value>"),
        }
    }
}

/// Implements a trait for the integers, and for the other values that follow its name.
macro_rules! formats {
    ($($name:ident: $($float:ident)? $(+ $text:ident)? $(, $unit:literal)?;)*) => {$(
        impl $name for Shown<'_> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let (scalar, bits) = match *self.value {
                    Value::Scalar(scalar, bits) => (scalar, bits.read(self.record)),
                    $(Value::Str($text) => return self.write_text($text, $name::fmt, f),)?
                    _ => return self.write_compound(f),
                };
                match (scalar, bits) {
                    (Scalar::Unsigned, _) => $name::fmt(&bits, f),
                    (Scalar::I8, _) => $name::fmt(&(bits as i8), f),
                    (Scalar::I16, _) => $name::fmt(&(bits as i16), f),
                    (Scalar::I32, _) => $name::fmt(&(bits as i32), f),
                    (Scalar::I64, _) => $name::fmt(&(bits as i64), f),
                    (Scalar::I128, _) => $name::fmt(&(bits as i128), f),
                    $((Scalar::F32, $float) => $name::fmt(&f32::from_bits($float as u32), f),
                    (Scalar::F64, $float) => $name::fmt(&f64::from_bits($float as u64), f),)?
                    $((Scalar::Bool, $text) => $name::fmt(&($text != 0), f),
                    (Scalar::Char, $text) => $name::fmt(&char::from_u32($text as u32).unwrap_or('\u{fffd}'), f),)?
                    $((Scalar::Unit, _) => f.pad($unit),)?
                    #[allow(unreachable_patterns)]
                    _ => self.write_compound(f),
                }
            }
        }
    )*};
}

formats! {
    Debug: floats + text, "()";
    Display: floats + text;
    LowerExp: floats;
    UpperExp: floats;
    LowerHex: ;
    UpperHex: ;
    Octal: ;
    Binary: ;
}
