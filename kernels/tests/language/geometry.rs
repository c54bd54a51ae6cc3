//! Launch shapes against a model of the loops in `entry`.

use crate::{Random, points};
use offload_kernels::contract::geometry::{Extent, Geometry, Limits, Needs, Point, outer_axis};

const WARP: u64 = 32;

/// The points that the thread at `thread` runs, in a grid of `threads`.
fn visits(extent: Extent, rank: usize, group: u64, thread: [u64; 3], threads: [u64; 3]) -> Vec<Point> {
    let [width, height, third, fourth] = extent.0.map(|count| count as u64);
    let along = |axis: usize| (thread[axis]..).step_by(threads[axis] as usize);
    let members =
        |first: u64, step: u64, end: u64| (0..group).map(move |k| first + k * step).filter(move |&at| at < end);
    let mut found = Vec::new();
    if rank == 1 {
        for first in along(0).map(|t| t / WARP * WARP * group + t % WARP).take_while(|&first| first < width) {
            found.extend(members(first, WARP, width).map(|x| [x, 0, 0]));
        }
    } else {
        let layers = if rank == 2 { vec![0] } else { along(2).take_while(|&z| z < third * fourth).collect() };
        for (z, row) in
            layers.iter().flat_map(|&z| along(1).take_while(|row| row * group < height).map(move |row| (z, row)))
        {
            for x in along(0).take_while(|&x| x < width) {
                found.extend(members(row * group, 1, height).map(|y| [x, y, z]));
            }
        }
    }
    found.into_iter().map(|at| extent.point(at)).collect()
}

fn launch(extent: Extent, rank: usize, group: u32, random: &mut Random) -> Geometry {
    let limits = Limits {
        threads: random.pick(&[1, 2, 7, 31, 32, 33, 100, 256, 1024]),
        blocks: random.pick(&[1, 2, 3, 10, u64::MAX, u64::MAX]),
        multiprocessors: random.pick(&[1, 3, 132]),
        resident_threads: random.pick(&[128, 2048]),
    };
    let bin_bytes = random.pick(&[0, 0, 256, Needs::BIN_LIMIT]);
    let partial_size = random.pick(&[0, 0, 16, 1000, Needs::SHARED_LIMIT - bin_bytes]);
    let geometry = Geometry::new(extent, rank, group, Needs { partial_size, result_bytes: 0, bin_bytes }, limits);
    let threads: u32 = geometry.block.iter().product();
    let context = format!("{geometry:?} for {extent:?} under {limits:?}");
    assert!(
        (1..=limits.threads.min(Geometry::BLOCK_THREADS)).contains(&threads) && geometry.block[2] <= 64,
        "{context}"
    );
    assert!((1..=limits.blocks).contains(&geometry.blocks()), "{context}");
    assert!(geometry.grid[0] <= i32::MAX as u32 && geometry.grid[1].max(geometry.grid[2]) <= 65_535, "{context}");
    assert!(
        (bin_bytes + threads as usize * partial_size..=Needs::SHARED_LIMIT).contains(&geometry.shared_bytes),
        "{context}"
    );
    assert!(geometry.partial_bytes >= geometry.blocks() as usize * partial_size, "{context}");
    geometry
}

#[test]
fn every_point_is_run_once() {
    let (mut random, mut in_order) = (Random(1), 0);
    for round in 0..1200 {
        let (rank, group) = (1 + round % 4, random.pick(&[1, 2, 4, 16]));
        let mut extent = random.extent(rank, [1, 9, 5, 4][rank - 1]);
        extent.0[random.below(rank)] = 1 + random.below([3000, 300, 80, 80][rank - 1]);
        let geometry = launch(extent, rank, group, &mut random);
        let threads: [u64; 3] = std::array::from_fn(|axis| u64::from(geometry.grid[axis] * geometry.block[axis]));
        let all = points(Extent([threads[0] as usize, threads[1] as usize, threads[2] as usize, 1]));
        let (axis, outer) = (outer_axis(rank), geometry.outer_iterations_per_block(extent, rank, group));
        let taken = if threads[usize::from(rank > 1)] >= extent.0[usize::from(rank > 1)] as u64 { 1 } else { group };
        in_order += usize::from(outer.is_some());
        let run = |thread: Point| {
            let found = visits(extent, rank, taken.into(), [0, 1, 2].map(|axis| thread[axis] as u64), threads);
            let block = thread[axis] / geometry.block[axis] as usize;
            assert!(outer.is_none_or(|outer| found.iter().all(|at| at[axis] / outer == block)), "{geometry:?}");
            found
        };
        let mut found: Vec<Point> = all.into_iter().flat_map(run).collect();
        found.sort_unstable_by_key(|&[x, y, z, w]| [w, z, y, x]);
        assert!(found == points(extent), "{geometry:?} for {extent:?} in groups of {group}");
        assert!(found.iter().all(|&at| extent.point(extent.coordinates(at)) == at));
    }
    assert!(in_order > 200, "few grids could run in pieces: {in_order}");
}

#[test]
fn huge_loops_stay_within_the_limits() {
    let mut random = Random(2);
    for round in 0..2000 {
        let rank = 1 + round % 4;
        let mut extent = random.extent(rank, 3);
        extent.0[random.below(rank)] = usize::MAX >> (5 + random.below(30));
        launch(extent, rank, random.pick(&[1, 4]), &mut random);
    }
}
