//! An index as the normal form of each of its components.

use super::linear::{Linear, Loops, Polynomial};
use crate::syntax::{Crate, generated, peel, start_of};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::{Expr, parse_quote_spanned};

/// One component for a flat index, and one for each axis otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Index(pub Vec<Linear>);

impl Index {
    /// The loops that say where the iteration's part is.
    pub fn loops(&self) -> Loops {
        self.0.iter().fold(0, |loops, component| loops | component.loops())
    }

    /// Whether it is one element that follows from the loop variables alone.
    pub fn is_fixed(&self) -> bool {
        self.0.iter().all(Linear::is_fixed)
    }
}

/// A flat index as a tile: its sides, the highest first, and the pitch at which each but the last is cut from the next.
pub struct Tile {
    pub sides: Vec<Linear>,
    pub pitches: Vec<Polynomial>,
}

impl Tile {
    /// `None` unless `index` is `(..) * n + ..`, where each side has a loop variable of its own and moves inside a part.
    pub fn of(index: &Linear) -> Option<Self> {
        let is_side = |side: &Linear| side.loops() != 0 && !side.is_fixed();
        let are_sides = |high: &Linear, low: &Linear| is_side(high) && is_side(low) && high.loops() & low.loops() == 0;
        let (mut this, mut above) = (Self { sides: Vec::new(), pitches: Vec::new() }, Linear::default());
        for cut in index.cuts.iter().filter(|cut| cut.high.loops() != 0 && index.holds(&cut.high)) {
            let high = index.above(cut);
            let side = high.without(&above);
            if high.holds(&above) && are_sides(&side, &index.without(&high)) {
                this.sides.push(side);
                this.pitches.push(cut.pitch.clone());
                above = high;
            }
        }
        this.sides.push(index.without(&above));
        (!this.pitches.is_empty()).then_some(this)
    }
}

/// The one index that stands for all the brackets of `place`, if it has any.
pub fn joined(place: &Expr, krate: &Crate) -> Option<Expr> {
    match &brackets(place).1[..] {
        [] => None,
        [only] => Some((*only).clone()),
        [first, later @ ..] => Some(chain(first, later, krate)),
    }
}

/// How many components an index has, going by its spelling.
pub fn spelt_components(index: &Expr) -> usize {
    match (as_chain(index), peel(index)) {
        (Some((first, later)), _) => spelt_components(first) + later.len(),
        (_, Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. })) => elems.len(),
        _ => 1,
    }
}

/// The expression of a written `array` with an axis for each of the `first` bracket's components and of the `later`
/// brackets. If the body `asks_shape`, it compiles only for a type that has one.
pub fn with_axes(
    array: TokenStream,
    (first, later): (usize, usize),
    asks_shape: bool,
    krate: &Crate,
    span: Span,
) -> TokenStream {
    let private = krate.private(span);
    let array = if asks_shape { quote_spanned!(span=> #private::expect_shape(#array)) } else { array };
    (first + 1..=first + later).fold(array, |array, axes| quote_spanned!(span=> #private::deepen::<#axes, _>(#array)))
}

/// The one index that stands for `[first][later]..`.
fn chain(first: &Expr, later: &[&Expr], krate: &Crate) -> Expr {
    let (span, (first, earlier)) = (generated(start_of(first)), as_chain(first).unwrap_or((first, Vec::new())));
    let private = krate.private(span);
    parse_quote_spanned!(span=> #private::Chain(#first, [#(#earlier,)* #(#later),*]))
}

/// The brackets of an index that [`joined`] has made, for an outer loop or an earlier pass.
pub fn as_chain(index: &Expr) -> Option<(&Expr, Vec<&Expr>)> {
    let Expr::Call(call) = peel(index) else { return None };
    let (Expr::Path(path), Some(Expr::Array(later))) = (&*call.func, call.args.last()) else { return None };
    let names = path.path.segments.iter().rev().map(|segment| segment.ident.to_string());
    names.take(2).eq(["Chain", "__private"]).then(|| (&call.args[0], later.elems.iter().collect()))
}

/// What `place` indexes in the end, and each bracket's index from there on.
pub fn brackets(place: &Expr) -> (&Expr, Vec<&Expr>) {
    let Expr::Index(element) = peel(place) else { return (place, Vec::new()) };
    let (array, mut indices) = brackets(&element.expr);
    indices.push(&element.index);
    (array, indices)
}
