//! Emits a region: its source, its sinks, its body as a closure, and the launch.
//!
//! An expansion holds no `unsafe` of its own, so a mistake here ends in an error and never in a race.

mod ownership;
mod source;

use crate::analyse::{self, Analysis, WrittenArray};
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::{Crate, generated, local, receiver, start_of, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::hash::{DefaultHasher, Hash, Hasher};
use syn::ExprForLoop;

/// The variable of the `Guard` that waits for `nowait` regions.
pub fn guard() -> Ident {
    local("guard")
}

/// The block that replaces a marked loop in the function `function`.
pub fn region(marked: &ExprForLoop, clauses: &Clauses, krate: &Crate, function: &str) -> syn::Result<TokenStream> {
    let mut nest = Nest::parse(marked, clauses.collapse)?;
    let analysis = analyse::analyse(&mut nest, clauses, krate)?;
    let region = Region { nest, analysis, clauses, krate, at: marked.for_token.span };
    let mut hasher = DefaultHasher::new();
    text(marked).hash(&mut hasher);
    region.emit(hasher.finish(), function)
}

struct Region<'a> {
    nest: Nest,
    analysis: Analysis,
    clauses: &'a Clauses,
    krate: &'a Crate,
    /// The span of the loop's `for`.
    at: Span,
}

/// A region's sinks: the values that `launch` takes, the patterns in which the body receives their items, and the
/// statements that must stand before and after the launch.
#[derive(Default)]
struct Sinks {
    values: Vec<TokenStream>,
    patterns: Vec<TokenStream>,
    rules: TokenStream,
    lifts: TokenStream,
    restores: TokenStream,
}

