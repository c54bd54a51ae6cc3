//! Checks the bounds of the inner loops under `collapse`, which a region does not evaluate in each outer iteration.

use super::queries::is_query;
use super::updates::is_pure;
use crate::parse::header::{Nest, Source, consumed};
use crate::syntax::error;
use crate::syntax::place::Place;
use syn::Expr;
use syn::visit::{self, Visit};

/// When a loop's header must be evaluated again, to confirm that it gives the same iterations.
#[derive(Clone, Copy, Default)]
pub struct Recheck {
    /// Before the region starts, since it holds a call.
    pub before: bool,
    /// After the region, since it may see what the body changes, through a macro or a struct that it uses whole.
    pub after: bool,
}

/// Refuses bounds that name what the body changes, and returns what each loop needs, the outermost first.
pub fn check(nest: &Nest, arrays: &[Place], others: Vec<&Place>) -> syn::Result<Vec<Recheck>> {
    let mut rechecks = vec![Recheck::default()];
    for level in &nest.levels[1..] {
        let mut uses = Uses { arrays, others: &others, direct: None, indirect: false };
        uses.visit_expr(&level.header);
        if let Some(place) = uses.direct {
            let message = format!(
                "under `collapse`, an inner loop's bounds cannot use `{place}`, which the body changes; compute them \
                 before the loops"
            );
            return error(place, message);
        }
        rechecks.push(Recheck { before: has_call(&level.source), after: uses.indirect });
    }
    Ok(rechecks)
}

fn has_call(source: &Source) -> bool {
    match source {
        Source::Value(value) | Source::Iterator(value) | Source::Open(value) => {
            !is_pure(consumed(value).unwrap_or(value))
        }
        Source::Adapted(inner, _, argument) => has_call(inner) || !argument.iter().all(is_pure),
        Source::Array(_) | Source::Listing(_) | Source::Zip(..) => {
            unreachable!("`collapse` joins only loops over ranges")
        }
    }
}

struct Uses<'a> {
    /// The written arrays, whose shapes stay the same.
    arrays: &'a [Place],
    /// The places of reductions and atomics.
    others: &'a [&'a Place],
    direct: Option<Place>,
    indirect: bool,
}

impl Uses<'_> {
    fn changing(&self) -> impl Iterator<Item = &Place> {
        self.arrays.iter().chain(self.others.iter().copied())
    }
}

impl Visit<'_> for Uses<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        if let Expr::MethodCall(call) = expr
            && let Some(measured) = Place::of(&call.receiver)
            && (call.method == "len" || (is_query(call) && self.changing().any(|place| *place == measured)))
        {
            let may_change = self.changing().any(|place| place.overlaps(&measured));
            self.indirect |= may_change && !self.arrays.contains(&measured);
            return;
        }
        let Some(used) = Place::of(expr) else { return visit::visit_expr(self, expr) };
        if self.changing().any(|place| place.contains(&used)) {
            self.direct.get_or_insert(used);
        } else if self.changing().any(|place| used.contains(place)) {
            self.indirect = true;
        }
    }

    fn visit_macro(&mut self, _: &syn::Macro) {
        self.indirect |= self.changing().count() > 0;
    }
}
