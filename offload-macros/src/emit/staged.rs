//! Emits what a region needs beyond a plain one if it has running values, pushes, leaves early or is a chain with a
//! value.

use super::{Position, Region, pairs};
use crate::analyse::leaving::{Exit, way};
use crate::parse::chain::Kind;
use crate::parse::header::Foreign;
use crate::parse::lower::End;
use crate::syntax::{generated, local, start_of};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};

impl Region<'_> {
    /// The end of a chain with a value.
    pub(super) fn valued_end(&self) -> Option<&End> {
        self.end.as_ref().filter(|end| end.kind != Kind::ForEach)
    }

    /// Whether the region gives something to wait for.
    pub(super) fn has_value(&self) -> bool {
        self.valued_end().is_some() || !self.analysis.exits.is_empty()
    }

    pub(super) fn is_staged(&self) -> bool {
        self.has_value() || !self.analysis.running.is_empty() || !self.analysis.pushes.is_empty()
    }

    fn may_leave(&self) -> bool {
        let end_may = |end: &End| end.kind.searches() || matches!(end.kind, Kind::TryForEach | Kind::Collect);
        !self.analysis.exits.is_empty() || self.valued_end().is_some_and(end_may)
    }

    /// Where the loop leaves in a way that only one which writes nothing may, and what to call that.
    fn strict_exit(&self) -> Option<(proc_macro2::Span, String)> {
        let of_end = self
            .valued_end()
            .filter(|end| end.kind.searches())
            .map(|end| (end.call.method.span(), end.call.method.to_string()));
        let of_body = self.analysis.exits.iter().find_map(|exit| exit.other_than_error);
        of_end.or(of_body.map(|(span, keyword)| (span, keyword.into())))
    }

    /// Refuses what the language has no place for.
    pub(super) fn check_staged(&self) -> syn::Result<()> {
        let Self { analysis, clauses, nest, .. } = self;
        let refuse = |span, message: &str| Err(syn::Error::new(span, message));
        if let Some(range) = nest
            .levels
            .iter()
            .find_map(|level| level.source.open_range())
            .filter(|_| !self.may_leave() || nest.levels.len() > 1)
        {
            let message = "this range needs an end, unless the loop can leave early; to number another source's items, use `.enumerate()`";
            return Err(syn::Error::new_spanned(range, message));
        }
        let waits = [
            (self.valued_end().is_some(), "a chain with a value"),
            (!analysis.exits.is_empty(), "a loop that can leave early"),
            (!analysis.pushes.is_empty(), "a region that pushes"),
        ];
        if let Some((span, (_, what))) = clauses.nowait.zip(waits.into_iter().find(|it| it.0)) {
            return refuse(
                span,
                &format!("{what} cannot be `nowait`, since the code after it needs its result; remove the clause"),
            );
        }
        let folds = |end: &&End| matches!(end.kind, Kind::Reduce | Kind::Product) || end.is_of_results;
        if let Some(end) = self.valued_end().filter(folds).filter(|_| !analysis.pushes.is_empty()) {
            return refuse(
                end.call.method.span(),
                "a chain that pushes cannot also keep the order of this end's operands; use two chains",
            );
        }
        if let (Some(function), Some(running)) = (nest.levels[0].source.mapper_of_mutable(), analysis.running.first()) {
            let message = format!(
                "the running value `{}` makes this `map` run more than once, so it cannot take what may be mutable; do its work in the body",
                running.place
            );
            return Err(syn::Error::new_spanned(function, message));
        }
        let mut ordered = analysis.running.iter().map(|it| &it.place).chain(analysis.pushes.iter().map(|it| &it.place));
        if let (Some((Foreign::Ndarray, _)), Some(place)) = (&nest.foreign, ordered.next()) {
            let message = format!(
                "`{place}` depends on the order of the iterations, but a `Zip` promises none; chain the arrays' own \
                 iterators with `zip`"
            );
            return Err(syn::Error::new_spanned(place, message));
        }
        let lends = |end: &&End| end.kind == Kind::Extremum && end.has_own_items;
        if let (Some(end), [place, ..]) = (self.valued_end().filter(lends), &nest.levels[0].source.written()[..]) {
            let message = format!(
                "`{}` cannot give a `&mut` into `{place}`; find the position with `iter().enumerate()`, and then index",
                end.call.method
            );
            return refuse(end.call.method.span(), &message);
        }
        let Some((span, name)) = self.strict_exit() else { return Ok(()) };
        let reductions = analysis.reductions.iter().filter(|it| it.is_updated()).map(|it| it.place.to_string());
        let mut written = (analysis.arrays.iter().map(|it| it.place.to_string()).chain(reductions))
            .chain(analysis.atomics.iter().map(|it| it.place.to_string()))
            .chain(analysis.running.iter().map(|it| it.place.to_string()))
            .chain(analysis.pushes.iter().map(|it| it.place.to_string()))
            .chain(nest.levels.iter().flat_map(|level| level.source.written()).map(|it| it.to_string()))
            .map(|place| format!("`{place}`"))
            .chain(self.forwarded.first().map(|_| "an outer loop's reduction".into()));
        written.next().map_or(Ok(()), |place| {
            let message = format!(
                "`{name}` cannot leave a loop that writes {place}, since later iterations may have run; only `?` and \
                 `return Err(..)` can. Find the position first, and then loop up to it"
            );
            refuse(span, &message)
        })
    }

    /// The two parameters that an iteration takes besides a plain one's, and the statements at its start and its end.
    pub(super) fn staged_parts(&self) -> [TokenStream; 3] {
        let (span, running, given) = (generated(self.at), local("running"), crate::parse::lower::given());
        let staged = self.krate.staged(span);
        let aliases = || self.analysis.running.iter().map(|it| &it.alias.0);
        let slots = pairs(self.analysis.pushes.iter().map(|it| &it.alias.0).map(|alias| quote!(#alias)).collect());
        let (values, pattern) = (
            pairs(aliases().map(|it| quote!(#it)).collect()),
            pairs(aliases().map(|it| quote_spanned!(span=> mut #it)).collect()),
        );
        [
            quote_spanned!(span=> , #running, #slots),
            quote_spanned!(span=> let #pattern = *#running; let mut #given = ::core::option::Option::None;),
            quote_spanned!(span=> *#running = #values; #staged::Yield(#given)),
        ]
    }

    /// The statements up to the launch, and the expression of that. `call` has the key, the site and the clauses, and
    /// `rest` the source and the sinks.
    pub(super) fn stage(
        &self,
        call: TokenStream,
        rest: TokenStream,
        body: TokenStream,
        position: Position,
    ) -> (TokenStream, TokenStream) {
        let span = generated(self.at);
        // With the user's own span, an error about the end's types points at the end, and not at the item's attribute.
        let (value, ranking) = (Ident::new("__staged", self.at), Ident::new("__ranking", self.at));
        let staged = self.krate.staged(span);
        let (place, may_be_on_gpu) = match position {
            Position::Outermost(_) => ("OUTERMOST", quote!(true)),
            Position::InBlock => ("IN_BLOCK", quote!(true)),
            Position::InLoop(outer) => ("IN_LOOP", super::may_be_on_gpu(outer)),
        };
        let place = Ident::new(place, span);
        let mark = quote_spanned!(span=> #staged::mark::<{ #staged::#place }, _, _, _, _>(#call, #may_be_on_gpu));
        let lints = &self.nest.lints;
        let mut before = quote_spanned! {span=>
            #[allow(clippy::assign_op_pattern)]
            #(#lints)*
            let #value = #staged::stage(#rest, #body);
        };
        let Some(End { kind, call, arguments, is_of_results, filters, has_own_items }) = self.valued_end() else {
            let method = Ident::new(if self.analysis.exits.is_empty() { "for_each" } else { "first" }, self.at);
            return (before, quote_spanned!(self.at=> #value.#method(#mark)));
        };
        let (name, at, mut turbofish) =
            (call.method.to_string(), call.method.span(), call.turbofish.as_ref().map(|it| quote!(#it)));
        let mut arguments: Vec<_> = arguments.iter().map(|argument| quote!(#argument)).collect();
        let method = match kind {
            Kind::Extremum => {
                let by = format_ident!("{}", name.get(4..).unwrap_or("naturally"), span = at);
                before.extend(quote_spanned!(at=> let #ranking = #value.#by(#(#arguments)*);));
                let is_greatest = name.starts_with("max");
                (turbofish, arguments) = (Some(quote!(::<#is_greatest>)), vec![quote!(#ranking)]);
                if *has_own_items { "extreme_item" } else { "extremum" }
            }
            Kind::Find if *has_own_items => "first_item",
            Kind::Find => "first",
            Kind::FindMap => "find_map",
            Kind::Position if *filters => "position_among_some",
            Kind::Position => "position",
            Kind::Collect if !filters => "collect_all",
            Kind::Reduce if arguments.len() == 2 => "reduce_from",
            Kind::Sum if *is_of_results => "sum_in_order",
            _ => &name,
        };
        // Only these name their result's type; the others' parameters are their closures'.
        let turbofish =
            turbofish.filter(|_| matches!(kind, Kind::Extremum | Kind::Collect | Kind::Sum | Kind::Product));
        let method = Ident::new(method, at);
        (before, quote_spanned!(at=> #value.#method #turbofish(#mark #(, #arguments)*)))
    }

    /// The expressions of the running values and of the pushes.
    pub(super) fn ordered_parts(&self) -> [Vec<TokenStream>; 2] {
        let pushes = self.analysis.pushes.iter().map(|pushed| {
            let (place, name, count) = (pushed.place.receiver(), pushed.place.to_string(), pushed.count);
            quote_spanned!(generated(start_of(&pushed.place))=> #place.offload_push::<#count, _>(|| #name))
        });
        [self.analysis.running.iter().map(|running| running.scan(self.krate)).collect(), pushes.collect()]
    }

    /// The statements before the launch, and those after it, that the ways out need.
    pub(super) fn around_exits(&self, source: &Ident, launched: &Ident) -> (TokenStream, TokenStream) {
        let check = self.strict_exit().map(|(at, _)| {
            let private = self.krate.private(generated(at));
            quote_spanned!(generated(at)=> #private::exits::expect_read_only(&#source);)
        });
        // A reduced array gets its old values back if the loop is left.
        let arrays = self.analysis.reductions.iter().filter(|it| it.is_array() && self.may_leave());
        let each = arrays.enumerate().map(|(number, reduction)| {
            let (place, saved) = (reduction.place.receiver(), local(format_args!("saved_{number}")));
            let span = generated(start_of(&reduction.place));
            let restore = quote_spanned!(span=> if #launched.has_left() { #place.offload_put_back(#saved); });
            (quote_spanned!(span=> let #saved = #place.offload_save();), restore)
        });
        let (saves, restores): (TokenStream, TokenStream) = each.unzip();
        (quote!(#check #saves), restores)
    }

    /// The expression that follows the region, whose own value is `result`.
    pub(super) fn conclusion(&self, result: &Ident) -> TokenStream {
        if self.analysis.exits.is_empty() {
            return quote!(#result);
        }
        let (span, never) = (generated(self.at), local("never"));
        let (private, some) = (self.krate.private(span), quote_spanned!(span=> ::core::option::Option::Some));
        let arms = self.analysis.exits.iter().enumerate().map(|(number, Exit { variables, on_host, .. })| {
            let pattern = way(number, quote!((#(#variables,)*)), self.krate, span);
            quote_spanned!(span=> #some(#pattern) => { #on_host })
        });
        let last = self
            .analysis
            .exits
            .iter()
            .fold(quote!(#never), |inner, _| quote_spanned!(span=> #private::exits::Way::Later(#inner)));
        quote_spanned! {span=>
            match #result {
                ::core::option::Option::None => {}
                #(#arms)*
                #some(#last) => #private::exits::no_further_way(#never),
            }
        }
    }
}
