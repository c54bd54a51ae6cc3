//! Records each access to a written array, and points it at the array's view.

use super::Alias;
use super::always_assigned::always_assigns;
use super::evaluate::Evaluator;
use super::linear::{Linear, Varying};
use super::updates::is_pure;
use super::walk::{Binding, Pass, Walker, walk};
use super::writes::writes_a_range;
use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{
    error, generated, is_compound_assignment, is_range, local, occurrences, peel, peel_mut, start_of, variable,
};
use proc_macro2::{Ident, Span};
use quote::quote_spanned;
use syn::{Expr, Pat, UnOp, parse_quote_spanned};

pub struct WrittenArray {
    pub place: Place,
    pub alias: Alias,
    /// The variable that holds its length, if the body asks for that.
    pub len: Option<Ident>,
    pub accesses: Vec<Access>,
    /// The body also uses a struct that holds it, whole.
    pub lifted: bool,
    /// A macro that could not be parsed names it.
    pub has_hidden_accesses: bool,
    /// Every iteration assigns each written index, and nothing reads the array.
    pub assigned: bool,
    /// How often the body names it where it reads no element.
    blind_uses: usize,
}

pub struct Access {
    pub kind: Kind,
    pub index: Linear,
    pub written_as: Expr,
    /// The address of its `y[..]`, which rewriting leaves in place, unless it is in a macro.
    node: Option<*const Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    /// A method is called on it, which may or may not write.
    Receiver,
    /// It is written in part, or read and written.
    Update,
    /// The whole element is on the left of `=`.
    Assign,
}

pub struct Atomic {
    pub place: Place,
    pub alias: Alias,
}

pub fn rewrite(
    nest: &mut Nest,
    clauses: &Clauses,
    written: Vec<Place>,
    runs_to_its_end: bool,
) -> syn::Result<(Vec<WrittenArray>, Vec<Atomic>, Evaluator)> {
    let named = |place: &Place| {
        let name = place.last_name();
        occurrences(&nest.body, &name)
            + nest.levels.iter().flat_map(|level| &level.lets).map(|stmt| occurrences(stmt, &name)).sum::<usize>()
    };
    let names_before: Vec<usize> = written.iter().map(named).collect();
    let mut atomics: Vec<Atomic> = Vec::new();
    for place in &clauses.atomics {
        let is_used = named(place) > 0 || place.last_name().starts_with(|first: char| first.is_ascii_digit());
        if is_used && !atomics.iter().any(|atomic| atomic.place == *place) {
            atomics.push(Atomic { place: place.clone(), alias: Alias::shadowing("atomic", atomics.len(), place) });
        }
    }
    let evaluator = Evaluator::new([&written[..], &clauses.atomics].concat());
    let arrays = written.into_iter().enumerate().map(|(number, place)| WrittenArray {
        alias: Alias::shadowing("array", number, &place),
        place,
        len: None,
        accesses: Vec::new(),
        lifted: false,
        has_hidden_accesses: false,
        assigned: false,
        blind_uses: 0,
    });

    let Accesses { mut arrays, atomics, evaluator } =
        walk(nest, Accesses { arrays: arrays.collect(), atomics, evaluator })?;
    for (array, names) in arrays.iter_mut().zip(names_before) {
        let same_index = |index: &Linear, left: &Expr| {
            array.accesses.iter().any(|access| access.node == Some(std::ptr::from_ref(left)) && access.index == *index)
        };
        let certain = |access: &Access| {
            access.kind == Kind::Assign && always_assigns(&nest.body, &|left| same_index(&access.index, left))
        };
        // The check at run time shows only that an index names one of the iteration's elements. Where it has several,
        // a call or a cast that is not what it seems, such as `(2 * i + 1).min(last)`, could leave one out.
        let is_exact = |access: &Access| {
            !evaluator.may_truncate && access.index.terms.keys().all(|term| matches!(term, Varying::Counter(..)))
        };
        let has_one_index = array.accesses.windows(2).all(|pair| pair[0].index == pair[1].index);
        // Counting tokens also sees a use in a macro that could not be parsed.
        array.assigned = runs_to_its_end
            && names == array.blind_uses
            && array.accesses.iter().all(certain)
            && (has_one_index || array.accesses.iter().all(is_exact));
    }
    Ok((arrays, atomics, evaluator))
}

struct Accesses {
    arrays: Vec<WrittenArray>,
    atomics: Vec<Atomic>,
    evaluator: Evaluator,
}

impl Walker<Accesses> {
    fn array_named(&self, expr: &Expr) -> Option<usize> {
        let place = self.scope.outer_place(expr)?;
        self.pass.arrays.iter().position(|array| array.place == place)
    }

