//! The ways by which an iteration leaves its loop. The body returns what each needs, and the host then takes that way.

use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, error, generated, identifiers, is_compound_assignment, local, macros, peel, peel_mut};
use crate::syntax::{start_of, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt, parse_quote_spanned};

/// One way out of a loop.
pub struct Exit {
    /// The variables that the host's code takes from the body's value.
    pub variables: Vec<Ident>,
    /// What the host then does.
    pub on_host: TokenStream,
    /// Unless it is `?` or `return Err(..)`, its keyword. Only those two may leave a loop that writes.
    pub other_than_error: Option<(Span, &'static str)>,
}

/// Gathers a loop's exits.
pub struct Exits<'a> {
    pub found: Vec<Exit>,
    /// All names that the loop may declare anywhere.
    declared: HashSet<String>,
    /// It declares or imports an item, which the host's code would not see.
    has_items: bool,
    reduced: Vec<Place>,
    krate: &'a Crate,
}

impl<'a> Exits<'a> {
    pub fn new(nest: &Nest, clauses: &Clauses, krate: &'a Crate) -> Self {
        let reduced = clauses.reductions.iter().map(|(_, place)| place.clone()).collect();
        let mut this = Self { found: Vec::new(), declared: HashSet::new(), has_items: false, reduced, krate };
        for level in &nest.levels {
            this.visit_pat(&level.pattern);
            level.lets.iter().for_each(|stmt| this.visit_stmt(stmt));
        }
        this.visit_block(&nest.body);
        this
    }

    /// Whether `stmt` assigns a variable outside the loop, which it may do directly before an exit.
    pub fn assigns_outside(&self, stmt: &Stmt) -> bool {
        let is_outside = |place: Place| {
            !self.declared.contains(&place.variable_name()) && !self.reduced.iter().any(|it| it.overlaps(&place))
        };
        assignment(&mut stmt.clone()).is_some_and(|(target, _)| Place::of(target).is_some_and(is_outside))
            && !text(stmt).starts_with('#')
    }

