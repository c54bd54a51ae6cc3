//! The builder moves bounds checks out of loops, and gives a thread several iterations. No result may show it:
//! every check still fires with its own index, and no iteration runs twice.

use offload::offload;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Large enough that a GPU's threads take groups of iterations, and no multiple of any group.
const LARGE: usize = 600_011;

#[track_caller]
fn assert_out_of_bounds(len: usize, index: usize, action: impl FnOnce()) {
    let payload = catch_unwind(AssertUnwindSafe(action)).expect_err("the region should panic");
    let message = payload.downcast_ref::<String>().expect("a region's payload is a `String`");
    assert!(message.contains(&format!("the len is {len} but the index is {index}")), "{message}");
}

#[offload]
fn add_shifted(from: usize, shift: usize, x: &[u32], y: &mut [u32]) {
    #[target]
    for i in from..y.len() {
        y[i] = y[i].wrapping_add(x[i.wrapping_add(shift)]);
    }
}

#[test]
fn a_group_runs_each_iteration_once_and_checks_both_ends() {
    let x: Vec<u32> = (0..LARGE as u32 + 1).collect();
    for from in [0, 1, 33] {
        let mut y = vec![5; LARGE];
        add_shifted(from, 1, &x, &mut y);
        assert!(y.into_iter().eq((0..LARGE).map(|i| if i < from { 5 } else { i as u32 + 6 })), "from {from}");
    }
    // With a multiple of every group, the last iteration ends a full one.
    for len in [LARGE, 1 << 20] {
        let x = vec![0; len];
        assert_out_of_bounds(len, len, || add_shifted(0, 1, &x, &mut vec![0; len]));
        assert_out_of_bounds(len, usize::MAX, || add_shifted(0, usize::MAX, &x, &mut vec![0; len]));
    }
}

#[offload]
fn add_neighbour_rows(width: usize, rows: std::ops::Range<usize>, a: &[u32], b: &mut [u32]) {
    #[target(collapse(2))]
    for j in rows {
        for i in 0..width {
            let at = j * width + i;
            b[at] += a[at.wrapping_sub(width)] + a[at + width];
        }
    }
}

#[test]
fn groups_of_rows() {
    for (width, height) in [(1000, 603), (3, 200_003), (200_003, 5)] {
        let a: Vec<u32> = (0..(width * height) as u32).collect();
        let mut b = vec![1; a.len()];
        add_neighbour_rows(width, 1..height - 1, &a, &mut b);
        let inside = |at: usize| (1..height - 1).contains(&(at / width));
        assert!(b.iter().copied().eq((0..a.len()).map(|at| if inside(at) { 1 + 2 * at as u32 } else { 1 })), "{width}");
        let short = &a[..a.len() - 1];
        assert_out_of_bounds(short.len(), short.len(), || add_neighbour_rows(width, 1..height - 1, short, &mut b));
    }
}

#[offload]
fn strided_sums(first: usize, step: usize, count: usize, x: &[u64], y: &mut [u64]) {
    #[target]
    for i in 0..y.len() {
        let mut sum = 0u64;
        for k in 0..count {
            sum = sum.wrapping_add(x[first.wrapping_add(i).wrapping_add(k.wrapping_mul(step))]);
        }
        y[i] += sum;
    }
}

#[test]
fn an_inner_loop_is_checked_at_every_step() {
    let x: Vec<u64> = (0..1000).collect();
    let mut y = vec![1; 10];
    strided_sums(0, 110, 10, &x, &mut y);
    assert!(y.iter().copied().eq((0..10).map(|i| 1 + 10 * i + 45 * 110)));
    y.fill(0);
    strided_sums(990, 110usize.wrapping_neg(), 10, &x, &mut y);
    assert!(y.iter().copied().eq((0..10).map(|i| 10 * i + 45 * 110)));
    strided_sums(5000, 1, 0, &x, &mut y);

    assert_out_of_bounds(1000, 1000, || strided_sums(1, 110, 10, &x, &mut y));
    assert_out_of_bounds(1000, usize::MAX, || strided_sums(989, 110usize.wrapping_neg(), 10, &x, &mut y));
    // The first and the last index are in bounds, and the one between has wrapped half way round.
    assert_out_of_bounds(1000, 1 << 63, || strided_sums(0, 1 << 63, 3, &x, &mut [0]));
}

