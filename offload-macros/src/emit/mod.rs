//! Emits a region: its source, its sinks, its body as a closure, and the launch.
//!
//! An expansion holds no `unsafe` of its own, so a mistake here ends in an error and never in a race.

mod confirm;
mod length;
mod ownership;
mod source;

use crate::analyse::{self, Analysis, WrittenArray};
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::{Crate, generated, local, receiver, same_variable, start_of, text};
use confirm::InnerBounds;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use syn::ExprForLoop;

/// The variable of the `Guard` that waits for `nowait` regions.
pub fn guard() -> Ident {
    local("guard")
}

/// The block that replaces a marked loop in the function `function`. `outside` are the variables around it.
pub fn region(
    marked: &ExprForLoop,
    clauses: &Clauses,
    krate: &Crate,
    function: &str,
    outside: HashSet<String>,
) -> syn::Result<TokenStream> {
    let mut nest = Nest::parse(marked, clauses.collapse, outside)?;
    let analysis = analyse::analyse(&mut nest, clauses, krate)?;
    let same_places = confirm::same_places(&analysis.spellings, krate);
    let is_long = !crate::image::in_device_pass() && length::is_long(&marked.body);
    let region = Region { nest, analysis, clauses, krate, is_long, at: marked.for_token.span };
    let mut hasher = DefaultHasher::new();
    text(marked).hash(&mut hasher);
    let block = region.emit(hasher.finish(), function)?;
    let Some(same_places) = same_places else { return Ok(block) };
    let (confirm, site) = (krate.confirm(generated(region.at)), region.site(function));
    // Two places that are spelt alike are reached through one `Deref`, so no region could borrow them apart.
    Ok(quote_spanned! {generated(region.at)=>
        if #same_places #block else {
            #confirm::announce_plain_loop(#site);
            #[allow(clippy::needless_range_loop)]
            #marked
        }
    })
}

struct Region<'a> {
    nest: Nest,
    analysis: Analysis,
    clauses: &'a Clauses,
    krate: &'a Crate,
    /// The body stays out of line, which it does only on the host.
    is_long: bool,
    /// The span of the loop's `for`.
    at: Span,
}

/// A region's sinks: the values that `launch` takes, the patterns in which the body receives their items, and the
/// statements that must stand before and after the launch.
#[derive(Default)]
struct Sinks {
    values: Vec<TokenStream>,
    patterns: Vec<TokenStream>,
    /// What may run the user's code, and so may panic. It comes before any `Buffer` is lifted.
    preparations: TokenStream,
    lifts: TokenStream,
    restores: TokenStream,
}

impl Sinks {
    fn push(&mut self, value: TokenStream, pattern: TokenStream) {
        self.values.push(value);
        self.patterns.push(pattern);
    }
}

