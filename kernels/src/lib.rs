//! What runs on the device for `offload-rs`, and what its builder and runtime must agree on.
//!
//! This crate is no public interface: use `offload-rs`. Whatever a kernel calls here is generic or `#[inline]`,
//! so that it reaches the user's bitcode with no configuration.
#![no_std]

pub mod binding;
pub mod captures;
pub mod environment;
pub mod geometry;
pub mod intrinsics;
pub mod kernel;
pub mod library;
pub mod panic_site;