#[offload]
fn narrow_sums(first: u32, step: u32, count: u32, x: &[u32], y: &mut [u32]) {
    #[target]
    for i in 0..y.len() {
        let mut sum = 0;
        for k in (0..count).rev() {
            sum += x[first.wrapping_add(k.wrapping_mul(step)) as usize];
        }
        y[i] = sum;
    }
}

#[test]
fn a_narrow_index_that_wraps_is_still_checked() {
    let (x, mut y) = ((0..100).collect::<Vec<u32>>(), [0; 40]);
    narrow_sums(3, 10, 10, &x, &mut y);
    assert_eq!(y, [480; 40]);
    assert_out_of_bounds(100, 1 << 31, || narrow_sums(0, 1 << 31, 3, &x, &mut y));
    assert_out_of_bounds(100, 100, || narrow_sums(10, 10, 10, &x, &mut y));
}

#[offload]
fn count_then_sum_segments(starts: &[usize], values: &[u32], visits: &mut [u32], sums: &mut [u32]) {
    #[target]
    for row in 0..sums.len() {
        visits[row] += 1;
        let mut sum = 0;
        for k in starts[row]..starts[row + 1] {
            // The loop ends before its range does, so a test of the whole range fails.
            if values[k] == 0 {
                break;
            }
            sum += values[k];
        }
        sums[row] = sum;
    }
}

#[test]
fn a_write_before_an_inner_loop_happens_once() {
    let (mut visits, mut sums) = ([0; 3], [9; 3]);
    count_then_sum_segments(&[0, 2, 2, 50], &[1, 2, 4, 8, 0], &mut visits, &mut sums);
    assert_eq!((visits, sums), ([1; 3], [3, 0, 12]));
    assert_out_of_bounds(4, 4, || count_then_sum_segments(&[0, 2, 2, 50], &[1, 2, 4, 8], &mut visits, &mut sums));
}

#[offload]
fn sparse_product(starts: &[u32], columns: &[u32], x: &[u64], y: &mut [u64]) {
    #[target]
    for row in 0..y.len() {
        let mut sum = 0u64;
        for k in starts[row] as usize..starts[row + 1] as usize {
            sum = sum.wrapping_add(x[columns[k] as usize]);
        }
        y[row] += sum;
    }
}

#[test]
fn an_index_that_is_data_is_checked_at_every_step() {
    let (starts, x) = ([0, 11, 11, 12], [1000, 1, 10, 100]);
    let (columns, mut y) = ([1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 0, 3], [5; 3]);
    sparse_product(&starts, &columns, &x, &mut y);
    assert_eq!(y, [1339, 5, 105]);
    for k in 0..columns.len() {
        let mut wrong = columns;
        wrong[k] = 4 + k as u32;
        assert_out_of_bounds(4, 4 + k, || sparse_product(&starts, &wrong, &x, &mut y));
    }
    assert_out_of_bounds(0, 0, || sparse_product(&[0, 1], &[0], &[], &mut [0]));
}

/// It ends only at 1, and is not inlined.
fn steps_to_one(n: u32) -> u64 {
    if n == 1 { 0 } else { 1 + steps_to_one(n / 2) * steps_to_one(n.div_ceil(2)) }
}

#[offload]
fn weigh_links(links: &[std::num::NonZeroU32], x: &[u64], y: &mut [u64]) {
    #[target]
    for i in 0..y.len() {
        let mut sum = 0u64;
        for link in links {
            sum = sum.wrapping_add(x[link.get() as usize] ^ u64::from(60 / *link) ^ steps_to_one(link.get()));
        }
        y[i] = sum;
    }
}

#[test]
fn no_code_sees_an_index_that_the_data_does_not_hold() {
    let links = |last| [1, 2, last].map(|to| std::num::NonZeroU32::new(to).unwrap());
    let mut y = [0; 3];
    weigh_links(&links(1), &[0; 3], &mut y);
    assert_eq!(y, [60 + (30 ^ 1) + 60; 3]);
    assert_out_of_bounds(3, 1 << 30, || weigh_links(&links(1 << 30), &[0; 3], &mut y));
}

