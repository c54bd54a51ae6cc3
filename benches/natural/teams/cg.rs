//! Conjugate gradients on a tridiagonal matrix, as one marked block around a solver's methods.

use crate::harness::{Report, near};
use crate::inputs::{all, filled, uniform};
use crate::measure::{median_trial, restore, size, waited};
use offload::{Buffer, offload};

struct Solver {
    x: Buffer<f64>,
    r: Buffer<f64>,
    p: Buffer<f64>,
    q: Buffer<f64>,
    residual: f64,
}

fn laplacian(u: &[f64], i: usize) -> f64 {
    2.0 * u[i] - if i > 0 { u[i - 1] } else { 0.0 } - if i + 1 < u.len() { u[i + 1] } else { 0.0 }
}

#[offload]
impl Solver {
    fn step(&mut self) {
        let (n, mut pq, mut fresh) = (self.x.len(), 0.0, 0.0);
        #[target(reduction(+: pq))]
        for i in 0..n {
            self.q[i] = laplacian(&self.p, i);
            pq += self.p[i] * self.q[i];
        }
        let alpha = self.residual / pq;
        #[target(reduction(+: fresh))]
        for i in 0..n {
            self.x[i] += alpha * self.p[i];
            self.r[i] -= alpha * self.q[i];
            fresh += self.r[i] * self.r[i];
        }
        let beta = fresh / self.residual;
        #[target]
        for i in 0..n {
            self.p[i] = self.r[i] + beta * self.p[i];
        }
        self.residual = fresh;
    }

    fn solve(&mut self, steps: usize) {
        #[target]
        {
            for _ in 0..steps {
                self.step();
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let steps = size(2000, 3);
    for (name, n) in [("small", size(1 << 14, 200)), ("large", size(1 << 18, 1500))] {
        let (b, zeros): (Buffer<f64>, _) = (filled(n, |i| uniform(i, 0, -1.0, 1.0)), Buffer::filled(0.0, n));
        let [x, r, p, q] = [(); 4].map(|()| zeros.clone());
        let mut solver = Solver { x, r, p, q, residual: 0.0 };
        let seconds = median_trial(|| {
            restore(&zeros, &mut solver.x);
            restore(&b, &mut solver.r);
            restore(&b, &mut solver.p);
            solver.residual = b.iter().map(|v| v * v).sum();
            waited(|| solver.solve(steps))
        });
        report.us(name, seconds / steps as f64);
        let (x, r) = (solver.x.into_vec(), solver.r.into_vec());
        report.check(x[n / 2] != 0.0 && all(n, |i| near(b[i] - laplacian(&x, i), r[i], 1e-5)));
    }
}
