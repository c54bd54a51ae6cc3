//! Records each access to a written array, and points it at the array's view.

use super::always_assigned::{self, Tag};
use super::evaluate::Evaluator;
use super::index::{self, Index};
use super::queries::{Queries, is_query};
use super::scope::Binding;
use super::updates::is_pure;
use super::walk::{Pass, Walker, walk};
use super::writes::{indexed_array, writes_a_range};
use super::{Alias, Number, needed, nesting, order};
use crate::parse::clauses::Clauses;
use crate::parse::header::{Nest, bindings};
use crate::syntax::place::Place;
use crate::syntax::{Crate, error, generated, is_compound_assignment, is_range, local, occurrences};
use crate::syntax::{peel, peel_mut, start_of, variable};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use std::collections::{BTreeMap, HashMap, HashSet};
use syn::ext::IdentExt;
use syn::{Expr, Pat, UnOp, parse_quote_spanned};

pub struct WrittenArray {
    pub place: Place,
    pub alias: Alias,
    /// The variable that holds its length, if the body asks for that.
    pub len: Option<Ident>,
    pub queries: Queries,
    /// How many brackets after the first hold components, and if any do, how many the first has.
    pub later_brackets: usize,
    pub first_components: usize,
    pub accesses: Vec<Access>,
    /// The body also uses a struct that holds it, whole.
    pub lifted: bool,
    /// A macro that could not be parsed names it.
    pub has_hidden_accesses: bool,
    /// Every iteration assigns each written index, and nothing reads the array.
    pub assigned: bool,
    /// Its spelling in each write inside a `move` closure or block.
    pub moved: Vec<Place>,
    /// The variable that refers to its place outside the region, if a macro may have declared its struct again.
    pub original: Option<Ident>,
    /// The error for that, unless the array turns out to be lifted.
    doubt: Option<syn::Error>,
    /// How often the body names it where it reads no element.
    blind_uses: usize,
}

pub struct Access {
    pub kind: Kind,
    pub index: Index,
    pub written_as: Expr,
    /// No cast that may truncate, and no macro that may declare a name again, casts doubt on `index`.
    pub is_exact: bool,
}

impl WrittenArray {
    /// For each access, the number of its index among the distinct ones, in the order in which they first appear.
    pub fn index_numbers(&self) -> Vec<usize> {
        let mut numbers = BTreeMap::new();
        let number = |access| {
            let (Access { index, .. }, next): (&Access, _) = (access, numbers.len());
            *numbers.entry(index).or_insert(next)
        };
        self.accesses.iter().map(number).collect()
    }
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
    may_skip_uploads: bool,
    krate: &Crate,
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
            atomics.push(Atomic {
                place: place.clone(),
                alias: Alias::shadowing("atomic", Number(nest.depth, atomics.len()), place),
            });
        }
    }
    let evaluator = Evaluator::new([&written[..], &clauses.atomics].concat());
    let is_shared = |place: &Place| clauses.sharing(place).is_some();
    let needed = needed::names(nest, &written.iter().filter(|place| !is_shared(place)).cloned().collect::<Vec<_>>())?;
    let later_brackets = nesting::later_brackets(nest, &written, clauses)?;
    let arrays = written.into_iter().enumerate().map(|(number, place)| WrittenArray {
        alias: Alias::shadowing("array", Number(nest.depth, number), &place),
        place,
        len: None,
        queries: Queries::default(),
        later_brackets: later_brackets[number],
        first_components: 1,
        accesses: Vec::new(),
        lifted: false,
        has_hidden_accesses: false,
        assigned: false,
        moved: Vec::new(),
        original: None,
        doubt: None,
        blind_uses: 0,
    });

    let pass = Accesses { arrays: arrays.collect(), atomics, evaluator, needed, tags: HashMap::new(), krate };
    let Accesses { mut arrays, atomics, evaluator, tags, .. } = walk(nest, pass)?;
    // Only a lifted array leaves its place free for the body to borrow, and so to compare.
    if let Some(doubt) = arrays.iter_mut().filter(|array| !array.lifted).find_map(|array| array.doubt.take()) {
        return Err(doubt);
    }
    // Counting tokens also sees a use in a macro that could not be parsed.
    let may_skip = |(array, names): (&WrittenArray, usize)| {
        may_skip_uploads && names == array.blind_uses && !is_shared(&array.place)
    };
    let may_skip: Vec<_> = arrays.iter().zip(names_before).map(may_skip).collect();
    always_assigned::arrays(nest, &mut arrays, &tags, &may_skip);
    Ok((arrays, atomics, evaluator))
}

struct Accesses<'a> {
    arrays: Vec<WrittenArray>,
    atomics: Vec<Atomic>,
    evaluator: Evaluator,
    /// The names on which an index may depend.
    needed: HashSet<String>,
    tags: HashMap<String, Tag>,
    krate: &'a Crate,
}

