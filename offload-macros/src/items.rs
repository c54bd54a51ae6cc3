//! Finds the marks and task groups in an item, and places the guards that wait for `nowait` regions.

use crate::analyse::refuse_exits;
use crate::conditions::{self, Call, Caller};
use crate::emit::{self, Function, Position, Surroundings, guard};
use crate::parse::Marked;
use crate::parse::chain::{self, Chain, MoveMarks};
use crate::parse::clauses::Clauses;
use crate::parse::defaults::{Arguments, Defaults};
use crate::parse::header::bindings;
use crate::parse::sort::{self, Sort};
use crate::parse::stray::{self, Unmark};
use crate::syntax::markers::{self, attributes};
use crate::syntax::{Crate, ShowGroups, error, identifiers, is_marker, local, peel, peel_mut, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::hash::{DefaultHasher, Hash, Hasher};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, Item, Meta, Signature, Stmt, Token, parse_quote};

pub fn expand(call: &Call, tokens: TokenStream) -> TokenStream {
    if call.caller == Caller::Target { target(call, tokens) } else { offload(call, tokens) }
}

fn offload(call: &Call, tokens: TokenStream) -> TokenStream {
    // What does not parse is for rustc to report.
    let Ok(mut item) = syn::parse2::<Item>(tokens.clone()) else { return tokens };
    let mut finder = Finder { changed: !call.answers.is_empty(), ..Finder::default() };
    match syn::parse2(call.arguments.clone()) {
        Ok(Arguments { krate, defaults }) => (finder.krate, finder.defaults) = (Crate(krate), defaults),
        Err(error) => finder.errors.push(error),
    }
    if let Item::Mod(module) = &mut item {
        let defaults = finder.defaults.inside(&mut module.attrs.clone(), &finder.krate);
        finder.changed |= defaults.is_some_and(|defaults| conditions::hand_down(module, &finder.krate, defaults));
    } else if let Some(condition) = call.apply(&mut item) {
        return call.ask(&condition, &finder.krate, &tokens);
    }
    let may_hold_regions =
        matches!(item, Item::Fn(_) | Item::Impl(_) | Item::Trait(_) | Item::Mod(_) | Item::Verbatim(_));
    if !may_hold_regions && call.caller == Caller::Offload {
        finder
            .errors
            .push(syn::Error::new(Span::call_site(), "`#[offload]` stands on a fn, an impl, a trait or an inline mod"));
    }
    finder.expand(item, tokens)
}

