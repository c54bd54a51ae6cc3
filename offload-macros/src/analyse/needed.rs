//! Finds the names on which the indices of written arrays depend, so that no other `let` is taken apart.

use super::scope::Binding;
use super::walk::{Pass, Walker, walk};
use super::writes::base_of;
use crate::parse::header::{Nest, bindings};
use crate::syntax::identifiers;
use crate::syntax::place::Place;
use proc_macro2::Ident;
use quote::ToTokens;
use std::collections::{HashMap, HashSet};
use syn::ext::IdentExt;
use syn::{Expr, Pat};

/// The names in the indices of `arrays`, those in their `let`s, and so on. It ignores shadowing, and so errs upwards.
pub fn names(nest: &mut Nest, arrays: &[Place]) -> syn::Result<HashSet<String>> {
    let Needs { mut pending, mut definitions, .. } =
        walk(nest, Needs { arrays, pending: Vec::new(), definitions: HashMap::new() })?;
    let mut needed = HashSet::new();
    while let Some(name) = pending.pop() {
        pending.extend(definitions.remove(&name).unwrap_or_default());
        needed.insert(name);
    }
    Ok(needed)
}

struct Needs<'a> {
    arrays: &'a [Place],
    pending: Vec<String>,
    /// For each name, those that its `let`s use.
    definitions: HashMap<String, Vec<String>>,
}

fn names_in(expr: &Expr) -> impl Iterator<Item = String> {
    identifiers(expr.to_token_stream()).into_iter().map(|(name, _)| name.unraw().to_string())
}

impl Pass for Needs<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if let Expr::Index(element) = expr {
            let mut bases = std::iter::successors(Some(&*element.expr), |inner| base_of(inner));
            if bases.find_map(Place::of).is_some_and(|place| walker.pass.arrays.contains(&place)) {
                walker.pass.pending.extend(names_in(&element.index));
            }
        }
        Ok(false)
    }

    fn definition(walker: &mut Walker<Self>, pattern: &Pat, value: &Expr) -> Vec<(Ident, Binding)> {
        for name in bindings(pattern) {
            walker.pass.definitions.entry(name.unraw().to_string()).or_default().extend(names_in(value));
        }
        Vec::new()
    }

    fn plain_loop(walker: &mut Walker<Self>, pattern: &Pat, start: &Expr) -> Vec<(Ident, Binding)> {
        Self::definition(walker, pattern, start)
    }
}
