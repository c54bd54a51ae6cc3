//! A program of a large run. `scripts/fuzz.sh` builds it once for each file that `write.rs` has written.

#[path = "../../../simulator/src/random.rs"]
mod random;

mod harness;
#[allow(dead_code)]
#[path = "generator/types.rs"]
mod types;

use harness::kernels;
use random::Random;
use std::process::ExitCode;

include!(concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("CARGO_BIN_NAME"), ".rs"));

fn main() -> ExitCode {
    let launches = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a number of launches");
    let reports = check_all(launches);
    print!("{}", reports.concat().concat());
    println!("{} kernels checked", reports.len());
    ExitCode::from(u8::from(!reports.iter().all(Vec::is_empty)))
}
