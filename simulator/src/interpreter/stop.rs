//! Why the interpreter refuses a module or ends a launch.

use std::fmt;

/// The kind of a [`Stop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Text that is not PTX, or an instruction, modifier or directive that the interpreter does not know.
    Unsupported,
    /// A launch that does not fit its kernel, or the interpreter's limits.
    InvalidLaunch,
    /// An access outside its allocation or its address space.
    OutOfBounds,
    /// An access at an address that is not a multiple of its size.
    Misaligned,
    /// An access to memory that has been freed.
    Freed,
    /// An access to another GPU's memory.
    OtherGpu,
    /// An access that its address space does not allow.
    WrongSpace,
    /// Two accesses that nothing orders, of which one writes.
    Race,
    /// A branch, an address or a predicate that depends on what nothing wrote.
    Undefined,
    /// A barrier or a warp's operation that not all of its threads reach.
    Divergence,
    /// Threads that spin on memory which no thread can change.
    Deadlock,
    /// A call that needs more stack than the launch has.
    StackOverflow,
    /// An indirect call or branch with no fitting target.
    BadTarget,
    /// The instruction `trap`.
    Trap,
}

/// A fault, and where it happened. Its `Display` names all that is known.
#[derive(Clone, Debug)]
pub struct Stop {
    /// Its kind.
    pub reason: Reason,
    /// What happened, in words.
    pub detail: String,
    /// The kernel that ran, or the function that was being read. Empty outside any.
    pub kernel: String,
    /// The line of the PTX, from 1, and its text.
    pub instruction: Option<(u32, Box<str>)>,
    /// The index of the block, and of the thread in it.
    pub thread: Option<([u32; 3], [u32; 3])>,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)?;
        if !self.kernel.is_empty() {
            write!(f, "\n  in `{}`", self.kernel)?;
        }
        if let Some((line, text)) = &self.instruction {
            write!(f, "\n  at line {line} of its PTX: {text}")?;
        }
        if let Some((block, thread)) = self.thread {
            write!(f, "\n  in block {block:?}, thread {thread:?}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Stop {}
