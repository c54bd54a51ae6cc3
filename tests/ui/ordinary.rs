// Each mistake has a function of its own, since one error can hide another.
#![allow(unused)]
use offload::offload;

fn at(i: usize, j: usize) -> usize { i + 9 * j }

#[offload] fn mistake_0(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..9 { y[i] = x[i]; }
}

#[offload] fn mistake_1(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..9 { y[i] = 1; }
}

#[offload] fn mistake_2(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..9 { y[i] = missing; }
}

#[offload] fn mistake_3(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..9 { y[i + absent] = 0.0; }
}

#[offload] fn mistake_4(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..9 { y[i] = y[i].nothing(); }
}

#[offload] fn mistake_5(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { y[i + x.nothing] = 0.0; }
}

#[offload] fn mistake_6(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { y[at(i)] = 0.0; }
}

#[offload] fn mistake_7(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { y[at(i, k)] = 0.0; }
}

#[offload] fn mistake_8(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..k { y[at(i, 0)] = 0.0; }
}

#[offload] fn mistake_9(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { let base: usize = k; y[base + i] = 0.0; }
}

#[offload] fn mistake_10(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { let base = at(k, 0); let cell = at(i, base); y[cell] = 0.0; }
}

#[offload] fn mistake_11(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..k { y[i] = 0.0; }
}

#[offload] fn mistake_12(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { y[i] }
}

#[offload] fn mistake_13(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in k..n { let _ = i; }
}

#[offload] fn mistake_14(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for (a, b) in 0..n { let _ = (a, b); }
}

#[offload] fn mistake_15(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for v in y.iter_mut() { v = 0.0; }
}

#[offload] fn mistake_16(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target(reduction(max: sum))] for i in 0..n { sum = sum.max(x[i]); }
}

#[offload] fn mistake_17(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target(reduction(+: sum))] for i in 0..n { sum += x[i].nothing(); }
}

#[offload] fn mistake_18(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { y[i + x[0]] = 0.0; }
}

#[offload] fn mistake_19(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { let cell = at(i, 0); y[at(cell, "1")] = 0.0; }
}

#[offload] fn mistake_20(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target(collapse(2))] for j in 0..n { for i in 0..k { y[j * n + i] = 0.0; } }
}

#[offload] fn mistake_21(x: &[f32], y: &mut [f64], k: i32, n: usize, mut sum: f64) {
    #[target] for i in 0..n { y[i] = y[i].max(y[i] > 0.0); }
}