    /// What replaces `jump` and the `assignments` before it. It is a `return`, or a `break` or `continue` that `ends_here`
    /// or goes on to something around the loop.
    pub fn jump(&mut self, mut assignments: Vec<Stmt>, mut jump: Expr, ends_here: bool) -> syn::Result<Expr> {
        let (span, mut values, mut assigned) = (start_of(&jump), Vec::new(), Vec::<Place>::new());
        let check = |value: &Expr, assigned: &[Place]| match assigned.iter().find(|it| may_use(value, it)) {
            Some(place) => error(
                value,
                format!(
                    "`{place}` gets its new value only after the loop, so this cannot use it; use that value itself"
                ),
            ),
            None => Ok(()),
        };
        for stmt in &mut assignments {
            let (target, value) = assignment(stmt).expect("it assigns");
            check(value, &assigned)?;
            assigned.extend(Place::of(target));
            self.take_values(value, &mut values)?;
        }
        let (keyword, attributes, value) = match &mut jump {
            Expr::Return(it) => ("return", std::mem::take(&mut it.attrs), it.expr.as_deref_mut()),
            Expr::Break(it) => ("break", std::mem::take(&mut it.attrs), it.expr.as_deref_mut()),
            Expr::Continue(it) => ("continue", std::mem::take(&mut it.attrs), None),
            _ => unreachable!("it is a jump"),
        };
        if let Some(attribute) = attributes.first() {
            return error(
                attribute,
                format!("a `{keyword}` that leaves a marked loop takes no attribute; put it on an `if` around it"),
            );
        }
        let is_error = keyword == "return" && assignments.is_empty() && value.as_deref().is_some_and(is_err);
        if let Some(value) = value {
            check(value, &assigned)?;
            self.take_values(value, &mut values)?;
        }
        let jump = (!ends_here).then_some(jump);
        let other_than_error = (!is_error).then_some((span, keyword));
        Ok(self.add(values, quote!(#(#assignments)* #jump), other_than_error, span))
    }

    /// What replaces `asked?`.
    pub fn question(&mut self, question: &syn::ExprTry) -> syn::Result<Expr> {
        let syn::ExprTry { attrs, expr: asked, question_token } = question;
        if let Expr::MethodCall(call) = peel(asked)
            && ["ok_or", "ok_or_else", "map_err"].iter().any(|name| call.method == name)
        {
            call.args
                .iter()
                .try_for_each(|it| refuse_allocation(if let Expr::Closure(it) = it { &it.body } else { it }))?;
        }
        let (span, output, residual) = (generated(question_token.span), local("output"), variable(0));
        let on_host = quote_spanned!(span=> match #residual #question_token {});
        let (leave, private) =
            (self.add(vec![parse_quote_spanned!(span=> #residual)], on_host, None, span), self.krate.private(span));
        Ok(parse_quote_spanned!(span=> #(#attrs)* (match #private::exits::Question::ask(#asked) {
            ::core::result::Result::Ok(#output) => #output,
            ::core::result::Result::Err(#residual) => #leave,
        })))
    }

    fn add(
        &mut self,
        values: Vec<Expr>,
        on_host: TokenStream,
        other_than_error: Option<(Span, &'static str)>,
        at: Span,
    ) -> Expr {
        let span = generated(at);
        let way = way(self.found.len(), quote_spanned!(span=> (#(#values,)*)), self.krate, span);
        self.found.push(Exit { variables: (0..values.len()).map(variable).collect(), on_host, other_than_error });
        let staged = self.krate.staged(span);
        parse_quote_spanned!(span=> return #staged::Yield(::core::option::Option::Some(#way)))
    }

    /// Moves what only the iteration can compute of `value` to `values`, and leaves the rest for the host. So the other
    /// variants of a `Result`, or of an error, may hold pointers.
    fn take_values(&self, value: &mut Expr, values: &mut Vec<Expr>) -> syn::Result<()> {
        refuse_allocation(value)?;
        let is_name = |path: &Expr| !self.has_items && macros::is_constructor(path) && !self.names_variable(path);
        let is_error = is_err(value);
        match peel_mut(value) {
            Expr::Lit(_) => {}
            Expr::MethodCall(call) if call.args.is_empty() && is_text(&call.receiver) => {}
            path @ Expr::Path(_) if is_name(path) => {}
            Expr::Call(call) if is_name(&call.func) || (!self.has_items && allocates(call)) => {
                for mut argument in &mut call.args {
                    // As under `?`, the host converts an error.
                    if is_error && is_conversion(argument) {
                        let Expr::MethodCall(conversion) = peel_mut(argument) else { unreachable!("it is a call") };
                        argument = &mut conversion.receiver;
                    }
                    self.take_values(argument, values)?;
                }
            }
            Expr::Tuple(tuple) => tuple.elems.iter_mut().try_for_each(|it| self.take_values(it, values))?,
            Expr::Struct(fields) if !self.has_items && fields.rest.is_none() => {
                for field in &mut fields.fields {
                    field.colon_token = Some(Default::default());
                    self.take_values(&mut field.expr, values)?;
                }
            }
            _ => {
                let variable = variable(values.len());
                values.push(std::mem::replace(value, parse_quote_spanned!(variable.span()=> #variable)));
            }
        }
        Ok(())
    }

    fn names_variable(&self, path: &Expr) -> bool {
        // A variant in a pattern looks like a variable.
        crate::syntax::variable(path).is_some_and(|name| name != "None" && self.declared.contains(&name.to_string()))
    }
}

/// The expression or the pattern of the way with this number.
pub fn way(number: usize, inside: TokenStream, krate: &Crate, span: Span) -> TokenStream {
    let private = krate.private(span);
    let this = quote_spanned!(span=> #private::exits::Way::This(#inside));
    (0..number).fold(this, |inner, _| quote_spanned!(span=> #private::exits::Way::Later(#inner)))
}

fn variable(number: usize) -> Ident {
    local(format_args!("left_{number}"))
}

/// The two sides of a statement that assigns.
fn assignment(stmt: &mut Stmt) -> Option<(&Expr, &mut Expr)> {
    match stmt {
        Stmt::Expr(Expr::Assign(assign), Some(_)) => Some((&assign.left, &mut assign.right)),
        Stmt::Expr(Expr::Binary(binary), Some(_)) if is_compound_assignment(&binary.op) => {
            Some((&binary.left, &mut binary.right))
        }
        _ => None,
    }
}

/// Whether `value` may read `place`, or a struct that holds it.
fn may_use(value: &Expr, place: &Place) -> bool {
    struct Uses<'a>(&'a Place, bool);
    impl Visit<'_> for Uses<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            match Place::of(expr) {
                Some(used) => self.1 |= used.overlaps(self.0),
                None => visit::visit_expr(self, expr),
            }
        }

        fn visit_macro(&mut self, call: &syn::Macro) {
            self.1 |= macros::mentions(&call.tokens, &self.0.root);
        }
    }
    let mut uses = Uses(place, false);
    uses.visit_expr(value);
    uses.1
}

fn is_err(value: &Expr) -> bool {
    let Expr::Call(call) = peel(value) else { return false };
    matches!(peel(&call.func), Expr::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "Err"))
}

fn is_conversion(value: &Expr) -> bool {
    matches!(peel(value), Expr::MethodCall(call) if call.method == "into" && call.args.is_empty())
}

/// Whether `call` only puts its argument on the heap, which the host can do as well.
fn allocates(call: &syn::ExprCall) -> bool {
    let function = text(&call.func).replace(' ', "");
    function == "Box::new" || (function == "String::from" && call.args.iter().all(is_text))
}

fn is_text(value: &Expr) -> bool {
    matches!(peel(value), Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. }))
}

/// Refuses the usual ways to make a value that cannot leave. The builder finds the others by their types.
fn refuse_allocation(value: &Expr) -> syn::Result<()> {
    let mut inner = peel(value);
    while let Expr::MethodCall(call) = inner
        && call.method == "into"
    {
        inner = peel(&call.receiver);
    }
    match inner {
        Expr::Macro(call) if macros::standard_name(&call.mac).is_some_and(|name| name == "format" || name == "vec") => {
            error(
                &call.mac.path,
                "a value that leaves a loop holds no pointers, apart from a string literal; leave with the numbers, and \
             build this from them after the loop",
            )
        }
        Expr::Block(block) => match block.block.stmts.last() {
            Some(Stmt::Expr(last, None)) => refuse_allocation(last),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

impl Visit<'_> for Exits<'_> {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.declared.insert(binding.ident.unraw().to_string());
        visit::visit_pat_ident(self, binding);
    }

    fn visit_item(&mut self, item: &syn::Item) {
        self.has_items = true;
        self.declared.extend(identifiers(item.to_token_stream()).into_iter().map(|(name, _)| name.to_string()));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if macros::standard_name(call).is_none() {
            self.declared
                .extend(macros::names_in_tokens(call.tokens.clone()).iter().map(|name| name.unraw().to_string()));
        }
    }
}
