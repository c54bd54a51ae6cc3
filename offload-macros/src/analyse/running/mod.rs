//! Finds the running values: the single values that a body reduces into and also reads.
//!
//! The body gets a variable for each, and its update stays as it is written. What the update adds is also copied into a
//! statement that [`change`] puts first in the body, so that the later passes rewrite both alike.

mod change;

use super::queries::is_query;
use super::updates::{self, Form, Update};
use super::walk::{Pass, Walker, walk};
use super::writes::written_by;
use super::{Alias, Number};
use crate::parse::clauses::{Clauses, Operator};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, error, generated, peel, start_of};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, parse_quote_spanned};

pub struct Running {
    /// As its update spells it.
    pub place: Place,
    pub alias: Alias,
    operator: Operator,
    /// With the alias in the place's stead.
    update: Update,
    /// The names that what it adds reads after some other statement has used them, each where it reads that.
    read_late: Vec<Ident>,
    /// All names that what it adds uses.
    uses: Vec<Ident>,
}

impl Running {
    /// Whether the update adds some operands and subtracts others. What it adds is then a pair of their sums.
    fn is_mixed(&self) -> bool {
        let subtracted = self.update.operands.iter().filter(|(_, subtracts)| *subtracts).count();
        (1..self.update.operands.len()).contains(&subtracted)
    }

