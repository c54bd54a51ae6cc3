//! European call and put prices: transcendental functions at nearly memory speed.

use crate::harness::{Report, median, near};
use crate::inputs::{filled, sampled, uniform};
use offload::{Buffer, offload};
use std::f32::consts::FRAC_1_SQRT_2;

const OPTIONS: usize = 1 << 26;

struct Options {
    spot: Buffer<f32>,
    strike: Buffer<f32>,
    years: Buffer<f32>,
}

/// The prices of the call and of the put.
fn price(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let spread = VOLATILITY * years.sqrt();
    let discounted = strike * (-RATE * years).exp();
    let d1 = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
    let d2 = d1 - spread;
    let twice_normal = |d: f32| 1.0 + libm::erff(d * FRAC_1_SQRT_2);
    let call = 0.5 * (spot * twice_normal(d1) - discounted * twice_normal(d2));
    (call, call - spot + discounted)
}

#[offload]
impl Options {
    fn price_all(&self, call: &mut Buffer<f32>, put: &mut Buffer<f32>) {
        #[target]
        for i in 0..call.len() {
            (call[i], put[i]) = price(self.spot[i], self.strike[i], self.years[i]);
        }
    }

    fn price_all_fast(&self, call: &mut Buffer<f32>, put: &mut Buffer<f32>) {
        #[target(fast_math)]
        for i in 0..call.len() {
            (call[i], put[i]) = price(self.spot[i], self.strike[i], self.years[i]);
        }
    }

    fn verify(&self, call: &[f32], put: &[f32]) -> bool {
        sampled(OPTIONS, 61, |i| {
            let want = price(self.spot[i], self.strike[i], self.years[i]);
            near(call[i], want.0, 1e-4) && near(put[i], want.1, 1e-4)
        })
    }
}

pub fn run(report: &mut Report) {
    let random = |salt, low, high| filled(OPTIONS, |i| uniform(i, salt, low, high) as f32);
    let options = Options { spot: random(0, 5.0, 30.0), strike: random(1, 1.0, 100.0), years: random(2, 0.25, 10.0) };
    let mut variant = |name, price_all: fn(&Options, &mut Buffer<f32>, &mut Buffer<f32>)| {
        let (mut call, mut put) = (Buffer::filled(-1.0, OPTIONS), Buffer::filled(-1.0, OPTIONS));
        report.ms(name, median(50, || price_all(&options, &mut call, &mut put)));
        report.check(options.verify(&call, &put));
    };
    variant("plain", Options::price_all);
    variant("fast_math", Options::price_all_fast);
}
