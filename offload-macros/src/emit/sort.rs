//! Emits a marked sort: one call, which takes the array and the order as values.

use super::call::{self, Call, Function};
use super::{Position, guard};
use crate::parse::clauses::Clauses;
use crate::parse::sort::{Order, Sort};
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, local, peel, receiver, start_of, text};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

/// What replaces `sort`. It has no `position` in a marked loop, whose analysis then takes the result for plain code.
pub fn sort(
    sort: &Sort,
    clauses: &Clauses,
    krate: &Crate,
    function: &Function,
    position: Option<Position>,
) -> TokenStream {
    let at = sort.call.method.span();
    let (call, span) = (Call { krate, function, at, names: Vec::new() }, generated(at));
    let (path, private, user_private) = (krate.path(span), krate.private(span), krate.private(at));
    let (run, hash, image) = match position {
        Some(Position::Outermost(hash)) => {
            ("launch", hash, quote_spanned!(span=> const _: () = { #private::image!(#path); };))
        }
        Some(_) => ("run_in_block", 0, TokenStream::new()),
        None => ("run_inner", 0, TokenStream::new()),
    };
    // `fast_math` is left out: it could round one key in two ways.
    let (run, key, site, settings) =
        (Ident::new(run, at), call.key(hash, &[(true, "STEPS")]), call.site(), local("clauses"));
    let (early, elements) = elements(sort, krate, position.is_none());
    let order = match sort.order {
        Order::Natural => "naturally",
        Order::Comparison => "by",
        Order::Key => "by_key",
    };
    let (order, arguments) = (Ident::new(order, at), &sort.call.args);
    // The tuple puts an error about the order at the method's name.
    let ordered = quote_spanned!(at=> (#elements.#order(#arguments),).0);
    let launched = quote_spanned!(at=> #user_private::sort::#run(#key, #site, #settings, #ordered));

    let by_default = clauses.nowait_by_default && clauses.nowait.is_none() && position.is_some();
    let (guard, mut values) = (guard(), call.clauses(clauses));
    values.extend(by_default.then(|| quote!(.with_default_nowait())));
    let end = match clauses.nowait {
        Some(_) => quote_spanned!(span=> #guard.keep(#launched)),
        None if by_default => quote_spanned!(at=> #launched.wait_unless_only_buffers()),
        None => quote_spanned!(at=> (#user_private::Launched::wait)(#launched)),
    };
    // The analysis of a loop would take these for uses of its arrays.
    let names = position.map(|_| call::name_checks(clauses));
    quote_spanned! {span=> {
        use #private::Place as _;
        #image
        #names
        let #settings = #values;
        #early
        #end;
    }}
}

/// The statements that come first, and the expression of the runtime's `Unordered`.
fn elements(sort: &Sort, krate: &Crate, in_loop: bool) -> (TokenStream, TokenStream) {
    // A loop must see which range the iteration writes. Elsewhere a range of a `Buffer` must not bring that home.
    let (base, mut ranges) = sort.array();
    let array = if in_loop { &*sort.call.receiver } else { base };
    // The builder takes the kernel's line from this closure.
    let name = Place::of(base).map_or_else(|| text(base), |place| place.to_string());
    let name = syn::LitStr::new(&name, sort.call.method.span());
    let name = quote_spanned!(name.span()=> || #name);
    ranges.retain(|_| !in_loop);
    let (span, whole) = (generated(start_of(array)), receiver(array));
    let borrowed = match in_loop && lies_in_element(array) {
        true => quote_spanned!(span=> &mut #whole),
        false => quote_spanned!(span=> #whole.offload_borrow()),
    };
    let (private, confirm) = (krate.private(span), confirm_method(sort, krate));
    let mut elements = quote_spanned!(span=> #private::sort::unordered(#borrowed, #name, #confirm));
    let mut early = TokenStream::new();
    for (number, range) in ranges.into_iter().enumerate() {
        let mut value = quote!(#range);
        // A range may name its array, as in `v[..v.len() - 1]`.
        if Place::of(array).is_some() {
            let variable = local(format_args!("range_{number}"));
            early.extend(quote_spanned!(span=> let #variable = #range;));
            value = quote!(#variable);
        }
        elements = quote_spanned!(start_of(range)=> #elements.narrow(#value));
    }
    (early, elements)
}

fn lies_in_element(place: &Expr) -> bool {
    match peel(place) {
        Expr::Index(_) => true,
        Expr::Field(syn::ExprField { base, .. }) | Expr::Unary(syn::ExprUnary { expr: base, .. }) => {
            lies_in_element(base)
        }
        _ => false,
    }
}

/// A closure that never runs, and compiles only if no trait of the program's takes the call from the slice.
fn confirm_method(sort: &Sort, krate: &Crate) -> TokenStream {
    let (method, span) = (&sort.call.method, generated(sort.call.method.span()));
    let (array, samples, confirm) = (local("array"), local("samples"), krate.confirm(span));
    let argument = match sort.order {
        Order::Natural => None,
        Order::Comparison => Some(quote!(#samples.comparison)),
        Order::Key => Some(quote!(#samples.key)),
    };
    let method = Ident::new(&method.to_string(), span);
    let call = quote_spanned!(span=> let _ = (*#array).#method(#argument););
    let rivals =
        ["RegionsCallOnlyTheMethodsOfSlices", "RegionsCallNoMethodsOfPointers", "RegionsCallNoMethodsOfReferences"];
    let rivals = rivals.map(|name| Ident::new(name, span));
    // The last call uses rayon's trait, if the method is that one's, so that its import is not unused.
    quote_spanned!(span=> |#array, #samples| { #({ use #confirm::#rivals as _; #call })* #call })
}
