//! Ordinary Rust that NVPTX would get wrong, or not compile, if it were given the host's code as it is.

use offload::offload;
use std::fmt::Debug;
use std::hint::black_box;
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU16, AtomicU32, Ordering, compiler_fence, fence};

// The crate's kernels are embedded at its first region, which is in this module, and name types that are called so too.
#[allow(dead_code)]
mod namesakes {
    pub struct Code;
    pub struct Operator;
    pub struct Step;
    pub struct Tiling;
}
#[allow(unused_imports)]
use namesakes::*;

/// Runs `function` on each input in a region, and compares the results with the host's.
#[offload]
#[track_caller]
pub fn agree<I: Copy + Sync, O: Copy + Send + Sync + PartialEq + Debug>(
    inputs: &[I],
    function: impl Fn(I) -> O + Sync,
) {
    let expected: Vec<O> = inputs.iter().map(|&input| function(input)).collect();
    let mut results = vec![None; inputs.len()];
    #[target]
    for i in 0..inputs.len() {
        results[i] = Some(function(inputs[i]));
    }
    assert_eq!(results, expected.into_iter().map(Some).collect::<Vec<_>>());
}

/// Checks the PTX of the region in the function with this name, where kernels are built.
#[track_caller]
fn assert_ptx(function: &str, present: &[&str], absent: &[&str]) {
    if !cfg!(all(feature = "cuda", target_os = "linux")) {
        return;
    }
    let prefix = format!("{function}_line");
    let kernel =
        offload::__private::embedded_kernels().find(|kernel| kernel.name.to_bytes().starts_with(prefix.as_bytes()));
    let ptx = kernel.expect("the kernel is embedded").code.ptx.to_str().unwrap();
    present.iter().for_each(|pattern| assert!(ptx.contains(pattern), "no `{pattern}` in\n{ptx}"));
    absent.iter().for_each(|pattern| assert!(!ptx.contains(pattern), "`{pattern}` in\n{ptx}"));
}

#[test]
fn float_remainders_are_exact() {
    agree(&[(1.0, 0.1), (-7.5, 2.0), (1e300, 3.0)], |(x, y): (f64, f64)| (x % y, x.rem_euclid(y), 1e30 % y as f32));
}

#[test]
fn wide_integers_convert_to_and_from_floats() {
    agree(&[0, -1, i128::MIN, i128::MAX, (1 << 100) + 1], |n: i128| (n as f32, n as f64, n as u128 as f64));
    agree(&[0.5, -3e30, 3e38, 1e300, f64::NAN], |x: f64| (x as i128, x as u128, x as f32 as i128, x as f32 as u128));
    agree(&[3, i128::MAX], |n: i128| (n.checked_mul(n), n / 7, n % 1_000_000_007));
}

#[test]
fn bytes_and_strings_compare() {
    agree(&[("abc", "abd"), ("abc", "abc"), ("b", "abc"), ("", "a")], |(a, b): (&str, &str)| (a == b, a.cmp(b)));
}

#[test]
fn text_parses() {
    agree(&["0.1", "-2.5e-300", "9007199254740993", "x"], |text: &str| {
        (text.parse::<f64>().ok(), text.parse::<u64>().ok())
    });
}

#[test]
fn libm_gives_the_hosts_bits() {
    agree(&[0.3, 2.0, 1e10], |x: f64| {
        let single = (libm::sqrtf(x as f32), libm::fmaf(x as f32, 0.1, 1.0), libm::expf(-x as f32));
        (
            libm::sqrt(x),
            libm::fma(x, 0.1, 1.0),
            libm::sin(x),
            libm::hypot(x, 3.0),
            libm::erf(x),
            libm::acosh(x + 1.0),
            single,
        )
    });
}

