//! Parses a marked loop's header, and those of the loops that `collapse` joins to it.

use super::stray;
use crate::syntax::place::Place;
use crate::syntax::{error, identifiers, integer_literal, is_marker, is_range, macros, peel, same_variable};
use crate::syntax::{start_of, text, variable};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::visit::Visit;
use syn::{Attribute, Block, Expr, ExprForLoop, ExprMethodCall, Label, Pat, Stmt};

/// The loops of a region.
pub struct Nest {
    /// The collapsed loops, the outermost first.
    pub levels: Vec<Level>,
    /// The predicates that the source applies, in order.
    pub filters: Vec<Expr>,
    /// How many of the body's first statements stand for adaptors.
    pub stages: usize,
    /// The variables that hold adaptors' functions, which are evaluated before the loop.
    pub functions: Vec<(Ident, Expr)>,
    /// Variables of the expansion's own that the body may change.
    pub declared: Vec<Ident>,
    /// The body comes from a `move` closure.
    pub moves: bool,
    /// The source as it is written, if it is spelt as another crate's.
    pub foreign: Option<(Foreign, Expr)>,
    /// Each loop's label, the outermost first.
    pub labels: Vec<Option<Label>>,
    pub body: Block,
    /// The `#[allow(..)]` and its kin on the inner loops.
    pub lints: Vec<Attribute>,
    /// The names of the variables around the region.
    pub outside: HashSet<String>,
    /// How many marked loops it is written in.
    pub depth: usize,
}

/// A crate whose chains can be marked.
#[derive(Clone, Copy)]
pub enum Foreign {
    Rayon,
    Ndarray,
}

pub struct Level {
    pub pattern: Pat,
    pub source: Source,
    /// What follows `in`.
    pub header: Expr,
    /// What stands between this loop and the next.
    pub lets: Vec<Stmt>,
}

pub enum Source {
    /// A range, a reference to an array, or a call of `into_iter` on one of those or on an array: its type will tell.
    Value(Expr),
    /// A value to which an adaptor is applied, and which must therefore be an iterator.
    Iterator(Expr),
    /// A range with no end.
    Open(Expr),
    Array(Array),
    Listing(Listing),
    Zip(Box<Source>, Box<Source>, Zipper),
    /// Any other adaptor, with its argument.
    Adapted(Box<Source>, Ident, Option<Expr>),
}

/// What joins two sources.
pub enum Zipper {
    Method,
    /// The path of `zip`.
    Function(Expr),
    /// The `and` of ndarray's `Zip`, whose sides must have one shape.
    Shapes(Ident),
}

/// A call such as `a.rows()`: a source of an array of several axes, or on another type, a value.
pub struct Listing {
    pub call: ExprMethodCall,
    /// An adaptor is applied to it.
    pub is_iterator: bool,
}

/// The methods of a [`Listing`], each of which also has a `_mut` form.
const LISTINGS: [&str; 8] =
    ["axis_iter", "column_iter", "columns", "enumerate_pixels", "indexed_iter", "outer_iter", "pixels", "rows"];

impl Listing {
    /// A call with other arguments is another type's, and they may compile only in their own place.
    fn may_be(call: &ExprMethodCall) -> bool {
        let name = call.method.to_string();
        let name = name.strip_suffix("_mut").unwrap_or(&name);
        LISTINGS.contains(&name) && call.args.len() == usize::from(name == "axis_iter")
    }

    pub fn is_mutable(&self) -> bool {
        self.call.method.to_string().ends_with("_mut")
    }
}

pub struct Array {
    pub base: Expr,
    /// `base` with its ranges and borrows, as the header has it.
    pub written_as: Box<Expr>,
    /// The ranges that slice `base`, in order.
    pub ranges: Vec<Expr>,
    pub mutable: bool,
    /// `iter`, `chunks` or one of their kin, unless the header only borrows the array.
    pub method: Option<Ident>,
    /// The size of the chunks or windows.
    pub slices: Option<Expr>,
}