fn target(call: &Call, tokens: TokenStream) -> TokenStream {
    let clauses = &call.arguments;
    let krate = Crate(syn::parse2::<Clauses>(clauses.clone()).ok().and_then(|clauses| clauses.krate));
    let mut finder = Finder { krate, changed: !call.answers.is_empty(), ..Finder::default() };
    let mut item = syn::parse2::<Item>(tokens.clone()).ok();
    if let Some(condition) = item.as_mut().and_then(|item| call.apply(item)) {
        return call.ask(&condition, &finder.krate, &tokens);
    }
    let misplaced =
        "`#[target]` stands on a fn with one `for` loop or a last chain, or on one of those in an `#[offload]` fn";
    let Some(Item::Fn(mut function)) = item else {
        let error = syn::Error::new(Span::call_site(), misplaced).into_compile_error();
        return quote!(#error #tokens);
    };
    let mut loops = function.block.stmts.iter_mut().filter_map(|stmt| match stmt {
        Stmt::Expr(expr, _) => {
            if let Expr::ForLoop(inner) = peel_mut(expr) {
                Some(inner)
            } else {
                None
            }
        }
        _ => None,
    });
    let instead = "put `#[offload]` on the fn, and `#[target]` on each loop that should run on the GPU";
    let (first, second) = (loops.next(), loops.next());
    match (first, second) {
        (Some(only), None) => only.attrs.push(parse_quote!(#[target(#clauses)])),
        (_, Some(second)) => {
            finder.errors.push(syn::Error::new(
                second.for_token.span,
                format!("this fn has more than one `for` loop; {instead}"),
            ));
        }
        (None, _) => {
            if !chain::mark_last(&mut function.block, parse_quote!(#[target(#clauses)])) {
                let message = format!("this fn has no top-level `for` loop, and does not end in a chain; {instead}");
                finder.errors.push(syn::Error::new(function.sig.ident.span(), message));
            }
        }
    }
    finder.expand(Item::Fn(function), tokens)
}

#[derive(Default)]
struct Finder {
    krate: Crate,
    defaults: Defaults,
    errors: Vec<syn::Error>,
    changed: bool,
    function: Function,
    in_async: bool,
    in_block: bool,
    /// The names of the variables in scope, with all that a macro in scope was given and so may have declared.
    variables: Vec<String>,
    /// The statement at the top of the current fn, closure or task group holds a `nowait` region.
    needs_guard: bool,
}

impl Finder {
    fn expand(mut self, mut item: Item, original: TokenStream) -> TokenStream {
        ShowGroups.visit_item_mut(&mut item);
        let mut marks = MoveMarks::default();
        marks.visit_item_mut(&mut item);
        self.changed |= !marks.errors.is_empty();
        self.errors.extend(marks.errors);
        self.visit_item_mut(&mut item);
        let item = if self.changed { item.into_token_stream() } else { original };
        let errors = self.errors.into_iter().map(syn::Error::into_compile_error);
        quote!(#(#errors)* #item)
    }

    /// Visits the body of a fn, closure or task group, whose end waits for its `nowait` regions.
    ///
    /// Each guard comes just before its statement, so it drops before the locals that the statement can lend.
    fn visit_waiting(&mut self, block: &mut Block) {
        let outer = self.needs_guard;
        for mut stmt in std::mem::take(&mut block.stmts) {
            self.needs_guard = false;
            self.visit_stmt_mut(&mut stmt);
            if self.needs_guard {
                let (guard, private) = (guard(), self.krate.private(Span::call_site()));
                block.stmts.push(parse_quote!(let mut #guard = #private::Guard::new();));
            }
            block.stmts.push(stmt);
        }
        self.needs_guard = outer;
    }

    fn visit_body(&mut self, block: &mut Block, is_async: bool) {
        let outer = std::mem::replace(&mut self.in_async, is_async);
        self.visit_waiting(block);
        self.in_async = outer;
    }

    /// Takes on the defaults of an item with these `attributes`, and gives those to restore after it. `None` says to
    /// leave the item to a later macro call.
    fn enter(&mut self, attributes: &mut Vec<Attribute>) -> Option<Defaults> {
        let count = attributes.len();
        let inside = self.defaults.inside(attributes, &self.krate);
        self.changed |= attributes.len() != count;
        Some(std::mem::replace(&mut self.defaults, inside?))
    }

    fn visit_function(&mut self, attributes: &mut Vec<Attribute>, signature: &Signature, block: &mut Block) {
        let Some(defaults) = self.enter(attributes) else { return };
        let outer = std::mem::replace(&mut self.function, Function::new(attributes, signature));
        let known = self.variables.len();
        for input in &signature.inputs {
            if let FnArg::Typed(parameter) = input {
                self.declare(bindings(&parameter.pat));
            }
        }
        let in_block = std::mem::take(&mut self.in_block);
        self.visit_body(block, signature.asyncness.is_some());
        self.in_block = in_block;
        self.variables.truncate(known);
        (self.function, self.defaults) = (outer, defaults);
    }

    fn declare(&mut self, names: impl IntoIterator<Item = Ident>) {
        self.variables.extend(names.into_iter().map(|name| name.unraw().to_string()));
    }

    fn refuse_in_async(&self, span: Span, what: &str) -> syn::Result<()> {
        let message = format!(
            "{what} cannot stand directly in `async` code, whose end may never come; move it into a plain fn or closure"
        );
        if self.in_async { Err(syn::Error::new(span, message)) } else { Ok(()) }
    }

    /// The clauses of a mark, with the item's defaults, and where they say that our crate is.
    fn clauses(&self, markers: &[Attribute]) -> syn::Result<(Clauses, Crate)> {
        let mut clauses = Clauses::of(markers)?;
        if !self.in_block {
            self.defaults.apply(&mut clauses, self.in_async);
        }
        let krate = Crate(clauses.krate.clone().or(self.krate.0.clone()));
        Ok((clauses, krate))
    }

    /// `expr` is a loop, or the end of a chain with its markers.
    fn region(&mut self, expr: &mut Expr, markers: &[Attribute]) -> syn::Result<TokenStream> {
        let (clauses, krate) = self.clauses(markers)?;
        if self.in_block {
            clauses.refuse_inside("a loop in a marked block")?;
        }
        clauses.nowait.map_or(Ok(()), |span| self.refuse_in_async(span, "a `nowait` region"))?;
        let position = if self.in_block { Position::InBlock } else { Position::Outermost(hash(expr)) };
        visit_mut::visit_expr_mut(&mut Items(self), expr);
        let chain = Chain::of(expr);
        let marked = match (&chain, &*expr) {
            (Some(chain), _) => Marked::Chain(chain),
            (None, Expr::ForLoop(marked)) => Marked::Loop(marked),
            _ => unreachable!("it is a loop or a chain"),
        };
        let (function, variables) = (&self.function, self.variables.iter().cloned().collect());
        let block = emit::region(marked, &clauses, &Surroundings { krate: &krate, function, variables, position })?;
        self.needs_guard |= clauses.nowait.is_some();
        Ok(block)
    }

    /// Replaces a marked chain by its expansion or, after an error, unmarks it.
    fn visit_chain(&mut self, expr: &mut Expr, markers: &[Attribute]) {
        match self.region(expr, markers) {
            Ok(expansion) => *expr = Expr::Verbatim(expansion),
            Err(error) => {
                self.errors.push(error);
                Unmark.visit_expr_mut(expr);
            }
        }
    }

    fn block(&mut self, marked: &mut syn::ExprBlock, markers: &[Attribute]) -> syn::Result<TokenStream> {
        let ((clauses, krate), hash) = (self.clauses(markers)?, hash(marked));
        clauses.refuse_on_block()?;
        refuse_exits(&mut marked.block)?;
        let outer = (std::mem::replace(&mut self.in_block, true), std::mem::replace(&mut self.krate, krate));
        let known = self.variables.len();
        self.visit_block_mut(&mut marked.block);
        self.variables.truncate(known);
        let expansion = emit::block(marked, &clauses, &self.krate, &self.function, hash);
        (self.in_block, self.krate) = outer;
        Ok(expansion)
    }

    /// Replaces a marked loop or block by its expansion or, after an error, unmarks it, so that no other error follows.
    fn visit_marked(&mut self, expr: &mut Expr, markers: &[Attribute]) {
        let attributes = attributes(expr).map(std::mem::take).unwrap_or_default();
        let expansion = match peel_mut(expr) {
            marked @ Expr::ForLoop(_) => self.region(marked, markers),
            Expr::Block(marked) => self.block(marked, markers),
            _ => unreachable!("only loops and blocks lose their markers"),
        };
        let expansion = expansion.unwrap_or_else(|error| {
            self.errors.push(error);
            Unmark.visit_expr_mut(expr);
            peel(expr).to_token_stream()
        });
        *expr = markers::replacement(attributes, expansion);
    }

    /// Replaces a marked sort, whose parts have been visited. It has no `position` in a marked loop.
    fn replace_sort(&mut self, expr: &mut Expr, attributes: Vec<Attribute>, position: Option<Position>) {
        let (markers, attributes): (Vec<_>, Vec<_>) = attributes.into_iter().partition(|it| is_marker(it, "target"));
        let expansion = self.sort(expr, &markers, position).unwrap_or_else(|error| {
            self.errors.push(error);
            expr.to_token_stream()
        });
        // Not verbatim, since a marked loop's analysis must see what it borrows.
        *expr = parse_quote!(#(#attributes)* { #expansion; });
        self.changed = true;
    }

    fn sort(&mut self, expr: &Expr, markers: &[Attribute], position: Option<Position>) -> syn::Result<TokenStream> {
        let sort = Sort::parse(expr, &Clauses::of(markers)?, matches!(position, Some(Position::Outermost(_))))?;
        let (clauses, krate) = self.clauses(markers)?;
        clauses.nowait.map_or(Ok(()), |span| self.refuse_in_async(span, "a `nowait` region"))?;
        self.needs_guard |= clauses.nowait.is_some();
        Ok(emit::sort(&sort, &clauses, &krate, &self.function, position))
    }

    fn visit_taskgroup(&mut self, expr: &mut Expr, marker: &Attribute) {
        let checked = match marker.meta {
            Meta::Path(ref path) => self.refuse_in_async(crate::syntax::start_of(path), "a `#[taskgroup]`"),
            _ => error(marker, "`#[taskgroup]` takes no arguments"),
        };
        // Once the group itself is refused, a `nowait` region inside it is no second mistake.
        let was_async = std::mem::take(&mut self.in_async);
        self.errors.extend(checked.err());

        let is_cfg = |attribute: &mut Attribute| is_marker(attribute, "cfg");
        let conditions: Vec<_> = attributes(expr).map(|all| all.extract_if(.., is_cfg).collect()).unwrap_or_default();
        let (private, outer) = (self.krate.private(Span::call_site()), std::mem::take(&mut self.needs_guard));
        match peel_mut(expr) {
            Expr::Block(inner) => self.visit_waiting(&mut inner.block),
            _ => self.visit_expr_mut(expr),
        }
        let guard = if self.needs_guard { guard() } else { local("group") };
        let mutable = self.needs_guard.then(<Token![mut]>::default);
        let inner = std::mem::replace(expr, Expr::PLACEHOLDER);
        let mut block: syn::ExprBlock =
            parse_quote!(#(#conditions)* { let #mutable #guard = #private::Guard::taskgroup(); });
        block.block.stmts.push(Stmt::Expr(inner, None));
        *expr = Expr::Block(block);
        (self.needs_guard, self.in_async) = (outer, was_async);
    }
}

/// The same in the host's compilation and the device's, unlike an expansion.
fn hash(marked: &impl ToTokens) -> u64 {
    let mut hasher = DefaultHasher::new();
    text(marked).hash(&mut hasher);
    hasher.finish()
}

/// Expands the items in a marked loop, which are no part of its body, and its sorts, which are calls there.
struct Items<'a>(&'a mut Finder);

impl VisitMut for Items<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        self.0.visit_item_mut(item);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let sort = sort::attributes(expr).map(std::mem::take);
        visit_mut::visit_expr_mut(self, expr);
        sort.into_iter().for_each(|attributes| self.0.replace_sort(expr, attributes, None));
    }
}

impl VisitMut for Finder {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(marker) = markers::take(expr, "taskgroup").first() {
            self.changed = true;
            return self.visit_taskgroup(expr, marker);
        }
        if let Some(attributes) = sort::attributes(expr).map(std::mem::take) {
            let position = if self.in_block { Position::InBlock } else { Position::Outermost(hash(expr)) };
            visit_mut::visit_expr_mut(self, expr);
            return self.replace_sort(expr, attributes, Some(position));
        }
        if let Some(chain) = Chain::of(expr) {
            self.changed = true;
            return self.visit_chain(expr, &chain.markers);
        }
        let may_be_marked = matches!(peel(expr), Expr::ForLoop(_) | Expr::Block(_));
        let markers = if may_be_marked { markers::take(expr, "target") } else { Vec::new() };
        if markers.is_empty() {
            let known = self.variables.len();
            visit_mut::visit_expr_mut(self, expr);
            // What the `let`s of a condition bind lasts to the end of the `if` or `while`.
            if !matches!(expr, Expr::Let(_) | Expr::Binary(_)) {
                self.variables.truncate(known);
            }
            return;
        }
        self.changed = true;
        self.visit_marked(expr, &markers);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.declare([binding.ident.clone()]);
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.declare(identifiers(call.tokens.clone()).into_iter().map(|(name, _)| name));
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.declare(closure.inputs.iter().flat_map(bindings));
        let is_async = closure.asyncness.is_some();
        if let Expr::Block(body) = &mut *closure.body
            && body.attrs.is_empty()
        {
            return self.visit_body(&mut body.block, is_async);
        }
        let body = std::mem::replace(&mut *closure.body, Expr::PLACEHOLDER);
        let mut block = Block { brace_token: Default::default(), stmts: vec![Stmt::Expr(body, None)] };
        self.visit_body(&mut block, is_async);
        *closure.body = match &block.stmts[..] {
            [Stmt::Expr(unguarded, None)] => unguarded.clone(),
            _ => Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block }),
        };
    }

    fn visit_expr_async_mut(&mut self, inner: &mut syn::ExprAsync) {
        self.visit_body(&mut inner.block, true);
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        let outer = match item {
            Item::Impl(syn::ItemImpl { attrs, .. })
            | Item::Trait(syn::ItemTrait { attrs, .. })
            | Item::Mod(syn::ItemMod { attrs, .. }) => self.enter(attrs),
            _ => Some(self.defaults),
        };
        let Some(outer) = outer else { return };
        visit_mut::visit_item_mut(self, item);
        self.defaults = outer;
    }

    // A `#[target]` on a fn is a macro call of its own, so a fn's attributes are not searched for strays.
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.visit_function(&mut function.attrs, &function.sig, &mut function.block);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.visit_function(&mut function.attrs, &function.sig, &mut function.block);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        if let Some(block) = &mut function.default {
            self.visit_function(&mut function.attrs, &function.sig, block);
        }
    }

    // A struct's or an enum's fields may carry the helper attributes of some derive macro.
    fn visit_item_struct_mut(&mut self, _: &mut syn::ItemStruct) {}

    fn visit_item_enum_mut(&mut self, _: &mut syn::ItemEnum) {}

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| {
            let Some(message) = stray::fault(attribute) else { return true };
            self.errors.push(syn::Error::new_spanned(attribute, message));
            self.changed = true;
            false
        });
    }
}
