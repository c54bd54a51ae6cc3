// What the macro refuses, because the region would not mean what the plain loop does.
#![allow(unused)]
use offload::offload;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

macro_rules! declare { ($name:ident = $value:expr) => { let mut $name = $value; }; (let $name:ident: $ty:ty) => { let mut $name = <$ty>::default(); } }

#[derive(Default)]
pub struct Grid { u: [u32; 9], hits: AtomicU32 }

mod each { pub fn min(a: u32, b: u32) -> u32 { a & b } }

#[offload]
pub fn declared_again(mut g: Grid, mut sum: u32, mut h: Vec<usize>) {
    #[target(reduction(+: sum))] for i in 0..9 { declare!(sum = 0); sum += i; }
    #[target(reduction(+: h))] for _ in 0..9 { declare!(let h: [u8; 2]); let _ = h.len(); }
    #[target] for i in 0..9 { declare!(let g: Grid); g.u[i] = 1; }
    #[target(atomic(g.hits))] for _ in 0..9 { declare!(let g: Grid); g.hits.fetch_add(1, Relaxed); }
}

#[offload]
pub fn updates(mut least: u32, h: &mut [u32]) {
    #[target(reduction(min: least))] for i in 0..9 { least = each::min(least, i); least = least.min(i); }
    #[target(reduction(+: h))] for i in 0..9 { h[i] = h[i] + { h[i] += 1; 2 }; }
}

#[offload]
pub fn between_loops(y: &mut [u32], mut sum: u32, mut a: AtomicU32) {
    #[target(collapse(2), reduction(+: sum))] for j in 0..9 { let _row = { sum += 1; j }; for _ in 0..9 {} }
    #[target(collapse(2))] for j in 0..9 { let _old = std::mem::take(&mut y[j]); for _ in 0..9 {} }
    #[target(collapse(2), atomic(a))] for _ in 0..9 { let _ticket = a.fetch_add(1, Relaxed); for _ in 0..9 {} }
    #[target(collapse(2), atomic(a))] for _ in 0..9 { let b = &a; let _ticket = b.swap(1, Relaxed); for _ in 0..9 {} }
    #[target(collapse(2), atomic(a))] for _ in 0..9 { let _ticket = dbg!(a.swap(1, Relaxed)); for _ in 0..9 {} }
    #[target(collapse(2))] for j in 0..9 { let seen = &mut 0; for i in 0..9 { *seen += 1; y[9 * j + i] = *seen; } }
    #[target(collapse(2))] for ref mut j in 0..9 { for _ in 0..9 { *j += 1; } }
    #[target(collapse(2))] for mut j in 0..9 { let j = Some(j).map(|_| 1); for _ in 0..9 {} }
}

#[offload]
pub fn adaptors(x: &Vec<u32>) {
    trait Reversed { fn rev(&self) -> &[u32]; }
    impl Reversed for Vec<u32> { fn rev(&self) -> &[u32] { self } }
    #[target] for _ in (&*x).rev() {}
}
