//! The GPU's approximate instructions. `hardware.ll` defines them on the device, and the host has models for tests.
//!
//! A `_flushed` one takes subnormal arguments and results as zero, which makes it a single machine instruction.

macro_rules! instructions {
    ($($(#[$doc:meta])* fn $name:ident($x:ident: $float:ty) = $symbol:literal, $model:expr;)*) => {
        #[cfg(offload_device)]
        unsafe extern "C" {$(
            $(#[$doc])*
            #[link_name = $symbol]
            pub safe fn $name($x: $float) -> $float;
        )*}
        $(
            #[cfg(not(offload_device))]
            $(#[$doc])*
            pub fn $name($x: $float) -> $float {
                use model::*;
                $model
            }
        )*
    };
}

instructions! {
    /// Within 2 ulp of the correctly rounded result.
    fn exp2(x: f32) = "offload_hardware_exp2", off_by_ulps(f64::from(x).exp2(), 2.5, x);
    fn exp2_flushed(x: f32) = "offload_hardware_exp2_flushed", flush(exp2(x));
    /// Within 2^-22: absolutely between 1/2 and 2, and relatively elsewhere.
    fn log2(x: f32) = "offload_hardware_log2", {
        let exact = f64::from(x).log2();
        off_by(exact, exact.abs().max(1.0) * (-22f64).exp2(), x)
    };
    fn log2_flushed(x: f32) = "offload_hardware_log2_flushed", log2(flush(x));
    /// Within 2^-20.5 absolutely, between -2π and 2π.
    fn sin(x: f32) = "offload_hardware_sin", off_by(f64::from(x).sin(), (-20.5f64).exp2(), x);
    /// Within 2^-20.5 absolutely, between -2π and 2π.
    fn cos(x: f32) = "offload_hardware_cos", off_by(f64::from(x).cos(), (-20.5f64).exp2(), x);
    /// Within 1 ulp.
    fn reciprocal_flushed(x: f32) = "offload_hardware_reciprocal_flushed",
        flush(off_by_ulps(1.0 / f64::from(flush(x)), 1.0, x));
    /// Reads only the high word, and writes only that of the result. It flushes too.
    fn reciprocal_estimate(x: f64) = "offload_hardware_reciprocal_estimate", coarse(1.0 / coarse(x));
}

/// Each model errs by as much as the PTX manual allows, up or down by a hash of the argument.
#[cfg(not(offload_device))]
mod model {
    /// The `f32` farthest from `exact`, on one side, that is within `bound`. Zero, one and non-finite values are kept.
    pub fn off_by(exact: f64, bound: f64, argument: f32) -> f32 {
        let nearest = exact as f32;
        if nearest == 0.0 || exact == 1.0 || !nearest.is_finite() {
            return nearest;
        }
        if argument.to_bits().wrapping_mul(0x9e37_79b9) >> 31 == 0 {
            let result = (exact + bound) as f32;
            if f64::from(result) > exact + bound { result.next_down() } else { result }
        } else {
            let result = (exact - bound) as f32;
            if f64::from(result) < exact - bound { result.next_up() } else { result }
        }
    }

    pub fn off_by_ulps(exact: f64, ulps: f64, argument: f32) -> f32 {
        let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()).max(f32::MIN_POSITIVE.into());
        off_by(exact, (ulps * binade * f64::from(f32::EPSILON)).min(exact.abs()), argument)
    }

    pub fn flush(x: f32) -> f32 {
        if x.is_subnormal() { 0f32.copysign(x) } else { x }
    }

    pub fn coarse(x: f64) -> f64 {
        if x.is_subnormal() { 0f64.copysign(x) } else { f64::from_bits(x.to_bits() >> 32 << 32) }
    }
}
