//! A region with its types erased, as the GPU back end receives it.

use offload_kernels::contract::binding::Binding;
use offload_kernels::contract::geometry::{Extent, MAX_RANK, Needs, Point};
use offload_kernels::contract::teams::InnerIteration;
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// A `#[target]` loop in the source.
#[derive(Debug)]
pub struct Site {
    pub(crate) file: &'static str,
    pub(crate) line: u32,
    pub(crate) column: u32,
    /// The function around it.
    pub(crate) function: &'static str,
    /// The name that the loop gives to each of its sources' items, or `""`.
    pub(crate) variables: &'static [&'static str],
    /// How long an iteration took on the CPU last time, in picoseconds; 0 until then.
    pub(crate) cpu_cost: AtomicU64,
    /// Where its kernel was in the runtime's list last time. A generic region has several.
    pub(crate) kernel_hint: AtomicUsize,
}

impl Site {
    /// Each expansion holds one in a static.
    pub const fn new(
        file: &'static str,
        line: u32,
        column: u32,
        function: &'static str,
        variables: &'static [&'static str],
    ) -> Self {
        Self { file, line, column, function, variables, cpu_cost: AtomicU64::new(0), kernel_hint: AtomicUsize::new(0) }
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The values of a region's clauses.
#[derive(Clone, Copy, Debug)]
pub struct Clauses {
    /// The condition of `if`.
    pub offload: bool,
    /// The number in `device`, not yet checked.
    pub device: Option<i128>,
    /// The smallest `num_teams`, not yet checked.
    pub num_teams: Option<i128>,
    /// The smallest `thread_limit`, not yet checked.
    pub thread_limit: Option<i128>,
    /// Whether it has `nowait`.
    pub nowait: bool,
    /// `nowait` is to hold if the region writes only `Buffer`s.
    pub default_nowait: bool,
}

/// A loop variable: its name, its first value and its step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    pub name: &'static str,
    pub first: i128,
    pub step: i128,
}

/// Names iterations as the user knows them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Numbering {
    pub rank: usize,
    /// For each loop, the innermost first.
    pub variables: [Option<Variable>; MAX_RANK],
}

impl Numbering {
    /// Such as `j = 2, i = 17`. A loop with no variable shows the iteration's position.
    pub fn name(&self, at: Point) -> String {
        let each = (0..self.rank).rev().map(|axis| match self.variables[axis] {
            Some(Variable { name, first, step }) => {
                format!("{name} = {}", first.wrapping_add(step.wrapping_mul(at[axis] as i128)))
            }
            None => at[axis].to_string(),
        });
        each.collect::<Vec<_>>().join(", ")
    }
}

/// Such as `iteration k = 7 of the inner loop at src/main.rs:12`. `label` is an `InnerLoop::label`.
pub(crate) fn name_inner_iteration(label: &str, iteration: &InnerIteration) -> String {
    let (place, names) = label.split_once('\0').unwrap_or((label, ""));
    let loops = iteration.leaves.into_iter().zip(iteration.values).filter(|&(leaf, _)| leaf != 0);
    let each = loops.rev().map(|(leaf, value)| {
        let number = (leaf & !InnerIteration::NEGATIVE).checked_sub(InnerIteration::LEAF);
        let name = number.and_then(|number| names.split('\0').nth(number.into())).filter(|name| !name.is_empty());
        let value = if leaf & InnerIteration::NEGATIVE == 0 { i128::from(value) } else { (value as i64).into() };
        name.map_or(value.to_string(), |name| format!("{name} = {value}"))
    });
    format!("iteration {} of the inner loop at {place}", each.collect::<Vec<_>>().join(", "))
}

/// A region that has passed its checks and has at least one iteration.
pub(crate) struct Request<'a> {
    pub site: &'static Site,
    /// Its `Kernel::key`.
    pub key: [u64; 2],
    /// Its kernel tests each `Buffer` for being a placeholder. No other kernel may be given one.
    pub has_placeholders: bool,
    /// It is a marked block, which has one iteration and no bindings.
    pub is_block: bool,
    /// The value that the kernel's `Captures` describe. It and all that it borrows live until the launch returns.
    pub region: *const u8,
    pub extent: Extent,
    /// `extent.count()`.
    pub iterations: usize,
    pub numbering: &'a Numbering,
    pub needs: Needs,
    pub clauses: Clauses,
    pub bindings: &'a [Binding],
}
