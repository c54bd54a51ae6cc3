//! Walks a region's body, and knows at each point which names it has declared itself.

use super::linear::Loops;
use crate::parse::header::{Nest, bindings};
use crate::syntax::place::Place;
use crate::syntax::{ShowGroups, formatted_variables, is_conditional, macro_arguments};
use crate::syntax::{peel, same_variable, text, variable};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Local, Macro, Pat, Stmt, Token};

/// What a name that the body declares stands for.
#[derive(Clone, Copy)]
pub enum Binding {
    /// A loop variable, by the number of its leaf.
    Counter(usize, Loops),
    /// An immutable `let` or a `const`, by its number in the `Evaluator`.
    Definition(usize),
    /// Anything else, by a number of its own.
    Opaque(usize),
}

#[derive(Default)]
pub struct Scope {
    names: Vec<Declaration>,
    declared: usize,
    /// The `macro_rules!` of the body.
    pub macros: Vec<Ident>,
}

struct Declaration {
    name: Ident,
    binding: Binding,
    /// Unlike a variable, an item is seen on both sides of a macro's boundary.
    is_item: bool,
}

impl Scope {
    /// `None` for a name from outside the region.
    pub fn resolve(&self, name: &Ident) -> Option<Binding> {
        let matches = |it: &&Declaration| if it.is_item { it.name == *name } else { same_variable(&it.name, name) };
        self.names.iter().rev().find(matches).map(|it| it.binding)
    }

    /// The place that `expr` is, if that lies outside the region.
    pub fn outer_place(&self, expr: &Expr) -> Option<Place> {
        Place::of(expr).filter(|place| self.resolve(&place.root).is_none())
    }

    fn declare(&mut self, names: impl IntoIterator<Item = (Ident, Binding)>, is_item: bool) {
        self.names.extend(names.into_iter().map(|(name, binding)| Declaration { name, binding, is_item }));
    }

    fn declare_opaque(&mut self, names: Vec<Ident>, is_item: bool) {
        for name in names {
            self.declared += 1;
            self.declare([(name, Binding::Opaque(self.declared))], is_item);
        }
    }
}

/// One stage's work on the body.
pub trait Pass: Sized {
    /// Deals with an expression, or returns `false` to have its parts visited.
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool>;

    /// Sees `let pattern = value` before `value` is visited, and returns the names whose meaning it has recorded.
    fn definition(_walker: &mut Walker<Self>, _pattern: &Pat, _value: &Expr) -> Vec<(Ident, Binding)> {
        Vec::new()
    }

    /// Sees a macro call whose arguments are not expressions.
    fn unparsed(_walker: &mut Walker<Self>, _call: &Macro) {}
}

pub struct Walker<P> {
    pub pass: P,
    pub scope: Scope,
    /// Inside a macro's arguments, which the macro may evaluate any number of times.
    pub in_macro: bool,
    error: Option<syn::Error>,
}

/// Runs `pass` over the body and the `let`s between collapsed loops. It stops at the first error.
pub fn walk<P: Pass>(nest: &mut Nest, pass: P) -> syn::Result<P> {
    let mut walker = Walker { pass, scope: Scope::default(), in_macro: false, error: None };
    let leaves = nest.leaves();
    for (depth, level) in nest.levels.iter_mut().enumerate() {
        walker.scope.declare_opaque(bindings(&level.pattern), false);
        let counters = leaves.iter().enumerate().filter(|(_, (of, leaf))| *of == depth && leaf.counts);
        walker.scope.declare(
            counters.filter_map(|(k, (_, leaf))| Some((leaf.name.clone()?, Binding::Counter(k, 1 << depth)))),
            false,
        );
        level.lets.iter_mut().for_each(|stmt| walker.visit_stmt_mut(stmt));
    }
    walker.visit_block_mut(&mut nest.body);
    walker.error.map_or(Ok(walker.pass), Err)
}

impl<P: Pass> Walker<P> {
    pub fn visit(&mut self, expr: &mut Expr) {
        self.visit_expr_mut(expr);
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.scope.names.len();
        visit(self);
        self.scope.names.truncate(outer);
    }

    fn declare(&mut self, pattern: &mut Pat) {
        self.scope.declare_opaque(bindings(pattern), false);
        self.visit_pat_mut(pattern);
    }

