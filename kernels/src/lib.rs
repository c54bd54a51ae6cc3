//! What runs on the device for `offload-rs`, and what its builder and runtime must agree on.
//!
//! This crate is no public interface: use `offload-rs`. Whatever a kernel calls here is generic or `#[inline]`,
//! so that it reaches the user's bitcode with no configuration.
#![no_std]

pub mod atomics;
pub mod binding;
pub mod captures;
pub mod entry;
pub mod environment;
pub mod geometry;
pub mod hold;
pub mod integer;
pub mod intrinsics;
pub mod kernel;
pub mod library;
pub mod ownership;
pub mod panic_site;
mod panic_value;
pub mod part;
pub mod reduce;
pub mod region;
pub mod source;
pub mod written;
