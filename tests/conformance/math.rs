//! Arithmetic matches the host bit for bit, but for the last bits of transcendental functions.

use offload::offload;

#[offload]
fn powers(exponent: f64, y: &mut [f64]) {
    #[target]
    for i in 0..y.len() {
        y[i] = (i as f64).powf(exponent);
    }
}

// The fault: a math library call does not link, or is done in single precision.
// After OpenMP_VV 4.5 qmcpack_target_math.
#[test]
fn math_library_call() {
    let mut y = vec![0.99; 1000];
    powers(2.0, &mut y);
    for (i, &got) in y.iter().enumerate() {
        let square = (i * i) as f64;
        assert!((got - square).abs() <= 1e-14 * square, "{i}: {got}");
    }
}

type Complex = (f64, f64);

fn product_and_quotient((a, b): Complex, (c, d): Complex) -> [Complex; 2] {
    let norm = c * c + d * d;
    [(a * c - b * d, a * d + b * c), ((a * c + b * d) / norm, (b * c - a * d) / norm)]
}

#[offload]
fn combine(z: &[Complex], by: Complex, out: &mut [[Complex; 2]]) {
    #[target]
    for i in 0..out.len() {
        out[i] = product_and_quotient(z[i], by);
    }
}

// The fault: fused multiply-adds or approximate division change the bits.
// After llvm-project offloading/std_complex_arithmetic.cpp.
#[test]
fn complex_arithmetic_is_exact() {
    let z: Vec<Complex> = (0..1000).map(|i| (0.2 * f64::from(i), 1.0 / f64::from(i + 1))).collect();
    let mut out = vec![[(0.0, 0.0); 2]; 1000];
    combine(&z, (0.5, 0.3), &mut out);
    assert_eq!(out[0][0], (-0.3, 0.5));
    assert_eq!(out, z.iter().map(|&z| product_and_quotient(z, (0.5, 0.3))).collect::<Vec<_>>());
}

#[offload]
fn to_integers(x: &[f32], out: &mut [(u8, u32, u64, i32)]) {
    #[target]
    for i in 0..out.len() {
        out[i] = (x[i] as u8, x[i] as u32, x[i] as u64, x[i] as i32);
    }
}

// The fault: out-of-range float to integer casts do not saturate.
// After Rust-GPU/rust-cuda PR #287.
#[test]
fn float_casts_saturate() {
    let cases = [
        (-1.5, (0, 0, 0, -1)),
        (300.9, (255, 300, 300, 300)),
        (8_589_934_592.0, (255, u32::MAX, 1 << 33, i32::MAX)),
        (f32::INFINITY, (255, u32::MAX, u64::MAX, i32::MAX)),
        (f32::NEG_INFINITY, (0, 0, 0, i32::MIN)),
        (f32::NAN, (0, 0, 0, 0)),
    ];
    let mut out = [(9, 9, 9, 9); 6];
    to_integers(&cases.map(|case| case.0), &mut out);
    assert_eq!(out, cases.map(|case| case.1));
}

#[offload]
fn divide_wide(x: &[u128], by: u128, out: &mut [[u128; 3]]) {
    #[target]
    for i in 0..out.len() {
        out[i] = [x[i] / by, x[i] % by, x[i] >> (60 + i)];
    }
}

// The fault: 128-bit division uses only one half of its operands.
// After Rust-GPU/rust-cuda PR #278.
#[test]
fn division_and_shifts_of_128_bits() {
    let by = (1 << 70) + 12_345;
    let x: Vec<u128> = (0..40).map(|i| by * (1_000_003 + i) + (i << 64) + 7).collect();
    let mut out = vec![[0; 3]; 40];
    divide_wide(&x, by, &mut out);
    for (i, &got) in out.iter().enumerate() {
        assert_eq!(got, [1_000_003 + i as u128, ((i as u128) << 64) + 7, x[i] >> (60 + i)], "{i}");
    }
}
