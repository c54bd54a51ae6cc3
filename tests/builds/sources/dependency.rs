//! Code that reaches a kernel from another crate.

pub static WEIGHTS: [f32; 2] = [0.5, 1.5];

pub struct Pair {
    pub first: u32,
    pub second: u32,
}

#[inline(never)]
pub fn outlined(x: f32) -> f32 {
    assert!(x != 100.0, "a hundred");
    x * 6.0
}

#[inline]
pub fn inlined(x: f32) -> f32 {
    x - 8.0
}