/// One value among an item's nested pairs.
#[derive(Clone)]
pub struct Leaf {
    /// The immutable variable that the pattern binds to it.
    pub name: Option<Ident>,
    /// Whether it may be a loop variable, and not something from an array.
    pub counts: bool,
    /// Whether it is a `&mut` to one element of an array.
    pub is_written_element: bool,
    /// What its value gains with each iteration, if that is a constant.
    pub step: Option<i128>,
}

impl Nest {
    /// It has no loop yet.
    pub fn empty() -> Self {
        Self {
            levels: Vec::new(),
            filters: Vec::new(),
            stages: 0,
            functions: Vec::new(),
            declared: Vec::new(),
            moves: false,
            foreign: None,
            labels: Vec::new(),
            body: Block { brace_token: Default::default(), stmts: Vec::new() },
            lints: Vec::new(),
            outside: HashSet::new(),
            depth: 0,
        }
    }

    /// The loops that `collapse` joins. Their headers end in no `map` or `filter`.
    pub fn parse(outermost: &ExprForLoop, collapse: Option<(usize, Span)>) -> syn::Result<Self> {
        let (depth, clause) = collapse.unwrap_or((1, Span::call_site()));
        let (mut levels, mut current, mut bound) = (Vec::new(), outermost, Vec::new());
        let (mut lints, mut labels) = (Vec::new(), Vec::new());
        loop {
            let is_bound = |name| bound.iter().any(|bound| same_variable(bound, name));
            let used = identifiers(current.expr.to_token_stream());
            if let Some((name, _)) = used.iter().find(|(name, is_field)| !is_field && is_bound(name)) {
                let message = format!(
                    "under `collapse`, a loop's bounds cannot use `{name}`, which changes with the loop around it; \
                     compute them before the loops, or collapse fewer"
                );
                return error(name, message);
            }
            let mut source = Source::parse(&current.expr)?;
            if depth > 1 {
                source.drop_listings();
            }
            if depth > 1 && !source.is_range() {
                return error(&current.expr, "`collapse` joins only loops over ranges; index the array in the body");
            }
            let (pattern, header) = ((*current.pat).clone(), (*current.expr).clone());
            levels.push(Level { pattern, source, header, lets: Vec::new() });
            labels.push(current.label.clone());
            if levels.len() == depth {
                return Ok(Self { levels, labels, body: current.body.clone(), lints, ..Self::empty() });
            }
            let (lets, inner) = split_outer_body(&current.body, depth, clause)?;
            bound.extend(possible_bindings(&current.pat));
            bound.extend(
                lets.iter().flat_map(|stmt| {
                    if let Stmt::Local(local) = stmt { possible_bindings(&local.pat) } else { vec![] }
                }),
            );
            levels.last_mut().expect("just pushed").lets = lets.to_vec();
            lints.extend(inner.attrs.iter().map(|lint| Attribute { style: syn::AttrStyle::Outer, ..lint.clone() }));
            current = inner;
        }
    }

    /// The leaves of all loops' items, the outermost loop's first, each with its loop's number.
    pub fn leaves(&self) -> Vec<(usize, Leaf)> {
        let of_level = |(k, level): (usize, &Level)| {
            level.source.leaves(Some(&level.pattern)).into_iter().map(move |leaf| (k, leaf))
        };
        self.levels.iter().enumerate().flat_map(of_level).collect()
    }

