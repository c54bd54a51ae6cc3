//! Why a region cannot run on a GPU, and how the user is told.

use crate::llvm::Frame;
use crate::regions::{self, Region};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Heap,
    Prints,
    NestedRegion,
    /// A function of the run-time library.
    HostOnly(String),
    /// A variable that can change.
    Mutable(String),
    ThreadLocal,
    /// A symbol with no definition. [`Cause::NoBitcode`] or [`Cause::Foreign`] takes its place.
    Undefined(String),
    NoBitcode(String),
    /// A function that is not written in Rust.
    Foreign(String),
    Assembly,
    /// An intrinsic of the host's processor.
    Instruction(String),
    /// Constants that refer to each other.
    Cycle(String),
    LocalAtomic,
    /// The bytes that a thread's local variables take.
    Stack(u64),
    OddSignature(String),
    /// What LLVM said.
    Compiler(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub cause: Cause,
    /// The calls that lead to it, the outermost first. Empty without debug info.
    pub chain: Vec<Frame>,
}

/// The most local memory that a GPU gives a thread.
pub const STACK_LIMIT: u64 = 512 << 10;

impl Cause {
    /// What is wrong with calling a function whose body is not worth looking into.
    pub fn of_function(path: &str, is_declaration: bool) -> Option<Self> {
        let name = path.strip_prefix("__rustc::").unwrap_or(path);
        let allocates = ["__rust_alloc", "__rust_realloc", "__rust_dealloc", "__rust_no_alloc_shim"];
        if allocates.iter().any(|prefix| name.starts_with(prefix)) {
            Some(Self::Heap)
        } else if ["std::io::stdio::_print", "std::io::stdio::_eprint"].contains(&path) {
            Some(Self::Prints)
        } else if path.split("::<").next() == Some("offload_runtime::region::launch") {
            Some(Self::NestedRegion)
        } else {
            let in_runtime = is_declaration && ["offload_runtime", "offload"].contains(&regions::crate_of(path));
            in_runtime.then(|| Self::HostOnly(path.to_owned()))
        }
    }

    /// What the region does, and what to do about it. `via` is the first function of the standard library on the way.
    fn explain(&self, via: Option<&str>) -> (String, String) {
        const OUTSIDE: &str = "do this before or after the region";
        let in_standard_library = |path: &str| regions::is_standard(path) || path.starts_with("__rust");
        let (what, help) = match self {
            Self::Heap => (
                "allocates on the heap".into(),
                "use an array of fixed size, or allocate before the region and let each iteration own a part",
            ),
            Self::Prints => ("prints".into(), OUTSIDE),
            Self::NestedRegion => (
                "reaches another region".into(),
                "regions do not nest: make the inner loop an ordinary one, or join the loops with `collapse`",
            ),
            Self::HostOnly(path) => (format!("calls `{path}`, which works only on the host"), OUTSIDE),
            Self::Mutable(path) | Self::Foreign(path)
                if via.is_some() && (in_standard_library(path) || matches!(self, Self::Foreign(_))) =>
            {
                (format!("needs the operating system, for `{}`", via.unwrap_or(path)), OUTSIDE)
            }
            Self::Mutable(path) => (
                format!("uses `{path}`, a static that can change"),
                "read it into a local variable before the region; to update it, use `reduction` or `atomic` on a local",
            ),
            Self::ThreadLocal => {
                ("uses a thread-local variable".into(), "read it into a local variable before the region")
            }
            Self::NoBitcode(path) => (
                format!("needs `{path}`, which is in another crate and was compiled without bitcode"),
                "add `rustflags = [\"-Cembed-bitcode=yes\"]` under `[build]` in .cargo/config.toml, or `lto = \"thin\"` \
                 to the profile, or mark the function `#[inline]`",
            ),
            Self::Undefined(name) | Self::Foreign(name) => (
                format!("needs `{name}`, which is not written in Rust"),
                "use a Rust version of it, or do this outside the region",
            ),
            Self::Assembly => (
                "uses the host's assembly language".into(),
                "give it a portable version, and choose that with `offload::on_gpu()`",
            ),
            Self::Instruction(name) => (
                format!("uses `{name}`, an instruction of the host's processor"),
                "use plain arithmetic, or the crate's feature for scalar code; `offload::on_gpu()` can choose between them",
            ),
            Self::Cycle(path) => (
                format!("uses `{path}`, a static that refers back to itself"),
                "link the items by their indices in an array, and not by references",
            ),
            Self::LocalAtomic => (
                "operates atomically on a local variable".into(),
                "no other thread can see it, so use a plain variable or a `Cell`",
            ),
            Self::Stack(bytes) => {
                let what =
                    format!("needs {} KiB of stack in each thread, of at most {}", bytes >> 10, STACK_LIMIT >> 10);
                (what, "allocate the array before the region, and let each iteration own a part")
            }
            Self::OddSignature(path) => (
                format!("calls `{path}`, which passes an array of 9 to 15 bytes by value and cannot be inlined"),
                "pass the array by reference, or pad it to 16 bytes",
            ),
            Self::Compiler(message) => {
                (format!("is rejected by LLVM: {message}"), "this is a fault in offload-rs or LLVM; please report it")
            }
        };
        (what, help.to_owned())
    }
}

