//! What LLVM's back end or NVIDIA's assembler would get wrong, but for the builder's `workarounds` pass.
//!
//! The interpreter shows LLVM's faults. Only a GPU shows the assembler's, so `code` also looks at what that is given.

use offload::offload;
use std::hint::black_box;

/// Every three of the edge values of all widths.
fn triples() -> Vec<[i64; 3]> {
    let edges = [0, 1, -1, 4, -5, 31, 127, -128, 0x4000, -0x8000, -1 << 31, (1 << 32) + 5, i64::MIN, i64::MAX];
    edges.iter().flat_map(|&a| edges.iter().flat_map(move |&b| edges.map(|c| [a, b, c]))).collect()
}

fn high_half(a: u32, b: u32) -> u64 {
    (u64::from(a) * u64::from(b)) >> 32
}

/// The compilers know none of its bits.
fn widened(word: u32) -> u64 {
    black_box(word as i32 as u64)
}

/// Each form gets operands of its own, so that it shares no instruction with another.
macro_rules! forms {
    ($ty:ty, $x:ident, { |$a:ident, $b:ident, $c:ident| $($form:expr;)* }) => {
        [$({
            type T = $ty;
            let [$a, $b, $c] = black_box([$x[0] as T, $x[1] as T, $x[2] as T]);
            ($form) as i128
        }),*]
    };
}

/// A test and a kernel for each list of forms, which it evaluates in each type `T`.
macro_rules! cases {
    ($($name:ident($($ty:ty),*) $forms:tt)*) => {$(
        #[test]
        #[offload]
        #[allow(unused, clippy::all)]
        fn $name() {
            let all = |x: [i64; 3]| [$(forms!($ty, x, $forms)),*];
            let x = triples();
            let mut y = vec![all([0; 3]); x.len()];
            #[target]
            for (y, &x) in y.iter_mut().zip(&x) {
                *y = all(x);
            }
            x.iter().zip(y).for_each(|(&x, y)| assert_eq!(y, all(x), "for {x:?}"));
        }
    )*};
}

