//! What a `nowait` region keeps borrowed, as a type.

/// The borrows of a region's written places.
pub trait Borrows {
    /// It writes ordinary memory, which stays borrowed until it has ended.
    const MEMORY: bool = false;
    /// It writes a `Buffer`, which orders later uses itself.
    const BUFFERS: bool = false;
    /// It writes `Buffer`s and nothing else, so they can wait for it and raise its panic.
    const ONLY_BUFFERS: bool = Self::BUFFERS && !Self::MEMORY;
}

/// What a written `Buffer` keeps borrowed: nothing, so the type has no lifetime.
pub struct NoBorrow;

impl Borrows for () {}

impl Borrows for &mut () {
    const MEMORY: bool = true;
}

impl Borrows for NoBorrow {
    const BUFFERS: bool = true;
}

impl<A: Borrows, B: Borrows> Borrows for (A, B) {
    const MEMORY: bool = A::MEMORY | B::MEMORY;
    const BUFFERS: bool = A::BUFFERS | B::BUFFERS;
}

/// The borrows of what writes nothing.
#[diagnostic::on_unimplemented(
    message = "this loop or chain cannot run over mutable items",
    label = "a search, or a loop with `break` or `return`, writes nothing; use `iter` or `&`",
    note = "a loop that writes can leave only by `?` or `return Err(..)`"
)]
pub trait WritesNothing: Borrows {}

impl WritesNothing for () {}

impl<A: WritesNothing, B: WritesNothing> WritesNothing for (A, B) {}
