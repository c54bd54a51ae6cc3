//! Walks a region's body, and knows at each point which names it has declared itself.

use super::scope::{Binding, Declared, Scope};
use crate::parse::header::{Nest, bindings, is_immutable, plain_binding};
use crate::syntax::{ShowGroups, is_conditional, macros, peel, text, variable};
use proc_macro2::Ident;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Local, Macro, Pat, Stmt, Token, UseTree};

/// One stage's work on the body.
pub trait Pass: Sized {
    /// Deals with an expression, or returns `false` to have its parts visited.
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool>;

    /// Sees `let pattern = value` before `value` is visited, and returns the names whose meaning it has recorded.
    fn definition(_walker: &mut Walker<Self>, _pattern: &Pat, _value: &Expr) -> Vec<(Ident, Binding)> {
        Vec::new()
    }

    /// The same for `for pattern in start..`, with `rev` or `step_by` or neither.
    fn plain_loop(_walker: &mut Walker<Self>, _pattern: &Pat, _start: &Expr) -> Vec<(Ident, Binding)> {
        Vec::new()
    }

    /// Sees a macro whose tokens are not visited as expressions.
    fn unparsed(_walker: &mut Walker<Self>, _call: &Macro) {}
}

pub struct Walker<P> {
    pub pass: P,
    pub scope: Scope,
    /// Inside a macro's arguments, which the macro may evaluate any number of times.
    pub in_macro: bool,
    /// Inside any closure or `async` block.
    pub in_closure: bool,
    /// Inside a `move` closure or block, which takes a copy of an outer value that is `Copy`.
    pub in_move: bool,
    /// Inside a `let` between collapsed loops.
    pub between_loops: bool,
    /// As `Nest::depth`.
    pub depth: usize,
    error: Option<syn::Error>,
}

/// Runs `pass` over the body and the `let`s between collapsed loops. It stops at the first error.
pub fn walk<P: Pass>(nest: &mut Nest, pass: P) -> syn::Result<P> {
    let (scope, depth) = (Scope::new(nest.outside.clone()), nest.depth);
    let mut walker = Walker {
        pass,
        scope,
        in_macro: false,
        in_closure: false,
        in_move: nest.moves,
        between_loops: true,
        depth,
        error: None,
    };
    nest.declared.iter().for_each(|name| walker.scope.declare_opaque(name.clone(), Declared::Mutable));
    let leaves = nest.leaves();
    for (depth, level) in nest.levels.iter_mut().enumerate() {
        walker.declare(&mut level.pattern);
        for (k, (_, leaf)) in leaves.iter().enumerate().filter(|(_, (of, leaf))| *of == depth && leaf.counts) {
            if let Some(name) = &leaf.name {
                walker.scope.declare(name.clone(), Binding::Counter(k, 1 << depth), Declared::Variable);
            }
        }
        level.lets.iter_mut().for_each(|stmt| walker.visit_stmt_mut(stmt));
    }
    walker.between_loops = false;
    walker.visit_block_mut(&mut nest.body);
    walker.error.map_or(Ok(walker.pass), Err)
}

impl<P: Pass> Walker<P> {
    pub fn visit(&mut self, expr: &mut Expr) {
        self.visit_expr_mut(expr);
    }

    /// Ends the walk with `error`, unless it has one.
    pub fn fail(&mut self, error: syn::Error) {
        self.error.get_or_insert(error);
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let mark = self.scope.enter();
        visit(self);
        self.scope.leave(mark);
    }

    fn capturing(&mut self, moves: bool, visit: impl FnOnce(&mut Self)) {
        let outer = (self.in_closure, self.in_move);
        (self.in_closure, self.in_move) = (true, self.in_move | moves);
        self.scoped(visit);
        (self.in_closure, self.in_move) = outer;
    }

    fn declare(&mut self, pattern: &mut Pat) {
        self.declare_as(pattern, if is_immutable(pattern) { Declared::Variable } else { Declared::Mutable });
    }

    fn declare_as(&mut self, pattern: &mut Pat, how: Declared) {
        bindings(pattern).into_iter().for_each(|name| self.scope.declare_opaque(name, how));
        self.visit_pat_mut(pattern);
    }

