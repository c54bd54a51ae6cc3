//! The figures and hints of `OFFLOAD_INFO=summary`. The machine's events show fixed times, so no test is timed.

use crate::assert_mentions;
use crate::machine::Config;
use crate::regions::*;
use offload::{Buffer, offload};
use std::time::Duration;

/// No copy takes as long as such a kernel, and each takes longer than the other.
const LONG: Duration = Duration::from_secs(3600);
const SHORT: Duration = Duration::from_nanos(1);

/// More iterations than the machine has threads, and no whole number of groups.
const FULL: usize = 20_011;

struct Summary(String);

impl Summary {
    fn of(kernels_take: Duration, work: impl FnOnce()) -> Self {
        let gpu = Config::new(1).kernels_take(kernels_take).set("OFFLOAD_INFO", "summary").start();
        gpu.enter(work);
        assert_eq!(gpu.finish(), 0);
        Self(gpu.take_log())
    }

    /// A function's row: its place, and its registers, local bytes, occupancy and checks.
    fn row(&self, function: &str) -> (&str, Vec<&str>) {
        let found = self.0.lines().find_map(|line| line.split_once(&format!(" {function}  ")));
        let (place, cells) = found.expect(&self.0);
        (place, cells.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).skip(5).collect())
    }

    fn local_bytes(&self, function: &str) -> usize {
        self.row(function).1[1].parse().unwrap()
    }

    /// The function's line has a hint for each of `expected`, which holds that text, and no other.
    #[track_caller]
    fn assert_hints(&self, function: &str, expected: &[&str]) {
        let start = format!("{}: ", self.row(function).0);
        let hints: Vec<_> = self.0.lines().filter(|line| line.starts_with(&start)).collect();
        assert_eq!(hints.len(), expected.len(), "{}", self.0);
        hints.iter().zip(expected).for_each(|(hint, text)| assert_mentions(hint, &[text]));
    }
}

fn zeros(len: usize) -> Buffer<usize> {
    Buffer::filled(0, len)
}

#[offload]
fn copy(x: &Buffer<usize>, y: &mut Buffer<usize>) {
    #[target]
    for i in 0..y.len() {
        y[i] = x[i];
    }
}

#[offload]
fn gather(x: &Buffer<usize>, y: &mut Buffer<usize>) {
    #[target]
    for i in 0..y.len() {
        y[i] = x[x[i]];
    }
}

#[offload]
fn chase(x: &Buffer<usize>, steps: usize, y: &mut Buffer<usize>) {
    #[target]
    for i in 0..y.len() {
        y[i] = (0..steps).fold(i, |at, _| x[at]);
    }
}

#[test]
fn clean_loops_have_figures_and_no_hint() {
    let summary = Summary::of(LONG, || {
        let (x, mut y) = (zeros(FULL), zeros(FULL));
        copy(&x, &mut y);
        gather(&x, &mut y);
        chase(&x, 3, &mut y);
    });
    for (function, checks) in [("copy", "none"), ("gather", "body"), ("chase", "inner loop")] {
        let (_, cells) = summary.row(function);
        assert!((1..=255).contains(&cells[0].parse().unwrap()), "{}", summary.0);
        assert_eq!(cells[1..], ["0", "100%", checks], "{}", summary.0);
        summary.assert_hints(function, &[]);
    }
}

#[test]
fn a_region_on_the_cpu_has_no_figures() {
    let summary = Summary::of(LONG, || increment_if(false, &mut Buffer::filled(0, 10)));
    assert_eq!(summary.row("increment_if").1, ["-"; 4]);
    summary.assert_hints("increment_if", &[]);
}

/// The inner loop's checks come after a write, so only the host's proof removes them.
#[offload]
#[allow(clippy::needless_range_loop, reason = "an iterator would have no check")]
fn running_sums(x: &Buffer<usize>, steps: usize, y: &mut Buffer<usize>) {
    #[target]
    for i in 0..y.len() {
        y[i] = 1;
        for k in 0..steps {
            y[i] ^= x[k];
        }
    }
}

