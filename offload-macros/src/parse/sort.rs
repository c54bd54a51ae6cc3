//! Reads a marked sort, such as `#[target] particles[1..].sort_by_key(|p| p.cell)`.

use super::clauses::Clauses;
use crate::syntax::place::Place;
use crate::syntax::{error, is_marker, is_range, peel};
use proc_macro2::Ident;
use syn::{Attribute, Expr, ExprMethodCall};

/// What a sort orders by.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Natural,
    Comparison,
    Key,
}

impl Order {
    /// That of the sorting method with this name. All are stable, and run in parallel.
    fn of(method: &Ident) -> Option<Self> {
        let name = method.to_string();
        let rest = name.strip_prefix("par_").unwrap_or(&name).strip_prefix("sort")?;
        match rest.strip_prefix("_unstable").unwrap_or(rest) {
            "" => Some(Self::Natural),
            "_by" => Some(Self::Comparison),
            "_by_key" => Some(Self::Key),
            _ => None,
        }
    }
}

pub struct Sort<'a> {
    pub call: &'a ExprMethodCall,
    pub order: Order,
}

/// The attributes of `expr`, if it is a marked call of a method that is named like a sort.
pub fn attributes(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    let Expr::MethodCall(call) = peel(expr) else { return None };
    let is_sort = Order::of(&call.method).is_some() || is_cached(&call.method);
    let (Expr::MethodCall(ExprMethodCall { attrs, .. })
    | Expr::Group(syn::ExprGroup { attrs, .. })
    | Expr::Paren(syn::ExprParen { attrs, .. })) = expr
    else {
        return None;
    };
    (is_sort && attrs.iter().any(|attribute| is_marker(attribute, "target"))).then_some(attrs)
}

fn is_cached(method: &Ident) -> bool {
    method == "sort_by_cached_key" || method == "par_sort_by_cached_key"
}

impl<'a> Sort<'a> {
    /// `expr` is one that [`attributes`] has accepted, and `clauses` are its own.
    pub fn parse(expr: &'a Expr, clauses: &Clauses, is_outermost: bool) -> syn::Result<Self> {
        let Expr::MethodCall(call) = peel(expr) else { unreachable!("a sort is a method call") };
        let method = &call.method;
        let Some(order) = Order::of(method) else {
            return error(method, "a marked sort caches no keys; write `sort_by_key`, or keep the key in the element");
        };
        if call.args.len() != usize::from(order != Order::Natural) || call.turbofish.is_some() {
            let arguments = match order {
                Order::Natural => "",
                Order::Comparison => "|a, b| ..",
                Order::Key => "|element| ..",
            };
            return error(method, format!("a marked sort is a slice's own, so write `{method}({arguments})`"));
        }
        if !is_outermost {
            clauses.refuse_inside("a sort inside a region or a marked block")?;
        }
        refuse_meaningless(clauses, is_outermost)?;
        let sort = Self { call, order };
        Place::of(sort.array().0).map_or(Ok(()), |array| clauses.check_writable(&array))?;
        Ok(sort)
    }

    /// The array, and the ranges of it that are taken in turn.
    pub fn array(&self) -> (&'a Expr, Vec<&'a Expr>) {
        let (mut array, mut ranges) = (&*self.call.receiver, Vec::new());
        while let Expr::Index(slice) = peel(array)
            && is_range(&slice.index)
        {
            ranges.insert(0, &*slice.index);
            array = &slice.expr;
        }
        (array, ranges)
    }
}

fn refuse_meaningless(clauses: &Clauses, is_outermost: bool) -> syn::Result<()> {
    let writes = "it writes only the array that it sorts";
    let threads = clauses.values.iter().find(|(name, _)| is_outermost && name == "thread_limit");
    let refused = [
        ("collapse", clauses.collapse.map(|(_, span)| span), "it has no loops to join"),
        ("reduction", clauses.reductions.first().map(|(_, place)| place.root.span()), writes),
        ("shared", clauses.shared.first().map(|(place, _)| place.root.span()), writes),
        ("atomic", clauses.atomics.first().map(|place| place.root.span()), writes),
        ("push", clauses.pushed.first().map(|place| place.root.span()), writes),
        ("thread_limit", threads.map(|(name, _)| name.span()), "its thread blocks have a fixed size"),
    ];
    let first = refused.into_iter().find_map(|(name, span, reason)| Some((name, span?, reason)));
    first.map_or(Ok(()), |(name, span, reason)| {
        Err(syn::Error::new(span, format!("a sort cannot have `{name}`: {reason}, so remove the clause")))
    })
}
