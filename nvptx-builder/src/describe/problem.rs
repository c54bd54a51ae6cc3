//! Why a region cannot run on a GPU, and how the user is told.

use super::bitcode;
use super::region::Region;
use crate::known::paths;
use crate::llvm::{Frame, Instruction};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// A function of this project's runtime.
    HostOnly(String),
    /// It makes or drops a `Buffer`, which may be a `Grid`'s.
    OwnsBuffer,
    /// A variable that can change.
    Mutable(String),
    /// A cache of the processor's features that other crates can set, where no launch could tell.
    UnguardedCache(String),
    ThreadLocal,
    /// A symbol with no definition. [`Cause::NoBitcode`] or [`Cause::Foreign`] takes its place.
    Undefined(String),
    /// What is missing, in the words of a message.
    NoBitcode(String),
    /// A function that is not written in Rust.
    Foreign(String),
    Assembly,
    /// An intrinsic of the host's processor.
    Instruction(String),
    /// Constants that refer to each other.
    Cycle(String),
    LocalAtomic,
    /// An inner loop changes an atomic that is a local variable.
    PrivateAtomic,
    /// An inner loop checks shared arrays in a function whose variables must stay on the stack.
    SharedInRecursion,
    /// What an iteration adds to a running value prints.
    RepeatedPrint,
    /// An inner loop writes or reduces this type.
    WrittenPointer(String),
    /// The bytes that a thread's local variables take.
    Stack(u64),
    /// The instructions of the longest function.
    Length(usize),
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

/// The most that a thread's local variables may take. The CPU back end's threads must have room for them too.
pub const STACK_LIMIT: u64 = 512 << 10;
/// The most instructions that one function may have before it is optimised.
pub const LENGTH_LIMIT: usize = 500_000;

impl Cause {
    /// What is wrong with calling a function whose body is not worth looking into.
    pub fn of_function(path: &str) -> Option<Self> {
        paths::starts_region(path).then(|| Self::HostOnly(path.to_owned()))
    }

    /// Whether it is one of the many ways in which the standard library comes to need the operating system.
    fn is_of_the_system(&self) -> bool {
        match self {
            Self::Mutable(path) => paths::is_standard(path),
            Self::Foreign(_) => true,
            _ => false,
        }
    }

    /// What the region does, and what to do about it. `via` is the function of the standard library that it calls.
    fn explain(&self, via: Option<&str>) -> (String, &'static str) {
        const OUTSIDE: &str = "do this before or after the region";
        if let Some(function) = via.filter(|_| self.is_of_the_system()) {
            return (format!("needs the operating system, for `{function}`"), OUTSIDE);
        }
        match self {
            Self::HostOnly(path) => (format!("calls `{}`, which works only on the host", paths::plain(path)), OUTSIDE),
            Self::OwnsBuffer => (
                "makes or drops a `Buffer` or a `Grid`, which only the host can do".into(),
                "use a `Vec` or an array in the region; or make it before the region, and only borrow it there",
            ),
            Self::Mutable(path) => (
                format!("uses `{path}`, a static that can change"),
                "read it into a local variable before the region; to update it, use `reduction` or `atomic` on a local",
            ),
            Self::UnguardedCache(path) => (
                format!("uses `{path}`, a static that holds the processor's features and that other crates can set"),
                "make it private, and name it only in functions that are neither generic nor `#[inline]`; or skip the \
                 detection where `offload::on_gpu()` is true",
            ),
            Self::ThreadLocal => {
                ("uses a thread-local variable".into(), "read it into a local variable before the region")
            }
            Self::NoBitcode(what) => (format!("needs {what}, which has no bitcode"), bitcode::REMEDY),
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
                "use plain arithmetic, or the crate's feature for scalar code; `offload::on_gpu()` can choose",
            ),
            Self::Cycle(path) => (
                format!("uses `{path}`, a static that refers back to itself"),
                "link the items by their indices in an array, and not by references",
            ),
            Self::LocalAtomic => (
                "operates atomically on a local variable".into(),
                "no other thread can see it, so use a plain variable or a `Cell`",
            ),
            Self::SharedInRecursion => (
                "has `shared(..)` on an inner loop in a function that recurses, whose stack has no room for the check"
                    .into(),
                "take `#[target]` off that loop, since one thread would run it anyway",
            ),
            Self::RepeatedPrint => (
                "prints in what an iteration adds to a running value, which is evaluated more than once".into(),
                "print in another statement of the body",
            ),
            Self::PrivateAtomic => (
                "changes a local atomic in an inner loop, whose threads each have a copy of it".into(),
                "name it in `atomic(..)` on that loop",
            ),
            Self::WrittenPointer(name) => (
                format!("has an inner loop that writes or reduces values of type `{name}`, which hold a pointer"),
                "store an index instead, or index one flat array in the loop",
            ),
            Self::Stack(bytes) => (
                format!("needs {} KiB of stack in each thread, and the limit is {}", bytes >> 10, STACK_LIMIT >> 10),
                "allocate the array before the region, and let each iteration own a part",
            ),
            Self::Length(length) => (
                format!("has {length} instructions in one function, and the limit is {LENGTH_LIMIT}"),
                "turn repeated lines into a loop over a table, or divide the work among several regions",
            ),
            Self::OddSignature(path) => (
                format!(
                    "calls `{}`, which cannot be inlined and passes a value of an odd size or alignment",
                    paths::plain(path)
                ),
                "pass the value by reference",
            ),
            Self::Compiler(message) => {
                (format!("is rejected by LLVM: {message}"), "this is a fault in offload-rs or LLVM; please report it")
            }
        }
    }
}