impl Walker<Accesses<'_>> {
    fn array_named(&self, expr: &Expr) -> Option<usize> {
        let place = self.scope.outer_place(expr)?;
        self.pass.arrays.iter().position(|array| array.place == place)
    }

    fn is_atomic_variable(&self, expr: &Expr) -> bool {
        let is_atomic = |place: Place| {
            place.is_variable()
                && self.scope.redeclarer(&place.root).is_none()
                && self.pass.atomics.iter().any(|it| it.place == place)
        };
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
        self.join_ranges(place);
        self.join_brackets(place);
        match place {
            Expr::Index(index) => match self.array_named(&index.expr) {
                Some(array) => {
                    let form = self.pass.evaluator.index(&self.scope, &index.index);
                    self.access(array, place, kind, form);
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

    /// Turns `y[a..][..n]` into the one access `y[(a.., ..n)]`, which claims only what it keeps.
    fn join_ranges(&mut self, place: &mut Expr) {
        if let Expr::Index(second) = place
            && let Expr::Index(first) = peel(&second.expr)
            && self.array_named(&first.expr).is_some()
            && is_range(&first.index)
            && is_range(&second.index)
        {
            let (array, outer, inner) = (first.expr.clone(), &first.index, &second.index);
            *second.index = parse_quote_spanned!(start_of(outer)=> (#outer, #inner));
            second.expr = array;
        }
    }

    /// Turns `y[j][i]` into one access, where the later brackets hold components.
    fn join_brackets(&mut self, place: &mut Expr) {
        let (base, indices) = index::brackets(place);
        let Some(number) = self.array_named(base) else { return };
        let array = &self.pass.arrays[number];
        let (name, needed) = (&array.place, array.later_brackets + 1);
        if needed == 1 || indices.len() > needed {
            return;
        }
        if indices.len() < needed || indices.iter().any(|index| is_range(index)) {
            let message = format!(
                "iterations own parts of the elements of `{name}`, so each use of it needs {needed} brackets, and no range"
            );
            return self.fail(syn::Error::new_spanned(place, message));
        }
        let (base, joined) = (base.clone(), index::joined(place, self.pass.krate));
        self.pass.arrays[number].first_components = index::spelt_components(indices[0]);
        if let (Expr::Index(element), Some(joined)) = (place, joined) {
            (*element.expr, *element.index) = (base, joined);
        }
    }

    fn access(&mut self, number: usize, access: &mut Expr, kind: Kind, form: Index) {
        let Expr::Index(syn::ExprIndex { expr: base, index, .. }) = access else { return };
        let check = self.confirm_unshadowed(number, base);
        let is_exact = !self.pass.evaluator.may_truncate && !self.scope.hides_names;
        let array = &mut self.pass.arrays[number];
        array.accesses.push(Access { kind, index: form, written_as: (**index).clone(), is_exact });
        let writes = matches!(kind, Kind::Update | Kind::Assign);
        array.moved.extend(Place::of(base).filter(|_| writes && self.in_move));
        let (mut alias, recorded) = (array.alias.at(start_of(base)), array.accesses.len());

        self.visit(index);
        if let Some(check) = check {
            **index = parse_quote_spanned!(generated(start_of(index))=> { #check #index });
        }
        let array = &mut self.pass.arrays[number];
        if array.accesses.len() > recorded && writes {
            // The index reads the array, which a slice allows and `IndexMut` does not.
            let (span, at) = (generated(alias.span()), local("index"));
            let element = quote_spanned!(alias.span()=> #alias[#at]);
            *access = parse_quote_spanned!(span=> (*{ let #at = #index; &mut #element }));
            return;
        }
        // A macro may do anything with what looks like an assignment among its arguments.
        if kind == Kind::Assign && !self.in_macro && !self.in_move && !self.between_loops {
            array.blind_uses += 1;
            alias = Ident::new(&format!("__tag_{}", self.pass.tags.len()), alias.span());
            self.pass.tags.insert(alias.to_string(), Tag { array: number, access: recorded - 1 });
        }
        **base = parse_quote_spanned!(alias.span()=> #alias);
    }

    /// A variable's alias has the variable's own name, so a macro can shadow it. Any other alias would ignore that.
    fn check_unshadowed(&self, used: &Expr) -> syn::Result<()> {
        let place = Place::of(used).filter(|place| !place.is_variable() || variable(used).is_none());
        place.map_or(Ok(()), |place| self.scope.check_unshadowed(&place))
    }

    /// The statement that panics unless `used` is the array, where a macro may have made it another.
    fn confirm_unshadowed(&mut self, number: usize, used: &Expr) -> Option<TokenStream> {
        let doubt = self.check_unshadowed(used).err()?;
        let array = &mut self.pass.arrays[number];
        array.doubt.get_or_insert(doubt);
        let original =
            array.original.get_or_insert_with(|| local(format_args!("original_{}", Number(self.depth, number))));
        let (span, name) = (start_of(used), array.place.to_string());
        let confirm = self.pass.krate.confirm(span);
        Some(quote_spanned!(span=> #confirm::confirm_unshadowed(#original, &#used, #name);))
    }

    /// Lends a `move` closure or block the views that it uses. It can write only those that `moved` has rustc check.
    fn visit_moving(&mut self, expr: &mut Expr) {
        let before: Vec<_> = self.pass.arrays.iter().map(|array| (array.accesses.len(), array.moved.len())).collect();
        syn::visit_mut::visit_expr_mut(self, expr);
        for (array, (accesses, writes)) in self.pass.arrays.iter().zip(before) {
            if array.accesses.len() > accesses {
                array.alias.lend_to(expr, array.moved.len() > writes);
            }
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
        let may_reorder = order::commute(&self.scope, &binary.left, &binary.right);
        let target = self.visit_place(&mut binary.left, Kind::Update).filter(|_| may_reorder);
        let recorded = |this: &Self| target.map(|array| this.pass.arrays[array].accesses.len());
        let before = recorded(self);
        self.visit(&mut binary.right);
        if recorded(self) != before {
            // The right side goes first, so that `p[i].position += p[i].velocity` borrows as it does on a slice.
            let (span, right) = (generated(start_of(&binary.op)), binary.right.clone());
            let value = Ident::new("__operand", start_of(&binary.op));
            let attributes = take_attributes(binary);
            *binary.right = parse_quote_spanned!(value.span()=> #value);
            *expr = parse_quote_spanned!(span=> #attributes { let #value = #right; #binary; });
        }
    }

    fn visit_method_call(&mut self, expr: &mut Expr) {
        let Expr::MethodCall(call) = expr else { return };
        let kind = if writes_a_range(call) { Kind::Update } else { Kind::Receiver };
        let may_reorder = indexed_array(&self.scope, &call.receiver).is_some()
            && call.attrs.is_empty()
            && call.args.iter().chain([&*call.receiver]).all(is_pure);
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
            *expr = parse_quote_spanned!(span=> ({ #(let #names = #values;)* #call }));
        }
    }

    /// Checks a use of an outer place other than `y[..]` and `y.len()`.
    fn visit_whole(&mut self, expr: &mut Expr, place: &Place) -> syn::Result<()> {
        if let Some(atomic) = self.pass.atomics.iter().find(|atomic| atomic.place == *place) {
            let alias = atomic.alias.at(start_of(expr));
            self.check_unshadowed(expr)?;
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
                    "the region writes `{name}`, so its body can use it only under an index, or to ask for its length \
                     or shape; to read all of it, read a copy"
                );
                return error(expr, message);
            }
            array.lifted |= place.contains(&array.place);
        }
        Ok(())
    }
}

/// Takes a statement's attributes, which the parser leaves on the statement or on its first operand.
fn take_attributes(binary: &mut syn::ExprBinary) -> TokenStream {
    let attributes = super::updates::take_attributes(&mut binary.attrs, &mut binary.left);
    quote_spanned!(Span::call_site()=> #(#attributes)*)
}

impl Pass for Accesses<'_> {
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
                    // Left alone, the call goes to the view or to whatever a macro has declared in its place.
                    if variable(&call.receiver).is_some_and(|name| walker.scope.redeclarer(name).is_some()) {
                        return Ok(true);
                    }
                    let check = walker.confirm_unshadowed(number, &call.receiver);
                    let array = &mut walker.pass.arrays[number];
                    let len = array.len.get_or_insert_with(|| {
                        Alias::new("len", Number(walker.depth, number), &array.place).at(call.method.span())
                    });
                    let len = Alias(len.clone()).at(start_of(call));
                    array.blind_uses += 1;
                    *expr = match check {
                        Some(check) => parse_quote_spanned!(generated(len.span())=> ({ #check #len })),
                        None => parse_quote_spanned!(len.span()=> #len),
                    };
                }
                Some(number) if is_query(call) => {
                    walker.scope.check_unshadowed(&Place::of(&call.receiver).expect("it named an array"))?;
                    let array = &mut walker.pass.arrays[number];
                    array.blind_uses += 1;
                    *expr = array.queries.answer(call, "array", Number(walker.depth, number), &array.place);
                }
                _ => walker.visit_method_call(expr),
            },
            Expr::Closure(syn::ExprClosure { capture: Some(_), .. })
            | Expr::Async(syn::ExprAsync { capture: Some(_), .. }) => walker.visit_moving(expr),
            Expr::Index(_) => _ = walker.visit_place(expr, Kind::Read),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn definition(walker: &mut Walker<Self>, pattern: &Pat, value: &Expr) -> Vec<(Ident, Binding)> {
        if !bindings(pattern).iter().any(|name| walker.pass.needed.contains(&name.unraw().to_string())) {
            return Vec::new();
        }
        walker.pass.evaluator.define(&walker.scope, pattern, value, None)
    }

    fn plain_loop(walker: &mut Walker<Self>, pattern: &Pat, start: &Expr) -> Vec<(Ident, Binding)> {
        let names = bindings(pattern).into_iter().filter(|name| walker.pass.needed.contains(&name.unraw().to_string()));
        names.map(|name| (name, walker.pass.evaluator.define_stepping(&walker.scope, start))).collect()
    }

    fn unparsed(walker: &mut Walker<Self>, call: &syn::Macro) {
        for array in &mut walker.pass.arrays {
            array.has_hidden_accesses |= occurrences(&call.tokens, &array.place.last_name()) > 0;
        }
    }
}