cases! {
    loops_whose_counter_passes_the_greatest_signed_value(u32, u64) { |a, b, c|
        { let (mut left, mut last) = (a.wrapping_add(3) % 7, b); while left > 0 { last = left; left -= 1; } last };
        { let end = (1 << (T::BITS - 1)) + (a & 7); (end - (b & 15)..end).fold(c, |all, k| all.rotate_left(3) ^ k) };
        { let (mut k, mut all) = (T::MAX - a % 7, c); while let Some(next) = k.checked_add(1) { (k, all) = (next, all.rotate_left(3) ^ k); } all };
    }
    extrema_of_three_with_a_negation(i8, u8, i16, u16, i32, u32, i64, u64) { |a, b, c|
        a.max(b.wrapping_neg()).max(c);
        a.min(b).min((0 as T).wrapping_sub(c));
        a.wrapping_mul(!0).min(b).min(c);
        (!a).wrapping_add(1).max(b).max(c);
        a.max(b.wrapping_mul(!0 << 2)).max(c);
        a.max((b & 1).wrapping_neg()).max(c);
        { let m = if a > b.wrapping_neg() { a } else { b.wrapping_neg() }; if m > c { m } else { c } };
        a.max(b.wrapping_neg()).saturating_sub(c);
        a.max((b & 1).wrapping_neg()).abs_diff(c);
        (0..c & 7).fold((0 as T, b), |(sum, most), _| (sum.wrapping_sub(a), most.max(sum))).1;
    }
    negations_of_the_least_value(i8, i16, i32, i64) { |a, b, c|
        a.wrapping_neg();
        a.wrapping_abs() >> 5;
        a.saturating_neg();
        a.saturating_abs();
        a.checked_neg().unwrap_or(b);
        a.overflowing_mul(-2).0;
        { let (product, wrapped) = a.overflowing_mul(-2); i128::from(product) + i128::from(wrapped) };
        a.wrapping_neg().min(9);
        { let sign = a >> (T::BITS - 1); i128::from((a ^ sign).wrapping_sub(sign)) + i128::from(sign) };
        i128::from(i32::from(a as i16).abs() as i16) + i128::from(a as i16);
        a / -4;
        (a.wrapping_neg().clamp(-1, 0) << (T::BITS - 1)) as i64 >> 12;
        { let less = a.wrapping_sub(1); black_box(less); !(less >> (T::BITS - 1)) ^ b };
        ((a.wrapping_neg() as u32) >> 17) + 1;
        (a.wrapping_neg() as u32).rotate_right(19).wrapping_add(b as u32);
    }
    signs_of_narrow_negations(i8, i16) { |a, b, c|
        [a, b, T::MAX, b][c as usize % 4].wrapping_neg().signum() >> (T::BITS - 3);
    }
    high_halves_of_products_in_a_loop(u64) { |a, b, c|
        (0..(c & 7) + 2).fold(0, |all, k| all ^ ((black_box(k ^ c).wrapping_mul(a) >> 32) as u32).wrapping_mul(b as u32));
        (0..(c & 7) + 2).fold(0, |all, k| all ^ ((black_box(k as u32 ^ 77).wrapping_mul(a as u32) >> 16) as u16).wrapping_mul(b as u16));
    }
    high_halves_of_extended_loads(i8, u8, i16, u16) { |a, b, c|
        { let word = i32::from(*black_box(&a)); black_box(word); black_box((word >> 16) as u16) };
        { let word = i64::from(*black_box(&a)); black_box(word); black_box((word >> 16) as u16) };
        { let word = i128::from(*black_box(&a)); black_box(word); black_box((word >> 16) as u16) };
        black_box(u16::from(i32::from(*black_box(&(a as i32)) as i16).to_le_bytes()[2]));
        black_box(u16::from_le_bytes([i32::from(*black_box(&a)).to_le_bytes()[2], 0]));
    }
    high_halves_of_products_less_a_number(u32) { |a, b, c|
        high_half(a, b).wrapping_sub(widened(c));
        high_half(a, b).wrapping_sub(c as i32 as u64);
        high_half(a, b).checked_sub(widened(c)).unwrap_or(7);
        high_half(a, b).saturating_sub(widened(c));
        high_half(a, b).abs_diff(widened(c));
        high_half(a, b).wrapping_sub(u64::from(c > 4));
        high_half(a, b).wrapping_sub(widened(c) >> 63);
        high_half(a, b).wrapping_sub(widened(c).wrapping_mul(8));
        (high_half(a, b) | widened(b) << 32).wrapping_sub(widened(c));
        i128::from(high_half(a, b)) - i128::from(widened(c));
        u64::from(a / 641).wrapping_sub(widened(c));
    }
    branches_on_the_bits_of_a_copied_sign(u32) { |a, b, c|
        if f32::from_bits(a).copysign(f32::from_bits(b)).to_bits() == 0 && black_box(c) == 4 { 7 } else { black_box(b) };
        if f32::from_bits(a).copysign(f32::from_bits(b)).total_cmp(&0.0).is_eq() && black_box(c) == 4 { 7 } else { black_box(b) };
    }
    checked_products_with_a_hidden_one(i8, i16) { |a, b, c|
        (a >> 5).wrapping_neg().saturating_mul(f64::from_bits(0x3ff0_0000_0000_0001).copysign(b.into()).to_bits() as T);
    }
    low_halves_that_are_negations(i32, i64) { |a, b, c|
        black_box(black_box(a >> 2).wrapping_mul(-8).to_le_bytes()[1] as i8 as u16);
        black_box((65536 as T).wrapping_sub(black_box(b)).to_le_bytes()[1] as i8 as u16);
    }
    magnitudes_of_the_least_value(i32, i64) { |a, b, c|
        (a.unsigned_abs() as f32).to_bits();
        b.saturating_add(a.wrapping_abs());
        a.min(-14).min(a.wrapping_neg());
        a.wrapping_abs().checked_rem_euclid(b).unwrap_or(c);
        { let sign = a >> (T::BITS - 1); black_box(sign); b.saturating_add((a ^ sign).wrapping_sub(sign)) };
    }
    comparisons_with_both_signednesses(i32) { |a, b, c|
        if a < 33 { if (a as u32) < 33 { black_box(1u8) as T } else { black_box(c) } } else { 7 };
        if a < b { if (a as u32) < b as u32 { black_box(1u8) as T } else { black_box(2u16) as T } } else { 7 };
    }
    matches_with_a_run_of_cases_from_zero(i32, u32) { |a, b, c|
        match a { 0..=2 => black_box(1u8) as T, 3 => black_box(2u16) as T, 1000 => black_box(b), 2000 => c / 3, _ => 7 };
        match a { 0 | 1 | 2 => black_box(1u8) as T, 3 => black_box(b), 31 => c / 5, 127 => c / 3, _ => 7 };
    }
    unsigned_conversions_of_a_signed_field(i32) { |a, b, c|
        (a.wrapping_mul(b).to_le_bytes()[2] as i8 as u32 as f32).to_bits();
        f64::from((a.wrapping_mul(b) >> 8) as i16 as u32).to_bits();
    }
    choices_between_a_float_and_zero(u32, u64) { |a, b, c|
        { let x = f32::from_bits(a as u32); if x < 0.0 { x } else { 0.0 } }.to_bits();
        { let x = f64::from_bits(a as u64); if x > -0.0 { x } else { -0.0 } }.to_bits();
        { let x = f32::from_bits(a as u32); if (x < 0.0) & (b > c) { x } else { 0.0 } }.to_bits();
        { let x = f64::from_bits(a as u64); if x < 0.0 { x } else { 0.0 } }.rem_euclid(3.0).to_bits();
        {
            let least = (0..7).fold(0.5, |least, k| if (k as f32) < least { k as f32 } else { least });
            let x = f32::from_bits(a as u32);
            if x < least { x } else { least }
        }.to_bits();
    }
    bits_of_a_converted_truth(u32) { |a, b, c|
        u64::from(f32::from(u8::from((a > b) | (c == 4))).to_bits()) + (0..c & 3).map(|k| u64::from(black_box(k))).sum::<u64>();
        f64::from(f32::from((a == 4) | (b < c)).to_bits() as i32).to_bits();
    }
    comparisons_of_a_nan_with_a_bound(u32) { |a, b, c|
        if f32::from_bits(a).abs() > -2.0 { b } else { c };
        if -f32::from_bits(a).abs() <= f32::from_bits(b).abs() { b } else { c };
        { let x = f32::from_bits(a); if x < 2.0 { 2.0 } else { x } }.to_bits();
        f32::from_bits(a).clamp(-7.5, 8.0).to_bits();
        { let x = f32::from_bits(a); if (x < 5.0) & (b > c) { 5.0 } else { x } }.to_bits();
        { let x = f32::from_bits(a); if x < 3.0 { 3.0 } else { x } }.total_cmp(&f32::from_bits(b).abs()).is_lt();
    }
    narrow_stores_of_floats(i32) { |a, b, c|
        black_box((a as f32 / 7.0).to_bits() as u16);
        black_box((f64::from(a) / 7.0).to_bits() as u32);
        { let mut bytes = [0; 9]; black_box(&mut bytes)[1..5].copy_from_slice(&(a as f32 / 7.0).to_le_bytes()); bytes[1] };
        { let mut bytes = [0; 9]; black_box(&mut bytes)[1..].copy_from_slice(&(a as f64 / 7.0).to_le_bytes()); bytes[1] };
    }
    comparisons_of_narrow_extrema(i8, u8, i16, u16) { |a, b, c|
        { let least = a.min(4); black_box(least); if least == b { a } else { c } };
        { let most = a.max(b); black_box(most); if most == 0 { a } else { c } };
        { let most = a.max(4); black_box(most); if most == 4 { b } else { c } };
    }
    signed_shifts_of_a_negative_number(i32) { |a, b, c|
        { let n = a | T::MIN; black_box(n); black_box(n >> 3); if n >> 3 <= -100 { b } else { c } };
        { let n = !(a as u32 >> 1) as T; black_box(n); black_box(n >> 3); if n >> 3 <= -100 { b } else { c } };
    }
    complements_of_a_compared_number(i32, u32) { |a, b, c|
        { let not = !a; black_box(not); if a == 4 { black_box(not & b) } else { c } };
        { let not = !a; black_box(not); match a { 1 | 4 => black_box(not & b), 31 => black_box(not ^ c), _ => 7 } };
    }
    shifts_into_the_sign_bit_then_widening(i8, i16, i32, i64) { |a, b, c|
        if a == 0 || a == -1 { black_box(i64::from(a << (T::BITS - 1))) } else { 3 };
        if a == 0 || a == -1 { black_box((a << (T::BITS - 1)) as i32) } else { 3 };
        a.checked_mul(T::MIN).map_or(3, i128::from);
    }
    sums_of_opposite_shifts(i64, u64, i128, u128) { |a, b, c|
        (a << 8).wrapping_sub(a >> 56);
        (a >> 32).wrapping_add(a << 32);
        (a >> 63).wrapping_sub(a.wrapping_mul(2));
        ((a as u64 as T) << 24).wrapping_sub(a as u64 as T >> 40);
        (((a as i64 as i128 * black_box(b as i64 as i128)) >> 64) as T).wrapping_add(a << 1);
        (a << 1).wrapping_sub(T::from((a as i64) < 0));
        (a << 1).wrapping_add(a / 3);
    }
    shifts_guarded_by_a_wide_amount(u8, u16, u32, u64, u128) { |a, b, c|
        { let n = black_box(b as u64 | (c as u64) << 32); if n < T::BITS.into() { a.wrapping_shl(n as u32) } else { 0 } };
        { let n = black_box(b as u64 | (c as u64) << 32); if n >= T::BITS.into() { 0 } else { a >> n } };
        { let n = (u128::from(b as u64 | 1 << 63) * u128::from((c as u64) << 33) >> 64) as u64; if n < T::BITS.into() { a << n } else { 0 } };
    }
    signs_of_nans(u32, u64) { |a, b, c|
        (-f32::from_bits(a as u32)).to_bits();
        black_box(-f32::from_bits(a as u32)).to_bits();
        black_box(f32::from_bits(a as u32).abs()).to_bits();
        black_box(-f64::from_bits(a as u64)).to_bits();
        black_box(-f64::from_bits(a as u64).abs()).to_bits();
        black_box(f64::from_bits(a as u64).copysign(-1.0)).to_bits();
        black_box(f64::from_bits(a as u64).copysign((b as i32 as f32).into())).to_bits();
        black_box(2f32.copysign(-f32::from_bits(a as u32))).to_bits();
        black_box(if b > c { -f64::from_bits(a as u64) } else { 1.5 }).to_bits();
        black_box(f32::from_bits(black_box(f32::from_bits(a as u32)).to_bits() ^ 1 << 31)).to_bits();
    }
}

