//! Attributes of ours, or of OpenMP's, that stand where nothing expands them.

use super::advice::{ATOMIC_STATEMENT, openmp_advice};
use super::chain;
use crate::syntax::{error, is_marker};
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr};

/// What is wrong with an attribute that nothing has expanded, if it is one of those.
pub fn fault(attribute: &Attribute) -> Option<&'static str> {
    if is_marker(attribute, "target") {
        let first = attribute.meta.require_list().ok().and_then(|list| list.tokens.clone().into_iter().next());
        let advice = first.and_then(|word| openmp_advice(&word.to_string()));
        return Some(advice.unwrap_or(
            "`#[target]` stands only on a `for` loop, a block, or a statement with a sort or an iterator chain that \
             ends in `sum`, `collect`, `for_each` or the like; write the work as one of those",
        ));
    }
    match &*attribute.path().get_ident()?.to_string() {
        "taskgroup" => Some("`#[taskgroup]` stands only on a block or a loop"),
        "atomic" => Some(ATOMIC_STATEMENT),
        word @ ("taskwait" | "target_data") => openmp_advice(word),
        _ => None,
    }
}

/// The first `#[target]` in `expr`.
pub fn first_mark(expr: &Expr) -> Option<&Attribute> {
    struct Marks<'a>(Option<&'a Attribute>);
    impl<'a> Visit<'a> for Marks<'a> {
        fn visit_attribute(&mut self, attribute: &'a Attribute) {
            self.0 = self.0.or(is_marker(attribute, "target").then_some(attribute));
        }

        fn visit_item(&mut self, _: &syn::Item) {}
    }
    let mut marks = Marks(None);
    marks.visit_expr(expr);
    marks.0
}

/// Refuses a mark in a `function` that does not become part of its region's body.
pub fn refuse_marks(function: &Expr) -> syn::Result<()> {
    let message = "this closure is no part of the chain's body, so it cannot hold an inner loop; remove the mark, or do \
                   this work in a `map` after any `zip` and `enumerate`";
    first_mark(function).map_or(Ok(()), |mark| error(mark, message))
}

/// Removes them all.
pub struct Unmark;

impl VisitMut for Unmark {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| fault(attribute).is_none() && !chain::is_note(attribute));
    }
}
