//! What an iteration owns, however its index is spelt.

use super::{agrees, data, reals};
use offload::{Buffer, offload};
use std::ops::AddAssign;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

const HALO: usize = 2;

#[derive(Debug)]
struct Grid {
    nx: usize,
    shape: [usize; 2],
    u: Vec<i64>,
    v: Vec<i64>,
}

fn grid() -> Grid {
    Grid { nx: 11, shape: [11, 9], u: data(99), v: data(99) }
}

#[derive(Clone, Copy, Debug)]
struct Particle {
    position: Vector,
    velocity: Vector,
}

#[derive(Clone, Copy, Debug)]
struct Vector([f64; 2]);

impl AddAssign for Vector {
    fn add_assign(&mut self, other: Self) {
        self.0 = [self.0[0] + other.0[0], self.0[1] + other.0[1]];
    }
}

impl Vector {
    fn flip(&mut self) {
        self.0.swap(0, 1);
    }
}

fn particles() -> Vec<Particle> {
    reals(80).chunks(4).map(|r| Particle { position: Vector([r[0], r[1]]), velocity: Vector([r[2], r[3]]) }).collect()
}

#[test]
fn elements() {
    agrees! { y;
        let (mut y, n) = (data(41), 20);
        #[target]
        for i in 0..n {
            let far = y.len() - n + i;
            (y[i], y[far]) = (y[far] + y[n], y[i]);
        }
    }
    agrees! { y;
        let (mut y, n) = (data(40), 40);
        #[target]
        for i in 0..n {
            y[n - 1 - i] = i as i64;
        }
    }
    agrees! { y;
        let mut y = data(61);
        #[target]
        for i in 0..20 {
            let [even, odd] = [3 * i, (i << 1) + 1 + i];
            y[even] = y[3 * i + 2] + y[(3 * i + 5) % 60];
            y[odd] -= y[even];
        }
    }
    agrees! { p;
        let mut p = particles().into_boxed_slice();
        #[target(map(tofrom: p))]
        for i in 0..p.len() {
            p[i].position += p[i].velocity;
            p[i].velocity.flip();
            p[i].position.add_assign(p[i].velocity);
            let first = &mut p[i].velocity.0[i % 2];
            *first *= 2.0;
        }
    }
    agrees! { p;
        let mut p = particles();
        #[target(map(tofrom: p))]
        for i in 1..20 {
            p[i - 1].velocity.flip();
        }
    }
}

#[test]
fn halos_under_collapse() {
    agrees! { g;
        let mut g = grid();
        #[target(collapse(2))]
        for jj in HALO..9 - HALO {
            for kk in HALO..g.nx - HALO {
                let index = kk + jj * g.nx;
                g.u[index] = g.v[index + 1] + g.v[index - g.nx] + g.u[jj * g.nx] + g.u[kk];
            }
        }
    }
    agrees! { g;
        let (mut g, (x_min, y_min)) = (grid(), (1i32, 1i32));
        #[target(collapse(2))]
        for k in y_min - 2..=5 {
            for j in x_min - 2..=7 {
                let width = g.nx as i32;
                let cell = ((k - (y_min - 2)) * width + (j - (x_min - 2))) as usize;
                let cell = cell + 1;
                g.v[cell] += i64::from(j * k);
            }
        }
    }
    agrees! { y;
        let (mut y, shape) = (data(99), &grid());
        #[target(collapse(2))]
        for i in 0..7 {
            for j in 0..5 {
                const H: usize = 2;
                let &Grid { nx, .. } = shape;
                let [width, _] = &shape.shape;
                y[H + nx * (H + j) + i] = y[(j + H) * *width + (i + H)] * 3;
            }
        }
    }
}

#[test]
fn calls_and_macros_as_indices() {
    macro_rules! at {
        ($i:expr, $j:expr, $width:expr) => {
            $i + $j * $width
        };
    }
    agrees! { (w, y, z);
        let (mut w, mut y, mut z, nx) = (data(99), data(99), data(3 * 99), 11);
        let idx = |i: i32, j: i32| (j + 1) as usize * nx + (i + 1) as usize;
        #[target(collapse(2))]
        for j in 0..7 {
            for i in -1..9 {
                let (column, row) = ((i + 1) as usize, j as usize);
                y[at!(column, row + 1, nx)] += 1;
                w[idx(-1, j) + column] -= 1;
                for c in 0..3 {
                    z[idx(i, j) * 3 + c] = c as i64;
                }
            }
        }
    }
}

#[test]
fn rows() {
    agrees! { y;
        let (mut y, w) = (data(99), 11);
        #[target]
        for j in 1..8 {
            let base = j * w;
            for i in 1..w {
                y[base + i] += y[base + i - 1] + y[i];
            }
        }
    }
    agrees! { y;
        let (mut y, columns) = (data(30), &[2, 0, 1, 1, 2][..]);
        #[target]
        for (j, column) in (0..9).zip(columns) {
            y[3 * j + *column] = 0;
        }
    }
    agrees! { (y, z);
        let (x, mut y, mut z, w) = (data(60), data(60), data(60), 6);
        #[target]
        for j in 0..9 {
            let row = &mut y[j * w..(j + 1) * w];
            row.reverse();
            z[j * w..][..w].copy_from_slice(&x[j * w + 1..][..w]);
            z[j * w..][1..3].fill(0);
        }
    }
    agrees! { y;
        let (mut y, w) = (data(60), 6);
        #[target]
        for j in 0..10 {
            for e in 0..w {
                y[(j + 1) * w - 1 - e] = e as i64;
            }
        }
    }
    agrees! { y;
        let (mut y, block) = (data(61), 8);
        #[target]
        for first in (0..y.len()).step_by(block) {
            for e in 1..block.min(y.len() - first) {
                y[first + e] += y[first + e - 1];
            }
        }
    }
    agrees! { y;
        let (mut y, w) = (data(70), 7);
        #[target]
        for j in (1..9).step_by(2) {
            for e in 0..w {
                y[j * w + e] = y[(j - 1) * w + e] + y[(j + 1) * w + e];
            }
        }
    }
}

