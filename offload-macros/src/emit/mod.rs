//! Emits a region: its source, its sinks, its body as a closure, and the launch.
//!
//! An expansion holds no `unsafe` of its own, so a mistake here ends in an error and never in a race.

mod axes;
mod block;
mod call;
mod confirm;
mod length;
mod ownership;
mod sort;
mod source;
mod staged;

pub use block::block;
pub use call::Function;
pub use sort::sort;

use crate::analyse::index::with_axes;
use crate::analyse::inner::Outer;
use crate::analyse::{self, Analysis, Situation, WrittenArray};
use crate::parse::Marked;
use crate::parse::chain::Kind;
use crate::parse::clauses::Clauses;
use crate::parse::header::{Nest, Source};
use crate::parse::lower::{self, End};
use crate::parse::stray::Unmark;
use crate::syntax::{Crate, generated, local, occurrences, same_variable, start_of};
use call::Call;
use confirm::InnerBounds;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use source::EarlyValues;
use std::collections::HashSet;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprForLoop, Stmt};

/// The variable of the `Guard` that waits for `nowait` regions.
pub fn guard() -> Ident {
    local("guard")
}

/// The variable that holds the item of the `Processor` sink.
fn on_gpu() -> Ident {
    local("on_gpu")
}

/// Whether an inner loop's iteration may run on a GPU, as far as the host's optimiser can tell.
fn may_be_on_gpu(outer: &Outer) -> TokenStream {
    if outer.in_closure { quote!(true) } else { on_gpu().into_token_stream() }
}

/// A list as nested pairs, which ends in `()`.
fn pairs(items: Vec<TokenStream>) -> TokenStream {
    items.into_iter().rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}

/// Where a marked loop stands.
#[derive(Clone, Copy)]
pub enum Position<'a> {
    /// In no other mark. It has a kernel, which this hash of its tokens helps to find.
    Outermost(u64),
    InBlock,
    InLoop(&'a Outer),
}

/// What is around a marked loop.
pub struct Surroundings<'a> {
    pub krate: &'a Crate,
    pub function: &'a Function,
    pub variables: HashSet<String>,
    pub position: Position<'a>,
}

/// The block that replaces a marked loop or chain.
pub fn region(marked: Marked, clauses: &Clauses, around: &Surroundings) -> syn::Result<TokenStream> {
    let Surroundings { krate, function, position, .. } = *around;
    let outer = if let Position::InLoop(outer) = position { outer } else { &Outer::default() };
    let (nest, end, at, mut plain) = match marked {
        Marked::Loop(it) => {
            let nest = lower::header(it, clauses, krate)?.map_or_else(|| Nest::parse(it, clauses.collapse), Ok)?;
            (nest, None, it.for_token.span, Expr::ForLoop(it.clone()))
        }
        Marked::Chain(it) => {
            let (nest, end) = lower::chain(it, clauses, krate)?;
            (nest, Some(end), it.call.method.span(), Expr::MethodCall(it.call.clone()))
        }
    };
    let mut nest = Nest { outside: around.variables.clone(), depth: outer.depth, ..nest };
    nest.levels.iter_mut().for_each(|level| level.source.slice_views(&|name| outer.is_view(name)));
    let is_long = !crate::image::in_device_pass() && length::is_long(&nest.body);
    let forwarded = outer.accumulators().filter(|name| occurrences(&nest.body, &name.to_string()) > 0).collect();
    let may_stop = end.as_ref().is_some_and(|end| matches!(end.kind, Kind::TryForEach | Kind::Collect));
    let situation =
        Situation { is_inner: !matches!(position, Position::Outermost(_)), is_chain: end.is_some(), may_stop };
    let mut analysis = analyse::analyse(&mut nest, clauses, situation, krate)?;
    // Any other loop lies in a closure of ours, whose captures a copy would change.
    let watched = match (marked, position) {
        (Marked::Loop(it), Position::Outermost(_)) => {
            analyse::methods::watched_loop(it, &around.variables, clauses, &analysis, krate)
        }
        _ => None,
    };
    if watched.is_some() {
        // One error is enough.
        analysis.images.unmapped.clear();
    }
    let has_inner_loops = analyse::inner::rewrite(&mut nest, clauses, &analysis, outer, &|inner, clauses, outer| {
        let variables = around.variables.union(&outer.locals).cloned().collect();
        region(inner, &clauses, &Surroundings { variables, position: Position::InLoop(outer), ..*around })
    })?;
    let change = (!analysis.running.is_empty()).then(|| nest.body.stmts.remove(0));

    let is_named = |name: &Ident| *name != lower::item();
    let names = nest
        .leaves()
        .into_iter()
        .map(|(_, leaf)| leaf.name.filter(is_named).map(|name| name.to_string()).unwrap_or_default());
    let call = Call { krate, function, at, names: names.collect() };
    let same_places = confirm::same_places(&analysis.spellings, krate);
    let region =
        Region { nest, end, change, analysis, clauses, krate, watched, forwarded, has_inner_loops, is_long, at };
    region.check_staged()?;
    let block = region.emit(&call, position)?;
    let Some(same_places) = same_places else { return Ok(block) };
    let (confirm, site) = (krate.confirm(generated(at)), call.site());
    Unmark.visit_expr_mut(&mut plain);
    // Two places that are spelt alike are reached through one `Deref`, so no region could borrow them apart.
    Ok(quote_spanned! {generated(at)=>
        if #same_places #block else {
            #confirm::announce_plain_loop(#site);
            #[allow(clippy::needless_range_loop)]
            #plain
        }
    })
}

