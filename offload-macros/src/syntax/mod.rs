//! Small helpers over tokens and expressions.

pub mod macros;
pub mod markers;
pub mod place;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, ExprParen, Path};

/// Where the `offload` crate is.
#[derive(Clone, Default)]
pub struct Crate(pub Option<Path>);

impl Crate {
    pub fn path(&self, span: Span) -> TokenStream {
        self.0.as_ref().map_or_else(|| quote_spanned!(span=> ::offload), ToTokens::to_token_stream)
    }

    pub fn private(&self, span: Span) -> TokenStream {
        let path = self.path(span);
        quote_spanned!(span=> #path::__private)
    }

    /// The runtime's module for bodies that give a value, scan or push.
    pub fn staged(&self, span: Span) -> TokenStream {
        let private = self.private(span);
        quote_spanned!(span=> #private::staged)
    }

    /// The runtime's module that confirms the macro's guesses.
    pub fn confirm(&self, span: Span) -> TokenStream {
        let private = self.private(span);
        quote_spanned!(span=> #private::confirm)
    }
}

/// The span for our own tokens: errors point at the user's, while lints and the user's names pass them by.
///
/// A call that can panic takes the user's span itself, since `#[track_caller]` would name the attribute's line.
pub fn generated(at: Span) -> Span {
    Span::mixed_site().located_at(at)
}

/// A variable of the expansion's own.
pub fn local(name: impl std::fmt::Display) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// The span of the first token.
pub fn start_of(tokens: &impl ToTokens) -> Span {
    tokens.to_token_stream().into_iter().next().map_or_else(Span::call_site, |token| token.span())
}

pub fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

/// An error that underlines all of `tokens`.
pub fn error<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}

/// The expression inside any parentheses.
pub fn peel(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr {
        expr = inner;
    }
    expr
}

pub fn peel_mut(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) => peel_mut(inner),
        _ => expr,
    }
}

/// `expr`, in parentheses if a method call on it needs them.
pub fn receiver(expr: &Expr) -> TokenStream {
    match expr {
        Expr::Path(_)
        | Expr::Field(_)
        | Expr::Index(_)
        | Expr::Call(_)
        | Expr::MethodCall(_)
        | Expr::Paren(_)
        | Expr::Tuple(_)
        | Expr::Array(_)
        | Expr::Lit(_) => expr.to_token_stream(),
        _ => quote_spanned!(generated(start_of(expr))=> (#expr)),
    }
}

/// The variable that `expr` is, if it is a lone name.
pub fn variable(expr: &Expr) -> Option<&Ident> {
    match peel(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// Whether two names are one variable or label. A `macro_rules!` macro's `y` is not the `y` of its caller.
pub fn same_variable(a: &Ident, b: &Ident) -> bool {
    let name = a.unraw().to_string();
    // A name that a procedural macro makes up has a hygiene of its own, and yet resolves as its caller's do.
    let is_spelt_out = |ident: &Ident| {
        ident.span().source_text().is_some_and(|text| text.trim_start_matches('\'').trim_start_matches("r#") == name)
    };
    b.unraw() == name && (same_hygiene(a, b) || !is_spelt_out(a) || !is_spelt_out(b))
}

/// Whether two names come from the same expansion of the same macro, or both from none.
pub fn same_hygiene(a: &Ident, b: &Ident) -> bool {
    // A span shows its hygiene only through `Debug`.
    format!("{:?}", a.span().resolved_at(b.span())) == format!("{:?}", a.span())
}

/// Whether two expressions have the same tokens and name the same variables.
pub fn same_expression(a: &Expr, b: &Expr) -> bool {
    if std::mem::discriminant(peel(a)) != std::mem::discriminant(peel(b)) {
        return false;
    }
    let [a, b] = [a, b].map(|expr| peel(expr).to_token_stream());
    let agree = |((a, is_field), (b, _)): ((Ident, bool), (Ident, bool))| is_field || same_variable(&a, &b);
    a.to_string() == b.to_string() && identifiers(a).into_iter().zip(identifiers(b)).all(agree)
}

pub fn is_compound_assignment(op: &BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// Whether the code may be compiled out.
pub fn is_conditional(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| is_marker(attribute, "cfg") || is_marker(attribute, "cfg_attr"))
}

/// The places on the left of `=`.
pub fn assignees(left: &Expr) -> Vec<&Expr> {
    match peel(left) {
        Expr::Tuple(tuple) => tuple.elems.iter().flat_map(assignees).collect(),
        Expr::Array(array) => array.elems.iter().flat_map(assignees).collect(),
        Expr::Call(call) => call.args.iter().flat_map(assignees).collect(),
        Expr::Struct(fields) => fields.fields.iter().flat_map(|field| assignees(&field.expr)).collect(),
        Expr::Infer(_) | Expr::Range(_) => Vec::new(),
        place => vec![place],
    }
}

pub fn is_range(expr: &Expr) -> bool {
    matches!(peel(expr), Expr::Range(_))
}

pub fn integer_literal(expr: &Expr) -> Option<i128> {
    match peel(expr) {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) if !int.suffix().starts_with('f') => {
            int.base10_parse().ok()
        }
        _ => None,
    }
}

/// Whether `attribute` is `#[name]` or `#[offload::name]`.
pub fn is_marker(attribute: &Attribute, name: &str) -> bool {
    let segments: Vec<_> = attribute.path().segments.iter().map(|segment| &segment.ident).collect();
    match segments[..] {
        [last] => last == name,
        [first, last] => first == "offload" && last == name,
        _ => false,
    }
}

/// Every identifier in `tokens`, at any depth, with whether it follows a single dot, as a field or method does.
pub fn identifiers(tokens: TokenStream) -> Vec<(Ident, bool)> {
    let (mut found, mut dots) = (Vec::new(), 0);
    for token in tokens {
        match &token {
            TokenTree::Ident(ident) => found.push((ident.clone(), dots == 1)),
            TokenTree::Group(group) => found.extend(identifiers(group.stream())),
            _ => {}
        }
        dots = if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.') { dots + 1 } else { 0 };
    }
    found
}

pub fn occurrences(tokens: &impl ToTokens, name: &str) -> usize {
    identifiers(tokens.to_token_stream()).iter().filter(|(ident, _)| ident.unraw() == name).count()
}

/// Puts real parentheses around a `macro_rules!` fragment such as `a + b`.
///
/// rustc ignores the invisible ones once a procedural macro has rebuilt them, so `$n * i` would change its meaning.
pub struct ShowGroups;

impl VisitMut for ShowGroups {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Group(group) = expr else { return };
        let loose = matches!(
            *group.expr,
            Expr::Assign(_)
                | Expr::Binary(_)
                | Expr::Cast(_)
                | Expr::Closure(_)
                | Expr::Range(_)
                | Expr::RawAddr(_)
                | Expr::Reference(_)
                | Expr::Struct(_)
                | Expr::Unary(_)
        );
        if loose {
            let paren_token = syn::token::Paren(generated(group.group_token.span));
            *expr = Expr::Paren(ExprParen { attrs: group.attrs.clone(), paren_token, expr: group.expr.clone() });
        }
    }
}
