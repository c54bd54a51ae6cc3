//! Tells whether the two sides of `a op= b` may change places. Rust evaluates `b` first only for primitive types.

use super::scope::Scope;
use super::writes::base_of;
use crate::syntax::{assignees, identifiers, is_compound_assignment, same_variable, variable};
use proc_macro2::Ident;
use quote::ToTokens;
use syn::Expr;
use syn::visit::{self, Visit};

/// Whether neither expression may change a variable that the other names.
pub fn commute(scope: &Scope, a: &Expr, b: &Expr) -> bool {
    let disturbs = |first: &Expr, second: &Expr| {
        let mut changes = Changes { scope, variables: Vec::new() };
        changes.visit_expr(first);
        let is_changed = |name: &Ident| changes.variables.iter().any(|changed| same_variable(changed, name));
        !changes.variables.is_empty()
            && identifiers(second.to_token_stream()).iter().any(|(name, is_field)| !is_field && is_changed(name))
    };
    !disturbs(a, b) && !disturbs(b, a)
}

/// Collects the body's mutable variables that an expression may change.
struct Changes<'a> {
    scope: &'a Scope,
    variables: Vec<Ident>,
}

impl Changes<'_> {
    fn note(&mut self, place: &Expr) {
        let root = std::iter::successors(Some(place), |inner| base_of(inner)).find_map(variable);
        self.variables.extend(root.filter(|root| self.scope.is_mutable(root)).cloned());
    }
}

impl Visit<'_> for Changes<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assignment) => assignees(&assignment.left).into_iter().for_each(|left| self.note(left)),
            Expr::Binary(binary) if is_compound_assignment(&binary.op) => self.note(&binary.left),
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.note(&borrow.expr),
            Expr::MethodCall(call) => self.note(&call.receiver),
            Expr::Call(call) => self.note(&call.func),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let names = identifiers(call.tokens.clone()).into_iter().map(|(name, _)| name);
        self.variables.extend(names.filter(|name| self.scope.is_mutable(name)));
    }
}
