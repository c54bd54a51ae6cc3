//! The names that a region's body has declared at some point in it, and those that a macro may have.

use super::linear::Loops;
use crate::syntax::place::Place;
use crate::syntax::{error, same_variable};
use proc_macro2::Ident;
use std::collections::{HashMap, HashSet};
use syn::Expr;
use syn::ext::IdentExt;

/// What a name that the body declares stands for.
#[derive(Clone, Copy)]
pub enum Binding {
    /// A loop variable, by the number of its leaf.
    Counter(usize, Loops),
    /// An immutable `let` or a `const`, by its number in the `Evaluator`.
    Definition(usize),
    /// Anything else, by a number of its own.
    Opaque(usize),
    /// A name that a macro was given, and that is no variable otherwise: so the macro declares it, or it is a fn's.
    FromMacro(usize),
}

/// How a name is declared.
#[derive(Clone, Copy, PartialEq)]
pub enum Declared {
    Variable,
    /// A variable that is `mut`, or holds a `&mut`.
    Mutable,
    /// Unlike a variable, an item is seen on both sides of a macro's boundary.
    Item,
}

struct Declaration {
    name: Ident,
    binding: Binding,
    how: Declared,
}

/// A macro call that was given a name, and so may have declared it again.
struct Doubt {
    name: Ident,
    /// The macro's name, unless it is one of the standard library's.
    by: Option<String>,
}

#[derive(Default)]
pub struct Scope {
    declarations: Stacks<Declaration>,
    doubts: Stacks<Doubt>,
    /// How many bindings have been given a number of their own.
    numbered: usize,
    /// The variables around the region.
    outside: HashSet<String>,
    /// The `macro_rules!` of the body.
    pub macros: Vec<Ident>,
    /// A glob import or a macro of the program's may have given any name a new meaning.
    pub hides_names: bool,
}

/// What [`Scope::leave`] goes back to.
pub struct Mark(usize, usize, bool);

impl Scope {
    pub fn new(outside: HashSet<String>) -> Self {
        Self { outside, ..Self::default() }
    }

    pub fn enter(&self) -> Mark {
        Mark(self.declarations.order.len(), self.doubts.order.len(), self.hides_names)
    }

    pub fn leave(&mut self, Mark(declarations, doubts, hides_names): Mark) {
        self.declarations.truncate(declarations);
        self.doubts.truncate(doubts);
        self.hides_names = hides_names;
    }

    fn declaration(&self, name: &Ident) -> Option<&Declaration> {
        self.declarations.named(name).find(|it| it.how == Declared::Item || same_variable(&it.name, name))
    }

    /// `None` for a name from outside the region.
    pub fn resolve(&self, name: &Ident) -> Option<Binding> {
        self.declaration(name).map(|it| it.binding)
    }

    /// Whether the body surely declares `name`.
    pub fn declares(&self, name: &Ident) -> bool {
        !matches!(self.resolve(name), None | Some(Binding::FromMacro(_)))
    }

    /// The names that the body has declared, or that a macro may have.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.declarations.order.iter().cloned()
    }

    pub fn is_mutable(&self, name: &Ident) -> bool {
        self.declaration(name).is_some_and(|it| it.how == Declared::Mutable)
    }

    /// The place that `expr` is, if that lies outside the region.
    pub fn outer_place(&self, expr: &Expr) -> Option<Place> {
        Place::of(expr).filter(|place| self.resolve(&place.root).is_none())
    }

    pub fn declare(&mut self, name: Ident, binding: Binding, how: Declared) {
        self.declarations.push(&name.clone(), Declaration { name, binding, how });
    }

    pub fn declare_opaque(&mut self, name: Ident, how: Declared) {
        self.numbered += 1;
        self.declare(name, Binding::Opaque(self.numbered), how);
    }

    /// Notes that a macro may declare `name`. `by` is the macro's name, unless it is one of the standard library's.
    pub fn doubt(&mut self, name: Ident, by: Option<String>) {
        let text = name.unraw().to_string();
        if text == "self" {
            return;
        }
        let is_new = !self.outside.contains(&text) && self.resolve(&name).is_none();
        if by.is_some() && is_new && !text.starts_with(char::is_uppercase) {
            self.numbered += 1;
            return self.declare(name, Binding::FromMacro(self.numbered), Declared::Variable);
        }
        self.doubts.push(&name.clone(), Doubt { name, by });
    }

    /// Whether any macro was given `name`, even one that is named like the standard library's.
    pub fn is_in_doubt(&self, name: &Ident) -> bool {
        self.doubts.named(name).any(|doubt| same_variable(&doubt.name, name))
    }

    /// The macro of the program's that may have declared `name` again.
    pub fn redeclarer(&self, name: &Ident) -> Option<&str> {
        self.doubts.named(name).find_map(|doubt| doubt.by.as_deref().filter(|_| same_variable(&doubt.name, name)))
    }

    /// Refuses to have a use of `place` rewritten where its variable may be another than the one outside the region.
    pub fn check_unshadowed(&self, place: &Place) -> syn::Result<()> {
        let (root, Some(by)) = (&place.root, self.redeclarer(&place.root)) else { return Ok(()) };
        let message = format!(
            "`{by}!` may declare `{root}` again, so the region cannot tell which `{place}` this is; give the macro \
             another name, or put its call in a block of its own"
        );
        error(place, message)
    }
}

/// A stack of values for each name, which all shrink in the order in which they grew.
struct Stacks<T> {
    by_name: HashMap<String, Vec<T>>,
    order: Vec<String>,
}

impl<T> Default for Stacks<T> {
    fn default() -> Self {
        Self { by_name: HashMap::new(), order: Vec::new() }
    }
}

impl<T> Stacks<T> {
    fn push(&mut self, name: &Ident, value: T) {
        let name = name.unraw().to_string();
        self.by_name.entry(name.clone()).or_default().push(value);
        self.order.push(name);
    }

    fn truncate(&mut self, len: usize) {
        for name in self.order.drain(len..) {
            self.by_name.get_mut(&name).and_then(Vec::pop);
        }
    }

    /// The values for `name`, the latest first.
    fn named(&self, name: &Ident) -> impl Iterator<Item = &T> {
        self.by_name.get(&name.unraw().to_string()).into_iter().flatten().rev()
    }
}