#[cfg(target_arch = "x86_64")]
cases! {
    extrema_and_negations_in_vectors(i32) { |a, b, c|
        // SAFETY: every x86-64 processor has SSE2.
        unsafe {
            use std::arch::x86_64::*;
            let (x, y) = (_mm_set_epi32(a, b, c, a), _mm_set_epi32(b, c, a, c));
            let negated = _mm_sub_epi16(_mm_set_epi32(0, 5, 0, 0), y);
            let most = _mm_max_epi16(_mm_max_epi16(x, negated), _mm_set1_epi16(c as i16));
            std::mem::transmute::<__m128i, i128>(_mm_add_epi16(most, _mm_srai_epi16::<5>(negated)))
        };
    }
}

#[test]
#[offload]
fn a_table_indexed_by_a_sum_that_wraps() {
    let at = |table: &[u32; 256], v: i8| table[(v as isize + 128) as usize];
    let pair = |table: &[u32; 256], v: i8| at(table, v) ^ at(table, v.wrapping_add(100));
    let table = std::array::from_fn(|i| (i * i + 1) as u32);
    let (x, mut y) = ((i8::MIN..=i8::MAX).collect::<Vec<_>>(), vec![0; 256]);
    #[target]
    for (y, &v) in y.iter_mut().zip(&x) {
        *y = pair(&table, v);
    }
    assert_eq!(y, x.iter().map(|&v| pair(&table, v)).collect::<Vec<_>>());
}