#[test]
fn hints_and_fences_for_the_host_do_no_harm() {
    agree(&[1, 2], |n: u32| {
        std::hint::spin_loop();
        compiler_fence(Ordering::SeqCst);
        fence(Ordering::SeqCst);
        black_box(n) + black_box([n; 5])[4]
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_gpu_has_none_of_the_hosts_optional_features() {
    let on_host = is_x86_feature_detected!("rdrand");
    let expected = move || if offload::on_gpu() { cfg!(target_feature = "rdrand") } else { on_host };
    agree(&[()], |()| is_x86_feature_detected!("rdrand") == expected());
}

#[cfg(target_arch = "x86_64")]
#[test]
fn sse_keeps_its_rules_for_nan_and_zero() {
    use std::arch::x86_64::*;
    use std::mem::transmute;
    let inputs = [([1.0, f32::NAN, 0.0, 4.0], [2.0, 1.0, -0.0, f32::NAN]), ([3.0; 4], [3.0, -1.0, 5.0, 0.5])];
    // SAFETY: every x86-64 processor has SSE, and a vector is four numbers.
    agree(&inputs, |(a, b): ([f32; 4], [f32; 4])| unsafe {
        let (a, b) = (transmute::<[f32; 4], __m128>(a), transmute::<[f32; 4], __m128>(b));
        let ordered = [_mm_cmpeq_ps(a, b), _mm_cmplt_ps(a, b), _mm_cmple_ps(a, b), _mm_cmpord_ps(a, b)];
        let negated = [_mm_cmpneq_ps(a, b), _mm_cmpnlt_ps(a, b), _mm_cmpnle_ps(a, b), _mm_cmpunord_ps(a, b)];
        let bits = |vector| transmute::<__m128, [u32; 4]>(vector);
        let scaled = _mm_mul_ps(b, _mm_mul_ps(a, _mm_set1_ps(2.5e8)));
        let integers = [_mm_cvttps_epi32(scaled), _mm_cvtps_epi32(_mm_div_ps(a, b))].map(|n| bits(_mm_castsi128_ps(n)));
        (integers, bits(_mm_min_ps(a, b)), bits(_mm_max_ps(a, b)), ordered.map(bits), negated.map(bits))
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn avx_rounds_and_compares() {
    use std::arch::x86_64::*;
    #[target_feature(enable = "avx")]
    fn evaluate([a, b, c, d]: [f64; 4]) -> [[u64; 4]; 4] {
        let (x, y) = (_mm256_set_pd(a, b, c, d), _mm256_set1_pd(2.5));
        let results =
            [_mm256_floor_pd(x), _mm256_round_pd::<8>(x), _mm256_max_pd(x, y), _mm256_cmp_pd::<_CMP_GE_OQ>(x, y)];
        // SAFETY: a vector is four numbers.
        unsafe { std::mem::transmute(results) }
    }
    let has_avx = is_x86_feature_detected!("avx");
    // SAFETY: the host has AVX, and the GPU gets a translation.
    agree(&[[2.5, -0.5, 3.5, 1e300]], |x| has_avx.then(|| unsafe { evaluate(x) }));
}

/// rustc passes the smaller arrays as integers of 24 and 48 bits, and recursion keeps the calls.
fn shuffle<const N: usize>(mut bytes: [u8; N], depth: u8) -> [u8; N] {
    if depth > 0 {
        bytes = shuffle(shuffle(bytes, depth - 1), depth / 2);
        bytes.rotate_left(1);
        bytes[0] ^= depth;
    }
    bytes
}

#[test]
fn arrays_of_odd_sizes_pass_through_recursion() {
    agree(&[0, 3], |depth: u8| (shuffle([1, 2, 3], depth), shuffle([1; 6], depth), shuffle([7; 12], depth)));
}

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Aligned(u64);

extern "C" fn fibonacci(n: Aligned) -> u64 {
    if n.0 < 2 { n.0 } else { fibonacci(Aligned(n.0 - 1)) + fibonacci(Aligned(n.0 - 2)) }
}

#[test]
fn very_aligned_values_pass_through_recursion() {
    agree(&[1, 7], |n: u64| fibonacci(Aligned(n)));
}

trait Shape {
    fn area(&self) -> u32;
}

struct Square(u32);
struct Counted<'a>(&'a std::cell::Cell<u32>);

impl Shape for Square {
    fn area(&self) -> u32 {
        self.0 * self.0
    }
}

impl Shape for Counted<'_> {
    fn area(&self) -> u32 {
        self.0.get()
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() + 100);
    }
}

static OPERATIONS: [fn(u32) -> u32; 3] = [|n| n + 1, u32::reverse_bits, |n| 100 / n];

#[test]
fn calls_through_pointers_work() {
    agree(&[1, 2, 3, 4], |n: u32| {
        let drops = std::cell::Cell::new(n);
        let area = [&Square(n) as &dyn Shape, &Counted(&drops)][n as usize % 2].area();
        (area, drops.get(), OPERATIONS[n as usize % 3](n))
    });
}

#[test]
fn a_region_can_read_its_own_position() {
    agree(&[()], |()| std::panic::Location::caller().line());
}

#[offload]
fn ordered_updates(bytes: &mut [AtomicU8], halves: &mut [AtomicU16], words: &mut [AtomicU32], wide: &mut [AtomicI64]) {
    #[target(atomic(bytes, halves, words, wide))]
    for i in 0..200usize {
        bytes[i % 3].fetch_add(1, Ordering::AcqRel);
        halves[0].fetch_max(i as u16, Ordering::Release);
        words[0].fetch_add(2, Ordering::SeqCst);
        words[1].store(words[2].load(Ordering::Acquire), Ordering::Release);
        let _ = wide[0].fetch_update(Ordering::SeqCst, Ordering::Acquire, |value| Some(value - 1));
    }
}

#[test]
fn atomics_have_the_gpus_scope_and_their_fences() {
    let (mut bytes, mut halves) = ([0; 3].map(AtomicU8::new), [AtomicU16::new(0)]);
    let (mut words, mut wide) = ([0, 0, 9].map(AtomicU32::new), [AtomicI64::new(0)]);
    ordered_updates(&mut bytes, &mut halves, &mut words, &mut wide);
    assert_eq!((bytes.map(AtomicU8::into_inner), halves.map(AtomicU16::into_inner)), ([67, 67, 66], [199]));
    assert_eq!((words.map(AtomicU32::into_inner), wide.map(AtomicI64::into_inner)), ([400, 9, 9], [-200]));
    let scoped = ["fence.sc.gpu", "fence.acq_rel.gpu", "ld.acquire.gpu", "st.release.gpu"];
    assert_ptx("ordered_updates", &scoped, &["relaxed.sys", "acquire.sys", "sc.sys", ".nc"]);
}

#[offload]
fn strict_arithmetic(a: f32, x: &[f32], y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] += a * x[i] + 1.0 / x[i].sqrt();
    }
}

#[offload]
fn relaxed_arithmetic(a: f32, x: &[f32], y: &mut [f32]) {
    #[target(fast_math)]
    for i in 0..y.len() {
        y[i] += a * x[i] + 1.0 / x[i].sqrt() + libm::sinf(a / y[i]);
        y[i] *= (2.0 / f64::from(x[i]).sqrt()) as f32;
    }
}

#[test]
fn only_fast_math_fuses_and_approximates() {
    let (mut strict, mut relaxed) = ([1.0], [1.0]);
    strict_arithmetic(0.5, &[4.0], &mut strict);
    relaxed_arithmetic(0.5, &[4.0], &mut relaxed);
    assert_eq!(strict, [3.5]);
    assert!((relaxed[0] - 3.5 - 0.5f32.sin()).abs() < 1e-5);
    let exact = ["mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "ld.global.nc"];
    assert_ptx("strict_arithmetic", &exact, &["fma.", "approx", ".ftz", ".local", "trap"]);
    assert_ptx(
        "relaxed_arithmetic",
        &["fma.rn.f32", "rsqrt.approx.f32", "rsqrt.approx.f64", "div.approx", "sin.approx"],
        &["div.rn"],
    );
}

#[offload(fast_math)]
fn relaxed_by_default(x: &mut [f32]) {
    #[target]
    {
        #[target]
        for x in x.iter_mut() {
            *x = 1.0 / x.sqrt();
        }
    }
}

#[offload(fast_math)]
#[offload::target]
fn relaxed_as_a_fn(x: &mut [f32]) {
    for x in x.iter_mut() {
        *x = 1.0 / x.sqrt();
    }
}

#[test]
fn an_item_gives_fast_math_to_its_blocks_and_loops() {
    let mut x = [16.0];
    relaxed_by_default(&mut x);
    relaxed_as_a_fn(&mut x);
    assert!((x[0] - 2.0).abs() < 1e-5);
    assert_ptx("relaxed_by_default", &["rsqrt.approx.f32"], &["div.rn"]);
    assert_ptx("relaxed_as_a_fn", &["rsqrt.approx.f32"], &["div.rn"]);
}

#[offload]
fn whole_elements(x: &Vec<[f32; 4]>, y: &mut [[f32; 4]]) {
    #[target]
    for i in 0..y.len() {
        y[i] = x[i].map(|value| value * 2.0);
    }
}

#[test]
fn elements_of_16_bytes_move_in_one_access() {
    let mut y = [[0.0; 4]];
    whole_elements(&vec![[1.0, 2.0, 3.0, 4.0]], &mut y);
    assert_eq!(y, [[2.0, 4.0, 6.0, 8.0]]);
    assert_ptx(
        "whole_elements",
        &["ld.global.nc.v", "st.global.v"],
        &["ld.global.nc.b32", "ld.global.nc.b64", ".local"],
    );
}
