//! A dependency with no regions, whose code reaches a kernel only as bitcode.
#![allow(unexpected_cfgs)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub static TABLE: [f32; 3] = [1.0, 2.0, 3.0];

pub struct Element {
    pub name: &'static str,
    pub masses: &'static [f32],
    pub lighter: Option<&'static Element>,
}

static HYDROGEN: Element = Element { name: "hydrogen", masses: TABLE.split_at(1).1, lighter: None };
pub static ELEMENTS: [&Element; 2] =
    [&HYDROGEN, &Element { name: "helium", masses: &[3.5, 4.5], lighter: Some(&HYDROGEN) }];

pub static FUNCTIONS: [fn(f32) -> f32; 2] = [outlined, |x| x + 1.0];

pub static CALLS: AtomicU32 = AtomicU32::new(0);
pub static COUNTERS: [&AtomicU32; 1] = [&CALLS];

#[inline]
pub fn fresh_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Relaxed)
}

#[inline(never)]
pub fn outlined(x: f32) -> f32 {
    x * if cfg!(other_flags) { 5.0 } else { 6.0 }
}

#[inline(never)]
pub fn give_up() -> ! {
    panic!("given up");
}

#[inline(never)]
pub fn label(kind: u32) -> u32 {
    kind << 16 | serial()
}

#[inline(never)]
fn serial() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    LAST.fetch_add(1, Relaxed)
}