#[test]
fn lanes() {
    agrees! { y;
        let (mut y, n) = (data(6 * 12), 12);
        #[target]
        for i in 1..n - 1 {
            for e in 1..6 {
                y[e * n + i] += y[(e - 1) * n + i] + y[e * n];
            }
        }
    }
    agrees! { f;
        let (mut f, nx, ny) = (data(9 * 35), 7, 5);
        #[target(collapse(2))]
        for j in 0..ny {
            for i in 0..nx {
                let (cells, cell) = (nx * ny, j * nx + i);
                (0..9).for_each(|q| f[q * cells + cell] = f[(8 - q) * cells + cell] + 1);
            }
        }
    }
}

#[test]
fn an_element_that_is_not_always_assigned_keeps_its_old_value() {
    agrees! { (a, b, c, d);
        let (mut a, mut b, mut c, mut d) = (data(64), data(64), data(64), data(64));
        #[target(map(from: a, b, c, d))]
        for i in 0..32 {
            a[2 * i] = 1;
            if i % 3 == 0 {
                b[i] = 1;
            } else if i % 3 == 1 {
                b[i] = 2;
            }
            c[2 * i] = 1;
            c[(2 * i + 1).min(62)] = 2;
            d[i] = if matches!(d[i], value if value > 0) { 1 } else { 2 };
        }
    }
}

#[test]
fn shadowing_and_macros_in_the_body() {
    agrees! { (y, g);
        let (mut y, mut g) = (data(41), grid());
        #[target]
        for i in 0..40 {
            macro_rules! border {
                () => {
                    y[40]
                };
            }
            let sum = {
                let mut y = [0; 3];
                let i = i % 3;
                y[i] = border!();
                y.iter().sum::<i64>()
            };
            assert!(g.u[i] < 6000, "{} at {i}", g.u[i]);
            y[i] = sum + i64::from(matches!(g.u[i], ..0 | 7,));
            g.u[i] = match y[i] {
                y if y > g.u[i] => y,
                _ => y[i] - 1,
            };
        }
    }
}

#[test]
fn shared_takes_any_index() {
    agrees! { (y, z);
        let (mut y, mut z) = (data(31), data(45));
        let order = (0..10).map(|k| k * 7 % 31).collect::<Vec<_>>();
        let starts = [0, 0, 1, 3, 6, 10, 15, 21, 28, 36, 44];
        #[target(shared(y), unsafe(shared(z)))]
        for k in 0..10 {
            y[order[k]] += y[30];
            z[starts[k]..starts[k + 1]].sort_unstable();
        }
    }
    agrees! { y;
        let mut y = (0..20).map(|k| k + 20).chain([0; 20]).collect::<Vec<usize>>();
        #[target(shared(y))]
        for k in 0..20 {
            let target = y[k];
            y[target] = k;
        }
    }
}

#[test]
fn atomics_as_variables_and_fields() {
    #[derive(Debug, Default)]
    struct Counts {
        bins: [AtomicU32; 5],
        scale: u32,
    }
    agrees! { (counts, total);
        let (mut counts, mut total) = (Counts { scale: 3, ..Counts::default() }, AtomicUsize::new(4));
        let _ = (&mut counts, &mut total);
        #[target(atomic(counts.bins, total))]
        for i in 0..500 {
            counts.bins[i % counts.bins.len()].fetch_add(counts.scale, Relaxed);
            AtomicUsize::fetch_max(&total, i, Relaxed);
        }
    }
}

struct Solver {
    nx: usize,
    u: Buffer<i64>,
    w: Buffer<i64>,
}

#[offload]
impl Solver {
    fn idx(&self, i: usize, j: usize) -> usize {
        (j + 1) * self.nx + i + 1
    }

    fn apply(&self, i: usize, j: usize) -> i64 {
        self.u[self.idx(i, j) - 1] + self.u[self.idx(i, j + 1)] + self.w.len() as i64
    }

    fn step(&mut self) {
        #[target(collapse(2))]
        for j in 0..4 {
            for i in 0..self.nx - 2 {
                self.w[self.idx(i, j)] = self.apply(i, j);
            }
        }
    }
}

#[test]
fn self_whole_beside_a_written_buffer() {
    let mut solver = Solver { nx: 7, u: data(42).into(), w: data(42).into() };
    let mut expected = data(42);
    for (j, i) in (0..4).flat_map(|j| (0..5).map(move |i| (j, i))) {
        expected[solver.idx(i, j)] = solver.apply(i, j);
    }
    solver.step();
    assert_eq!(solver.w[..], expected);
}