#[test]
fn the_figures_are_those_of_the_code_that_took_longest() {
    let figures = |lens: &[usize]| {
        let summary = Summary::of(LONG, || lens.iter().for_each(|&len| running_sums(&zeros(3), 3, &mut zeros(len))));
        summary.row("running_sums").1.join(" ")
    };
    let (general, proven) = (figures(&[10]), figures(&[FULL]));
    assert_ne!(general, proven);
    assert_eq!([figures(&[10, FULL, 10]), figures(&[FULL, 10, FULL])], [general, proven]);
}

#[offload]
fn tally<const N: usize>(x: &Buffer<usize>, y: &mut Buffer<usize>) {
    #[target]
    for i in 0..y.len() {
        let mut counts = [0u32; N];
        counts[x[i] % N] = 1;
        y[i] = counts[i % N] as usize;
    }
}

#[test]
fn a_local_array_is_named_on_the_stack_and_in_a_frame() {
    let on_stack = Summary::of(SHORT, || tally::<16>(&zeros(4), &mut zeros(4)));
    let in_frame = Summary::of(SHORT, || tally::<8192>(&zeros(4), &mut zeros(4)));
    for (summary, least) in [(on_stack, 64), (in_frame, 32 << 10)] {
        let bytes = summary.local_bytes("tally");
        assert!(bytes >= least, "{}", summary.0);
        summary.assert_hints("tally", &[&format!("a local array is in memory ({bytes} local bytes")]);
    }
}

#[offload]
fn recurse(x: &Buffer<usize>, y: &mut Buffer<usize>) {
    fn fibonacci(n: usize) -> usize {
        assert!(n < 90, "{n} is too large");
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }
    #[target]
    for i in 0..y.len() {
        y[i] = fibonacci(x[i]);
    }
}

#[test]
fn the_local_memory_that_panics_need_is_no_array() {
    let summary = Summary::of(SHORT, || recurse(&zeros(4), &mut zeros(4)));
    assert!(summary.local_bytes("recurse") >= 64, "{}", summary.0);
    summary.assert_hints("recurse", &[]);
}

#[offload]
fn reverse(len: usize, out: &mut Buffer<usize>) {
    #[target(shared(out))]
    for i in 0..len {
        out[len - 1 - i] = i;
    }
}

#[test]
fn shared_is_named_where_it_checks() {
    Summary::of(LONG, || reverse(FULL, &mut zeros(FULL))).assert_hints("reverse", &["`shared(out)` checks"]);
    Summary::of(SHORT, || reverse(1, &mut zeros(1))).assert_hints("reverse", &[]);
}

#[offload]
fn pad(x: &Buffer<usize>, zeros: usize, y: &mut Buffer<usize>) {
    #[target(nowait)]
    for i in 0..y.len() {
        y[i] = if i >= zeros { x[i - zeros] } else { 0 };
    }
}

fn padded(used: usize) {
    let mut y = zeros(FULL);
    // The second launch gets the first one's counters from the pool.
    for _ in 0..2 {
        pad(&Buffer::filled(7, used), FULL - used, &mut y);
        assert_eq!(y.read(FULL - used - 1..FULL - used + 1), [0, 7]);
    }
}

#[test]
fn a_fast_version_that_often_gives_up_is_named() {
    // The last, partial groups do not count, and they hold less than a hundredth.
    Summary::of(LONG, || padded(10_112)).assert_hints("pad", &["gave up in 49% of the iterations"]);
    Summary::of(LONG, || padded(FULL - 500)).assert_hints("pad", &[]);
}

#[offload]
fn copy_rows(width: usize, height: usize, x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target(collapse(2))]
    for row in 0..height {
        for column in 0..width {
            y[row * width + column] = x[row * width + column];
        }
    }
}

