//! Reaches a static that is private to a dependency.

#[offload::offload]
fn main() {
    let mut y = [0; 4];
    #[target]
    for i in 0..y.len() {
        y[i] = helpers::label(i as u32);
    }
    println!("{y:?}");
}
