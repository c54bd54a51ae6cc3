//! Turns each update of a reduction's place into a call on its accumulator, and refuses every other use.

use super::index;
use super::queries::{Queries, is_query};
use super::running::Running;
use super::updates::{self, Form, Update};
use super::walk::{Pass, Walker, walk};
use super::{Alias, Number};
use crate::parse::clauses::{Clauses, Operator};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, error, generated, local, peel, same_expression, start_of, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, parse_quote_spanned};

pub struct Reduction {
    pub(super) operator: Operator,
    /// The place as its first update spells it, or else as the clause does.
    pub place: Place,
    pub alias: Alias,
    /// Each different way in which the body combines a value with the place, and the first update that has it.
    forms: Vec<(Form, Span)>,
    /// The form and span of the first update that subtracts.
    subtraction: Option<(Form, Span)>,
    is_array: bool,
    /// How many components its first update has in the first bracket, and how many brackets follow.
    brackets: (usize, usize),
    queries: Queries,
    /// The variable that holds an array's length, if the body asks for that.
    pub len: Option<Ident>,
    /// The variables that hold the body's functions as they are named before the loop, with those names.
    functions: Vec<(Ident, Expr)>,
    /// How many updates have been rewritten.
    updates: usize,
    /// Its spelling in each update inside a `move` closure or block.
    pub moved: Vec<Place>,
}

impl Reduction {
    fn new(operator: Operator, place: Place, number: Number) -> Self {
        let (alias, forms, functions) = (Alias::new("reduction", number, &place), Vec::new(), Vec::new());
        Self {
            operator,
            place,
            alias,
            forms,
            subtraction: None,
            is_array: false,
            brackets: (1, 0),
            queries: Queries::default(),
            len: None,
            functions,
            updates: 0,
            moved: Vec::new(),
        }
    }

    pub fn is_array(&self) -> bool {
        self.is_array
    }

    pub fn is_updated(&self) -> bool {
        !self.forms.is_empty()
    }

