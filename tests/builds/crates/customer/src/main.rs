//! Runs the regions of a published crate.

offload::embed_kernels!();

fn main() {
    let mut x = [1.0, 2.0];
    published::double(&mut x);
    published::plain(&mut x);
    published::generic(&mut x);
    published::sort(&mut x);
    println!("{x:?}");
}
