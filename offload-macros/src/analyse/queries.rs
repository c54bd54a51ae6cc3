//! The queries of a written array's shape, which the region asks once, before it borrows the array.

use super::{Alias, Number};
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, start_of};
use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use syn::{Expr, ExprMethodCall, parse_quote_spanned};

const BESIDES_LEN: [&str; 7] = ["shape", "dim", "nrows", "ncols", "width", "height", "dimensions"];

/// Whether `call` would ask for its receiver's length or shape, were that an array.
pub fn is_query(call: &ExprMethodCall) -> bool {
    call.args.is_empty() && (call.method == "len" || BESIDES_LEN.iter().any(|query| call.method == query))
}

/// Each method other than `len` that the body calls on one array, and the variable that holds its answer.
#[derive(Default)]
pub struct Queries(Vec<(Ident, Alias)>);

impl Queries {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What stands for `call` in the body. The `kind` and the `number` tell the array from others.
    pub(super) fn answer(&mut self, call: &ExprMethodCall, kind: &str, number: Number, place: &Place) -> Expr {
        let known = self.0.iter().position(|(method, _)| *method == call.method).unwrap_or_else(|| {
            self.0.push((call.method.clone(), Alias::new(&format!("{kind}_{}", call.method), number, place)));
            self.0.len() - 1
        });
        let answer = self.0[known].1.at(start_of(call));
        parse_quote_spanned!(answer.span()=> #answer.get())
    }

    /// The statements that ask `place`.
    pub fn ask(&self, place: &Place, krate: &Crate) -> TokenStream {
        let each = self.0.iter().map(|(method, Alias(answer))| {
            let (span, place) = (generated(method.span()), place.receiver());
            let private = krate.private(span);
            quote_spanned!(span=> let #answer = #private::Answer::keep(#place.#method());)
        });
        each.collect()
    }
}
