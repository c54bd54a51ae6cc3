//! Emits what a loop runs over.

use crate::parse::header::{Array, Listing, Source, Zipper, consumed, halves, plain_binding};
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, local, peel_mut, receiver, start_of, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Pat};

/// The parts of a header that go into variables before the rest, in the order in which the plain loop evaluates them.
#[derive(Default)]
pub(super) struct EarlyValues(Vec<(Ident, TokenStream)>);

impl EarlyValues {
    /// Puts `value` before those from `position` on, and gives its variable.
    fn insert(&mut self, position: usize, value: TokenStream) -> Ident {
        let variable = local(format_args!("value_{}", self.0.len()));
        self.0.insert(position, (variable.clone(), value));
        variable
    }

    /// Each value outlives `rest`, and the temporaries that it was made from outlive the value.
    pub fn around(self, rest: TokenStream) -> TokenStream {
        self.0.into_iter().rfold(rest, |rest, (variable, value)| {
            quote_spanned!(generated(variable.span())=> match (#value,) { (mut #variable,) => #rest })
        })
    }
}

impl Source {
    /// The expression of the loop's `Sequence`. `assigns` tells whether every iteration assigns an item unread.
    pub(super) fn emit(
        &self,
        krate: &Crate,
        pattern: Option<&Pat>,
        assigns: &dyn Fn(&Ident) -> bool,
        early: &mut EarlyValues,
    ) -> TokenStream {
        let (first, second) = halves(pattern);
        match self {
            Self::Value(value) => {
                let (span, name) = (start_of(value), name_of(consumed(value).unwrap_or(value)));
                let private = krate.private(span);
                let value = consumed(value).map(receiver).map_or_else(
                    || value.to_token_stream(),
                    |owner| quote_spanned!(span=> #owner.offload_hold().offload_release()),
                );
                quote_spanned!(span=> #private::sequence(#value, #name))
            }
            Self::Iterator(value) => {
                let (span, name) = (start_of(value), name_of(value));
                let (private, confirm) = (krate.private(span), krate.confirm(span));
                quote_spanned!(span=> #private::sequence(#confirm::expect_iterator(#value), #name))
            }
            Self::Open(range) => {
                let private = krate.private(start_of(range));
                quote_spanned!(start_of(range)=> #private::open(#range))
            }
            Self::Adapted(inner, name, Some(function)) if name == "map" => {
                let (span, private) = (generated(name.span()), krate.private(generated(name.span())));
                let inner = inner.emit(krate, None, assigns, early);
                let inner = early.insert(early.0.len(), inner);
                let function =
                    early.insert(early.0.len(), quote_spanned!(span=> #private::Sequence::mapper(&#inner, #function)));
                quote_spanned!(span=> #private::Sequence::map(#inner, &#function))
            }
            Self::Array(array) => array.emit(krate, pattern.and_then(plain_binding).is_some_and(assigns)),
            Self::Listing(listing) => listing.emit(krate, early),
            Self::Zip(a, b, zipper) => {
                let private = krate.private(Span::call_site());
                let (mut a, after_a) = (a.emit(krate, first, assigns, early), early.0.len());
                let b = b.emit(krate, second, assigns, early);
                if early.0.len() > after_a {
                    a = early.insert(after_a, a).into_token_stream();
                }
                match zipper {
                    Zipper::Method => quote!(#private::Sequence::zip(#a, #b)),
                    Zipper::Function(path) => {
                        quote!(#private::Sequence::zip(#a, (#b, #private::confirm::expect_std_zip(#path)).0))
                    }
                    Zipper::Shapes(and) => {
                        let private = krate.private(and.span());
                        quote_spanned!(and.span()=> #private::zip_shapes(#a, #b))
                    }
                }
            }
            Self::Adapted(inner, name, argument) => {
                let private = krate.private(name.span());
                let inner = inner.emit(krate, if name == "enumerate" { second } else { pattern }, assigns, early);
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
            true => quote_spanned!(span=> #array.offload_source(#name, #overwritten)),
            false if ranges.is_empty() && method.as_ref().is_some_and(|name| name == "iter") => {
                let (confirm, lent, array) = (krate.confirm(span), local("array"), receiver(written_as));
                // The type that `iter` is called on decides whose method that is, so it stays as it is written.
                quote_spanned! {span=>
                    match &#array { #lent => #confirm::read_by_iter((*#lent).offload_lend(), || (*#lent).#method()) }
                }
            }
            false => quote_spanned!(span=> #private::read(#array.offload_lend())),
        };
        let storage = ranges.iter().fold(whole, |storage, range| {
            let private = krate.private(start_of(range));
            quote_spanned!(start_of(range)=> #private::Storage::narrow(#storage, #range))
        });
        let (Some(method), Some(size)) = (method, slices) else {
            return quote_spanned!(span=> #private::Elementwise::elements(#storage));
        };
        let (private, exact) = (krate.private(method.span()), method.to_string().contains("exact"));
        match method == "windows" {
            true => quote_spanned!(method.span()=> #private::Storage::windows(#storage, #size)),
            false => quote_spanned!(method.span()=> #private::Storage::chunks::<#exact>(#storage, #size)),
        }
    }
}

impl Listing {
    /// Both meanings of the call, of which the receiver's type picks one.
    fn emit(&self, krate: &Crate, early: &mut EarlyValues) -> TokenStream {
        let (mut call, span) = (self.call.clone(), generated(start_of(&self.call)));
        let (names, private) =
            ([name_of(&call.receiver), name_of(&Expr::MethodCall(call.clone()))], krate.private(span));
        // A temporary would end with its branch.
        if let Some(temporary) = temporary_in(&mut call.receiver) {
            let variable = early.insert(early.0.len(), temporary.to_token_stream());
            *temporary = syn::parse_quote!(#variable);
        }
        let ([name, whole_name], array, method) = (names, receiver(&call.receiver), &call.method);
        let (meaning, arguments) = (local("meaning"), call.args.iter());
        let listed = match self.is_mutable() {
            true => quote_spanned!(span=> list_mut((#(#arguments,)*), #array.offload_borrow(), #name)),
            false => quote_spanned!(span=> list(&#array, (#(#arguments,)*))),
        };
        let confirm = krate.confirm(span);
        let called =
            if self.is_iterator { quote_spanned!(span=> #confirm::expect_iterator(#call)) } else { quote!(#call) };
        quote_spanned! {span=> {
            use #private::listing::{KnownType as _, OtherType as _};
            let #meaning = match false {
                true => #private::listing::Asked(&#array, #private::listing::method::#method).offload_meaning(),
                false => ::core::default::Default::default(),
            };
            if #meaning.is_known() { #meaning.#listed } else { #meaning.call(#called, #whole_name) }
        }}
    }
}

/// The value that `place` lies in, unless that is a variable.
fn temporary_in(place: &mut Expr) -> Option<&mut Expr> {
    match peel_mut(place) {
        Expr::Path(_) => None,
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Index(syn::ExprIndex { expr: base, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => temporary_in(base),
        value => Some(value),
    }
}