    fn is_atomic_variable(&self, expr: &Expr) -> bool {
        let is_atomic = |place: Place| place.is_variable() && self.pass.atomics.iter().any(|it| it.place == place);
        variable(expr).and_then(|_| self.scope.outer_place(expr)).is_some_and(is_atomic)
    }

    /// Visits a place such as `y[i].field[k]`, and returns the written array that it lies in.
    fn visit_place(&mut self, place: &mut Expr, kind: Kind) -> Option<usize> {
        if self.scope.outer_place(place).is_some() {
            self.visit(place);
            return None;
        }
        let place = peel_mut(place);
        let part = if kind == Kind::Assign { Kind::Update } else { kind };
        let joined = self.join_ranges(place);
        match place {
            Expr::Index(index) => match self.array_named(&index.expr) {
                Some(array) => {
                    let linear = joined.unwrap_or_else(|| self.pass.evaluator.linear(&self.scope, &index.index));
                    self.access(array, place, kind, linear);
                    Some(array)
                }
                None => {
                    let array = self.visit_place(&mut index.expr, part);
                    self.visit(&mut index.index);
                    array
                }
            },
            Expr::Field(field) => self.visit_place(&mut field.base, part),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.visit_place(&mut unary.expr, part),
            _ => {
                self.visit(place);
                None
            }
        }
    }

