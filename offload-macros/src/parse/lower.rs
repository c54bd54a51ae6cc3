//! Turns a chain, or a loop whose header has `map` or its kin, into a loop over a source.
//!
//! The adaptors after the source become `let`s that open the body, and the last closure becomes the rest of it. So all
//! closures are under a body's rules.

use super::chain::{Chain, Kind};
use super::clauses::Clauses;
use super::header::{Foreign, Level, Nest, Source, possible_bindings, refuse_adaptor};
use super::stray::{self, Unmark};
use super::zip;
use crate::syntax::{Crate, error, generated, local, macros, occurrences, peel, start_of, text, variable};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprClosure, ExprForLoop, ExprMethodCall, Lifetime, Pat, Stmt, parse_quote_spanned};

/// A chain's end, as the expansion calls it.
pub struct End {
    pub kind: Kind,
    /// The call as it is written. Its receiver is the plain chain.
    pub call: ExprMethodCall,
    /// The functions that the end itself takes.
    pub arguments: Vec<Expr>,
    pub is_of_results: bool,
    /// Some items of the source may not reach the end.
    pub filters: bool,
    /// What reaches the end is the source's own item, which may point into an array.
    pub has_own_items: bool,
}

/// The variable in which a chain's body leaves its value, as an `Option`.
pub fn given() -> Ident {
    local("given")
}

#[derive(Clone)]
enum Stage {
    Map(Expr),
    Filter(Expr),
    FilterMap(Expr),
    /// `copied` or `cloned`.
    Copy(Ident),
}

impl Stage {
    fn of(call: &ExprMethodCall) -> Option<Self> {
        Some(match (&*call.method.to_string(), &call.args.iter().collect::<Vec<_>>()[..]) {
            ("map", [function]) => Self::Map((*function).clone()),
            ("filter", [function]) => Self::Filter((*function).clone()),
            ("filter_map", [function]) => Self::FilterMap((*function).clone()),
            ("copied" | "cloned", []) => Self::Copy(call.method.clone()),
            _ => return None,
        })
    }

    fn function(&self) -> Option<&Expr> {
        match self {
            Self::Map(function) | Self::Filter(function) | Self::FilterMap(function) => Some(function),
            Self::Copy(_) => None,
        }
    }
}

/// The stages that end the receiver of `consumer`, and the call whose receiver is the source before them.
fn split(consumer: &ExprMethodCall) -> (&ExprMethodCall, Vec<Stage>) {
    let mut calls = vec![consumer];
    while let Expr::MethodCall(call) = peel(&calls[0].receiver)
        && Stage::of(call).is_some()
    {
        calls.insert(0, call);
    }
    // A source can copy its own items.
    let copies = calls.iter().take_while(|call| matches!(Stage::of(call), Some(Stage::Copy(_)))).count();
    let stages = &calls[copies.min(calls.len() - 1)..];
    (stages[0], stages[..stages.len() - 1].iter().filter_map(|call| Stage::of(call)).collect())
}

