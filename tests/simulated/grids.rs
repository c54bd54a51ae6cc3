//! The calls and the bytes with which a `Grid`'s boxes move.

use crate::machine::{Config, Failure, Simulation};
use crate::{assert_mentions, attempt};
use offload::{Buffer, Grid, offload};
use std::array::from_fn;

#[offload]
fn sum_on(device: usize, x: &Buffer<u32>) -> u32 {
    let mut sum = 0;
    #[target(device(device), reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

/// The driver's copies, and the bytes that go up and down.
fn moved<R>(gpu: &Simulation, work: impl FnOnce() -> R) -> (u64, usize, usize) {
    let counts = gpu.count(|| drop(work()));
    (counts.copies, counts.uploaded, counts.downloaded)
}

fn numbered<const N: usize>(shape: [usize; N]) -> Grid<u32, N> {
    Grid::new(shape, (0..shape.iter().product::<usize>() as u32).collect::<Buffer<_>>())
}

/// Leaves the only fresh copy on the GPU.
fn sent_to_gpu<const N: usize>(u: Grid<u32, N>) -> Grid<u32, N> {
    let (shape, mut elements) = (u.shape(), u.into_buffer());
    // SAFETY: nothing uses the pointer.
    unsafe { elements.lend_to_gpu(None, |_, _| ()) }.unwrap();
    Grid::new(shape, elements)
}

/// A box in the far corner moves each way in so many copies, and nothing else moves.
#[track_caller]
fn assert_copies<const N: usize>(gpu: &Simulation, shape: [usize; N], lens: [usize; N], copies: u64) {
    let (mut u, mut on_host, values) = (sent_to_gpu(numbered(shape)), numbered(shape), numbered(lens));
    let (at, bytes) = (from_fn(|axis| shape[axis] - lens[axis]), 4 * values.len());
    let ranges = || from_fn(|axis| at[axis]..shape[axis]);
    assert_eq!(moved(gpu, || assert!(u.read(ranges()) == on_host.read(ranges()))), (copies, 0, bytes));
    assert_eq!(moved(gpu, || u.write(at, &values)), (copies, bytes, 0));
    on_host.write(at, &values);
    assert!(u == on_host);
}

#[test]
fn a_box_is_one_copy_unless_it_has_gaps_along_three_axes() {
    for config in [Config::new(1), Config::new(2).lazy().pinned_memory(0), Config::new(3).capturing()] {
        config.run(|gpu| {
            assert_copies(gpu, [500, 300], [500, 1], 1);
            assert_copies(gpu, [500, 300], [2, 300], 1);
            assert_copies(gpu, [500, 300], [0, 7], 0);
            assert_copies(gpu, [9, 8, 7], [5, 4, 3], 1);
            assert_copies(gpu, [6, 5, 4, 3, 2], [5, 5, 3, 2, 2], 1);
            assert_copies(gpu, [6, 5, 4, 3], [5, 1, 3, 2], 1);
            // The loop is over the shortest axes, wherever they are.
            assert_copies(gpu, [4, 9, 8, 3], [3, 8, 7, 2], 3);
            assert_copies(gpu, [50, 4, 9, 3, 3], [49, 3, 8, 2, 2], 6);
            // As any array, a large box goes in chunks of 1 MiB.
            assert_copies(gpu, [600, 1025], [600, 1024], 3);
        });
    }
}

#[test]
fn an_axis_whose_stride_is_above_the_drivers_limit_is_a_loop() {
    Config::new(4).max_pitch(400).run(|gpu| {
        assert_copies(gpu, [5, 100], [4, 3], 1);
        assert_copies(gpu, [5, 101], [4, 3], 4);
        assert_copies(gpu, [5, 200], [4, 150], 4);
        assert_copies(gpu, [4, 9, 20], [3, 8, 2], 3);
    });
}

#[test]
fn a_fill_takes_its_boxes_along_and_each_gpu_keeps_its_copy() {
    Config::new(5).devices(2).run(|gpu| {
        let (mut u, column) = (Grid::filled(1, [30, 20]), Grid::filled(2, [30, 1]));
        assert_eq!(moved(gpu, || (u.write([0, 3], &column), u.read([0..30, 2..5]), u.clone())), (0, 0, 0));
        assert_eq!(moved(gpu, || assert_eq!(sum_on(0, u.as_buffer()), 630)), (1, 120, 0));
        assert_eq!(moved(gpu, || assert_eq!(sum_on(1, u.as_buffer()), 630)), (1, 120, 0));
        assert_eq!(moved(gpu, || u.write([0, 9], &column)), (2, 240, 0));
        assert_eq!(moved(gpu, || assert_eq!([0, 1].map(|k| sum_on(k, u.as_buffer())), [660; 2])), (0, 0, 0));
    });
}

#[test]
fn a_report_counts_a_box_as_one_copy_at_its_line() {
    Config::new(6).set("OFFLOAD_INFO", "1").run(|gpu| {
        let mut u = sent_to_gpu(numbered([3, 3, 3, 3]));
        gpu.take_log();
        let (values, read_at) = (u.read([0..2, 0..2, 0..2, 0..2]), line!());
        let ((), written_at) = (u.write([1; 4], &values), line!());
        let log = gpu.take_log();
        let [down, up] = Vec::from_iter(log.lines())[..] else { panic!("{log}") };
        assert_mentions(down, &[&format!("grids.rs:{read_at}:"), "64 bytes, GPU 0 to host"]);
        assert_mentions(up, &[&format!("grids.rs:{written_at}:"), "64 bytes, host to GPU 0"]);
    });
}

#[test]
fn a_failed_read_panics_and_loses_nothing() {
    let failed_at = |call| {
        Config::new(call).run(|gpu| {
            let (u, ranges) = (sent_to_gpu(numbered([3, 3, 3, 3])), || [1..3, 1..3, 1..3, 1..3]);
            let expected = numbered([3, 3, 3, 3]).read(ranges());
            gpu.fail_after(call, Failure::Once);
            let first = attempt(|| u.read(ranges()));
            gpu.cancel_failure();
            assert!(first.iter().chain([&u.read(ranges())]).all(|found| *found == expected));
            first.err()
        })
    };
    let texts = Vec::from_iter((0..20).filter_map(failed_at));
    assert_eq!(texts.iter().filter(|text| text.contains("cuMemcpy3DAsync")).count(), 2, "{texts:?}");
}

#[test]
fn after_a_failed_write_all_copies_agree() {
    let failed_at = |call| {
        Config::new(call).devices(2).run(|gpu| {
            let (mut u, column) = (Grid::filled(1, [4, 4]), Grid::filled(2, [4, 1]));
            let sums = |u: &Grid<u32, 2>| [0, 1].map(|device| sum_on(device, u.as_buffer()));
            assert_eq!(sums(&u), [16; 2]);
            gpu.fail_after(call, Failure::Once);
            let written = attempt(|| u.write([0, 1], &column));
            gpu.cancel_failure();
            assert_eq!((sums(&u), u.iter().sum()), ([20; 2], 20));
            written.err()
        })
    };
    let texts = Vec::from_iter((0..30).filter_map(failed_at));
    assert_eq!(texts.iter().filter(|text| text.contains("cuMemcpy3DAsync")).count(), 2, "{texts:?}");
}
