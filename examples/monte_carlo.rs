//! Estimates π by throwing darts, with the `rand` and `rand_pcg` crates running inside the region.
//!
//! Calling another crate's ordinary functions needs their bitcode: see `rustflags` in `.cargo/config.toml`.

use offload::offload;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;
use std::f64::consts::PI;
use std::time::Instant;

const DARTS_EACH: u64 = 256;

/// How many of one player's darts hit the quarter circle. Each player has a generator of its own.
fn hits_of(player: u64) -> u64 {
    let mut generator = Pcg32::seed_from_u64(player);
    let mut hits = 0;
    for _ in 0..DARTS_EACH {
        let (x, y): (f64, f64) = (generator.random(), generator.random());
        hits += u64::from(x * x + y * y < 1.0);
    }
    hits
}

#[offload]
fn hits(players: u64) -> u64 {
    let mut total = 0;
    #[target(reduction(+: total))]
    for player in 0..players {
        total += hits_of(player);
    }
    total
}

fn estimate(players: u64) {
    // A region computes exactly what the sequential loop does, so the darts are the same on any device.
    assert_eq!(hits(100), (0..100).map(hits_of).sum());

    let start = Instant::now();
    let darts = (players * DARTS_EACH) as f64;
    let pi = 4.0 * hits(players) as f64 / darts;
    let deviation = (PI * (4.0 - PI) / darts).sqrt();
    println!("π ≈ {pi:.6} ± {deviation:.6}, from {darts} darts in {:.2?}.", start.elapsed());
    assert!((pi - PI).abs() < 4.0 * deviation, "the estimate is too far from π");
}

fn main() {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    estimate(1 << 18);
}

#[test]
fn the_estimate_is_within_its_error() {
    estimate(1 << 10);
}
