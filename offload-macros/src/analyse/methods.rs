//! Copies a loop so that rustc can tell whether a method changes something that the region only reads.
//!
//! Such a region never compiles, so this is only for the message, and it leaves alone whatever it cannot be sure of.

use super::Analysis;
use super::pixels::writes_a_pixel;
use super::walk::{Pass, Walker, walk};
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::parse::stray::Unmark;
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, local, peel, peel_mut, start_of};
use proc_macro2::Ident;
use std::collections::HashSet;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprForLoop, Stmt, parse_quote_spanned};

/// The variables that hold the verdicts for a method of an element, for one of a whole value, and for `push`.
pub fn verdicts() -> [Ident; 3] {
    [local("on_element"), local("on_whole"), local("on_push")]
}

/// The plain loop with each such receiver watched. It is checked a second time, so there is none unless some call
/// is likely to write: one that is made for its effect alone.
pub fn watched_loop(
    marked: &ExprForLoop,
    outside: &HashSet<String>,
    clauses: &Clauses,
    analysis: &Analysis,
    krate: &Crate,
) -> Option<ExprForLoop> {
    let mut effects = Effects::default();
    effects.visit_expr_for_loop(marked);
    // A second `impl` would conflict with the first.
    if effects.receivers.is_empty() || effects.has_items {
        return None;
    }
    let mut plain = marked.clone();
    Unmark.visit_expr_for_loop_mut(&mut plain);
    // Only the pattern and the body matter here.
    let bare = ExprForLoop { expr: Box::new(syn::parse_quote!(0..0)), ..plain.clone() };
    let mut nest = Nest { outside: outside.clone(), ..Nest::parse(&bare, None).ok()? };
    let reduced = clauses.reductions.iter().map(|(_, place)| place);
    let changed = analysis
        .arrays
        .iter()
        .map(|array| &array.place)
        .chain(reduced)
        .chain(&clauses.atomics)
        .chain(&clauses.pushed)
        .collect();
    let Receivers { watched, .. } = walk(&mut nest, Receivers { outside, changed, krate, watched: Vec::new() }).ok()?;
    plain.body = nest.body;
    hide_from_clippy(&mut plain);
    watched.iter().any(|place| effects.receivers.contains(place)).then_some(plain)
}

/// Clippy gives no advice on a loop whose braces are a macro's, just as on the region.
fn hide_from_clippy(repeat: &mut ExprForLoop) {
    repeat.body.brace_token = syn::token::Brace(generated(repeat.body.brace_token.span.join()));
}

#[derive(Default)]
struct Effects {
    /// The place at the start of each chain of methods whose result is dropped.
    receivers: Vec<Place>,
    has_items: bool,
}

impl Effects {
    fn note(&mut self, mut dropped: &Expr) {
        if !matches!(peel(dropped), Expr::MethodCall(_)) {
            return;
        }
        while Place::of(dropped).is_none() {
            dropped = match peel(dropped) {
                Expr::MethodCall(call) => &call.receiver,
                Expr::Field(field) => &field.base,
                Expr::Index(element) => &element.expr,
                _ => return,
            };
        }
        self.receivers.extend(Place::of(dropped));
    }

    fn note_end(&mut self, block: &Block) {
        if let Some(Stmt::Expr(last, None)) = block.stmts.last() {
            self.note(last);
        }
    }
}

impl Visit<'_> for Effects {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Expr(dropped, Some(_)) => self.note(dropped),
            Stmt::Item(_) => self.has_items = true,
            _ => {}
        }
        visit::visit_stmt(self, stmt);
    }

    fn visit_expr_for_loop(&mut self, repeat: &ExprForLoop) {
        self.note_end(&repeat.body);
        visit::visit_expr_for_loop(self, repeat);
    }

    fn visit_expr_if(&mut self, choice: &syn::ExprIf) {
        if choice.else_branch.is_none() {
            self.note_end(&choice.then_branch);
        }
        visit::visit_expr_if(self, choice);
    }
}

struct Receivers<'a> {
    outside: &'a HashSet<String>,
    /// What the region may change.
    changed: Vec<&'a Place>,
    krate: &'a Crate,
    watched: Vec<Place>,
}

/// The variable or field that `receiver` lies in, and whether an index leads there. A `*` may follow a raw pointer,
/// through which a method may write.
fn stem(receiver: &mut Expr, is_element: bool) -> Option<(&mut Expr, bool)> {
    if let Some(place) = Place::of(receiver) {
        return (!place.has_stars()).then_some((receiver, is_element));
    }
    match peel_mut(receiver) {
        Expr::Field(field) => stem(&mut field.base, is_element),
        Expr::Index(element) => stem(&mut element.expr, true),
        _ => None,
    }
}

impl Pass for Receivers<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let Walker { pass, scope, in_macro, .. } = walker;
        let call = match expr {
            Expr::MethodCall(call) if !*in_macro => call,
            // rustc checks their borrows even in code that never runs.
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => return Ok(true),
            Expr::ForLoop(repeat) => {
                hide_from_clippy(repeat);
                return Ok(false);
            }
            _ => return Ok(false),
        };
        let (is_pixel, is_push) = (writes_a_pixel(call), call.method == "push" && Place::of(&call.receiver).is_some());
        let Some((stem, is_element)) = stem(&mut call.receiver, is_pixel) else { return Ok(false) };
        let is_only_read = |place: &Place| {
            // A method may change a `static mut`, or a constant's copy.
            (place.root == "self" || pass.outside.contains(&place.variable_name()))
                && !scope.hides_names
                && !scope.is_in_doubt(&place.root)
                && !pass.changed.iter().any(|changed| changed.contains(place))
        };
        let Some(place) = scope.outer_place(stem).filter(is_only_read) else { return Ok(false) };
        let (span, [on_element, on_whole, on_push]) = (generated(start_of(&place)), verdicts());
        let (private, verdict) = (
            pass.krate.private(span),
            if is_element {
                on_element
            } else if is_push {
                on_push
            } else {
                on_whole
            },
        );
        // A reference would be an error for a field of a packed struct.
        *stem = parse_quote_spanned!(span=> (**#private::methods::watch(&raw const #place, #verdict)));
        pass.watched.push(place);
        Ok(false)
    }
}
