//! Has each thread resolve the arrays that the body only indexes once, before its iterations.
//!
//! This is only for speed, so it leaves alone whatever it cannot be sure of.

use super::walk::{Pass, Walker, walk};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, identifiers, occurrences, start_of, text, variable};
use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use syn::visit::Visit;
use syn::{BinOp, Expr, parse_quote_spanned};

/// Returns each new variable with its value. `given` are the iteration's other parameters.
pub fn rewrite(
    nest: &mut Nest,
    given: Vec<Ident>,
    runs_to_its_end: bool,
    krate: &Crate,
) -> syn::Result<Vec<(Ident, TokenStream)>> {
    let mut unsure = MacroNames(given);
    let statements = || nest.levels.iter().flat_map(|level| &level.lets).chain(&nest.body.stmts);
    if statements().any(|stmt| occurrences(stmt, "cfg") + occurrences(stmt, "cfg_attr") > 0) {
        return Ok(Vec::new());
    }
    statements().for_each(|stmt| unsure.visit_stmt(stmt));
    nest.levels.iter().for_each(|level| unsure.visit_pat(&level.pattern));
    Ok(walk(nest, Indexed { unsure: unsure.0, is_certain: runs_to_its_end, krate, resolved: Vec::new() })?.resolved)
}

/// The names that a macro might declare.
struct MacroNames(Vec<Ident>);

impl Visit<'_> for MacroNames {
    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = text(&call.path);
        if !["assert", "debug_assert", "print", "eprint", "panic"].iter().any(|standard| name.starts_with(standard)) {
            self.0.extend(identifiers(call.tokens.clone()).into_iter().map(|(name, _)| name));
        }
    }
}

struct Indexed<'a> {
    unsure: Vec<Ident>,
    /// Every iteration evaluates the expression that is being visited.
    is_certain: bool,
    krate: &'a Crate,
    resolved: Vec<(Ident, TokenStream)>,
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
                && !walker.pass.unsure.contains(&place.root)
        };
        let Some(place) = walker.scope.outer_place(&element.expr).filter(is_plain) else { return Ok(false) };
        // Each use has a variable of its own, because two names that look alike may differ in hygiene.
        // rustc shows its name for a write through a method, such as `y[i].normalize()`, so that says what to add.
        let array = place.last_name().to_lowercase();
        let name = format!("__{}_is_not_in_map_tofrom_{}", array.trim_matches('_'), walker.pass.resolved.len());
        let alias = Ident::new(&name, place.root.span());
        let (span, original) = (generated(start_of(&place)), &element.expr);
        let private = walker.pass.krate.private(span);
        let value = quote_spanned! {span=> {
            use #private::{IndexedBuffer as _, IndexedValue as _};
            #private::Indexed(&#original).offload_resolve()
        }};
        walker.pass.resolved.push((alias.clone(), value));
        *element.expr = parse_quote_spanned!(alias.span()=> #alias);
        walker.visit(&mut element.index);
        Ok(true)
    }
}
