//! Finds what every iteration assigns and none reads, so that its old values need not be uploaded.
//!
//! Each such assignment is rewritten to go through a type of `kernels` that allows nothing else. So a use that this
//! module has missed fails to compile, and cannot read what was never uploaded.

use super::accesses::{Kind, WrittenArray};
use super::linear::Varying;
use crate::parse::header::Nest;
use crate::syntax::{assignees, occurrences, peel_mut, same_variable, start_of, text, variable};
use proc_macro2::Ident;
use std::collections::{BTreeSet, HashMap};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Stmt, UnOp, parse_quote_spanned};

/// Gives each place on the left of `=` a key, if it is of interest.
type Key<'a, K> = &'a dyn Fn(&Expr) -> Option<K>;

/// The keys of the places that every path through `block` assigns. The block has no `continue`.
fn on_every_path<K: Ord>(block: &Block, key: Key<K>) -> BTreeSet<K> {
    let expressions =
        block.stmts.iter().filter_map(|stmt| if let Stmt::Expr(expr, _) = stmt { Some(expr) } else { None });
    expressions.flat_map(|expr| assigned_by(expr, key)).collect()
}

/// What has an attribute may be compiled out, and so assigns nothing.
fn assigned_by<K: Ord>(expr: &Expr, key: Key<K>) -> BTreeSet<K> {
    let both = |first: BTreeSet<K>, second: BTreeSet<K>| first.into_iter().filter(|it| second.contains(it)).collect();
    match expr {
        // The attribute of a statement may end up on its first operand, and a field on the left may have its own.
        Expr::Assign(assignment) if assignment.attrs.is_empty() && !text(&assignment.left).contains('#') => {
            assignees(&assignment.left).into_iter().filter_map(key).collect()
        }
        Expr::Block(inner) if inner.label.is_none() && inner.attrs.is_empty() => on_every_path(&inner.block, key),
        Expr::If(syn::ExprIf { attrs, then_branch, else_branch: Some((_, otherwise)), .. }) if attrs.is_empty() => {
            both(on_every_path(then_branch, key), assigned_by(otherwise, key))
        }
        Expr::Match(choice) if choice.attrs.is_empty() => {
            choice.arms.iter().map(|arm| assigned_by(&arm.body, key)).reduce(both).unwrap_or_default()
        }
        _ => BTreeSet::new(),
    }
}

/// Finds the elements `p` of `iter_mut` that appear only in `*p = ..`, and on every path, and rewrites those.
pub fn items(nest: &mut Nest) -> Vec<Ident> {
    let only_assigned = |name: &Ident| {
        let mut counter = Assignments { name, count: 0 };
        counter.visit_block(&nest.body);
        counter.count == occurrences(&nest.body, &name.unraw().to_string())
            && !on_every_path(&nest.body, &|left| is_target_of(name, left).then_some(())).is_empty()
    };
    let elements = nest.leaves().into_iter().filter(|(_, leaf)| leaf.is_written_element);
    let names = elements.filter_map(|(_, leaf)| leaf.name);
    let items: Vec<_> = names.filter(|name| only_assigned(name) && !is_formatted(nest, name)).collect();
    for name in &items {
        RedirectItem(name).visit_block_mut(&mut nest.body);
    }
    items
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

/// Counts the assignments to `*name`.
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

/// Points each `*name` at the reference inside an `OverwrittenItem`.
struct RedirectItem<'a>(&'a Ident);

impl VisitMut for RedirectItem<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match (is_target_of(self.0, expr), expr) {
            (true, Expr::Unary(syn::ExprUnary { expr: pointer, .. })) => {
                **pointer = parse_quote_spanned!(start_of(pointer)=> #pointer.offload_assign);
            }
            (_, expr) => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// What stands for the array in an assignment `y[..] = ..` until [`arrays`] has seen it.
pub struct Tag {
    pub array: usize,
    /// Its number among the array's accesses.
    pub access: usize,
}

/// Sets each array's `assigned`, and replaces the `tags`. `may_skip` tells whether all else allows an array's skip.
pub fn arrays(nest: &mut Nest, arrays: &mut [WrittenArray], tags: &HashMap<String, Tag>, may_skip: &[bool]) {
    let numbers: Vec<_> = arrays.iter().map(WrittenArray::index_numbers).collect();
    let key = |left: &Expr| tag_of(left, tags).map(|tag| (tag.array, numbers[tag.array][tag.access]));
    let certain = on_every_path(&nest.body, &key);
    for (number, array) in arrays.iter_mut().enumerate() {
        // With one index, the iteration owns one element and can assign no other. With several, each assignment is
        // checked against its own, which a call such as `(2 * i + 1).min(last)` may rightly fail to hit.
        let has_one_index = numbers[number].iter().all(|&index| index == 0);
        let is_plain = |varying: &Varying| matches!(varying, Varying::Counter(..));
        array.assigned = may_skip[number]
            && array.accesses.iter().zip(&numbers[number]).all(|(access, &index)| {
                let is_exact =
                    access.is_exact && matches!(&access.index.0[..], [flat] if flat.terms.keys().all(is_plain));
                access.kind == Kind::Assign
                    && access.index.is_fixed()
                    && certain.contains(&(number, index))
                    && (has_one_index || is_exact)
            });
    }
    ReplaceTags { arrays, tags, numbers: &numbers }.visit_block_mut(&mut nest.body);
}

fn tag_of<'a>(element: &Expr, tags: &'a HashMap<String, Tag>) -> Option<&'a Tag> {
    let Expr::Index(element) = element else { return None };
    tags.get(&variable(&element.expr)?.to_string())
}

struct ReplaceTags<'a> {
    arrays: &'a [WrittenArray],
    tags: &'a HashMap<String, Tag>,
    numbers: &'a [Vec<usize>],
}

impl VisitMut for ReplaceTags<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (Some(tag), Expr::Index(element)) = (tag_of(expr, self.tags), &mut *expr) else { return };
        let array = &self.arrays[tag.array];
        let alias = array.alias.at(start_of(peel_mut(&mut element.expr)));
        if array.assigned {
            let (attributes, number, index) = (&element.attrs, self.numbers[tag.array][tag.access], &element.index);
            *expr = parse_quote_spanned!(alias.span()=> #(#attributes)* *#alias.offload_assign(#number, #index));
        } else {
            *element.expr = parse_quote_spanned!(alias.span()=> #alias);
        }
    }
}