    /// A pattern for `Source::Counters` that gives each leaf the pattern that `leaf` returns for its number.
    pub fn counters_pattern(&self, leaf: &dyn Fn(usize) -> TokenStream) -> TokenStream {
        let mut next = 0;
        let each = self.levels.iter().map(|level| level.source.counters_pattern(&mut next, leaf));
        each.reduce(|outer, inner| quote!((#outer, #inner))).expect("a nest has a loop")
    }
}

/// The `let`s in a collapsed loop's body, and the loop after them.
fn split_outer_body(body: &Block, depth: usize, clause: Span) -> syn::Result<(&[Stmt], &ExprForLoop)> {
    fn as_loop(stmt: &Stmt) -> Option<&ExprForLoop> {
        let Stmt::Expr(expr, _) = stmt else { return None };
        if let Expr::ForLoop(inner) = peel(expr) { Some(inner) } else { None }
    }
    let Some((at, inner)) = body.stmts.iter().enumerate().find_map(|(at, stmt)| Some((at, as_loop(stmt)?))) else {
        let message = format!("`collapse({depth})` needs {depth} `for` loops, each directly inside the one before");
        return Err(syn::Error::new(clause, message));
    };
    let (lets, after) = (&body.stmts[..at], &body.stmts[at + 1..]);
    let is_immutable_let =
        |stmt: &&Stmt| matches!(stmt, Stmt::Local(local) if local.init.is_some() && is_immutable(&local.pat));
    if let Some(stray) = lets.iter().find(|stmt| !is_immutable_let(stmt)).or(after.first()) {
        let message = "only immutable `let`s may stand between collapsed loops, and nothing after the inner one; move \
                       this into the inner loop, or collapse fewer";
        return error(stray, message);
    }
    match inner
        .attrs
        .iter()
        .find(|attribute| !["allow", "expect", "warn", "deny"].iter().any(|lint| is_marker(attribute, lint)))
    {
        Some(attribute) => error(attribute, "put this attribute on the outermost of the collapsed loops"),
        None => Ok((lets, inner)),
    }
}

#[derive(Default)]
struct Bindings {
    names: Vec<Ident>,
    mutable: Vec<syn::PatIdent>,
    from_macros: Vec<Ident>,
}

impl Visit<'_> for Bindings {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.names.push(binding.ident.clone());
        self.mutable.extend(binding.mutability.map(|_| binding.clone()));
        syn::visit::visit_pat_ident(self, binding);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let is_variable = |name: &Ident| {
            !name.to_string().starts_with(char::is_uppercase) && syn::parse2::<Ident>(name.to_token_stream()).is_ok()
        };
        self.from_macros.extend(macros::names_in_tokens(call.tokens.clone()).into_iter().filter(is_variable));
    }

    // A macro in a type declares nothing.
    fn visit_type(&mut self, _: &syn::Type) {}

    // What an `if let` in a match guard binds is not the pattern's.
    fn visit_expr(&mut self, _: &Expr) {}
}

/// The variables that a pattern binds.
pub fn bindings(pattern: &Pat) -> Vec<Ident> {
    let mut found = Bindings::default();
    found.visit_pat(pattern);
    found.names
}

/// The names that the macros in a pattern may bind, `mut` or not.
pub fn macro_bindings(pattern: &Pat) -> Vec<Ident> {
    let mut found = Bindings::default();
    found.visit_pat(pattern);
    found.from_macros
}

/// The variables that a pattern binds, and those that its macros may.
pub fn possible_bindings(pattern: &Pat) -> Vec<Ident> {
    [bindings(pattern), macro_bindings(pattern)].concat()
}

/// The bindings of a pattern that are `mut` or `ref mut`.
pub fn mutable_bindings(pattern: &Pat) -> Vec<syn::PatIdent> {
    let mut found = Bindings::default();
    found.visit_pat(pattern);
    found.mutable
}

/// Whether `pattern` has no `mut`.
pub fn is_immutable(pattern: &Pat) -> bool {
    mutable_bindings(pattern).is_empty()
}

/// The variable that `pattern` is, if it is immutable and takes the whole value.
pub fn plain_binding(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(syn::PatIdent { by_ref: None, mutability: None, subpat: None, ident, .. }) => Some(ident),
        Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => plain_binding(pat),
        _ => None,
    }
}

pub fn halves(pattern: Option<&Pat>) -> (Option<&Pat>, Option<&Pat>) {
    match pattern {
        Some(Pat::Tuple(pair)) if pair.elems.len() == 2 => (pair.elems.first(), pair.elems.last()),
        Some(Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. })) => halves(Some(pat)),
        _ => (None, None),
    }
}

/// Iterator adaptors that a region cannot have.
const OTHER_ADAPTORS: &str = "by_ref chain cycle flat_map flat_map_iter flatten fold fuse inspect interleave map_init \
                              map_while map_with par_bridge peekable scan skip_while take_while zip_eq";

