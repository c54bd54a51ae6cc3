//! A program whose region uses a cache of features that one of its libraries uses too.

#[offload::target]
fn lanes(y: &mut [u32]) {
    for y in y.iter_mut() {
        *y = detector::lanes().into();
    }
}

fn main() {
    let (mut theirs, mut ours) = ([0], [0]);
    earlier::lanes(&mut theirs);
    lanes(&mut ours);
    println!("{theirs:?} {ours:?}");
}
