//! Analyses a region's body, and rewrites its exits, its reductions and its accesses to written arrays.

mod accesses;
mod always_assigned;
mod between;
mod bounds;
mod control;
mod evaluate;
pub mod index;
pub mod inner;
pub mod leaving;
pub mod linear;
pub mod methods;
mod needed;
mod nesting;
mod order;
mod pixels;
mod portable;
mod pushes;
mod queries;
mod reductions;
mod resolve;
mod running;
mod scope;
mod spellings;
mod updates;
mod walk;
mod writes;

pub use accesses::{Atomic, Kind, WrittenArray};
pub use bounds::Recheck;
pub use control::refuse_exits;
pub use evaluate::Evaluator;
pub use pixels::Images;
pub use portable::counter;
pub use reductions::Reduction;

use crate::parse::clauses::Clauses;
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{Crate, generated, macros, start_of};
use proc_macro2::{Ident, Span};
use spellings::Spellings;
use std::fmt::{self, Display};
use syn::{Expr, Lifetime, parse_quote_spanned};

/// What the body writes, and what the rewritten body expects to be given.
pub struct Analysis {
    /// The label of the block that a `continue` now leaves, if the body has one.
    pub exit: Option<Lifetime>,
    /// The ways out of the loop.
    pub exits: Vec<leaving::Exit>,
    /// If there are any, the body's first statement is `let _ = ..;` with what an iteration adds to them.
    pub running: Vec<running::Running>,
    pub pushes: Vec<pushes::Pushed>,
    pub reductions: Vec<Reduction>,
    pub arrays: Vec<WrittenArray>,
    pub atomics: Vec<Atomic>,
    pub images: Images,
    pub evaluator: Evaluator,
    /// The items of the source that every iteration assigns, and does not otherwise use.
    pub assigned_items: Vec<Ident>,
    /// The variables that a thread sets once, before its iterations, and their values.
    pub resolved: Vec<(Ident, proc_macro2::TokenStream)>,
    /// Each place that the region changes, with each other spelling that was taken to mean it.
    pub spellings: Vec<(Place, Place)>,
    /// What the header of each loop needs, the outermost first.
    pub rechecks: Vec<Recheck>,
    /// The body calls a macro, which may do with an alias what the analysis has not seen.
    pub has_macros: bool,
}

/// Where a loop stands, and what it was written as.
#[derive(Clone, Copy)]
pub struct Situation {
    /// It is written in a marked loop or block.
    pub is_inner: bool,
    pub is_chain: bool,
    /// It is a chain whose end may stop it early.
    pub may_stop: bool,
}

pub fn analyse(nest: &mut Nest, clauses: &Clauses, situation: Situation, krate: &Crate) -> syn::Result<Analysis> {
    let (spellings, has_macros) = (Spellings::of(nest)?, macros::any_in_block(&nest.body));
    let running = running::rewrite(nest, clauses, krate)?;
    let (exit, exits) = control::rewrite(nest, clauses, situation.is_inner, krate)?;
    let runs_to_its_end = exit.is_none() && exits.is_empty() && nest.filters.is_empty();
    // An inner loop has no upload to skip.
    let may_skip_uploads = runs_to_its_end && nest.depth == 0 && !situation.may_stop;
    let assigned_items = if may_skip_uploads { always_assigned::items(nest) } else { Vec::new() };
    // In any other loop, a type of the program's may have a `push` that takes `&self`. There the types tell.
    let pushes = pushes::rewrite(nest, clauses, situation.is_inner || situation.is_chain)?;
    let reductions = reductions::rewrite(nest, clauses, &running, krate)?;
    let written = writes::find(nest, clauses)?;
    running::check_reads(&running, &written, &clauses.atomics)?;
    let images = pixels::rewrite(nest, &written)?;
    let reduced = clauses.reductions.iter().map(|(_, place)| place);
    let rechecks = bounds::check(nest, &written, reduced.chain(&clauses.atomics).chain(&clauses.pushed).collect())?;
    between::check(nest, &clauses.atomics)?;
    let (arrays, atomics, evaluator) = accesses::rewrite(nest, clauses, written, may_skip_uploads, krate)?;
    let given = arrays.iter().map(|array| &array.alias).chain(atomics.iter().map(|atomic| &atomic.alias));
    let resolved = resolve::rewrite(nest, given.map(|alias| alias.0.clone()).collect(), runs_to_its_end, krate)?;
    let places = arrays.iter().map(|array| &array.place).chain(atomics.iter().map(|atomic| &atomic.place));
    let places = places.chain(reductions.iter().map(|reduction| &reduction.place));
    let places = places.chain(running.iter().map(|it| &it.place)).chain(pushes.iter().map(|it| &it.place));
    let spellings = places.flat_map(|place| spellings.others(place)).collect();
    Ok(Analysis {
        exit,
        exits,
        running,
        pushes,
        reductions,
        arrays,
        atomics,
        images,
        evaluator,
        assigned_items,
        resolved,
        spellings,
        rechecks,
        has_macros,
    })
}

/// The variable that stands for a place in the body.
///
/// It has the hygiene of the user's own variable, so that a panic in an expression that holds it names their line.
#[derive(Clone)]
pub struct Alias(pub Ident);

/// What tells apart the variables of one kind: a `Nest::depth`, since an inner loop sees the outer's, and a number.
#[derive(Clone, Copy)]
struct Number(usize, usize);

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(depth, number) = *self;
        if depth == 0 { write!(f, "{number}") } else { write!(f, "inner{depth}_{number}") }
    }
}

impl Alias {
    fn new(kind: &str, number: Number, place: &Place) -> Self {
        Self(Ident::new(&format!("__{kind}_{number}"), place.root.span()))
    }

    /// The same name as `place` if it is a variable, so that it also works inside macros that cannot be parsed.
    fn shadowing(kind: &str, number: Number, place: &Place) -> Self {
        if place.is_variable() { Self(place.root.clone()) } else { Self::new(kind, number, place) }
    }

    /// Has a `move` closure or block take a borrow of the variable, so that the iteration keeps it.
    fn lend_to(&self, moving: &mut Expr, mutably: bool) {
        let (alias, span) = (&self.0, generated(start_of(moving)));
        *moving = match mutably {
            // A later pass would take a `&mut` expression for the user's.
            true => parse_quote_spanned!(span=> ({ let &mut ref mut #alias = #alias; #moving })),
            false => parse_quote_spanned!(span=> ({ let #alias = &*#alias; #moving })),
        };
    }

    fn at(&self, span: Span) -> Ident {
        let mut ident = self.0.clone();
        ident.set_span(self.0.span().located_at(span));
        ident
    }
}
