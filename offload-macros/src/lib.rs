//! The procedural macros of `offload-rs`. This crate is no public interface: use that one.
//!
//! A module imports only those below it in this table.
//!
//! | Module | Its job |
//! |---|---|
//! | `items` | Finds the marked loops, marked blocks and task groups in an item. |
//! | `conditions` | Learns from rustc which `cfg` and `cfg_attr` conditions hold, and applies them. |
//! | `emit` | Writes a region's expansion: its source, its sinks with their rules of ownership, and its body. |
//! | `analyse` | Finds and rewrites what the body writes, and its inner loops. |
//! | `parse` | Reads a loop's clauses and header, and holds the help texts. |
//! | `syntax`, `image` | Helpers over tokens and places; and the call of the builder, which embeds the kernels. |

mod analyse;
mod conditions;
mod emit;
mod image;
mod items;
mod parse;
mod syntax;

use conditions::{Call, Caller};
use proc_macro::TokenStream;

/// Expands the `#[target]` loops and blocks, and the `#[taskgroup]`s, in a fn, impl, trait or inline mod.
///
/// Stable Rust allows no attribute macro on a statement, so this one stands on the item around them.
/// `#[offload(crate = path)]` is for a dependency that has been renamed.
///
/// It also takes two defaults. `fast_math` goes to every outermost region in the item, and `nowait` to each outermost
/// loop that writes `Buffer`s or `Grid`s and nothing else.
///
/// A mark may be conditional, as in `#[cfg_attr(feature = "gpu", target)]`. Where the condition is false, the code stays
/// plain.
///
/// ```
/// use offload::offload;
///
/// #[offload]
/// fn dot(x: &[f64], y: &[f64]) -> f64 {
///     let mut sum = 0.0;
///     #[target(reduction(+: sum))]
///     for i in 0..x.len() {
///         sum += x[i] * y[i];
///     }
///     sum
/// }
///
/// assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
/// ```
#[proc_macro_attribute]
pub fn offload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    items::expand(&Call::new(Caller::Offload, arguments.into()), item.into()).into()
}

/// Makes a fn's one top-level `for` loop a region, which runs on the GPU, or on all CPU cores where there is none.
///
/// It takes the clauses of a `#[target]` loop, and `crate = path` for a dependency that has been renamed.
///
/// ```
/// #[offload::target(map(tofrom: x))]
/// fn add_index(x: &mut [i32]) {
///     for j in 0..x.len() {
///         x[j] += j as i32;
///     }
/// }
///
/// let mut x = [10; 3];
/// add_index(&mut x);
/// assert_eq!(x, [10, 11, 12]);
/// ```
#[proc_macro_attribute]
pub fn target(clauses: TokenStream, item: TokenStream) -> TokenStream {
    items::expand(&Call::new(Caller::Target, clauses.into()), item.into()).into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn resume(call: TokenStream, item: TokenStream) -> TokenStream {
    items::expand(&syn::parse_macro_input!(call), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn image(krate: TokenStream) -> TokenStream {
    image::expand(krate.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn worker(input: TokenStream) -> TokenStream {
    image::worker(input.into()).into()
}