#[test]
fn partial_groups_have_not_given_up() {
    // With a thread for each iteration, or with too few rows, no group is whole.
    Summary::of(LONG, || copy(&zeros(4096), &mut zeros(4096))).assert_hints("copy", &[]);
    let one_row = || copy_rows(FULL, 1, &Buffer::filled(0, FULL), &mut Buffer::filled(0, FULL));
    Summary::of(LONG, one_row).assert_hints("copy_rows", &[]);
}

#[test]
fn too_few_iterations_are_named_if_they_take_most_of_a_noticeable_time() {
    let launches =
        |time, lens: &[usize]| Summary::of(time, || lens.iter().for_each(|&len| copy(&zeros(len), &mut zeros(len))));
    let hint = "too few iterations to fill the GPU: 200 in a launch, where it takes 2048";
    launches(LONG, &[100, FULL, 300]).assert_hints("copy", &[hint]);
    launches(LONG, &[100]).assert_hints("copy", &["if the body has a long loop, mark that too"]);
    let with_teams = Summary::of(LONG, || tiles(&mut zeros(1)));
    with_teams.assert_hints("tiles", &["threads in a team", "or more; use `collapse`"]);
    launches(LONG, &[FULL, 100, FULL]).assert_hints("copy", &[]);
    launches(SHORT, &[100]).assert_hints("copy", &[]);
}

#[test]
fn copies_that_take_longer_than_the_kernel_are_named() {
    const LEN: usize = 1 << 18;
    let slice = |time, len| Summary::of(time, || increment_slice(&mut vec![0; len]));
    slice(SHORT, LEN).assert_hints("increment_slice", &["its copies took longer than its kernel"]);
    slice(LONG, LEN).assert_hints("increment_slice", &[]);
    slice(SHORT, 100).assert_hints("increment_slice", &[]);
    let resident = Summary::of(SHORT, || {
        let mut x = Buffer::from(vec![0; LEN]);
        (0..2).for_each(|_| increment(&mut x));
    });
    resident.assert_hints("increment", &[]);
}

#[offload]
fn sum_rows(lens: &Buffer<usize>, sums: &mut Buffer<usize>) {
    #[target(num_teams(1), thread_limit(64))]
    for i in 0..lens.len() {
        let mut sum = 0;
        #[target(reduction(+: sum))]
        for k in 0..lens[i] {
            sum += k ^ i;
        }
        sums[i] = sum;
    }
}

#[offload]
fn tiles(y: &mut Buffer<usize>) {
    #[target]
    for i in 0..y.len() {
        let mut tile = [0; 1000];
        #[target]
        for k in 0..1000 {
            tile[k] = k ^ i;
        }
        y[i] = tile[y[i]];
    }
}

#[offload]
fn serial(y: &mut Buffer<usize>) -> [u32; 3] {
    let first = line!();
    #[target]
    for i in 0..y.len() {
        let (mut bins, mut tile) = ([0; 4], [0; 4]);
        #[target(reduction(+: bins))]
        for j in 0..9 {
            #[target]
            for k in 0..j {
                bins[k % 4] += i;
            }
        }
        let hidden = std::hint::black_box(&mut tile);
        #[target]
        for k in 0..4 {
            hidden[k] = bins[k];
        }
        y[i] = tile[i % 4];
    }
    [first + 5, first + 7, first + 13]
}

impl Summary {
    /// The sizes of the one region's teams, each with what follows it, and its bytes of shared memory.
    fn teams(&self) -> (Vec<&str>, usize) {
        let line = self.0.lines().find_map(|line| line.split_once("threads in a team: ")).expect(&self.0).1;
        let (sizes, bytes) = line.split_once("; shared memory in a block: ").unwrap();
        (sizes.split(", ").collect(), bytes.strip_suffix(" bytes").unwrap().parse().unwrap())
    }
}