/// The error for an adaptor that a region cannot have.
pub fn refuse_adaptor<T>(name: &Ident) -> syn::Result<T> {
    let advice = match &*name.to_string() {
        "fold" | "fold_with" => "write `map` and then `sum` or `reduce`, or a `for` loop with `reduction(..)`",
        "zip_eq" => "compare the lengths first, and write `zip`",
        _ => {
            "do that work in the body; its adaptors are `zip`, `enumerate`, `skip`, `take`, `step_by` and `rev`, and \
             then `map`, `filter`, `filter_map`, `copied` and `cloned`"
        }
    };
    error(name, format!("a marked loop or chain cannot use `{name}`: {advice}"))
}

/// What `value` calls `into_iter` on.
pub fn consumed(value: &Expr) -> Option<&Expr> {
    match value {
        Expr::MethodCall(call) if call.method == "into_iter" && call.args.is_empty() => Some(&call.receiver),
        _ => None,
    }
}

impl Source {
    pub(super) fn parse(expr: &Expr) -> syn::Result<Self> {
        match peel(expr) {
            Expr::Range(range) if range.end.is_none() => Ok(Self::Open(peel(expr).clone())),
            Expr::Reference(borrow) => {
                Ok(Self::Array(Array::new(&borrow.expr, borrow.mutability.is_some(), None, None)))
            }
            Expr::Call(call) if call.args.len() == 2 && is_zip(&call.func) => {
                let (first, second) = (Self::parse(&call.args[0])?, Self::parse(&call.args[1])?);
                Ok(Self::Zip(first.into(), second.into(), Zipper::Function((*call.func).clone())))
            }
            Expr::MethodCall(call) => Self::parse_method(call),
            other => Ok(Self::Value(other.clone())),
        }
    }

    fn parse_method(call: &ExprMethodCall) -> syn::Result<Self> {
        let (method, name) = (&call.method, call.method.to_string());
        let array = |slices| Ok(Self::Array(Array::new(&call.receiver, name.ends_with("_mut"), Some(method), slices)));
        let adapted = |argument| Ok(Self::Adapted(Self::parse_receiver(call)?.into(), method.clone(), argument));
        match (&*name, &call.args.iter().collect::<Vec<_>>()[..]) {
            ("iter" | "iter_mut", []) => array(None),
            ("chunks" | "chunks_mut" | "chunks_exact" | "chunks_exact_mut" | "windows", [size]) => {
                array(Some((*size).clone()))
            }
            ("into_iter", []) => Ok(match Self::parse(&call.receiver)? {
                Self::Value(value) if !is_range(&value) && consumed(&value).is_none() => {
                    Self::Value(Expr::MethodCall(call.clone()))
                }
                source => source,
            }),
            ("zip", [other]) => {
                Ok(Self::Zip(Self::parse_receiver(call)?.into(), Self::parse(other)?.into(), Zipper::Method))
            }
            ("enumerate" | "copied" | "cloned", []) => adapted(None),
            ("map", [function]) => stray::refuse_marks(function).and_then(|()| adapted(Some((*function).clone()))),
            ("rev", []) | ("skip" | "take" | "step_by", [_]) => {
                let source = adapted(call.args.first().cloned())?;
                match source.first_of(&|it| {
                    if let Self::Adapted(_, name, _) = it { (name == "map").then_some(name) } else { None }
                }) {
                    Some(map) => error(
                        map,
                        format!(
                            "`map` cannot stand before `{name}`, which decides what it is called for; put it after"
                        ),
                    ),
                    None => Ok(source),
                }
            }
            ("filter" | "filter_map", [_]) => error(
                method,
                format!(
                    "only `map`, `filter`, `filter_map`, `copied` and `cloned` may follow `{name}`, and it cannot stand \
                     under `collapse`; move it later, or write `if .. {{ continue; }}` in the body"
                ),
            ),
            ("par_iter" | "par_iter_mut" | "into_par_iter", []) => error(
                method,
                "a `for` loop cannot run over rayon's iterator; write std's, or end the chain in `for_each`",
            ),
            _ if OTHER_ADAPTORS.split_whitespace().any(|other| other == name) => refuse_adaptor(method),
            _ if Listing::may_be(call) => Ok(Self::Listing(Listing { call: call.clone(), is_iterator: false })),
            _ => Ok(Self::Value(Expr::MethodCall(call.clone()))),
        }
    }

