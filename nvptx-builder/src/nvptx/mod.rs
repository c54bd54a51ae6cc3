//! All that is NVIDIA's.

pub mod atomics;
pub mod intrinsics;
pub mod thread_state;
