//! Popular crates work in a region as they are.

use crate::any_rust::agree;
use rand::{Rng, SeedableRng};

const INPUTS: [f32; 3] = [0.25, 1.5, -7.0];

#[test]
fn glam_vectors_and_matrices() {
    use glam::{Mat4, Quat, Vec3, Vec3A, Vec4};
    agree(&INPUTS, |x| {
        let direction = Vec3::new(x, 2.0, 3.0).normalize().cross(Vec3::Y);
        let turned = Quat::from_xyzw(x, 1.0, 0.0, 2.0).normalize() * Vec3A::from(direction);
        let matrix = Mat4::from_scale(Vec3::splat(x)) * Mat4::from_translation(direction);
        let bounded = Vec4::splat(x).clamp(Vec4::ZERO, Vec4::ONE).floor();
        (turned.to_array(), matrix.inverse().to_cols_array(), bounded.to_array(), turned.max_element())
    });
}

#[test]
fn nalgebra_matrices_of_fixed_size() {
    use nalgebra::{Matrix3, Vector3};
    agree(&INPUTS, |x| {
        let matrix = Matrix3::new(4.0, 1.0, 0.0, 1.0, 5.0, f64::from(x), 0.0, 2.0, 9.0);
        let solution = matrix.lu().solve(&Vector3::new(1.0, 2.0, 3.0)).unwrap();
        (solution.norm(), (matrix * matrix.try_inverse().unwrap()).trace())
    });
}

#[test]
fn complex_numbers() {
    agree(&INPUTS, |x| {
        let z = num_complex::Complex::new(x, 0.5);
        (z * z.conj() / (z + 1.0), z.powi(5), (z.exp().ln() - z).norm() < 1e-5)
    });
}

#[test]
fn half_precision() {
    use half::{bf16, f16};
    agree(&INPUTS, |x| ((f16::from_f32(x) * f16::PI).to_f32(), (bf16::from_f32(x) + bf16::E).to_bits()));
}

#[test]
fn random_numbers() {
    agree(&[1, 2, 3], |seed: u64| {
        let mut generator = rand_pcg::Pcg64::seed_from_u64(seed);
        let normal: f64 = generator.sample(rand_distr::Normal::new(1.0, 2.0).unwrap());
        // The last bits of a logarithm may differ.
        (normal as f32, generator.random::<f64>(), generator.random_range(0..1000u32))
    });
}

/// Each of these has code for optional features of x86, and keeps what it has detected in a static.
#[cfg(target_arch = "x86_64")]
#[test]
fn hashes_take_their_portable_code() {
    use sha2::Digest as _;
    use sha2_old::Digest as _;
    let text: [u8; 150] = std::array::from_fn(|k| k as u8);
    agree(&[0, 3, 150], |len: usize| <[u8; 32]>::from(sha2::Sha256::digest(&text[..len])));
    agree(&[0, 3, 150], |len: usize| <[u8; 32]>::from(sha2_old::Sha256::digest(&text[..len])));
    agree(&[0, 3, 150], |len: usize| crc32fast::hash(&text[..len]));
}

/// Verifying must know that such a region may differ from the CPU's.
#[cfg(all(feature = "cuda", target_os = "linux", target_arch = "x86_64"))]
#[test]
#[offload::offload]
fn detection_is_noted() {
    use offload::__private::{embedded_kernels, kernels::contract::exceptions::FEATURES};
    let mut sums = [0; 2];
    #[target]
    for i in 0..2 {
        sums[i] = crc32fast::hash(&[i as u8]);
    }
    assert_eq!(sums, [0xD202EF8D, 0xA505DF1B]);
    let kernel = embedded_kernels().find(|kernel| kernel.name.to_bytes().starts_with(b"detection_is_noted"));
    assert_eq!(kernel.unwrap().exceptions, FEATURES);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn cpuid_finds_no_features_on_a_gpu() {
    const SSE2: u32 = 1 << 26;
    agree(&[()], |()| (std::arch::x86_64::__cpuid(1).edx & SSE2 == 0) == offload::on_gpu());
}
