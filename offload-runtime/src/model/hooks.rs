//! Where a runtime's reports go, its clock, and what its threads do while they wait. Only tests replace the process's
//! own.

use std::fmt;
use std::io::{self, Write};
use std::time::Instant;

pub(crate) trait Hooks: Sync {
    /// Shows a whole line. It never unwinds.
    fn print(&self, line: &str);

    /// Called again and again while a thread polls pinned memory.
    fn while_spinning(&self) {}

    /// The time by which launches that are held back become due.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Shows a report under the project's name.
    fn say(&self, message: fmt::Arguments) {
        self.print(&format!("offload: {message}\n"));
    }
}

/// The hooks of the process's runtime.
pub(crate) struct StandardError;

impl Hooks for StandardError {
    fn print(&self, line: &str) {
        let _ = standard_error().and_then(|mut stream| stream.write_all(line.as_bytes()));
    }
}

/// Standard error without std's lock on it. The caller may hold a `Buffer`'s lock, and a thread in `dbg!(&buffer)`
/// takes the two in the other order.
#[cfg(unix)]
fn standard_error() -> io::Result<impl Write> {
    std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned().map(std::fs::File::from)
}

/// With no GPU, a `Buffer` reports nothing.
#[cfg(not(unix))]
fn standard_error() -> io::Result<impl Write> {
    Ok(io::stderr())
}
