//! Panics that the builder itself adds to a kernel.

use super::detach::MESSAGE;
use super::holes::hole;

/// Declares a detached panic with this message. See [`MESSAGE`] for its `parameters`.
pub fn declaration(name: &str, parameters: &str, message: &str) -> String {
    let message: String = message.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    // A call that stood for several would have no constant location.
    format!("declare void @{name}({parameters}) cold noreturn nounwind nomerge \"{MESSAGE}\"=\"{message}\"\n")
}

/// A message with no values.
pub fn plain(text: &str) -> String {
    format!("Piece::Text({text:?}), ")
}

/// A message with a `u64` between two texts.
pub fn with_number(before: &str, after: &str) -> String {
    format!("{}Piece::Display(Value::Scalar(Scalar::Unsigned, {})), {}", plain(before), hole("i64"), plain(after))
}
