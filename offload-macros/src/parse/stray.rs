//! Attributes of ours, or of OpenMP's, that stand where nothing expands them.

use super::advice::{ATOMIC_STATEMENT, openmp_advice};
use super::chain;
use crate::syntax::is_marker;
use syn::Attribute;
use syn::visit_mut::VisitMut;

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

/// Removes them all.
pub struct Unmark;

impl VisitMut for Unmark {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| fault(attribute).is_none() && !chain::is_note(attribute));
    }
}
