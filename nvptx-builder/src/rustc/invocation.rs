//! The command line of the rustc that is expanding the macro.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// One option, or the source file. A `-C` option is named with its key, as in `-Copt-level`.
#[derive(Debug, PartialEq)]
pub struct Argument {
    pub name: String,
    pub value: Option<String>,
}

pub struct Invocation {
    /// As they were given, with `@file`s read.
    pub words: Vec<String>,
    pub arguments: Vec<Argument>,
}

impl Invocation {
    /// `None` unless this process is a rustc. Clippy, rustdoc and editors also expand macros.
    pub fn current() -> Result<Option<Self>, String> {
        let program = env::current_exe().map_err(|error| format!("cannot find the running compiler: {error}"))?;
        if program.file_name().is_none_or(|name| name != "rustc") {
            return Ok(None);
        }
        let mut words = Vec::new();
        for word in env::args().skip(1) {
            let Some(file) = word.strip_prefix('@') else {
                words.push(word);
                continue;
            };
            let text = fs::read_to_string(file);
            let text = text.map_err(|error| format!("cannot read rustc's arguments in {file} again: {error}"))?;
            words.extend(text.lines().map(str::to_owned));
        }
        Ok(Some(Self::parse(words)))
    }

    pub fn parse(words: Vec<String>) -> Self {
        const SWITCHES: [&str; 5] = ["--test", "--verbose", "-g", "-O", "-v"];
        let (mut rest, mut arguments) = (words.iter().map(String::as_str), Vec::new());
        // What is left of a word such as `-gO`, in which a switch has other options after it.
        let mut joined: Option<String> = None;
        while let Some(word) = joined.take().or_else(|| rest.next().map(str::to_owned)) {
            let mut word = word.as_str();
            if let Some((switch, others)) = word.split_at_checked(2)
                && SWITCHES.contains(&switch)
                && !others.is_empty()
            {
                (word, joined) = (switch, Some(format!("-{others}")));
            }
            let (name, value) = match word.split_once('=') {
                _ if word == "-" || !word.starts_with('-') || SWITCHES.contains(&word) => (word, None),
                Some((name, value)) if word.starts_with("--") => (name, Some(value)),
                _ if word.starts_with("--") || word.len() == 2 => (word, rest.next()),
                _ => word.split_at_checked(2).map_or((word, None), |(name, value)| (name, Some(value))),
            };
            arguments.push(match (name, value) {
                ("-C" | "--codegen" | "-Z", Some(option)) => {
                    let (key, value) = option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
                    let family = if name == "-Z" { name } else { "-C" };
                    Argument { name: format!("{family}{}", key.replace('_', "-")), value: value.map(str::to_owned) }
                }
                ("-O", _) => Argument { name: "-Copt-level".into(), value: Some("3".into()) },
                _ => Argument { name: name.into(), value: value.map(str::to_owned) },
            });
        }
        Self { words, arguments }
    }

    /// A switch has the value `on`.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.arguments.iter().filter(move |argument| argument.name == name);
        named.map(|argument| argument.value.as_deref().unwrap_or("on"))
    }

    /// The last one given, which is the one that counts.
    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values(name).last()
    }

    /// Whether this compilation gets kernels.
    ///
    /// It must generate code, for a target whose types have the GPU's layout, from a source that can be read again.
    /// That of a standalone doctest comes on standard input.
    pub fn wants_kernels(&self) -> bool {
        let mut outputs = self.values("--emit").flat_map(|kinds| kinds.split(',')).peekable();
        let links = outputs.peek().is_none() || outputs.any(|kind| kind.split('=').next() == Some("link"));
        let native = cfg!(all(target_pointer_width = "64", target_endian = "little"));
        let suits = self.value("--target").map_or(native, |target| {
            let processor = target.split('-').next().unwrap_or_default();
            let known = ["x86_64", "aarch64", "powerpc64le", "riscv64gc"].contains(&processor);
            known && target.contains("-linux-") && !target.ends_with("32")
        });
        links && suits && self.value("-").is_none()
    }

    /// Without `--crate-type`, an attribute in the source may still make it a library.
    pub fn is_executable(&self) -> bool {
        let mut types = self.values("--crate-type").peekable();
        self.value("--test").is_some() || types.peek().is_some() && types.all(|kind| kind == "bin")
    }

    /// Whether the crate comes from a registry or a git repository. Cargo silences the lints of those alone, or with
    /// `-vv` makes them warnings.
    pub fn is_published(&self) -> bool {
        let is_dependency = env::var_os("CARGO_PRIMARY_PACKAGE").is_none();
        self.values("--cap-lints").any(|level| level == "allow" || level == "warn" && is_dependency)
    }

    pub fn crate_name(&self) -> &str {
        self.value("--crate-name").unwrap_or("main")
    }

    /// The builder's own folder, beside the compilation's output. It outlasts a build, and two may use it at once.
    pub fn folder(&self) -> PathBuf {
        let beside = self.value("-o").and_then(|file| Path::new(file).parent());
        let parent = self.value("--out-dir").map(Path::new).or(beside).unwrap_or(Path::new("."));
        parent.join(format!("{}{}.offload", self.crate_name(), self.value("-Cextra-filename").unwrap_or_default()))
    }
}

impl Argument {
    pub fn to_words(&self) -> Vec<String> {
        match &self.value {
            None => vec![self.name.clone()],
            Some(value) if self.name.len() == 2 => vec![self.name.clone(), value.clone()],
            Some(value) => vec![format!("{}={value}", self.name)],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(line.split(' ').map(str::to_owned).collect())
    }

    #[test]
    fn every_spelling_of_an_option_is_the_same() {
        for line in ["-C opt-level=3 a.rs", "-Copt_level=3 a.rs", "--codegen opt-level=3 a.rs", "-O a.rs"] {
            let words: Vec<_> = parse(line).arguments.iter().flat_map(Argument::to_words).collect();
            assert_eq!(words, ["-Copt-level=3", "a.rs"]);
        }
        for line in ["-gO a.rs", "-gCopt-level=3 a.rs", "-gC opt-level=3 a.rs"] {
            assert_eq!(parse(line).arguments, parse("-g -O a.rs").arguments, "{line}");
        }
        let invocation = parse("--test -Ldependency=x -Dwarnings --cfg a=\"b\" -Cdebug-assertions");
        assert_eq!(invocation.value("-L"), Some("dependency=x"));
        assert_eq!(invocation.value("-D"), Some("warnings"));
        assert_eq!(invocation.value("--cfg"), Some("a=\"b\""));
        assert_eq!(invocation.value("-Cdebug-assertions"), Some("on"));
    }

    #[test]
    fn what_may_be_a_library_is_no_executable() {
        assert!(parse("a.rs --crate-type bin").is_executable() && parse("a.rs --test").is_executable());
        for line in ["a.rs", "a.rs --crate-type lib", "a.rs --crate-type cdylib --crate-type rlib"] {
            assert!(!parse(line).is_executable(), "{line}");
        }
    }

    #[test]
    fn only_code_for_64_bit_linux_gets_kernels() {
        assert!(parse("a.rs --emit=dep-info,link").wants_kernels());
        assert!(parse("a.rs -o out --target aarch64-unknown-linux-gnu").wants_kernels());
        for line in ["a.rs --emit=dep-info,metadata", "- -o out", "a.rs --target x86_64-pc-windows-gnu"] {
            assert!(!parse(line).wants_kernels(), "{line}");
        }
        assert!(!parse("a.rs --target i686-unknown-linux-gnu").wants_kernels());
    }
}
