//! The ways out of an iteration: `continue` leaves a labelled block, and all others are errors.

use crate::parse::advice::ATOMIC_STATEMENT;
use crate::parse::header::Nest;
use crate::syntax::{is_marker, same_variable};
use proc_macro2::Span;
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Label, Lifetime};

/// Returns the label that the body's block needs, if any.
///
/// The body becomes a block and not a loop, so a `break` or `continue` hidden in a macro fails to compile.
pub fn rewrite(nest: &mut Nest) -> syn::Result<Option<Lifetime>> {
    let exit = Lifetime::new("'iteration", Span::mixed_site());
    let mut exits = Exits { exit, used: false, own: None, inner: Vec::new(), in_function: false, error: None };
    nest.levels.iter_mut().flat_map(|level| &mut level.lets).for_each(|stmt| exits.visit_stmt_mut(stmt));
    exits.own = Some(nest.label.clone());
    exits.visit_block_mut(&mut nest.body);
    exits.error.map_or(Ok(exits.used.then_some(exits.exit)), Err)
}

struct Exits {
    exit: Lifetime,
    used: bool,
    /// The innermost marked loop's label, once inside that loop.
    own: Option<Option<Label>>,
    /// The body's own loops and labelled blocks around this point, each with whether it is a loop.
    inner: Vec<(Option<Label>, bool)>,
    /// Inside a closure or an item, whose exits are its own.
    in_function: bool,
    error: Option<syn::Error>,
}

impl Exits {
    fn refuse(&mut self, tokens: impl ToTokens, message: &str) {
        self.error.get_or_insert_with(|| syn::Error::new_spanned(tokens, message));
    }

    fn stays_inside(&self, target: Option<&Lifetime>) -> bool {
        let reaches = |(label, is_loop): &(Option<Label>, bool)| target.map_or(*is_loop, |_| names(label, target));
        self.in_function || self.inner.iter().any(reaches)
    }

    fn within(&mut self, label: Option<Label>, is_loop: bool, visit: impl FnOnce(&mut Self)) {
        self.inner.push((label, is_loop));
        visit(self);
        self.inner.pop();
    }

    fn within_function(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.in_function, true);
        visit(self);
        self.in_function = outer;
    }
}

fn names(label: &Option<Label>, target: Option<&Lifetime>) -> bool {
    label.as_ref().zip(target).is_some_and(|(label, target)| same_variable(&label.name.ident, &target.ident))
}

impl VisitMut for Exits {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let instead = "iterations run at the same time, so none can stop the others; use `continue`, and a \
                       `reduction(..)` to tell the code after the loop";
        match expr {
            Expr::Continue(jump) if !self.stays_inside(jump.label.as_ref()) => {
                if !self.own.as_ref().is_some_and(|own| jump.label.is_none() || names(own, jump.label.as_ref())) {
                    return self.refuse(
                        jump,
                        "in a region, `continue` can only end an iteration of the innermost marked loop",
                    );
                }
                let (attributes, exit) = (&jump.attrs, &self.exit);
                *expr = Expr::Verbatim(quote_spanned!(jump.continue_token.span=> #(#attributes)* break #exit));
                self.used = true;
            }
            Expr::Break(jump) if !self.stays_inside(jump.label.as_ref()) => {
                self.refuse(jump.break_token, &format!("`break` cannot leave a region: {instead}"));
            }
            Expr::Return(jump) if !self.in_function => {
                self.refuse(jump.return_token, &format!("`return` cannot leave a region: {instead}"));
            }
            Expr::Try(question) if !self.in_function => {
                self.refuse(question.question_token, &format!("`?` cannot leave a region: {instead}"));
            }
            Expr::Await(wait) if !self.in_function => {
                self.refuse(wait.await_token, "a region cannot `.await`; await the value before the loop");
            }
            Expr::ForLoop(inner) => {
                self.visit_attributes_mut(&mut inner.attrs);
                self.visit_expr_mut(&mut inner.expr);
                self.within(inner.label.clone(), true, |this| this.visit_block_mut(&mut inner.body));
            }
            Expr::While(inner) => self.within(inner.label.clone(), true, |this| this.visit_expr_while_mut(inner)),
            Expr::Loop(inner) => self.within(inner.label.clone(), true, |this| this.visit_expr_loop_mut(inner)),
            Expr::Block(inner) => self.within(inner.label.clone(), false, |this| this.visit_expr_block_mut(inner)),
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {
                self.within_function(|this| visit_mut::visit_expr_mut(this, expr))
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        self.within_function(|this| visit_mut::visit_item_mut(this, item));
    }

    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if is_marker(attribute, "target") {
            self.refuse(
                attribute,
                "a region cannot hold another; remove this `#[target]`, or join the loops with `collapse(2)`",
            );
        } else if is_marker(attribute, "taskgroup") {
            self.refuse(attribute, "a region cannot hold a `#[taskgroup]`; put it around the region");
        } else if is_marker(attribute, "atomic") {
            self.refuse(attribute, ATOMIC_STATEMENT);
        }
    }
}
