//! A panic in an iteration reaches the host, and the device stays usable.

use offload::offload;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn panic_message(action: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(action)).expect_err("the region should panic");
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(other) => other.downcast_ref::<&str>().expect("a text payload").to_string(),
    }
}

#[offload]
fn halve(y: &mut [u32]) {
    #[target]
    for i in 0..y.len() {
        assert!(y[i] % 2 == 0, "cannot halve an odd number");
        y[i] /= 2;
    }
}

// The fault: a failure on the device goes unnoticed, or breaks later regions.
// After llvm-project offloading/assert.cpp.
#[test]
fn failed_assertion_reaches_the_host() {
    let mut y = vec![8; 1000];
    y[617] = 3;
    let message = panic_message(|| halve(&mut y));
    assert!(message.contains("cannot halve an odd number"), "{message}");
    let mut y = vec![8; 1000];
    halve(&mut y);
    assert_eq!(y, [4; 1000]);
}

#[offload]
fn gather(source: &[f32], picks: &[u32], out: &mut [f32]) {
    #[target]
    for i in 0..out.len() {
        out[i] = source[picks[i] as usize];
    }
}

// The fault: the optimiser deletes the bounds check on a data-dependent index.
// After NVlabs/cuda-oxide #396.
#[test]
fn gather_keeps_its_bounds_check() {
    let source: Vec<f32> = (0..256).map(|i| i as f32).collect();
    let mut picks: Vec<u32> = (0..256).rev().collect();
    let mut out = vec![0.0; 256];
    for outside in [256, 1 << 20] {
        picks[100] = outside;
        let message = panic_message(|| gather(&source, &picks, &mut out));
        assert!(message.contains("index out of bounds"), "{message}");
    }
    picks[100] = 155;
    gather(&source, &picks, &mut out);
    assert!(out.iter().eq(source.iter().rev()));
}
