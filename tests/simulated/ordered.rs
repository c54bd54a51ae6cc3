//! What scans, pushes and searches ask of the driver, and how they go through batches and groups of tiles.

use crate::machine::{Config, Failure};
use crate::{assert_mentions, attempt, panic_of};
use offload::{Buffer, offload};

/// An element so large that a small GPU needs many batches.
type Wide = [u64; 16];

/// Pushes the running sum at every `step`th number, and leaves at `bad`. One kernel serves most tests.
#[offload]
fn sums(end: u64, step: u64, bad: u64, out: &mut Buffer<Wide>) -> Result<(u64, u64), u64> {
    let (mut sum, mut odd) = (5, 0);
    #[target(reduction(+: sum, odd), push(out))]
    for n in 0..end {
        sum += n;
        odd += n % 2;
        if n == bad {
            return Err(sum);
        }
        if n.is_multiple_of(step) {
            out.push([sum; 16]);
        }
    }
    Ok((sum, odd))
}

fn sum_up_to(n: u64) -> u64 {
    5 + n * (n + 1) / 2
}

fn expected(end: u64, step: u64) -> Vec<Wide> {
    (0..end).step_by(step as usize).map(|n| [sum_up_to(n); 16]).collect()
}

#[test]
fn batches_hand_on_their_values_and_a_buffer_stays_on_the_gpu() {
    Config::new(1).device_memory(16 << 20).run(|gpu| {
        let mut out = Buffer::default();
        // All iterations could push 2.5 MiB, and a batch has a tenth of that.
        let counts = gpu.count(|| {
            assert_eq!(sums(20_000, 700, u64::MAX, &mut out), Ok((sum_up_to(19_999), 10_000)));
            out.truncate(20);
            out.push([1; 16]);
        });
        assert!(counts.launches.len() >= 40 && counts.downloaded == 0, "{counts:?}");
        assert_eq!(out[..], [&expected(20_000, 700)[..20], &[[1; 16]]].concat());

        assert_eq!(sums(u64::MAX, 1, 7000, &mut out), Err(sum_up_to(7000)));
        assert_eq!(out.len(), 21);
    });
}

#[test]
fn tiles_make_groups() {
    // Nearly 600 warps get a tile each.
    Config::new(2).multiprocessors(20).run(|_| {
        let mut out = Buffer::default();
        assert_eq!(sums(19_000, 999, u64::MAX, &mut out), Ok((sum_up_to(18_999), 9500)));
        assert_eq!(out[..], expected(19_000, 999));
    });
}

#[test]
fn too_little_memory_leaves_a_pushed_array_as_it_was() {
    Config::new(3).device_memory(6 << 20).run(|_| {
        let mut out = Buffer::default();
        sums(90, 1, u64::MAX, &mut out).unwrap();
        assert_mentions(&panic_of(|| sums(60_000, 1, u64::MAX, &mut out)), &["out of memory"]);
        assert_eq!(out[..], expected(90, 1));
    });
}

#[test]
fn so_does_any_failure_of_the_driver() {
    for call in 0.. {
        let is_past_the_end = Config::new(call).device_memory(16 << 20).run(|gpu| {
            let mut out = Buffer::default();
            sums(3, 1, u64::MAX, &mut out).unwrap();
            gpu.fail_after(call, Failure::Once);
            let ended = attempt(|| sums(2100, 1000, u64::MAX, &mut out));
            let is_past_the_end = gpu.cancel_failure();
            assert_eq!(out[..], [expected(3, 1), expected(if ended.is_ok() { 2100 } else { 0 }, 1000)].concat());
            is_past_the_end
        });
        if is_past_the_end {
            return assert!(call > 10);
        }
    }
}
