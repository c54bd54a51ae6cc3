//! Turns each update of a reduction's place into a call on its accumulator, and refuses every other use.

use super::Alias;
use super::updates::{self, Form, Update};
use super::walk::{Pass, Walker, walk};
use crate::parse::clauses::{Clauses, Operator};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, error, generated, local, peel, start_of, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::{Expr, parse_quote_spanned};

pub struct Reduction {
    operator: Operator,
    /// The place as its first update spells it, or else as the clause does.
    place: Place,
    pub alias: Alias,
    /// The first update's form and span, if there is one.
    form: Option<(Form, Span)>,
    /// The form and span of the first update that subtracts.
    subtraction: Option<(Form, Span)>,
    is_array: bool,
    /// The variable that holds an array's length, if the body asks for that.
    len: Option<Ident>,
}

impl Reduction {
    /// The statement that takes a reduced array's length, before the sink borrows the array.
    pub fn prelude(&self) -> Option<TokenStream> {
        let place = self.place.receiver();
        self.len.as_ref().map(|len| quote_spanned!(generated(len.span())=> let #len = #place.len();))
    }

    /// The expression of the reduction's `Sink`, unless the body never updates the place.
    pub fn sink(&self, krate: &Crate) -> Option<TokenStream> {
        let (form, form_span) = self.form.as_ref()?;
        let (place, span) = (&self.place, generated(start_of(&self.place)));
        let (private, combine) = (krate.private(span), form.closure(&self.operator, false, *form_span));
        if self.is_array {
            let operator = match self.operator {
                Operator::Add if self.subtraction.is_some() => "ADD_AND_SUBTRACT",
                Operator::Add => "ADD",
                Operator::Multiply => "MULTIPLY",
                Operator::Xor => "XOR",
                _ => "IDEMPOTENT",
            };
            let (array, name, operator) = (place.receiver(), place.to_string(), Ident::new(operator, span));
            let bins = quote_spanned!(span=> #private::Bins::<_, _, _, _, { #private::operator::#operator }>);
            return Some(quote_spanned! {span=>
                #bins::new(#array.offload_write(|| #name), #combine)
            });
        }
        let seeded = matches!(self.operator, Operator::Min | Operator::Max);
        let subtract = self.subtraction.iter().map(|(form, span)| form.closure(&self.operator, true, *span));
        Some(quote_spanned! {span=>
            #private::Reduce::<_, _, #seeded>::new(&mut #place, #combine) #(.subtracting(#subtract))*
        })
    }

    fn misuse<T>(&self, tokens: &Expr, is_array: bool) -> syn::Result<T> {
        let Self { operator, place, .. } = self;
        let allowed = updates::allowed(operator, &if is_array { format!("{place}[k]") } else { place.to_string() });
        let message = format!(
            "`{place}` is in `reduction({}: ..)`, so no iteration sees its value; the body can use it only as \
             {allowed}, where `e` does not use it",
            operator.name()
        );
        error(tokens, message)
    }

    /// Notes the first update's form, and checks that later ones agree with it.
    fn record(&mut self, update: &Update, place: Place, is_array: bool) -> syn::Result<()> {
        let statement = (update.form.clone(), update.span);
        if update.operands.iter().any(|(_, subtracts)| *subtracts) {
            self.subtraction.get_or_insert(statement.clone());
        }
        let Some((first, _)) = &self.form else {
            if is_array && matches!(self.operator, Operator::Function(_)) {
                return error(
                    &place,
                    "an array takes only the built-in operators: `+`, `*`, `&`, `|`, `^`, `min` and `max`",
                );
            }
            self.alias = Alias(Ident::new(&self.alias.0.to_string(), place.root.span()));
            (self.form, self.place, self.is_array) = (Some(statement), place, is_array);
            return Ok(());
        };
        let compares = |form: &Form| matches!(form, Form::Comparison { .. });
        if compares(first) != compares(&update.form) {
            let op = self.operator.name();
            return error(
                &place,
                format!("`if` and `{op}` treat NaN differently, so update `{place}` in only one of the two ways"),
            );
        }
        match is_array == self.is_array {
            true => Ok(()),
            false => error(&place, format!("update `{place}` either whole or by element, not both ways")),
        }
    }
}

pub fn rewrite(nest: &mut Nest, clauses: &Clauses, krate: &Crate) -> syn::Result<Vec<Reduction>> {
    let mut reductions: Vec<Reduction> = Vec::new();
    for (operator, place) in &clauses.reductions {
        if !reductions.iter().any(|reduction| reduction.place == *place) {
            let (operator, alias) = (operator.clone(), Alias::new("reduction", reductions.len(), place));
            let place = place.clone();
            reductions.push(Reduction {
                operator,
                place,
                alias,
                form: None,
                subtraction: None,
                is_array: false,
                len: None,
            });
        }
    }
    if reductions.is_empty() {
        return Ok(reductions);
    }
    Ok(walk(nest, Reductions { reductions, krate })?.reductions)
}

struct Reductions<'a> {
    reductions: Vec<Reduction>,
    krate: &'a Crate,
}

fn split(target: &Expr) -> (&Expr, Option<&Expr>) {
    match peel(target) {
        Expr::Index(element) => (&element.expr, Some(&element.index)),
        whole => (whole, None),
    }
}

impl Walker<Reductions<'_>> {
    fn reduction_named(&self, expr: &Expr) -> Option<(usize, Place)> {
        let place = self.scope.outer_place(expr)?;
        Some((self.pass.reductions.iter().position(|reduction| reduction.place == place)?, place))
    }

    /// Rewrites `expr` if it is an update. The result is a syntax tree, so that later passes see into it.
    fn rewrite_update(&mut self, expr: &mut Expr) -> syn::Result<bool> {
        let Some((array, index)) = updates::target(expr).map(split) else { return Ok(false) };
        let (is_array, mut statement) = (index.is_some(), expr.clone());
        let Some((number, _)) = self.reduction_named(array) else { return Ok(false) };
        let attributes = match &mut statement {
            Expr::Assign(assign) => updates::take_attributes(&mut assign.attrs, &mut assign.left),
            Expr::Binary(binary) => updates::take_attributes(&mut binary.attrs, &mut binary.left),
            Expr::If(choice) => std::mem::take(&mut choice.attrs),
            _ => Vec::new(),
        };
        let reduction = &mut self.pass.reductions[number];
        let Some(mut update) = updates::parse(&statement, &reduction.operator) else {
            // An ordinary `if` around an update.
            return if matches!(expr, Expr::If(_)) { Ok(false) } else { reduction.misuse(expr, is_array) };
        };
        let place = Place::of(split(&update.targets[0]).0).expect("it named a reduction");
        reduction.record(&update, place, is_array)?;
        if let Form::Function(function) = &update.form
            && let Expr::Path(path) = peel(function)
            && path.path.segments.first().is_some_and(|first| self.scope.resolve(&first.ident).is_some())
        {
            let name = text(function).replace(' ', "");
            return error(function, format!("`{name}` also combines partial results, so declare it before the loop"));
        }

        let mut indices: Vec<Expr> = update.targets.iter().filter_map(|target| split(target).1.cloned()).collect();
        if indices.iter().all(updates::is_pure) {
            indices.truncate(1);
        }
        indices
            .iter_mut()
            .chain(update.operands.iter_mut().map(|(operand, _)| operand))
            .for_each(|part| self.visit(part));
        let calls = self.calls(number, &update, &indices);
        *expr = parse_quote_spanned!(generated(update.span)=> #(#attributes)* { #calls });
        Ok(true)
    }

    fn calls(&self, number: usize, update: &Update, indices: &[Expr]) -> TokenStream {
        let reduction = &self.pass.reductions[number];
        let (span, alias, at) = (update.span, reduction.alias.at(update.span), local("element"));
        // Only a std operator also takes a reference. Elsewhere the exact type helps inference, as it does in the loop.
        let value = |operand: &Expr| {
            let span = generated(start_of(operand));
            let private = self.pass.krate.private(span);
            match update.form {
                Form::Compound | Form::Binary => quote_spanned!(span=> #private::Operand::value(#operand)),
                _ => quote_spanned!(span=> #operand),
            }
        };
        let call = |operand, subtracts: bool, index: Option<TokenStream>| match (index, subtracts) {
            (None, false) => quote_spanned!(span=> #alias.update(#operand);),
            (None, true) => quote_spanned!(span=> #alias.subtract(#operand);),
            (Some(index), false) => quote_spanned!(span=> #alias.update_at(#operand, #index);),
            (Some(index), true) => {
                let subtract = update.form.closure(&reduction.operator, true, span);
                quote_spanned!(span=> #alias.subtract_at(#operand, #index, #subtract);)
            }
        };
        if let (Form::Compound, [index], [(operand, subtracts)]) = (&update.form, indices, &update.operands[..]) {
            return call(value(operand), *subtracts, Some(quote_spanned!(span=> #index)));
        }

        // The right side is evaluated first. An index with a call is evaluated as often as the loop does it.
        let first = indices.last().map(|index| quote_spanned!(generated(span)=> let #at: usize = #index;));
        let each = update.operands.iter().map(|(operand, subtracts)| {
            call(value(operand), *subtracts, first.as_ref().map(|_| quote_spanned!(span=> #at)))
        });
        let again = indices.first().filter(|_| indices.len() > 1).map(|index| {
            let message = format!(
                "the two indices of `{}` in this update differ; compute the index once, with `let`",
                reduction.place
            );
            quote_spanned!(span=> if #at != (#index,).0 { ::core::panic!(#message); })
        });
        quote_spanned!(span=> #first #(#each)* #again)
    }
}

impl Pass for Reductions<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if walker.rewrite_update(expr)? {
            return Ok(true);
        }
        if let Expr::MethodCall(call) = expr
            && call.method == "len"
            && let Some((number, place)) = walker.reduction_named(&call.receiver)
        {
            let len = walker.pass.reductions[number].len.get_or_insert_with(|| Alias::new("bins", number, &place).0);
            *expr = parse_quote_spanned!(len.span()=> #len);
            return Ok(true);
        }
        if let Expr::Index(element) = expr
            && let Some((number, _)) = walker.reduction_named(&element.expr)
        {
            return walker.pass.reductions[number].misuse(expr, true);
        }
        let Some(used) = walker.scope.outer_place(expr) else { return Ok(false) };
        match walker.pass.reductions.iter().find(|reduction| reduction.place.overlaps(&used)) {
            None => Ok(true),
            Some(reduction) if reduction.place.contains(&used) => reduction.misuse(expr, reduction.is_array),
            Some(Reduction { place, .. }) => error(
                expr,
                format!(
                    "the body cannot use `{used}` whole while it reduces into `{place}`; reduce into a local \
                     variable, and store that after the loop"
                ),
            ),
        }
    }
}
