//! Finds the marked loops and chains in a region's body, and tells each what the loops around it have made of its names.
//!
//! The outer analysis sees an inner loop as a plain one, and has already rewritten it. So where the user wrote an outer
//! array, the inner analysis finds a view, and where they updated an outer reduction, an accumulator.

use super::Analysis;
use super::scope::Scope;
use super::walk::{Pass, Walker, walk};
use crate::parse::Marked;
use crate::parse::chain::Chain;
use crate::parse::clauses::{Clauses, Operator};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{error, markers, peel_mut};
use proc_macro2::{Ident, TokenStream};
use std::collections::HashSet;
use syn::Expr;

/// What the loops around an inner loop have. A place is as the user spells it.
#[derive(Clone, Default)]
pub struct Outer {
    /// How many of them there are.
    pub depth: usize,
    /// The variables that their iterations declare.
    pub locals: HashSet<String>,
    /// The loop may be in a closure, which could run on another processor than the iteration that made it.
    pub in_closure: bool,
    /// Each written array, and the variable that holds its view.
    views: Vec<(Place, Ident)>,
    /// Each reduction, and the variable that holds its accumulator.
    reductions: Vec<(Operator, Place, Ident)>,
    atomics: Vec<Place>,
    shared: Vec<(Place, Option<proc_macro2::Span>)>,
    /// What a method may write, by `map` or by `shared`.
    written: Vec<Place>,
}

/// Gives the expansion of an inner loop with these clauses.
pub type Expand<'a> = &'a dyn Fn(Marked, Clauses, &Outer) -> syn::Result<TokenStream>;

/// Replaces each marked loop in the body of `nest`, which lies in `outer`, and tells whether there was one.
pub fn rewrite(
    nest: &mut Nest,
    clauses: &Clauses,
    analysis: &Analysis,
    outer: &Outer,
    expand: Expand,
) -> syn::Result<bool> {
    let mut outer = Outer { depth: outer.depth + 1, ..outer.clone() };
    outer.views.extend(analysis.arrays.iter().map(|array| (array.place.clone(), array.alias.0.clone())));
    let reductions = analysis.reductions.iter();
    outer.reductions.extend(reductions.map(|it| (it.operator.clone(), it.place.clone(), it.alias.0.clone())));
    outer.atomics.extend(clauses.atomics.iter().cloned());
    outer.shared.extend(clauses.shared.iter().cloned());
    outer.written.extend(clauses.written.iter().chain(clauses.shared.iter().map(|(place, _)| place)).cloned());
    walk(nest, InnerLoops { outer, expand, found: false }).map(|pass| pass.found)
}

impl Outer {
    /// The same without the places that `scope` hides.
    fn seen_from(&self, scope: &Scope) -> Self {
        let mut this = self.clone();
        let is_seen = |place: &Place| !scope.declares(&place.root);
        this.views.retain(|(place, _)| is_seen(place));
        this.atomics.retain(is_seen);
        this.shared.retain(|(place, _)| is_seen(place));
        this.written.retain(is_seen);
        // The accumulator of a hidden reduction has no use here.
        this.reductions.retain(|(_, place, _)| is_seen(place));
        this.locals.extend(scope.names());
        this
    }

    /// Whether `name` holds the view of an outer array.
    pub fn is_view(&self, name: &Ident) -> bool {
        self.views.iter().any(|(_, view)| crate::syntax::same_variable(view, name))
    }

    /// The variables that hold the outer reductions' accumulators.
    pub fn accumulators(&self) -> impl Iterator<Item = &Ident> {
        self.reductions.iter().map(|(.., accumulator)| accumulator)
    }

    /// What the rewritten body calls `place`.
    fn rename(&self, place: &Place) -> Place {
        let view = self.views.iter().find(|(array, _)| array == place && !place.is_variable());
        view.and_then(|(_, view)| Place::of(&syn::parse_quote!(#view))).unwrap_or_else(|| place.clone())
    }

    /// Takes from an inner loop's clauses what only repeats an outer one, and adds what those imply.
    fn inherit(&self, mut clauses: Clauses) -> syn::Result<Clauses> {
        clauses.refuse_inside("a loop inside another")?;
        let outer_operator =
            |place: &Place| self.reductions.iter().find(|(_, it, _)| it == place).map(|it| it.0.name());
        for (operator, place) in &clauses.reductions {
            if let Some(other) = outer_operator(place).filter(|other| *other != operator.name()) {
                return error(
                    place,
                    format!("`{place}` is in the outer loop's `reduction({other}: ..)`; remove this clause"),
                );
            }
        }
        clauses.reductions.retain(|(_, place)| outer_operator(place).is_none());
        clauses.atomics.retain(|place| !self.atomics.contains(place));
        if let Some(place) = clauses.atomics.iter().find(|place| !self.locals.contains(&place.variable_name())) {
            return error(
                place,
                format!("`{place}` lies outside the outer loop, so add `atomic({place})` to that one"),
            );
        }
        let is_outer_role = |place: &Place| outer_operator(place).is_some() || self.atomics.contains(place);
        clauses.written.retain(|place| !is_outer_role(place));

        let inherits = |place: &&Place| !clauses.read_only.contains(place) && !is_outer_role(place);
        clauses.outer_written = self.written.iter().filter(inherits).cloned().collect();
        clauses.outer_shared = self.shared.clone();
        clauses.places_mut().for_each(|place| *place = self.rename(place));
        Ok(clauses)
    }

    /// Gives the arrays in an error's text the user's names again.
    fn translate(&self, error: syn::Error) -> syn::Error {
        let mut text = error.to_string();
        for (place, view) in self.views.iter().rev().filter(|(place, _)| !place.is_variable()) {
            text = text.replace(&view.to_string(), &place.to_string());
        }
        if text == error.to_string() { error } else { syn::Error::new(error.span(), text) }
    }
}

struct InnerLoops<'a> {
    outer: Outer,
    expand: Expand<'a>,
    found: bool,
}

impl Walker<InnerLoops<'_>> {
    fn expand(&mut self, marked: Marked, markers: &[syn::Attribute]) -> syn::Result<TokenStream> {
        self.pass.found = true;
        let in_closure = self.in_closure || self.in_macro;
        let outer = Outer { in_closure, ..self.pass.outer.seen_from(&self.scope) };
        (self.pass.expand)(marked, outer.inherit(Clauses::of(markers)?)?, &outer)
            .map_err(|error| outer.translate(error))
    }
}

impl Pass for InnerLoops<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if let Some(chain) = Chain::of(expr) {
            *expr = Expr::Verbatim(walker.expand(Marked::Chain(&chain), &chain.markers)?);
            return Ok(true);
        }
        let marks = markers::of_loop(expr);
        if marks.is_empty() {
            return Ok(false);
        }
        markers::take(expr, "target");
        let attributes = markers::attributes(expr).map(std::mem::take).unwrap_or_default();
        let Expr::ForLoop(marked) = peel_mut(expr) else { unreachable!("it has a loop's markers") };
        walker.visit(&mut marked.expr);
        *expr = markers::replacement(attributes, walker.expand(Marked::Loop(marked), &marks)?);
        Ok(true)
    }
}
