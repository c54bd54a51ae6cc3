//! Finds the arrays that the body writes.

use super::between;
use super::pixels::writes_a_pixel;
use super::scope::Scope;
use super::walk::{Pass, Walker, walk};
use crate::parse::chain::Chain;
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{assignees, error, identifiers, is_compound_assignment, is_range, markers, occurrences, peel};
use quote::ToTokens;
use syn::{Expr, UnOp};

/// Whether `call` is a method of slices that writes, on a range: `y[a..b].fill(0.0)` says as much as `&mut` does.
pub fn writes_a_range(call: &syn::ExprMethodCall) -> bool {
    const WRITERS: &str = "clone_from_slice copy_from_slice copy_within fill fill_with reverse rotate_left \
                           rotate_right sort_unstable sort_unstable_by sort_unstable_by_key swap";
    let method = call.method.to_string();
    matches!(peel(&call.receiver), Expr::Index(slice) if is_range(&slice.index))
        && (method.ends_with("_mut") || WRITERS.split(' ').any(|writer| method == writer))
}

/// The expression one step nearer to the variable, in a place such as `*y[i].field`.
pub fn base_of(place: &Expr) -> Option<&Expr> {
    match peel(place) {
        Expr::Field(field) => Some(&field.base),
        Expr::Index(index) => Some(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => Some(&unary.expr),
        _ => None,
    }
}

/// The outer array whose element `place` is, or lies in.
pub fn indexed_array(scope: &Scope, place: &Expr) -> Option<Place> {
    std::iter::successors(Some(place), |inner| base_of(inner)).find_map(|inner| match peel(inner) {
        Expr::Index(index) => scope.outer_place(&index.expr),
        _ => None,
    })
}

/// The places that `expr` itself assigns, or borrows mutably.
pub fn written_by(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Assign(assign) => assignees(&assign.left),
        Expr::Binary(binary) if is_compound_assignment(&binary.op) => vec![&binary.left],
        Expr::Reference(borrow) if borrow.mutability.is_some() => vec![&borrow.expr],
        Expr::RawAddr(borrow) if matches!(borrow.mutability, syn::PointerMutability::Mut(_)) => vec![&borrow.expr],
        Expr::MethodCall(call) if writes_a_range(call) => vec![&call.receiver],
        _ => Vec::new(),
    }
}

/// The arrays that the body writes, or that a clause says it does, each as the body first spells it.
pub fn find(nest: &mut Nest, clauses: &Clauses) -> syn::Result<Vec<Place>> {
    for place in nest.levels.iter().flat_map(|level| level.source.written()) {
        clauses.check_writable(&place)?;
    }
    let mut written = walk(nest, Writes { clauses, mapped: clauses.written.clone(), written: Vec::new() })?.written;
    // Its accesses may all be in a macro that cannot be parsed.
    for (place, _) in &clauses.shared {
        if place.is_variable() && !written.contains(place) && occurrences(&nest.body, &place.last_name()) > 0 {
            written.push(place.clone());
        }
    }
    Ok(written)
}

struct Writes<'a> {
    clauses: &'a Clauses,
    /// What this loop's `map` says that it writes, and those of the inner loops so far.
    mapped: Vec<Place>,
    written: Vec<Place>,
}

impl Writes<'_> {
    fn add(&mut self, array: Place) -> syn::Result<()> {
        self.clauses.check_writable(&array)?;
        if self.clauses.atomics.contains(&array) {
            return error(
                &array,
                format!("`{array}` is in `atomic(..)`, so change it with `store`, `fetch_add` or their kin"),
            );
        }
        if !self.written.contains(&array) {
            self.written.push(array);
        }
        Ok(())
    }
}

impl<P: Pass> Walker<P> {
    /// Refuses a change of `place` here, if the region would not make it as the plain loop does.
    pub(super) fn check_may_change(&self, place: &Place) -> syn::Result<()> {
        if self.between_loops {
            return error(place, format!("this `let` cannot change `{place}`: {}", between::ADVICE));
        }
        Ok(())
    }
}

impl Walker<Writes<'_>> {
    fn write(&mut self, target: &Expr, assigns: bool) -> syn::Result<()> {
        let scope = &self.scope;
        if let Some(array) = indexed_array(scope, target) {
            self.check_may_change(&array)?;
            return self.pass.add(array);
        }
        // `&mut None` or `&mut CONSTANT` borrows a temporary.
        let is_value = |place: &Place| !assigns && place.root.to_string().starts_with(char::is_uppercase);
        let Some(place) = scope.outer_place(target).filter(|place| !is_value(place)) else { return Ok(()) };
        let message = match assigns {
            true => format!(
                "iterations run at the same time, so they cannot all assign to `{place}`; combine their values with \
                 `reduction(+: {place})` or another operator, assign it directly before a `break`, or declare the \
                 variable inside the loop"
            ),
            false => format!(
                "iterations run at the same time, so they cannot all borrow `{place}` mutably; borrow the \
                 iteration's own part, as in `&mut {place}[i]`, or declare the variable inside the loop"
            ),
        };
        error(target, message)
    }
}

impl Pass for Writes<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let inner_loop = Clauses::of(&Chain::of(expr).map_or_else(|| markers::of_loop(expr), |chain| chain.markers))?;
        walker.pass.mapped.extend(inner_loop.written.into_iter().filter(|place| !walker.scope.declares(&place.root)));
        let assigns = matches!(expr, Expr::Assign(_) | Expr::Binary(_));
        written_by(expr).into_iter().try_for_each(|place| walker.write(place, assigns))?;
        match &*expr {
            Expr::MethodCall(call) => {
                let Walker { pass, scope, .. } = walker;
                let varies = || identifiers(call.receiver.to_token_stream()).iter().any(|(it, _)| scope.declares(it));
                let declared = |array: &Place| {
                    let is_mapped =
                        pass.mapped.contains(array) || pass.clauses.outer_written.contains(array) && varies();
                    is_mapped && !pass.clauses.atomics.contains(array)
                };
                let is_image = |image: &Place| declared(image) || pass.clauses.sharing(image).is_some();
                let image = scope.outer_place(&call.receiver).filter(|image| writes_a_pixel(call) && is_image(image));
                if let Some(array) = image.or_else(|| indexed_array(scope, &call.receiver).filter(declared)) {
                    pass.add(array)?;
                }
            }
            Expr::Index(index) => {
                let Walker { pass, scope, .. } = walker;
                let is_shared = |array: &Place| pass.clauses.shared.iter().any(|(shared, _)| shared == array);
                if let Some(array) = scope.outer_place(&index.expr).filter(is_shared) {
                    pass.add(array)?;
                }
            }
            _ => {}
        }
        Ok(false)
    }
}
