//! Ranks the pages of a small web by power iteration, with the whole solver as one launch.
//!
//! `Ranking::step` is an ordinary method with marked loops. Called from the host, it launches each of them. Called from
//! a marked block, they are inner loops, and the test for convergence stays on the GPU too.
//! `OFFLOAD_INFO=summary` shows the number of launches.

use offload::{Buffer, offload};
use std::time::Instant;

const DAMPING: f64 = 0.85;
const TOLERANCE: f64 = 1e-9;

struct Ranking {
    /// The pages that link to `page` are `sources[starts[page]..starts[page + 1]]`.
    starts: Buffer<usize>,
    sources: Buffer<usize>,
    /// How many links leave each page.
    degrees: Buffer<u32>,
    rank: Buffer<f64>,
    next: Buffer<f64>,
    /// How far the last step has moved the ranks, in all.
    change: f64,
    steps: u32,
}

/// Every fourth page has no links.
fn links_of(page: usize, pages: usize) -> impl Iterator<Item = usize> {
    (0..page % 4).map(move |link| (page * page + 7 * link + 1) % pages / (link + 1))
}

#[offload]
impl Ranking {
    fn new(pages: usize) -> Self {
        let mut links: Vec<_> = (0..pages).flat_map(|from| links_of(from, pages).map(move |to| (to, from))).collect();
        links.sort_unstable();
        Self {
            starts: (0..=pages).map(|page| links.partition_point(|&(to, _)| to < page)).collect(),
            sources: links.iter().map(|&(_, from)| from).collect(),
            degrees: (0..pages).map(|page| links_of(page, pages).count() as u32).collect(),
            rank: Buffer::filled(1.0 / pages as f64, pages),
            next: Buffer::filled(0.0, pages),
            change: f64::INFINITY,
            steps: 0,
        }
    }

    /// The rank that reaches `page` along links.
    fn inflow(&self, page: usize) -> f64 {
        let sources = &self.sources[self.starts[page]..self.starts[page + 1]];
        sources.iter().map(|&from| self.rank[from] / f64::from(self.degrees[from])).sum()
    }

    fn step(&mut self) {
        let (pages, mut stranded, mut change) = (self.rank.len(), 0.0, 0.0);
        #[target(reduction(+: stranded))]
        for page in 0..pages {
            if self.degrees[page] == 0 {
                stranded += self.rank[page];
            }
        }
        let least = (1.0 - DAMPING + DAMPING * stranded) / pages as f64;
        #[target(reduction(+: change))]
        for page in 0..pages {
            self.next[page] = least + DAMPING * self.inflow(page);
            change += (self.next[page] - self.rank[page]).abs();
        }
        std::mem::swap(&mut self.rank, &mut self.next);
        (self.change, self.steps) = (change, self.steps + 1);
    }

    fn solve(&mut self) {
        while self.change > TOLERANCE {
            self.step();
        }
    }

    fn solve_in_one_launch(&mut self) {
        #[target]
        {
            self.solve();
        }
    }
}

fn rank(pages: usize, name: &str, solve: fn(&mut Ranking)) -> Vec<f64> {
    // Before the clock starts, the driver compiles the kernels, and a first step uploads the arrays.
    solve(&mut Ranking::new(1));
    let mut ranking = Ranking::new(pages);
    ranking.step();
    let start = Instant::now();
    solve(&mut ranking);
    println!("{pages} pages, {name}: {} steps in {:.2?}.", ranking.steps, start.elapsed());
    ranking.rank.into_vec()
}

fn compare(pages: usize) {
    let by_loops = rank(pages, "a launch for each loop", Ranking::solve);
    let by_block = rank(pages, "one launch", Ranking::solve_in_one_launch);
    assert!((by_block.iter().sum::<f64>() - 1.0).abs() < TOLERANCE, "the ranks do not add up to 1");
    // The sums' order differs, so the last bits may.
    assert!(by_loops.iter().zip(&by_block).all(|(a, b)| (a - b).abs() < TOLERANCE), "the two ways disagree");
}

fn main() {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    compare(20_011);
}

#[test]
fn one_launch_gives_the_same_ranks() {
    compare(41);
}
