//! Emits what a loop runs over.

use crate::parse::header::{Array, Source, halves, plain_binding};
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, local, receiver, start_of, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, Pat};

impl Source {
    /// The expression of the loop's `Sequence`. `assigns` tells whether every iteration assigns an item unread.
    pub(super) fn emit(&self, krate: &Crate, pattern: Option<&Pat>, assigns: &dyn Fn(&Ident) -> bool) -> TokenStream {
        let (first, second) = halves(pattern);
        match self {
            Self::Value(value) => {
                let (span, name) = (start_of(value), name_of(value));
                let private = krate.private(span);
                quote_spanned!(span=> #private::sequence(#value, #name))
            }
            Self::Iterator(value) => {
                let (span, name) = (start_of(value), name_of(value));
                let (private, confirm) = (krate.private(span), krate.confirm(span));
                quote_spanned!(span=> #private::sequence(#confirm::expect_iterator(#value), #name))
            }
            Self::Array(array) => array.emit(krate, pattern.and_then(plain_binding).is_some_and(assigns)),
            Self::Zip(a, b, function) => {
                let private = krate.private(Span::call_site());
                let (a, b) = (a.emit(krate, first, assigns), b.emit(krate, second, assigns));
                let check = function.iter();
                quote!(#private::Sequence::zip(#a, (#b, #(#private::confirm::expect_std_zip(#check))*).0))
            }
            Self::Adapted(inner, name, argument) => {
                let private = krate.private(name.span());
                let inner = inner.emit(krate, if name == "enumerate" { second } else { pattern }, assigns);
                quote_spanned!(name.span()=> #private::Sequence::#name(#inner, #argument))
            }
        }
    }
}

/// The expression of an array's `Name`.
fn name_of(array: &Expr) -> TokenStream {
    let name = Place::of(array).map_or_else(|| text(array), |place| place.to_string());
    quote!(|| #name)
}

impl Array {
    fn emit(&self, krate: &Crate, overwritten: bool) -> TokenStream {
        let Self { base, written_as, ranges, mutable, method, slices } = self;
        let span = generated(start_of(base));
        let private = krate.private(span);
        let (array, name) = (receiver(base), name_of(base));
        let whole = match mutable {
            true => quote_spanned!(span=> #private::Exclusive::new(#array.offload_write(#name), #overwritten)),
            false if ranges.is_empty() && method.as_ref().is_some_and(|name| name == "iter") => {
                let (confirm, lent, array) = (krate.confirm(span), local("array"), receiver(written_as));
                quote_spanned!(span=> #confirm::read_by_iter(&#array, |#lent| (*#lent).#method()))
            }
            false => quote_spanned!(span=> #private::read(&#array)),
        };
        let storage = ranges.iter().fold(whole, |storage, range| {
            let private = krate.private(start_of(range));
            quote_spanned!(start_of(range)=> #private::Storage::narrow(#storage, #range))
        });
        let (Some(method), Some(size)) = (method, slices) else {
            return quote_spanned!(span=> #private::Storage::elements(#storage));
        };
        let (private, exact) = (krate.private(method.span()), method.to_string().contains("exact"));
        match method == "windows" {
            true => quote_spanned!(method.span()=> #private::Storage::windows(#storage, #size)),
            false => quote_spanned!(method.span()=> #private::Storage::chunks::<#exact>(#storage, #size)),
        }
    }
}