    /// An item is visible in its whole block.
    fn declare_item(&mut self, item: &Item) {
        let names = match item {
            Item::Const(constant) => {
                let (name, ty) = (&constant.ident, &constant.ty);
                let Ok(Stmt::Local(local)) = syn::parse2(quote!(let #name: #ty;)) else { return };
                let defined = P::definition(self, &local.pat, &constant.expr);
                self.scope.declare_opaque(vec![name.clone()], true);
                return self.scope.declare(defined, true);
            }
            Item::Fn(function) => vec![function.sig.ident.clone()],
            Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Mod(syn::ItemMod { ident, .. }) => vec![ident.clone()],
            Item::Use(import) => imported(&import.tree),
            Item::Macro(definition) => {
                self.scope.macros.extend(definition.ident.clone());
                return P::unparsed(self, &definition.mac);
            }
            _ => return,
        };
        self.scope.declare_opaque(names, true);
    }

    /// Visits the variables that a format string names, unless an argument has that name.
    fn visit_format_string(&mut self, arguments: &Punctuated<Expr, Token![,]>) {
        let format = arguments.iter().find_map(|argument| match peel(argument) {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }) => Some(format),
            _ => None,
        });
        for name in format.map(formatted_variables).unwrap_or_default() {
            let names_it = |argument: &Expr| matches!(argument, Expr::Assign(it) if variable(&it.left) == Some(&name));
            if !arguments.iter().any(names_it) {
                self.visit(&mut syn::parse_quote!(#name));
            }
        }
    }
}

/// The arguments of `matches!`, as a `match` with one arm.
fn as_match(input: syn::parse::ParseStream) -> syn::Result<Expr> {
    let (value, _, pattern): (Expr, Token![,], TokenStream) = (input.parse()?, input.parse()?, input.parse()?);
    let mut pattern: Vec<_> = pattern.into_iter().collect();
    pattern.pop_if(|last| last.to_string() == ",");
    let mut test = syn::parse2(quote!(match #value { #(#pattern)* => {} }))?;
    ShowGroups.visit_expr_mut(&mut test);
    Ok(test)
}

fn imported(tree: &syn::UseTree) -> Vec<Ident> {
    match tree {
        syn::UseTree::Path(path) => imported(&path.tree),
        syn::UseTree::Name(name) if name.ident != "self" => vec![name.ident.clone()],
        syn::UseTree::Rename(rename) => vec![rename.rename.clone()],
        syn::UseTree::Group(group) => group.items.iter().flat_map(imported).collect(),
        _ => Vec::new(),
    }
}

impl<P: Pass> VisitMut for Walker<P> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.error.is_some() {
            return;
        }
        match P::expression(self, expr) {
            Ok(true) => {}
            Ok(false) => visit_mut::visit_expr_mut(self, expr),
            Err(error) => drop(self.error.get_or_insert(error)),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| {
            for stmt in &block.stmts {
                if let Stmt::Item(item) = stmt {
                    this.declare_item(item);
                }
            }
            visit_mut::visit_block_mut(this, block);
        });
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_local_mut(&mut self, local: &mut Local) {
        let certain = local.init.as_ref().filter(|init| init.diverge.is_none() && !is_conditional(&local.attrs));
        let defined = certain.map(|init| P::definition(self, &local.pat, &init.expr)).unwrap_or_default();
        if let Some(init) = &mut local.init {
            self.visit_local_init_mut(init);
        }
        self.declare(&mut local.pat);
        self.scope.declare(defined, false);
    }

    fn visit_expr_let_mut(&mut self, binding: &mut syn::ExprLet) {
        self.visit_expr_mut(&mut binding.expr);
        self.declare(&mut binding.pat);
    }

    fn visit_expr_if_mut(&mut self, choice: &mut syn::ExprIf) {
        self.scoped(|this| {
            this.visit_expr_mut(&mut choice.cond);
            this.visit_block_mut(&mut choice.then_branch);
        });
        if let Some((_, otherwise)) = &mut choice.else_branch {
            self.visit_expr_mut(otherwise);
        }
    }

    fn visit_expr_while_mut(&mut self, repeat: &mut syn::ExprWhile) {
        self.scoped(|this| visit_mut::visit_expr_while_mut(this, repeat));
    }

    fn visit_expr_for_loop_mut(&mut self, repeat: &mut syn::ExprForLoop) {
        self.visit_expr_mut(&mut repeat.expr);
        self.scoped(|this| {
            this.declare(&mut repeat.pat);
            this.visit_block_mut(&mut repeat.body);
        });
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| {
            this.declare(&mut arm.pat);
            this.visit_expr_mut(&mut arm.body);
        });
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.scoped(|this| {
            closure.inputs.iter_mut().for_each(|input| this.declare(input));
            this.visit_expr_mut(&mut closure.body);
        });
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        let before = field.colon_token.is_none().then(|| text(&field.expr));
        self.visit_expr_mut(&mut field.expr);
        if before.is_some_and(|before| before != text(&field.expr)) {
            field.colon_token = Some(Default::default());
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let name = call.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
        if ["stringify", "cfg", "concat", "env", "offset_of"].contains(&&*name) {
            return;
        }
        if name == "matches"
            && let Ok(Expr::Match(mut test)) = call.parse_body_with(as_match)
        {
            let before = text(&test);
            let was_in_macro = std::mem::replace(&mut self.in_macro, true);
            self.visit_expr_match_mut(&mut test);
            self.in_macro = was_in_macro;
            if text(&test) != before {
                let (value, pattern) = (&test.expr, &test.arms[0].pat);
                call.tokens = quote!(#value, #pattern);
            }
            return;
        }
        let Some(mut arguments) = macro_arguments(call) else { return P::unparsed(self, call) };
        if ["print", "println", "eprint", "eprintln", "panic", "assert", "debug_assert"].contains(&&*name) {
            self.visit_format_string(&arguments);
        }
        let (before, was_in_macro) = (text(&arguments), std::mem::replace(&mut self.in_macro, true));
        for argument in &mut arguments {
            match argument {
                // A named argument of a format string.
                Expr::Assign(named) if variable(&named.left).is_some() => self.visit_expr_mut(&mut named.right),
                _ => self.visit_expr_mut(argument),
            }
        }
        self.in_macro = was_in_macro;
        if text(&arguments) == before {
            return;
        }
        let original = std::mem::replace(&mut call.tokens, arguments.to_token_stream());
        if let (Some(condition), 1, "assert" | "debug_assert") = (arguments.first(), arguments.len(), &*name) {
            // The message quotes the condition as the user wrote it.
            let message = format!("assertion failed: {}", original.to_string().trim_end_matches(','));
            let message = message.replace('{', "{{").replace('}', "}}");
            call.tokens = quote!(#condition, #message);
        }
    }
}
