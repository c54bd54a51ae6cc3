//! Decides, for each written array, how many brackets after the first hold components, as `[i]` may in `y[j][i]`.

use super::index::brackets;
use super::linear::Loops;
use super::scope::{Binding, Scope};
use super::walk::{Pass, Walker, walk};
use super::writes::{base_of, written_by};
use crate::parse::clauses::Clauses;
use crate::parse::header::{Nest, bindings, is_immutable};
use crate::syntax::place::Place;
use crate::syntax::{identifiers, is_range};
use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Expr, Pat};

/// Stands for the loops of a value that cannot be followed.
const UNKNOWN: Loops = 1 << 7;

/// The number of such brackets for each of `arrays`.
pub fn later_brackets(nest: &mut Nest, arrays: &[Place], clauses: &Clauses) -> syn::Result<Vec<usize>> {
    let uses = arrays.iter().map(|place| Uses {
        place,
        is_shared: clauses.sharing(place).is_some(),
        written: None,
        received: 0,
        least: usize::MAX,
    });
    let found = walk(nest, Nesting { arrays: uses.collect(), definitions: Vec::new() })?.arrays;
    let decide = |uses: Uses| {
        let needed = uses.written.unwrap_or(uses.received);
        // Under `shared`, whole elements are an answer too, and the only one where the body uses one whole.
        if uses.is_shared { needed.min(uses.least) } else { needed }
    };
    Ok(found.into_iter().map(decide).collect())
}

struct Uses<'a> {
    place: &'a Place,
    is_shared: bool,
    /// The most that a write needs, and that the receiver of a method does.
    written: Option<usize>,
    received: usize,
    /// The fewest that any use has.
    least: usize,
}

struct Nesting<'a> {
    arrays: Vec<Uses<'a>>,
    /// The loops that each `Binding::Definition` follows from.
    definitions: Vec<Loops>,
}

impl Nesting<'_> {
    fn loops(&self, scope: &Scope, expr: &Expr) -> Loops {
        let names = identifiers(expr.to_token_stream()).into_iter().filter(|(_, is_field)| !is_field);
        names.fold(0, |loops, (name, _)| match scope.resolve(&name) {
            Some(Binding::Counter(_, own)) => loops | own,
            Some(Binding::Definition(number)) => loops | self.definitions[number],
            Some(Binding::Opaque(_) | Binding::FromMacro(_)) => loops | UNKNOWN,
            None => loops,
        })
    }

    /// The array that `place` lies in, and the indices of the elements on the way to it.
    fn split<'e>(&self, scope: &Scope, place: &'e Expr) -> Option<(usize, Vec<&'e Expr>)> {
        std::iter::successors(Some(place), |inner| base_of(inner)).find_map(|inner| {
            let (array, mut indices) = brackets(inner);
            let array = scope.outer_place(array).filter(|_| !indices.is_empty())?;
            indices.truncate(indices.iter().position(|index| is_range(index)).unwrap_or(usize::MAX));
            Some((self.arrays.iter().position(|uses| *uses.place == array)?, indices))
        })
    }

    /// The array that `place` lies in, and its last bracket that holds a loop variable which the earlier ones lack.
    fn needs(&self, scope: &Scope, place: &Expr) -> Option<(usize, usize)> {
        let (array, indices) = self.split(scope, place)?;
        let (mut held, mut last) = (0, 0);
        for (number, index) in indices.into_iter().enumerate() {
            let loops = self.loops(scope, index);
            last = if loops & !held & !UNKNOWN != 0 { number } else { last };
            // Under `shared`, what cannot be followed may tell all iterations apart.
            held |= if loops & UNKNOWN != 0 && self.arrays[array].is_shared { Loops::MAX } else { loops };
        }
        Some((array, last))
    }

    fn define(&mut self, pattern: &Pat, loops: Loops) -> Vec<(Ident, Binding)> {
        self.definitions.push(if is_immutable(pattern) { loops } else { UNKNOWN });
        bindings(pattern).into_iter().map(|name| (name, Binding::Definition(self.definitions.len() - 1))).collect()
    }
}

impl Pass for Nesting<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let Walker { pass, scope, .. } = walker;
        for place in written_by(expr) {
            if let Some((array, needed)) = pass.needs(scope, place) {
                pass.arrays[array].written = pass.arrays[array].written.max(Some(needed));
            }
        }
        if let Expr::MethodCall(call) = expr
            && let Some((array, needed)) = pass.needs(scope, &call.receiver)
        {
            pass.arrays[array].received = pass.arrays[array].received.max(needed);
        }
        if scope.outer_place(brackets(expr).0).is_none() {
            return Ok(false);
        }
        if let Some((array, indices)) = pass.split(scope, expr) {
            pass.arrays[array].least = pass.arrays[array].least.min(indices.len().saturating_sub(1));
        }
        let mut inner = expr;
        while let Expr::Index(element) = crate::syntax::peel_mut(inner) {
            walker.visit(&mut element.index);
            inner = &mut element.expr;
        }
        Ok(true)
    }

    fn definition(walker: &mut Walker<Self>, pattern: &Pat, value: &Expr) -> Vec<(Ident, Binding)> {
        let loops = walker.pass.loops(&walker.scope, value);
        walker.pass.define(pattern, loops)
    }

    fn plain_loop(walker: &mut Walker<Self>, pattern: &Pat, start: &Expr) -> Vec<(Ident, Binding)> {
        Self::definition(walker, pattern, start)
    }
}