struct Region<'a> {
    nest: Nest,
    /// Only a chain has one.
    end: Option<End>,
    /// The statement with what an iteration adds to the running values, if there are any.
    change: Option<Stmt>,
    analysis: Analysis,
    clauses: &'a Clauses,
    krate: &'a Crate,
    /// See `methods::watched_loop`.
    watched: Option<ExprForLoop>,
    /// The accumulators of outer loops that the body updates.
    forwarded: Vec<&'a Ident>,
    has_inner_loops: bool,
    /// The body stays out of line, which it does only on the host.
    is_long: bool,
    /// The span of the loop's `for`, or of the chain's end.
    at: Span,
}

/// A region's sinks: the values that `launch` takes, the patterns in which the body receives their items, and the
/// statements that must stand before and after the launch.
#[derive(Default)]
struct Sinks {
    values: Vec<TokenStream>,
    patterns: Vec<TokenStream>,
    /// The running values, and the pushes.
    ordered: [Vec<TokenStream>; 2],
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
    fn emit(&self, call: &Call, position: Position) -> syn::Result<TokenStream> {
        let span = generated(self.at);
        let (krate, private) = (self.krate.path(span), self.krate.private(span));
        let (source, settings, launched, result) =
            (local("source"), local("clauses"), local("region"), local("result"));
        let Sinks { values: sinks, patterns, ordered, preparations, lifts, restores } = self.sinks(&source)?;
        let (sinks, body) = (pairs(sinks), self.body(pairs(patterns)));
        let (names, mut clauses, site) = (call::name_checks(self.clauses), call.clauses(self.clauses), call.site());
        clauses.extend(self.takes_default_nowait().then(|| quote!(.with_default_nowait())));
        let methods = confirm::slice_methods(&self.nest, &self.analysis, self.krate);
        let moved = confirm::moved_places(&self.nest, &self.analysis, self.krate);
        let foreign = confirm::foreign_source(&self.nest, self.krate);
        let (images, mut values) = (confirm::images(&self.analysis, self.krate), EarlyValues::default());
        let (loops, InnerBounds { declarations: bounds, before, after }) = self.source(&mut values);
        let preludes = self.analysis.reductions.iter().map(|reduction| reduction.prelude(self.krate));

        let flags = [
            (self.clauses.fast_math.is_some(), "FAST_MATH"),
            (!lifts.is_empty(), "PLACEHOLDERS"),
            (self.analysis.reductions.iter().any(|it| it.has_own_operator()), "OWN_OPERATOR"),
        ];
        let (run, hash, image) = match position {
            Position::Outermost(hash) => {
                ("launch", hash, quote_spanned!(span=> const _: () = { #private::image!(#krate); };))
            }
            Position::InBlock => ("run_in_block", 0, TokenStream::new()),
            Position::InLoop(_) => ("run_inner", 0, TokenStream::new()),
        };
        let (run, key) = (Ident::new(run, self.at), call.key(hash, &flags));
        let (staging, launch) = if self.is_staged() {
            let [scans, pushes] = ordered.map(pairs);
            self.stage(quote!(#key, #site, #settings), quote!(#source, #sinks, #scans, #pushes), body, position)
        } else {
            let on_gpu =
                if let Position::InLoop(outer) = position { Some(may_be_on_gpu(outer)) } else { None }.into_iter();
            let arguments = quote!(#key, #site, #settings, #source, #sinks, #body #(, #on_gpu)*);
            // An inner loop that cannot be planned panics at this call.
            let user_private = self.krate.private(self.at);
            (TokenStream::new(), quote_spanned!(self.at=> #user_private::#run(#arguments)))
        };
        let (functions, (before_exits, after_exits)) = (self.functions(&source), self.around_exits(&source, &launched));
        let end = match self.clauses.nowait {
            Some(_) => {
                let (guard, end_borrows) =
                    (guard(), (!after.is_empty()).then(|| quote_spanned!(self.at=> .end_borrows())));
                quote_spanned!(span=> #guard.keep(#launched #end_borrows);)
            }
            None if self.takes_default_nowait() => quote_spanned!(self.at=> #launched.wait_unless_only_buffers();),
            None if self.has_value() => quote_spanned!(self.at=> let #result = #launched.wait();),
            None => quote_spanned!(self.at=> #launched.wait();),
        };
        let value = self.has_value().then_some(&result);
        let lints = &self.nest.lints;
        let watched = self.watched.as_ref().map(|watched| confirm::unchanged_receivers(watched, self.krate));
        // `match` keeps the header's temporaries alive, as `for` does.
        let running = values.around(quote_spanned! {span=>
            match #loops {
                #source => {
                    #before
                    #(#preludes)*
                    #functions
                    #before_exits
                    #preparations
                    #lifts
                    #staging
                    #[allow(clippy::assign_op_pattern)]
                    #(#lints)*
                    let #launched = #launch;
                    #restores
                    #after_exits
                    #end
                    #after
                    #value
                }
            }
        });
        let (binding, conclusion) =
            value.map(|result| (quote_spanned!(span=> let #result =), self.conclusion(result))).unzip();
        Ok(quote_spanned! {span=> {
            use #private::Place as _;
            #image
            #names
            #methods
            #foreign
            #moved
            #images
            let #settings = #clauses;
            #bounds
            #binding #running;
            #watched
            #conclusion
        }})
    }

    /// Whether the loop's form lets the item's default `nowait` apply. The runtime then asks the types that it writes.
    fn takes_default_nowait(&self) -> bool {
        self.clauses.nowait_by_default && self.clauses.nowait.is_none() && !self.is_staged()
    }

    /// The statements that evaluate the adaptors' functions, and give the source its filters.
    fn functions(&self, source: &Ident) -> TokenStream {
        let (span, item) = (generated(self.at), lower::item());
        let names: Vec<_> =
            (0..self.nest.filters.len()).map(|number| local(format_args!("predicate_{number}"))).collect();
        let (predicates, all) = (&self.nest.filters, local("predicate"));
        let filter = match &names[..] {
            [] => TokenStream::new(),
            [only] => quote_spanned!(span=> let #source = #source.filter(&#only);),
            _ => quote_spanned! {span=>
                let #all = #source.predicate(|#item| #(#names(#item))&&*);
                let #source = #source.filter(&#all);
            },
        };
        let others =
            self.nest.functions.iter().map(|(name, function)| quote_spanned!(span=> let #name = &(#function);));
        quote_spanned!(span=> #(let #names = #source.predicate(#predicates);)* #filter #(#others)*)
    }

    /// The expression of the region's `Source`, and the checks of its inner loops' bounds.
    fn source(&self, values: &mut EarlyValues) -> (TokenStream, InnerBounds) {
        let (private, mut bounds) = (self.krate.private(Span::call_site()), InnerBounds::default());
        let assigns = |item: &Ident| self.analysis.assigned_items.iter().any(|assigned| same_variable(assigned, item));
        let mut each = self.nest.levels.iter().enumerate().map(|(depth, level)| {
            let mut header = level.source.emit(self.krate, Some(&level.pattern), &assigns, values);
            if level.source.is_endless() && !matches!(level.source, Source::Open(_)) {
                header = quote!(#private::Open(#header));
            }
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
            let (name, place) = (array.place.to_string(), array.place.receiver());
            let len = array.len.as_ref().map(|_| local(format_args!("length_{number}")));
            sinks.preparations.extend(len.iter().map(|len| quote_spanned!(span=> let #len = #place.len();)));
            sinks.preparations.extend(array.queries.ask(&array.place, self.krate));
            let components =
                if self.clauses.sharing(&array.place).is_none() { ownership::components(array)? } else { 1 };
            let checked = |place| {
                let (len, brackets) = (len.iter(), (array.first_components, array.later_brackets));
                let written = quote_spanned!(span=> #place.offload_write(|| #name) #(.with_len(#len))*);
                let mut written = with_axes(written, brackets, !array.queries.is_empty(), self.krate, span);
                if components > 1 {
                    let private = self.krate.private(span);
                    written = quote_spanned!(span=> #private::expect_axes::<#components, _>(#written));
                }
                quote_spanned!(span=> #written.shared_by(#rule))
            };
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
        sinks.ordered = self.ordered_parts();
        for (number, value) in sinks.ordered.iter_mut().flatten().enumerate().filter(|_| lifts) {
            let variable = local(format_args!("ordered_{number}"));
            sinks.preparations.extend(quote!(let #variable = #value;));
            *value = quote!(#variable);
        }
        let private = self.krate.private(Span::call_site());
        for accumulator in &self.forwarded {
            add(&mut sinks, quote!(#private::Forwarded::new(&mut *#accumulator)), quote!(ref mut #accumulator));
        }
        if self.has_inner_loops {
            sinks.push(quote!(#private::Processor), on_gpu().into_token_stream());
        }
        Ok(sinks)
    }

    fn rule(&self, array: &WrittenArray, source: &Ident) -> syn::Result<TokenStream> {
        let private = self.krate.private(Span::call_site());
        Ok(match self.clauses.sharing(&array.place) {
            None => ownership::rule(array, &self.nest, &self.analysis.evaluator, self.krate, source)?,
            Some(None) => quote!(#private::Tags::checked()),
            // The block is the user's own `unsafe`, so that `#![forbid(unsafe_code)]` sees it.
            Some(Some(keyword)) => {
                let call = quote!(#private::Tags::<{ ::core::cfg!(debug_assertions) }>::trusting());
                quote_spanned!(keyword=> unsafe { #call })
            }
        })
    }

    /// The aliases that the iteration borrows at its end. That fails to compile if a macro has moved one into a
    /// closure, which in the plain loop would work on a copy.
    fn kept_aliases(&self) -> Vec<&Ident> {
        let reductions = self.analysis.reductions.iter().filter(|reduction| reduction.is_updated());
        let aliases = self.analysis.arrays.iter().map(|array| &array.alias).chain(reductions.map(|it| &it.alias));
        aliases
            .map(|alias| &alias.0)
            .chain(self.forwarded.iter().copied())
            .filter(|_| self.analysis.has_macros)
            .collect()
    }

    /// The two closures that `launch` takes: what a thread resolves once, and an iteration. `stage` takes a third, with
    /// what an iteration adds to the running values.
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
        let (opening, levels) = (quote!(#(#lengths)* #(#originals)*), quote!(#(#levels)*));
        let plain = || [TokenStream::new(), TokenStream::new(), quote_spanned!(span=> #private::Done)];
        let [more, first, last] = if self.is_staged() { self.staged_parts() } else { plain() };
        let statements = quote_spanned! {span=>
            #opening
            #(#overwritten)*
            #first
            {
                #levels
                #(let #assigned = #private::OverwrittenItem { offload_assign: #assigned };)*
                let (): () = #(#label:)* #block;
                #(#unchanged)*
            }
            #(let _ = &#kept;)*
            #last
        };
        // rustc's errors name a captured variable only if the closure is the user's.
        let resolved = quote_spanned!(span=> (#(#resolved,)*));
        let closure = quote_spanned!(self.at=> |#resolved, #item, #sinks #more| { #statements });
        let inlining = Ident::new(if self.is_long { "never" } else { "always" }, span);
        let change = match &self.change {
            Some(Stmt::Local(syn::Local { init: Some(init), .. })) => {
                let (old, added) =
                    (pairs(self.analysis.running.iter().map(|it| it.alias.0.to_token_stream()).collect()), &init.expr);
                let closure = quote_spanned!(self.at=> |#resolved, #item, #sinks, #old| { #opening #levels #added });
                Some(quote_spanned!(span=> , #[allow(unused)] #[inline(always)] #closure))
            }
            _ => self.is_staged().then(|| quote_spanned!(span=> , |_, _, _, ()| ())),
        };
        quote_spanned!(span=> #[inline(always)] || (#(#values,)*), #[inline(#inlining)] #closure #change)
    }
}