fn is_standard(frame: &Frame) -> bool {
    let file = &frame.file;
    ["/rustc/", "/rust/deps/", "library/"].iter().any(|prefix| file.starts_with(prefix))
        || file.contains("/rustlib/src/")
}

impl Problem {
    /// The user's file and line, what is wrong, the calls that lead there, and the remedy.
    pub fn message(&self, region: &Region) -> String {
        let in_body = |frame: &Frame| frame.file == region.source.file && !regions::is_ours(&frame.function);
        let chain = &self.chain[self.chain.iter().position(in_body).unwrap_or(self.chain.len())..];
        // How the standard library goes about it is of no help to the user.
        let shown = chain.iter().rposition(|frame| !is_standard(frame)).map_or(0, |last| last + 1);
        let via = chain.get(shown).map(|frame| frame.function.as_str());
        let (what, help) = self.cause.explain(via);

        let place = |frame: &Frame| match frame.column {
            0 => format!("{}:{}", frame.file, frame.line),
            column => format!("{}:{}:{column}", frame.file, frame.line),
        };
        let start = chain.first().filter(|frame| frame.line > 0).unwrap_or(&region.source);
        let mut text = format!("{}: this region cannot run on a GPU: it {what}", place(start));
        for (caller, callee) in
            chain[..shown].iter().zip(chain.iter().skip(1)).filter(|(caller, _)| !is_standard(caller))
        {
            text += &format!("\n  {} calls `{}`", place(caller), callee.function);
        }
        if shown > 1 && via.is_none() {
            text += &format!("\n  {} does so", place(&chain[shown - 1]));
        }
        format!("{text}\nhelp: {help}")
    }
}

/// One message for each thing that the user has to change.
pub fn messages(problems: &[Problem], region: &Region) -> Vec<String> {
    // All that another region does on the host follows from its being there.
    let nested = problems.iter().any(|problem| problem.cause == Cause::NestedRegion);
    let (mut places, mut messages) = (Vec::new(), Vec::new());
    for problem in problems.iter().filter(|problem| !nested || problem.cause == Cause::NestedRegion) {
        // One call of the standard library may allocate, lock and more; and what is allocated is also freed.
        let last = problem.chain.iter().rfind(|frame| !is_standard(frame)).map(|frame| (&frame.file, frame.line));
        let place = if problem.cause == Cause::Heap { Err(()) } else { Ok(last) };
        if !places.contains(&place) && !places.contains(&Ok(last)) {
            messages.push(problem.message(region));
        }
        places.extend([place, Ok(last)]);
    }
    messages
}