    /// Parses what an adaptor is called on. Only an iterator has the standard ones.
    pub fn parse_receiver(adaptor: &ExprMethodCall) -> syn::Result<Self> {
        match (peel(&adaptor.receiver), Self::parse(&adaptor.receiver)?) {
            (Expr::Reference(borrow), _) => {
                let method = if borrow.mutability.is_some() { "iter_mut" } else { "iter" };
                error(borrow, format!("a reference has no adaptors; call `.{method}()` before `.{}`", adaptor.method))
            }
            (Expr::MethodCall(call), source) if call.method == "into_iter" => Ok(source),
            (receiver, Self::Value(value)) if !is_range(receiver) => Ok(Self::Iterator(value)),
            (_, Self::Listing(listing)) => Ok(Self::Listing(Listing { is_iterator: true, ..listing })),
            (_, source) => Ok(source),
        }
    }

    /// Under `collapse` such a call can only give a range.
    fn drop_listings(&mut self) {
        match self {
            Self::Listing(Listing { call, is_iterator }) => {
                let value = Expr::MethodCall(call.clone());
                *self = if *is_iterator { Self::Iterator(value) } else { Self::Value(value) };
            }
            Self::Adapted(inner, ..) => inner.drop_listings(),
            _ => {}
        }
    }

    fn is_range(&self) -> bool {
        match self {
            Self::Value(_) | Self::Iterator(_) | Self::Open(_) => true,
            Self::Adapted(inner, name, _) => name != "map" && inner.is_range(),
            Self::Array(_) | Self::Listing(_) | Self::Zip(..) => false,
        }
    }

    /// What `find` gives for this source, or else for the first one inside it for which it gives anything.
    fn first_of<'a, T>(&'a self, find: &dyn Fn(&'a Self) -> Option<T>) -> Option<T> {
        find(self).or_else(|| match self {
            Self::Zip(a, b, _) => a.first_of(find).or_else(|| b.first_of(find)),
            Self::Adapted(inner, ..) => inner.first_of(find),
            _ => None,
        })
    }

    pub fn open_range(&self) -> Option<&Expr> {
        self.first_of(&|it| if let Self::Open(range) = it { Some(range) } else { None })
    }

    /// Whether nothing ends it.
    pub fn is_endless(&self) -> bool {
        match self {
            Self::Zip(a, b, _) => a.is_endless() && b.is_endless(),
            Self::Adapted(inner, name, _) => name != "take" && inner.is_endless(),
            other => matches!(other, Self::Open(_)),
        }
    }

    /// Whether its items may be, or hold, references to an array's elements.
    pub fn may_lend(&self) -> bool {
        match self {
            Self::Zip(a, b, _) => a.may_lend() || b.may_lend(),
            Self::Adapted(inner, name, _) => !makes_items(name) && inner.may_lend(),
            Self::Value(value) => !is_range(value),
            Self::Open(_) => false,
            Self::Iterator(_) | Self::Array(_) | Self::Listing(_) => true,
        }
    }

    /// The function of a `map` whose items may be mutable.
    pub fn mapper_of_mutable(&self) -> Option<&Expr> {
        let may_be_mutable = |source: &Self| match source {
            Self::Array(array) => array.mutable.then_some(()),
            Self::Listing(listing) => listing.is_mutable().then_some(()),
            Self::Value(value) => (!is_range(value)).then_some(()),
            _ => None,
        };
        self.first_of(&|it| match it {
            Self::Adapted(inner, name, function) if name == "map" => {
                inner.first_of(&may_be_mutable).and(function.as_ref())
            }
            _ => None,
        })
    }