#[test]
#[offload]
fn bytes_of_a_word_that_a_selection_overwrites() {
    #[derive(Clone, Copy)]
    #[repr(align(4))]
    struct Pixel([u8; 4]);
    let mix = |Pixel([r, g, b, a]): Pixel, word: u32| {
        let swapped = (word as u16).swap_bytes().rotate_left(if word <= 32 { r.into() } else { word });
        ((a << 7).checked_sub(b).unwrap_or(r).max(if g & 127 == 0 { b } else { g >> 3 }), swapped)
    };
    let words = (0..999u32).map(|i| i.wrapping_mul(0x9e37_79b9));
    let x: Vec<_> = words.map(|word| (Pixel(word.to_le_bytes()), word >> (word % 32))).collect();
    let mut y = vec![(0, 0); x.len()];
    #[target]
    for (y, &(pixel, word)) in y.iter_mut().zip(&x) {
        *y = mix(pixel, word);
    }
    assert!(y.into_iter().eq(x.iter().map(|&(pixel, word)| mix(pixel, word))));
}

#[test]
#[offload]
fn an_index_with_high_bits_set_that_wraps() {
    let table: Vec<u8> = (0..65_600).map(|i| (i % 251) as u8).collect();
    let at = |v: u16| table[usize::from((v | 0xffc0).wrapping_add(7))];
    let (x, mut y) = ((0..64).collect::<Vec<_>>(), vec![0; 64]);
    #[target]
    for (y, &v) in y.iter_mut().zip(&x) {
        *y = at(v);
    }
    assert_eq!(y, x.iter().map(|&v| at(v)).collect::<Vec<_>>());
}

