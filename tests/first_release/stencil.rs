//! Solves Poisson's equation on the unit square by Jacobi iteration, with the grids kept on the GPU.
//!
//! The grids are `Buffer`s, so the time loop moves nothing but one number every hundred sweeps.
//! `OFFLOAD_INFO=summary` shows that.

use offload::{Buffer, offload};
use std::f64::consts::PI;
use std::time::Instant;

/// -∇²u = f on `n` × `n` points, with u = 0 on the edge.
struct Poisson {
    n: usize,
    /// f, times the square of the spacing.
    source: Buffer<f64>,
    u: Buffer<f64>,
    next: Buffer<f64>,
}

fn spacing(n: usize) -> f64 {
    1.0 / (n - 1) as f64
}

/// The solution that the source is chosen to give.
fn exact(n: usize, point: usize) -> f64 {
    let (x, y) = ((point % n) as f64 * spacing(n), (point / n) as f64 * spacing(n));
    (2.0 * PI * x).sin() * (3.0 * PI * y).sin()
}

#[offload]
impl Poisson {
    fn new(n: usize) -> Self {
        let source = (0..n * n).map(|point| 13.0 * (PI * spacing(n)).powi(2) * exact(n, point)).collect();
        Self { n, source, u: Buffer::filled(0.0, n * n), next: Buffer::filled(0.0, n * n) }
    }

    fn relaxed(&self, point: usize) -> f64 {
        let (u, n) = (&self.u, self.n);
        0.25 * (u[point - 1] + u[point + 1] + u[point - n] + u[point + n] + self.source[point])
    }

    /// Returns at once: regions on the same `Buffer`s run in order.
    fn sweep(&mut self) {
        let n = self.n;
        #[target(collapse(2), nowait)]
        for row in 1..n - 1 {
            for col in 1..n - 1 {
                self.next[row * n + col] = self.relaxed(row * n + col);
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

    // This first access from the host brings the solution home.
    let error = problem.u.iter().enumerate().map(|(point, u)| (u - exact(n, point)).abs()).fold(0.0, f64::max);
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
