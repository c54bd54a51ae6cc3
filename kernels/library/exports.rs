//! The symbols that the builder links.
//!
//! `offload_N` stands for the C function `N`, and `offload_fast_N` takes its place under `fast_math`.

use super::{exact, exponential, fast, hardware, inverse_trigonometric, logarithm, power, trigonometric, wide};

macro_rules! export {
    ($($name:ident $parameters:tt -> $result:ty = $function:expr;)*) => {
        $(export!(@one $name $parameters $result, $function);)*
    };
    (@one $name:ident ($($parameter:ident: $type:ty),*) $result:ty, $function:expr) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($parameter: $type),*) -> $result {
            $function($($parameter),*)
        }
    };
}

export! {
    offload_sin(x: f64) -> f64 = trigonometric::sin;
    offload_cos(x: f64) -> f64 = trigonometric::cos;
    offload_tan(x: f64) -> f64 = trigonometric::tan;
    offload_asin(x: f64) -> f64 = inverse_trigonometric::asin;
    offload_acos(x: f64) -> f64 = inverse_trigonometric::acos;
    offload_atan(x: f64) -> f64 = inverse_trigonometric::atan;
    offload_atan2(y: f64, x: f64) -> f64 = inverse_trigonometric::atan2;
    offload_sinh(x: f64) -> f64 = exponential::sinh;
    offload_cosh(x: f64) -> f64 = exponential::cosh;
    offload_tanh(x: f64) -> f64 = exponential::tanh;
    offload_asinh(x: f64) -> f64 = logarithm::asinh;
    offload_acosh(x: f64) -> f64 = logarithm::acosh;
    offload_exp(x: f64) -> f64 = exponential::exp;
    offload_exp2(x: f64) -> f64 = exponential::exp2;
    offload_exp10(x: f64) -> f64 = exponential::exp10;
    offload_expm1(x: f64) -> f64 = exponential::expm1;
    offload_log(x: f64) -> f64 = logarithm::log;
    offload_log2(x: f64) -> f64 = logarithm::log2;
    offload_log10(x: f64) -> f64 = logarithm::log10;
    offload_log1p(x: f64) -> f64 = logarithm::log1p;
    offload_pow(x: f64, y: f64) -> f64 = power::pow;
    offload_cbrt(x: f64) -> f64 = power::cbrt;
    offload_hypot(x: f64, y: f64) -> f64 = power::hypot;
    offload_fmod(x: f64, y: f64) -> f64 = exact::fmod;
    offload_fdim(x: f64, y: f64) -> f64 = exact::fdim;
    offload_ldexp(x: f64, shift: i32) -> f64 = exact::ldexp;
    offload_powi(x: f64, power: i32) -> f64 = exact::powi;
}

export! {
    offload_sinf(x: f32) -> f32 = trigonometric::sin;
    offload_cosf(x: f32) -> f32 = trigonometric::cos;
    offload_tanf(x: f32) -> f32 = trigonometric::tan;
    offload_asinf(x: f32) -> f32 = inverse_trigonometric::asin;
    offload_acosf(x: f32) -> f32 = inverse_trigonometric::acos;
    offload_atanf(x: f32) -> f32 = inverse_trigonometric::atan;
    offload_atan2f(y: f32, x: f32) -> f32 = inverse_trigonometric::atan2;
    offload_sinhf(x: f32) -> f32 = exponential::sinh;
    offload_coshf(x: f32) -> f32 = exponential::cosh;
    offload_tanhf(x: f32) -> f32 = exponential::tanh;
    offload_asinhf(x: f32) -> f32 = logarithm::asinh;
    offload_acoshf(x: f32) -> f32 = logarithm::acosh;
    offload_expf(x: f32) -> f32 = exponential::exp;
    offload_exp2f(x: f32) -> f32 = exponential::exp2;
    offload_exp10f(x: f32) -> f32 = exponential::exp10;
    offload_expm1f(x: f32) -> f32 = exponential::expm1;
    offload_logf(x: f32) -> f32 = logarithm::logf;
    offload_log2f(x: f32) -> f32 = logarithm::log2;
    offload_log10f(x: f32) -> f32 = logarithm::log10;
    offload_log1pf(x: f32) -> f32 = logarithm::log1p;
    offload_powf(x: f32, y: f32) -> f32 = power::pow;
    offload_cbrtf(x: f32) -> f32 = power::cbrt;
    offload_hypotf(x: f32, y: f32) -> f32 = power::hypot;
    offload_fmodf(x: f32, y: f32) -> f32 = exact::fmod;
    offload_fdimf(x: f32, y: f32) -> f32 = exact::fdim;
    offload_ldexpf(x: f32, shift: i32) -> f32 = exact::ldexp;
    offload_powif(x: f32, power: i32) -> f32 = exact::powi;
}

