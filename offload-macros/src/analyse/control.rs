//! The ways out of an iteration: `continue` leaves a labelled block, and the others leave the loop, if it may be left.

use super::leaving::{Exit, Exits};
use crate::parse::chain::Chain;
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::parse::{sort, stray};
use crate::syntax::{Crate, is_marker, markers, peel_mut, same_variable, start_of};
use proc_macro2::Span;
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Label, Lifetime, Stmt};

/// Returns the label that the body's block needs, if any, and the ways out of the loop. Nothing around an inner loop can
/// be left from it.
///
/// The body becomes a block and not a loop, so a `break` or `continue` hidden in a macro fails to compile.
pub fn rewrite(
    nest: &mut Nest,
    clauses: &Clauses,
    is_inner: bool,
    krate: &Crate,
) -> syn::Result<(Option<Lifetime>, Vec<Exit>)> {
    let mut jumps = Jumps::new(if is_inner { Marked::InnerLoop } else { Marked::Region });
    let exits = Exits::new(nest, clauses, krate);
    nest.levels.iter_mut().flat_map(|level| &mut level.lets).for_each(|stmt| jumps.visit_stmt_mut(stmt));
    (jumps.own, jumps.exits) = (Some(Own::of(nest)), Some(exits));
    jumps.visit_block_mut(&mut nest.body);
    let found = jumps.exits.map_or(Vec::new(), |exits| exits.found);
    jumps.error.map_or(Ok((jumps.used.then_some(jumps.end), found)), Err)
}

/// Refuses every way out of a marked block.
pub fn refuse_exits(block: &mut syn::Block) -> syn::Result<()> {
    let mut jumps = Jumps::new(Marked::Block);
    jumps.visit_block_mut(block);
    jumps.error.map_or(Ok(()), Err)
}

/// Where a statement of a body may first end its iteration.
pub fn first_exit(stmt: &Stmt) -> Option<Span> {
    let mut jumps = Jumps::new(Marked::Region);
    jumps.visit_stmt_mut(&mut stmt.clone());
    jumps.first
}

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
        match self {
            Self::Block => {
                format!("`{keyword}` cannot leave a marked block: set a variable, and test that after the block")
            }
            Self::InnerLoop => format!(
                "`{keyword}` cannot leave what is around an inner loop: set a variable and `break`, and test that after \
                 the loop"
            ),
            Self::Region => {
                format!("`{keyword}` cannot stand between collapsed loops: move this `let` into the inner one")
            }
        }
    }
}

/// The labels of the marked loops.
struct Own {
    innermost: Option<Label>,
    /// Under `collapse`, that of the outermost.
    outermost: Option<Option<Label>>,
    /// Those of all.
    all: Vec<Label>,
}

impl Own {
    fn of(nest: &Nest) -> Self {
        let outermost = nest.labels.first().filter(|_| nest.labels.len() > 1).cloned();
        Self {
            innermost: nest.labels.last().cloned().flatten(),
            outermost,
            all: nest.labels.iter().flatten().cloned().collect(),
        }
    }

    fn has(&self, target: Option<&Lifetime>) -> bool {
        target.is_none() || self.all.iter().any(|label| names(Some(label), target))
    }
}

struct Jumps<'a> {
    marked: Marked,
    /// The label of the block that a `continue` leaves.
    end: Lifetime,
    used: bool,
    /// These two are there once inside the innermost marked loop.
    own: Option<Own>,
    exits: Option<Exits<'a>>,
    /// The body's own loops and labelled blocks around this point, each with whether it is a loop.
    inner: Vec<(Option<Label>, bool)>,
    /// Inside a closure, whose exits are its own.
    in_function: bool,
    /// The first jump that does not stay inside.
    first: Option<Span>,
    error: Option<syn::Error>,
}

