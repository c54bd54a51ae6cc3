//! The accelerations of all pairs of bodies, with `fast_math`, where a team shares the bodies that pull at one.

use crate::gravity::{SOFTENING, acceleration, bodies};
use crate::harness::{Report, near};
use crate::inputs::sampled;
use crate::measure::{size, time};
use offload::{Buffer, offload};

#[offload]
fn accelerate(bodies: &Buffer<[f32; 4]>, out: &mut Buffer<[f32; 3]>) {
    #[target(fast_math)]
    for i in 0..bodies.len() {
        let p = bodies[i];
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        #[target(reduction(+: ax, ay, az))]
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

pub fn run(report: &mut Report) {
    let n = size(65_536, 300);
    let (bodies, mut out) = (bodies(n), Buffer::filled([f32::NAN; 3], n));
    report.ms("plain", time(|| accelerate(&bodies, &mut out)));
    let out = out.into_vec();
    let right = |i: usize| (0..3).all(|axis| near(out[i][axis], acceleration(&bodies, i, axis), 2e-4));
    report.check(sampled(n, size(251, 1), right));
}
