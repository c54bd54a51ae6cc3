//! What the summary keeps of one region, or of one line where the host uses a `Buffer`.

use offload_kernels::contract::kernel::Checks;
use offload_kernels::contract::teams::{InnerLoop, Serial};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// One code of a kernel, as a GPU's driver has compiled it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Figures {
    pub registers: u32,
    /// Each thread's variables that are in memory: on its stack, or in its frame.
    pub local_bytes: usize,
    /// See `Code::local_array`.
    pub local_array: bool,
    /// How many threads of it the GPU holds at once, in percent of the most.
    pub occupancy: u64,
    pub checks: Checks,
    /// Of each block, if the kernel has teams.
    pub shared_bytes: Option<usize>,
}

/// One launch.
pub(crate) struct Facts {
    pub figures: Figures,
    /// The arrays whose accesses it checks for conflicts.
    pub shared: Vec<&'static str>,
    pub iterations: u64,
    /// The iterations that give each multiprocessor a block.
    pub enough: u64,
    /// The iterations that have left the speculated version because a precheck failed.
    pub given_up: u64,
    /// Each size that teams have had, with the number of their iterations.
    pub team_sizes: Vec<(u64, u64)>,
    /// `Kernel::inner_loops` and `Kernel::ordered_loops`.
    pub inner_loops: [&'static [InnerLoop]; 2],
    /// It has no teams, and would get them if a loop in its body were marked.
    pub could_have_teams: bool,
}

#[derive(Default)]
pub(super) struct Row {
    /// The function around a region; `None` for a host access.
    pub function: Option<&'static str>,
    pub calls: u64,
    pub cpu_time: Duration,
    pub arrays: BTreeMap<&'static str, Traffic>,
    /// The launches that have been timed, and those of them that had too few iterations.
    pub launches: Launches,
    pub small_launches: Launches,
    /// These six sum up the [`Facts`].
    pub shared: BTreeSet<&'static str>,
    pub enough: u64,
    pub given_up: u64,
    pub team_sizes: BTreeMap<u64, u64>,
    pub could_have_teams: bool,
    /// The `file:line` of each inner loop that a team does not share.
    pub serial_loops: BTreeSet<(&'static str, Serial)>,
    /// The time in each code. A generic region has several kernels, and a kernel may have several codes.
    codes: BTreeMap<Figures, Duration>,
}

#[derive(Default)]
pub(super) struct Launches {
    pub count: u64,
    pub iterations: u64,
    pub time: Duration,
}

/// Up, then down.
#[derive(Default)]
pub(super) struct Traffic {
    pub copies: [u64; 2],
    pub bytes: [u64; 2],
    /// What the host has spent on them all.
    pub time: Duration,
}

impl Row {
    pub fn count_kernel(&mut self, time: Duration, facts: Facts) {
        let Facts { figures, shared, iterations, enough, given_up, team_sizes, inner_loops, could_have_teams } = facts;
        team_sizes.into_iter().for_each(|(size, count)| *self.team_sizes.entry(size).or_default() += count);
        self.serial_loops
            .extend(inner_loops.into_iter().flatten().filter_map(|it| it.label.split('\0').next().zip(it.serial)));
        self.launches.add(iterations, time);
        if iterations < enough {
            self.small_launches.add(iterations, time);
        }
        self.shared.extend(shared);
        self.could_have_teams |= could_have_teams;
        self.enough = self.enough.max(enough);
        self.given_up = self.given_up.saturating_add(given_up);
        *self.codes.entry(figures).or_default() += time;
    }

    /// Those of the code that has taken the most time.
    pub fn figures(&self) -> Option<Figures> {
        self.codes.iter().max_by_key(|(_, time)| **time).map(|(figures, _)| *figures)
    }
}

impl Launches {
    fn add(&mut self, iterations: u64, time: Duration) {
        self.count += 1;
        self.iterations = self.iterations.saturating_add(iterations);
        self.time += time;
    }
}

impl Traffic {
    /// The copies in its more frequent direction.
    pub fn trips(&self) -> u64 {
        self.copies[0].max(self.copies[1])
    }

    pub fn all_bytes(&self) -> u64 {
        self.bytes[0] + self.bytes[1]
    }
}

/// As the summary shows a time.
pub(super) fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}
