//! Emits the checks by which rustc, or the program as it runs, confirms what the analysis has read from spelling.

use crate::analyse::methods::verdicts;
use crate::analyse::{Analysis, Recheck};
use crate::parse::header::{Foreign, Nest, Source, bindings, macro_bindings, mutable_bindings};
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, identifiers, is_conditional, local, receiver, same_variable, start_of};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit::Visit;
use syn::{ExprForLoop, Pat, Stmt};

/// The condition under which each pair of spellings is one place, if there are any.
pub fn same_places(spellings: &[(Place, Place)], krate: &Crate) -> Option<TokenStream> {
    let mut conditions = Vec::new();
    for (first, other) in spellings {
        let span = generated(start_of(other));
        let confirm = krate.confirm(span);
        let ((stem, stars), (its_stem, its_stars)) = (first.without_stars(), other.without_stars());
        if !stem.is_spelt_as(&its_stem) {
            conditions.push(quote_spanned!(span=> #confirm::is_same_place(&#stem, &#its_stem)));
        }
        for count in stars.min(its_stars)..stars.max(its_stars) {
            let stars = std::iter::repeat_n(quote_spanned!(span=> *), count);
            conditions.push(quote_spanned! {span=> ({
                use #confirm::{OtherPointer as _, StandardPointer as _};
                #confirm::Dereferenced(&#(#stars)* #stem).offload_is_transparent()
            })});
        }
    }
    conditions.into_iter().reduce(|all, next| quote!(#all && #next))
}

/// Dead code that compiles only if `iter`, `len` and their kin are the slice's methods, wherever the region has
/// replaced them with its own.
pub fn slice_methods(nest: &Nest, analysis: &Analysis, krate: &Crate) -> TokenStream {
    let mut calls = Vec::new();
    nest.levels.iter().for_each(|level| header_calls(&level.source, &mut calls));
    let arrays = analysis.arrays.iter().map(|array| (&array.place, &array.len));
    for (place, len) in arrays.chain(analysis.reductions.iter().map(|reduction| (&reduction.place, &reduction.len))) {
        let place = place.receiver();
        calls.extend(len.iter().map(|len| quote_spanned!(generated(len.span())=> #place.len())));
    }
    let rivals = [
        quote!(RegionsCallNoOtherIterOfBuffers as _, RegionsCallOnlyTheMethodsOfSlices as _),
        quote!(RegionsCallNoIterOfPointers as _, RegionsCallNoMethodsOfPointers as _),
        quote!(RegionsCallNoIterOfReferences as _, RegionsCallNoMethodsOfReferences as _),
    ];
    rivals.into_iter().map(|traits| unreached(traits, calls.clone(), krate)).collect()
}

/// Dead code that compiles only if a source that is spelt as another crate's is that crate's. It also uses the imports
/// that the spelling needs.
pub fn foreign_source(nest: &Nest, krate: &Crate) -> TokenStream {
    let checks = nest.foreign.iter().map(|(foreign, source)| {
        let (span, source) = (generated(start_of(source)), receiver(source));
        let confirm = krate.confirm(span);
        match foreign {
            Foreign::Rayon => quote_spanned!(span=> #confirm::expect_parallel(#source.map(|_| ()))),
            Foreign::Ndarray => quote_spanned!(span=> #confirm::expect_ndarray_zip(#source)),
        }
    });
    unreached(TokenStream::new(), checks.collect(), krate)
}

/// Dead code that compiles only if no `move` closure would, in the plain loop, change a copy of its place.
pub fn moved_places(nest: &Nest, analysis: &Analysis, krate: &Crate) -> TokenStream {
    let arrays = analysis.arrays.iter().flat_map(|array| &array.moved);
    let reduced = analysis.reductions.iter().flat_map(|reduction| &reduction.moved);
    let running = analysis.running.iter().map(|running| &running.place).filter(|_| nest.moves);
    let checks = arrays.chain(reduced).chain(running).map(|place| {
        let span = generated(start_of(place));
        let confirm = krate.confirm(span);
        let verdict = place.captures().into_iter().rfold(
            quote_spanned!(span=> #confirm::Moved),
            |inner, part| quote_spanned!(span=> #confirm::Captured(&#part).offload_capture(#inner)),
        );
        quote_spanned!(span=> #confirm::expect_moved(#verdict))
    });
    unreached(quote!(CapturedCopy as _, CapturedOwner as _, CapturedPointer as _), checks.collect(), krate)
}

/// Dead code that compiles only if what `put_pixel` and its kin are called on is an image just where a clause says so.
pub fn images(analysis: &Analysis, krate: &Crate) -> TokenStream {
    let pixels = |place: &Place| {
        let (span, private) = (generated(start_of(place)), krate.private(generated(start_of(place))));
        (span, quote_spanned!(span=> #private::pixels))
    };
    let indexed = analysis.images.indexed.iter().map(|image| {
        let (span, pixels) = pixels(image);
        quote_spanned!(span=> #pixels::expect_image(&#image))
    });
    let unmapped = analysis.images.unmapped.iter().map(|receiver| {
        let (span, pixels) = pixels(receiver);
        quote_spanned! {span=> {
            use #pixels::{UnmappedImage as _, UnmappedOther as _};
            #pixels::expect_mapped(#pixels::Unmapped(&#receiver).offload_verdict())
        }}
    });
    unreached(TokenStream::new(), indexed.chain(unmapped).collect(), krate)
}

/// Dead code that compiles only if no method in the `watched` loop changes what the region only reads.
pub fn unchanged_receivers(watched: &ExprForLoop, krate: &Crate) -> TokenStream {
    let (span, [on_element, on_whole, on_push]) = (Span::mixed_site(), verdicts());
    let (private, marker) = (krate.private(span), quote_spanned!(span=> ::core::marker::PhantomData));
    let checks = dead(quote_spanned! {span=>
        let (#on_element, #on_whole, #on_push) = (#marker, #marker, #marker);
        #watched
        let _: #marker<#private::methods::OnElement> = #on_element;
        let _: #marker<#private::methods::OnWhole> = #on_whole;
        let _: #marker<#private::methods::OnPush> = #on_push;
    });
    quote_spanned!(span=> #[allow(clippy::assign_op_pattern)] #checks)
}

/// Has rustc check the types of `values`, with the `traits` of the runtime's `confirm` in scope.
fn unreached(traits: TokenStream, values: Vec<TokenStream>, krate: &Crate) -> TokenStream {
    if values.is_empty() {
        return TokenStream::new();
    }
    let (span, confirm) = (Span::mixed_site(), krate.confirm(Span::mixed_site()));
    dead(quote_spanned!(span=> use #confirm::{#traits}; #(let _ = #values;)*))
}

/// Has rustc check the types of `statements` but not their borrows, whose errors the region itself reports.
///
/// They follow a call that never returns. rustc learns that only after them, and so does not warn that they are
/// unreachable. An `allow` would clash with a user's `forbid`.
fn dead(statements: TokenStream) -> TokenStream {
    quote_spanned! {Span::mixed_site()=>
        if false {
            let __stop: fn() -> _ = || ::core::unreachable!();
            __stop();
            #statements
            let _: fn() -> ! = __stop;
        }
    }
}

fn header_calls(source: &Source, calls: &mut Vec<TokenStream>) {
    match source {
        // A range of an array is a slice, whose own methods come before any trait's.
        Source::Array(array) if array.ranges.is_empty() => {
            let (base, size) = (receiver(&array.written_as), array.slices.as_ref().map(|_| quote!(1)));
            calls.extend(array.method.iter().map(|name| quote_spanned!(generated(name.span())=> #base.#name(#size))));
        }
        Source::Array(_) | Source::Value(_) | Source::Iterator(_) | Source::Open(_) | Source::Listing(_) => {}
        Source::Adapted(inner, ..) => header_calls(inner, calls),
        Source::Zip(first, second, _) => {
            header_calls(first, calls);
            header_calls(second, calls);
        }
    }
}

/// A `let` between collapsed loops, with a check that the inner loop cannot change its variables through a `Cell`.
pub fn unchanging_let(stmt: &Stmt, nest: &Nest, krate: &Crate) -> TokenStream {
    let Stmt::Local(local) = stmt else { unreachable!("only `let`s stand between collapsed loops") };
    let conditions: Vec<_> = local.attrs.iter().filter(|it| is_conditional(std::slice::from_ref(it))).collect();
    // An upper-case name in a pattern is a constant or a variant.
    let variables = bindings(&local.pat).into_iter().filter(|name| !name.to_string().starts_with(char::is_uppercase));
    let checks = variables.map(|name| {
        let confirm = krate.confirm(generated(name.span()));
        quote_spanned!(generated(name.span())=> #(#conditions)* #confirm::expect_unchanging(&#name);)
    });
    let kept = kept_bindings(&local.pat, nest, krate).into_iter().map(|keep| quote!(#(#conditions)* #keep));
    quote!(#stmt #(#checks)* #(#kept)*)
}

/// Statements that borrow, to the end of the iteration, what the macros in a pattern outside the innermost loop may
/// have declared. So rustc refuses a change, which the next iteration would not see.
pub fn kept_bindings(pattern: &Pat, nest: &Nest, krate: &Crate) -> Vec<TokenStream> {
    let mut names = macro_bindings(pattern);
    // A name that nothing uses cannot change, and may be no variable at all.
    names.retain(|name| {
        let mut uses = Uses { name, found: false };
        nest.levels.iter().flat_map(|level| &level.lets).chain(&nest.body.stmts).for_each(|it| uses.visit_stmt(it));
        uses.found
    });
    let keep = |name: Ident| {
        let (span, kept) = (generated(name.span()), local("kept"));
        let confirm = krate.confirm(span);
        quote_spanned!(span=> let #kept = #confirm::keep_unchanged(&#name);)
    };
    names.into_iter().map(keep).collect()
}

/// Finds a variable in expressions, and among the tokens of their macros.
struct Uses<'a> {
    name: &'a Ident,
    found: bool,
}

impl Visit<'_> for Uses<'_> {
    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        self.found |= path.path.get_ident().is_some_and(|used| same_variable(used, self.name));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let used = identifiers(call.tokens.clone());
        self.found |= used.iter().any(|(used, is_field)| !is_field && same_variable(used, self.name));
    }

    fn visit_pat(&mut self, pattern: &Pat) {
        if !matches!(pattern, Pat::Macro(_)) {
            syn::visit::visit_pat(self, pattern);
        }
    }
}

/// The statements that note the outer loops' `mut` variables just before the loop inside number `depth`, and those
/// that confirm, after the body, that they have those values still.
pub fn unchanged_variables(nest: &Nest, depth: usize, krate: &Crate) -> (TokenStream, TokenStream) {
    let outer = nest.levels[..=depth].iter().filter(|_| depth + 1 < nest.levels.len());
    let each = outer.flat_map(|level| mutable_bindings(&level.pattern)).enumerate().map(|(number, binding)| {
        let (variable, old) = (binding.ident, local(format_args!("old_{depth}_{number}")));
        let (span, name) = (variable.span(), variable.to_string());
        let confirm = krate.confirm(span);
        (quote!(let #old = #variable;), quote_spanned!(span=> #confirm::confirm_unchanged(#old, #variable, #name);))
    });
    each.unzip()
}

/// The statements that evaluate the inner loops' headers again.
#[derive(Default)]
pub struct InnerBounds {
    pub declarations: TokenStream,
    pub before: TokenStream,
    pub after: TokenStream,
}

impl InnerBounds {
    /// Adds the checks that a loop's `header` needs, and returns the expression of its first evaluation.
    pub fn add(&mut self, depth: usize, header: TokenStream, needs: Recheck, at: Span, krate: &Crate) -> TokenStream {
        if !needs.before && !needs.after {
            return header;
        }
        let (bounds, confirm): (Ident, _) = (local(format_args!("bounds_{depth}")), krate.confirm(generated(at)));
        self.declarations.extend(quote_spanned!(generated(at)=> let mut #bounds = #confirm::InnerBounds::default();));
        let again = quote!(|| #header);
        let check = quote_spanned!(at=> #bounds.confirm(#again););
        self.before.extend(needs.before.then(|| check.clone()));
        self.after.extend(needs.after.then_some(check));
        quote!(#bounds.note(#header))
    }
}
