//! The steps of `docs/tutorial.md`, which finds a matrix's largest eigenvalue by power iteration.
//!
//! `tutorial STEP [N]` times one step on a matrix of N × N elements, and checks its result against the plain program's.
//! With no argument, it runs every step on a small matrix.

use std::process::ExitCode;
use std::time::Instant;

/// The covariance of `n` sensors on a line, row after row.
fn covariance(n: usize) -> Vec<f64> {
    let distance = |k: usize| (k / n).abs_diff(k % n) as f64 / n as f64;
    (0..n * n).map(|k| (-20.0 * distance(k)).exp()).collect()
}

mod plain {
    fn multiply(matrix: &[f64], x: &[f64], y: &mut [f64]) {
        let n = x.len();
        for i in 0..n {
            let mut sum = 0.0;
            for j in 0..n {
                sum += matrix[i * n + j] * x[j];
            }
            y[i] = sum;
        }
    }

    pub fn largest_eigenvalue(matrix: &[f64], n: usize) -> f64 {
        let (mut x, mut y, mut norm) = (vec![1.0; n], vec![0.0; n], 0.0);
        for _ in 0..100 {
            multiply(matrix, &x, &mut y);
            norm = y.iter().map(|y| y * y).sum::<f64>().sqrt();
            for i in 0..n {
                x[i] = y[i] / norm;
            }
        }
        norm
    }
}

mod marked {
    use offload::offload;

    #[offload]
    fn multiply(matrix: &[f64], x: &[f64], y: &mut [f64]) {
        let n = x.len();
        #[target]
        for i in 0..n {
            let mut sum = 0.0;
            for j in 0..n {
                sum += matrix[i * n + j] * x[j];
            }
            y[i] = sum;
        }
    }

    pub fn largest_eigenvalue(matrix: &[f64], n: usize) -> f64 {
        let (mut x, mut y, mut norm) = (vec![1.0; n], vec![0.0; n], 0.0);
        for _ in 0..100 {
            multiply(matrix, &x, &mut y);
            norm = y.iter().map(|y| y * y).sum::<f64>().sqrt();
            for i in 0..n {
                x[i] = y[i] / norm;
            }
        }
        norm
    }
}

mod resident {
    use offload::{Buffer, offload};

    #[offload]
    fn multiply(matrix: &Buffer<f64>, x: &Buffer<f64>, y: &mut Buffer<f64>) {
        let n = x.len();
        #[target]
        for i in 0..n {
            let mut sum = 0.0;
            for j in 0..n {
                sum += matrix[i * n + j] * x[j];
            }
            y[i] = sum;
        }
    }

    #[offload]
    pub fn largest_eigenvalue(matrix: &Buffer<f64>, n: usize) -> f64 {
        let (mut x, mut y, mut norm) = (Buffer::filled(1.0, n), Buffer::filled(0.0, n), 0.0);
        for _ in 0..100 {
            multiply(matrix, &x, &mut y);
            #[target]
            let squares = y.iter().map(|y| y * y).sum::<f64>();
            norm = squares.sqrt();
            #[target]
            for i in 0..n {
                x[i] = y[i] / norm;
            }
        }
        norm
    }
}

mod inner {
    use offload::{Buffer, offload};

    #[offload]
    fn multiply(matrix: &Buffer<f64>, x: &Buffer<f64>, y: &mut Buffer<f64>) {
        let n = x.len();
        #[target]
        for i in 0..n {
            let mut sum = 0.0;
            #[target(reduction(+: sum))]
            for j in 0..n {
                sum += matrix[i * n + j] * x[j];
            }
            y[i] = sum;
        }
    }

    #[offload]
    pub fn largest_eigenvalue(matrix: &Buffer<f64>, n: usize) -> f64 {
        let (mut x, mut y, mut norm) = (Buffer::filled(1.0, n), Buffer::filled(0.0, n), 0.0);
        for _ in 0..100 {
            multiply(matrix, &x, &mut y);
            #[target]
            let squares = y.iter().map(|y| y * y).sum::<f64>();
            norm = squares.sqrt();
            #[target]
            for i in 0..n {
                x[i] = y[i] / norm;
            }
        }
        norm
    }
}

const STEPS: [&str; 4] = ["plain", "marked", "resident", "inner"];

/// A program's first region waits for the driver to start. This one keeps that wait out of the steps' times.
#[offload::offload]
fn warm_up() {
    let start = Instant::now();
    #[target]
    for _ in 0..1 {}
    let device = if offload::gpu_count() > 0 { "GPU" } else { "CPU" };
    println!("Regions run on the {device}, which took {:.3} s to start.", start.elapsed().as_secs_f64());
}

/// The time leaves out making the matrix, and includes copying it to the GPU.
fn run(step: &str, n: usize) -> f64 {
    let matrix = offload::Buffer::from(covariance(n));
    let start = Instant::now();
    let eigenvalue = match step {
        "plain" => plain::largest_eigenvalue(&matrix, n),
        "marked" => marked::largest_eigenvalue(&matrix, n),
        "resident" => resident::largest_eigenvalue(&matrix, n),
        "inner" => inner::largest_eigenvalue(&matrix, n),
        _ => unreachable!("`{step}` is not among the steps"),
    };
    println!("{step}, n = {n}: the largest eigenvalue is {eigenvalue:.9}, in {:.3} s.", start.elapsed().as_secs_f64());
    eigenvalue
}

fn compare(steps: &[&str], n: usize) {
    warm_up();
    let expected = run("plain", n);
    for &step in steps.iter().filter(|&&step| step != "plain") {
        // A reduction adds in another order, so its last bits may differ.
        let tolerance = if step == "marked" { 0.0 } else { 1e-12 * expected };
        let found = run(step, n);
        assert!((found - expected).abs() <= tolerance, "`{step}` gives {found}, and the plain program {expected}");
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        [] => compare(&STEPS, 512),
        [step] if STEPS.contains(&step) => compare(&[step], 8192),
        [step, n]
            if STEPS.contains(&step)
                && let Ok(n @ 1..) = n.parse() =>
        {
            compare(&[step], n)
        }
        _ => {
            eprintln!("Usage: tutorial [STEP [N]], where STEP is one of {STEPS:?}, and N is at least 1.");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn every_step_gives_the_plain_result() {
    compare(&STEPS, 20);
}

#[test]
fn the_plain_result_is_an_eigenvalue() {
    // The matrix [[1, c], [c, 1]] has the eigenvalues 1 + c and 1 - c.
    assert!((run("plain", 2) - (1.0 + (-10.0_f64).exp())).abs() < 1e-12);
}

#[test]
fn the_page_shows_this_code() {
    let unindent = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let source = unindent(include_str!("tutorial.rs"));
    let blocks: Vec<_> = include_str!("../docs/tutorial.md").split("```rust\n").skip(1).collect();
    assert!(blocks.len() >= STEPS.len());
    for block in blocks {
        let (code, _) = block.split_once("```").unwrap();
        assert!(source.contains(&unindent(code)), "this block of the page is not in the example:\n{code}");
    }
}
