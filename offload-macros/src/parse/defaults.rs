//! Parses what stands in `#[offload(...)]`, and carries its defaults to the items inside.

use super::advice::NAMES;
use super::clauses::Clauses;
use crate::syntax::{Crate, error, identifiers, is_marker};
use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Path, Token, parse_quote};

#[derive(Default)]
pub struct Arguments {
    pub krate: Option<Path>,
    pub defaults: Defaults,
}

/// The clauses that an item gives its outermost regions.
#[derive(Clone, Copy, Default)]
pub struct Defaults {
    fast_math: Option<Span>,
    nowait: bool,
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let takes = "`#[offload]` takes only `fast_math`, `nowait` and `crate = path`";
        let mut this = Self::default();
        while !input.is_empty() {
            let name = input.call(Ident::parse_any).map_err(|e| syn::Error::new(e.span(), takes))?;
            match &*name.to_string() {
                "crate" => {
                    input.parse::<Token![=]>()?;
                    this.krate = Some(input.call(Path::parse_mod_style)?);
                }
                "fast_math" | "nowait" if input.peek(syn::token::Paren) || input.peek(Token![=]) => {
                    return error(&name, format!("`{name}` takes no arguments"));
                }
                "fast_math" => this.defaults.fast_math = Some(name.span()),
                "nowait" => this.defaults.nowait = true,
                word if NAMES.contains(&word) => {
                    return error(&name, format!("{takes}; `{name}` goes on the loop, in `#[target(..)]`"));
                }
                _ => return error(&name, takes),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>().map_err(|e| syn::Error::new(e.span(), "put a comma between defaults"))?;
            }
        }
        Ok(this)
    }
}

impl Defaults {
    /// Gives them to an outermost region. `nowait` may still not apply: see [`Clauses::nowait_by_default`].
    pub fn apply(self, clauses: &mut Clauses, in_async: bool) {
        clauses.fast_math = clauses.fast_math.or(self.fast_math);
        clauses.nowait_by_default = self.nowait && !in_async;
    }

    /// The arguments of `#[offload]` that give them.
    pub fn names(self) -> Vec<Ident> {
        let names = [("fast_math", self.fast_math.is_some()), ("nowait", self.nowait)];
        names.iter().filter(|it| it.1).map(|it| Ident::new(it.0, Span::call_site())).collect()
    }

    /// Those inside an item with these `attributes`, or `None` if a later macro call must expand that item.
    ///
    /// The outermost macro runs first. So it reads the lists of the `#[offload]`s inside, and leaves its own as a last
    /// attribute wherever a region or a list is not for it to read.
    pub fn inside(mut self, attributes: &mut Vec<Attribute>, krate: &Crate) -> Option<Self> {
        let lists = attributes.iter().filter(|attribute| is_named(attribute, "offload"));
        // A faulty list is for its own macro call to report.
        for Arguments { defaults, .. } in lists.filter_map(|list| list.parse_args().ok()) {
            self = Self { fast_math: self.fast_math.or(defaults.fast_math), nowait: self.nowait || defaults.nowait };
        }
        let is_undecided = attributes
            .iter()
            .any(|it| may_give(it, "offload") && (may_give(it, "fast_math") || may_give(it, "nowait")));
        let is_region = attributes.iter().any(|it| is_named(it, "target") || may_give(it, "target"));
        let names = self.names();
        if is_undecided || (is_region && !names.is_empty()) {
            let path = krate.path(Span::call_site());
            attributes.push(parse_quote!(#[#path::offload(crate = #path #(, #names)*)]));
        }
        (!is_undecided).then_some(self)
    }
}

fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == name)
}

/// Whether it is a `cfg_attr` that holds the word `name`.
fn may_give(attribute: &Attribute, name: &str) -> bool {
    is_marker(attribute, "cfg_attr") && identifiers(attribute.to_token_stream()).iter().any(|(word, _)| word == name)
}
