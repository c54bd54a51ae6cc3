//! What a marked sort asks of the driver.

use crate::machine::{Config, Failure};
use crate::{assert_mentions, attempt, panic_of};
use offload::{Buffer, offload};

/// One kernel serves every test.
#[offload(nowait)]
fn start_sorting(x: &mut Buffer<u32>, end: usize) {
    #[target]
    x[..end].sort_by(u32::cmp);
}

fn falling(len: u32) -> Buffer<u32> {
    (0..len).rev().collect()
}

#[test]
fn a_buffer_stays_on_the_gpu_and_the_host_goes_on() {
    Config::new(1).lazy().run(|gpu| {
        let mut x = falling(4000);
        let counts = gpu.count(|| [10, 4000].into_iter().for_each(|end| start_sorting(&mut x, end)));
        // One tile takes one step, and two take three.
        assert_eq!((counts.uploaded, counts.downloaded, gpu.pending_kernels()), (16_000, 0, 4));
        assert!(x.iter().copied().eq(0..4000));
    });
}

#[test]
fn too_little_memory_loses_nothing() {
    const LEN: u32 = 3 << 20;
    Config::new(2).device_memory(20 << 20).run(|_| {
        let mut x = falling(LEN);
        start_sorting(&mut x, 2);
        assert_mentions(&panic_of(|| start_sorting(&mut x, LEN as usize)), &["out of memory", "before the start"]);
        start_sorting(&mut x, 3);
        assert_eq!(x.read(..4), [LEN - 3, LEN - 2, LEN - 1, LEN - 4]);
    });
}

#[test]
fn a_step_that_cannot_start_leaves_the_buffer_as_it_was_or_poisoned() {
    let mut poisoned = 0;
    for call in 0.. {
        let is_past_the_end = Config::new(call).run(|gpu| {
            let mut x = falling(4000);
            start_sorting(&mut x, 2);
            let before = x.to_vec();
            gpu.fail_after(call, Failure::Once);
            let started = attempt(|| start_sorting(&mut x, 4000));
            let is_past_the_end = gpu.cancel_failure();
            match attempt(|| x.to_vec()) {
                Ok(after) => assert!(after == if started.is_ok() { Vec::from_iter(0..4000) } else { before }),
                Err(_) => poisoned += 1,
            }
            is_past_the_end
        });
        if is_past_the_end {
            break;
        }
    }
    assert!(poisoned >= 2, "{poisoned}");
}