    /// A closure that updates its first argument with a later value, as the body's statement does.
    fn combine(&self, subtracts: bool) -> TokenStream {
        let Update { form, before_read, span, .. } = &self.update;
        let statement = form.statement(&self.operator, subtracts, *span, *span);
        // In `p = f(e, p)` the later value comes first.
        let swap =
            (*before_read > 0).then(|| quote_spanned!(*span=> let __value = ::core::mem::replace(__partial, __value);));
        quote_spanned!(*span=> |__partial, __value| { #swap #statement })
    }

    /// The expression of its `Scan`.
    pub fn scan(&self, krate: &Crate) -> TokenStream {
        let (place, span) = (&self.place, generated(start_of(&self.place)));
        let (private, staged, add) = (krate.private(span), krate.staged(span), self.combine(false));
        if !self.is_mixed() {
            let apply = self.combine(self.update.operands[0].1);
            return quote_spanned!(span=> #private::Scan::new(&mut #place, |same| same, #add, #apply));
        }
        let subtract = self.combine(true);
        quote_spanned! {span=>
            #private::Scan::new(
                &mut #place,
                |same| (same, same),
                |sums, (added, subtracted)| {
                    #staged::update(&mut sums.0, added, #add);
                    #staged::update(&mut sums.1, subtracted, #add);
                },
                |value, (added, subtracted)| {
                    #staged::update(value, added, #add);
                    #staged::update(value, subtracted, #subtract);
                },
            )
        }
    }

    /// The expression of what the update adds, as an `Option`.
    fn added(&self, krate: &Crate) -> TokenStream {
        let Update { form, operands, span, .. } = &self.update;
        let (span, alias) = (generated(*span), &self.alias.0);
        let (private, staged, some) =
            (krate.private(span), krate.staged(span), quote_spanned!(span=> ::core::option::Option::Some));
        let value = |operand: &Expr| match form {
            Form::Compound | Form::Binary => {
                quote_spanned!(span=> #staged::like(&#alias, #private::Operand::value(#operand)))
            }
            _ => quote_spanned!(span=> #staged::like(&#alias, #operand)),
        };
        let total = |subtracted: Option<bool>| {
            let chosen = operands.iter().filter(|(_, subtracts)| subtracted.is_none_or(|it| it == *subtracts));
            let add = self.combine(false);
            chosen
                .map(|(operand, _)| value(operand))
                .reduce(|total, next| quote_spanned!(span=> #staged::updated(#total, #next, #add)))
        };
        match form {
            // A NaN passes no test, and so must not stand in the way of a later value that does.
            Form::Comparison { .. } => {
                let (operand, test) = (&operands[0].0, form.test(&self.operator, span));
                quote_spanned!(span=> if (#operand) #test #alias { #some(#operand) } else { ::core::option::Option::None })
            }
            _ if self.is_mixed() => {
                let (added, subtracted) = (total(Some(false)), total(Some(true)));
                quote_spanned!(span=> #some((#added, #subtracted)))
            }
            _ => {
                let total = total(None);
                quote!(#some(#total))
            }
        }
    }
}

/// Rewrites the running values, and puts the statement with their changes first in the body if there are any.
pub fn rewrite(nest: &mut Nest, clauses: &Clauses, krate: &Crate) -> syn::Result<Vec<Running>> {
    let mut places: Vec<Uses> = Vec::new();
    for (operator, place) in &clauses.reductions {
        if !places.iter().any(|it| it.place == *place) {
            places.push(Uses::new(operator, place));
        }
    }
    if places.is_empty() {
        return Ok(Vec::new());
    }
    let mut places = walk(nest, Survey(places))?.0;
    places.retain(|it| !it.updates.is_empty() && it.is_read && !it.is_misused);
    if places.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(Uses { place, updates, .. }) = places.iter().find(|it| it.updates.len() > 1) {
        let message = format!(
            "the body reads `{place}`, so it is a running value, and has only one update; add both parts in that one, or \
             do not read it"
        );
        return Err(syn::Error::new(updates[1], message));
    }
    let aliases: Vec<_> =
        places.iter().enumerate().map(|(k, it)| Alias::new("running", Number(nest.depth, k), &it.place)).collect();
    walk(nest, Rename { places: &places, aliases: &aliases, in_update: None })?;
    nest.declared.extend(aliases.iter().map(|alias| alias.0.clone()));
    change::insert(nest, places.into_iter().zip(aliases).collect(), krate)
}

/// Refuses a change that reads one of the `written` arrays too late, or uses an atomic.
pub fn check_reads(running: &[Running], written: &[Place], atomics: &[Place]) -> syn::Result<()> {
    for Running { place, read_late, uses, .. } in running {
        let named = |names: &[Ident], places: &[Place]| {
            names.iter().find(|name| places.iter().any(|it| *name == &it.last_name())).cloned()
        };
        if let Some(name) = named(read_late, written) {
            return error(&name, change::late_read(&name, place));
        }
        if let Some(name) = named(uses, atomics) {
            let message = format!(
                "what an iteration adds to the running value `{place}` is evaluated more than once, so it cannot use the atomic `{name}`"
            );
            return error(&name, message);
        }
    }
    Ok(())
}

/// How the body uses a reduction's place.
struct Uses {
    operator: Operator,
    place: Place,
    /// Those of the whole value.
    updates: Vec<Span>,
    is_read: bool,
    /// Something else writes it, which is for the reductions' own pass to report.
    is_misused: bool,
}

impl Uses {
    fn new(operator: &Operator, place: &Place) -> Self {
        Self {
            operator: operator.clone(),
            place: place.clone(),
            updates: Vec::new(),
            is_read: false,
            is_misused: false,
        }
    }
}

/// The number of the place that `expr` updates as a whole, and how.
fn update_of<P: Pass>(walker: &Walker<P>, places: &[Uses], expr: &Expr) -> Option<(usize, Place, Update)> {
    let place = walker.scope.outer_place(updates::target(expr)?)?;
    let number = places.iter().position(|it| it.place == place)?;
    Some((number, place, updates::parse(&updates::without_attributes(expr).1, &places[number].operator)?))
}

struct Survey(Vec<Uses>);

impl Pass for Survey {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if let Some((number, place, mut update)) = update_of(walker, &walker.pass.0, expr) {
            let uses = &mut walker.pass.0[number];
            uses.place = place;
            uses.updates.push(update.span);
            update.operands.iter_mut().for_each(|(operand, _)| walker.visit(operand));
            return Ok(true);
        }
        for target in written_by(expr) {
            let written = std::iter::successors(Some(target), |it| super::writes::base_of(it))
                .find_map(|it| walker.scope.outer_place(it));
            for uses in
                walker.pass.0.iter_mut().filter(|it| written.as_ref().is_some_and(|place| it.place.overlaps(place)))
            {
                uses.is_misused = true;
            }
        }
        if let Expr::MethodCall(call) = expr
            && ((call.method == "len" && call.args.is_empty()) || is_query(call))
            && walker.scope.outer_place(&call.receiver).is_some()
        {
            return Ok(true);
        }
        let Some(used) = walker.scope.outer_place(expr) else { return Ok(false) };
        for uses in walker.pass.0.iter_mut().filter(|it| it.place.overlaps(&used)) {
            *(if uses.place.contains(&used) { &mut uses.is_read } else { &mut uses.is_misused }) = true;
        }
        Ok(true)
    }
}

struct Rename<'a> {
    places: &'a [Uses],
    aliases: &'a [Alias],
    /// The number of the place whose update this is.
    in_update: Option<usize>,
}

impl Pass for Rename<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let Rename { places, aliases, in_update } = walker.pass;
        if let Some((number, place, update)) = update_of(walker, places, expr).filter(|_| in_update.is_none()) {
            walker.check_may_change(&place)?;
            if let Form::Function(function) = &update.form
                && let Expr::Path(path) = peel(function)
                && (walker.scope.hides_names
                    || path.path.segments.first().is_some_and(|first| walker.scope.declares(&first.ident)))
            {
                return error(
                    function,
                    "this function also combines partial results, so its name must mean the same before the loop; declare or import it there, and call no macro of your own before the update",
                );
            }
            walker.pass.in_update = Some(number);
            syn::visit_mut::visit_expr_mut(walker, expr);
            walker.pass.in_update = None;
            return Ok(true);
        }
        let used = walker.scope.outer_place(expr);
        let Some((number, used)) = used.and_then(|used| Some((places.iter().position(|it| it.place == used)?, used)))
        else {
            return Ok(false);
        };
        walker.scope.check_unshadowed(&used)?;
        let (alias, attributes) =
            (aliases[number].at(start_of(&used)), updates::take_attributes(&mut Vec::new(), expr));
        // Through a shared reference, no method can change it.
        *expr = match in_update == Some(number) {
            true => parse_quote_spanned!(alias.span()=> #(#attributes)* #alias),
            false => parse_quote_spanned!(generated(alias.span())=> #(#attributes)* (*&#alias)),
        };
        Ok(true)
    }
}
