//! The standard library's panicking functions.

use super::paths;
use crate::llvm::Function;

/// A symbol that demangles as the function to which `assert_failed` leads.
pub const ASSERT_FAILED_INNER: &str = "_ZN4core9panicking19assert_failed_inner17h0000000000000000E";

/// Whether the message of `slice_error_fail` shows the text, as it does up to Rust 1.95. The build script finds out.
pub fn quotes_sliced_text() -> bool {
    env!("QUOTES_SLICED_TEXT") == "true"
}

/// The functions whose message is made from their arguments.
const KNOWN: [&str; 10] = [
    "core::panicking::panic",
    "core::panicking::panic_nounwind",
    "core::panicking::panic_fmt",
    "core::panicking::panic_nounwind_fmt",
    "core::panicking::panic_bounds_check",
    "core::panicking::assert_failed_inner",
    "core::option::expect_failed",
    "core::result::unwrap_failed",
    "core::slice::index::slice_index_fail",
    "core::str::slice_error_fail",
];

/// Whether the message of this function is known. The others in `core` lead to one whose message is.
pub fn is_known(path: &str) -> bool {
    KNOWN.contains(&path) || constant_text(path).is_some()
}

/// The position of the `fmt::Arguments` among a function's parameters. They are two: a template and its values.
pub fn arguments_position(path: &str) -> Option<usize> {
    match path.strip_prefix("core::panicking::")? {
        "panic_fmt" | "panic_nounwind_fmt" => Some(0),
        "assert_failed_inner" => Some(5),
        _ => None,
    }
}

/// The message of a function that always says the same.
pub fn constant_text(path: &str) -> Option<&'static str> {
    Some(match path.strip_prefix("core::panicking::panic_").unwrap_or(path) {
        "core::option::unwrap_failed" => "called `Option::unwrap()` on a `None` value",
        "const::panic_const_add_overflow" => "attempt to add with overflow",
        "const::panic_const_sub_overflow" => "attempt to subtract with overflow",
        "const::panic_const_mul_overflow" => "attempt to multiply with overflow",
        "const::panic_const_div_overflow" => "attempt to divide with overflow",
        "const::panic_const_rem_overflow" => "attempt to calculate the remainder with overflow",
        "const::panic_const_neg_overflow" => "attempt to negate with overflow",
        "const::panic_const_shl_overflow" => "attempt to shift left with overflow",
        "const::panic_const_shr_overflow" => "attempt to shift right with overflow",
        "const::panic_const_div_by_zero" => "attempt to divide by zero",
        "const::panic_const_rem_by_zero" => "attempt to calculate the remainder with a divisor of zero",
        "null_pointer_dereference" => "null pointer dereference occurred",
        "cannot_unwind" => "panic in a function that cannot unwind",
        "in_cleanup" => "panic in a destructor during cleanup",
        "llvm.trap" | "std::process::abort" => "the region aborted",
        // The allocator never fails, which leaves the second only this cause.
        "alloc::raw_vec::capacity_overflow" | "alloc::raw_vec::handle_error" => "capacity overflow",
        "ndarray::arraytraits::array_out_of_bounds" => "ndarray: index out of bounds",
        _ => return None,
    })
}

/// The last segment of the path of a function whose message is made from its arguments.
pub fn name(path: &str) -> Option<&str> {
    path.rsplit("::").next().filter(|_| KNOWN.contains(&path))
}

/// Whether it is what `panic_any` calls, and `panic!` before the edition of 2021.
pub fn takes_payload(path: &str) -> bool {
    path.starts_with("std::panicking::begin_panic")
}

/// Whether it is an instantiation of the function that `assert_eq!` and `assert_ne!` call.
pub fn is_assertion(function: Function) -> bool {
    function.has_attribute("noreturn") && paths::is_instance_of(&function.path(), "core::panicking::assert_failed")
}

/// Whether a function that linking has left without a body is another crate's way to panic, such as its cold path for
/// a bad index. Calling it a panic spares the user the flag for bitcode.
pub fn is_unseen_panic(function: Function, path: &str) -> bool {
    let is_rust = function.name() != path;
    function.has_attribute("noreturn") && is_rust && !paths::is_standard(path) && !paths::is_ours(path)
}

/// Whether a call of this function is a panic. Such a function's body is not linked.
pub fn is_panic(function: Function, path: &str) -> bool {
    // The inline ones lead to another, or are not panics at all, like `unreachable_unchecked`.
    let outlined = function.is_declaration() || function.has_attribute("cold");
    let ends_process = path == "std::process::exit";
    let beyond_core = paths::is_standard(path) && paths::crate_of(path) != "core";
    // Those of `Vec::remove` and its kin only format a message, which is worth showing.
    let only_formats = paths::crate_of(path) == "alloc" && path.ends_with("::assert_failed");
    function.has_attribute("noreturn") && (is_known(path) || outlined && beyond_core && !ends_process && !only_formats)
}
