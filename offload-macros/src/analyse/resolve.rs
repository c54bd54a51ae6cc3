//! Has each thread resolve the arrays that the body only indexes once, before its iterations.
//!
//! This is only for speed, so it leaves alone whatever it cannot be sure of.

use super::walk::{Pass, Walker, walk};
use super::{Alias, Number};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, occurrences, start_of, variable};
use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use std::collections::HashMap;
use syn::{BinOp, Expr, parse_quote_spanned};

/// Returns each new variable with its value. `given` are the iteration's other parameters.
pub fn rewrite(
    nest: &mut Nest,
    given: Vec<Ident>,
    runs_to_its_end: bool,
    krate: &Crate,
) -> syn::Result<Vec<(Ident, TokenStream)>> {
    let statements = || nest.levels.iter().flat_map(|level| &level.lets).chain(&nest.body.stmts);
    if statements().any(|stmt| occurrences(stmt, "cfg") + occurrences(stmt, "cfg_attr") > 0) {
        return Ok(Vec::new());
    }
    let pass = Indexed { given, is_certain: runs_to_its_end, krate, aliases: HashMap::new(), resolved: Vec::new() };
    Ok(walk(nest, pass)?.resolved)
}

struct Indexed<'a> {
    given: Vec<Ident>,
    /// Every iteration evaluates the expression that is being visited.
    is_certain: bool,
    krate: &'a Crate,
    /// The variable for each spelling of each array, by the array's last name.
    aliases: HashMap<String, Vec<(Place, Ident)>>,
    resolved: Vec<(Ident, TokenStream)>,
}

impl Indexed<'_> {
    /// The variable that holds `place` once it is resolved. All its uses share one, since rustc takes quadratic time
    /// over a closure with a parameter for each.
    fn alias(&mut self, place: Place, depth: usize) -> Alias {
        let known = self.aliases.entry(place.last_name()).or_default();
        if let Some((_, alias)) = known.iter().find(|(other, _)| other.is_spelt_as(&place)) {
            return Alias(alias.clone());
        }
        // rustc shows the name for a write through a method, such as `y[i].normalize()`, so that says what to add.
        let array = place.last_name().to_lowercase();
        let name = format!("__{}_is_not_in_map_tofrom_{}", array.trim_matches('_'), Number(depth, self.resolved.len()));
        let (alias, span) = (Ident::new(&name, place.root.span()), generated(start_of(&place)));
        let private = self.krate.private(span);
        let value = quote_spanned! {span=> {
            use #private::{IndexedBuffer as _, IndexedValue as _};
            #private::Indexed(&#place).offload_resolve()
        }};
        self.resolved.push((alias.clone(), value));
        known.push((place, alias.clone()));
        Alias(alias)
    }
}

impl Pass for Indexed<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let element = match expr {
            Expr::Index(element) if !walker.in_macro => element,
            Expr::Async(_) | Expr::Const(_) | Expr::Unsafe(_) => return Ok(true),
            Expr::Binary(binary) if !matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => return Ok(false),
            Expr::Block(block) if block.label.is_none() => return Ok(false),
            Expr::Binary(_)
            | Expr::Block(_)
            | Expr::Closure(_)
            | Expr::ForLoop(_)
            | Expr::If(_)
            | Expr::Loop(_)
            | Expr::Match(_)
            | Expr::While(_) => {
                let outer = std::mem::take(&mut walker.pass.is_certain);
                syn::visit_mut::visit_expr_mut(walker, expr);
                walker.pass.is_certain = outer;
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let is_plain = |place: &Place| {
            // The way to a field may lead through a `Deref` of the user's, which must not run unless the loop runs it.
            (walker.pass.is_certain || variable(&element.expr).is_some())
                && place.root.to_string().starts_with(char::is_lowercase)
                && !walker.pass.given.contains(&place.root)
                && !walker.scope.hides_names
                && !walker.scope.is_in_doubt(&place.root)
        };
        let Some(place) = walker.scope.outer_place(&element.expr).filter(is_plain) else { return Ok(false) };
        let at = place.root.span();
        let alias = walker.pass.alias(place, walker.depth).at(at);
        *element.expr = parse_quote_spanned!(alias.span()=> #alias);
        walker.visit(&mut element.index);
        Ok(true)
    }
}
