//! The worker notes on its standard output which regions it is compiling, so that a crash can name them.

use std::io::{self, Write};

/// Tells the parent which region is being compiled, in case LLVM ends the process.
pub fn while_compiling<T>(place: &str, compile: impl FnOnce() -> T) -> T {
    // The parent can only give a vaguer message if this fails.
    let _ = writeln!(io::stdout(), "+{place}");
    let result = compile();
    let _ = writeln!(io::stdout(), "-{place}");
    result
}

/// Tells the parent that `toolchain` is being probed, in case that ends the process.
pub fn while_probing<T>(toolchain: &str, probe: impl FnOnce() -> T) -> T {
    let _ = writeln!(io::stdout(), "?{toolchain}");
    let result = probe();
    let _ = writeln!(io::stdout(), "!");
    result
}

/// The build error for a worker that has written `progress`, and then ended with `failure`.
pub fn describe_crash(progress: &str, failure: &str) -> String {
    let mut open: Vec<&str> = progress.lines().filter_map(|line| line.strip_prefix('+')).collect();
    for ended in progress.lines().filter_map(|line| line.strip_prefix('-')) {
        if let Some(at) = open.iter().position(|place| *place == ended) {
            open.remove(at);
        }
    }
    let probed = progress.lines().last().and_then(|line| line.strip_prefix('?'));
    let subject = match open.split_first() {
        None if let Some(toolchain) = probed => format!("the compiler for the GPU stopped at its check of {toolchain}"),
        None => "the compiler for the GPU stopped".to_owned(),
        Some((place, [])) => format!("{place}: the compiler for the GPU stopped at this region"),
        Some((place, others)) => {
            format!("{place}: the compiler for the GPU stopped at this region, or at {}", others.join(" or "))
        }
    };
    format!(
        "{subject}, with {failure}\nhelp: this is a fault in offload-rs or LLVM; please report it. \
         Without the `cuda` feature of offload-rs, regions run on the CPU"
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_crash_names_the_regions_that_were_being_compiled() {
        let message = super::describe_crash("+a.rs:1\n+a.rs:7\n-a.rs:1\n", "signal: 11");
        assert!(message.starts_with("a.rs:7: the compiler for the GPU stopped at this region, with signal: 11\n"));
    }
}
