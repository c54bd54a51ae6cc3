//! Solves Poisson's equation on the unit square by Jacobi iteration, with the grids kept on the GPU.
//!
//! A `Grid` stays there between regions, so the time loop moves nothing but one number every hundred sweeps.
//! `OFFLOAD_INFO=summary` shows that.

use offload::{Grid, offload};
use std::f64::consts::PI;
use std::time::Instant;

/// -∇²u = f on a square of points, with u = 0 on the edge.
struct Poisson {
    /// f, times the square of the spacing.
    source: Grid<f64, 2>,
    u: Grid<f64, 2>,
    next: Grid<f64, 2>,
}

fn spacing(n: usize) -> f64 {
    1.0 / (n - 1) as f64
}

/// The solution that the source is chosen to give.
fn exact(n: usize, [j, i]: [usize; 2]) -> f64 {
    let (x, y) = (i as f64 * spacing(n), j as f64 * spacing(n));
    (2.0 * PI * x).sin() * (3.0 * PI * y).sin()
}

#[offload]
impl Poisson {
    fn new(n: usize) -> Self {
        let source = Grid::from_fn([n, n], |at| 13.0 * (PI * spacing(n)).powi(2) * exact(n, at));
        Self { source, u: Grid::filled(0.0, [n, n]), next: Grid::filled(0.0, [n, n]) }
    }

    fn relaxed(&self, j: usize, i: usize) -> f64 {
        let u = &self.u;
        0.25 * (u[[j, i - 1]] + u[[j, i + 1]] + u[[j - 1, i]] + u[[j + 1, i]] + self.source[[j, i]])
    }

    /// Returns at once: regions on the same `Grid`s run in order.
    fn sweep(&mut self) {
        let [ny, nx] = self.u.shape();
        #[target(collapse(2), nowait)]
        for j in 1..ny - 1 {
            for i in 1..nx - 1 {
                self.next[[j, i]] = self.relaxed(j, i);
            }
        }
        std::mem::swap(&mut self.u, &mut self.next);
    }

    /// The largest change that the last sweep made.
    fn change(&self) -> f64 {
        let mut largest = 0.0_f64;
        #[target(reduction(max: largest))]
        for (new, old) in self.u.iter().zip(self.next.iter()) {
            largest = largest.max((new - old).abs());
        }
        largest
    }
}

fn solve(n: usize) {
    let start = Instant::now();
    let mut problem = Poisson::new(n);
    let converged = (100..=10 * n * n).step_by(100).find(|_| {
        (0..100).for_each(|_| problem.sweep());
        problem.change() < spacing(n).powi(4)
    });
    let sweeps = converged.expect("the iteration converges");

    let solution = Grid::from_fn([n, n], |at| exact(n, at));
    // This first access from the host brings the solution home.
    let error = problem.u.iter().zip(&solution).map(|(u, exact)| (u - exact).abs()).fold(0.0, f64::max);
    println!("{n} × {n} points, {sweeps} sweeps, {:.2?}: the largest error is {error:.2e}.", start.elapsed());
    assert!(error < 7.0 * spacing(n).powi(2), "the error is beyond that of the five-point stencil");
}

fn main() {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    solve(257);
}

#[test]
fn converges_to_the_exact_solution() {
    solve(33);
}
