//! The ways out of an iteration: `continue` leaves a labelled block, and all others are errors.

use crate::parse::header::Nest;
use crate::parse::{sort, stray};
use crate::syntax::{is_marker, markers, peel_mut, same_variable};
use proc_macro2::Span;
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Label, Lifetime};

/// Returns the label that the body's block needs, if any.
///
/// The body becomes a block and not a loop, so a `break` or `continue` hidden in a macro fails to compile.
pub fn rewrite(nest: &mut Nest) -> syn::Result<Option<Lifetime>> {
    let mut exits = Exits::new(if nest.depth == 0 { Marked::Region } else { Marked::InnerLoop });
    nest.levels.iter_mut().flat_map(|level| &mut level.lets).for_each(|stmt| exits.visit_stmt_mut(stmt));
    exits.own = Some(nest.label.clone());
    exits.visit_block_mut(&mut nest.body);
    exits.error.map_or(Ok(exits.used.then_some(exits.exit)), Err)
}

/// Refuses every way out of a marked block.
pub fn refuse_exits(block: &mut syn::Block) -> syn::Result<()> {
    let mut exits = Exits::new(Marked::Block);
    exits.visit_block_mut(block);
    exits.error.map_or(Ok(()), Err)
}

/// What must not be left.
#[derive(Clone, Copy, PartialEq)]
enum Marked {
    Region,
    InnerLoop,
    Block,
}

impl Marked {
    fn name(self) -> &'static str {
        match self {
            Self::Region => "a region",
            Self::InnerLoop => "an inner loop",
            Self::Block => "a marked block",
        }
    }

    /// The error for leaving it by `keyword`.
    fn cannot_leave(self, keyword: &str) -> String {
        let instead = match self {
            Self::Block => "set a variable, and test that after the block",
            _ => {
                "iterations run at the same time, so none can stop the others; use `continue`, and a `reduction(..)` \
                  to tell the code after the loop"
            }
        };
        format!("`{keyword}` cannot leave {}: {instead}", self.name())
    }
}

struct Exits {
    marked: Marked,
    exit: Lifetime,
    used: bool,
    /// The innermost marked loop's label, once inside that loop.
    own: Option<Option<Label>>,
    /// The body's own loops and labelled blocks around this point, each with whether it is a loop.
    inner: Vec<(Option<Label>, bool)>,
    /// Inside a closure, whose exits are its own.
    in_function: bool,
    error: Option<syn::Error>,
}

impl Exits {
    fn new(marked: Marked) -> Self {
        let exit = Lifetime::new("'iteration", Span::mixed_site());
        Self { marked, exit, used: false, own: None, inner: Vec::new(), in_function: false, error: None }
    }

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
        // A marked loop's own analysis sees to its body.
        if !markers::of_loop(expr).is_empty() {
            let Expr::ForLoop(inner) = peel_mut(expr) else { unreachable!("it has a loop's markers") };
            return self.visit_expr_mut(&mut inner.expr);
        }
        if sort::attributes(expr).is_some()
            && let Expr::MethodCall(call) = peel_mut(expr)
        {
            return call.args.iter_mut().chain([&mut *call.receiver]).for_each(|part| self.visit_expr_mut(part));
        }
        let marked = self.marked;
        match expr {
            Expr::Continue(jump) if marked == Marked::Block && !self.stays_inside(jump.label.as_ref()) => {
                self.refuse(jump.continue_token, &marked.cannot_leave("continue"));
            }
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
                self.refuse(jump.break_token, &marked.cannot_leave("break"));
            }
            Expr::Return(jump) if !self.in_function => {
                self.refuse(jump.return_token, &marked.cannot_leave("return"));
            }
            Expr::Try(question) if !self.in_function => {
                self.refuse(question.question_token, &marked.cannot_leave("?"));
            }
            Expr::Await(wait) if !self.in_function => {
                self.refuse(wait.await_token, &format!("{} cannot `.await`; await the value before it", marked.name()));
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

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_block_mut(&mut self, inner: &mut syn::ExprBlock) {
        if let Some(marker) = inner.attrs.iter().find(|attribute| is_marker(attribute, "target")) {
            let outer = self.marked.name();
            self.refuse(
                marker,
                &format!("{outer} cannot hold a marked block, as its code runs once already; remove this"),
            );
        }
        visit_mut::visit_expr_block_mut(self, inner);
    }

    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if is_marker(attribute, "taskgroup") {
            let outer = self.marked.name();
            self.refuse(attribute, &format!("{outer} cannot hold a `#[taskgroup]`; put it around the region"));
        } else if let Some(message) = stray::fault(attribute) {
            self.refuse(attribute, message);
        }
    }
}
