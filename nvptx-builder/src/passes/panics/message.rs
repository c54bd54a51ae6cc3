//! What each of the standard library's panicking functions says, as source text with [holes](super::holes).

use super::holes::{hole, split};
use super::reading::Reading;
use crate::known::fmt_template::{Count, Item, Options, Placeholder};
use crate::known::formatters::Formatter;
use crate::known::{panics, paths};
use crate::llvm::Value;

/// How the message of a function that is not known starts. The function's path follows.
pub const UNKNOWN: &str = "panicked in";
/// What stands for a text whose template is no constant.
pub const UNREAD_TEMPLATE: &str = "<Arguments>";
/// The values of so many holes fit in the fault record, whatever their types.
const MOST_HOLES: usize = 56;

/// A call's `fmt::Arguments`.
pub struct Template<'a> {
    pub items: &'a [Item],
    /// From this argument of the call on, each of its values has two: an address, and a formatter or a count.
    pub values_from: usize,
}

/// The message of one panicking call, and the IR that loads its values. Both name the call's arguments `%p0`, `%p1` and so on.
pub struct Message<'a, 'c> {
    arguments: &'a [Value<'c>],
    pub instructions: String,
    pub source: String,
    values: usize,
}

impl<'a, 'c> Message<'a, 'c> {
    /// `template` is `None` if the function takes none, or if it is not a constant.
    pub fn new(path: &str, arguments: &'a [Value<'c>], template: Option<Template>) -> Self {
        let mut this = Self { arguments, instructions: String::new(), source: String::new(), values: 0 };
        let name = panics::name(path).unwrap_or_default();
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().to_string()).collect();
        let number = |index| hole(&format!("i64 %p{index}"));
        let text = hole("ptr %p0, i64 %p1");
        // The types guard against a standard library whose signatures differ.
        match (name, &types.iter().map(String::as_str).collect::<Vec<_>>()[..]) {
            ("panic_fmt" | "panic_nounwind_fmt", _) => this.template(template),
            ("panic" | "panic_nounwind" | "expect_failed", ["ptr", "i64", ..]) => {
                this.piece(format!("Display(Value::Str({text}))"));
            }
            ("panic_bounds_check", ["i64", "i64", "ptr"]) => {
                for (before, index) in [("index out of bounds: the len is ", 1), (" but the index is ", 0)] {
                    this.text(before);
                    this.piece(format!("Display(Value::Scalar(Scalar::Unsigned, {}))", number(index)));
                }
            }
            ("slice_index_fail", ["i64", "i64", "i64", "ptr"]) => {
                this.piece(format!("SliceRange({}, {}, {})", number(0), number(1), number(2)));
            }
            ("slice_error_fail", ["ptr", "i64", "i64", "i64", "ptr"]) => {
                let piece = if panics::quotes_sliced_text() { "QuotedStrRange" } else { "StrRange" };
                this.piece(format!("{piece}({text}, {}, {})", number(2), number(3)));
            }
            ("unwrap_failed", ["ptr", "i64", "ptr", "ptr", "ptr"]) => {
                this.piece(format!("Display(Value::Str({text}))"));
                this.text(": ");
                this.dyn_debug(2);
            }
            ("assert_failed_inner", ["i8", "ptr", "ptr", "ptr", "ptr", "ptr", "ptr", "ptr", ..]) => {
                this.assertion(template);
            }
            _ if panics::takes_payload(path) => {
                let literal =
                    arguments.first().zip(arguments.get(1)).and_then(|(start, len)| constant_bytes(*start, *len));
                this.text(&literal.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or("Box<dyn Any>".into()));
            }
            _ => this.text(
                &panics::constant_text(path)
                    .map_or_else(|| format!("{UNKNOWN} `{}`", paths::plain(path)), String::from),
            ),
        }
        this
    }

    fn piece(&mut self, piece: String) {
        self.source += &format!("Piece::{piece}, ");
    }

    fn text(&mut self, text: &str) {
        self.piece(format!("Text({text:?})"));
    }

    fn assertion(&mut self, template: Option<Template>) {
        let relation = self.arguments[0].as_integer().and_then(|kind| ["==", "!=", "matches"].get(kind as usize));
        self.text(
            &relation.map_or("assertion failed".into(), |relation| format!("assertion `left {relation} right` failed")),
        );
        if !self.arguments[5].is_zero() {
            self.text(": ");
            self.template(template);
        }
        for (label, index) in [("\n  left: ", 1), ("\n right: ", 3)] {
            self.text(label);
            self.dyn_debug(index);
        }
    }

    fn template(&mut self, template: Option<Template>) {
        let Some(Template { items, values_from }) = template else { return self.text(UNREAD_TEMPLATE) };
        for item in items {
            match item {
                Item::Text(text) => self.text(text),
                Item::Placeholder(placeholder) => self.placeholder(placeholder, values_from),
            }
        }
    }

    fn placeholder(&mut self, placeholder: &Placeholder, values_from: usize) {
        let index = values_from + 2 * placeholder.argument;
        let (value, kind) = self.value(index, Some(self.arguments[index + 1]));
        let count = |count| match count {
            Count::Fixed(count) => format!("Bits::Known({count})"),
            Count::Argument(argument) => hole(&format!("i16 %p{}", values_from + 2 * argument + 1)),
        };
        self.piece(match (kind, placeholder.options) {
            (None, _) | (Some(""), Options::DEFAULT) => format!("Display({value})"),
            (Some("?"), Options::DEFAULT) => format!("Debug({value})"),
            (Some(kind), options) => format!(
                "Formatted({value}, {}, {}, |value, _width, _precision, f| ::core::write!(f, {}))",
                count(placeholder.width),
                count(placeholder.precision),
                options.write_arguments(kind)
            ),
        });
    }

    /// A `&dyn Debug`: this argument, and the vtable after it.
    fn dyn_debug(&mut self, index: usize) {
        let vtable = self.arguments[index + 1].as_variable().and_then(|vtable| vtable.initializer());
        let (value, _) = self.value(index, vtable.and_then(|vtable| vtable.operands().pop()));
        self.piece(format!("Debug({value})"));
    }

    /// The source of the value that an argument points to and, if that can be shown, the end of its placeholder.
    fn value(&mut self, index: usize, formatter: Option<Value>) -> (String, Option<&'static str>) {
        let function = formatter.and_then(Value::as_function);
        let Some((function, formatter)) = function.zip(function.and_then(Formatter::of)) else {
            return (Reading::opaque("value").source, None);
        };
        let reading = Reading::of(function, &formatter);
        if (split(&self.source).count() + split(&reading.source).count()) / 2 > MOST_HOLES {
            return (Reading::opaque(&formatter.ty).source, None);
        }
        self.values += 1;
        let prefix = format!("%v{}.", self.values);
        self.instructions += &format!("{prefix}0 = bitcast ptr %p{index} to ptr\n");
        self.instructions += &reading.instructions.replace("%~", &prefix);
        (reading.source.replace("%~", &prefix), (!formatter.is_pointer()).then_some(formatter.kind))
    }
}

/// The bytes of a slice, if it is a constant.
pub fn constant_bytes(start: Value, len: Value) -> Option<Vec<u8>> {
    match len.as_integer()? as usize {
        0 => Some(Vec::new()),
        len => {
            let variable = start.as_variable().filter(|variable| variable.is_immutable())?;
            Some(variable.initializer()?.as_bytes()?.get(..len)?.to_vec())
        }
    }
}
