//! Running the compiler, and reading its files.

pub mod archives;
pub mod crate_graph;
pub mod device_pass;
pub mod dylibs;
pub mod invocation;
mod metadata;
pub mod parallel;
pub mod process;
pub mod sources;
pub mod work_folder;
