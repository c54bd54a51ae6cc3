//! Emits a marked block: a closure that borrows what the plain block does, and runs once.

use super::call::{self, Call, Function};
use crate::parse::clauses::Clauses;
use crate::syntax::{Crate, generated, start_of};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::ExprBlock;

/// What replaces `block`, whose own marked loops have been expanded. `hash` is that of its tokens before that.
pub fn block(block: &ExprBlock, clauses: &Clauses, krate: &Crate, function: &Function, hash: u64) -> TokenStream {
    let at = block.block.brace_token.span.open();
    let (call, span) = (Call { krate, function, at, names: Vec::new() }, generated(at));
    let (path, private) = (krate.path(span), krate.private(span));
    let flags = [(true, "BLOCK"), (clauses.fast_math.is_some(), "FAST_MATH")];
    let (key, site, values, names) =
        (call.key(hash, &flags), call.site(), call.clauses(clauses), call::name_checks(clauses));
    let atomics = clauses.atomics.iter().map(|place| {
        let (atomic, name) = (place.receiver(), place.to_string());
        quote_spanned!(generated(start_of(place))=> #private::share_atomics(#atomic.offload_atomic(|| #name));)
    });
    let statements = quote_spanned!(span=> #(#atomics)* let (): () = #block; #private::Done);
    // rustc's errors name a captured variable only if the closure is the user's.
    let closure = quote_spanned!(at=> || { #statements });
    // A panic names the line where the call starts, and the path may be written in the attribute.
    let run = quote_spanned!(at=> (#private::run_block)(#key, #site, #values, #[inline(always)] #closure));
    quote_spanned! {span=> {
        use #private::Place as _;
        const _: () = { #private::image!(#path); };
        #names
        #run;
    }}
}