    fn leaves(&self, pattern: Option<&Pat>) -> Vec<Leaf> {
        let leaf = |pattern: Option<&Pat>, counts| Leaf {
            name: pattern.and_then(plain_binding).cloned(),
            counts,
            is_written_element: false,
            step: Some(1),
        };
        let (first, second) = halves(pattern);
        match self {
            Self::Value(_) | Self::Iterator(_) | Self::Open(_) | Self::Listing(_) => vec![leaf(pattern, true)],
            Self::Array(array) => {
                vec![Leaf { is_written_element: array.mutable && array.slices.is_none(), ..leaf(pattern, false) }]
            }
            Self::Zip(a, b, _) => [a.leaves(first), b.leaves(second)].concat(),
            Self::Adapted(inner, name, _) if name == "enumerate" => {
                [vec![leaf(first, true)], inner.leaves(second)].concat()
            }
            Self::Adapted(_, name, _) if makes_items(name) => vec![leaf(pattern, false)],
            Self::Adapted(inner, name, argument) => {
                let factor = match argument {
                    Some(step) if name == "step_by" => integer_literal(step),
                    _ => Some(if name == "rev" { -1 } else { 1 }),
                };
                let scale =
                    |leaf: Leaf| Leaf { step: leaf.step.zip(factor).and_then(|(a, b)| a.checked_mul(b)), ..leaf };
                inner.leaves(pattern).into_iter().map(scale).collect()
            }
        }
    }

    fn counters_pattern(&self, next: &mut usize, leaf: &dyn Fn(usize) -> TokenStream) -> TokenStream {
        let take = |next: &mut usize| leaf(std::mem::replace(next, *next + 1));
        let (first, second) = match self {
            Self::Zip(a, b, _) => (a.counters_pattern(next, leaf), b.counters_pattern(next, leaf)),
            Self::Adapted(inner, name, _) if name == "enumerate" => (take(next), inner.counters_pattern(next, leaf)),
            Self::Adapted(inner, name, _) if !makes_items(name) => {
                return inner.counters_pattern(next, leaf);
            }
            _ => return take(next),
        };
        quote!((#first, #second))
    }

    /// Takes the first range of each array that `is_view` for a part of the array's name. A view checks a whole range
    /// when it is indexed, and gives a slice.
    pub fn slice_views(&mut self, is_view: &dyn Fn(&Ident) -> bool) {
        match self {
            Self::Array(Array { base, ranges, .. }) if !ranges.is_empty() && variable(base).is_some_and(is_view) => {
                let range = ranges.remove(0);
                *base = syn::parse_quote_spanned!(start_of(base)=> #base[#range]);
            }
            Self::Value(_) | Self::Iterator(_) | Self::Open(_) | Self::Array(_) | Self::Listing(_) => {}
            Self::Zip(a, b, _) => [a, b].into_iter().for_each(|side| side.slice_views(is_view)),
            Self::Adapted(inner, ..) => inner.slice_views(is_view),
        }
    }

    /// The places that it hands out for writing.
    pub fn written(&self) -> Vec<Place> {
        match self {
            Self::Array(array) if array.mutable => Place::of(&array.base).into_iter().collect(),
            Self::Listing(listing) if listing.is_mutable() => Place::of(&listing.call.receiver).into_iter().collect(),
            Self::Value(_) | Self::Iterator(_) | Self::Open(_) | Self::Array(_) | Self::Listing(_) => Vec::new(),
            Self::Zip(a, b, _) => [a.written(), b.written()].concat(),
            Self::Adapted(inner, ..) => inner.written(),
        }
    }
}

/// Whether an adaptor's items are new values, which hold no loop variable.
fn makes_items(adaptor: &Ident) -> bool {
    adaptor == "copied" || adaptor == "cloned" || adaptor == "map"
}

fn is_zip(function: &Expr) -> bool {
    let path = text(peel(function)).replace(' ', "");
    ["zip", "iter::zip", "std::iter::zip", "core::iter::zip"].contains(&path.trim_start_matches("::"))
}

impl Array {
    fn new(expr: &Expr, mutable: bool, method: Option<&Ident>, slices: Option<Expr>) -> Self {
        let (mut base, mut ranges) = (peel(expr), Vec::new());
        loop {
            match base {
                Expr::Index(index) if is_range(&index.index) => {
                    ranges.insert(0, (*index.index).clone());
                    base = peel(&index.expr);
                }
                Expr::Reference(borrow) if borrow.mutability.is_some() || !mutable => base = peel(&borrow.expr),
                _ => {
                    let (base, written_as) = (base.clone(), Box::new(peel(expr).clone()));
                    return Self { base, written_as, ranges, mutable, method: method.cloned(), slices };
                }
            }
        }
    }
}
