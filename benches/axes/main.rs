//! An index of several components against a flat one, on the GPU or, with `OFFLOAD_TARGET=cpu`, on the CPU.
//!
//! ndarray's data travels for each region, so a figure is the loop's own time, from `OFFLOAD_INFO=summary`. Each variant
//! runs in a process of its own. `cargo bench --bench axes -- [workload...]` prints
//! `workload<TAB>variant<TAB>mean<TAB>unit`.

#![forbid(unsafe_code)]

#[allow(dead_code, reason = "`workloads` uses the rest")]
#[path = "../workloads/harness.rs"]
mod harness;
#[allow(dead_code, reason = "`workloads` uses the rest")]
#[path = "../workloads/inputs.rs"]
mod inputs;
mod loops;

use harness::{Report, Workload, quick};
use inputs::{filled, noise};
use loops::{Weights, buffers, grids, ndarrays, slices};
use ndarray::{Array, Dim, Dimension, IntoDimension, ShapeBuilder};
use offload::{Buffer, Grid};
use std::hash::{DefaultHasher, Hasher};
use std::process::{Command, ExitCode};

const VARIANT: &str = "AXES_VARIANT";
const VARIANTS: [&str; 5] = ["flat Buffer", "Grid", "flat slice", "ndarray", "column-major ndarray"];
const CALLS: usize = 10;

/// A side for a GPU, for the CPU, and under `PEERS_QUICK` for the PTX interpreter.
fn side([gpu, cpu, small]: [usize; 3]) -> usize {
    std::hint::black_box(if quick() {
        small
    } else if offload::gpu_count() > 0 {
        gpu
    } else {
        cpu
    })
}

fn values<T: Send + From<f32>, const K: usize>(shape: [usize; K], salt: u64) -> Vec<T> {
    filled(shape.iter().product(), |i| T::from(noise(i, salt) as f32))
}

fn ndarray<T: Copy + Default, const K: usize>(
    shape: [usize; K],
    values: Vec<T>,
    by_columns: bool,
) -> Array<T, Dim<[usize; K]>>
where
    [usize; K]: IntoDimension<Dim = Dim<[usize; K]>>,
    Dim<[usize; K]>: Dimension,
{
    let mut array = Array::default(shape.set_f(by_columns));
    array.assign(&Array::from_shape_vec(shape, values).expect("as many values as the shape has"));
    array
}

fn hash<'a, T: Copy + Into<f64> + 'a>(values: impl IntoIterator<Item = &'a T>) -> u64 {
    let mut hasher = DefaultHasher::new();
    values.into_iter().for_each(|&value| hasher.write_u64(value.into().to_bits()));
    hasher.finish()
}

/// Defines a workload from its loop, its other arguments, and the shapes of its inputs and of its output.
macro_rules! workload {
    ($name:ident($n:ident $(, $extra:expr)*), $sides:expr, $($input:ident: $shape:expr),* => $out:expr) => {
        (stringify!($name), |report| {
            let Ok(variant) = std::env::var(VARIANT) else { return compare(report, stringify!($name)) };
            let $n = side($sides);
            macro_rules! run {
                ($module:ident, $make:expr) => {{
                    let ($($input,)* mut out) = ($($make($shape, values($shape, stringify!($input).len() as u64)),)* $make($out, values($out, 0)));
                    (0..if quick() { 1 } else { CALLS }).for_each(|_| $module::$name($n, $($extra,)* $(&$input,)* &mut out));
                    hash(out.iter())
                }};
            }
            let result = match &*variant {
                "flat Buffer" => run!(buffers, |_, values| Buffer::from(values)),
                "Grid" => run!(grids, Grid::new),
                "flat slice" => run!(slices, |_, values| values),
                "ndarray" => run!(ndarrays, |shape, values| ndarray(shape, values, false)),
                "column-major ndarray" => run!(ndarrays, |shape, values| ndarray(shape, values, true)),
                _ => panic!("{VARIANT} must be one of {VARIANTS:?}"),
            };
            println!("{result}");
        })
    };
}

const WEIGHTS: Weights = [[0.5, 0.25, -1.0, 2.0, 3.0], [1.5; 5], [0.1, 0.2, 0.3, 0.4, 0.5], [-0.75; 5], [7.0; 5]];

const WORKLOADS: &[Workload] = &[
    workload!(stencil(n), [384, 256, 20], a: [n; 3] => [n; 3]),
    workload!(convolution(n, &WEIGHTS), [8192, 4096, 50], image: [n + 4; 2] => [n; 2]),
    workload!(transpose(n), [8192, 4096, 100], a: [n; 2] => [n; 2]),
    workload!(product(n), [4096, 500, 128], left: [n; 2], right: [n; 2] => [n; 2]),
];

/// Runs each variant, and checks that all give the same bits.
fn compare(report: &mut Report, workload: &str) {
    let results = VARIANTS.map(|variant| {
        let mut command = Command::new(std::env::current_exe().expect("the benchmark's own path"));
        let output = command.arg(workload).env(VARIANT, variant).env("OFFLOAD_INFO", "summary").output();
        let output = output.expect("the benchmark starts itself");
        let summary = String::from_utf8_lossy(&output.stderr);
        let row = summary
            .lines()
            .find_map(|line| line.split_once(&format!(" {workload} ")))
            .filter(|_| output.status.success());
        let numbers: Vec<f64> =
            row.unwrap_or_else(|| panic!("{summary}")).1.split_whitespace().map_while(|it| it.parse().ok()).collect();
        let [calls, on_gpu, on_cpu, ..] = numbers[..] else { panic!("{summary}") };
        report.figure(variant, (on_gpu + on_cpu) / calls, "ms");
        output.stdout
    });
    report.check(results.iter().all(|result| !result.is_empty() && *result == results[0]));
}

fn main() -> ExitCode {
    harness::run(WORKLOADS)
}
