//! Prints a line for each kernel: its name, the lines of its panics, and its PTX.

use offload::offload;

const FACTOR: f32 = 2.5;
static OFFSETS: [f32; 2] = [0.0, 11.0];

fn helper(x: f32) -> f32 {
    x * 7.0
}

#[offload]
fn edited(x: &[f32], y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = helper(x[i]) + helpers::outlined(x[i]) + x[i] * FACTOR + OFFSETS[1];
    }
}

#[offload]
fn bystander(x: &[f32], y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = x[i];
    }
}

#[offload]
fn knows_its_line(y: &mut [u32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = std::panic::Location::caller().line();
    }
}

fn main() {
    edited(&[], &mut []);
    bystander(&[], &mut []);
    knows_its_line(&mut []);
    for kernel in offload::__private::embedded_kernels() {
        let sites = kernel.panics.iter().filter(|site| site.file == file!());
        let line = sites.map(|site| site.line).max().unwrap_or(0);
        println!("{} {line} {:?}", kernel.name.to_str().unwrap(), kernel.code.ptx);
    }
}
