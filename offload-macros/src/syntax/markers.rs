//! Our attributes on loops and blocks.

use super::{is_marker, peel};
use syn::{Attribute, Block, Expr, Stmt};

/// The attributes of a loop or a block.
pub fn attributes(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    let is_loop_or_block = matches!(peel(expr), Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) | Expr::Block(_));
    match expr {
        Expr::Group(group) if is_loop_or_block && !group.attrs.is_empty() => Some(&mut group.attrs),
        Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | Expr::While(syn::ExprWhile { attrs, .. })
        | Expr::Loop(syn::ExprLoop { attrs, .. })
        | Expr::Block(syn::ExprBlock { attrs, .. }) => Some(attrs),
        _ => None,
    }
}

pub fn take(expr: &mut Expr, name: &str) -> Vec<Attribute> {
    attributes(expr).map(|all| all.extract_if(.., |attribute| is_marker(attribute, name)).collect()).unwrap_or_default()
}

/// The `#[target]`s of `expr`, if it is a `for` loop.
pub fn of_loop(expr: &mut Expr) -> Vec<Attribute> {
    let is_loop = matches!(peel(expr), Expr::ForLoop(_));
    let all = attributes(expr).filter(|_| is_loop).into_iter().flatten();
    all.filter(|attribute| is_marker(attribute, "target")).map(|attribute| attribute.clone()).collect()
}

/// What stands in for a marked loop or block that had the other `attributes`. As a block, it needs no semicolon.
pub fn replacement(attributes: Vec<Attribute>, expansion: proc_macro2::TokenStream) -> Expr {
    let outer = attributes.into_iter().map(|attribute| Attribute { style: syn::AttrStyle::Outer, ..attribute });
    let stmts = vec![Stmt::Expr(Expr::Verbatim(expansion), Some(Default::default()))];
    Expr::Block(syn::ExprBlock {
        attrs: outer.collect(),
        label: None,
        block: Block { brace_token: Default::default(), stmts },
    })
}
