//! Reads another crate's statics, and what they point to.

use helpers::{ELEMENTS, TABLE};

fn look_up(i: usize) -> (f32, u8, f32, bool) {
    let element = ELEMENTS[i % 2];
    let is_next = element.lighter.is_some_and(|lighter| std::ptr::eq(lighter, ELEMENTS[i / 2]));
    (TABLE[i % 3], element.name.as_bytes()[i], element.masses[i / 2], is_next)
}

#[offload::offload]
fn main() {
    let mut y = [(0.0, 0, 0.0, false); 4];
    #[target]
    for i in 0..y.len() {
        y[i] = look_up(i);
    }
    assert_eq!(y, std::array::from_fn(look_up));
    println!("{:?}", y[1]);
}