export! {
    offload_fast_sinf(x: f32) -> f32 = fast::sinf;
    offload_fast_cosf(x: f32) -> f32 = fast::cosf;
    offload_fast_tanf(x: f32) -> f32 = fast::tanf;
    offload_fast_tanhf(x: f32) -> f32 = fast::tanhf;
    offload_fast_expf(x: f32) -> f32 = fast::expf;
    offload_fast_exp2f(x: f32) -> f32 = hardware::exp2;
    offload_fast_exp10f(x: f32) -> f32 = fast::exp10f;
    offload_fast_logf(x: f32) -> f32 = fast::logf;
    offload_fast_log2f(x: f32) -> f32 = hardware::log2;
    offload_fast_log10f(x: f32) -> f32 = fast::log10f;
    offload_fast_powf(x: f32, y: f32) -> f32 = fast::powf;
    offload_fast_erff(x: f32) -> f32 = fast::erff;
    offload_fast_erfcf(x: f32) -> f32 = fast::erfcf;
    offload_fast_erf(x: f64) -> f64 = fast::erf;
    offload_fast_erfc(x: f64) -> f64 = fast::erfc;
}

// A 128-bit integer goes in halves, because the host and the GPU pass one differently.
export! {
    offload_i128_to_f32(low: u64, high: u64) -> f32 = wide::from_i128;
    offload_i128_to_f64(low: u64, high: u64) -> f64 = wide::from_i128;
    offload_u128_to_f32(low: u64, high: u64) -> f32 = wide::from_u128;
    offload_u128_to_f64(low: u64, high: u64) -> f64 = wide::from_u128;
    offload_f32_to_i128_low(x: f32) -> u64 = |x| wide::to_i128(x) as u64;
    offload_f32_to_i128_high(x: f32) -> u64 = |x| (wide::to_i128(x) >> 64) as u64;
    offload_f32_to_u128_low(x: f32) -> u64 = |x| wide::to_u128(x) as u64;
    offload_f32_to_u128_high(x: f32) -> u64 = |x| (wide::to_u128(x) >> 64) as u64;
    offload_f64_to_i128_low(x: f64) -> u64 = |x| wide::to_i128(x) as u64;
    offload_f64_to_i128_high(x: f64) -> u64 = |x| (wide::to_i128(x) >> 64) as u64;
    offload_f64_to_u128_low(x: f64) -> u64 = |x| wide::to_u128(x) as u64;
    offload_f64_to_u128_high(x: f64) -> u64 = |x| (wide::to_u128(x) >> 64) as u64;
}

/// The difference between the first bytes that differ, or 0.
///
/// # Safety
/// Both pointers must be valid for reads of `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    for index in 0..length {
        // SAFETY: `index` is less than `length`.
        let difference = unsafe { i32::from(*left.add(index)) - i32::from(*right.add(index)) };
        if difference != 0 {
            return difference;
        }
    }
    0
}

/// 0 if the bytes are equal.
///
/// # Safety
/// Both pointers must be valid for reads of `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offload_bcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: both pointers are valid for reads of `length` bytes.
    unsafe { offload_memcmp(left, right, length) }
}
