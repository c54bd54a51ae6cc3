//! Lennard-Jones forces in `f64` and reduced units, from a neighbour list, on a shaken cubic lattice.

use crate::harness::{Report, near};
use crate::inputs::{filled, sampled, uniform};
use crate::measure::{size, time};
use offload::{Buffer, offload};
use rayon::prelude::*;
use std::ops::{AddAssign, Mul, Sub};

const CUTOFF: f64 = 2.5;
const SPACING: f64 = 1.1;
const MAX_NEIGHBOURS: usize = 80;

#[derive(Clone, Copy, Default)]
struct Vec3 {
    x: f64,
    y: f64,
    z: f64,
}

impl Vec3 {
    fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }
}

impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z }
    }
}

impl Mul<f64> for Vec3 {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { x: self.x * factor, y: self.y * factor, z: self.z * factor }
    }
}

impl AddAssign for Vec3 {
    fn add_assign(&mut self, other: Self) {
        self.x += other.x;
        self.y += other.y;
        self.z += other.z;
    }
}

struct Atoms {
    positions: Buffer<Vec3>,
    counts: Buffer<u32>,
    /// A row of `MAX_NEIGHBOURS` for each atom, of which `counts` says how many are used.
    neighbours: Buffer<u32>,
}

#[offload]
impl Atoms {
    fn force_on(&self, i: usize) -> Vec3 {
        let mut force = Vec3::default();
        for k in 0..self.counts[i] as usize {
            let j = self.neighbours[i * MAX_NEIGHBOURS + k] as usize;
            let apart = self.positions[i] - self.positions[j];
            let r2 = apart.dot(apart);
            if r2 < CUTOFF * CUTOFF {
                let inverse2 = 1.0 / r2;
                let inverse6 = inverse2.powi(3);
                force += apart * (24.0 * inverse2 * inverse6 * (2.0 * inverse6 - 1.0));
            }
        }
        force
    }

    fn forces(&self, out: &mut Buffer<Vec3>) {
        #[target]
        for i in 0..out.len() {
            out[i] = self.force_on(i);
        }
    }
}

/// `side` cubed atoms. Each lists the sites within the square root of 6 spacings, which is a little past the cutoff.
fn lattice(side: usize) -> Atoms {
    let site = |i: usize| [i % side, i / side % side, i / side / side];
    let positions = filled(side.pow(3), |i| {
        let [x, y, z] = [0, 1, 2].map(|axis| SPACING * site(i)[axis] as f64 + uniform(i, axis as u64, -0.1, 0.1));
        Vec3 { x, y, z }
    });
    let around = |at: usize| at.saturating_sub(2)..side.min(at + 3);
    let list = |(i, row): (usize, &mut [u32])| {
        let ([x, y, z], mut count) = (site(i), 0);
        for w in around(z) {
            for v in around(y) {
                for u in around(x) {
                    if (1..=6).contains(&(u.abs_diff(x).pow(2) + v.abs_diff(y).pow(2) + w.abs_diff(z).pow(2))) {
                        row[count] = ((w * side + v) * side + u) as u32;
                        count += 1;
                    }
                }
            }
        }
        count as u32
    };
    let mut neighbours = vec![0; side.pow(3) * MAX_NEIGHBOURS];
    let counts: Vec<u32> = neighbours.par_chunks_mut(MAX_NEIGHBOURS).enumerate().map(list).collect();
    Atoms { positions, counts: counts.into(), neighbours: neighbours.into() }
}

pub fn run(report: &mut Report) {
    let atoms = lattice(size(100, 7));
    let mut forces = Buffer::filled(Vec3 { x: f64::NAN, ..Vec3::default() }, atoms.positions.len());
    report.ms("plain", time(|| atoms.forces(&mut forces)));
    let forces = forces.into_vec();
    report.check(sampled(forces.len(), size(61, 1), |i| {
        let (got, want) = (forces[i], atoms.force_on(i));
        near(got.x, want.x, 1e-10) && near(got.y, want.y, 1e-10) && near(got.z, want.z, 1e-10)
    }));
}