    /// The statements that take what the body needs of the place, before the sink borrows it.
    pub fn prelude(&self, krate: &Crate) -> TokenStream {
        let place = self.place.receiver();
        let len = self.len.iter().map(|len| {
            let span = generated(len.span());
            let confirm = krate.confirm(span);
            let is_whole = !self.is_array && self.is_updated();
            let check = is_whole.then(|| quote_spanned!(span=> #confirm::expect_fixed_length(&#place);));
            quote_spanned!(span=> #check let #len = #place.len();)
        });
        let functions = self.functions.iter().map(|(variable, function)| quote!(let #variable = &#function;));
        let (span, private) = (Span::mixed_site(), krate.private(Span::mixed_site()));
        let import = self.is_array.then(|| quote_spanned!(span=> use #private::OtherElements as _;));
        len.chain(functions).chain(import).chain([self.queries.ask(&self.place, krate)]).collect()
    }

    /// The closure that combines two values. Where the updates call different functions, it checks that all agree.
    fn combine(&self, krate: &Crate) -> Option<TokenStream> {
        let ((first, span), others) = self.forms.split_first()?;
        if others.is_empty() {
            return Some(first.closure(&self.operator, false, *span));
        }
        let (name, confirm) = (self.place.to_string(), krate.confirm(*span));
        let others = others.iter().map(|(form, at)| {
            let statement = form.statement(&self.operator, false, *at, *span);
            quote_spanned! {span.located_at(*at)=>
                *__partial = __old;
                #statement
                #confirm::confirm_same_result(__first, *__partial, #name);
            }
        });
        let first = first.statement(&self.operator, false, *span, *span);
        Some(quote_spanned! {*span=> |__partial, __value| {
            let __old = *__partial;
            #first
            let __first = *__partial;
            #(#others)*
        }})
    }

    pub fn has_own_operator(&self) -> bool {
        matches!(self.operator, Operator::Function(_))
    }

    /// The expression of the reduction's `Sink`, unless the body never updates the place.
    pub fn sink(&self, krate: &Crate) -> Option<TokenStream> {
        let (place, span) = (&self.place, generated(start_of(&self.place)));
        let (private, combine) = (krate.private(span), self.combine(krate)?);
        let seeded = matches!(self.operator, Operator::Min | Operator::Max);
        let mut subtract = self.subtraction.iter().map(|(form, span)| form.closure(&self.operator, true, *span));
        if self.is_array {
            let operator = match self.operator {
                Operator::Add if self.subtraction.is_some() => "ADD_AND_SUBTRACT",
                Operator::Add => "ADD",
                Operator::Multiply => "MULTIPLY",
                Operator::Xor => "XOR",
                Operator::And | Operator::Or | Operator::Min | Operator::Max => "IDEMPOTENT",
                Operator::Function(_) => "FUNCTION",
            };
            let (array, name, operator) = (place.receiver(), place.to_string(), Ident::new(operator, span));
            let array = quote_spanned!(span=> #array.offload_write(|| #name));
            let array = index::with_axes(array, self.brackets, !self.queries.is_empty(), krate, span);
            let sink = quote_spanned!(span=> #array.reduced_by::<{ #private::operator::#operator }, _>(#combine));
            let subtract = subtract.next().unwrap_or_else(|| quote_spanned!(span=> |_, _| {}));
            let method = quote_spanned!(span=> offload_for_elements::<#seeded, _>);
            // An inherent method keeps the sink for primitive numbers, which a function cannot use.
            let sink = match self.operator {
                Operator::Function(_) => quote_spanned!(span=> #private::OtherElements::#method(#sink, #subtract)),
                _ => quote_spanned!(span=> #sink.#method(#subtract)),
            };
            // rustc would blame the attribute for the type of an expression that is not the user's.
            return Some(quote_spanned!(start_of(place)=> ::core::convert::identity(#sink)));
        }
        Some(quote_spanned! {span=>
            #private::Reduce::<_, _, #seeded>::new(&mut #place, #combine) #(.subtracting(#subtract))*
        })
    }

    fn misuse<T>(&self, tokens: &impl quote::ToTokens, is_array: bool) -> syn::Result<T> {
        let Self { operator, place, .. } = self;
        let allowed = updates::allowed(operator, &if is_array { format!("{place}[k]") } else { place.to_string() });
        // A single value may be read, and is then a running value.
        let verb = if is_array { "use" } else { "change" };
        let message = format!(
            "`{place}` is in `reduction({}: ..)`, so the body can {verb} it only as \
             {allowed}, where `e` does not use it",
            operator.name()
        );
        error(tokens, message)
    }

    /// Notes an update's form, and checks that it can stand beside the earlier ones.
    fn record(&mut self, update: &Update, place: Place, is_array: bool) -> syn::Result<()> {
        let statement = (update.form.clone(), update.span);
        self.updates += 1;
        if update.operands.iter().any(|(_, subtracts)| *subtracts) {
            self.subtraction.get_or_insert(statement.clone());
        }
        let Some((first, _)) = self.forms.first() else {
            self.alias = Alias(Ident::new(&self.alias.0.to_string(), place.root.span()));
            (self.forms, self.place, self.is_array) = (vec![statement], place, is_array);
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
        if is_array != self.is_array {
            return error(&place, format!("update `{place}` either whole or by element, not both ways"));
        }
        if !self.forms.iter().any(|(form, _)| form.agrees_with(&update.form)) {
            self.forms.push(statement);
            if !self.forms.iter().all(|(form, _)| form.may_be_standard()) {
                let message = format!(
                    "an earlier update of `{place}` calls another `{}`, and partial results are combined with only \
                     one; use the same in all",
                    self.operator.name()
                );
                return error(&place, message);
            }
        }
        Ok(())
    }

    /// The variable that holds what `function` means before the loop.
    fn outer_function(&mut self, function: &Expr) -> Ident {
        if let Some((variable, _)) = self.functions.iter().find(|(_, known)| same_expression(known, function)) {
            return variable.clone();
        }
        let variable = local(format_args!("function_{}{}", self.functions.len(), self.alias.0));
        self.functions.push((variable.clone(), function.clone()));
        variable
    }
}

/// The `running` values are in the clauses too, and are left out.
pub fn rewrite(nest: &mut Nest, clauses: &Clauses, running: &[Running], krate: &Crate) -> syn::Result<Vec<Reduction>> {
    let mut reductions: Vec<Reduction> = Vec::new();
    for (operator, place) in &clauses.reductions {
        if !reductions.iter().map(|it| &it.place).chain(running.iter().map(|it| &it.place)).any(|it| it == place) {
            reductions.push(Reduction::new(operator.clone(), place.clone(), Number(nest.depth, reductions.len())));
        }
    }
    if reductions.is_empty() {
        return Ok(reductions);
    }
    let reductions = walk(nest, Reductions { reductions, krate })?.reductions;
    // Only an array's shape stays the same while the region updates it.
    match reductions.iter().find(|it| it.is_updated() && !it.is_array && !it.queries.is_empty()) {
        Some(whole) => whole.misuse(&whole.place, false),
        None => Ok(reductions),
    }
}

struct Reductions<'a> {
    reductions: Vec<Reduction>,
    krate: &'a Crate,
}

impl Walker<Reductions<'_>> {
    fn reduction_named(&self, expr: &Expr) -> Option<(usize, Place)> {
        let place = self.scope.outer_place(expr)?;
        Some((self.pass.reductions.iter().position(|reduction| reduction.place == place)?, place))
    }

    /// Rewrites `expr` if it is an update. The result is a syntax tree, so that later passes see into it.
    fn rewrite_update(&mut self, expr: &mut Expr) -> syn::Result<bool> {
        let Some((array, indices)) = updates::target(expr).map(index::brackets) else { return Ok(false) };
        let Some((number, _)) = self.reduction_named(array) else { return Ok(false) };
        let (is_array, (attributes, statement)) = (!indices.is_empty(), updates::without_attributes(expr));
        let brackets = indices.first().map(|first| (index::spelt_components(first), indices.len() - 1));
        let reduction = &mut self.pass.reductions[number];
        let Some(mut update) = updates::parse(&statement, &reduction.operator) else {
            // An ordinary `if` around an update.
            return if matches!(expr, Expr::If(_)) { Ok(false) } else { reduction.misuse(expr, is_array) };
        };
        let place = Place::of(index::brackets(&update.targets[0]).0).expect("it named a reduction");
        reduction.brackets = brackets.filter(|_| !reduction.is_updated()).unwrap_or(reduction.brackets);
        reduction.record(&update, place.clone(), is_array)?;
        reduction.moved.extend(self.in_move.then(|| place.clone()));
        let updates = reduction.updates;
        self.check_may_change(&place)?;
        self.scope.check_unshadowed(&place)?;
        if let Form::Function(function) = &update.form
            && let Expr::Path(path) = peel(function)
            && path.path.segments.first().is_some_and(|first| self.scope.declares(&first.ident))
        {
            let name = text(function).replace(' ', "");
            return error(function, format!("`{name}` also combines partial results, so declare it before the loop"));
        }

        let mut indices: Vec<Expr> =
            update.targets.iter().filter_map(|it| index::joined(it, self.pass.krate)).collect();
        if update.targets.iter().chain(update.operands.iter().map(|(operand, _)| operand)).all(updates::is_pure) {
            indices.truncate(1);
        }
        indices
            .iter_mut()
            .chain(update.operands.iter_mut().map(|(operand, _)| operand))
            .for_each(|part| self.visit(part));
        // `p = p + e` would overwrite what an update inside `e` did.
        let reduction = &self.pass.reductions[number];
        if reduction.updates > updates && update.targets.len() > 1 {
            return reduction.misuse(expr, is_array);
        }
        let calls = self.calls(number, &update, &indices);
        *expr = parse_quote_spanned!(generated(update.span)=> #(#attributes)* { #calls });
        Ok(true)
    }

    /// Lends a `move` closure or block the accumulators that it updates.
    fn visit_moving(&mut self, expr: &mut Expr) {
        let before: Vec<_> = self.pass.reductions.iter().map(|reduction| reduction.updates).collect();
        syn::visit_mut::visit_expr_mut(self, expr);
        for (reduction, updates) in self.pass.reductions.iter().zip(before) {
            if reduction.updates > updates {
                reduction.alias.lend_to(expr, true);
            }
        }
    }

    /// The statements that replace `update`. `indices` has the one on the left, and then the one that is read.
    fn calls(&mut self, number: usize, update: &Update, indices: &[Expr]) -> TokenStream {
        let functions = match &update.form {
            Form::Function(inside) if self.scope.hides_names => {
                Some((self.pass.reductions[number].outer_function(inside), inside))
            }
            _ => None,
        };
        let reduction = &self.pass.reductions[number];
        let (span, alias, at) = (update.span, reduction.alias.at(update.span), local("element"));
        // Only a std operator also takes a reference. Elsewhere the exact type helps inference, as it does in the loop.
        let value = |operand: &Expr| {
            let span = generated(start_of(operand));
            let private = self.pass.krate.private(span);
            match (&update.form, &functions) {
                (Form::Compound | Form::Binary, _) => quote_spanned!(span=> #private::Operand::value(#operand)),
                (_, Some((outside, inside))) => {
                    let span = generated(start_of(inside));
                    quote_spanned!(span=> #private::confirm::expect_same_function(#outside, &#inside, #operand))
                }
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
        match (&update.form, indices, &update.operands[..]) {
            (_, [], [(operand, subtracts)]) => return call(value(operand), *subtracts, None),
            (Form::Compound, [index], [(operand, subtracts)]) => {
                return call(value(operand), *subtracts, Some(quote_spanned!(span=> #index)));
            }
            _ => {}
        }

        // All is evaluated in the loop's order, and before the first update, since an operand may leave the iteration.
        let (mut steps, mut each) = (Vec::new(), Vec::new());
        for (k, (operand, subtracts)) in update.operands.iter().enumerate() {
            let (name, value) = (Ident::new(&format!("__operand_{k}"), generated(start_of(operand))), value(operand));
            steps.push(quote_spanned!(name.span()=> let #name = #value;));
            each.push(call(quote!(#name), *subtracts, indices.first().map(|_| quote_spanned!(span=> #at))));
        }
        if let Some(index) = indices.last() {
            steps.insert(update.before_read, quote_spanned!(generated(span)=> let #at = #index;));
        }
        let again = indices.first().filter(|_| indices.len() > 1).map(|index| {
            let message = format!(
                "the two indices of `{}` in this update differ; compute the index once, with `let`",
                reduction.place
            );
            quote_spanned!(span=> if #at != (#index,).0 { ::core::panic!(#message); })
        });
        quote_spanned!(span=> #(#steps)* #again #(#each)*)
    }
}

impl Pass for Reductions<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        if walker.rewrite_update(expr)? {
            return Ok(true);
        }
        if let Expr::Closure(syn::ExprClosure { capture: Some(_), .. })
        | Expr::Async(syn::ExprAsync { capture: Some(_), .. }) = expr
        {
            walker.visit_moving(expr);
            return Ok(true);
        }
        if let Expr::MethodCall(call) = expr
            && call.method == "len"
            && call.args.is_empty()
            && let Some((number, place)) = walker.reduction_named(&call.receiver)
        {
            walker.scope.check_unshadowed(&place)?;
            let new = || Alias::new("bins", Number(walker.depth, number), &place).0;
            let len = walker.pass.reductions[number].len.get_or_insert_with(new);
            *expr = parse_quote_spanned!(len.span()=> #len);
            return Ok(true);
        }
        if let Expr::MethodCall(call) = expr
            && is_query(call)
            && let Some((number, place)) = walker.reduction_named(&call.receiver)
        {
            walker.scope.check_unshadowed(&place)?;
            *expr = walker.pass.reductions[number].queries.answer(call, "bins", Number(walker.depth, number), &place);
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
