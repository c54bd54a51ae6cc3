//! Finds what every iteration assigns, so that its old values need not be uploaded.

use crate::parse::header::Nest;
use crate::syntax::{assignees, occurrences, same_variable, text, variable};
use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Stmt, UnOp};

/// Whether every path through `block` assigns to a place that `wanted` accepts. The block has no `continue`.
pub fn always_assigns(block: &Block, wanted: &dyn Fn(&Expr) -> bool) -> bool {
    block.stmts.iter().any(|stmt| matches!(stmt, Stmt::Expr(expr, _) if assigns(expr, wanted)))
}

fn assigns(expr: &Expr, wanted: &dyn Fn(&Expr) -> bool) -> bool {
    // An attribute on a statement ends up on its first operand, so it is found among the tokens.
    if quote::ToTokens::to_token_stream(expr).into_iter().next().is_some_and(|first| first.to_string() == "#") {
        return false;
    }
    match expr {
        // A field of a struct on the left may be compiled out.
        Expr::Assign(assignment) if text(&assignment.left).contains('#') => false,
        Expr::Assign(assignment) => assignees(&assignment.left).into_iter().any(wanted),
        Expr::Block(inner) if inner.label.is_none() && inner.attrs.is_empty() => always_assigns(&inner.block, wanted),
        Expr::If(choice) => {
            let otherwise = choice.else_branch.as_ref().is_some_and(|(_, otherwise)| assigns(otherwise, wanted));
            otherwise && always_assigns(&choice.then_branch, wanted)
        }
        Expr::Match(choice) => choice.arms.iter().all(|arm| assigns(&arm.body, wanted)),
        _ => false,
    }
}

/// The items `p` of the source that appear only in `*p = ..`, and on every path.
pub fn assigned_items(nest: &Nest) -> Vec<Ident> {
    let only_assigned = |name: &Ident| {
        let mut counter = Assignments { name, count: 0 };
        counter.visit_block(&nest.body);
        counter.count == occurrences(&nest.body, &name.unraw().to_string())
            && always_assigns(&nest.body, &|left| is_target_of(name, left))
    };
    nest.leaves()
        .into_iter()
        .filter_map(|(_, leaf)| leaf.name)
        .filter(|name| only_assigned(name) && !is_formatted(nest, name))
        .collect()
}

/// A format string can name a variable where no token does.
fn is_formatted(nest: &Nest, name: &Ident) -> bool {
    let (body, name) = (text(&nest.body), name.unraw());
    body.contains(&format!("{{{name}")) || body.contains(&format!("{name}$"))
}

fn is_target_of(name: &Ident, place: &Expr) -> bool {
    let Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: pointer, .. }) = place else { return false };
    variable(pointer).is_some_and(|pointer| same_variable(pointer, name))
}

struct Assignments<'a> {
    name: &'a Ident,
    count: usize,
}

impl Visit<'_> for Assignments<'_> {
    fn visit_expr_assign(&mut self, assignment: &syn::ExprAssign) {
        self.count += assignees(&assignment.left).into_iter().filter(|left| is_target_of(self.name, left)).count();
        visit::visit_expr_assign(self, assignment);
    }
}
