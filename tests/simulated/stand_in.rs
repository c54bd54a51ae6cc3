//! The simulator itself: that it finds what these tests count on it to find, and what a program gets from its script.

use crate::interface::MESSAGE_PREFIX;
use crate::machine::Config;
use crate::regions::*;
use crate::{assert_mentions, attempt, panic_of, simulator};
use offload::{Buffer, gpu_count, offload, on_gpu};
use std::process::Output;

/// On the CPU this would be undefined behaviour.
#[offload]
fn read_far_past_the_end(x: &[u32]) -> u32 {
    let mut sum = 0;
    #[target(reduction(+: sum))]
    for i in 0..x.len() {
        if on_gpu() {
            // SAFETY: none, but the interpreter stops before the access.
            sum += unsafe { x.as_ptr().wrapping_add(i + (1 << 40)).read() };
        }
    }
    sum
}

#[offload]
fn write_one_place(x: &mut [u32]) {
    #[target]
    for (i, own) in x.iter_mut().enumerate() {
        if on_gpu() {
            // SAFETY: none, but the interpreter stops at the second write.
            unsafe { std::ptr::from_mut(own).sub(i).write(i as u32) };
        }
    }
}

#[test]
fn a_stop_fails_the_gpu_and_the_test_even_if_that_expects_a_panic() {
    let cases: [(fn(), _); 2] = [
        (|| _ = read_far_past_the_end(&[1; 4]), ["read_far_past_the_end", "in no allocation", "ld."]),
        (|| write_one_place(&mut [0; 100]), ["write_one_place", "race", "st."]),
    ];
    for (region, parts) in cases {
        let mut texts = Vec::new();
        let failure = panic_of(|| {
            Config::new(0).run(|_| texts = vec![panic_of(region), panic_of(|| increment_slice(&mut [0]))]);
        });
        assert_mentions(&failure, &parts);
        assert!(texts.len() == 2 && texts.iter().all(|text| text.contains("GPU 0 has failed")), "{texts:?}");
    }
}

#[test]
fn a_leak_fails_the_test() {
    let leak = |_| {
        let mut x = Buffer::filled(0, 1024);
        increment(&mut x);
        std::mem::forget(x);
    };
    assert_mentions(&panic_of(|| Config::new(0).run(leak)), &["leaked 4096 bytes"]);
}

/// Runs the next test under the script, from a folder outside the workspace.
fn run_program(variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = simulator::command();
    command.current_dir("/").args(["--ignored", "--nocapture", "--exact", "stand_in::program"]);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OFFLOAD_")) {
        command.env_remove(name);
    }
    let Output { status, stdout, stderr } = command.envs(variables.iter().copied()).output().unwrap();
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
#[ignore = "other tests run it in a process of its own"]
fn program() {
    println!("{} GPUs, in {}", gpu_count(), std::env::current_dir().unwrap().display());
    println!("4 MiB: {:?}", attempt(|| start_numbering(0..1, 1, &mut Buffer::filled(0, 1 << 20))));
    println!("stray read: {:?}", attempt(|| read_far_past_the_end(&[1; 4])));
}

#[test]
fn the_script_gives_a_program_its_gpu_whatever_the_callers_settings() {
    let unusable = [("OFFLOAD_TARGET", "cpu"), ("RUSTFLAGS", "--wrong"), ("CARGO_BUILD_TARGET", "none")];
    let (passed, output) = run_program(&unusable);
    assert!(passed, "{output}");
    assert_mentions(&output, &["1 GPUs, in /\n", "4 MiB: Ok", "stray read: Err", "CUDA_ERROR_ILLEGAL_ADDRESS"]);
    assert_mentions(&output, &[&format!("{MESSAGE_PREFIX}GPU 0 stops, with seed 0"), "in `read_far_past_the_end"]);
}

#[test]
fn variables_describe_a_programs_machine() {
    let set = [("OFFLOAD_SIMULATOR_GPUS", "3"), ("OFFLOAD_SIMULATOR_MEMORY", "1M"), ("OFFLOAD_SIMULATOR_SEED", "9")];
    assert_mentions(&run_program(&set).1, &["3 GPUs", "GPU 0 is out of memory", "with seed 9"]);
    let (passed, output) = run_program(&[("OFFLOAD_SIMULATOR_GPUS", "none")]);
    assert!(!passed && output.contains("OFFLOAD_SIMULATOR_GPUS is \"none\""), "{output}");
}

#[test]
fn a_record_that_cannot_be_written_fails_the_gpu() {
    let missing = concat!(env!("CARGO_TARGET_TMPDIR"), "/missing/record");
    let (_, output) = run_program(&[("OFFLOAD_SIMULATOR_RECORD", missing)]);
    assert_mentions(&output, &["OFFLOAD_SIMULATOR_RECORD is", "cannot be written", "4 MiB: Err"]);
}
