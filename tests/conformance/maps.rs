//! What a region captures reaches the device, and what it writes comes back.

use offload::offload;

#[offload]
fn weigh(bias: i64, x: &[i64], weight: Box<[i64]>, mut total: Vec<i64>) -> Vec<i64> {
    #[target]
    for i in 0..total.len() {
        total[i] += weight[i] * (x[i] + bias);
    }
    total
}

// The fault: wrong direction inferred with no clause.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_map_default.
#[test]
fn directions_are_inferred() {
    let x: Vec<i64> = (1..=2000).collect();
    let weight = (0..2000).map(|i| 2 * i).collect();
    let total = weigh(20, &x, weight, vec![3; 2000]);
    assert_eq!(total, (0..2000).map(|i| 3 + 2 * i * (i + 21)).collect::<Vec<_>>());
}

#[offload]
fn set_every(step: usize, y: &mut [i32]) {
    #[target(map(from: y))]
    for i in 0..y.len() {
        if i % step == 0 {
            y[i] = 10;
        }
    }
}

#[offload]
fn set_first(n: usize, y: &mut [i32]) {
    #[target(map(from: y))]
    for i in 0..n {
        y[i] = 10;
    }
}

// The fault: no copy back, or junk in unassigned elements.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_map_from.
#[test]
fn from_keeps_what_is_not_assigned() {
    for n in [1024, 1000] {
        let mut y = vec![1; 1024];
        set_first(n, &mut y);
        assert_eq!(y, (0..1024).map(|i| if i < n { 10 } else { 1 }).collect::<Vec<_>>());
    }
    let mut y = vec![7; 1024];
    set_every(2, &mut y);
    assert_eq!(y, [10, 7].repeat(512));
}

#[offload]
fn consume_and_reset(a: &mut [i32], b: &mut [i32], c: &mut [i32], d: &mut [i32]) {
    #[target(map(tofrom: a), map(tofrom: b), map(tofrom: c), map(tofrom: d))]
    for i in 0..d.len() {
        d[i] += (a[i] + b[i] + 50) * c[i];
        a[i] = 10;
        b[i] = 11;
        c[i] = 12;
    }
}

