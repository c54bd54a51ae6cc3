//! Reads an index into its normal form, through immutable `let`s and casts, and keeps what the host must evaluate.

use super::linear::{Linear, Loops, Polynomial, Varying};
use super::walk::{Binding, Scope};
use crate::parse::header::{bindings, plain_binding};
use crate::syntax::place::Place;
use crate::syntax::{identifiers, integer_literal, is_compound_assignment, local, macro_arguments, peel};
use crate::syntax::{same_expression, same_variable, text, variable};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Pat, Stmt, Type, UnOp};

/// The name of a loop variable where the host evaluates an index.
pub fn counter(leaf: usize) -> Ident {
    local(format_args!("counter_{leaf}"))
}

fn definition_name(number: usize) -> Ident {
    local(format_args!("let_{number}"))
}

/// An expression that the host can evaluate, with the body's variables renamed so that none shadows another.
#[derive(Clone)]
pub struct Portable {
    pub expr: Expr,
    /// The definitions that it needs, directly or not.
    definitions: BTreeSet<usize>,
    loops: Loops,
}

struct Definition {
    value: Linear,
    /// The `let` as the host runs it: its value, and a pattern that binds this variable alone.
    portable: Option<(Portable, TokenStream)>,
}

#[derive(Default)]
pub struct Evaluator {
    /// What changes while the region runs, so that the host cannot know its elements.
    changing: Vec<Place>,
    atoms: Vec<Portable>,
    definitions: Vec<Definition>,
    computed: usize,
    /// A normal form has seen through a cast that can change a value.
    pub may_truncate: bool,
}

impl Evaluator {
    pub fn new(changing: Vec<Place>) -> Self {
        Self { changing, ..Self::default() }
    }

    pub fn atom(&self, number: usize) -> &Expr {
        &self.atoms[number].expr
    }

