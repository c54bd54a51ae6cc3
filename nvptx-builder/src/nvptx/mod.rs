//! All that is NVIDIA's.

pub mod atomics;
pub mod contention;
pub mod frames;
pub mod heap;
pub mod intrinsics;
pub mod library;
pub mod local_arrays;
pub mod local_atomics;
pub mod opaque;
pub mod target;
pub mod team;
pub mod thread_state;
pub mod wide_moves;