// The fault: one of several arrays not moved both ways.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_map_tofrom.
#[test]
fn four_arrays_both_ways() {
    let mut a = vec![1; 2000];
    let mut b: Vec<i32> = (0..2000).collect();
    let mut c: Vec<i32> = (0..2000).map(|i| 2 * i).collect();
    let mut d = vec![0; 2000];
    consume_and_reset(&mut a, &mut b, &mut c, &mut d);
    assert_eq!(d, (0..2000).map(|i| (i + 51) * 2 * i).collect::<Vec<_>>());
    assert_eq!((a, b, c), (vec![10; 2000], vec![11; 2000], vec![12; 2000]));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Gear {
    Low = 1,
    High = 4,
}

type Scalars = (u8, f64, i16, Gear, f32, bool, i32, char);

#[offload]
fn broadcast(values: Scalars, out: &mut [Scalars]) {
    let (byte, double, short, gear, single, flag, int, letter) = values;
    #[target]
    for i in 0..out.len() {
        out[i] = (byte, double, short, gear, single, flag, int, letter);
    }
}

// The fault: scalars of mixed widths packed wrongly.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_defaultmap.
#[test]
fn scalars_of_every_width() {
    let values = (b'a', 10.45, -10, Gear::High, 5.5, true, 11, 'ß');
    let mut out = vec![(0, 0.0, 0, Gear::Low, 0.0, false, 0, ' '); 10_000];
    broadcast(values, &mut out);
    assert!(out.iter().all(|&seen| seen == values));
}

#[offload]
fn shift_and_scale(start: i32, y: &mut [i32]) {
    #[target(num_teams(8))]
    for i in 0..y.len() {
        let mut start = start;
        start += i as i32 + 1;
        y[i] *= start;
    }
}

// The fault: a copy leaks between iterations or launches.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_firstprivate.
#[test]
fn local_copy_starts_from_the_host_value() {
    for start in [10, -3] {
        let mut y: Vec<i32> = (0..1024).map(|i| 2 * i).collect();
        shift_and_scale(start, &mut y);
        assert_eq!(y, (0..1024).map(|i| 2 * i * (start + i + 1)).collect::<Vec<_>>());
    }
}

#[offload]
fn count_up(limits: &[u32], y: &mut [u32]) {
    #[target(num_teams(8), thread_limit(8))]
    for i in 0..y.len() {
        let mut steps = 0;
        while steps < limits[i] {
            steps += 1;
        }
        y[i] *= steps;
    }
}

// The fault: scratch shared between iterations.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_private.
#[test]
fn scratch_declared_in_the_body() {
    let limits: Vec<u32> = (1..=1024).collect();
    let mut y: Vec<u32> = (0..1024).map(|i| 2 * i).collect();
    count_up(&limits, &mut y);
    assert_eq!(y, (0..1024).map(|i| 2 * i * (i + 1)).collect::<Vec<_>>());
}

#[offload]
fn negate_by_index(lo: usize, hi: usize, x: &[i32], y: &mut [i32]) {
    #[target(map(to: x), map(from: y))]
    for i in lo..hi {
        y[i] = -x[i];
    }
}

#[offload]
fn negate_by_slicing(lo: usize, hi: usize, x: &[i32], y: &mut [i32]) {
    #[target]
    for (slot, v) in y[lo..hi].iter_mut().zip(&x[lo..hi]) {
        *slot = -v;
    }
}

// The fault: a section's lower bound ignored or applied twice.
// After OpenMP_VV 4.5 test_target_data_map_array_sections.
#[test]
fn part_of_an_array() {
    let x: Vec<i32> = (0..1000).collect();
    for (lo, hi) in [(1, 999), (0, 998), (1, 1000), (700, 701)] {
        let expected: Vec<i32> = (0..1000).map(|i| if (lo..hi).contains(&i) { -x[i] } else { 5 }).collect();
        for negate in [negate_by_index, negate_by_slicing] {
            let mut y = vec![5; 1000];
            negate(lo, hi, &x, &mut y);
            assert_eq!(y, expected, "{lo}..{hi}");
        }
    }
}

#[offload]
fn numbered_on_the_stack() -> [u32; 10_000] {
    let mut table: [u32; 10_000] = [10; 10_000];
    #[target]
    for i in 0..table.len() {
        table[i] += i as u32;
    }
    table
}

// The fault: a stack array is passed by value and its writes are lost.
// After OpenMP_VV 4.5 test_target_map_local_array.
#[test]
fn stack_array_is_mapped() {
    assert!(numbered_on_the_stack().into_iter().eq(10..10_010));
}

#[offload]
mod structs {
    pub struct Signal {
        pub name: String,
        pub gain: f32,
        pub offset: f32,
        pub samples: Vec<f32>,
    }

    impl Signal {
        pub fn calibrate(&mut self) {
            #[target]
            for i in 0..self.samples.len() {
                self.samples[i] = self.samples[i] * self.gain + self.offset;
            }
        }
    }

    pub struct Curve {
        pub scale: f64,
        pub points: Vec<f64>,
    }

    impl Curve {
        fn mirrored(&self, i: usize) -> f64 {
            self.scale * self.points[self.points.len() - 1 - i]
        }

        pub fn sample(&self, out: &mut [f64]) {
            #[target]
            for i in 0..out.len() {
                out[i] = self.mirrored(i);
            }
        }
    }
}

// The fault: using three fields drags in, or corrupts, the rest of the struct.
// After OpenMP/Examples target_struct_map.1.
#[test]
fn fields_are_captured_one_by_one() {
    let samples = (0..100).map(|i| i as f32).collect();
    let mut signal = structs::Signal { name: "probe".into(), gain: 2.0, offset: 4.0, samples };
    signal.calibrate();
    assert_eq!(signal.samples, (0..100).map(|i| (2 * i + 4) as f32).collect::<Vec<_>>());
    assert_eq!(signal.name, "probe");
}

// The fault: a host pointer left in a deep copy, or a stale copy reused.
// After OpenMP_VV 5.0 test_declare_mapper_target_struct.
#[test]
fn deep_copy_follows_owned_vectors() {
    let mut curve = structs::Curve { scale: 2.0, points: (0..1000).map(f64::from).collect() };
    let mut out = vec![0.0; 1000];
    curve.sample(&mut out);
    assert_eq!(out, (0..1000).rev().map(|i| f64::from(2 * i)).collect::<Vec<_>>());
    curve.points[999] = -4.0;
    curve.sample(&mut out);
    assert_eq!(out[..2], [-8.0, 1996.0]);
}

#[offload]
fn copy_and_count(x: &[f32], y: &mut [f32]) -> u32 {
    let mut copied: u32 = 9;
    #[target(map(to: x), map(from: y), reduction(+: copied))]
    for i in 0..y.len() {
        y[i] = x[i];
        copied += 1;
    }
    copied
}

// The fault: an empty array causes a launch of zero blocks, which the driver rejects.
// After numba/numba #5017.
#[test]
fn empty_arrays() {
    for n in 0..4 {
        let x = vec![2.5; n];
        let mut y = vec![0.0; n];
        assert_eq!(copy_and_count(&x, &mut y), 9 + n as u32);
        assert_eq!(y, x);
    }
}

#[offload]
fn overwrite_corner(w: usize, corner: &[i32], grid: &mut [i32]) {
    #[target(collapse(2), map(from: grid))]
    for i in 0..2 {
        for j in 0..2 {
            grid[i * w + j] = corner[i * 2 + j];
        }
    }
}

// The fault: copying a sub-block back overwrites the elements between its rows.
// After numba/numba #3553.
#[test]
fn gaps_between_written_rows_survive() {
    let mut grid: Vec<i32> = (0..12).collect();
    overwrite_corner(4, &[6, 7, 10, 11], &mut grid);
    assert_eq!(grid, [6, 7, 2, 3, 10, 11, 6, 7, 8, 9, 10, 11]);
}