/// The host's LLVM may have the same fault, so the right values are written out.
#[test]
#[offload]
fn casts_of_a_choice_between_a_float_and_zero() {
    let (x, mut y) = (black_box([(-0f32, -0f64), (-1.0, -1.0), (2.0, 2.0)]), [(9f64, 9f32); 3]);
    let mut on_gpu = false;
    #[target(reduction(|: on_gpu))]
    for (y, &(narrow, wide)) in y.iter_mut().zip(&x) {
        *y = (if narrow < 0.0 { 0.0 } else { narrow.into() }, (if wide >= 0.0 { wide } else { 0.0 }) as f32);
        on_gpu |= offload::on_gpu();
    }
    if cfg!(debug_assertions) || on_gpu {
        assert_eq!(format!("{y:?}"), "[(-0.0, -0.0), (0.0, 0.0), (2.0, 2.0)]");
    }
    assert_eq!(y, [(0.0, 0.0), (0.0, 0.0), (2.0, 2.0)]);
}

/// The host's optimiser has this fault too.
#[test]
#[offload]
fn a_nan_that_meets_the_same_bound_twice() {
    fn at_most_twice(x: f64, bound: f64) -> f64 {
        let once = if x > bound { bound } else { x };
        if once < bound { once } else { bound }
    }
    let (x, mut y, mut relaxed) = (black_box([f64::NAN, 1.0, 3.0]), [(9.0, 9.0); 3], [9.0; 3]);
    let mut on_gpu = false;
    #[target(reduction(|: on_gpu))]
    for (y, &x) in y.iter_mut().zip(&x) {
        let once = if (x as f32) < 2.0 { 2.0 } else { x as f32 };
        *y = (at_most_twice(x, 2.0), if once > 2.0 { once } else { 2.0 });
        on_gpu |= offload::on_gpu();
    }
    #[target(fast_math)]
    for (y, &x) in relaxed.iter_mut().zip(&x) {
        *y = at_most_twice(x, 2.0);
    }
    let first = usize::from(!cfg!(debug_assertions) && !on_gpu);
    assert_eq!(y[first..], [(2.0, 2.0), (1.0, 2.0), (2.0, 3.0)][first..]);
    assert_eq!(relaxed[first..], [2.0, 1.0, 2.0][first..]);
}

#[test]
#[offload]
fn indices_of_16_bits_that_wrap() {
    let table: Vec<u8> = (0..1 << 17).map(|i| (i % 251) as u8).collect();
    let at = |([a, b, c, d], wide): ([u16; 4], u32)| {
        let signed = (c as i16).overflowing_add(3);
        let indices =
            [a.wrapping_add(1), b.wrapping_add(d).wrapping_add(9), signed.0 as u16, wide.wrapping_add(5) as u16];
        (indices.map(|index| table[usize::from(index)]), signed.1)
    };
    let x: Vec<_> = [0, 1, 0x7fff, 0xfff7, 0xfffd, 0xffff].map(|v| ([v; 4], u32::from(v))).into();
    let mut y = vec![([0; 4], false); x.len()];
    #[target]
    for (y, &v) in y.iter_mut().zip(&x) {
        *y = at(v);
    }
    assert_eq!(y, x.iter().map(|&v| at(v)).collect::<Vec<_>>());
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod code;