    /// The `let`s that these atoms need.
    pub fn lets_for(&self, atoms: &BTreeSet<usize>) -> TokenStream {
        let needed: BTreeSet<usize> = atoms.iter().flat_map(|&atom| &self.atoms[atom].definitions).copied().collect();
        let each = needed.into_iter().filter_map(|number| {
            let (Portable { expr, .. }, pattern) = self.definitions[number].portable.as_ref()?;
            Some(quote!(let #pattern = #expr;))
        });
        each.collect()
    }

    /// Records the immutable variables of `let pattern = value`.
    pub fn define(&mut self, scope: &Scope, pattern: &Pat, value: &Expr, ty: Option<&Type>) -> Vec<(Ident, Binding)> {
        match (pattern, peel(value)) {
            (Pat::Type(typed), _) => self.define(scope, &typed.pat, value, Some(&typed.ty)),
            (Pat::Tuple(syn::PatTuple { elems: names, .. }), Expr::Tuple(syn::ExprTuple { elems: values, .. }))
            | (Pat::Slice(syn::PatSlice { elems: names, .. }), Expr::Array(syn::ExprArray { elems: values, .. }))
                if names.len() == values.len() && !names.iter().any(is_rest) =>
            {
                let part = |k| match ty {
                    Some(Type::Tuple(types)) => types.elems.iter().nth(k),
                    Some(Type::Array(array)) => Some(&*array.elem),
                    _ => None,
                };
                let pairs = names.iter().zip(values).enumerate();
                pairs.flat_map(|(k, (name, value))| self.define(scope, name, value, part(k))).collect()
            }
            _ => {
                let define = |name: Ident| Some((self.define_one(scope, pattern, &name, value, ty)?, name));
                bindings(pattern).into_iter().filter_map(define).map(|(binding, name)| (name, binding)).collect()
            }
        }
    }

    /// Records `name`, one of the variables of `pattern`, unless it can change.
    fn define_one(
        &mut self,
        scope: &Scope,
        pattern: &Pat,
        name: &Ident,
        value: &Expr,
        ty: Option<&Type>,
    ) -> Option<Binding> {
        let number = self.definitions.len();
        let (mut alone, mut isolate) = (pattern.clone(), Isolate { name, number, is_mutable: false });
        isolate.visit_pat_mut(&mut alone);
        if isolate.is_mutable {
            return None;
        }
        let ty = ty.iter();
        let portable = self.portable(scope, value).map(|portable| (portable, quote!(#alone #(: #ty)*)));
        self.definitions.push(Definition { value: Linear::default(), portable });
        let whole = plain_binding(pattern).map(|_| value);
        self.definitions[number].value = match whole.and_then(|value| self.arithmetic(scope, value)) {
            Some(linear) => linear,
            // The variable itself is the atom, so that its type annotation counts.
            None => self.indivisible(whole.is_some_and(is_call), self.reference_to(number)),
        };
        Some(Binding::Definition(number))
    }

    fn reference_to(&self, number: usize) -> Option<Portable> {
        let (portable, _) = self.definitions[number].portable.as_ref()?;
        let name = definition_name(number);
        let definitions = portable.definitions.iter().copied().chain([number]).collect();
        Some(Portable { expr: syn::parse_quote!(#name), definitions, loops: portable.loops })
    }

    pub fn linear(&mut self, scope: &Scope, expr: &Expr) -> Linear {
        self.arithmetic(scope, expr).unwrap_or_else(|| self.indivisible(is_call(expr), self.portable(scope, expr)))
    }

    /// The normal form, if `expr` can be taken apart.
    fn arithmetic(&mut self, scope: &Scope, expr: &Expr) -> Option<Linear> {
        if let Some(value) = integer_literal(expr) {
            return Some(Linear::invariant(Polynomial::constant(value)));
        }
        if let Some(name) = variable(expr) {
            return Some(match scope.resolve(name)? {
                Binding::Counter(leaf, own) => Linear::varying(Varying::Counter(leaf, own)),
                Binding::Definition(number) => self.definitions[number].value.clone(),
                Binding::Opaque(number) => Linear::varying(Varying::Local(number)),
            });
        }
        match peel(expr) {
            Expr::Binary(binary) => {
                let (left, right) = (&*binary.left, &*binary.right);
                match binary.op {
                    BinOp::Add(_) => Some(self.linear(scope, left).plus(self.linear(scope, right))),
                    BinOp::Sub(_) => Some(self.linear(scope, left).plus(self.linear(scope, right).negated())),
                    BinOp::Mul(_) => Some(self.linear(scope, left).times(&self.linear(scope, right))),
                    BinOp::Shl(_) => {
                        let power = match integer_literal(right) {
                            Some(bits @ 0..64) => Linear::invariant(Polynomial::constant(1 << bits)),
                            _ => self.indivisible(false, self.portable(scope, &syn::parse_quote!(1isize << (#right)))),
                        };
                        Some(self.linear(scope, left).times(&power))
                    }
                    _ => None,
                }
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => Some(self.linear(scope, expr).negated()),
            Expr::Cast(cast) if !["f32", "f64"].contains(&&*text(&cast.ty)) => {
                // What is the same in every iteration is cast on the host too, whatever its type.
                let inner = self.linear(scope, &cast.expr);
                let is_opaque_call = inner.terms.keys().any(|varying| matches!(varying, Varying::Call(..)));
                let stays_whole = inner.terms.is_empty() || (is_opaque_call && is_call(&cast.expr));
                if stays_whole && self.portable(scope, expr).is_some() {
                    return None;
                }
                self.may_truncate |= !["usize", "isize", "u64", "i64", "u128", "i128"].contains(&&*text(&cast.ty));
                Some(inner)
            }
            Expr::Range(range) => {
                let start = range.start.as_ref().map(|start| self.linear(scope, start)).unwrap_or_default();
                Some(Linear { is_range: true, ..start })
            }
            Expr::MethodCall(call) if call.method == "clone" => {
                self.arithmetic(scope, &call.receiver).filter(|it| it.is_range)
            }
            _ => None,
        }
    }

    /// The normal form of what cannot be taken apart, given its portable form.
    fn indivisible(&mut self, is_call: bool, portable: Option<Portable>) -> Linear {
        match portable {
            Some(portable) if portable.loops == 0 => Linear::invariant(Polynomial::atom(self.intern(portable))),
            Some(portable @ Portable { loops, .. }) if is_call => {
                Linear::varying(Varying::Call(self.intern(portable), loops))
            }
            _ => {
                self.computed += 1;
                Linear::varying(Varying::Computed(self.computed))
            }
        }
    }

    fn intern(&mut self, portable: Portable) -> usize {
        self.atoms.iter().position(|atom| same_expression(&atom.expr, &portable.expr)).unwrap_or_else(|| {
            self.atoms.push(portable);
            self.atoms.len() - 1
        })
    }

    fn portable(&self, scope: &Scope, expr: &Expr) -> Option<Portable> {
        let mut renamer = Renamer { evaluator: self, scope, definitions: BTreeSet::new(), loops: 0, possible: true };
        let mut expr = peel(expr).clone();
        renamer.visit_expr_mut(&mut expr);
        renamer.possible.then_some(Portable { expr, definitions: renamer.definitions, loops: renamer.loops })
    }
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

/// Makes a pattern bind only `name`, as the definition `number`.
struct Isolate<'a> {
    name: &'a Ident,
    number: usize,
    is_mutable: bool,
}

impl VisitMut for Isolate<'_> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        visit_mut::visit_pat_mut(self, pattern);
        let Pat::Ident(binding) = pattern else { return };
        if same_variable(&binding.ident, self.name) {
            self.is_mutable |= binding.mutability.is_some();
            binding.ident = definition_name(self.number);
        } else {
            *pattern = binding.subpat.take().map_or_else(|| syn::parse_quote!(_), |(_, inner)| *inner);
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }
}

fn is_call(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Cast(cast) => is_call(&cast.expr),
        other => matches!(other, Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_)),
    }
}

struct Renamer<'a> {
    evaluator: &'a Evaluator,
    scope: &'a Scope,
    definitions: BTreeSet<usize>,
    loops: Loops,
    possible: bool,
}

impl Renamer<'_> {
    fn is_changing(&self, expr: &Expr) -> bool {
        self.scope.outer_place(expr).is_some_and(|place| self.evaluator.changing.iter().any(|it| it.contains(&place)))
    }

    fn is_invariant(&self, expr: &Expr) -> bool {
        let varies = |name: &Ident| {
            self.scope.resolve(name).is_some()
                || self.scope.macros.contains(name)
                || self.evaluator.changing.iter().any(|place| *name == place.last_name())
        };
        !identifiers(expr.to_token_stream()).iter().any(|(name, _)| varies(name))
    }

    fn rename(&mut self, name: &Ident) -> Option<Ident> {
        let mut renamed = match self.scope.resolve(name) {
            None => return Some(name.clone()),
            Some(Binding::Opaque(_)) => return None,
            Some(Binding::Counter(leaf, own)) => {
                self.loops |= own;
                counter(leaf)
            }
            Some(Binding::Definition(number)) => {
                let reference = self.evaluator.reference_to(number)?;
                self.definitions.extend(reference.definitions);
                self.loops |= reference.loops;
                definition_name(number)
            }
        };
        renamed.set_span(renamed.span().located_at(name.span()));
        Some(renamed)
    }
}

impl VisitMut for Renamer<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::MethodCall(call) if call.method == "len" && self.is_changing(&call.receiver) => {}
            _ if self.is_changing(expr) => self.possible = false,
            Expr::Path(path) => {
                let lone = path.path.get_ident().is_some();
                let Some(first) = path.path.segments.first_mut() else { return };
                match self.rename(&first.ident) {
                    Some(renamed) if lone => first.ident = renamed,
                    renamed => self.possible &= renamed.is_some_and(|renamed| renamed == first.ident),
                }
            }
            Expr::Index(_) | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => {
                // An element that a loop variable picks or points to is data, of which nothing affine follows.
                let before = std::mem::take(&mut self.loops);
                visit_mut::visit_expr_mut(self, expr);
                self.possible &= std::mem::replace(&mut self.loops, before) == 0;
            }
            Expr::Binary(binary) if is_compound_assignment(&binary.op) => self.possible = false,
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.possible = false,
            Expr::Array(_)
            | Expr::Binary(_)
            | Expr::Block(_)
            | Expr::Call(_)
            | Expr::Cast(_)
            | Expr::Field(_)
            | Expr::Group(_)
            | Expr::If(_)
            | Expr::Lit(_)
            | Expr::MethodCall(_)
            | Expr::Paren(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Struct(_)
            | Expr::Tuple(_)
            | Expr::Unary(_) => visit_mut::visit_expr_mut(self, expr),
            // These may declare names or hide anything, so they move as they are if they name nothing that varies.
            Expr::Closure(_) | Expr::Macro(_) | Expr::Match(_) if self.is_invariant(expr) => {}
            Expr::Macro(call) if !self.scope.macros.iter().any(|own| call.mac.path.is_ident(own)) => {
                let Some(mut arguments) = macro_arguments(&call.mac) else { return self.possible = false };
                arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
                call.mac.tokens = arguments.into_token_stream();
            }
            _ => self.possible = false,
        }
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        match stmt {
            Stmt::Expr(expr, None) => self.visit_expr_mut(expr),
            _ => self.possible = false,
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }
}
