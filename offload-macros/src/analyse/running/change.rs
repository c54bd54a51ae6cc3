//! Copies what an iteration adds to a running value out of the body, and checks that the copy gives the same.
//!
//! rustc confirms the rest. The copy stands in a `Fn` closure, so it changes nothing. And the body keeps each variable
//! that the copy uses borrowed up to that use, so nothing changes it before.

use super::{Running, Uses};
use crate::analyse::updates::{self, Update};
use crate::analyse::writes::written_by;
use crate::analyse::{Alias, control};
use crate::parse::header::{Leaf, Nest, is_immutable, possible_bindings};
use crate::syntax::place::Place;
use crate::syntax::{
    Crate, error, generated, identifiers, local, macros, occurrences, peel, same_variable, start_of, variable,
};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::{Expr, ExprIf, Stmt, parse_quote_spanned};

/// Puts `let change = (.., (.., ()));` first in the body, with what each update adds.
pub(super) fn insert(nest: &mut Nest, places: Vec<(Uses, Alias)>, krate: &Crate) -> syn::Result<Vec<Running>> {
    let aliases: Vec<_> = places.iter().map(|(uses, alias)| (uses.place.clone(), alias.0.clone())).collect();
    let (mut found, mut changes, mut borrows) = (Vec::new(), Vec::new(), Vec::new());
    for (Uses { operator, place, updates, .. }, alias) in places {
        let is_update = |stmt: &Stmt| {
            let Stmt::Expr(expr, _) = stmt else { return None };
            let (attributes, bare) = updates::without_attributes(expr);
            updates::target(&bare).and_then(variable).filter(|name| **name == alias.0 && attributes.is_empty())?;
            updates::parse(&bare, &operator)
        };
        let Some((location, update)) = Location::find(&nest.body.stmts, is_update) else {
            let message = format!(
                "the body reads `{place}`, so it is a running value, whose update must be a statement of the body \
                 itself, or of an `if` there, with no attribute; add up the parts in a `let`, and update it once"
            );
            return Err(syn::Error::new(updates[0], message));
        };
        if update.before_read > 0 && update.operands.len() > 1 {
            return error(&update.targets[0], format!("put `{place}` first in this update, or give it one operand"));
        }
        let mut running = Running { place, alias, operator, update, read_late: Vec::new(), uses: Vec::new() };
        let steps = steps(nest, location, &running.update);
        let needed = needed(nest, &steps, &mut running, &aliases)?;
        borrows.extend(borrowed(nest, &steps, &needed, &running)?);
        changes.push(copy(nest, location, &needed, &running, krate));
        found.push(running);
    }
    keep_borrowed(&mut nest.body.stmts, borrows, krate);
    let all = changes.into_iter().rfold(quote!(()), |rest, change| quote!((#change, #rest)));
    nest.body.stmts.insert(0, parse_quote_spanned!(local("change").span()=> let _ = #all;));
    Ok(found)
}

/// Where a statement is: its number in the body, or that of its `if`, with the branch and the number in that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Location(usize, Option<(usize, usize)>);

/// The conditions of an `if` and its `else if`s, and the statements of each branch.
fn branches(mut choice: &ExprIf) -> (Vec<&Expr>, Vec<&[Stmt]>) {
    let (mut conditions, mut blocks) = (Vec::new(), Vec::new());
    loop {
        conditions.push(&*choice.cond);
        blocks.push(&choice.then_branch.stmts[..]);
        match choice.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
            Some(Expr::If(next)) => choice = next,
            Some(Expr::Block(last)) => break blocks.push(&last.block.stmts),
            _ => break,
        }
    }
    (conditions, blocks)
}

fn branch_mut(choice: &mut Expr, number: usize) -> &mut Vec<Stmt> {
    match (choice, number) {
        (Expr::If(choice), 0) => &mut choice.then_branch.stmts,
        (Expr::If(ExprIf { else_branch: Some((_, otherwise)), .. }), _) => branch_mut(otherwise, number - 1),
        (Expr::Block(last), _) => &mut last.block.stmts,
        _ => unreachable!("the `if` has that branch"),
    }
}

fn as_choice(stmt: &Stmt) -> Option<&ExprIf> {
    if let Stmt::Expr(Expr::If(choice), _) = stmt { Some(choice).filter(|it| it.attrs.is_empty()) } else { None }
}

impl Location {
    fn find(body: &[Stmt], is_update: impl Fn(&Stmt) -> Option<Update>) -> Option<(Self, Update)> {
        body.iter().enumerate().find_map(|(number, stmt)| {
            let in_branch = || {
                branches(as_choice(stmt)?).1.into_iter().enumerate().find_map(|(branch, stmts)| {
                    stmts
                        .iter()
                        .enumerate()
                        .find_map(|(k, stmt)| Some((Self(number, Some((branch, k))), is_update(stmt)?)))
                })
            };
            is_update(stmt).map(|update| (Self(number, None), update)).or_else(in_branch)
        })
    }

    /// Where the next statement is.
    fn next(self) -> Self {
        self.1.map_or(Self(self.0 + 1, None), |(branch, k)| Self(self.0, Some((branch, k + 1))))
    }
}

/// Something that an iteration runs on its way to the update, or the update's operands.
struct Step {
    code: Stmt,
    role: Role,
    /// What stands there comes just before it, and just after it.
    before: Location,
    after: Location,
    declares: Vec<Ident>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It is always copied: an adaptor of the header, a condition, or the operands.
    Always,
    /// One of the immutable `let`s that open the body.
    Opening,
    Other,
}

fn steps(nest: &Nest, location: Location, update: &Update) -> Vec<Step> {
    let Location(number, in_branch) = location;
    let statement = |stmt: &Stmt, before: Location, role| Step {
        code: stmt.clone(),
        role,
        before,
        after: before.next(),
        declares: declared_by(stmt),
    };
    let opens = |stmt: &Stmt| match stmt {
        Stmt::Local(local) => local.init.is_some() && is_immutable(&local.pat),
        other => matches!(other, Stmt::Item(_)),
    };
    let opening = nest.stages + nest.body.stmts[nest.stages..].iter().take_while(|stmt| opens(stmt)).count();
    let role = |k| {
        [(nest.stages, Role::Always), (opening, Role::Opening)]
            .into_iter()
            .find(|it| k < it.0)
            .map_or(Role::Other, |it| it.1)
    };
    let mut steps: Vec<_> = (0..number).map(|k| statement(&nest.body.stmts[k], Location(k, None), role(k))).collect();
    steps.retain(|step| !matches!(step.code, Stmt::Item(_)));
    let expression = |expr: &Expr, before, after, declares| Step {
        code: Stmt::Expr(expr.clone(), None),
        role: Role::Always,
        before,
        after,
        declares,
    };
    if let Some((branch, k)) = in_branch {
        let (conditions, blocks) = branches(as_choice(&nest.body.stmts[number]).expect("it has branches"));
        for (own, condition) in conditions.into_iter().enumerate().take(branch + 1) {
            let declares = if own == branch { bound_by(condition) } else { Vec::new() };
            steps.push(expression(condition, Location(number, None), Location(number, Some((branch, 0))), declares));
        }
        steps.extend((0..k).map(|k| statement(&blocks[branch][k], Location(number, Some((branch, k))), Role::Other)));
    }
    steps.extend(update.operands.iter().map(|(operand, _)| expression(operand, location, location, Vec::new())));
    steps
}

/// The names that a statement may declare for those after it. An item in a branch counts with all that it names.
fn declared_by(stmt: &Stmt) -> Vec<Ident> {
    match stmt {
        Stmt::Local(local) => possible_bindings(&local.pat),
        Stmt::Macro(call) if macros::standard_name(&call.mac).is_none() => {
            macros::names_in_tokens(call.mac.tokens.clone())
        }
        Stmt::Item(item) => identifiers(item.to_token_stream()).into_iter().map(|(name, _)| name).collect(),
        _ => Vec::new(),
    }
}

/// The names that the `let`s of a condition bind.
fn bound_by(condition: &Expr) -> Vec<Ident> {
    match peel(condition) {
        Expr::Let(binding) => possible_bindings(&binding.pat),
        Expr::Binary(both) => [bound_by(&both.left), bound_by(&both.right)].concat(),
        _ => Vec::new(),
    }
}

/// The variables that a step may use.
fn used_by(step: &Step) -> Vec<Ident> {
    match &step.code {
        Stmt::Local(local) => local
            .init
            .iter()
            .flat_map(|it| [Some(&*it.expr), it.diverge.as_ref().map(|it| &*it.1)])
            .flat_map(|it| macros::variables(&it))
            .collect(),
        other => macros::variables(other),
    }
}

/// The number of the last of `steps` that declares `name`.
fn declaration(steps: &[Step], name: &Ident) -> Option<usize> {
    steps.iter().rposition(|step| step.declares.iter().any(|it| same_variable(it, name)))
}

/// Tells for each step whether the copy needs it.
fn needed(nest: &Nest, steps: &[Step], running: &mut Running, aliases: &[(Place, Ident)]) -> syn::Result<Vec<bool>> {
    let place = &running.place;
    if let Some(exit) = steps.iter().skip(nest.stages).find_map(|step| control::first_exit(&step.code)) {
        let message = format!(
            "the body reads `{place}`, so it is a running value, and no `continue`, `?` or `return` may come before its \
             update; put the update under an `if`"
        );
        return Err(syn::Error::new(exit, message));
    }
    let mut needed: Vec<_> = steps.iter().map(|step| step.role == Role::Always).collect();
    for (number, step) in steps.iter().enumerate().rev() {
        if !needed[number] {
            continue;
        }
        for name in used_by(step) {
            if let Some((read, _)) = aliases.iter().find(|(_, alias)| *alias == name) {
                return error(
                    &name,
                    format!(
                        "what an iteration adds to `{place}`, and under which condition, cannot depend on the running value `{read}`"
                    ),
                );
            }
            match declaration(&steps[..number], &name) {
                Some(earlier) if steps[earlier].role == Role::Other => {
                    let message = format!(
                        "what an iteration adds to the running value `{place}` can use only the header's variables and \
                         the immutable `let`s that open the body; declare `{name}` in one of those"
                    );
                    return error(&name, message);
                }
                earlier => earlier.into_iter().for_each(|earlier| needed[earlier] = true),
            }
        }
        if let Some(print) = macros::first_print(step.code.to_token_stream()) {
            return error(
                print,
                format!(
                    "what an iteration adds to the running value `{place}` is evaluated more than once, so it cannot print; print in another statement"
                ),
            );
        }
        let names = |step: &Step| identifiers(step.code.to_token_stream()).into_iter().map(|(name, _)| name);
        running.uses.extend(names(step));
    }
    for (number, step) in steps.iter().enumerate().filter(|&(number, _)| needed[number]) {
        let disturbs =
            |&(earlier, it): &(usize, &Step)| !needed[earlier] && (it.role == Role::Other || may_write(&it.code));
        let earlier: Vec<_> = steps[..number].iter().enumerate().filter(disturbs).map(|(_, it)| &it.code).collect();
        let names = identifiers(step.code.to_token_stream()).into_iter().map(|(name, _)| name);
        running.read_late.extend(names.filter(|name| earlier.iter().any(|it| occurrences(it, &name.to_string()) > 0)));
    }
    Ok(needed)
}

/// Whether a `let` may change an array's element.
fn may_write(stmt: &Stmt) -> bool {
    struct Writes(bool);
    impl Visit<'_> for Writes {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= !written_by(expr).is_empty() || matches!(expr, Expr::MethodCall(_) | Expr::Macro(_));
            visit::visit_expr(self, expr);
        }
    }
    let mut writes = Writes(false);
    writes.visit_stmt(stmt);
    writes.0
}

/// A variable that must stay as it is, from one place in the body up to another.
type Borrow = (Ident, Location, Location);

fn borrowed(nest: &Nest, steps: &[Step], needed: &[bool], running: &Running) -> syn::Result<Vec<Borrow>> {
    let in_header = nest.levels.iter().flat_map(|level| {
        [possible_bindings(&level.pattern), level.lets.iter().flat_map(declared_by).collect()].concat()
    });
    let (in_header, mut borrows): (Vec<_>, Vec<Borrow>) = (in_header.collect(), Vec::new());
    for (number, step) in steps.iter().enumerate().filter(|&(number, _)| needed[number]) {
        for name in used_by(step).into_iter().filter(|name| !name.to_string().starts_with(char::is_uppercase)) {
            let (first, from) = match declaration(&steps[..number], &name) {
                Some(earlier) => (earlier + 1, steps[earlier].after),
                None if in_header.iter().any(|it| same_variable(it, &name)) => (0, Location(0, None)),
                None => continue,
            };
            let between: Vec<_> = (first..number).filter(|&k| !needed[k]).map(|k| &steps[k]).collect();
            let is_element = |(_, leaf): &(usize, Leaf)| leaf.is_written_element && leaf.name.as_ref() == Some(&name);
            if first == 0
                && nest.leaves().iter().any(is_element)
                && between.iter().any(|it| it.role == Role::Other && macros::mentions(&it.code, &name))
            {
                return error(&name, late_read(&name, &running.place));
            }
            borrows.extend((!between.is_empty()).then_some((name, from, step.before)));
        }
    }
    Ok(borrows)
}

/// The error for reading what may have been written by then.
pub fn late_read(name: &Ident, place: &Place) -> String {
    format!(
        "an earlier statement may have changed `{name}`, so what an iteration adds to the running value `{place}` \
         cannot read it here; read it in a `let` that opens the body"
    )
}

fn keep_borrowed(body: &mut Vec<Stmt>, borrows: Vec<Borrow>, krate: &Crate) {
    let mut statements: Vec<(Location, Stmt)> = Vec::new();
    for (number, (name, from, to)) in borrows.into_iter().enumerate() {
        let (span, kept) = (generated(name.span()), local(format_args!("steady_{number}")));
        let confirm = krate.confirm(span);
        statements.push((to, parse_quote_spanned!(span=> #confirm::expect_steady(#kept);)));
        statements.push((from, parse_quote_spanned!(span=> let #kept = &#name;)));
    }
    // From the end, so that the other locations stay right.
    statements.sort_by_key(|(location, _)| std::cmp::Reverse(*location));
    for (Location(number, in_branch), statement) in statements {
        match (in_branch, &mut body[number]) {
            (Some((branch, k)), Stmt::Expr(choice, _)) => branch_mut(choice, branch).insert(k, statement),
            _ => body.insert(number, statement),
        }
    }
}

/// The expression of what an iteration adds, as an `Option`.
fn copy(
    nest: &Nest,
    Location(number, in_branch): Location,
    needed: &[bool],
    running: &Running,
    krate: &Crate,
) -> TokenStream {
    let span = generated(start_of(&running.place));
    let none = quote_spanned!(span=> ::core::option::Option::None);
    let statements = nest.body.stmts[..number].iter().filter(|stmt| !matches!(stmt, Stmt::Item(_))).zip(needed);
    let lets = statements.enumerate().filter(|(_, (_, needed))| **needed).map(|(k, (stmt, _))| {
        let mut stmt = stmt.clone();
        // An item that the header drops adds nothing.
        if let Stmt::Local(syn::Local { init: Some(syn::LocalInit { diverge: Some((_, otherwise)), .. }), .. }) =
            &mut stmt
            && k < nest.stages
        {
            **otherwise = parse_quote_spanned!(span=> { return #none });
        }
        stmt
    });
    let mut added = running.added(krate);
    if let Some((branch, _)) = in_branch {
        let (conditions, _) = branches(as_choice(&nest.body.stmts[number]).expect("it has branches"));
        let (earlier, own) = (conditions.iter().take(branch), conditions.get(branch));
        let own =
            own.map_or(quote_spanned!(span=> { #added }), |it| quote_spanned!(span=> if #it { #added } else { #none }));
        added = quote_spanned!(span=> #(if #earlier { #none } else)* #own);
    }
    let (staged, items) = (krate.staged(span), nest.body.stmts.iter().filter(|stmt| matches!(stmt, Stmt::Item(_))));
    quote_spanned!(span=> #staged::read_only(|| { #(#items)* #(#lets)* #added }))
}
