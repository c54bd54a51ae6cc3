//! The programs that the tests run. Each checks its own results.

use ndarray::{Array2, s};
use offload::{Buffer, Grid, offload};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Only this kernel and those that call it add this number, so a test can find it in their PTX.
pub const KEY: u32 = 1_234_567_891;

/// It has padding, and so does its enum.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cell {
    flag: u8,
    value: Option<u32>,
    weight: f64,
}

const BLANK: Cell = Cell { flag: 0, value: None, weight: 0.0 };

fn cell(i: usize) -> Cell {
    Cell { flag: i as u8, value: (i % 3 == 2).then_some(i as u32 + KEY), weight: 0.0 / (i % 2) as f64 }
}

#[offload]
fn fill_cells(cells: &mut [Cell]) {
    #[target]
    for i in 1..cells.len() {
        cells[i] = cell(i);
    }
}

#[offload]
fn gather(rows: &[Vec<u32>], order: &[usize], y: &mut Buffer<u32>) {
    #[target(nowait)]
    for i in 0..order.len() {
        y[i] += rows[order[i]].iter().sum::<u32>();
    }
}

#[offload]
fn relax(u: &mut Grid<u32, 2>, w: &Grid<u32, 2>) {
    let [ny, nx] = w.shape();
    #[target(collapse(2))]
    for j in 1..ny - 1 {
        for i in 1..nx - 1 {
            u[[j, i]] = w[[j - 1, i]] + w[[j + 1, i]] + w[[j, i - 1]] + w[[j, i + 1]];
        }
    }
}

struct Solver {
    u: Buffer<u32>,
    next: Buffer<u32>,
    totals: Vec<u32>,
    steps: usize,
}

#[offload]
fn solve(solver: &mut Solver) {
    #[target]
    {
        while solver.steps < solver.totals.len() {
            let mut total = 0;
            #[target(reduction(+: total))]
            for (next, &u) in solver.next.iter_mut().zip(&solver.u) {
                *next = u.wrapping_add(KEY);
                total += u % 7;
            }
            std::mem::swap(&mut solver.u, &mut solver.next);
            solver.totals[solver.steps] = total;
            solver.steps += 1;
        }
    }
}

#[offload]
fn sift(x: &[u32], kept: &mut Vec<u32>) -> u32 {
    let mut total = 0;
    #[target(reduction(+: total), push(kept))]
    for &value in x {
        total += value;
        if value % 4 == 0 {
            kept.push(total + KEY);
        }
    }
    total
}

#[offload]
fn first_above(x: &[u32], bound: u32) -> Option<u32> {
    #[target]
    for &value in x {
        if value > bound {
            return Some(value + KEY);
        }
    }
    None
}

/// How many launches [`exact`] has.
pub const EXACT_LAUNCHES: usize = 15;

#[test]
#[ignore = "the tests start it"]
#[offload]
fn exact() {
    cells();
    block();
    pushes();
    exits();

    let (rows, mut y) = (vec![vec![1, 2], vec![], vec![4; 3000]], Buffer::filled(1, 4));
    (0..2).for_each(|_| gather(&rows, &[2, 0, 1], &mut y));
    assert_eq!(y[..], [24_001, 7, 1, 1]);

    // Large enough for proven code on the simulator.
    let (mut u, w) = (Grid::filled(9, [40, 40]), Grid::from_fn([40, 40], |[j, i]| (j * i) as u32));
    relax(&mut u, &w);
    assert_eq!((u[[0, 5]], u[[7, 5]]), (9, 140));

    let mut table = Array2::from_elem((6, 8), 1u32);
    let mut view = table.slice_mut(s![1..5, ..;3]);
    #[target]
    for j in 0..4 {
        view[[j, 2]] += j as u32;
    }
    assert_eq!((table[[4, 6]], table.sum()), (4, 54));

    // Large enough to run in pieces.
    let mut wide = vec![[1u64; 32]; 20_000];
    #[target]
    for row in wide.iter_mut() {
        row[3] += 2;
    }
    assert!(wide.iter().all(|row| row[3] == 3));

    let (x, mut sums, mut counts, mut most) = (Vec::from_iter(0..900u32), [0; 3], [0u32; 4], 0);
    #[target(reduction(+: counts), reduction(max: most))]
    for (row, sum) in x.chunks(300).zip(sums.iter_mut()) {
        #[target(reduction(+: *sum))]
        for &value in row {
            *sum += value;
        }
        counts[*sum as usize % 4] += 1;
        most = most.max(*sum);
    }
    assert_eq!((sums, counts, most), ([44_850, 134_850, 224_850], [0, 0, 3, 0], 224_850));

    // A heap, a frame and printed text. No other thread could print meanwhile.
    let locked = std::io::stdout().lock();
    #[target]
    for i in 0..3 {
        let (mut frame, list) = ([0u32; 5000], Vec::from_iter(0..x[i + 2]));
        frame[x[i + 9] as usize] = list.iter().sum();
        sums[i] = frame[x[10] as usize];
        println!("iteration {i} prints");
    }
    drop(locked);
    assert_eq!(sums, [0, 3, 0]);

    let mut keys = Vec::from_iter(x.iter().map(|value| (value * 37 % 251) as u8));
    #[target]
    keys[1..].sort();
    assert!(keys.is_sorted());

    #[target]
    let doubled: Buffer<u32> = x.iter().map(|value| value * 2).collect();
    assert_eq!(doubled[899], 1798);
    pushes();
}

