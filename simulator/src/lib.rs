//! Simulated GPUs that interpret PTX, for tests on machines with no GPU.

pub mod interpreter;
pub mod memory;
mod ptx;
pub mod random;
