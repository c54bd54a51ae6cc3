//! Refuses state between collapsed loops: a region runs the `let`s there, and binds the outer loops' variables, anew
//! for each iteration of the innermost loop.

use crate::parse::header::{Nest, bindings, mutable_bindings, possible_bindings};
use crate::syntax::macros::{self, is_constructor};
use crate::syntax::place::Place;
use crate::syntax::{error, occurrences, peel, same_variable};
use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

/// The end of each message about such state.
pub const ADVICE: &str = "what stands between collapsed loops runs again for each iteration of the inner one; move \
                          this into the inner loop, or collapse fewer";

pub fn check(nest: &Nest, atomics: &[Place]) -> syn::Result<()> {
    let mut uses = AtomicUses { atomics, handles: Vec::new(), first: None };
    for (depth, level) in nest.levels[..nest.levels.len() - 1].iter().enumerate() {
        check_mutable(nest, depth)?;
        for stmt in &level.lets {
            let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { continue };
            let mut borrows = KeptBorrows(None);
            borrows.visit_expr(&init.expr);
            if let Some(borrow) = borrows.0 {
                return error(borrow, format!("this `let` cannot keep a `&mut`: {ADVICE}"));
            }
            uses.visit_expr(&init.expr);
            let Some(place) = uses.first.take() else { continue };
            if !matches!(peel(&init.expr), Expr::Reference(_) | Expr::Closure(_)) {
                return error(&place, format!("this `let` can only borrow `{place}` or `load` from it: {ADVICE}"));
            }
            uses.handles.extend(bindings(pat));
        }
    }
    Ok(())
}

/// Refuses a `mut` variable of an outer loop, unless an iteration can compare it with its old value when it ends.
fn check_mutable(nest: &Nest, depth: usize) -> syn::Result<()> {
    let lets = nest.levels[depth..].iter().flat_map(|level| &level.lets);
    let lets = lets.filter_map(|stmt| if let Stmt::Local(local) = stmt { Some(&local.pat) } else { None });
    let later: Vec<_> =
        nest.levels[depth + 1..].iter().map(|it| &it.pattern).chain(lets).flat_map(possible_bindings).collect();
    for binding in mutable_bindings(&nest.levels[depth].pattern) {
        if binding.by_ref.is_some() || later.iter().any(|name| same_variable(name, &binding.ident)) {
            return error(binding, format!("this variable cannot be `mut`: {ADVICE}"));
        }
    }
    Ok(())
}

/// Finds a `&mut` that the value of an expression may hold.
struct KeptBorrows<'a>(Option<&'a Expr>);

impl<'a> Visit<'a> for KeptBorrows<'a> {
    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.0 = Some(expr),
            // What these borrow is a temporary, which ends with the statement.
            Expr::Call(call) if !is_constructor(&call.func) => {}
            Expr::MethodCall(_) | Expr::Closure(_) | Expr::ForLoop(_) => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        if let Stmt::Expr(tail, None) = stmt {
            self.visit_expr(tail);
        }
    }
}

/// Finds a use of an atomic that may change it.
struct AtomicUses<'a> {
    atomics: &'a [Place],
    /// The variables that hold a reference to one, or a closure that uses one.
    handles: Vec<Ident>,
    first: Option<Place>,
}

impl Visit<'_> for AtomicUses<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let is_atomic = |used: &Place| {
            self.atomics.iter().any(|atomic| atomic.contains(used))
                || self.handles.iter().any(|handle| same_variable(handle, &used.root))
        };
        match (expr, Place::of(expr)) {
            (Expr::MethodCall(call), _) if ["load", "len", "is_empty"].iter().any(|reads| call.method == reads) => {
                if let Expr::Index(element) = peel(&call.receiver) {
                    self.visit_expr(&element.index);
                }
            }
            (_, Some(used)) if is_atomic(&used) => _ = self.first.get_or_insert(used),
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        match macros::arguments(call) {
            Some(arguments) => arguments.iter().for_each(|argument| self.visit_expr(argument)),
            None => {
                let named = self.atomics.iter().find(|atomic| occurrences(&call.tokens, &atomic.last_name()) > 0);
                self.first = self.first.take().or(named.cloned());
            }
        }
    }
}