    /// An item is visible in its whole block.
    fn declare_item(&mut self, item: &Item) {
        match item {
            Item::Const(constant) => {
                let (name, ty) = (&constant.ident, &constant.ty);
                let Ok(Stmt::Local(local)) = syn::parse2(quote!(let #name: #ty;)) else { return };
                let defined = P::definition(self, &local.pat, &constant.expr);
                self.scope.declare_opaque(name.clone(), Declared::Item);
                defined.into_iter().for_each(|(name, binding)| self.scope.declare(name, binding, Declared::Item));
            }
            Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Union(syn::ItemUnion { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. })
            | Item::Mod(syn::ItemMod { ident, .. }) => self.scope.declare_opaque(ident.clone(), Declared::Item),
            Item::Use(import) => self.declare_imports(&import.tree, None),
            Item::Macro(syn::ItemMacro { ident: Some(name), mac: definition, .. }) => {
                self.scope.macros.push(name.clone());
                P::unparsed(self, definition);
            }
            Item::Impl(_) => {}
            _ => self.scope.hides_names = true,
        }
    }

    fn declare_imports(&mut self, tree: &UseTree, parent: Option<&Ident>) {
        match tree {
            UseTree::Path(path) => self.declare_imports(&path.tree, Some(&path.ident)),
            UseTree::Name(name) => {
                let name = parent.filter(|_| name.ident == "self").unwrap_or(&name.ident);
                self.scope.declare_opaque(name.clone(), Declared::Item);
            }
            UseTree::Rename(rename) => self.scope.declare_opaque(rename.rename.clone(), Declared::Item),
            UseTree::Group(group) => group.items.iter().for_each(|inner| self.declare_imports(inner, parent)),
            UseTree::Glob(_) => self.scope.hides_names = true,
        }
    }

    /// The name of the standard library's macro that `call` is, unless the body has declared that name itself.
    fn standard_name(&self, call: &Macro) -> Option<String> {
        let is_own = |name: &Ident| self.scope.macros.contains(name) || self.scope.declares(name);
        macros::standard_name(call).filter(|_| !call.path.get_ident().is_some_and(is_own))
    }

    /// Notes that `call` may declare `names` from here on.
    fn doubt(&mut self, call: &Macro, names: Vec<Ident>) {
        let by = self.standard_name(call).is_none().then(|| text(&call.path).replace(' ', ""));
        self.scope.hides_names |= by.is_some();
        names.into_iter().for_each(|name| self.scope.doubt(name, by.clone()));
    }

    fn visit_unparsed(&mut self, call: &Macro) {
        self.doubt(call, macros::names_in_tokens(call.tokens.clone()));
        P::unparsed(self, call);
    }

    /// Visits a macro's arguments, and leaves in scope what it may declare.
    fn visit_call(&mut self, call: &mut Macro) {
        let name = self.standard_name(call).unwrap_or_default();
        if name == "matches"
            && let Ok(Expr::Match(mut test)) = call.parse_body_with(macros::as_match)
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
        let tokens = &call.tokens;
        if name == "vec"
            && let Ok(mut repeat) = syn::parse2::<syn::ExprRepeat>(quote!([#tokens]))
        {
            ShowGroups.visit_expr_repeat_mut(&mut repeat);
            let (before, was_in_macro) = (text(&repeat), std::mem::replace(&mut self.in_macro, true));
            self.visit_expr_repeat_mut(&mut repeat);
            self.in_macro = was_in_macro;
            if text(&repeat) != before {
                let syn::ExprRepeat { expr, len, .. } = repeat;
                call.tokens = quote!(#expr; #len);
            }
            return;
        }
        let is_unevaluated = ["stringify", "cfg", "concat", "env", "offset_of"].contains(&&*name);
        let Some(mut arguments) = macros::arguments(call).filter(|_| !is_unevaluated) else {
            return self.visit_unparsed(call);
        };
        self.doubt(call, arguments.iter().flat_map(macros::names_in_argument).collect());
        let mut formatted = Vec::new();
        if ["print", "println", "eprint", "eprintln", "panic", "assert", "debug_assert", "format"].contains(&&*name) {
            formatted = self.visit_format_string(&arguments);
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
        arguments.extend(formatted);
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

    /// Visits the variables that a format string names, unless an argument has that name. It gives a named argument for
    /// each that the pass has replaced.
    fn visit_format_string(&mut self, arguments: &Punctuated<Expr, Token![,]>) -> Vec<Expr> {
        let format = arguments.iter().find_map(|argument| match peel(argument) {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }) => Some(format),
            _ => None,
        });
        let mut replaced: Vec<Expr> = Vec::new();
        for name in format.map(macros::formatted_variables).unwrap_or_default() {
            let names_it = |argument: &Expr| matches!(argument, Expr::Assign(it) if variable(&it.left) == Some(&name));
            if !arguments.iter().chain(&replaced).any(names_it) {
                let mut value = syn::parse_quote!(#name);
                self.visit(&mut value);
                replaced.extend((variable(&value) != Some(&name)).then(|| syn::parse_quote!(#name = #value)));
            }
        }
        replaced
    }
}

fn start_of_range(header: &Expr) -> Option<&Expr> {
    match peel(header) {
        Expr::Range(range) => range.start.as_deref(),
        Expr::MethodCall(call) if call.method == "rev" || call.method == "step_by" => start_of_range(&call.receiver),
        _ => None,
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
            Err(error) => self.fail(error),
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
        let borrows_mutably =
            |init: &syn::LocalInit| matches!(peel(&init.expr), Expr::Reference(it) if it.mutability.is_some());
        if local.init.as_ref().is_some_and(borrows_mutably) {
            self.declare_as(&mut local.pat, Declared::Mutable);
        } else {
            self.declare(&mut local.pat);
            defined.into_iter().for_each(|(name, binding)| self.scope.declare(name, binding, Declared::Variable));
        }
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
        let start = start_of_range(&repeat.expr).filter(|_| plain_binding(&repeat.pat).is_some());
        let defined = start.map(|start| P::plain_loop(self, &repeat.pat, start)).unwrap_or_default();
        self.visit_expr_mut(&mut repeat.expr);
        self.scoped(|this| {
            this.declare(&mut repeat.pat);
            defined.into_iter().for_each(|(name, binding)| this.scope.declare(name, binding, Declared::Variable));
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
        self.capturing(closure.capture.is_some(), |this| {
            closure.inputs.iter_mut().for_each(|input| this.declare(input));
            this.visit_expr_mut(&mut closure.body);
        });
    }

    fn visit_expr_async_mut(&mut self, inner: &mut syn::ExprAsync) {
        self.capturing(inner.capture.is_some(), |this| this.visit_block_mut(&mut inner.block));
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        let before = field.colon_token.is_none().then(|| text(&field.expr));
        self.visit_expr_mut(&mut field.expr);
        if before.is_some_and(|before| before != text(&field.expr)) {
            field.colon_token = Some(Default::default());
        }
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Macro(call) => self.visit_unparsed(&call.mac),
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    // Only as a statement or a pattern can a macro declare names for the code after it.
    fn visit_stmt_macro_mut(&mut self, statement: &mut syn::StmtMacro) {
        self.visit_call(&mut statement.mac);
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        self.scoped(|this| this.visit_call(call));
    }
}
