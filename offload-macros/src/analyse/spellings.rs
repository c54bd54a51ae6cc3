//! Finds the places that the body spells in more than one way.
//!
//! `a.x` and `(*a).x` are one place if `a` is a reference, and may be two if it has a `Deref` of its own. The analysis
//! takes them for one, and the expansion tests that before the region starts.

use super::walk::{Pass, Walker, walk};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use std::collections::HashMap;
use syn::Expr;

/// Each spelling of each place outside the region that the body names, by the place's last name.
#[derive(Default)]
pub struct Spellings(HashMap<String, Vec<Place>>);

impl Spellings {
    pub fn of(nest: &mut Nest) -> syn::Result<Self> {
        walk(nest, Self::default())
    }

    /// Pairs `place` with each of its other spellings.
    pub fn others(&self, place: &Place) -> impl Iterator<Item = (Place, Place)> {
        let all = self.0.get(&place.last_name()).into_iter().flatten();
        all.filter(move |other| *other == place && !other.is_spelt_as(place))
            .map(|other| (place.clone(), other.clone()))
    }
}

impl Pass for Spellings {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let Some(place) = walker.scope.outer_place(expr) else { return Ok(false) };
        let known = walker.pass.0.entry(place.last_name()).or_default();
        if !known.iter().any(|other| other.is_spelt_as(&place)) {
            known.push(place);
        }
        Ok(true)
    }
}
