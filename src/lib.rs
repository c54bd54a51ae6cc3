//! GPU programming by annotating loops.