impl Jumps<'_> {
    fn new(marked: Marked) -> Self {
        let end = Lifetime::new("'iteration", Span::mixed_site());
        Self {
            marked,
            end,
            used: false,
            own: None,
            exits: None,
            inner: Vec::new(),
            in_function: false,
            first: None,
            error: None,
        }
    }

    fn refuse(&mut self, tokens: impl ToTokens, message: &str) {
        self.error.get_or_insert_with(|| syn::Error::new_spanned(tokens, message));
    }

    /// Whether `expr` is a `break`, `continue` or `return` that ends the iteration.
    fn is_way_out(&self, expr: &Expr) -> bool {
        let stays = |target: Option<&Lifetime>| {
            self.inner.iter().any(|(label, is_loop)| target.map_or(*is_loop, |_| names(label.as_ref(), target)))
        };
        match expr {
            _ if self.in_function => false,
            Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) => {
                !stays(label.as_ref())
            }
            other => matches!(other, Expr::Return(_)),
        }
    }

    /// Whether a way out leads to the innermost marked loop's next iteration.
    fn goes_on(&self, jump: &Expr) -> bool {
        let Some((Expr::Continue(jump), own)) = self.own.as_ref().map(|own| (jump, own)) else { return false };
        jump.label.is_none() || names(own.innermost.as_ref(), jump.label.as_ref())
    }

    /// Rewrites a way out. The `assignments` directly before one that leaves the loop go with it.
    fn rewrite_jump(&mut self, jump: &mut Expr, mut assignments: Vec<Stmt>) -> syn::Result<()> {
        let (keyword, at, target) = match jump {
            Expr::Break(it) => ("break", it.break_token.span, Some(it.label.clone())),
            Expr::Continue(it) => ("continue", it.continue_token.span, Some(it.label.clone())),
            _ => ("return", start_of(jump), None),
        };
        self.first.get_or_insert(at);
        if self.goes_on(jump) {
            let Expr::Continue(syn::ExprContinue { attrs, .. }) = jump else { unreachable!("it goes on") };
            let end = &self.end;
            (*jump, self.used) = (Expr::Verbatim(quote_spanned!(at=> #(#attrs)* break #end)), true);
            return Ok(());
        }
        let refuse = |message: &str| Err(syn::Error::new(at, message));
        let Some(own) = &self.own else { return refuse(&self.marked.cannot_leave(keyword)) };
        let is_own = target.as_ref().is_some_and(|target| own.has(target.as_ref()));
        let names_outermost = |label: &Option<Label>| names(label.as_ref(), target.clone().flatten().as_ref());
        match keyword {
            "continue" if is_own => {
                return refuse("in a region, `continue` can only end an iteration of the innermost marked loop");
            }
            "break" if is_own && !own.outermost.as_ref().is_none_or(names_outermost) => {
                return refuse(
                    "under `collapse`, a `break` ends all the loops, so it must name the outermost; label that, as in `'all: for ..` and `break 'all`",
                );
            }
            _ if !is_own && self.marked == Marked::InnerLoop => return refuse(&self.marked.cannot_leave(keyword)),
            _ => {}
        }
        assignments.iter_mut().for_each(|stmt| self.visit_stmt_mut(stmt));
        visit_mut::visit_expr_mut(self, jump);
        *jump = self.exits.as_mut().expect("it is inside the loop").jump(assignments, jump.clone(), is_own)?;
        Ok(())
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

    fn fail(&mut self, result: syn::Result<()>) {
        self.error = self.error.take().or(result.err());
    }
}

fn names(label: Option<&Label>, target: Option<&Lifetime>) -> bool {
    label.zip(target).is_some_and(|(label, target)| same_variable(&label.name.ident, &target.ident))
}

impl VisitMut for Jumps<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let mut assignments = Vec::new();
        for mut stmt in std::mem::take(&mut block.stmts) {
            let assigns_outside = self.exits.as_ref().is_some_and(|exits| exits.assigns_outside(&stmt));
            match &mut stmt {
                Stmt::Expr(jump, _) if self.is_way_out(jump) && !self.goes_on(jump) => {
                    let rewritten = self.rewrite_jump(jump, std::mem::take(&mut assignments));
                    self.fail(rewritten);
                }
                _ if assigns_outside => {
                    assignments.push(stmt);
                    continue;
                }
                _ => {
                    assignments.iter_mut().chain([&mut stmt]).for_each(|stmt| self.visit_stmt_mut(stmt));
                    block.stmts.append(&mut assignments);
                }
            }
            block.stmts.push(stmt);
        }
        assignments.iter_mut().for_each(|stmt| self.visit_stmt_mut(stmt));
        block.stmts.append(&mut assignments);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // A marked loop's own analysis sees to its body.
        if !markers::of_loop(expr).is_empty() {
            let Expr::ForLoop(inner) = peel_mut(expr) else { unreachable!("it has a loop's markers") };
            return self.visit_expr_mut(&mut inner.expr);
        }
        if (sort::attributes(expr).is_some() || Chain::is_marked(expr))
            && let Expr::MethodCall(call) = peel_mut(expr)
        {
            return call.args.iter_mut().chain([&mut *call.receiver]).for_each(|part| self.visit_expr_mut(part));
        }
        if self.is_way_out(expr) {
            let rewritten = self.rewrite_jump(expr, Vec::new());
            return self.fail(rewritten);
        }
        let marked = self.marked;
        match expr {
            Expr::Try(question) if !self.in_function => {
                self.visit_expr_mut(&mut question.expr);
                self.first.get_or_insert(question.question_token.span);
                let Some(exits) = self.exits.as_mut().filter(|_| marked == Marked::Region) else {
                    return self.refuse(question.question_token, &marked.cannot_leave("?"));
                };
                let rewritten = exits.question(question).map(|rewritten| *expr = rewritten);
                self.fail(rewritten);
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
