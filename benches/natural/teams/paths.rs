//! The cheapest paths down a wall, a row at a time, as one marked block that swaps two `Buffer`s.

use crate::harness::Report;
use crate::inputs::{filled, uniform};
use crate::measure::{median_trial, restore, size, waited};
use offload::{Buffer, offload};

fn cheapest(cost: &[i32], x: usize) -> i32 {
    cost[x.saturating_sub(1)].min(cost[x]).min(cost[(x + 1).min(cost.len() - 1)])
}

#[offload]
fn descend(wall: &Buffer<i32>, cost: &mut Buffer<i32>, next: &mut Buffer<i32>) {
    #[target]
    {
        for row in wall.chunks(cost.len()) {
            #[target]
            for x in 0..row.len() {
                next[x] = row[x] + cheapest(cost, x);
            }
            std::mem::swap(cost, next);
        }
    }
}

pub fn run(report: &mut Report) {
    let (n, rows) = (size(100_000, 1000), size(1000, 5));
    let wall: Buffer<i32> = filled(n * rows, |i| uniform(i, 0, 0.0, 10.0) as i32);
    let [zeros, mut cost, mut next] = [(); 3].map(|()| Buffer::filled(0, n));
    let seconds = median_trial(|| {
        restore(&zeros, &mut cost);
        waited(|| descend(&wall, &mut cost, &mut next))
    });
    report.ms("plain", seconds);
    let want = wall.chunks(n).fold(vec![0; n], |cost, row| (0..n).map(|x| row[x] + cheapest(&cost, x)).collect());
    report.check(cost[..] == want[..]);
}
