//! Workloads whose threads must cooperate: loops with inner loops, and marked blocks. None has a tuning clause.

pub mod cg;
pub mod gemv;
pub mod pairs;
pub mod paths;
pub mod ragged;
pub mod softmax;
pub mod tiles;