fn is_standard(frame: &Frame) -> bool {
    paths::is_standard_file(&frame.file)
}

fn place(frame: &Frame) -> String {
    match frame.column {
        _ if frame.file.is_empty() => format!("`{}`", paths::plain(&frame.function)),
        0 => format!("{}:{}", frame.file, frame.line),
        column => format!("{}:{}:{column}", frame.file, frame.line),
    }
}

impl Problem {
    /// Its chain has only the calls that have been inlined.
    pub fn at(instruction: Instruction, cause: Cause) -> Self {
        Self { cause, chain: instruction.frames().into_iter().rev().collect() }
    }

    /// The calls from the region's body on. An inner loop's body, or a chain's closure, counts as a part of the
    /// function that it stands in.
    fn calls(&self, region: &Region) -> Vec<Frame> {
        let in_body = |frame: &Frame| frame.file == region.source.file && !paths::is_ours(&frame.function);
        let mut calls: Vec<Frame> = Vec::new();
        for frame in self.chain.iter().skip_while(|frame| !in_body(frame)) {
            let ours = calls.iter().rposition(|it| !paths::is_ours(&it.function)).map_or(0, |last| last + 1);
            let is_part = calls[ours..].iter().any(|it| paths::calls_part_of_body(&it.function));
            if is_part && !paths::is_ours(&frame.function) && !is_standard(frame) {
                calls.truncate(ours);
                calls[ours - 1] = Frame { function: calls[ours - 1].function.clone(), ..frame.clone() };
            } else {
                calls.push(frame.clone());
            }
        }
        calls
    }

    /// As [`Self::at`], for an instruction of our own code. The chain ends where the user's code calls that.
    pub fn at_caller(instruction: Instruction, cause: Cause) -> Self {
        let mut this = Self::at(instruction, cause);
        while this.chain.pop_if(|frame| paths::is_ours(&frame.function) || is_standard(frame)).is_some() {}
        this
    }

    /// Takes the place of `self`, which needs the function of the runtime that has this path. It tells what the user's
    /// code does, and not how the runtime goes about that.
    pub fn on_host(&self, path: &str) -> Self {
        let (mut chain, mut called) = (self.chain.clone(), path.to_owned());
        while let Some(frame) = chain.pop_if(|frame| paths::is_ours(&frame.function) || is_standard(frame)) {
            if !is_standard(&frame) {
                called = frame.function;
            }
        }
        // With no frame of the user's, the outermost is the kernel's entry.
        let called = if chain.is_empty() { path.to_owned() } else { called };
        Self {
            cause: if paths::makes_or_drops_buffer(path) { Cause::OwnsBuffer } else { Cause::HostOnly(called) },
            chain,
        }
    }

