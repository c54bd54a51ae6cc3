//! The procedural macros of `offload-rs`.