    /// Turns `y[a..][..n]` into the one access `y[(a.., ..n)]`, which claims only what it keeps, and returns its form.
    fn join_ranges(&mut self, place: &mut Expr) -> Option<Linear> {
        let Expr::Index(second) = place else { return None };
        let Expr::Index(first) = peel(&second.expr) else { return None };
        self.array_named(&first.expr).filter(|_| is_range(&first.index) && is_range(&second.index))?;
        let (array, outer, inner) = (first.expr.clone(), &first.index, &second.index);
        let linear =
            self.pass.evaluator.linear(&self.scope, outer).plus(self.pass.evaluator.linear(&self.scope, inner));
        *second.index = parse_quote_spanned!(start_of(outer)=> (#outer, #inner));
        second.expr = array;
        Some(linear)
    }

    fn access(&mut self, number: usize, access: &mut Expr, kind: Kind, linear: Linear) {
        let node = (!self.in_macro).then_some(std::ptr::from_ref(access));
        let Expr::Index(syn::ExprIndex { expr: base, index, .. }) = access else { return };
        let array = &mut self.pass.arrays[number];
        array.accesses.push(Access { kind, index: linear, written_as: (**index).clone(), node });
        array.blind_uses += usize::from(kind == Kind::Assign);
        let (alias, recorded) = (array.alias.at(start_of(base)), array.accesses.len());
        **base = parse_quote_spanned!(alias.span()=> #alias);

        self.visit(index);
        if self.pass.arrays[number].accesses.len() > recorded && matches!(kind, Kind::Update | Kind::Assign) {
            // The index reads the array, which a slice allows and `IndexMut` does not.
            let (span, at) = (generated(alias.span()), local("index"));
            let element = quote_spanned!(alias.span()=> #alias[#at]);
            *access = Expr::Verbatim(quote_spanned!(span=> (*{ let #at = #index; &mut #element })));
        }
    }

    fn visit_assignees(&mut self, left: &mut Expr) {
        match peel_mut(left) {
            Expr::Tuple(tuple) => tuple.elems.iter_mut().for_each(|part| self.visit_assignees(part)),
            Expr::Array(array) => array.elems.iter_mut().for_each(|part| self.visit_assignees(part)),
            Expr::Call(call) => call.args.iter_mut().for_each(|part| self.visit_assignees(part)),
            Expr::Struct(fields) => fields.fields.iter_mut().for_each(|field| self.visit_assignees(&mut field.expr)),
            place => _ = self.visit_place(place, Kind::Assign),
        }
    }

    fn visit_compound_assignment(&mut self, expr: &mut Expr) {
        let Expr::Binary(binary) = expr else { return };
        let target = self.visit_place(&mut binary.left, Kind::Update);
        let recorded = |this: &Self| target.map(|array| this.pass.arrays[array].accesses.len());
        let before = recorded(self);
        self.visit(&mut binary.right);
        if recorded(self) != before {
            // The right side goes first, so that `p[i].position += p[i].velocity` borrows as it does on a slice.
            let (span, right) = (generated(start_of(&binary.op)), binary.right.clone());
            let value = Ident::new("__operand", start_of(&binary.op));
            let attributes = take_attributes(binary);
            *binary.right = parse_quote_spanned!(value.span()=> #value);
            *expr = Expr::Verbatim(quote_spanned!(span=> #attributes { let #value = #right; #binary; }));
        }
    }

    fn visit_method_call(&mut self, expr: &mut Expr) {
        let Expr::MethodCall(call) = expr else { return };
        let kind = if writes_a_range(call) { Kind::Update } else { Kind::Receiver };
        let may_reorder = call.attrs.is_empty() && call.args.iter().chain([&*call.receiver]).all(is_pure);
        let target = self.visit_place(&mut call.receiver, kind).filter(|_| may_reorder);
        let recorded = |this: &Self| target.map(|array| this.pass.arrays[array].accesses.len());
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for argument in &mut call.args {
            let before = recorded(self);
            self.visit(argument);
            if recorded(self) != before && !matches!(peel(argument), Expr::Reference(_) | Expr::Closure(_)) {
                let name = Ident::new(&format!("__argument_{}", names.len()), start_of(argument));
                values.push(std::mem::replace(argument, parse_quote_spanned!(name.span()=> #name)));
                names.push(name);
            }
        }
        if !names.is_empty() {
            // The arguments go first, so that `p[i].position.add(p[i].velocity)` borrows as it does on a slice.
            let span = generated(start_of(call));
            *expr = Expr::Verbatim(quote_spanned!(span=> ({ #(let #names = #values;)* #call })));
        }
    }

    /// Checks a use of an outer place other than `y[..]` and `y.len()`.
    fn visit_whole(&mut self, expr: &mut Expr, place: &Place) -> syn::Result<()> {
        if let Some(atomic) = self.pass.atomics.iter().find(|atomic| atomic.place == *place) {
            let alias = atomic.alias.at(start_of(expr));
            *expr = match place.is_variable() {
                true => parse_quote_spanned!(alias.span()=> #alias),
                false => parse_quote_spanned!(generated(alias.span())=> (*#alias)),
            };
            return Ok(());
        }
        if let Some(Atomic { place: field, .. }) = self.pass.atomics.iter().find(|it| place.contains(&it.place)) {
            let message =
                format!("the body cannot use `{place}` whole while `{field}` is in `atomic(..)`; name only its fields");
            return error(expr, message);
        }
        for array in &mut self.pass.arrays {
            if array.place.contains(place) {
                let name = &array.place;
                let message = format!(
                    "the region writes `{name}`, so its body can use it only as `{name}[index]`, `{name}[range]` or \
                     `{name}.len()`; to read all of it, read a copy"
                );
                return error(expr, message);
            }
            array.lifted |= place.contains(&array.place);
        }
        Ok(())
    }
}

/// Takes a statement's attributes, which the parser leaves on the statement or on its first operand.
fn take_attributes(binary: &mut syn::ExprBinary) -> proc_macro2::TokenStream {
    let attributes = super::updates::take_attributes(&mut binary.attrs, &mut binary.left);
    quote_spanned!(Span::call_site()=> #(#attributes)*)
}

impl Pass for Accesses {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if let Some(place) = walker.scope.outer_place(expr) {
            return walker.visit_whole(expr, &place).map(|()| true);
        }
        match expr {
            Expr::Assign(assign) => {
                walker.visit_assignees(&mut assign.left);
                walker.visit(&mut assign.right);
            }
            Expr::Binary(binary) if is_compound_assignment(&binary.op) => walker.visit_compound_assignment(expr),
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                walker.visit_place(&mut borrow.expr, Kind::Update);
            }
            // The variable that stands for an atomic is itself the reference.
            Expr::Reference(borrow) if walker.is_atomic_variable(&borrow.expr) => *expr = peel(&borrow.expr).clone(),
            Expr::RawAddr(borrow) if matches!(borrow.mutability, syn::PointerMutability::Mut(_)) => {
                walker.visit_place(&mut borrow.expr, Kind::Update);
            }
            Expr::MethodCall(call) => match walker.array_named(&call.receiver) {
                Some(number) if call.method == "len" && call.args.is_empty() => {
                    let array = &mut walker.pass.arrays[number];
                    let len = array.len.get_or_insert_with(|| Alias::new("len", number, &array.place).0);
                    let len = Alias(len.clone()).at(start_of(call));
                    array.blind_uses += 1;
                    *expr = parse_quote_spanned!(len.span()=> #len);
                }
                _ => walker.visit_method_call(expr),
            },
            Expr::Index(_) => _ = walker.visit_place(expr, Kind::Read),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn definition(walker: &mut Walker<Self>, pattern: &Pat, value: &Expr) -> Vec<(Ident, Binding)> {
        if walker.pass.arrays.is_empty() {
            return Vec::new();
        }
        walker.pass.evaluator.define(&walker.scope, pattern, value, None)
    }

    fn unparsed(walker: &mut Walker<Self>, call: &syn::Macro) {
        for array in &mut walker.pass.arrays {
            array.has_hidden_accesses |= occurrences(&call.tokens, &array.place.last_name()) > 0;
        }
    }
}
