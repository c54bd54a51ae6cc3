//! Proposes what each iteration owns of a written array, from the normal forms of its indices.
//!
//! Only the proposal is made here. The runtime checks it, so a wrong one cannot cause a race.

use crate::analyse::index::Index;
use crate::analyse::linear::{Linear, Polynomial, Varying};
use crate::analyse::{Evaluator, Kind, WrittenArray, counter};
use crate::parse::header::Nest;
use crate::syntax::{Crate, error, generated, identifiers, local, start_of};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Element,
    Row,
    Lane,
}

impl Shape {
    pub fn of(indices: &[&Linear]) -> Self {
        if indices.iter().all(|index| index.is_fixed()) {
            return Self::Element;
        }
        let has_bare_variable = indices.iter().any(|index| index.placing().any(|(_, factor)| factor.is_unit()));
        let all_scaled = indices.iter().all(|index| !index.is_range && !index.inner_factors().any(Polynomial::is_unit));
        if has_bare_variable && all_scaled { Self::Lane } else { Self::Row }
    }
}

/// The expression of the array's `Rule`. The variable `source` holds the loop's `Source`.
pub fn rule(
    array: &WrittenArray,
    nest: &Nest,
    evaluator: &Evaluator,
    krate: &Crate,
    source: &Ident,
) -> syn::Result<TokenStream> {
    let indices = written_indices(array)?;
    let proposer = Proposer { nest, evaluator, krate, source, span: generated(start_of(&array.place)) };
    let reads = array.accesses.iter().filter(|access| matches!(access.kind, Kind::Read | Kind::Receiver));
    let reads = (!array.has_hidden_accesses).then(|| reads.map(|access| &access.index).collect::<Vec<_>>());
    if indices[0].0.len() > 1 {
        return Ok(proposer.by_axis(&indices, reads, array.assigned));
    }
    let flat: Vec<_> = indices.iter().map(|index| &index.0[0]).collect();
    let (shape, distinct) = (Shape::of(&flat), BTreeSet::from_iter(indices));
    let own_reads =
        reads.is_some_and(|reads| reads.iter().all(|read| shape == Shape::Element && distinct.contains(read)));
    // In `y[first + e]`, where `first` comes from `step_by`, the step is the row's length.
    let by_strides = proposer.hides_a_stride(&flat, Polynomial::is_unit);
    let whole = proposer.affine(&flat, shape, by_strides, own_reads, array.assigned);
    Ok((shape == Shape::Row).then(|| proposer.tiles(&flat, &whole)).flatten().unwrap_or(whole))
}

/// How many components its written indices have.
pub fn components(array: &WrittenArray) -> syn::Result<usize> {
    Ok(written_indices(array)?[0].0.len())
}

/// The distinct indices that the body writes at, or else those of the receivers of its methods, in order.
fn written_indices(array: &WrittenArray) -> syn::Result<Vec<&Index>> {
    let writes = |kind| matches!(kind, Kind::Update | Kind::Assign);
    let sees_writes = array.accesses.iter().any(|access| writes(access.kind));
    let (mut indices, mut seen) = (Vec::new(), BTreeSet::new());
    for access in array
        .accesses
        .iter()
        .filter(|access| if sees_writes { writes(access.kind) } else { access.kind == Kind::Receiver })
    {
        if access.index.loops() == 0 {
            let name = &array.place;
            // Only a flat array can be in `atomic(..)`.
            let (what, or_atomic) = match access.index.0.len() {
                1 => ("this index is not", format!(" or `atomic({name})`")),
                _ => ("no component of this index is", String::new()),
            };
            let message = format!(
                "two iterations may write the same element of `{name}`: {what} `offset + stride * i` for \
                 a loop variable `i`; use `shared({name})` if they never do, or `reduction(+: {name})`\
                 {or_atomic} to combine their updates"
            );
            return error(&access.written_as, message);
        }
        if indices.first().is_some_and(|first: &&Index| first.0.len() != access.index.0.len()) {
            let message = format!("each written index of `{}` needs the same number of components", array.place);
            return error(&access.written_as, message);
        }
        if seen.insert(&access.index) {
            indices.push(&access.index);
        }
    }
    Ok(indices)
}

/// How far the index moves with each step of the innermost loop, if its spelling tells.
fn constant_step(index: &Linear, nest: &Nest) -> Option<i128> {
    let (leaves, innermost) = (nest.leaves(), nest.levels.len() - 1);
    index.placing().try_fold(0i128, |sum, (varying, factor)| match varying {
        Varying::Counter(leaf, _) if leaves[*leaf].0 != innermost => Some(sum),
        Varying::Counter(leaf, _) => sum.checked_add(factor.as_constant()?.checked_mul(leaves[*leaf].1.step?)?),
        _ => None,
    })
}

/// Writes rules, and the closures with which the host evaluates the terms of their indices.
pub(super) struct Proposer<'a> {
    nest: &'a Nest,
    evaluator: &'a Evaluator,
    krate: &'a Crate,
    /// The variable that holds the loop's `Source`.
    pub source: &'a Ident,
    pub span: Span,
}

