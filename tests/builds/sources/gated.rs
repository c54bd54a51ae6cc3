//! Prints the PTX of its kernels.

gate::gate!();

#[offload::target]
fn scale(y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] *= 2.5;
    }
}

fn main() {
    scale(&mut []);
    offload::__private::embedded_kernels().for_each(|kernel| println!("{:?}", kernel.code.ptx));
}
