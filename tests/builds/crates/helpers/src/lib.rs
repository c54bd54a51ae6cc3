//! A dependency with no regions, whose code reaches a kernel only as bitcode.
#![allow(unexpected_cfgs)]

pub static TABLE: [f32; 3] = [1.0, 2.0, 3.0];

#[inline(never)]
pub fn outlined(x: f32) -> f32 {
    x * if cfg!(other_flags) { 5.0 } else { 6.0 }
}

#[inline(never)]
pub fn give_up() -> ! {
    panic!("given up");
}
