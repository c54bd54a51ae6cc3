//! Refuses bounds that would see what the body changes: a region evaluates those of an inner loop only once.

use crate::parse::header::Nest;
use crate::syntax::error;
use crate::syntax::place::Place;
use syn::Expr;
use syn::visit::{self, Visit};

pub fn check(nest: &Nest, changing: Vec<&Place>) -> syn::Result<()> {
    let mut uses = Uses { changing, first: None };
    nest.levels[1..].iter().for_each(|level| uses.visit_expr(&level.header));
    let Some(place) = uses.first else { return Ok(()) };
    let message = format!(
        "under `collapse`, an inner loop's bounds cannot use `{place}`, which the body changes; compute them before \
         the loops"
    );
    error(place, message)
}

struct Uses<'a> {
    changing: Vec<&'a Place>,
    first: Option<Place>,
}

impl Visit<'_> for Uses<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match (expr, Place::of(expr)) {
            (Expr::MethodCall(call), _) if call.method == "len" && Place::of(&call.receiver).is_some() => {}
            (_, Some(used)) if self.changing.iter().any(|place| place.contains(&used)) => {
                self.first.get_or_insert(used);
            }
            _ => visit::visit_expr(self, expr),
        }
    }
}
