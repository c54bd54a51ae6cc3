//! Running the compiler, and reading its files.

pub mod archives;
pub mod device_pass;
pub mod invocation;
pub mod parallel;
pub mod process;