impl Proposer<'_> {
    pub fn private(&self) -> TokenStream {
        self.krate.private(self.span)
    }

    pub fn rank(&self) -> usize {
        self.nest.levels.len()
    }

    /// The rule for the `components` of one axis.
    pub fn along_axis(&self, components: &[&Linear], shape: Shape) -> TokenStream {
        self.affine(components, shape, self.hides_a_stride(components, |_| true), true, false)
    }

    /// Whether a call, or a loop with a step whose variable's factor `counts`, makes some stride differ from its factor.
    fn hides_a_stride(&self, indices: &[&Linear], counts: fn(&Polynomial) -> bool) -> bool {
        indices.iter().flat_map(|index| index.placing()).any(|(varying, factor)| match varying {
            Varying::Counter(leaf, _) => counts(factor) && !matches!(self.nest.leaves()[*leaf].1.step, Some(1 | -1)),
            _ => true,
        })
    }

    /// The `Affine` rule. With `by_strides`, a row is as long as the smallest stride, and not the smallest factor.
    fn affine(
        &self,
        indices: &[&Linear],
        shape: Shape,
        by_strides: bool,
        own_reads: bool,
        assigned: bool,
    ) -> TokenStream {
        let (span, source, private) = (self.span, self.source, self.private());
        let starts = self.closure(indices.iter().map(|index| (&index.offset, index.placing().collect())));
        let inner_factors = || indices.iter().flat_map(|index| index.inner_factors());
        let sized = |factors: TokenStream| quote_spanned!(span=> .sized(&#source, #factors));
        let mut details = match shape {
            Shape::Element if assigned => quote_spanned!(span=> .assigned()),
            Shape::Element => TokenStream::new(),
            Shape::Lane => sized(self.values(inner_factors())),
            Shape::Row if by_strides => quote_spanned!(span=> .sized_by_strides()),
            Shape::Row => {
                sized(self.values(indices.iter().flat_map(|index| index.placing()).map(|(_, factor)| factor)))
            }
        };
        if shape == Shape::Row && inner_factors().any(Polynomial::is_negative) {
            let offsets = self.values(indices.iter().map(|index| &index.offset));
            details.extend(quote_spanned!(span=> .rounded_down(&#source, #offsets)));
        }
        let step = constant_step(indices[0], self.nest).and_then(|step| i32::try_from(step).ok()).unwrap_or(0);
        let (step, shape) =
            (Literal::i64_unsuffixed(step.into()), Ident::new(["ELEMENT", "ROW", "LANE"][shape as usize], span));
        let (rank, count) = (self.rank(), indices.len());
        quote_spanned! {span=>
            #private::Affine::<{ #private::shape::#shape }, { #step }, #own_reads, #rank, #count>::new(
                #private::Indices::sample(&#source, #starts) #details
            )
        }
    }

    /// A closure from the loop variables to an array, with each of these values.
    pub fn values<'p>(&self, values: impl Iterator<Item = &'p Polynomial>) -> TokenStream {
        self.closure(values.map(|value| (value, Vec::new())))
    }

    /// A closure from the loop variables to an array, with each sum of an offset and some terms.
    fn closure<'p>(
        &self,
        sums: impl Iterator<Item = (&'p Polynomial, Vec<(&'p Varying, &'p Polynomial)>)>,
    ) -> TokenStream {
        let mut atoms = BTreeSet::new();
        let mut values = Vec::new();
        for (offset, terms) in sums {
            let mut sum = self.polynomial(offset, &mut atoms);
            for (varying, factor) in terms {
                let value = match varying {
                    Varying::Counter(leaf, _) => self.counter(*leaf),
                    Varying::Call(atom, _) => self.atom(*atom, &mut atoms),
                    _ => unreachable!("only loop variables and calls place a part"),
                };
                let factor = self.polynomial(factor, &mut atoms);
                sum.extend(quote!(+ (#factor) * #value));
            }
            values.push(sum);
        }
        let lets = self.evaluator.lets_for(&atoms);
        let evaluations = atoms.iter().map(|&number| {
            let (name, expr) = (local(format_args!("atom_{number}")), self.evaluator.atom(number));
            let span = generated(start_of(expr));
            let private = self.krate.private(span);
            quote_spanned!(span=> let #name = #private::term(&(#expr));)
        });
        let body = quote!(#lets #(#evaluations)* [#(#values),*]);
        let used = identifiers(body.clone());
        let pattern = self.nest.counters_pattern(&|leaf| {
            let name = counter(leaf);
            if used.iter().any(|(ident, _)| *ident == name) { quote!(#name) } else { quote!(_) }
        });
        quote_spanned!(self.span=> |#pattern| { #body })
    }

    fn counter(&self, leaf: usize) -> TokenStream {
        let span = self.nest.leaves()[leaf].1.name.as_ref().map_or(self.span, |name| generated(name.span()));
        let (private, mut name) = (self.krate.private(span), counter(leaf));
        name.set_span(span);
        quote_spanned!(span=> #private::term(&#name))
    }

    fn atom(&self, number: usize, atoms: &mut BTreeSet<usize>) -> TokenStream {
        atoms.insert(number);
        let name = local(format_args!("atom_{number}"));
        quote!(#name)
    }

    fn polynomial(&self, polynomial: &Polynomial, atoms: &mut BTreeSet<usize>) -> TokenStream {
        let constant = |value: i128| {
            let value = Literal::i64_suffixed(value as i64);
            quote!(::core::num::Wrapping(#value as isize))
        };
        let products = polynomial.0.iter().map(|(factors, &coefficient)| {
            let (coefficient, factors) = (constant(coefficient), factors.iter().map(|&atom| self.atom(atom, atoms)));
            quote!(#coefficient #(* #factors)*)
        });
        products.reduce(|sum, product| quote!(#sum + #product)).unwrap_or_else(|| constant(0))
    }
}
