//! What can be told of a macro call without expanding it.

use super::{ShowGroups, identifiers, peel, text, variable};
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Macro, Token};

/// The standard library's macros that a body can use, none of which declares a name for the code around it.
const STANDARD: &str = "assert assert_eq assert_ne cfg column concat dbg debug_assert debug_assert_eq debug_assert_ne \
                        env eprint eprintln file format format_args line matches module_path offset_of panic print \
                        println stringify todo unimplemented unreachable vec write writeln";

/// The macro's name, if it is spelt as one of the standard library's is.
pub fn standard_name(call: &Macro) -> Option<String> {
    let segments = &call.path.segments;
    let (first, last) = (&segments.first()?.ident, segments.last()?.ident.to_string());
    let is_standard_path = segments.len() == 1 || first == "std" || first == "core";
    (is_standard_path && STANDARD.split(' ').any(|name| name == last)).then_some(last)
}

/// A macro's arguments, if they are expressions.
pub fn arguments(call: &Macro) -> Option<Punctuated<Expr, Token![,]>> {
    let mut arguments = call.parse_body_with(Punctuated::parse_terminated).ok()?;
    arguments.iter_mut().for_each(|argument| ShowGroups.visit_expr_mut(argument));
    Some(arguments)
}

/// The arguments of `matches!`, as a `match` with one arm.
pub fn as_match(input: ParseStream) -> syn::Result<Expr> {
    let (value, _, pattern): (Expr, Token![,], TokenStream) = (input.parse()?, input.parse()?, input.parse()?);
    let mut pattern: Vec<_> = pattern.into_iter().collect();
    pattern.pop_if(|last| last.to_string() == ",");
    let mut test = syn::parse2(quote!(match #value { #(#pattern)* => {} }))?;
    ShowGroups.visit_expr_mut(&mut test);
    Ok(test)
}

/// The names that a macro would declare if it took `argument`, or the left of its `=`, for a pattern.
pub fn names_in_argument(argument: &Expr) -> Vec<Ident> {
    match peel(argument) {
        Expr::Assign(assign) => names_in_argument(&assign.left),
        Expr::Reference(borrow) => names_in_argument(&borrow.expr),
        Expr::Tuple(tuple) => tuple.elems.iter().flat_map(names_in_argument).collect(),
        Expr::Array(array) => array.elems.iter().flat_map(names_in_argument).collect(),
        Expr::Struct(fields) => fields.fields.iter().flat_map(|field| names_in_argument(&field.expr)).collect(),
        Expr::Call(call) if is_constructor(&call.func) => call.args.iter().flat_map(names_in_argument).collect(),
        other => variable(other).cloned().into_iter().collect(),
    }
}

/// Whether `function` is named as a tuple struct or a variant is.
pub fn is_constructor(function: &Expr) -> bool {
    let Expr::Path(path) = peel(function) else { return false };
    path.path.segments.last().is_some_and(|last| text(&last.ident).starts_with(char::is_uppercase))
}

/// The names that a macro could declare, given tokens that are no expressions: all but fields, and what is called,
/// indexed or has a field taken.
pub fn names_in_tokens(tokens: TokenStream) -> Vec<Ident> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_dot = |at: usize| matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.as_char() == '.');
    let is_lone_dot = |at: usize| is_dot(at) && !is_dot(at.wrapping_sub(1)) && !is_dot(at.wrapping_add(1));
    let takes_arguments = |at: usize| match tokens.get(at + 1) {
        Some(TokenTree::Group(next)) => matches!(next.delimiter(), Delimiter::Bracket | Delimiter::Parenthesis),
        _ => false,
    };
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => names.extend(names_in_tokens(group.stream())),
            TokenTree::Ident(_) if is_lone_dot(at.wrapping_sub(1)) || is_lone_dot(at + 1) || takes_arguments(at) => {}
            TokenTree::Ident(name) => names.push(name.clone()),
            _ => {}
        }
    }
    names
}

/// Tells whether the syntax that it visits calls a macro.
#[derive(Default)]
struct Calls(bool);

impl Visit<'_> for Calls {
    fn visit_macro(&mut self, _: &Macro) {
        self.0 = true;
    }
}

pub fn any_in_block(block: &Block) -> bool {
    let mut calls = Calls::default();
    calls.visit_block(block);
    calls.0
}

/// The variables that a format string names, as in `{sum}` and `{:width$}`.
pub fn formatted_variables(format: &syn::LitStr) -> Vec<Ident> {
    let text = format.value().replace("{{", "");
    let placeholders = text.split('{').skip(1).filter_map(|rest| rest.split('}').next());
    let names = placeholders.flat_map(|placeholder| {
        let (name, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
        let counts = spec.rsplit('$').skip(1).filter_map(move |before| before.rsplit(is_separator).next());
        counts.map(|count| count.trim_start_matches('0')).chain([name.trim()])
    });
    let variable = |name: &str| syn::parse::Parser::parse_str(Ident::parse_any, name).ok();
    names.filter_map(variable).map(|name| Ident::new(&name.unraw().to_string(), format.span())).collect()
}

/// The names in `code` that may be variables, those in format strings included.
pub fn variables(code: &impl ToTokens) -> Vec<Ident> {
    fn in_strings(tokens: TokenStream) -> Vec<Ident> {
        let each = tokens.into_iter().flat_map(|token| match token {
            TokenTree::Group(group) => in_strings(group.stream()),
            literal @ TokenTree::Literal(_) => {
                syn::parse2(literal.into()).map_or(Vec::new(), |it| formatted_variables(&it))
            }
            _ => Vec::new(),
        });
        each.collect()
    }
    let named = identifiers(code.to_token_stream()).into_iter().filter(|(_, is_field)| !is_field);
    named.map(|(name, _)| name).chain(in_strings(code.to_token_stream())).collect()
}

/// Whether `code` may use a variable with this name.
pub fn mentions(code: &impl ToTokens, name: &Ident) -> bool {
    variables(code).iter().any(|it| it.unraw() == name.unraw())
}

/// The name of the first macro in `tokens` that prints.
pub fn first_print(tokens: TokenStream) -> Option<Ident> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().zip(tokens.iter().skip(1).map(Some).chain([None])).find_map(|pair| match pair {
        (TokenTree::Group(group), _) => first_print(group.stream()),
        (TokenTree::Ident(name), Some(TokenTree::Punct(bang))) if bang.as_char() == '!' => {
            ["print", "println", "eprint", "eprintln", "dbg"].iter().any(|it| name == it).then(|| name.clone())
        }
        _ => None,
    })
}
