//! One step of D3Q19 lattice Boltzmann (BGK) in a lid-driven cavity, in `f64`.

use crate::harness::{Report, near};
use crate::inputs::{filled, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

const Q: usize = 19;
/// Opposite directions are neighbours: 1 and 2, 3 and 4, and so on.
#[rustfmt::skip]
const C: [[isize; 3]; Q] = [
    [0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 0, 1], [-1, 0, -1], [1, 0, -1], [-1, 0, 1],
    [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
];
const LID_SPEED: f64 = 0.02;

fn weight(q: usize) -> f64 {
    match q {
        0 => 1.0 / 3.0,
        1..=6 => 1.0 / 18.0,
        _ => 1.0 / 36.0,
    }
}

fn opposite(q: usize) -> usize {
    if q % 2 == 1 { q + 1 } else { q.saturating_sub(1) }
}

#[derive(Clone, Copy)]
struct Cavity {
    n: usize,
    omega: f64,
}

impl Cavity {
    /// The populations of cell `c` after streaming and collision. Bit `q` of `walls` says that link `q` is cut.
    fn update(&self, f: &[f64], c: usize, walls: u32, under_lid: bool) -> [f64; Q] {
        let (n, cells) = (self.n as isize, self.n.pow(3));
        let arrived: [f64; Q] = std::array::from_fn(|q| {
            let [cx, cy, cz] = C[q];
            if walls >> q & 1 == 0 {
                f[q * cells + c.wrapping_add_signed(-((cz * n + cy) * n + cx))]
            } else {
                let push = if under_lid && cz < 0 { 6.0 * weight(q) * cx as f64 * LID_SPEED } else { 0.0 };
                f[opposite(q) * cells + c] + push
            }
        });
        let rho: f64 = arrived.iter().sum();
        let u = [0, 1, 2].map(|axis| (0..Q).map(|q| arrived[q] * C[q][axis] as f64).sum::<f64>() / rho);
        let speed2 = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
        std::array::from_fn(|q| {
            let cu = C[q][0] as f64 * u[0] + C[q][1] as f64 * u[1] + C[q][2] as f64 * u[2];
            let equilibrium = weight(q) * rho * (1.0 + 3.0 * cu + 4.5 * cu * cu - 1.5 * speed2);
            arrived[q] + self.omega * (equilibrium - arrived[q])
        })
    }
}

#[offload]
fn step(cavity: Cavity, walls: &Buffer<u32>, f: &Buffer<f64>, next: &mut Buffer<f64>) {
    let (n, cells) = (cavity.n, cavity.n.pow(3));
    #[target(collapse(3))]
    for z in 1..n - 1 {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                let c = (z * n + y) * n + x;
                for (q, value) in cavity.update(f, c, walls[c], z == n - 2).into_iter().enumerate() {
                    next[q * cells + c] = value;
                }
            }
        }
    }
}

pub fn run(report: &mut Report) {
    let n = size(128, 10);
    let cells = n.pow(3);
    let cavity = Cavity { n, omega: 1.0 / (3.0 * LID_SPEED * (n - 2) as f64 / 100.0 + 0.5) };
    let place = |c: usize| [c % n, c / n % n, c / n / n].map(|at| at as isize);
    let is_fluid = |at: [isize; 3]| at.iter().all(|at| (1..n as isize - 1).contains(at));
    let cut = |at: [isize; 3], q: usize| !is_fluid([0, 1, 2].map(|axis| at[axis] - C[q][axis]));
    let walls: Buffer<u32> = filled(cells, |c| (0..Q).map(|q| u32::from(cut(place(c), q)) << q).sum());
    let mut f: Buffer<f64> = filled(Q * cells, |at| weight(at / cells));
    let mut other = f.clone();
    let advance = || {
        step(cavity, &walls, &f, &mut other);
        std::mem::swap(&mut f, &mut other);
    };
    report.ms("plain", time(advance));

    let (before, after) = (other.into_vec(), f.into_vec());
    let follows = |c: usize| {
        let want = cavity.update(&before, c, walls[c], c / n / n == n - 2);
        (0..Q).all(|q| near(after[q * cells + c], want[q], 1e-13))
    };
    let density = after.iter().sum::<f64>() / cells as f64;
    report.check(sampled(cells, 41, |c| !is_fluid(place(c)) || follows(c)) && near(density, 1.0, 1e-6));
}
