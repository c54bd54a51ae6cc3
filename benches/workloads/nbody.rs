//! The accelerations of one step of an all-pairs simulation.

use crate::harness::{Report, median, near};
use crate::inputs::{filled, noise, sampled};
use offload::{Buffer, offload};

const BODIES: usize = 65_536;

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Body {
    x: f32,
    y: f32,
    z: f32,
    mass: f32,
}

fn acceleration(bodies: &[Body], i: usize) -> Body {
    let (p, mut sum) = (bodies[i], Body::default());
    for j in 0..BODIES {
        let q = bodies[j];
        let (dx, dy, dz) = (q.x - p.x, q.y - p.y, q.z - p.z);
        let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + 1e-3).sqrt();
        let pull = q.mass * inverse * inverse * inverse;
        sum.x += dx * pull;
        sum.y += dy * pull;
        sum.z += dz * pull;
    }
    sum
}

#[offload]
fn accelerate(bodies: &Buffer<Body>, out: &mut Buffer<Body>) {
    #[target]
    for i in 0..out.len() {
        out[i] = acceleration(bodies, i);
    }
}

#[offload]
fn accelerate_fast(bodies: &Buffer<Body>, out: &mut Buffer<Body>) {
    #[target(fast_math)]
    for i in 0..out.len() {
        out[i] = acceleration(bodies, i);
    }
}

pub fn run(report: &mut Report) {
    let bodies: Buffer<Body> = filled(BODIES, |i| {
        let random = |salt| noise(i, salt) as f32;
        Body { x: random(0), y: random(1), z: random(2), mass: (1.0 + random(3)) / BODIES as f32 }
    });
    let mut variant = |name, accelerate: fn(&Buffer<Body>, &mut Buffer<Body>)| {
        let mut out = Buffer::filled(Body { x: f32::NAN, ..Body::default() }, BODIES);
        report.ms(name, median(50, || accelerate(&bodies, &mut out)));
        let out = out.into_vec();
        report.check(sampled(BODIES, 251, |i| {
            let (got, want) = (out[i], acceleration(&bodies, i));
            near(got.x, want.x, 1e-4) && near(got.y, want.y, 1e-4) && near(got.z, want.z, 1e-4)
        }));
    };
    variant("plain", accelerate);
    variant("fast_math", accelerate_fast);
}