#[test]
fn the_sizes_of_teams_are_shown() {
    let rows = |lens: Vec<usize>| Summary::of(SHORT, || sum_rows(&Buffer::from(lens.clone()), &mut zeros(lens.len())));
    assert_eq!(rows(vec![5000]).teams().0, ["64"]);
    // Rows of one length keep all warps busy as it is.
    assert_eq!(rows(vec![5000; 3]).teams().0, ["32"]);
    assert_eq!(rows(vec![1; 1024]).teams().0, ["1"]);
    let mixed = rows((0..1000).map(|i| if i < 10 { 5000 } else { 1 }).collect());
    assert_eq!(mixed.teams().0.last(), Some(&"64 (1.0% of the iterations)"));
    mixed.assert_hints("sum_rows", &["threads in a team"]);
}

#[test]
fn a_tile_counts_as_shared_memory() {
    let summary = Summary::of(SHORT, || tiles(&mut zeros(3)));
    assert!((8000..9000).contains(&summary.teams().1), "{}", summary.0);
    summary.assert_hints("tiles", &["threads in a team"]);
}

#[offload]
#[test]
fn a_blocks_team_is_the_grid() {
    let summary = Summary::of(SHORT, || {
        let mut x = zeros(100);
        #[target(num_teams(2), thread_limit(64))]
        {
            increment_all(&mut x);
        }
    });
    assert_eq!(summary.teams().0, ["128"]);
}

#[offload::target]
fn increment_all(x: &mut Buffer<usize>) {
    for value in x.iter_mut() {
        *value += 1;
    }
}

#[test]
fn inner_loops_on_one_thread_are_named_with_the_reason() {
    let mut lines = [0; 3];
    let summary = Summary::of(SHORT, || lines = serial(&mut zeros(3)));
    let reasons =
        [", since it checks a `shared` array, or reduces", " where it lies in another", " if it writes a local"];
    for (line, reason) in lines.into_iter().zip(reasons) {
        assert_mentions(&summary.0, &[&format!("hints.rs:{line} runs on one thread{reason}")]);
    }
    assert_eq!(summary.0.matches("runs on one thread").count(), 3, "{}", summary.0);
}

#[offload]
fn in_order(y: &mut [usize]) -> [u32; 3] {
    let (first, mut total) = (line!(), 0);
    #[target]
    for row in y.chunks_mut(4) {
        #[target]
        let found = row.iter().position(|&value| value > 0);
        row[0] = found.unwrap_or(7);
        #[target]
        row.sort();
    }
    #[target(reduction(+: total))]
    for i in 0..y.len() {
        let mut sum = total;
        #[target(reduction(+: sum))]
        for k in 0..i {
            sum += k;
        }
        y[i] = sum;
        total += i;
    }
    [first + 4, first + 7, first + 13]
}

#[test]
fn inner_loops_that_an_order_keeps_on_one_thread_are_named() {
    let mut lines = [0; 3];
    let summary = Summary::of(LONG, || lines = in_order(&mut [0; 8]));
    for (line, what) in lines.into_iter().zip(["it", "it", "this region"]) {
        assert_mentions(
            &summary.0,
            &[&format!("hints.rs:{line} runs on one thread, since {what} depends on its order")],
        );
    }
    let count = |text| summary.0.matches(text).count();
    // Marking a loop would not help the second region.
    assert_eq!(["runs on one thread", "too few iterations", "mark that too"].map(count), [3, 2, 1], "{}", summary.0);
}

#[test]
fn a_kernel_that_is_slow_to_compile_is_named_once() {
    let log = |config: Config| {
        config.run(|gpu| {
            (0..2).for_each(|_| increment_slice(&mut [0; 4]));
            gpu.take_log()
        })
    };
    let slow = Config::new(1).compiling_takes(Duration::from_millis(1001));
    for info in ["1", "summary"] {
        let log = log(slow.clone().set("OFFLOAD_INFO", info));
        assert_eq!(log.matches("s to compile the kernel `increment_slice_line").count(), 1, "{log}");
    }
    assert_eq!(log(slow), "");
}
