//! The runtime of `offload-rs`.
