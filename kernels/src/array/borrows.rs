//! What a `nowait` region keeps borrowed, as a type.

/// The borrows of a region's written places.
pub trait Hold {
    /// It writes ordinary memory, which stays borrowed until it has ended.
    const BORROWS: bool = false;
    /// It writes a `Buffer`, which orders later uses itself.
    const BUFFERS: bool = false;
}

/// The hold of a written `Buffer`, which has no lifetime.
pub struct Detached;

impl Hold for () {}

impl Hold for &mut () {
    const BORROWS: bool = true;
}

impl Hold for Detached {
    const BUFFERS: bool = true;
}

impl<A: Hold, B: Hold> Hold for (A, B) {
    const BORROWS: bool = A::BORROWS | B::BORROWS;
    const BUFFERS: bool = A::BUFFERS | B::BUFFERS;
}
