//! A variable or a field of one, such as `y`, `*sum` or `self.grid.u`.

use crate::syntax::{peel, same_hygiene, same_variable};
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use std::fmt::{self, Display};
use syn::ext::IdentExt;
use syn::{Expr, Member, UnOp};

/// Two spellings are equal if they differ only in `*` and parentheses. Only their types can confirm it.
#[derive(Clone)]
pub struct Place {
    pub root: Ident,
    fields: Vec<String>,
    /// How many `*`s apply to the variable, and then to each field.
    stars: Vec<usize>,
    written_as: Expr,
}

impl Place {
    pub fn of(expr: &Expr) -> Option<Self> {
        let (mut fields, mut stars, mut inner) = (Vec::new(), vec![0], expr);
        let root = loop {
            inner = match peel(inner) {
                Expr::Path(path) if path.qself.is_none() => break path.path.get_ident()?.clone(),
                Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                    stars[fields.len()] += 1;
                    &unary.expr
                }
                Expr::Field(field) => {
                    fields.push(match &field.member {
                        Member::Named(name) => name.unraw().to_string(),
                        Member::Unnamed(index) => index.index.to_string(),
                    });
                    stars.push(0);
                    &field.base
                }
                _ => return None,
            };
        };
        fields.reverse();
        stars.reverse();
        Some(Self { root, fields, stars, written_as: peel(expr).clone() })
    }

    /// Whether `other` is this place whatever the types are.
    pub fn is_spelt_as(&self, other: &Self) -> bool {
        self == other && self.stars == other.stars && same_hygiene(&self.root, &other.root)
    }

    pub fn has_stars(&self) -> bool {
        self.stars.iter().any(|&count| count > 0)
    }

    /// The place without the `*`s that apply to all of it, and their number.
    pub fn without_stars(&self) -> (Self, usize) {
        let mut inner = &self.written_as;
        while let Expr::Unary(unary) = inner {
            inner = peel(&unary.expr);
        }
        (Self::of(inner).expect("what a place dereferences is a place"), self.stars[self.fields.len()])
    }

    /// What a `move` closure may capture for it: its variable, and each field on the way to its first `*`.
    pub fn captures(&self) -> Vec<&Expr> {
        let (mut found, mut inner) = (Vec::new(), &self.written_as);
        loop {
            found.insert(0, inner);
            inner = match inner {
                Expr::Field(field) => peel(&field.base),
                Expr::Unary(unary) => {
                    found.clear();
                    peel(&unary.expr)
                }
                _ => return found,
            };
        }
    }

    /// Whether `other` is this place or lies inside it.
    pub fn contains(&self, other: &Self) -> bool {
        other.fields.starts_with(&self.fields) && same_variable(&self.root, &other.root)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    /// Whether a variable of the same name can shadow it.
    pub fn is_variable(&self) -> bool {
        self.fields.is_empty() && self.root != "self"
    }

    pub fn variable_name(&self) -> String {
        self.root.unraw().to_string()
    }

    /// The name of its last field, or else of its variable.
    pub fn last_name(&self) -> String {
        self.fields.last().cloned().unwrap_or_else(|| self.variable_name())
    }

    /// Its tokens, fit to be the receiver of a method.
    pub fn receiver(&self) -> TokenStream {
        crate::syntax::receiver(&self.written_as)
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields && same_variable(&self.root, &other.root)
    }
}

impl ToTokens for Place {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.written_as.to_tokens(tokens);
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let star = if matches!(self.written_as, Expr::Unary(_)) { "*" } else { "" };
        write!(f, "{star}{}", self.root)?;
        self.fields.iter().try_for_each(|field| write!(f, ".{field}"))
    }
}
