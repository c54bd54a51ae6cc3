//! Renames the body's variables in an expression, so that the host can evaluate it before the loop.

use super::evaluate::Evaluator;
use super::linear::Loops;
use super::queries::is_query;
use super::scope::{Binding, Scope};
use crate::syntax::{identifiers, is_compound_assignment, local, macros, peel, variable};
use proc_macro2::Ident;
use quote::ToTokens;
use std::collections::BTreeSet;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, UnOp};

/// The name of a loop variable where the host evaluates an index.
pub fn counter(leaf: usize) -> Ident {
    local(format_args!("counter_{leaf}"))
}

/// The name of a `let` of the body where the host evaluates an index.
pub fn definition_name(number: usize) -> Ident {
    local(format_args!("let_{number}"))
}

/// An expression that the host can evaluate, with the body's variables renamed so that none shadows another.
#[derive(Clone)]
pub struct Portable {
    pub expr: Expr,
    /// The definitions that it names.
    pub definitions: BTreeSet<usize>,
    pub loops: Loops,
}

impl Portable {
    /// `None` if `expr` needs something that only an iteration has.
    pub fn of(expr: &Expr, evaluator: &Evaluator, scope: &Scope) -> Option<Self> {
        let mut renamer = Renamer { evaluator, scope, definitions: BTreeSet::new(), loops: 0, possible: true };
        let mut expr = peel(expr).clone();
        renamer.visit_expr_mut(&mut expr);
        renamer.possible.then_some(Self { expr, definitions: renamer.definitions, loops: renamer.loops })
    }
}

struct Renamer<'a> {
    evaluator: &'a Evaluator,
    scope: &'a Scope,
    definitions: BTreeSet<usize>,
    loops: Loops,
    possible: bool,
}

impl Renamer<'_> {
    fn is_changing(&self, expr: &Expr) -> bool {
        self.scope.outer_place(expr).is_some_and(|place| self.evaluator.changing.iter().any(|it| it.contains(&place)))
    }

    fn is_invariant(&self, expr: &Expr) -> bool {
        let varies = |name: &Ident| {
            self.scope.resolve(name).is_some()
                || self.scope.macros.contains(name)
                || self.evaluator.changing.iter().any(|place| *name == place.last_name())
        };
        !identifiers(expr.to_token_stream()).iter().any(|(name, _)| varies(name))
    }

    fn rename(&mut self, name: &Ident) -> Option<Ident> {
        let mut renamed = match self.scope.resolve(name) {
            None => return Some(name.clone()),
            Some(Binding::Opaque(_) | Binding::FromMacro(_)) => return None,
            Some(Binding::Counter(leaf, own)) => {
                self.loops |= own;
                counter(leaf)
            }
            Some(Binding::Definition(number)) => {
                let reference = self.evaluator.reference_to(number)?;
                self.definitions.extend(reference.definitions);
                self.loops |= reference.loops;
                definition_name(number)
            }
        };
        renamed.set_span(renamed.span().located_at(name.span()));
        Some(renamed)
    }
}

impl VisitMut for Renamer<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::MethodCall(call) if is_query(call) && self.is_changing(&call.receiver) => {}
            _ if self.is_changing(expr) => self.possible = false,
            Expr::Path(path) => {
                let lone = path.path.get_ident().is_some();
                let Some(first) = path.path.segments.first_mut() else { return };
                match self.rename(&first.ident) {
                    Some(renamed) if lone => first.ident = renamed,
                    renamed => self.possible &= renamed.is_some_and(|renamed| renamed == first.ident),
                }
            }
            Expr::Index(_) | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => {
                // An element that a loop variable picks or points to is data, of which nothing affine follows.
                let before = std::mem::take(&mut self.loops);
                visit_mut::visit_expr_mut(self, expr);
                self.possible &= std::mem::replace(&mut self.loops, before) == 0;
            }
            Expr::Binary(binary) if is_compound_assignment(&binary.op) => self.possible = false,
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.possible = false,
            // A name that a macro was given, and that is called, is a fn's.
            Expr::Call(call) if variable(&call.func).is_some_and(|name| !self.scope.declares(name)) => {
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::Array(_)
            | Expr::Binary(_)
            | Expr::Block(_)
            | Expr::Call(_)
            | Expr::Cast(_)
            | Expr::Field(_)
            | Expr::Group(_)
            | Expr::If(_)
            | Expr::Lit(_)
            | Expr::MethodCall(_)
            | Expr::Paren(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Struct(_)
            | Expr::Tuple(_)
            | Expr::Unary(_) => visit_mut::visit_expr_mut(self, expr),
            // These may declare names or hide anything, so they move as they are if they name nothing that varies.
            Expr::Closure(_) | Expr::Macro(_) | Expr::Match(_) if self.is_invariant(expr) => {}
            Expr::Macro(call) if !self.scope.macros.iter().any(|own| call.mac.path.is_ident(own)) => {
                let Some(mut arguments) = macros::arguments(&call.mac) else { return self.possible = false };
                arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
                call.mac.tokens = arguments.into_token_stream();
            }
            _ => self.possible = false,
        }
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        match stmt {
            Stmt::Expr(expr, None) => self.visit_expr_mut(expr),
            _ => self.possible = false,
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }
}
