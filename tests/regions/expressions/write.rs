//! Prints the kernels of a run of seeds, for `scripts/fuzz.sh`. Its arguments are the first seed and the last.

#[path = "../../../simulator/src/random.rs"]
mod random;

mod generator;

use random::Random;

fn main() {
    let seeds: Vec<u64> = std::env::args().skip(1).map(|text| text.parse().expect("a seed is a number")).collect();
    print!("{}", generator::source(seeds[0]..=seeds[1]));
}