impl Region<'_> {
    fn emit(&self, hash: u64, function: &str) -> syn::Result<TokenStream> {
        let span = generated(self.at);
        let (krate, private) = (self.krate.path(span), self.krate.private(span));
        let (source, settings, launched) = (local("source"), local("clauses"), local("region"));
        let Sinks { values, patterns, preparations, lifts, restores } = self.sinks(&source)?;
        let pairs = |items: Vec<TokenStream>| items.into_iter().rfold(quote!(()), |rest, item| quote!((#item, #rest)));
        let (sinks, body) = (pairs(values), self.body(pairs(patterns)));
        let (names, clauses, site) = (self.name_checks(), self.clause_values(), self.site(function));
        let methods = confirm::slice_methods(&self.nest, &self.analysis, self.krate);
        let moved = confirm::moved_places(&self.analysis, self.krate);
        let (loops, InnerBounds { declarations: bounds, before, after }) = self.source();
        let preludes = self.analysis.reductions.iter().map(|reduction| reduction.prelude(self.krate));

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
                let (guard, end_borrows) =
                    (guard(), (!after.is_empty()).then(|| quote_spanned!(self.at=> .end_borrows())));
                quote_spanned!(span=> #guard.keep(#launched #end_borrows);)
            }
            None => quote_spanned!(self.at=> #launched.wait();),
        };
        let lints = &self.nest.lints;
        // `match` keeps the header's temporaries alive, as `for` does.
        Ok(quote_spanned! {span=> {
            use #private::Place as _;
            const _: () = { #private::image!(#krate); };
            #names
            #methods
            #moved
            let #settings = #clauses;
            #bounds
            match #loops {
                #source => {
                    #before
                    #(#preludes)*
                    #filter
                    #preparations
                    #lifts
                    #[allow(clippy::assign_op_pattern)]
                    #(#lints)*
                    let #launched = #private::launch(#key, #site, #settings, #source, #sinks, #body);
                    #restores
                    #end
                    #after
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

    /// The expression of the region's `Source`, and the checks of its inner loops' bounds.
    fn source(&self) -> (TokenStream, InnerBounds) {
        let (private, mut bounds) = (self.krate.private(Span::call_site()), InnerBounds::default());
        let assigns = |item: &Ident| self.analysis.assigned_items.iter().any(|assigned| same_variable(assigned, item));
        let mut each = self.nest.levels.iter().enumerate().map(|(depth, level)| {
            let header = level.source.emit(self.krate, Some(&level.pattern), &assigns);
            bounds.add(depth, header, self.analysis.rechecks[depth], start_of(&level.header), self.krate)
        });
        let outermost = each.next();
        let around = each.map(|inner| {
            let inner = quote!(|| #inner);
            quote_spanned!(self.at=> .around(#inner))
        });
        (quote!(#private::Single(#outermost) #(#around)*), bounds)
    }

    fn sinks(&self, source: &Ident) -> syn::Result<Sinks> {
        let mut sinks = Sinks::default();
        let rules = self.analysis.arrays.iter().enumerate().map(|(number, array)| {
            let (variable, rule) = (local(format_args!("rule_{number}")), self.rule(array, source)?);
            let span = generated(start_of(&array.place));
            let statement = quote_spanned!(span=> #[allow(clippy::undocumented_unsafe_blocks)] let #variable = #rule;);
            sinks.preparations.extend(statement);
            Ok(variable)
        });
        let rules = rules.collect::<syn::Result<Vec<_>>>()?;

        // Borrowing a place may run a `DerefMut`, so where a `Buffer` is lifted, the other sinks are made first.
        let lifts = self.analysis.arrays.iter().any(|array| array.lifted);
        let add = |sinks: &mut Sinks, mut value: TokenStream, pattern: TokenStream| {
            if lifts {
                let variable = local(format_args!("sink_{}", sinks.values.len()));
                sinks.preparations.extend(quote!(let #variable = #value;));
                value = quote!(#variable);
            }
            sinks.push(value, pattern);
        };
        for (number, (array, rule)) in self.analysis.arrays.iter().zip(rules).enumerate() {
            let span = generated(start_of(&array.place));
            let (private, name, place) = (self.krate.private(span), array.place.to_string(), array.place.receiver());
            let checked = |place| quote_spanned!(span=> #private::Checked::new(#place.offload_write(|| #name), #rule));
            let alias = &array.alias.0;
            if !array.lifted {
                add(&mut sinks, checked(place), quote!(ref mut #alias));
                continue;
            }
            // A drop guard cannot restore the `Buffer`, since that would borrow the struct which the body uses.
            let real = local(format_args!("lifted_{number}"));
            sinks.preparations.extend(quote_spanned!(span=> #place.offload_prepare_lift();));
            sinks.lifts.extend(quote_spanned!(span=> let mut #real = #place.offload_lift();));
            sinks.restores.extend(quote_spanned!(span=> #place.offload_restore(#real);));
            sinks.push(checked(quote_spanned!(span=> #real.0)), quote!(ref mut #alias));
        }
        for atomic in &self.analysis.atomics {
            let (place, name, alias) = (atomic.place.receiver(), atomic.place.to_string(), &atomic.alias.0);
            let value = quote_spanned!(generated(start_of(&atomic.place))=> #place.offload_atomic(|| #name));
            add(&mut sinks, value, quote!(#alias));
        }
        for reduction in &self.analysis.reductions {
            if let (Some(sink), alias) = (reduction.sink(self.krate), &reduction.alias.0) {
                add(&mut sinks, sink, quote!(ref mut #alias));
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

    /// The aliases that the iteration borrows at its end. That fails to compile if a macro has moved one into a
    /// closure, which in the plain loop would work on a copy.
    fn kept_aliases(&self) -> Vec<&Ident> {
        let reductions = self.analysis.reductions.iter().filter(|reduction| reduction.is_updated());
        let aliases = self.analysis.arrays.iter().map(|array| &array.alias).chain(reductions.map(|it| &it.alias));
        aliases.map(|alias| &alias.0).filter(|_| self.analysis.has_macros).collect()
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
        let originals = self.analysis.arrays.iter().filter_map(|WrittenArray { original, place, .. }| {
            original.as_ref().map(|original| quote!(let #original = &#place;))
        });
        let (notes, unchanged): (Vec<_>, Vec<_>) =
            (0..items.len()).map(|depth| confirm::unchanged_variables(&self.nest, depth, self.krate)).unzip();
        let levels =
            self.nest.levels.iter().zip(&items).zip(notes).enumerate().map(|(depth, ((level, item), notes))| {
                let (pattern, is_outer) = (&level.pattern, depth + 1 < items.len());
                let kept = if is_outer { confirm::kept_bindings(pattern, &self.nest, self.krate) } else { Vec::new() };
                let lets = level.lets.iter().map(|it| confirm::unchanging_let(it, &self.nest, self.krate));
                quote_spanned!(span=> let #pattern = #item; #(#kept)* #(#lets)* #notes)
            });
        let (label, block) = (self.analysis.exit.iter(), &self.nest.body);
        let (resolved, values): (Vec<_>, Vec<_>) = self.analysis.resolved.iter().cloned().unzip();
        let overwritten = self.analysis.arrays.iter().filter(|array| array.assigned).map(|array| &array.alias.0);
        let overwritten =
            overwritten.map(|alias| quote_spanned!(span=> let mut #alias = #private::Overwritten(#alias);));
        let (assigned, kept) = (&self.analysis.assigned_items, self.kept_aliases());
        let statements = quote_spanned! {span=>
            #(#lengths)*
            #(#originals)*
            #(#overwritten)*
            {
                #(#levels)*
                #(let #assigned = #private::OverwrittenItem { offload_assign: #assigned };)*
                let (): () = #(#label:)* #block;
                #(#unchanged)*
            }
            #(let _ = &#kept;)*
            #private::Done
        };
        // rustc's errors name a captured variable only if the closure is the user's.
        let resolved = quote_spanned!(span=> (#(#resolved,)*));
        let closure = quote_spanned!(self.at=> |#resolved, #item, #sinks| { #statements });
        let inlining = Ident::new(if self.is_long { "never" } else { "always" }, span);
        quote_spanned!(span=> #[inline(always)] || (#(#values,)*), #[inline(#inlining)] #closure)
    }
}
