//! The line of the program that a report names.

use std::fmt::{self, Display};
use std::panic::Location;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    Known(&'static str, u32),
    /// The host's access came through code that does not pass its caller's location on, as formatting does not.
    Unknown,
}

impl Line {
    pub fn of_caller(location: &'static Location<'static>) -> Self {
        let file = location.file();
        // The folder of this crate's sources, as this build spells it.
        let is_ours = file!().strip_suffix("trace/line.rs").is_some_and(|folder| file.starts_with(folder));
        let is_standard = file.starts_with("/rustc/") || file.contains("/rustlib/src/");
        let is_par_iter = file.strip_suffix("/src/iter/mod.rs").is_some_and(|package| package.contains("/rayon"));
        if is_ours || is_standard || is_par_iter { Self::Unknown } else { Self::Known(file, location.line()) }
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(file, line) => write!(f, "{file}:{line}"),
            Self::Unknown => f.write_str("(unknown line)"),
        }
    }
}
