//! Heat spreads through a plate whose rows are split among MPI ranks, each with a GPU of its own.
//!
//! It needs an MPI library and libclang (Debian: `libopenmpi-dev openmpi-bin libclang-dev`). In this folder:
//!
//! ```sh
//! cargo build --release
//! OFFLOAD_DEVICE=local-rank mpirun -n 4 target/release/offload-mpi-example
//! ```

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_replace_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use offload::{Buffer, offload};
use std::ops::Range;

/// The rows inside the plate. Above and below them, and at each end of a row, the temperature is fixed.
const ROWS: usize = 190;
const WIDTH: usize = 256;
const STEPS: usize = 100;

fn first_temperature(point: usize) -> f64 {
    (point * 7919 % 1009) as f64 / 10.0
}

fn diffused(u: &[f64], point: usize) -> f64 {
    0.2 * (u[point] + u[point - 1] + u[point + 1] + u[point - WIDTH] + u[point + WIDTH])
}

/// Returns at once, since it writes only a `Buffer`.
#[offload]
fn diffuse(rows: Range<usize>, u: &Buffer<f64>, next: &mut Buffer<f64>) {
    #[target(collapse(2), nowait)]
    for row in rows.start..rows.end {
        for col in 1..WIDTH - 1 {
            next[row * WIDTH + col] = diffused(u, row * WIDTH + col);
        }
    }
}

/// One rank's part of the plate: its own rows `1..=rows`, between two halo rows.
struct Strip {
    /// The row of the plate that the upper halo mirrors.
    top: usize,
    rows: usize,
    u: Buffer<f64>,
    next: Buffer<f64>,
}

impl Strip {
    fn new(rank: usize, ranks: usize) -> Self {
        assert!(ranks <= ROWS / 2, "{ranks} ranks are too many for {ROWS} rows");
        let (top, bottom) = (ROWS * rank / ranks, ROWS * (rank + 1) / ranks + 1);
        let u: Buffer<f64> = (top * WIDTH..(bottom + 1) * WIDTH).map(first_temperature).collect();
        Self { top, rows: bottom - top - 1, next: u.clone(), u }
    }

    fn step(&mut self, world: &SimpleCommunicator) {
        // The interior needs no halo, so it runs while the halos travel. `read` and `write` move just one row.
        diffuse(2..self.rows, &self.u, &mut self.next);

        let mut halos = Vec::new();
        for (neighbour, edge, halo) in [(world.rank() - 1, 1, 0), (world.rank() + 1, self.rows, self.rows + 1)] {
            if (0..world.size()).contains(&neighbour) {
                let neighbour = world.process_at_rank(neighbour);
                let mut row = self.u.read(edge * WIDTH..(edge + 1) * WIDTH);
                send_receive_replace_into(&mut row[..], &neighbour, &neighbour);
                halos.push((halo, row));
            }
        }
        // A write waits for the regions that read the `Buffer`, so it comes after all the messages.
        for (halo, row) in halos {
            self.u.write(halo * WIDTH, &row);
        }

        diffuse(1..2, &self.u, &mut self.next);
        diffuse(self.rows..self.rows + 1, &self.u, &mut self.next);
        std::mem::swap(&mut self.u, &mut self.next);
    }
}

/// Depends on every bit and on its place. Those of the strips combine into the plate's by exclusive or.
fn checksum(first_point: usize, values: &[f64]) -> u64 {
    let mixed = |(point, value): (u64, &f64)| value.to_bits().wrapping_mul(2 * point + 1);
    (first_point as u64..).zip(values).map(mixed).fold(0, |all, one| all ^ one)
}

/// The whole plate, by plain loops in one process.
fn sequential_checksum() -> u64 {
    let mut u: Vec<f64> = (0..(ROWS + 2) * WIDTH).map(first_temperature).collect();
    let mut next = u.clone();
    for _ in 0..STEPS {
        for point in (1..=ROWS).flat_map(|row| row * WIDTH + 1..(row + 1) * WIDTH - 1) {
            next[point] = diffused(&u, point);
        }
        std::mem::swap(&mut u, &mut next);
    }
    checksum(WIDTH, &u[WIDTH..(ROWS + 1) * WIDTH])
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let mut strip = Strip::new(world.rank() as usize, world.size() as usize);
    for _ in 0..STEPS {
        strip.step(&world);
    }

    let own = checksum((strip.top + 1) * WIDTH, &strip.u[WIDTH..(strip.rows + 1) * WIDTH]);
    let mut whole = 0_u64;
    world.all_reduce_into(&own, &mut whole, SystemOperation::bitwise_xor());
    if world.rank() == 0 {
        let device = if offload::gpu_count() > 0 { "GPU" } else { "CPU" };
        println!("Ranks: {}, on the {device}. Checksum: {whole:016x}", world.size());
        assert_eq!(whole, sequential_checksum(), "the plate differs from the sequential loop's");
    }
}
