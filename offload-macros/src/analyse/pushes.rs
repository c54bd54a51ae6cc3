//! Points each `out.push(..)` under `push(out)` at the iteration's own slots, and refuses every other use of `out`.

use super::walk::{Pass, Walker, walk};
use super::{Alias, Number};
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{error, start_of};
use syn::{Expr, parse_quote_spanned};

pub struct Pushed {
    /// As the first push spells it.
    pub place: Place,
    pub alias: Alias,
    /// How many pushes the body has.
    pub count: usize,
}

/// Gives the arrays that the body pushes onto. With `refuses_others`, a push onto any other outer place is an error.
pub fn rewrite(nest: &mut Nest, clauses: &Clauses, refuses_others: bool) -> syn::Result<Vec<Pushed>> {
    let mut arrays: Vec<Pushed> = Vec::new();
    for place in &clauses.pushed {
        if !arrays.iter().any(|array| array.place == *place) {
            let alias = Alias::new("pushed", Number(nest.depth, arrays.len()), place);
            arrays.push(Pushed { place: place.clone(), alias, count: 0 });
        }
    }
    if arrays.is_empty() && !refuses_others {
        return Ok(arrays);
    }
    let arrays = walk(nest, Pushes { arrays, refuses_others, in_loop: false })?.arrays;
    Ok(arrays.into_iter().filter(|array| array.count > 0).collect())
}

struct Pushes {
    arrays: Vec<Pushed>,
    refuses_others: bool,
    in_loop: bool,
}

impl Pass for Pushes {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_)) {
            let outer = std::mem::replace(&mut walker.pass.in_loop, true);
            syn::visit_mut::visit_expr_mut(walker, expr);
            walker.pass.in_loop = outer;
            return Ok(true);
        }
        if let Expr::MethodCall(call) = expr
            && call.method == "push"
            && call.args.len() == 1
            && let Some(place) = walker.scope.outer_place(&call.receiver)
        {
            let Some(number) = walker.pass.arrays.iter().position(|array| array.place == place) else {
                let message = format!("to push onto `{place}` in the loop's order, add `push({place})` to `#[target]`");
                return if walker.pass.refuses_others { error(&call.method, message) } else { Ok(false) };
            };
            if walker.pass.in_loop || walker.in_closure {
                let message = format!(
                    "a push cannot stand inside a loop or a closure of the body; count the elements with a running \
                     value, as in `let start = total; total += count;`, and write them from there with `shared({place})`"
                );
                return error(&call.method, message);
            }
            walker.check_may_change(&place)?;
            walker.scope.check_unshadowed(&place)?;
            let array = &mut walker.pass.arrays[number];
            if array.count == 0 {
                array.alias = Alias::new("pushed", Number(walker.depth, number), &place);
                array.place = place;
            }
            array.count += 1;
            let alias = array.alias.at(start_of(&call.receiver));
            *call.receiver = parse_quote_spanned!(alias.span()=> #alias);
            walker.visit(&mut call.args[0]);
            return Ok(true);
        }
        let Some(used) = walker.scope.outer_place(expr) else { return Ok(false) };
        match walker.pass.arrays.iter().find(|array| array.place.overlaps(&used)) {
            None => Ok(true),
            Some(Pushed { place, .. }) if place.contains(&used) => error(
                expr,
                format!(
                    "`{place}` is in `push(..)`, so it grows only after the loop; the body can use it only as `{place}.push(value)`"
                ),
            ),
            Some(Pushed { place, .. }) => error(
                expr,
                format!(
                    "the body cannot use `{used}` whole while it pushes onto `{place}`; push onto a local array, and store that after the loop"
                ),
            ),
        }
    }
}
