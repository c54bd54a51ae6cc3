//! Text to tokens.

use super::{Error, Number};

#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    /// A name, a directive with its dot, or an opcode with its modifiers.
    Word(&'a str),
    Number(Number),
    /// A string in quotes, whose contents matter to no instruction.
    Text,
    Mark(u8),
    End,
}

/// Each token with its line. The last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(u32, Token<'_>)>, Error> {
    let (mut tokens, mut line, mut rest) = (Vec::new(), 1, text);
    while let Some(&first) = rest.as_bytes().first() {
        let error = |detail: String| Error { line, detail };
        let through = |start: usize, end: &str| {
            let found = rest[start..].find(end).ok_or_else(|| error(format!("a missing `{end}`")));
            found.map(|at| start + at + end.len())
        };
        let word = || 1 + rest.bytes().skip(1).take_while(|c| c.is_ascii_alphanumeric() || b"_$.".contains(c)).count();
        let (length, token) = match first {
            b' ' | b'\t' | b'\r' | b'\n' => (1, None),
            b'/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), None),
            b'/' if rest.starts_with("/*") => (through(2, "*/")?, None),
            b'"' => (through(1, "\"")?, Some(Token::Text)),
            b'0'..=b'9' => {
                let digits = &rest[..word()];
                let number = number(digits).ok_or_else(|| error(format!("a malformed number, `{digits}`")))?;
                (digits.len(), Some(Token::Number(number)))
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%' | b'.' => {
                let word = &rest[..word()];
                (word.len(), Some(Token::Word(word)))
            }
            _ if first.is_ascii_punctuation() => (1, Some(Token::Mark(first))),
            _ => return Err(error(format!("an unexpected byte, {first:#04x}"))),
        };
        match token {
            Some(token) => tokens.push((line, token)),
            None => line += rest.bytes().take(length).filter(|c| *c == b'\n').count() as u32,
        }
        rest = &rest[length..];
    }
    tokens.push((line, Token::End));
    Ok(tokens)
}

fn number(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok();
    Some(match text.split_at_checked(2).unwrap_or_default() {
        ("0x" | "0X", digits) => Number::Integer(integer(digits, 16)?),
        ("0b" | "0B", digits) => Number::Integer(integer(digits, 2)?),
        ("0f" | "0F", digits) if digits.len() == 8 => Number::Single(integer(digits, 16)? as u32),
        ("0d" | "0D", digits) if digits.len() == 16 => Number::Double(integer(digits, 16)?),
        _ if text.contains('.') => Number::Double(text.parse::<f64>().ok()?.to_bits()),
        _ => Number::Integer(integer(text, if text.starts_with('0') { 8 } else { 10 })?),
    })
}
