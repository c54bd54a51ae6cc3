//! Launch shapes against a model of the loops in `entry`.

use crate::{Random, points};
use offload_kernels::contract::geometry::{Extent, Geometry, Limits, Needs, Point, outer_axis};
use offload_kernels::contract::tiling::Tiling;

const WARP: u64 = 32;

/// The groups that the thread at `thread` runs, in a grid of `threads`.
fn groups(extent: Extent, rank: usize, tiling: &Tiling, thread: [u64; 3], threads: [u64; 3]) -> Vec<Vec<Point>> {
    let ([width, height, depth], columns) = (tiling.iterations(extent), u64::from(tiling.columns));
    let is_wide = if rank == 1 { threads[0] >= width } else { threads[1] >= height };
    let group = if is_wide && !tiling.jammed { 1 } else { u64::from(tiling.group) };
    let along = |axis: usize, step: u64| (thread[axis]..).step_by((threads[axis] * step) as usize);
    let members =
        |count, first: u64, step: u64, end: u64| (0..count).map(move |k| first + k * step).filter(move |&at| at < end);
    let point = |mut at: [u64; 3]| {
        at.swap(0, tiling.lead);
        extent.point(at)
    };
    if rank == 1 {
        let firsts = along(0, 1).map(|t| t / WARP * WARP * group + t % WARP).take_while(|&first| first < width);
        return firsts.map(|first| members(group, first, WARP, width).map(|x| point([x, 0, 0])).collect()).collect();
    }
    let mut found = Vec::new();
    for z in along(2, 1).take_while(|&z| z < depth) {
        for y in along(1, 1).map(|row| row * group).take_while(|&y| y < height) {
            for x in along(0, columns).take_while(|&x| x < width) {
                let row = |y| members(columns, x, threads[0], width).map(move |x| point([x, y, z]));
                found.push(members(group, y, 1, height).flat_map(row).collect());
            }
        }
    }
    found
}

fn tiling(rank: usize, random: &mut Random) -> Tiling {
    let jammed = rank > 1 && random.below(4) == 0;
    Tiling {
        group: random.pick(&[1, 2, 4, 16]),
        columns: if jammed { random.pick(&[1, 2, 4]) } else { 1 },
        jammed,
        lead: random.pick(&[0, 0, 0, 1, 2]).min(rank - 1),
        block_width: random.pick(&[8, 32, 256]),
        once: false,
    }
}

fn launch(extent: Extent, rank: usize, tiling: &Tiling, random: &mut Random) -> Geometry {
    let limits = Limits {
        threads: random.pick(&[1, 2, 7, 31, 32, 33, 100, 256, 1024]),
        blocks: random.pick(&[1, 2, 3, 10, u64::MAX, u64::MAX]),
        multiprocessors: random.pick(&[1, 3, 132]),
        resident_threads: random.pick(&[128, 2048]),
    };
    let bin_bytes = random.pick(&[0, 0, 256, Needs::BIN_LIMIT]);
    let partial_size = random.pick(&[0, 0, 16, 1000, Needs::SHARED_LIMIT - bin_bytes]);
    let geometry = Geometry::new(extent, rank, tiling, Needs { partial_size, bin_bytes, ..Needs::default() }, limits);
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
    let (mut random, mut in_order, mut covered) = (Random(1), 0, 0);
    for round in 0..1200 {
        let rank = 1 + round % 4;
        let (tiling, mut extent) = (tiling(rank, &mut random), random.extent(rank, [1, 9, 5, 4][rank - 1]));
        extent.0[random.below(rank)] = 1 + random.below([3000, 300, 80, 80][rank - 1]);
        let geometry = launch(extent, rank, &tiling, &mut random);
        let threads: [u64; 3] = std::array::from_fn(|axis| u64::from(geometry.grid[axis] * geometry.block[axis]));
        let all = points(Extent([threads[0] as usize, threads[1] as usize, threads[2] as usize, 1]));
        let (axis, outer) = (outer_axis(rank), geometry.outer_iterations_per_block(extent, rank, &tiling));
        let covers = geometry.covers(extent, rank, &tiling);
        in_order += usize::from(outer.is_some());
        covered += usize::from(covers);
        let run = |thread: Point| {
            let groups = groups(extent, rank, &tiling, [0, 1, 2].map(|axis| thread[axis] as u64), threads);
            assert!(!covers || groups.len() <= 1, "{geometry:?} for {extent:?} with {tiling:?}");
            let (found, block) = (groups.concat(), thread[axis] / geometry.block[axis] as usize);
            assert!(outer.is_none_or(|outer| found.iter().all(|at| at[axis] / outer == block)), "{geometry:?}");
            found
        };
        let mut found: Vec<Point> = all.into_iter().flat_map(run).collect();
        found.sort_unstable_by_key(|&[x, y, z, w]| [w, z, y, x]);
        assert!(found == points(extent), "{geometry:?} for {extent:?} with {tiling:?}");
        assert!(found.iter().all(|&at| extent.point(extent.coordinates(at)) == at));
    }
    assert!(in_order > 100 && covered > 200, "few grids could run in pieces, or once: {in_order}, {covered}");
}

#[test]
fn huge_loops_stay_within_the_limits() {
    let mut random = Random(2);
    for round in 0..2000 {
        let rank = 1 + round % 4;
        let mut extent = random.extent(rank, 3);
        extent.0[random.below(rank)] = usize::MAX >> (5 + random.below(30));
        launch(extent, rank, &tiling(rank, &mut random), &mut random);
    }
}
