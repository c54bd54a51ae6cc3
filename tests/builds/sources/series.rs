//! Prints all that is embedded of each kernel, a line for each.

use offload::target;

// Above all regions.
const FACTOR: f32 = 2.5;
static TABLE: [f32; 3] = [1.0, 11.0, 21.0];
static NESTED: [&[u32]; 2] = [&[1, 2], &[3, 4]];

#[repr(C)]
struct _Particle {
    mass: u32,
    spare: [u32; 1],
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Phase {
    Solid = 1,
    Liquid = 2,
}

struct Grid {
    cells: Vec<f32>,
    step: u16,
}

trait Shape: Sync {
    fn area(&self) -> u32;
}

impl Shape for u32 {
    fn area(&self) -> u32 {
        self * 3
    }
}

static SHAPES: [&dyn Shape; 2] = [&5, &6];

fn helper(x: f32) -> f32 {
    x * 7.0
}

#[target]
fn arithmetic(x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = helper(x[i]) + dependency::outlined(x[i]) + dependency::inlined(x[i]) * FACTOR;
    }
}

#[target]
fn tables(grid: &Grid, y: &mut [f32]) {
    for i in 0..y.len() {
        let looked_up = TABLE[i % 3] + dependency::WEIGHTS[i % 2] + NESTED[i % 2][i / 2] as f32;
        y[i] = looked_up * grid.cells[i * grid.step as usize];
    }
}

// Between regions.
#[target]
fn layouts(x: &[_Particle], pairs: &[dependency::Pair], phases: &[Phase], y: &mut [u32]) {
    for i in 0..y.len() {
        assert_eq!(phases[i], Phase::Solid, "it has melted");
        debug_assert!(i != 77);
        // Inside a region.
        y[i] = x[i].mass + pairs[i].second + SHAPES[i % 2].area();
    }
}

#[target]
fn knows_its_line(y: &mut [u32]) {
    for i in 0..y.len() {
        y[i] = std::hint::black_box(std::panic::Location::caller()).line();
    }
}

#[cfg(any())]
#[target]
fn added(y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = helper(TABLE[i]);
    }
}

fn main() {
    let _on_the_host = 0;
    for kernel in offload::__private::embedded_kernels() {
        println!("{kernel:?}");
    }
}
