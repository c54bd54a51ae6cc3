//! Finds a marked iterator chain in its statement, and reads its end.

use super::sort;
use crate::syntax::{error, generated, is_compound_assignment, is_marker, is_range, occurrences, peel, start_of};
use proc_macro2::Ident;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr, ExprMethodCall, Stmt, parse_quote_spanned};

/// What a chain does with its items.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    ForEach,
    TryForEach,
    Collect,
    Sum,
    Product,
    Count,
    /// `min` or `max`, or one of their forms with a closure.
    Extremum,
    Reduce,
    Any,
    All,
    Find,
    FindMap,
    Position,
}

impl Kind {
    fn of(call: &ExprMethodCall) -> Option<Self> {
        Some(match (&*call.method.to_string(), call.args.len()) {
            ("for_each" | "par_for_each", 1) => Self::ForEach,
            ("try_for_each", 1) => Self::TryForEach,
            ("collect", 0) => Self::Collect,
            ("sum", 0) => Self::Sum,
            ("product", 0) => Self::Product,
            ("count", 0) => Self::Count,
            ("min" | "max", 0) | ("min_by" | "max_by" | "min_by_key" | "max_by_key", 1) => Self::Extremum,
            ("reduce", 1 | 2) => Self::Reduce,
            ("any", 1) => Self::Any,
            ("all", 1) => Self::All,
            ("find" | "find_first" | "find_any", 1) => Self::Find,
            ("find_map" | "find_map_first" | "find_map_any", 1) => Self::FindMap,
            ("position" | "position_first" | "position_any", 1) => Self::Position,
            _ => return None,
        })
    }

    /// Whether it stops at the first item that answers it. Such a chain writes nothing.
    pub fn searches(self) -> bool {
        matches!(self, Self::Any | Self::All | Self::Find | Self::FindMap | Self::Position)
    }
}

/// The ends that a marked chain cannot have, and what to write instead.
const OTHER_ENDS: [(&str, &str); 9] = [
    ("fold try_fold rfold", "write `map` and then `sum` or `reduce`, or a `for` loop with `reduction(..)`"),
    (
        "last nth next rfind rposition find_last position_last",
        "put `rev` before any `map`, and use `find` or `position`",
    ),
    ("unzip partition", "write a `for` loop with `push(..)` onto two arrays"),
    ("for_each_init for_each_with", "make that value inside the closure of `for_each`"),
    ("collect_into_vec", "assign what `collect` gives"),
    ("reduce_with", "write `map(Some)`, and then `reduce` with `None` for its identity"),
    ("try_reduce try_reduce_with", "write `reduce`, with an operator that passes the first failure on"),
    ("extend par_extend", "write a `for` loop with `push(..)`"),
    ("map_collect par_map_collect", "make the array first, add it with `and`, and assign to it in `for_each`"),
];

/// The attribute that says of a `sum` that its type is spelt with `Result`.
const OF_RESULTS: &str = "offload_of_results";

/// A marked chain, without what follows its end.
pub struct Chain {
    pub kind: Kind,
    /// The end's call, whose receiver is the rest.
    pub call: ExprMethodCall,
    pub markers: Vec<Attribute>,
    /// See [`OF_RESULTS`].
    pub is_of_results: bool,
}

impl Chain {
    /// Whether `expr` is the end of a chain to which [`MoveMarks`] has moved a mark.
    pub fn is_marked(expr: &Expr) -> bool {
        matches!(expr, Expr::MethodCall(call) if call.attrs.iter().any(|it| is_marker(it, "target")) && Kind::of(call).is_some())
    }

    /// What to write for its end on std's iterator, if only rayon's has it.
    pub fn standard_end(&self) -> Option<String> {
        let name = self.call.method.to_string();
        let standard = name.strip_suffix("_first").or(name.strip_suffix("_any")).map(String::from);
        standard.or((self.kind == Kind::Reduce && self.call.args.len() == 2).then(|| "reduce(|a, b| ..)".into()))
    }