#[test]
#[ignore = "the tests start it"]
fn cells() {
    let mut cells = [BLANK; 100];
    fill_cells(&mut cells);
    assert_eq!((cells[0], cells[5]), (BLANK, cell(5)));
}

#[test]
#[ignore = "the tests start it"]
fn block() {
    let mut solver = Solver { u: (0..50).collect(), next: Buffer::filled(0, 50), totals: vec![0; 3], steps: 0 };
    solve(&mut solver);
    assert_eq!((solver.steps, solver.totals[0], solver.u[1], solver.next[1]), (3, 147, 1 + 3 * KEY, 1 + 2 * KEY));
}

#[test]
#[ignore = "the tests start it"]
fn pushes() {
    let mut kept = vec![7];
    assert_eq!(sift(&Vec::from_iter(1..=200), &mut kept), 20_100);
    assert_eq!((kept.len(), &kept[..2]), (51, &[7, 10 + KEY][..]));
}

#[test]
#[ignore = "the tests start it"]
fn exits() {
    let x = Vec::from_iter(0..200);
    assert_eq!([100, 300].map(|bound| first_above(&x, bound)), [Some(101 + KEY), None]);
}

#[test]
#[ignore = "the tests start it"]
#[offload]
fn inexact() {
    let (x, mut y) = (Vec::from_iter((0..2000).map(|k| k as f32 * 0.37)), vec![0.0; 2000]);
    #[target]
    for i in 0..x.len() {
        y[i] = x[i].sin();
    }
    println!("the bits are {}", y.iter().fold(0u32, |all, value| all.rotate_left(1) ^ value.to_bits()));
    // This holds only on a GPU.
    #[target]
    for i in 0..x.len() {
        assert!(x[i].sin() == y[i]);
    }

    let (mut next, mut order) = (AtomicU32::new(0), [0; 500]);
    #[target(atomic(next))]
    for turn in order.iter_mut() {
        *turn = next.fetch_add(1, Relaxed);
    }
    assert_eq!(next.into_inner(), 500);

    // Any of the ties may win.
    fn greater_tens(a: usize, b: usize) -> usize {
        if b / 10 > a / 10 { b } else { a }
    }
    let mut winners = [0; 2];
    #[target]
    for winner in winners.iter_mut() {
        #[target(reduction(greater_tens: *winner))]
        for k in 0..1000 {
            *winner = greater_tens(*winner, k % 37);
        }
    }
    assert_eq!(winners.map(|winner| winner / 10), [3, 3]);

    let mut places = [MaybeUninit::new(false); 2];
    #[target]
    for place in places.iter_mut() {
        place.write(offload::on_gpu());
    }
    // SAFETY: they are initialised.
    assert!(unsafe { places[1].assume_init() });
    sums();
}

#[offload]
fn sum_thirds(sums: &mut [f64]) {
    #[taskgroup]
    for (k, sum) in sums.iter_mut().enumerate() {
        #[target(nowait, reduction(+: *sum))]
        for i in 0..300 + k {
            *sum += i as f64 / 3.0;
        }
    }
}

/// 32 concurrent reductions, and then one on each of 8 threads.
#[test]
#[ignore = "the tests start it"]
fn sums() {
    let mut sums = [0.0; 40];
    let (first, rest) = sums.split_at_mut(32);
    sum_thirds(first);
    std::thread::scope(|scope| rest.chunks_mut(1).for_each(|sum| drop(scope.spawn(|| sum_thirds(sum)))));
    println!("the sums are {sums:?}");
}

/// The panic of a `nowait` region comes with the next use of its `Buffer`.
#[test]
#[ignore = "the tests start it"]
fn panics() {
    let mut y = Buffer::filled(0, 2);
    gather(&[vec![1]], &[0, 5], &mut y);
    println!("the launch has returned");
    println!("{}", y[0]);
}
