//! Casts between floats and 128-bit integers, which LLVM cannot compile for the GPU. They follow Rust's `as`.

use super::float::Float;

#[inline(always)]
pub fn from_u128<F: Float>(low: u64, high: u64) -> F {
    if high == 0 {
        return F::from_u64(low);
    }
    let zeros = high.leading_zeros();
    let aligned = join(low, high) << zeros;
    // All that rounding needs of the lower half is whether it is zero.
    F::from_u64((aligned >> 64) as u64 | u64::from(aligned as u64 != 0)) * F::power_of_two(64 - zeros as i32)
}

#[inline(always)]
pub fn from_i128<F: Float>(low: u64, high: u64) -> F {
    let value = join(low, high) as i128;
    let size = value.unsigned_abs();
    from_u128::<F>(size as u64, (size >> 64) as u64).negated_if(value < 0)
}

#[inline(always)]
pub fn to_u128<F: Float>(x: F) -> u128 {
    let base = F::power_of_two(64);
    let high = (x * F::power_of_two(-64)).trunc();
    if high >= base { u128::MAX } else { join(high.mul_add(-base, x).to_u64(), high.to_u64()) }
}

#[inline(always)]
pub fn to_i128<F: Float>(x: F) -> i128 {
    let size = to_u128(x.abs());
    if x < F::ZERO { 0i128.saturating_sub_unsigned(size) } else { 0i128.saturating_add_unsigned(size) }
}

#[inline(always)]
fn join(low: u64, high: u64) -> u128 {
    (u128::from(high) << 64) | u128::from(low)
}