impl Region<'_> {
    fn emit(&self, hash: u64, function: &str) -> syn::Result<TokenStream> {
        let span = generated(self.at);
        let (krate, private) = (self.krate.path(span), self.krate.private(span));
        let (source, settings, launched) = (local("source"), local("clauses"), local("region"));
        let Sinks { values, patterns, rules, lifts, restores } = self.sinks(&source)?;
        let pairs = |items: Vec<TokenStream>| items.into_iter().rfold(quote!(()), |rest, item| quote!((#item, #rest)));
        let (sinks, body) = (pairs(values), self.body(pairs(patterns)));
        let (names, clauses, loops, site) =
            (self.name_checks(), self.clause_values(), self.source(), self.site(function));
        let lengths = self.analysis.reductions.iter().filter_map(|reduction| reduction.prelude());

        let flags = [(self.clauses.fast_math, "FAST_MATH"), (!lifts.is_empty(), "PLACEHOLDERS")];
        let flags = flags.iter().filter(|(set, _)| *set).map(|(_, name)| Ident::new(name, span));
        let compilation = Ident::new(crate::image::compilation(), span);
        let flags = quote_spanned!(span=> { 0 #(| #private::kernels::intrinsics::flags::#flags)* });
        let key = quote_spanned! {span=>
            #private::Key::<_, #hash, #flags, #private::compilation::#compilation>::new(|| {})
        };
        let filter = self.nest.filter.as_ref().map(|predicate| {
            let name = local("predicate");
            quote_spanned!(span=> let #name = #source.predicate(#predicate); let #source = #source.filter(&#name);)
        });
        let end = match self.clauses.nowait {
            Some(_) => {
                let guard = guard();
                quote_spanned!(span=> #guard.keep(#launched);)
            }
            None => quote_spanned!(self.at=> #launched.wait();),
        };
        let lints = &self.nest.lints;
        // `match` keeps the header's temporaries alive, as `for` does.
        Ok(quote_spanned! {span=> {
            use #private::Place as _;
            const _: () = { #private::image!(#krate); };
            #names
            let #settings = #clauses;
            #(#lengths)*
            match #loops {
                #source => {
                    #filter
                    #rules
                    #lifts
                    #[allow(clippy::assign_op_pattern)]
                    #(#lints)*
                    let #launched = #private::launch(#key, #site, #settings, #source, #sinks, #body);
                    #restores
                    #end
                }
            };
        }})
    }

    /// A misspelt name in a clause is an error, even if nothing else comes of that clause.
    fn name_checks(&self) -> TokenStream {
        let mapped = self.clauses.read_only.iter().chain(&self.clauses.written);
        let places = mapped.chain(self.clauses.roles().map(|(place, _)| place));
        quote!(if false { #(let _ = &#places;)* })
    }

    fn clause_values(&self) -> TokenStream {
        let (private, nowait) = (self.krate.private(Span::call_site()), self.clauses.nowait.is_some());
        let each = self.clauses.values.iter().map(|(name, value)| {
            let method = format_ident!("with_{name}", span = name.span());
            let borrowed = receiver(value);
            let value = if name == "if" { quote!(#value) } else { quote_spanned!(start_of(value)=> &#borrowed) };
            quote_spanned!(name.span()=> .#method(#value))
        });
        quote!(#private::Clauses::new(#nowait) #(#each)*)
    }

    fn site(&self, function: &str) -> TokenStream {
        let private = self.krate.private(Span::call_site());
        let position = quote_spanned!(self.at=> ::core::file!(), ::core::line!(), ::core::column!());
        let names =
            self.nest.leaves().into_iter().map(|(_, leaf)| leaf.name.map(|name| name.to_string()).unwrap_or_default());
        quote!({
            static SITE: #private::Site = #private::Site::new(#position, #function, &[#(#names),*]);
            &SITE
        })
    }

    fn source(&self) -> TokenStream {
        let private = self.krate.private(Span::call_site());
        let assigns = |item: &Ident| self.analysis.assigned_items.contains(item);
        let mut each =
            self.nest.levels.iter().map(|level| level.source.emit(self.krate, Some(&level.pattern), &assigns));
        let outermost = each.next();
        let around = each.map(|inner| {
            let inner = quote!(|| #inner);
            quote_spanned!(self.at=> .around(#inner))
        });
        quote!(#private::Single(#outermost) #(#around)*)
    }

    fn sinks(&self, source: &Ident) -> syn::Result<Sinks> {
        let mut sinks = Sinks::default();
        for (number, array) in self.analysis.arrays.iter().enumerate() {
            let span = generated(start_of(&array.place));
            let (private, name) = (self.krate.private(span), array.place.to_string());
            let (variable, rule) = (local(format_args!("rule_{number}")), self.rule(array, source)?);
            sinks
                .rules
                .extend(quote_spanned!(span=> #[allow(clippy::undocumented_unsafe_blocks)] let #variable = #rule;));

            let mut place = array.place.receiver();
            if array.lifted {
                // A drop guard cannot restore the `Buffer`, since that would borrow the struct which the body uses.
                let real = local(format_args!("lifted_{number}"));
                sinks.lifts.extend(quote_spanned!(span=> let mut #real = #place.offload_lift();));
                sinks.restores.extend(quote_spanned!(span=> #place.offload_restore(#real);));
                place = quote_spanned!(span=> #real.0);
            }
            sinks.values.push(quote_spanned!(span=> #private::Checked::new(#place.offload_write(|| #name), #variable)));
            let alias = &array.alias.0;
            sinks.patterns.push(quote!(ref mut #alias));
        }
        for atomic in &self.analysis.atomics {
            let (place, name, alias) = (atomic.place.receiver(), atomic.place.to_string(), &atomic.alias.0);
            sinks.values.push(quote_spanned!(generated(start_of(&atomic.place))=> #place.offload_atomic(|| #name)));
            sinks.patterns.push(quote!(#alias));
        }
        for reduction in &self.analysis.reductions {
            if let (Some(sink), alias) = (reduction.sink(self.krate), &reduction.alias.0) {
                sinks.values.push(sink);
                sinks.patterns.push(quote!(ref mut #alias));
            }
        }
        Ok(sinks)
    }

    fn rule(&self, array: &WrittenArray, source: &Ident) -> syn::Result<TokenStream> {
        let private = self.krate.private(Span::call_site());
        Ok(match self.clauses.shared.iter().find(|(place, _)| *place == array.place) {
            None => ownership::rule(array, &self.nest, &self.analysis.evaluator, self.krate, source)?,
            Some((_, None)) => quote!(#private::Tags::checked()),
            // The block is the user's own `unsafe`, so that `#![forbid(unsafe_code)]` sees it.
            Some((_, Some(keyword))) => {
                let call = quote!(#private::Tags::<{ ::core::cfg!(debug_assertions) }>::trusting());
                quote_spanned!(*keyword=> unsafe { #call })
            }
        })
    }

    /// The two closures that `launch` takes: what a thread resolves once, and an iteration.
    fn body(&self, sinks: TokenStream) -> TokenStream {
        let span = generated(self.at);
        let private = self.krate.private(span);
        let items: Vec<_> = (0..self.nest.levels.len()).map(|depth| local(format_args!("item_{depth}"))).collect();
        let item = items.iter().map(|item| quote!(#item)).reduce(|outer, inner| quote!((#outer, #inner)));
        let lengths = self.analysis.arrays.iter().filter_map(|array| {
            let alias = &array.alias.0;
            array.len.as_ref().map(|len| quote!(let #len = #alias.len();))
        });
        let levels = self.nest.levels.iter().zip(&items).map(|(level, item)| {
            let (pattern, lets) = (&level.pattern, &level.lets);
            quote_spanned!(span=> let #pattern = #item; #(#lets)*)
        });
        let (label, block) = (self.analysis.exit.iter(), &self.nest.body);
        let (resolved, values): (Vec<_>, Vec<_>) = self.analysis.resolved.iter().cloned().unzip();
        let statements = quote_spanned! {span=>
            #(#lengths)*
            #(#levels)*
            let (): () = #(#label:)* #block;
            #private::Done
        };
        // rustc's errors name a captured variable only if the closure is the user's.
        let resolved = quote_spanned!(span=> (#(#resolved,)*));
        let closure = quote_spanned!(self.at=> |#resolved, #item, #sinks| { #statements });
        quote_spanned!(span=> #[inline(always)] || (#(#values,)*), #[inline(always)] #closure)
    }
}