/// `marked` as a nest, if its header ends in stages.
pub fn header(marked: &ExprForLoop, clauses: &Clauses, krate: &Crate) -> syn::Result<Option<Nest>> {
    let header = &marked.expr;
    let consumer: ExprMethodCall = parse_quote_spanned!(generated(start_of(header))=> (#header).for_each());
    let (first, stages) = split(&consumer);
    if stages.is_empty() || clauses.collapse.is_some_and(|(depth, _)| depth > 1) {
        return Ok(None);
    }
    let mut lowering = Lowering::new(first, Source::parse_receiver(first)?, krate);
    let stages = lowering.take_filters(stages, clauses);
    let (pattern, mut body) = (&marked.pat, marked.body.clone());
    if stages.is_empty() {
        lowering.nest.levels[0].pattern = (**pattern).clone();
    } else {
        lowering.add_stages(&stages, &quote!(#pattern #body), false);
        let item = item();
        lowering.nest.body.stmts.push(parse_quote_spanned!(item.span()=> let #pattern = #item;));
        body = apart_if_it_has_items(body);
    }
    lowering.nest.body.stmts.extend(body.stmts);
    lowering.nest.body.brace_token = marked.body.brace_token;
    Ok(Some(Nest { labels: vec![marked.label.clone()], ..lowering.nest }))
}

/// `chain` as a nest. Unless it ends in `for_each`, the body leaves its value in [`given`].
pub fn chain(chain: &Chain, clauses: &Clauses, krate: &Crate) -> syn::Result<(Nest, End)> {
    let (kind, mut call) = (chain.kind, chain.call.clone());
    if let Some((_, span)) = clauses.collapse {
        return Err(syn::Error::new(span, "a chain cannot have `collapse`; write nested `for` loops"));
    }
    let zipped = zip::source(&mut call)?;
    let mut hints = Vec::new();
    let foreign = match zipped {
        Some(_) => Some(Foreign::Ndarray),
        None if call.method == "par_for_each" => {
            return error(&call.method, "only a `Zip` ends in this; write `for_each`");
        }
        None => spell_as_std(&mut call.receiver, &mut hints)?.then_some(Foreign::Rayon),
    };
    if let Some(standard) = chain.standard_end().filter(|_| foreign.is_none()) {
        let message = format!(
            "this `{}` can only be rayon's, but the source is not; start with `par_iter` or its kin, or write std's \
             `{standard}`",
            call.method
        );
        return error(&call.method, message);
    }
    let (first, mut stages) = split(&call);
    let mut lowering = Lowering::new(first, zipped.map_or_else(|| Source::parse_receiver(first), Ok)?, krate);
    lowering.nest.foreign = foreign.map(|foreign| {
        let mut source = (*split(&chain.call).0.receiver).clone();
        Unmark.visit_expr_mut(&mut source);
        (foreign, source)
    });
    for (number, hint) in hints.into_iter().enumerate() {
        let value = parse_quote_spanned!(generated(start_of(&hint))=> ::core::convert::identity::<usize>(#hint));
        lowering.nest.functions.push((local(format_args!("hint_{number}")), value));
    }

    let keeps_items = stages.iter().all(|stage| matches!(stage, Stage::Filter(_)));
    let has_own_items =
        matches!(kind, Kind::Find | Kind::Extremum) && keeps_items && lowering.nest.levels[0].source.may_lend();
    let filters = stages.iter().any(|stage| matches!(stage, Stage::Filter(_) | Stage::FilterMap(_)));
    if !has_own_items && kind != Kind::Position {
        stages = lowering.take_filters(stages, clauses);
    }
    let mut arguments: Vec<_> = call.args.iter().cloned().collect();
    match kind {
        Kind::Find => stages.push(Stage::Filter(arguments.remove(0))),
        Kind::Extremum | Kind::Reduce => {}
        _ => stages.extend(arguments.pop().map(Stage::Map)),
    }
    lowering.gives = kind != Kind::ForEach;
    lowering.add_stages(&stages, &TokenStream::new(), true);
    // The end's own closures stay closures, since threads also combine their results with them.
    arguments.iter().try_for_each(stray::refuse_marks)?;
    let arguments =
        arguments.into_iter().map(|it| if closure(&it).is_some() { it } else { lowering.function(&it) }).collect();
    let Chain { call, is_of_results, .. } = chain;
    Ok((
        lowering.nest,
        End { kind, call: call.clone(), arguments, is_of_results: *is_of_results, filters, has_own_items },
    ))
}

/// Rewrites rayon's spellings in a source to std's, and tells whether there were any. The arguments of the calls that
/// it drops go to `hints`.
fn spell_as_std(source: &mut Expr, hints: &mut Vec<Expr>) -> syn::Result<bool> {
    const ADAPTORS: &str = "cloned copied enumerate filter filter_map map rev skip step_by take";
    let Expr::MethodCall(call) = crate::syntax::peel_mut(source) else { return Ok(false) };
    let name = call.method.to_string();
    let mut found = spell_as_std(&mut call.receiver, hints)?;
    match name.strip_prefix("par_") {
        Some(rest) if ["iter", "chunks", "windows"].iter().any(|it| rest.starts_with(it)) => {
            (call.method, found) = (Ident::new(rest, call.method.span()), true);
        }
        _ if name == "into_par_iter" => (call.method, found) = (Ident::new("into_iter", call.method.span()), true),
        _ if name == "zip" => found |= call.args.first_mut().map_or(Ok(false), |other| spell_as_std(other, hints))?,
        // These only tell rayon how to divide the work.
        _ if found && (name == "with_min_len" || name == "with_max_len") => {
            hints.extend(call.args.iter().cloned());
            *source = (*call.receiver).clone();
        }
        _ if found && !ADAPTORS.split(' ').any(|known| known == name) => return refuse_adaptor(&call.method),
        _ => {}
    }
    Ok(found)
}

/// The variable that holds a chain's item, from one stage to the next.
pub fn item() -> Ident {
    local("item")
}

/// The label by which a closure's `return` ends its iteration.
fn label() -> Lifetime {
    Lifetime::new("'chain", Span::mixed_site())
}

/// An item is visible in its whole block, and so would be to the closures before it.
fn apart_if_it_has_items(mut block: Block) -> Block {
    if block.stmts.iter().any(|stmt| matches!(stmt, Stmt::Item(_))) {
        let inner = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: block.clone() });
        block.stmts = vec![Stmt::Expr(inner, None)];
    }
    block
}

/// The closure that `function` is, if that can become part of the body.
///
/// A marked loop around the chain may have put a `move` closure behind a `let` that only borrows a variable again.
fn closure(function: &Expr) -> Option<&ExprClosure> {
    let borrows_again = |stmt: &Stmt| {
        let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { return false };
        let borrowed = crate::syntax::place::Place::of(match peel(&init.expr) {
            Expr::Reference(borrow) => &borrow.expr,
            other => other,
        });
        matches!((&possible_bindings(pat)[..], borrowed), ([name], Some(place)) if place.is_variable() && *name == place.root)
            && stmt
                .to_token_stream()
                .into_iter()
                .next()
                .is_some_and(|it| it.span().source_text().as_deref() != Some("let"))
    };
    match peel(function) {
        Expr::Closure(it) if it.asyncness.is_none() && it.constness.is_none() && it.lifetimes.is_none() => Some(it),
        Expr::Block(block) => match &block.block.stmts[..] {
            [first, Stmt::Expr(inner, None)] if borrows_again(first) => closure(inner),
            _ => None,
        },
        _ => None,
    }
}

struct Lowering<'a> {
    nest: Nest,
    krate: &'a Crate,
    /// The body has a value.
    gives: bool,
}

impl<'a> Lowering<'a> {
    /// `source` is the receiver of `first`.
    fn new(first: &ExprMethodCall, source: Source, krate: &'a Crate) -> Self {
        let item = item();
        let pattern = parse_quote_spanned!(item.span()=> #item);
        let level = Level { pattern, source, header: (*first.receiver).clone(), lets: Vec::new() };
        let body = Block { brace_token: syn::token::Brace(generated(first.method.span())), stmts: Vec::new() };
        let label = Some(syn::Label { name: label(), colon_token: Default::default() });
        Self { nest: Nest { levels: vec![level], labels: vec![label], body, ..Nest::empty() }, krate, gives: false }
    }

    /// Leaves the first filters to the source, so that what follows still gets its loop variables. One that uses what a
    /// clause names, or holds an inner loop, must be in the body.
    fn take_filters(&mut self, mut stages: Vec<Stage>, clauses: &Clauses) -> Vec<Stage> {
        let stays = |filter: &Expr| {
            clauses.roles().any(|(place, _)| occurrences(filter, &place.last_name()) > 0)
                || stray::first_mark(filter).is_some()
        };
        while let Some(Stage::Filter(filter)) = stages.first().filter(|it| !it.function().is_some_and(stays)) {
            self.nest.filters.push(filter.clone());
            stages.remove(0);
        }
        stages
    }

    /// `after` is the user's code that follows the stages. If they are the whole body, the last closure is written out.
    fn add_stages(&mut self, stages: &[Stage], after: &TokenStream, are_all: bool) {
        let (item, mut has_ended) = (item(), false);
        for (number, stage) in stages.iter().enumerate() {
            let later = stages[number + 1..].iter().filter_map(Stage::function);
            let later = quote!(#(#later)* #after);
            let taken = match stage {
                Stage::Map(function) | Stage::FilterMap(function) => {
                    closure(function).filter(|it| it.inputs.len() == 1)
                }
                Stage::Filter(_) | Stage::Copy(_) => None,
            };
            // The loop's pattern has the loop variables, but must not hide from later code what that names.
            let hides =
                |it: &ExprClosure| possible_bindings(&it.inputs[0]).iter().any(|name| macros::mentions(&later, name));
            let lifted = taken.filter(|it| number == 0 && !hides(it));
            if let Some(closure) = lifted {
                self.nest.levels[0].pattern = closure.inputs[0].clone();
            }
            if let Some(closure) = taken.filter(|_| are_all && number + 1 == stages.len()) {
                self.nest.stages = self.nest.body.stmts.len();
                self.write_out(closure, lifted.is_some(), matches!(stage, Stage::FilterMap(_)));
                has_ended = true;
                break;
            }
            let statement = self.statement(stage, lifted);
            self.nest.body.stmts.push(statement);
            self.nest.stages = self.nest.body.stmts.len();
        }
        if are_all && !has_ended {
            let statement = self.give(quote!(#item), None, false, item.span());
            self.nest.body.stmts.push(parse_quote_spanned!(item.span()=> #statement));
        }
        self.nest.declared.extend(self.gives.then(given));
    }

    /// The `let` that takes the item through one stage. The `lifted` closure's parameter is the loop's pattern.
    fn statement(&mut self, stage: &Stage, lifted: Option<&ExprClosure>) -> Stmt {
        let at = match stage {
            Stage::Copy(method) => method.span(),
            _ => start_of(&stage.function()),
        };
        let (span, item) = (generated(at), item());
        let staged = self.krate.staged(span);
        let function = stage.function().map(|function| self.function(function));
        let applied = match (lifted, function) {
            (Some(_), Some(Expr::Closure(mut closure))) => {
                closure.inputs[0] = parse_quote_spanned!(span=> ());
                quote_spanned!(span=> #staged::apply((), #closure))
            }
            (_, function) if matches!(stage, Stage::Filter(_)) => {
                quote_spanned!(span=> #staged::apply(&#item, #function))
            }
            (_, function) => quote_spanned!(span=> #staged::apply(#item, #function)),
        };
        // As a `mut` variable, the new item is no loop variable to the analysis.
        match stage {
            Stage::Map(_) => parse_quote_spanned!(span=> let mut #item = #applied;),
            Stage::Filter(_) => parse_quote_spanned!(span=> let true = #applied else { continue };),
            Stage::FilterMap(_) => {
                parse_quote_spanned!(span=> let ::core::option::Option::Some(mut #item) = #applied else { continue };)
            }
            Stage::Copy(method) => parse_quote_spanned!(span=> let mut #item = #staged::#method(#item);),
        }
    }

    /// What the body calls for `function`. Anything but a closure or a name is evaluated once, before the loop.
    fn function(&mut self, function: &Expr) -> Expr {
        let span = generated(start_of(function));
        if let Some(closure) = closure(function) {
            self.nest.moves |= closure.capture.is_some();
            return Expr::Closure(ExprClosure { capture: None, ..closure.clone() });
        }
        if matches!(peel(function), Expr::Path(_)) {
            // A variable may hold a closure, which each iteration can only borrow.
            return if variable(function).is_some() {
                parse_quote_spanned!(span=> &#function)
            } else {
                function.clone()
            };
        }
        let name = local(format_args!("callee_{}", self.nest.functions.len()));
        self.nest.functions.push((name.clone(), function.clone()));
        parse_quote_spanned!(span=> #name)
    }

    /// Makes the statements of the last closure the body's own. It `is_optional` if it gives an `Option` of the value.
    fn write_out(&mut self, closure: &ExprClosure, is_lifted: bool, is_optional: bool) {
        let (pattern, item, span): (&Pat, _, _) = (&closure.inputs[0], item(), generated(start_of(closure)));
        self.nest.moves |= closure.capture.is_some();
        let result = if let syn::ReturnType::Type(_, result) = &closure.output { Some(&**result) } else { None };
        let mut block = match &*closure.body {
            Expr::Block(body) if body.label.is_none() && body.attrs.is_empty() => {
                apart_if_it_has_items(body.block.clone())
            }
            body => Block { brace_token: self.nest.body.brace_token, stmts: vec![Stmt::Expr(body.clone(), None)] },
        };
        let give = |value: TokenStream, span| self.give(value, result, is_optional, span);
        Returns { give: &give, krate: self.krate }.visit_block_mut(&mut block);
        if self.gives {
            // A block that ends in a statement has no value, unless that statement diverges.
            // Under `cfg`, any of the last few statements may be the one with the value.
            let attributed = block.stmts.iter().rev().take_while(|stmt| text(stmt).starts_with('#')).count();
            let last = block.stmts.split_off(block.stmts.len().saturating_sub(attributed.max(1)));
            let value = match &last[..] {
                [Stmt::Expr(value, None)] if attributed == 0 => quote!(#value),
                _ => quote_spanned!(span=> { #(#last)* }),
            };
            // If the value diverges, the `else` keeps rustc from calling our code after it unreachable.
            let staged = self.krate.staged(span);
            let statement = give(quote_spanned!(span=> if true { (#value) } else { #staged::no_value() }), span);
            block.stmts.push(parse_quote_spanned!(span=> { #statement }));
        }
        self.nest.body.stmts.extend((!is_lifted).then(|| parse_quote_spanned!(span=> let #pattern = #item;)));
        self.nest.body.stmts.extend(block.stmts);
    }

    /// The statement by which the body gives `value`, whose type is `result` if the user has said so.
    fn give(&self, value: TokenStream, result: Option<&syn::Type>, is_optional: bool, span: Span) -> TokenStream {
        let (given, result) = (given(), result.map_or(quote_spanned!(span=> _), ToTokens::to_token_stream));
        match (self.gives, is_optional) {
            (false, _) => quote_spanned!(span=> let (): () = #value;),
            (true, false) => quote_spanned!(span=> #given = ::core::option::Option::<#result>::Some(#value);),
            (true, true) => quote_spanned!(span=> #given = ::core::convert::identity::<#result>(#value);),
        }
    }
}

/// Has a closure's own `return` and `?` give its value, and end the iteration.
struct Returns<'a> {
    give: &'a dyn Fn(TokenStream, Span) -> TokenStream,
    krate: &'a Crate,
}

impl VisitMut for Returns<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        let label = label();
        match expr {
            Expr::Return(syn::ExprReturn { attrs, return_token, expr: value }) => {
                let span = generated(return_token.span);
                let give =
                    (self.give)(value.as_ref().map_or(quote_spanned!(span=> ()), ToTokens::to_token_stream), span);
                *expr = parse_quote_spanned!(span=> #(#attrs)* { #give continue #label });
            }
            Expr::Try(syn::ExprTry { attrs, expr: asked, question_token }) => {
                let (span, output, residual) = (generated(question_token.span), local("output"), local("residual"));
                let private = self.krate.private(span);
                let give =
                    (self.give)(quote_spanned!(span=> #private::exits::FromResidual::from_residual(#residual)), span);
                *expr = parse_quote_spanned!(span=> #(#attrs)* (match #private::exits::Question::ask(#asked) {
                    ::core::result::Result::Ok(#output) => #output,
                    ::core::result::Result::Err(#residual) => { #give continue #label }
                }));
            }
            _ => {}
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