#[offload]
fn add_products(n: usize, a: &[u32], b: &[u32], c: &mut [u32]) {
    #[target]
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0u32;
            for k in 0..n {
                sum = sum.wrapping_add(a[i * n + k].wrapping_mul(b[k * n + j]));
            }
            c[i * n + j] += sum;
        }
    }
}

#[test]
fn a_check_leaves_two_loops_when_the_outer_one_writes() {
    let (a, mut c) = ((0..25).collect::<Vec<u32>>(), [1; 25]);
    add_products(5, &a, &[2; 25], &mut c);
    assert!(c.into_iter().eq((0..25).map(|at| 21 + 50 * (at / 5))));
    assert_out_of_bounds(24, 24, || add_products(5, &a, &[2; 24], &mut c));
    assert_out_of_bounds(24, 24, || add_products(5, &a[..24], &[2; 25], &mut c));
}

struct Lazy(Option<Table>);

struct Table {
    values: [u32; 4],
}

impl std::ops::Deref for Lazy {
    type Target = Table;

    fn deref(&self) -> &Table {
        self.0.as_ref().expect("the table is loaded")
    }
}

#[offload]
fn look_up_if(loaded: bool, table: &Lazy, y: &mut [u32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = if loaded { table.values[i] } else { 7 };
    }
}

#[test]
fn an_array_in_a_branch_is_not_looked_up_early() {
    let mut y = [0; 4];
    look_up_if(false, &Lazy(None), &mut y);
    assert_eq!(y, [7; 4]);
    look_up_if(true, &Lazy(Some(Table { values: [1, 2, 3, 4] })), &mut y);
    assert_eq!(y, [1, 2, 3, 4]);
}

#[offload]
fn count_bytes(bytes: &[u8], counts: &mut [u32]) {
    #[target(reduction(+: counts))]
    for i in 0..bytes.len() {
        counts[bytes[i] as usize] += 1;
    }
}

#[test]
fn a_byte_is_checked_against_a_short_array() {
    let mut bytes: Vec<u8> = (0..255 * 4000).map(|i| (i % 255) as u8).collect();
    for len in [255, 256] {
        let mut counts = vec![0; len];
        count_bytes(&bytes, &mut counts);
        assert!(counts.into_iter().eq((0..len).map(|bin| if bin < 255 { 4000 } else { 0 })));
    }
    bytes[70_000] = 255;
    assert_out_of_bounds(255, 255, || count_bytes(&bytes, &mut [0; 255]));
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod code {
    use offload::__private::embedded_kernels;
    use offload::__private::kernels::contract::kernel::Kernel;

    fn kernel(function: &str) -> (&'static Kernel, &'static str) {
        let named = |kernel: &&Kernel| kernel.name.to_str().unwrap().starts_with(function);
        let kernel = embedded_kernels().find(named).expect("the region has a kernel");
        (kernel, kernel.code.ptx.to_str().unwrap())
    }

    /// The most loads with no branch between them.
    fn longest_run_of_loads(ptx: &str) -> usize {
        ptx.split("bra").map(|run| run.matches("ld.global").count()).max().unwrap()
    }

    #[test]
    fn a_streaming_loop_has_several_iterations_loads_in_flight() {
        let (kernel, ptx) = kernel("add_shifted");
        assert!(kernel.code.tiling.group >= 4, "a group of {}", kernel.code.tiling.group);
        assert!(longest_run_of_loads(ptx) >= 2 * kernel.code.tiling.group as usize, "{ptx}");
        assert!(!ptx.contains(".local"), "{ptx}");
    }

    #[test]
    fn an_inner_loop_loses_its_checks_and_unrolls() {
        for (function, loads) in [("strided_sums", 4), ("sparse_product", 8)] {
            let (kernel, ptx) = kernel(function);
            assert_eq!(kernel.code.tiling.group, 1);
            assert!(longest_run_of_loads(ptx) >= loads, "{ptx}");
        }
    }
}
