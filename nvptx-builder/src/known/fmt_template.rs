//! The template of a `fmt::Arguments`, which `core::fmt` documents beside that type.

/// A part of a template.
#[derive(Debug, PartialEq)]
pub enum Item {
    Text(String),
    Placeholder(Placeholder),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placeholder {
    pub argument: usize,
    pub options: Options,
    pub width: Count,
    pub precision: Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Fixed(u16),
    Argument(usize),
}

/// The flags of a `FormattingOptions`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options(u32);

impl Options {
    pub const DEFAULT: Self = Self(' ' as u32 | 3 << 29);
    const FILL: u32 = 0x1f_ffff;

    /// `None` if the fill is no character, or if the one bit that has no known meaning is set.
    fn new(flags: u32) -> Option<Self> {
        (flags >> 31 == 0 && char::from_u32(flags & Self::FILL).is_some()).then_some(Self(flags))
    }

    fn has(self, bit: u32) -> bool {
        self.0 >> bit & 1 == 1
    }

    /// The arguments of a `write!` that shows `value` so, with `_width` and `_precision`. `kind` is `?`, `x` or such.
    pub fn write_arguments(self, kind: &str) -> String {
        let fill = char::from_u32(self.0 & Self::FILL).expect("`new` has checked it");
        let mut spec =
            ['<', '>', '^'].get((self.0 >> 29 & 3) as usize).map_or(String::new(), |to| format!("{fill}{to}"));
        let flags = [(21, "+"), (22, "-"), (23, "#"), (24, "0"), (27, "w$"), (28, ".p$"), (25, "x"), (26, "X")];
        spec.extend(flags.iter().filter(|(bit, _)| self.has(*bit)).map(|(_, text)| *text));
        let counts = [(27, ", w = _width"), (28, ", p = _precision")];
        let counts: String = counts.iter().filter(|(bit, _)| self.has(*bit)).map(|(_, text)| *text).collect();
        format!("{:?}, value{counts}", format!("{{0:{spec}{kind}}}"))
    }
}

/// `None` if the bytes are no template.
pub fn parse(mut bytes: &[u8]) -> Option<Vec<Item>> {
    fn number(bytes: &mut &[u8]) -> Option<u16> {
        Some(u16::from_le_bytes(bytes.split_off(..2)?.try_into().ok()?))
    }
    let (mut items, mut next_argument) = (Vec::new(), 0);
    loop {
        let head = *bytes.split_off_first()?;
        let has = |bit: u8| head >> bit & 1 == 1;
        items.push(match head {
            0 => return Some(items),
            1..=0x80 => {
                let len = if head == 0x80 { number(&mut bytes)? } else { head.into() };
                Item::Text(str::from_utf8(bytes.split_off(..len.into())?).ok()?.into())
            }
            0xc0.. => {
                let mut options = Options::DEFAULT;
                if has(0) {
                    options = Options::new(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))?;
                }
                let mut count = |present, indirect| {
                    let value = if has(present) { number(&mut bytes)? } else { 0 };
                    Some(if has(indirect) { Count::Argument(value.into()) } else { Count::Fixed(value) })
                };
                let (width, precision) = (count(1, 4)?, count(2, 5)?);
                let argument = if has(3) { number(&mut bytes)?.into() } else { next_argument };
                next_argument = argument + 1;
                Item::Placeholder(Placeholder { argument, options, width, precision })
            }
            _ => return None,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The template is the first word of the `Arguments`.
    fn parse_real(arguments: std::fmt::Arguments<'_>, len: usize) -> Vec<Item> {
        // SAFETY: `core::fmt` documents this representation.
        let [template, _] = unsafe { std::mem::transmute::<std::fmt::Arguments<'_>, [*const u8; 2]>(arguments) };
        // SAFETY: `len` is that of the test's template.
        parse(unsafe { std::slice::from_raw_parts(template, len) }).unwrap()
    }

    #[test]
    fn reads_this_compiler_s_templates() {
        let (value, width) = (1.5, 9);
        let items = parse_real(format_args!("at {value:é^+#width$.3?}"), 14);
        let [Item::Text(text), Item::Placeholder(placeholder)] = &items[..] else { panic!("{items:?}") };
        assert_eq!((text.as_str(), placeholder.argument), ("at ", 0));
        assert_eq!((placeholder.width, placeholder.precision), (Count::Argument(1), Count::Fixed(3)));
        assert_eq!(placeholder.options.write_arguments("?"), r#""{0:é^+#w$.p$?}", value, w = _width, p = _precision"#);
    }

    #[test]
    fn refuses_other_bytes() {
        for bytes in [&b""[..], b"\x05ab", b"\x81\0", b"\xc1\0", b"\xc1 \0\0\x80\0"] {
            assert_eq!(parse(bytes), None);
        }
    }
}
