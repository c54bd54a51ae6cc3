//! Tells the user that regions need other crates' bitcode. One setting mends them all, so there is one message.

use super::problem::{Cause, Problem};
use super::region::Region;
use std::collections::BTreeSet;

pub const REMEDY: &str = "put these two lines in the file `.cargo/config.toml` at the root of your workspace, and build \
    again:\n\n[build]\nrustflags = [\"-Cembed-bitcode=yes\"]\n\n\
    If you set RUSTFLAGS, add `-Cembed-bitcode=yes` to that instead, since cargo then ignores those lines.";

/// What one region lacks.
pub struct Need {
    /// The first line of its body that does.
    place: String,
    missing: BTreeSet<String>,
}

impl Need {
    pub fn of(region: &Region, problems: &[Problem]) -> Option<Self> {
        let mut need = None;
        for problem in problems {
            if let Cause::NoBitcode(what) = &problem.cause {
                let need = need.get_or_insert_with(|| Self { place: problem.start(region), missing: BTreeSet::new() });
                need.missing.insert(what.clone());
            }
        }
        need
    }

    fn what(&self) -> String {
        let first = self.missing.first().expect("something is missing");
        match self.missing.len() - 1 {
            0 => first.clone(),
            others => format!("{first} and {others} more"),
        }
    }

    /// What a region that has been left without a kernel says when it runs.
    pub fn reason(&self) -> String {
        format!("it needs {}, which cargo has compiled without bitcode\nhelp: {REMEDY}", self.what())
    }
}

/// The build error for all of a crate's regions.
pub fn error(needs: &[Need]) -> Option<String> {
    let mut lines: Vec<_> = needs.iter().map(|need| format!("\n  {} needs {}", need.place, need.what())).collect();
    // A generic region comes once for each instantiation.
    lines.dedup();
    (!lines.is_empty()).then(|| {
        format!(
            "to compile other crates' code for the GPU, cargo must keep its LLVM bitcode{}\nhelp: {REMEDY}",
            lines.concat()
        )
    })
}
