//! What runs on the device for `offload-rs`, and what its builder and runtime must agree on.
//!
//! This crate is no public interface: use `offload-rs`. Whatever a kernel calls here is generic or `#[inline]`,
//! so that it reaches the user's bitcode with no configuration.
//!
//! A module imports only those below it in this table.
//!
//! | Module | Its job |
//! |---|---|
//! | [`entry`] | One GPU thread's work: its walk over the grid, alone or in teams, and the reduction across threads. |
//! | [`inner`] | An inner loop, as the threads of a team share it. |
//! | [`sort`] | Stable sorts: the steps of a marked one, and one for a single thread. |
//! | [`ordered`] | A region whose result depends on the order of its iterations: running values, pushes and exits. |
//! | [`region`] | A source, its sinks and a body, as one value. |
//! | [`sink`] | What a body writes: arrays that iterations own parts of, reductions and atomics. |
//! | [`source`] | What a loop runs over. |
//! | [`mod@array`] | What sources and sinks share: a written array, and what it keeps borrowed. |
//! | [`contract`] | The data that the builder, the runtime and the device agree on. |
//! | [`contention`] | Atomic updates that the GPU has no instruction for. |
//! | [`intrinsics`], [`library`] | What the builder supplies. |
#![no_std]

pub mod array;
#[path = "../library/contention.rs"]
pub mod contention;
pub mod contract;
pub mod entry;
pub mod inner;
pub mod intrinsics;
pub mod library;
pub mod ordered;
pub mod region;
pub mod sink;
pub mod sort;
pub mod source;
