//! Recognises the statements that update a reduction's place.

use crate::parse::clauses::Operator;
use crate::syntax::{is_compound_assignment, peel, same_expression, start_of, text, variable};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, Stmt};

/// How a statement combines the place with a value. Partial results are combined in the same way.
#[derive(Clone)]
pub enum Form {
    /// `p op= e`.
    Compound,
    /// `p = p op e`.
    Binary,
    /// `p = p.min(e)`.
    Method(syn::Ident),
    /// `p = f(p, e)`.
    Function(Box<Expr>),
    /// `if e < p { p = e; }`, or with `<=`.
    Comparison { or_equal: bool },
}

pub struct Update {
    pub form: Form,
    /// `p` or `p[k]`, each time that the statement names it.
    pub targets: Vec<Expr>,
    /// Each `e`, with whether it is subtracted.
    pub operands: Vec<(Expr, bool)>,
    /// How many of the operands the statement evaluates before it reads the place: 1 in `p = e + p`, or else 0.
    pub before_read: usize,
    pub span: Span,
}

impl Form {
    /// Whether both call the same thing. An operator is taken to agree with its `op=`, as Rust's own types' do.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            // Only a lone name can be a variable, whose hygiene counts.
            (Self::Function(a), Self::Function(b)) if variable(a).is_some() => same_expression(a, b),
            (Self::Function(a), Self::Function(b)) => text(a) == text(b),
            (Self::Function(_), _) | (_, Self::Function(_)) => false,
            _ => true,
        }
    }

    /// Whether it may be the `min` or `max` of the place's type, or the standard library's, going by its spelling.
    pub fn may_be_standard(&self) -> bool {
        let Self::Function(function) = self else { return true };
        let Expr::Path(path) = peel(function) else { return false };
        let is_number = |name: &str| {
            name.strip_prefix(['f', 'i', 'u']).is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
        };
        let owner = path.path.segments.iter().nth_back(1).map(|segment| segment.ident.to_string());
        owner.is_none_or(|owner| owner == "cmp" || is_number(&owner) || owner.starts_with(char::is_uppercase))
    }

    /// A closure that updates its first argument with its second, and panics at the user's line.
    pub fn closure(&self, operator: &Operator, subtracts: bool, span: Span) -> TokenStream {
        let statement = self.statement(operator, subtracts, span, span);
        quote_spanned!(span=> |__partial, __value| { #statement })
    }

    /// The operator that tells whether a value replaces that of a [`Self::Comparison`]'s place.
    pub fn test(&self, operator: &Operator, span: Span) -> TokenStream {
        let direction = if matches!(operator, Operator::Min) { "<" } else { ">" };
        let or_equal = if matches!(self, Self::Comparison { or_equal: true }) { "=" } else { "" };
        punctuation(&format!("{direction}{or_equal}"), span)
    }

    /// The statement that updates `*__partial` with `__value`, two variables with the hygiene of `parameters`.
    pub fn statement(&self, operator: &Operator, subtracts: bool, span: Span, parameters: Span) -> TokenStream {
        let span = parameters.located_at(span);
        let symbol = if subtracts { "-".into() } else { operator.name() };
        match self {
            Self::Compound => {
                let op = punctuation(&format!("{symbol}="), span);
                quote_spanned!(span=> *__partial #op __value;)
            }
            Self::Binary => {
                let op = punctuation(&symbol, span);
                quote_spanned!(span=> *__partial = *__partial #op __value;)
            }
            Self::Method(name) => quote_spanned!(span=> *__partial = (*__partial).#name(__value);),
            Self::Function(function) => quote_spanned!(span=> *__partial = #function(*__partial, __value);),
            Self::Comparison { .. } => {
                let op = self.test(operator, span);
                quote_spanned!(span=> if __value #op *__partial { *__partial = __value; })
            }
        }
    }
}

fn punctuation(symbol: &str, span: Span) -> TokenStream {
    let tokens: TokenStream = symbol.parse().expect("an operator");
    let respan = |mut token: proc_macro2::TokenTree| {
        token.set_span(span);
        token
    };
    tokens.into_iter().map(respan).collect()
}

/// The place that `statement` would update, were it an update.
pub fn target(statement: &Expr) -> Option<&Expr> {
    match statement {
        Expr::Assign(assign) => Some(&assign.left),
        Expr::Binary(binary) if is_compound_assignment(&binary.op) => Some(&binary.left),
        Expr::If(choice) => sole_assignment(choice).map(|assign| &*assign.left),
        _ => None,
    }
}

fn sole_assignment(choice: &syn::ExprIf) -> Option<&syn::ExprAssign> {
    match (&choice.then_branch.stmts[..], &choice.else_branch) {
        ([Stmt::Expr(Expr::Assign(assign), _)], None) if !text(assign).starts_with('#') => Some(assign),
        _ => None,
    }
}

/// Takes a statement's attributes, which the parser leaves on the statement or on its first operand.
pub fn take_attributes(own: &mut Vec<Attribute>, first: &mut Expr) -> Vec<Attribute> {
    let inner = match first {
        Expr::Path(syn::ExprPath { attrs, .. })
        | Expr::Field(syn::ExprField { attrs, .. })
        | Expr::Index(syn::ExprIndex { attrs, .. })
        | Expr::Unary(syn::ExprUnary { attrs, .. })
        | Expr::Paren(syn::ExprParen { attrs, .. }) => std::mem::take(attrs),
        _ => Vec::new(),
    };
    std::mem::take(own).into_iter().chain(inner).collect()
}

/// The attributes of what may be an update, and the rest of it.
pub fn without_attributes(statement: &Expr) -> (Vec<Attribute>, Expr) {
    let mut statement = statement.clone();
    let attributes = match &mut statement {
        Expr::Assign(assign) => take_attributes(&mut assign.attrs, &mut assign.left),
        Expr::Binary(binary) => take_attributes(&mut binary.attrs, &mut binary.left),
        Expr::If(choice) => std::mem::take(&mut choice.attrs),
        _ => Vec::new(),
    };
    (attributes, statement)
}

/// Reads `statement`, which has no attributes, as an update under `operator`.
pub fn parse(statement: &Expr, operator: &Operator) -> Option<Update> {
    let left = target(statement)?;
    let is_place = |expr: &Expr| same_expression(expr, left);
    let Parsed { form, read, operands, before_read } = match statement {
        Expr::Binary(binary) => {
            let subtracts = sign(operator, text(&binary.op).strip_suffix('=')?)?;
            Parsed::new(Form::Compound, None).with(&binary.right, subtracts)
        }
        Expr::Assign(assign) => parse_value(peel(&assign.right), operator, &is_place)?,
        Expr::If(choice) => parse_comparison(choice, operator, &is_place)?,
        _ => return None,
    };
    let targets = [left.clone()].into_iter().chain(read).collect();
    Some(Update { form, targets, operands, before_read, span: start_of(left) })
}

/// An [`Update`], apart from the place on its left.
struct Parsed {
    form: Form,
    /// The place as the right side names it, if it does.
    read: Option<Expr>,
    operands: Vec<(Expr, bool)>,
    before_read: usize,
}

impl Parsed {
    fn new(form: Form, read: Option<&Expr>) -> Self {
        Self { form, read: read.cloned(), operands: Vec::new(), before_read: 0 }
    }

    fn with(mut self, operand: &Expr, subtracts: bool) -> Self {
        self.operands.push((operand.clone(), subtracts));
        self
    }
}

/// Whether `symbol` subtracts, if it is allowed under `operator`.
fn sign(operator: &Operator, symbol: &str) -> Option<bool> {
    match operator {
        Operator::Add if symbol == "-" => Some(true),
        _ => (operator.name() == symbol).then_some(false),
    }
}

/// Reads the right side of `p = ..`.
fn parse_value(value: &Expr, operator: &Operator, is_place: &dyn Fn(&Expr) -> bool) -> Option<Parsed> {
    let either_order = |form, a: &Expr, b: &Expr| match is_place(a) {
        true => Some(Parsed::new(form, Some(a)).with(b, false)),
        false => is_place(b).then(|| Parsed { before_read: 1, ..Parsed::new(form, Some(b)).with(a, false) }),
    };
    let is_extremum = matches!(operator, Operator::Min | Operator::Max);
    let is_absorbing = || matches!((operator, &*text(value)), (Operator::Or, "true") | (Operator::And, "false"));
    match (value, operator) {
        (Expr::Lit(_), _) if is_absorbing() => Some(Parsed::new(Form::Compound, None).with(value, false)),
        (Expr::Binary(binary), _) => {
            let subtracts = sign(operator, &text(&binary.op))?;
            // `p + a - b` is `(p + a) - b`.
            let chain =
                || parse_value(peel(&binary.left), operator, is_place).filter(|left| matches!(left.form, Form::Binary));
            match is_place(&binary.left).then(|| Parsed::new(Form::Binary, Some(&binary.left))).or_else(chain) {
                Some(left) => Some(left.with(&binary.right, subtracts)),
                None if subtracts => None,
                None => either_order(Form::Binary, &binary.left, &binary.right),
            }
        }
        (Expr::MethodCall(call), _) if is_extremum && call.method == operator.name() && call.args.len() == 1 => {
            // `p.min(a).min(b)` is two updates.
            match parse_value(peel(&call.receiver), operator, is_place) {
                Some(inner @ Parsed { form: Form::Method(_), .. }) => Some(inner.with(&call.args[0], false)),
                _ => either_order(Form::Method(call.method.clone()), &call.receiver, &call.args[0]),
            }
        }
        (Expr::Call(call), _) if call.args.len() == 2 => {
            let Expr::Path(function) = peel(&call.func) else { return None };
            let named = match operator {
                Operator::Function(path) => text(path) == text(function),
                _ => is_extremum && function.path.segments.last()?.ident == operator.name(),
            };
            either_order(Form::Function(call.func.clone()), &call.args[0], &call.args[1]).filter(|_| named)
        }
        _ => None,
    }
}

/// Reads `if e < p { p = e; }` and its mirror images.
fn parse_comparison(choice: &syn::ExprIf, operator: &Operator, is_place: &dyn Fn(&Expr) -> bool) -> Option<Parsed> {
    let (Expr::Binary(test), assign) = (peel(&choice.cond), sole_assignment(choice)?) else { return None };
    let (smaller, larger, or_equal) = match test.op {
        BinOp::Lt(_) | BinOp::Le(_) => (&*test.left, &*test.right, matches!(test.op, BinOp::Le(_))),
        BinOp::Gt(_) | BinOp::Ge(_) => (&*test.right, &*test.left, matches!(test.op, BinOp::Ge(_))),
        _ => return None,
    };
    let (operand, place) = match operator {
        Operator::Min => (smaller, larger),
        Operator::Max => (larger, smaller),
        _ => return None,
    };
    // The loop evaluates the operand and the index twice, and the region once.
    let repeatable = is_pure(operand) && is_pure(place) && same_expression(operand, &assign.right);
    (is_place(place) && repeatable).then(|| Parsed::new(Form::Comparison { or_equal }, None).with(&assign.right, false))
}

/// Whether `expr` has no call, macro or assignment, and so gives the same value twice.
pub fn is_pure(expr: &Expr) -> bool {
    struct Effects(bool);
    impl Visit<'_> for Effects {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= matches!(expr, Expr::Call(_) | Expr::MethodCall(_) | Expr::Verbatim(_)) || target(expr).is_some();
            visit::visit_expr(self, expr);
        }

        fn visit_macro(&mut self, _: &syn::Macro) {
            self.0 = true;
        }
    }
    let mut effects = Effects(false);
    effects.visit_expr(expr);
    !effects.0
}

/// The statements that `operator` allows for the place `p`, for an error message.
pub fn allowed(operator: &Operator, p: &str) -> String {
    let op = operator.name();
    match operator {
        Operator::Add => format!("`{p} += e`, `{p} -= e` or `{p} = {p} + e`"),
        Operator::Or => format!("`{p} |= e`, `{p} = {p} | e` or `{p} = true`"),
        Operator::And => format!("`{p} &= e`, `{p} = {p} & e` or `{p} = false`"),
        Operator::Multiply | Operator::Xor => format!("`{p} {op}= e` or `{p} = {p} {op} e`"),
        Operator::Min | Operator::Max => {
            let than = if matches!(operator, Operator::Min) { '<' } else { '>' };
            format!("`{p} = {p}.{op}(e)`, `{p} = {op}({p}, e)`, or `if e {than} {p} {{ {p} = e; }}` with no call in it")
        }
        Operator::Function(_) => format!("`{p} = {op}({p}, e)`"),
    }
}
