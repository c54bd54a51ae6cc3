//! The accelerations of all pairs of bodies, with `fast_math`, in four spellings that should cost the same.

use crate::harness::{Report, near};
use crate::inputs::{filled, noise, sampled};
use crate::measure::{size, time};
use offload::{Buffer, offload};

pub const SOFTENING: f32 = 1e-3;

struct Body {
    x: f32,
    y: f32,
    z: f32,
    mass: f32,
}

#[offload]
fn with_indices(x: &Buffer<f32>, y: &Buffer<f32>, z: &Buffer<f32>, mass: &Buffer<f32>, out: &mut Buffer<[f32; 3]>) {
    let n = out.len();
    #[target(fast_math)]
    for i in 0..n {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for j in 0..n {
            let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + SOFTENING).sqrt();
            let pull = mass[j] * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        out[i] = [ax, ay, az];
    }
}

#[offload]
fn with_zip(x: &Buffer<f32>, y: &Buffer<f32>, z: &Buffer<f32>, mass: &Buffer<f32>, out: &mut Buffer<[f32; 3]>) {
    #[target(fast_math)]
    for (i, acceleration) in out.iter_mut().enumerate() {
        let (xi, yi, zi) = (x[i], y[i], z[i]);
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for (((xj, yj), zj), mj) in x.iter().zip(y.iter()).zip(z.iter()).zip(mass.iter()) {
            let (dx, dy, dz) = (xj - xi, yj - yi, zj - zi);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + SOFTENING).sqrt();
            let pull = mj * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        *acceleration = [ax, ay, az];
    }
}

#[offload]
fn with_structs(bodies: &Buffer<Body>, out: &mut Buffer<[f32; 3]>) {
    #[target(fast_math)]
    for i in 0..bodies.len() {
        let body = &bodies[i];
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for other in bodies.iter() {
            let (dx, dy, dz) = (other.x - body.x, other.y - body.y, other.z - body.z);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + SOFTENING).sqrt();
            let pull = other.mass * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        out[i] = [ax, ay, az];
    }
}

#[offload]
fn with_arrays(bodies: &Buffer<[f32; 4]>, out: &mut Buffer<[f32; 3]>) {
    #[target(fast_math)]
    for i in 0..bodies.len() {
        let p = bodies[i];
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for q in bodies.iter() {
            let (dx, dy, dz) = (q[0] - p[0], q[1] - p[1], q[2] - p[2]);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + SOFTENING).sqrt();
            let pull = q[3] * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        out[i] = [ax, ay, az];
    }
}

pub fn acceleration(bodies: &[[f32; 4]], i: usize, axis: usize) -> f64 {
    let pull = |other: &[f32; 4]| {
        let apart = [0, 1, 2].map(|k| f64::from(other[k] - bodies[i][k]));
        let square = apart.iter().map(|d| d * d).sum::<f64>() + f64::from(SOFTENING);
        apart[axis] * f64::from(other[3]) / (square * square.sqrt())
    };
    bodies.iter().map(pull).sum()
}

/// Each one's position, and then its mass.
pub fn bodies(n: usize) -> Buffer<[f32; 4]> {
    filled(n, |i| {
        let random = |salt| noise(i, salt) as f32;
        [random(0), random(1), random(2), (1.0 + random(3)) / n as f32]
    })
}

pub fn run(report: &mut Report) {
    let n = size(65_536, 300);
    let arrays = bodies(n);
    let structs: Buffer<Body> = arrays.iter().map(|&[x, y, z, mass]| Body { x, y, z, mass }).collect();
    let [x, y, z, mass]: [Buffer<f32>; 4] = std::array::from_fn(|k| arrays.iter().map(|body| body[k]).collect());
    let mut variant = |name, accelerate: &dyn Fn(&mut Buffer<[f32; 3]>)| {
        let mut out = Buffer::filled([f32::NAN; 3], n);
        report.ms(name, time(|| accelerate(&mut out)));
        let out = out.into_vec();
        let right = |i: usize| (0..3).all(|axis| near(out[i][axis], acceleration(&arrays, i, axis), 2e-4));
        report.check(sampled(n, size(251, 1), right));
    };
    variant("indices", &|out| with_indices(&x, &y, &z, &mass, out));
    variant("zip", &|out| with_zip(&x, &y, &z, &mass, out));
    variant("structs", &|out| with_structs(&structs, out));
    variant("arrays", &|out| with_arrays(&arrays, out));
}
