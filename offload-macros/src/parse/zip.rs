//! Reads ndarray's `Zip::from(a).and(b).for_each(|a, b| ..)` as a chain over zipped sources.

use super::header::{Source, Zipper};
use crate::syntax::{error, generated, local, peel, peel_mut, start_of};
use quote::{ToTokens, quote};
use syn::{Expr, ExprMethodCall, Pat, parse_quote_spanned};

/// The source of the chain with this `end`, if it starts with `Zip`. The end's closure then takes nested pairs.
pub fn source(end: &mut ExprMethodCall) -> syn::Result<Option<Source>> {
    let (mut calls, mut start) = (Vec::new(), peel(&end.receiver));
    while let Expr::MethodCall(call) = start {
        calls.insert(0, call);
        start = peel(&call.receiver);
    }
    let Expr::Call(first) = start else { return Ok(None) };
    let Expr::Path(path) = peel(&first.func) else { return Ok(None) };
    let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
    let (Some(maker), true) = (names.next(), names.next().is_some_and(|name| name == "Zip")) else { return Ok(None) };

    let unknown = calls.iter().find(|call| call.method != "and" || call.args.len() != 1).map(|call| &call.method);
    let unknown = Some(maker).filter(|_| maker != "from" || first.args.len() != 1).or(unknown);
    if let Some(name) = unknown.or(Some(&end.method).filter(|name| *name != "for_each" && *name != "par_for_each")) {
        let message = format!(
            "a marked `Zip` has only `from`, `and` and `for_each`, not `{name}`; chain the arrays' own iterators, such as \
             `indexed_iter`, with `zip`"
        );
        return error(name, message);
    }
    let mut source = Source::parse(&first.args[0])?;
    for call in &calls {
        source = Source::Zip(source.into(), Source::parse(&call.args[0])?.into(), Zipper::Shapes(call.method.clone()));
    }
    let count = calls.len() + 1;
    take_pairs(&mut end.args[0], count)?;
    Ok(Some(source))
}

/// Has a function of so many parameters take them as `((a, b), c)`.
fn take_pairs(function: &mut Expr, count: usize) -> syn::Result<()> {
    let span = generated(start_of(function));
    let nest = |parts: Vec<_>| parts.into_iter().reduce(|earlier, later| quote!((#earlier, #later)));
    match peel_mut(function) {
        Expr::Closure(closure) if closure.inputs.len() == count => {
            let parts = closure.inputs.iter().map(|input| match input {
                Pat::Type(typed) => (typed.pat.to_token_stream(), typed.ty.to_token_stream()),
                other => (other.to_token_stream(), quote!(_)),
            });
            let (patterns, types) = parts.unzip();
            let (pattern, types) = (nest(patterns), nest(types));
            let paired: syn::ExprClosure = parse_quote_spanned!(span=> |#pattern: #types| ());
            closure.inputs = paired.inputs;
        }
        Expr::Path(path) => {
            let items: Vec<_> = (0..count).map(|number| local(format_args!("zipped_{number}"))).collect();
            let pattern = nest(items.iter().map(ToTokens::to_token_stream).collect());
            *function = parse_quote_spanned!(span=> |#pattern| #path(#(#items),*));
        }
        other => return error(other, format!("write a closure here, with a parameter for each of the {count} arrays")),
    }
    Ok(())
}