    /// If the optimiser has lost its line, takes that of a *suspect*: a problem with the same cause, found earlier.
    /// Inlining also leaves no trace of calls in a crate without debug info, which a suspect on the same line has.
    pub fn placed(self, suspects: &[Problem], region: &Region) -> Self {
        let line = |problem: &Problem| problem.calls(region).first().map(|frame| frame.line).filter(|&line| line > 0);
        let own = line(&self);
        let says_more = |suspect: &Problem| match own {
            None => line(suspect).is_some(),
            Some(_) => line(suspect) == own && suspect.chain.iter().any(|frame| frame.file.is_empty()),
        };
        suspects.iter().find(|suspect| suspect.cause == self.cause && says_more(suspect)).cloned().unwrap_or(self)
    }

    /// The line of the region's body that leads to it.
    pub fn start(&self, region: &Region) -> String {
        place(self.calls(region).first().filter(|frame| frame.line > 0).unwrap_or(&region.source))
    }

    /// What to do where another crate's code uses its own state, which the user cannot name. `calls` are those shown.
    fn help_with_hidden_state(&self, calls: &[Frame]) -> Option<String> {
        let krate = |frame: &Frame| paths::crate_of(&frame.function).to_owned();
        let (own, last) = (krate(calls.first()?), calls.last()?);
        let owner = match &self.cause {
            Cause::Mutable(path) if !paths::is_standard(path) => paths::crate_of(path).to_owned(),
            Cause::ThreadLocal => krate(last),
            _ => return None,
        };
        let called = &calls[calls.iter().rposition(|frame| krate(frame) == own)? + 1..];
        let called = called.iter().find(|frame| !is_standard(frame)).filter(|_| owner != own)?;
        Some(format!(
            "the crate `{owner}` keeps this state on the host. Call `{}` before the region and use its result, or \
             look for a function or a cargo feature of that crate that does without it",
            paths::plain(&called.function)
        ))
    }

    /// The user's file and line, what is wrong, the calls that lead there, and the remedy.
    fn message(&self, region: &Region) -> String {
        let calls = self.calls(region);
        // How the standard library goes about it is of no help to the user.
        let shown = calls.iter().rposition(|frame| !is_standard(frame)).map_or(0, |last| last + 1);
        let via = calls.get(shown).map(|frame| paths::plain(&frame.function));
        let (what, help) = self.cause.explain(via.as_deref());
        let help = self.help_with_hidden_state(&calls[..shown]).unwrap_or_else(|| help.to_owned());

        let mut text = format!("{}: this region cannot run on a GPU: it {what}", self.start(region));
        for (caller, callee) in calls[..shown].iter().zip(calls.iter().skip(1)) {
            if !is_standard(caller) {
                text += &format!("\n  {} calls `{}`", place(caller), paths::plain(&callee.function));
            }
        }
        if shown > 1 && via.is_none() {
            text += &format!("\n  {} does so", place(&calls[shown - 1]));
        }
        format!("{text}\nhelp: {help}")
    }
}

/// One message for each line that the user has to change.
pub fn messages(mut problems: Vec<Problem>, region: &Region) -> Vec<String> {
    // One call of the standard library may lock, read a thread-local and more. The most telling cause comes first.
    problems.sort_by_key(|problem| match &problem.cause {
        Cause::OwnsBuffer => 0,
        cause if cause.is_of_the_system() => 2,
        Cause::ThreadLocal | Cause::Assembly | Cause::Instruction(_) | Cause::LocalAtomic => 3,
        _ => 1,
    });
    let (mut lines, mut causes, mut messages) = (Vec::new(), Vec::new(), Vec::new());
    for problem in &problems {
        let last = problem.calls(region).into_iter().rfind(|frame| !is_standard(frame));
        let line = last.map(|last| (last.file, last.line));
        // One line of the body may come to the same thing by several ways, and to many of the runtime's functions.
        let start = problem.calls(region).first().map(|first| first.line);
        let cause = Some(&problem.cause).filter(|cause| !matches!(cause, Cause::HostOnly(_) | Cause::OwnsBuffer));
        let repeated = causes.contains(&(cause, start));
        causes.push((cause, start));
        let vague = line.as_ref().is_none_or(|(_, line)| *line == 0) && !messages.is_empty();
        if !repeated && !vague && !lines.contains(&line) {
            messages.push(problem.message(region));
        }
        lines.push(line);
    }
    messages
}
