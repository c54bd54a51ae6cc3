//! Solves Poisson's equation on ndarray's arrays by Jacobi iteration, in three ways that move different amounts.
//!
//! 1. An `Array2` lives on the host, so each region copies what it uses to the GPU, and what it writes back. For a
//!    loop as light as a sweep, that takes longer than the work.
//! 2. A marked block around the whole solver is one region, so the arrays travel once. But only one team of threads
//!    runs it, which suits small problems.
//! 3. `Grid::from` takes an array over. A `Grid` stays on the GPU between regions, each of which has the whole GPU.
//!
//! `OFFLOAD_INFO=summary` shows the bytes that each region moves.
//! In your own crate, turn on the feature `ndarray` of `offload-rs`.

use ndarray::{Array2, ArrayViewMut1};
use offload::{Grid, offload};
use std::ops::Index;
use std::time::Instant;

/// A solver stops once no point misses its equation by more than this.
const TOLERANCE: f64 = 1e-7;
/// How many pairs of sweeps come between two looks at the residual.
const PAIRS: usize = 20;

/// The solution at a point of the unit square. It is a cubic, for which the five-point stencil is exact.
fn exact(x: f64, y: f64) -> f64 {
    x * x * x + 2.0 * y * y * y - x * y
}

/// -∇²u = f, with u given on the edge.
struct Poisson<A> {
    /// f, times the square of the spacing.
    source: A,
    u: A,
    next: A,
}

/// A view may have any stride. The region touches only its own elements.
#[offload]
fn set_edge(mut edge: ArrayViewMut1<f64>, value: impl Fn(f64) -> f64 + Sync) {
    let spacing = 1.0 / (edge.len() - 1) as f64;
    #[target]
    for (k, point) in edge.iter_mut().enumerate() {
        *point = value(k as f64 * spacing);
    }
}

fn problem(n: usize) -> Poisson<Array2<f64>> {
    let mut u = Array2::zeros((n, n));
    set_edge(u.column_mut(0), |y| exact(0.0, y));
    set_edge(u.column_mut(n - 1), |y| exact(1.0, y));
    set_edge(u.row_mut(0), |x| exact(x, 0.0));
    set_edge(u.row_mut(n - 1), |x| exact(x, 1.0));
    let source = Array2::from_shape_fn((n, n), |(j, i)| -((6 * i + 12 * j) as f64) / ((n - 1) as f64).powi(3));
    Poisson { source, next: u.clone(), u }
}

fn relaxed<A: Index<[usize; 2], Output = f64>>(u: &A, source: &A, j: usize, i: usize) -> f64 {
    0.25 * (u[[j, i - 1]] + u[[j, i + 1]] + u[[j - 1, i]] + u[[j + 1, i]] + source[[j, i]])
}

/// The solver on ndarray's arrays.
#[offload]
mod on_arrays {
    use super::*;

    fn sweep(u: &Array2<f64>, source: &Array2<f64>, next: &mut Array2<f64>) {
        let n = u.shape()[0];
        #[target(collapse(2))]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                next[[j, i]] = relaxed(u, source, j, i);
            }
        }
    }

    fn residual(u: &Array2<f64>, source: &Array2<f64>) -> f64 {
        let (n, mut largest) = (u.shape()[0], 0.0_f64);
        #[target(collapse(2), reduction(max: largest))]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                largest = largest.max(4.0 * (relaxed(u, source, j, i) - u[[j, i]]).abs());
            }
        }
        largest
    }

    pub fn solve(Poisson { source, u, next }: &mut Poisson<Array2<f64>>) {
        while residual(u, source) > TOLERANCE {
            for _ in 0..PAIRS {
                sweep(u, source, next);
                sweep(next, source, u);
            }
        }
    }
}

/// The same loops. A sweep that writes only a `Grid` need not wait, either.
#[offload]
mod on_grids {
    use super::*;

    fn sweep(u: &Grid<f64, 2>, source: &Grid<f64, 2>, next: &mut Grid<f64, 2>) {
        let n = u.shape()[0];
        #[target(collapse(2), nowait)]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                next[[j, i]] = relaxed(u, source, j, i);
            }
        }
    }

    fn residual(u: &Grid<f64, 2>, source: &Grid<f64, 2>) -> f64 {
        let (n, mut largest) = (u.shape()[0], 0.0_f64);
        #[target(collapse(2), reduction(max: largest))]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                largest = largest.max(4.0 * (relaxed(u, source, j, i) - u[[j, i]]).abs());
            }
        }
        largest
    }

    pub fn solve(Poisson { source, u, next }: &mut Poisson<Grid<f64, 2>>) {
        while residual(u, source) > TOLERANCE {
            for _ in 0..PAIRS {
                sweep(u, source, next);
                sweep(next, source, u);
            }
        }
    }
}

fn with_copies(mut problem: Poisson<Array2<f64>>) -> Array2<f64> {
    on_arrays::solve(&mut problem);
    problem.u
}

#[offload]
fn in_one_block(mut problem: Poisson<Array2<f64>>) -> Array2<f64> {
    #[target]
    {
        on_arrays::solve(&mut problem);
    }
    problem.u
}

fn as_grids(Poisson { source, u, next }: Poisson<Array2<f64>>) -> Array2<f64> {
    let mut problem = Poisson { source: Grid::from(source), u: Grid::from(u), next: Grid::from(next) };
    on_grids::solve(&mut problem);
    // This brings the solution home.
    problem.u.view().to_owned()
}

fn solve(n: usize, name: &str, solver: fn(Poisson<Array2<f64>>) -> Array2<f64>) {
    // Before the clock starts, the driver compiles the kernels.
    solver(problem(3));
    let (problem, start) = (problem(n), Instant::now());
    let u = solver(problem);
    println!("{n} × {n} points, {name}: {:.2?}.", start.elapsed());

    // The maximum principle bounds the error by the residual.
    let spacing = 1.0 / (n - 1) as f64;
    for ((j, i), u) in u.indexed_iter() {
        let error = (u - exact(i as f64 * spacing, j as f64 * spacing)).abs();
        assert!(error <= TOLERANCE / (8.0 * spacing * spacing), "{name}: the error at [{j}, {i}] is {error:.2e}");
    }
}

fn compare(n: usize) {
    solve(n, "copied for each region", with_copies);
    solve(n, "in one block", in_one_block);
    solve(n, "as grids", as_grids);
}

fn main() {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    compare(129);
}

#[test]
fn each_way_finds_the_exact_solution() {
    compare(11);
}
