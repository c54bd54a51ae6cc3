//! Heat in a plate by red-black over-relaxation, with the residual on the host after each half sweep.
//! The time is one iteration's: two small launches, each waited for.

use crate::harness::{Report, near};
use crate::inputs::all;
use crate::measure::{size, time};
use offload::{Buffer, offload};

const OMEGA: f32 = 1.85;

/// The finite-volume coefficients of `n` by `n` cells.
struct Plate {
    n: usize,
    centre: Buffer<f32>,
    west: Buffer<f32>,
    east: Buffer<f32>,
    south: Buffer<f32>,
    north: Buffer<f32>,
    source: Buffer<f32>,
}

impl Plate {
    fn new(n: usize) -> Self {
        let table = |value: &dyn Fn(usize, usize) -> f32| (0..n * n).map(|c| 0.01 * value(c % n, c / n)).collect();
        let edge = |at: usize| f32::from(at == 0 || at == n - 1);
        Self {
            n,
            centre: table(&|x, y| 4.0 + edge(x) + edge(y)),
            west: table(&|x, _| f32::from(x > 0)),
            east: table(&|x, _| f32::from(x < n - 1)),
            south: table(&|_, y| f32::from(y > 0)),
            north: table(&|_, y| f32::from(y < n - 1)),
            source: table(&|_, y| 2.0 * f32::from(y == n - 1)),
        }
    }

    fn relax(&self, x: usize, y: usize, old: f32, [w, e, s, n]: [f32; 4]) -> f32 {
        let c = y * self.n + x;
        let inflow = self.source[c] + self.west[c] * w + self.east[c] * e + self.south[c] * s + self.north[c] * n;
        old * (1.0 - OMEGA) + OMEGA * (inflow / self.centre[c])
    }
}

/// Relaxes one colour of `t`, which has a border of one cell, and returns the squared change.
#[offload]
fn sweep(plate: &Plate, t: &mut Buffer<f32>, colour: usize) -> f32 {
    let (n, width, mut change) = (plate.n, plate.n + 2, 0.0);
    #[target(collapse(2), shared(t), reduction(+: change))]
    for y in 0..n {
        for half in 0..n / 2 {
            let x = 2 * half + (y + colour) % 2;
            let c = (y + 1) * width + x + 1;
            let new = plate.relax(x, y, t[c], [t[c - 1], t[c + 1], t[c - width], t[c + width]]);
            change += (new - t[c]).powi(2);
            t[c] = new;
        }
    }
    change
}

/// One iteration as a plain loop, and its squared change.
fn iterate_plainly(plate: &Plate, t: &mut [f32]) -> f64 {
    let (width, mut change) = (plate.n + 2, 0.0);
    for colour in 0..2 {
        for y in 0..plate.n {
            for x in ((y + colour) % 2..plate.n).step_by(2) {
                let c = (y + 1) * width + x + 1;
                let new = plate.relax(x, y, t[c], [t[c - 1], t[c + 1], t[c - width], t[c + width]]);
                change += f64::from(new - t[c]).powi(2);
                t[c] = new;
            }
        }
    }
    change
}

pub fn run(report: &mut Report) {
    let n = size(1024, 32);
    let plate = Plate::new(n);
    let mut want = vec![0.0; (n + 2).pow(2)];
    let mut t = Buffer::filled(0.0, want.len());
    let iterate = |t: &mut Buffer<f32>| sweep(&plate, t, 0) + sweep(&plate, t, 1);
    let same_changes = (0..10).all(|_| near(iterate(&mut t), iterate_plainly(&plate, &mut want), 1e-3));
    let got = t.read(..);
    let mut change = 0.0;
    report.ms("plain", time(|| change = iterate(&mut t)));
    report.check(same_changes && all(want.len(), |c| near(got[c], want[c], 1e-4)) && change.is_finite());
}
