//! A pipeline of iterator chains whose data stays on the GPU: generate, filter, sort, scan and search.
//!
//! Take away each `#[target]`, and it is a plain rayon program with the same result.

use offload::{Buffer, offload};
use rayon::prelude::*;

const SECTORS: u32 = 360;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Star {
    sector: u32,
    brightness: u32,
}

/// A made-up star, from its number alone.
fn star(number: u32) -> Star {
    let bits = u64::from(number).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Star { sector: (bits >> 40) as u32 % SECTORS, brightness: (bits >> 20) as u32 % 1000 }
}

/// Gives the bright stars by sector, and the sector at which half of their light has been seen.
#[offload]
fn survey(count: u32) -> (Buffer<Star>, Option<u32>) {
    #[target]
    let mut bright: Buffer<Star> = (0..count).into_par_iter().map(star).filter(|star| star.brightness >= 900).collect();
    #[target]
    bright.par_sort_by_key(|star| star.sector);

    // The body reads the sum that it adds to, so this loop is a scan.
    let (mut light_so_far, mut light) = (Buffer::filled(0, bright.len()), 0);
    #[target(reduction(+: light))]
    for (so_far, star) in light_so_far.iter_mut().zip(&bright) {
        light += u64::from(star.brightness);
        *so_far = light;
    }

    #[target]
    let middle = (0..bright.len()).find_map(|i| (2 * light_so_far[i] >= light).then_some(bright[i].sector));
    (bright, middle)
}

fn main() {
    let count = 50_000_000;
    let (bright, middle) = survey(count);
    let device = if offload::gpu_count() > 0 { "GPU" } else { "CPU" };
    println!("{} of {count} stars are bright, as the {device} has found.", bright.len());
    println!("Half of their light comes from the sectors up to {}.", middle.expect("some are bright"));
}

#[test]
fn the_survey_is_that_of_plain_iterators() {
    let mut expected: Vec<_> = (0..20_000).map(star).filter(|star| star.brightness >= 900).collect();
    expected.sort_by_key(|star| star.sector);
    let light_up_to =
        |sector| expected.iter().filter(|star| star.sector <= sector).map(|star| star.brightness).sum::<u32>();
    let middle = (0..SECTORS).find(|&sector| 2 * light_up_to(sector) >= light_up_to(SECTORS));
    assert_eq!(survey(20_000), (Buffer::from(expected), middle));
}
