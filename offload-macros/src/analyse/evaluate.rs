//! Reads an index into its normal form, through immutable `let`s and casts, and keeps what the host must evaluate.

use super::index::{Index, as_chain};
use super::linear::{Linear, Loops, Polynomial, Varying};
use super::portable::{Portable, definition_name};
use super::scope::{Binding, Scope};
use crate::parse::header::{bindings, plain_binding};
use crate::syntax::place::Place;
use crate::syntax::{integer_literal, is_range, peel, same_expression, same_variable, text, variable};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::collections::{BTreeSet, HashMap};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Pat, Type, UnOp};

struct Definition {
    value: Linear,
    /// Its components, if it is an array or a tuple.
    components: Option<Index>,
    /// The `let` as the host runs it: its value, and a pattern that binds this variable alone.
    portable: Option<(Portable, TokenStream)>,
}

#[derive(Default)]
pub struct Evaluator {
    /// What changes while the region runs, so that the host cannot know its elements.
    pub(super) changing: Vec<Place>,
    atoms: Vec<Portable>,
    atoms_by_text: HashMap<String, Vec<usize>>,
    definitions: Vec<Definition>,
    /// Where each plain loop over a range starts.
    starts: Vec<Linear>,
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
        let mut pending: Vec<usize> = atoms.iter().flat_map(|&atom| &self.atoms[atom].definitions).copied().collect();
        let mut needed = BTreeSet::new();
        while let Some(number) = pending.pop() {
            if let (true, Some((portable, _))) = (needed.insert(number), &self.definitions[number].portable) {
                pending.extend(&portable.definitions);
            }
        }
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
        self.definitions.push(Definition { value: Linear::default(), components: None, portable });
        let whole = plain_binding(pattern).map(|_| value);
        self.definitions[number].components = whole.and_then(|value| self.components(scope, value));
        self.definitions[number].value = match whole.and_then(|value| self.arithmetic(scope, value)) {
            Some(linear) => linear,
            // The variable itself is the atom, so that its type annotation counts.
            None => self.indivisible(whole.is_some_and(may_be_affine), self.reference_to(number)),
        };
        Some(Binding::Definition(number))
    }

    /// The portable form of the variable that the definition `number` declares.
    pub(super) fn reference_to(&self, number: usize) -> Option<Portable> {
        let (portable, _) = self.definitions[number].portable.as_ref()?;
        let name = definition_name(number);
        Some(Portable { expr: syn::parse_quote!(#name), definitions: [number].into(), loops: portable.loops })
    }

    /// Records the variable of a plain loop over a range that begins at `start`.
    pub fn define_stepping(&mut self, scope: &Scope, start: &Expr) -> Binding {
        let (may_truncate, start) = (self.may_truncate, self.linear(scope, start));
        // An index with this variable is not fixed, and so needs no exactness.
        self.may_truncate = may_truncate;
        let value = Linear::varying(Varying::Stepping(self.starts.len()));
        self.starts.push(start);
        self.definitions.push(Definition { value, components: None, portable: None });
        Binding::Definition(self.definitions.len() - 1)
    }

    /// The normal form of an index. The variable of a plain loop counts as that loop's start plus an offset, where the
    /// start has a loop variable that the index lacks otherwise.
    pub fn index(&mut self, scope: &Scope, expr: &Expr) -> Index {
        let index = self.components(scope, expr).unwrap_or_else(|| Index(vec![self.linear(scope, expr)]));
        let held = index.loops();
        Index(index.0.iter().map(|component| self.with_starts(component, held)).collect())
    }

    fn with_starts(&self, component: &Linear, held: Loops) -> Linear {
        component.with_starts(&|number| {
            let start = self.with_starts(&self.starts[number], held);
            let is_plain = start.placing().all(|(varying, _)| matches!(varying, Varying::Counter(..)));
            (is_plain && start.loops() & !held != 0).then_some(start)
        })
    }

    /// `None` unless `expr` is spelt as components.
    fn components(&mut self, scope: &Scope, expr: &Expr) -> Option<Index> {
        if let Some((first, later)) = as_chain(expr) {
            let mut index = self.components(scope, first).unwrap_or_else(|| Index(vec![self.linear(scope, first)]));
            index.0.extend(later.into_iter().map(|component| self.linear(scope, component)));
            return Some(index);
        }
        match peel(expr) {
            // What `y[a..][..n]` has become.
            Expr::Tuple(pair) if pair.elems.len() == 2 && pair.elems.iter().all(is_range) => {
                Some(Index(vec![self.linear(scope, &pair.elems[0]).plus(self.linear(scope, &pair.elems[1]))]))
            }
            Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. })
                if !elems.is_empty() =>
            {
                Some(Index(elems.iter().map(|component| self.linear(scope, component)).collect()))
            }
            _ => match scope.resolve(variable(expr)?)? {
                Binding::Definition(number) => self.definitions[number].components.clone(),
                _ => None,
            },
        }
    }

    fn linear(&mut self, scope: &Scope, expr: &Expr) -> Linear {
        self.arithmetic(scope, expr)
            .unwrap_or_else(|| self.indivisible(may_be_affine(expr), self.portable(scope, expr)))
    }

    /// The normal form, if `expr` can be taken apart and that is not too large.
    fn arithmetic(&mut self, scope: &Scope, expr: &Expr) -> Option<Linear> {
        if let Some(value) = integer_literal(expr) {
            return Some(Linear::invariant(Polynomial::constant(value)));
        }
        if let Some(name) = variable(expr) {
            return Some(match scope.resolve(name)? {
                Binding::Counter(leaf, own) => Linear::varying(Varying::Counter(leaf, own)),
                Binding::Definition(number) => self.definitions[number].value.clone(),
                Binding::Opaque(number) | Binding::FromMacro(number) => Linear::varying(Varying::Local(number)),
            });
        }
        match peel(expr) {
            Expr::Binary(binary) => {
                let (left, right) = (&*binary.left, &*binary.right);
                match binary.op {
                    BinOp::Add(_) => self.linear(scope, left).checked_plus(self.linear(scope, right)),
                    BinOp::Sub(_) => self.linear(scope, left).checked_plus(self.linear(scope, right).negated()),
                    BinOp::Mul(_) => self.linear(scope, left).checked_times(&self.linear(scope, right)),
                    BinOp::Shl(_) => {
                        let power = match integer_literal(right) {
                            Some(bits @ 0..64) => Linear::invariant(Polynomial::constant(1 << bits)),
                            _ => self.indivisible(false, self.portable(scope, &syn::parse_quote!(1isize << (#right)))),
                        };
                        self.linear(scope, left).checked_times(&power)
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
    fn indivisible(&mut self, may_be_affine: bool, portable: Option<Portable>) -> Linear {
        match portable {
            Some(portable) if portable.loops == 0 => Linear::invariant(Polynomial::atom(self.intern(portable))),
            Some(portable @ Portable { loops, .. }) if may_be_affine => {
                Linear::varying(Varying::Call(self.intern(portable), loops))
            }
            _ => {
                self.computed += 1;
                Linear::varying(Varying::Computed(self.computed))
            }
        }
    }

    fn intern(&mut self, portable: Portable) -> usize {
        let alike = self.atoms_by_text.entry(text(&portable.expr)).or_default();
        alike.iter().copied().find(|&atom| same_expression(&self.atoms[atom].expr, &portable.expr)).unwrap_or_else(
            || {
                alike.push(self.atoms.len());
                self.atoms.push(portable);
                self.atoms.len() - 1
            },
        )
    }

    fn portable(&self, scope: &Scope, expr: &Expr) -> Option<Portable> {
        Portable::of(expr, self, scope)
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

/// Whether an expression that has no normal form may yet be affine: a call, or arithmetic that is too large for one.
fn may_be_affine(expr: &Expr) -> bool {
    let is_ring_operation = |op| matches!(op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Shl(_));
    is_call(expr) || matches!(peel(expr), Expr::Binary(binary) if is_ring_operation(binary.op))
}

fn is_call(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Cast(cast) => is_call(&cast.expr),
        other => matches!(other, Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_)),
    }
}
