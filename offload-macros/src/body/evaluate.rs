//! Reads an index into its normal form, through immutable `let`s and casts, and keeps what the host must evaluate.

use super::linear::{Linear, Polynomial, Varying};
use super::walk::{Binding, Scope};
use crate::header::plain_binding;
use crate::place::Place;
use crate::syntax::{identifiers, integer_literal, local, peel, text, variable};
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
    uses_counters: bool,
}

struct Definition {
    value: Linear,
    portable: Option<(Portable, Option<Type>)>,
}

#[derive(Default)]
pub struct Evaluator {
    /// What changes while the region runs, so that the host cannot know its elements.
    changing: Vec<Place>,
    atoms: Vec<Portable>,
    definitions: Vec<Definition>,
    computed: usize,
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
            let (Portable { expr, .. }, ty) = self.definitions[number].portable.as_ref()?;
            let (name, ty) = (definition_name(number), ty.iter());
            Some(quote!(let #name #(: #ty)* = #expr;))
        });
        each.collect()
    }

    /// Records the immutable variables of `let pattern = value`.
    pub fn define(&mut self, scope: &Scope, pattern: &Pat, value: &Expr, ty: Option<&Type>) -> Vec<(Ident, Binding)> {
        match (pattern, peel(value)) {
            (Pat::Type(typed), _) => self.define(scope, &typed.pat, value, Some(&typed.ty)),
            (Pat::Tuple(names), Expr::Tuple(values)) if names.elems.len() == values.elems.len() => {
                let part = |k| if let Some(Type::Tuple(types)) = ty { types.elems.iter().nth(k) } else { None };
                let pairs = names.elems.iter().zip(&values.elems).enumerate();
                pairs.flat_map(|(k, (name, value))| self.define(scope, name, value, part(k))).collect()
            }
            (Pat::Tuple(names), _) if !names.elems.iter().any(|name| matches!(name, Pat::Rest(_))) => {
                let field =
                    |k| syn::parse2(crate::syntax::receiver(value).into_iter().chain(field_tokens(k)).collect());
                let parts = names.elems.iter().enumerate().filter_map(|(k, name)| Some((name, field(k).ok()?)));
                parts.flat_map(|(name, part): (_, Expr)| self.define(scope, name, &part, None)).collect()
            }
            (Pat::Struct(names), _) => {
                let whole = crate::syntax::receiver(value);
                let part = |field: &syn::FieldPat| {
                    let member = &field.member;
                    syn::parse2::<Expr>(quote!(#whole.#member)).ok()
                };
                let parts = names.fields.iter().filter_map(|field| Some((&*field.pat, part(field)?)));
                parts.flat_map(|(name, part)| self.define_borrowed(scope, name, &part)).collect()
            }
            _ => {
                let Some(name) = plain_binding(pattern) else { return Vec::new() };
                let portable = self.portable(scope, value).map(|portable| (portable, ty.cloned()));
                let number = self.definitions.len();
                self.definitions.push(Definition { value: Linear::default(), portable });
                self.definitions[number].value = match self.arithmetic(scope, value) {
                    Some(linear) => linear,
                    // The variable itself is the atom, so that its type annotation counts.
                    None => self.indivisible(value, self.reference_to(number)),
                };
                vec![(name.clone(), Binding::Definition(number))]
            }
        }
    }

    /// As `define`, for a field of a struct pattern, which may bind by reference. It serves only as a plain term.
    fn define_borrowed(&mut self, scope: &Scope, pattern: &Pat, field: &Expr) -> Vec<(Ident, Binding)> {
        let Some(name) = plain_binding(pattern) else { return Vec::new() };
        let value = self.linear(scope, field);
        self.definitions.push(Definition { value, portable: None });
        vec![(name.clone(), Binding::Definition(self.definitions.len() - 1))]
    }

    fn reference_to(&self, number: usize) -> Option<Portable> {
        let (portable, _) = self.definitions[number].portable.as_ref()?;
        let name = definition_name(number);
        let definitions = portable.definitions.iter().copied().chain([number]).collect();
        Some(Portable { expr: syn::parse_quote!(#name), definitions, uses_counters: portable.uses_counters })
    }

    pub fn linear(&mut self, scope: &Scope, expr: &Expr) -> Linear {
        self.arithmetic(scope, expr).unwrap_or_else(|| self.indivisible(expr, self.portable(scope, expr)))
    }

    /// The normal form, if `expr` can be taken apart.
    fn arithmetic(&mut self, scope: &Scope, expr: &Expr) -> Option<Linear> {
        if let Some(value) = integer_literal(expr) {
            return Some(Linear::invariant(Polynomial::constant(value)));
        }
        if let Some(name) = variable(expr) {
            return Some(match scope.resolve(name)? {
                Binding::Counter(leaf) => Linear::varying(Varying::Counter(leaf)),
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
                            _ => self.indivisible(expr, self.portable(scope, &syn::parse_quote!(1isize << (#right)))),
                        };
                        Some(self.linear(scope, left).times(&power))
                    }
                    _ => None,
                }
            }
            Expr::Unary(unary) => match unary.op {
                UnOp::Neg(_) => Some(self.linear(scope, &unary.expr).negated()),
                UnOp::Deref(_) => variable(&unary.expr).and_then(|_| self.arithmetic(scope, &unary.expr)),
                _ => None,
            },
            Expr::Cast(cast) if !["f32", "f64"].contains(&&*text(&cast.ty)) => {
                // What is the same in every iteration is cast on the host too, whatever its type.
                let inner = self.linear(scope, &cast.expr);
                let is_opaque_call = inner.terms.keys().any(|varying| matches!(varying, Varying::Call(_)));
                let stays_whole = inner.terms.is_empty() || (is_opaque_call && is_call(&cast.expr));
                (!stays_whole || self.portable(scope, expr).is_none()).then_some(inner)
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
    fn indivisible(&mut self, original: &Expr, portable: Option<Portable>) -> Linear {
        match portable {
            Some(portable) if !portable.uses_counters => Linear::invariant(Polynomial::atom(self.intern(portable))),
            Some(portable) if is_call(original) => Linear::varying(Varying::Call(self.intern(portable))),
            _ => {
                self.computed += 1;
                Linear::varying(Varying::Computed(self.computed))
            }
        }
    }

    fn intern(&mut self, portable: Portable) -> usize {
        let spelling = text(&portable.expr);
        self.atoms.iter().position(|atom| text(&atom.expr) == spelling).unwrap_or_else(|| {
            self.atoms.push(portable);
            self.atoms.len() - 1
        })
    }

    fn portable(&self, scope: &Scope, expr: &Expr) -> Option<Portable> {
        let mut renamer =
            Renamer { evaluator: self, scope, definitions: BTreeSet::new(), counter_uses: 0, possible: true };
        let mut expr = peel(expr).clone();
        renamer.visit_expr_mut(&mut expr);
        renamer.possible.then_some(Portable {
            expr,
            definitions: renamer.definitions,
            uses_counters: renamer.counter_uses > 0,
        })
    }
}

fn field_tokens(number: usize) -> TokenStream {
    let index = syn::Index::from(number);
    quote!(.#index)
}

fn is_call(expr: &Expr) -> bool {
    match peel(expr) {
        Expr::Cast(cast) => is_call(&cast.expr),
        other => matches!(other, Expr::Call(_) | Expr::MethodCall(_)),
    }
}

struct Renamer<'a> {
    evaluator: &'a Evaluator,
    scope: &'a Scope,
    definitions: BTreeSet<usize>,
    counter_uses: usize,
    possible: bool,
}

impl Renamer<'_> {
    fn is_changing(&self, expr: &Expr) -> bool {
        self.scope.outer_place(expr).is_some_and(|place| self.evaluator.changing.iter().any(|it| it.contains(&place)))
    }

    fn rename(&mut self, name: &Ident) -> Option<Ident> {
        let mut renamed = match self.scope.resolve(name) {
            None => return Some(name.clone()),
            Some(Binding::Opaque(_)) => return None,
            Some(Binding::Counter(leaf)) => {
                self.counter_uses += 1;
                counter(leaf)
            }
            Some(Binding::Definition(number)) => {
                let reference = self.evaluator.reference_to(number)?;
                self.definitions.extend(reference.definitions);
                self.counter_uses += usize::from(reference.uses_counters);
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
            Expr::Index(_) => {
                // An element that a loop variable picks is data, of which nothing affine follows.
                let before = self.counter_uses;
                visit_mut::visit_expr_mut(self, expr);
                self.possible &= self.counter_uses == before;
            }
            Expr::Binary(binary) if super::targets::is_compound_assignment(&binary.op) => self.possible = false,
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
            // These may declare names or hide anything, so they can move only if they name nothing that varies.
            Expr::Closure(_) | Expr::Macro(_) | Expr::Match(_) => {
                let varies = |name: &Ident| {
                    self.scope.resolve(name).is_some()
                        || self.evaluator.changing.iter().any(|place| *name == place.last_name())
                };
                self.possible &= !identifiers(expr.to_token_stream()).iter().any(|(name, _)| varies(name));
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