    /// Reads such a chain.
    pub fn of(expr: &Expr) -> Option<Self> {
        let Expr::MethodCall(call) = expr else { return None };
        let kind = Self::is_marked(expr).then(|| Kind::of(call))??;
        let markers = call.attrs.iter().filter(|it| is_marker(it, "target")).cloned().collect();
        let is_of_results = call.attrs.iter().any(|it| is_marker(it, OF_RESULTS));
        Some(Self { kind, call: ExprMethodCall { attrs: Vec::new(), ..call.clone() }, markers, is_of_results })
    }
}

/// Whether `attribute` is one that only [`MoveMarks`] adds.
pub fn is_note(attribute: &Attribute) -> bool {
    is_marker(attribute, OF_RESULTS)
}

/// Moves the `#[target]` of each statement in what it visits to the end of its chain.
#[derive(Default)]
pub struct MoveMarks {
    pub errors: Vec<syn::Error>,
}

impl VisitMut for MoveMarks {
    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        // The parts come first, or a mark would be moved again.
        syn::visit_mut::visit_stmt_mut(self, stmt);
        self.errors.extend(move_mark(stmt).err());
    }
}

/// The chain goes in a block, so that its mark stays with it when the code around it is parsed again.
///
/// A loop, a block and a sort keep their marks, and so does a statement with no call that could be an end.
fn move_mark(stmt: &mut Stmt) -> syn::Result<()> {
    let Some(attributes) = attributes_of(stmt) else { return Ok(()) };
    // A note is there already if the call of an item further out has left this one to a later call.
    let markers: Vec<_> = attributes.extract_if(.., |it| is_marker(it, "target") || is_note(it)).collect();
    if markers.is_empty() {
        return Ok(());
    }
    let (value, declared) = match stmt {
        Stmt::Local(syn::Local { init: Some(init), pat, .. }) => (&mut *init.expr, occurrences(pat, "Result") > 0),
        Stmt::Expr(expr, _) => (expr, false),
        _ => unreachable!("it has attributes"),
    };
    let calls = spine(value);
    let is_end = |call: &ExprMethodCall| Kind::of(call).is_some();
    // A type of the program's may have a `find` or a `sum` of its own, before the chain starts.
    let end = calls.iter().rposition(|call| is_end(call) && looks_like_iterator(&call.receiver));
    let Some(depth) = end.or_else(|| calls.iter().rposition(is_end)) else {
        let advice = |call: &ExprMethodCall| {
            let found = OTHER_ENDS.iter().find(|(names, _)| names.split(' ').any(|name| call.method == name));
            found.map(|(_, advice)| (call.method.clone(), advice))
        };
        if let Some((method, advice)) = calls.iter().rev().find_map(advice) {
            return error(&method, format!("a marked chain cannot end in `{method}`: {advice}"));
        }
        if let Some(end) = end_elsewhere(value) {
            return error(&end, "a marked chain must come first in its statement; give this one a `let` of its own");
        }
        attributes_of(stmt).expect("it had them").extend(markers);
        return Ok(());
    };
    let end = nth_call(value, depth);
    let Expr::MethodCall(call) = end else { unreachable!("the spine has calls") };
    let is_of_results = call.method == "sum" && (declared || occurrences(&call.turbofish, "Result") > 0);
    let (span, note) = (generated(start_of(call)), Ident::new(OF_RESULTS, call.method.span()));
    let (others, note) = (std::mem::take(&mut call.attrs), is_of_results.then_some(note).into_iter());
    *end = parse_quote_spanned!(span=> #(#others)* ({ #(#markers)* #(#[#note])* #call }));
    Ok(())
}

/// Those of a statement that may be a chain. The parser leaves an expression's on its first operand.
fn attributes_of(stmt: &mut Stmt) -> Option<&mut Vec<Attribute>> {
    fn of_expression(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
        if matches!(peel(expr), Expr::ForLoop(_) | Expr::Block(_)) {
            return None;
        }
        match expr {
            Expr::Assign(syn::ExprAssign { attrs, left: first, .. })
            | Expr::Binary(syn::ExprBinary { attrs, left: first, .. })
            | Expr::Cast(syn::ExprCast { attrs, expr: first, .. }) => {
                if attrs.is_empty() {
                    of_expression(first)
                } else {
                    Some(attrs)
                }
            }
            Expr::MethodCall(syn::ExprMethodCall { attrs, .. })
            | Expr::Call(syn::ExprCall { attrs, .. })
            | Expr::Field(syn::ExprField { attrs, .. })
            | Expr::Group(syn::ExprGroup { attrs, .. })
            | Expr::Index(syn::ExprIndex { attrs, .. })
            | Expr::Paren(syn::ExprParen { attrs, .. })
            | Expr::Path(syn::ExprPath { attrs, .. })
            | Expr::Return(syn::ExprReturn { attrs, .. })
            | Expr::Try(syn::ExprTry { attrs, .. })
            | Expr::Tuple(syn::ExprTuple { attrs, .. })
            | Expr::Unary(syn::ExprUnary { attrs, .. }) => Some(attrs),
            _ => None,
        }
    }
    match stmt {
        Stmt::Local(local) if local.init.is_some() => Some(&mut local.attrs),
        Stmt::Expr(expr, _) => sort::attributes(expr).is_none().then(|| of_expression(expr))?,
        _ => None,
    }
}

/// Puts `marker` on a fn's last expression, and tells whether it has one that could be a chain or a sort.
pub fn mark_last(block: &mut syn::Block, marker: Attribute) -> bool {
    let last = block.stmts.last_mut().filter(|last| matches!(last, Stmt::Expr(..)));
    let has_calls = |stmt: &&mut Stmt| matches!(stmt, Stmt::Expr(expr, _) if !spine(&mut expr.clone()).is_empty());
    last.filter(has_calls).and_then(attributes_of).map(|attributes| attributes.push(marker)).is_some()
}

/// The expression that `expr` starts from: one step towards its chain, past what follows the end.
fn first_part(expr: &mut Expr) -> Option<&mut Expr> {
    Some(match expr {
        Expr::Assign(assign) => &mut assign.right,
        Expr::Binary(syn::ExprBinary { op, left, right, .. }) => {
            if is_compound_assignment(op) {
                right
            } else {
                left
            }
        }
        Expr::MethodCall(call) => &mut call.receiver,
        Expr::Return(syn::ExprReturn { expr: Some(inner), .. })
        | Expr::Cast(syn::ExprCast { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Index(syn::ExprIndex { expr: inner, .. })
        | Expr::Paren(syn::ExprParen { expr: inner, .. })
        | Expr::Try(syn::ExprTry { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => inner,
        // Such as `Ok(chain)` or `f64::sqrt(chain)`.
        Expr::Call(call) if call.args.len() == 1 => &mut call.args[0],
        _ => return None,
    })
}

/// The method calls on the way there, the last one first.
fn spine(mut expr: &mut Expr) -> Vec<ExprMethodCall> {
    let mut calls = Vec::new();
    loop {
        if let Expr::MethodCall(call) = expr {
            calls.push(call.clone());
        }
        let Some(part) = first_part(expr) else { return calls };
        expr = part;
    }
}

fn nth_call(expr: &mut Expr, depth: usize) -> &mut Expr {
    match depth.checked_sub(matches!(expr, Expr::MethodCall(_)).into()) {
        None => expr,
        Some(rest) => nth_call(first_part(expr).expect("the spine goes on"), rest),
    }
}

/// The end of a chain in `expr` that is not on its spine, as in `1.0 / chain`.
fn end_elsewhere(expr: &Expr) -> Option<Ident> {
    struct Ends(Option<Ident>);
    impl Visit<'_> for Ends {
        fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
            syn::visit::visit_expr_method_call(self, call);
            if Kind::of(call).is_some() && looks_like_iterator(&call.receiver) {
                self.0.get_or_insert_with(|| call.method.clone());
            }
        }

        fn visit_block(&mut self, _: &syn::Block) {}

        fn visit_expr_closure(&mut self, _: &syn::ExprClosure) {}
    }
    let mut ends = Ends(None);
    ends.visit_expr(expr);
    ends.0
}

fn looks_like_iterator(expr: &Expr) -> bool {
    const WORDS: &str = "and chunks cloned columns copied enumerate exact filter iter len map pixels rev rows skip step \
                         take windows zip";
    match peel(expr) {
        Expr::MethodCall(call) => {
            call.method.to_string().split('_').any(|word| WORDS.split_whitespace().any(|known| known == word))
        }
        other => is_range(other),
    }
}
