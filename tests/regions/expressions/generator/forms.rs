//! The grammar. A form is Rust source with holes, after its weight. No form panics, in any profile.
//!
//! | In a form | Stands for |
//! |---|---|
//! | `$T` | An expression of the type `T` |
//! | `#T` | A literal of that type |
//! | `@T` | The type's name |
//! | `~T` | The name of a new variable of that type. Later holes may use it, from the next `;` or `{` on. |
//! | `` `0 `` | The form's first variable, and so on |
//! | `?T` | A number less than the type's width in bits |
//!
//! | Type | Is |
//! |---|---|
//! | `T` | The type of the form itself |
//! | `S`, `U` | The signed and the unsigned integer of its width |
//! | `W` | The integer of twice its width |
//! | `O`, `F` | Some integer and some float, the same throughout the form |
//! | `E` | The float `F`, or `T` if that is a float, with bits that Rust defines |
//! | `B`, `I`, `H`, `N`, `L` | `bool`, `i8`, `i16`, `u32` and `u64` |
//!
//! `x` holds the inputs of an iteration, `u` those that all iterations share, and `t` the tables.

pub type Forms = &'static [(usize, &'static str)];

pub const INTEGER: Forms = &[
    // Arithmetic.
    (10, "$T.wrapping_add($T)"),
    (10, "$T.wrapping_sub($T)"),
    (6, "$T.wrapping_mul($T)"),
    (3, "$T.wrapping_mul(#T)"),
    (3, "$T.saturating_add($T)"),
    (3, "$T.saturating_sub($T)"),
    (1, "$T.saturating_mul($T)"),
    (2, "$T.checked_add($T).unwrap_or($T)"),
    (2, "$T.checked_sub($T).unwrap_or($T)"),
    (2, "$T.checked_mul($T).unwrap_or($T)"),
    (1, "({ let (~T, ~B) = $T.overflowing_add($T); `0.wrapping_add($T).wrapping_add(`1 as @T) })"),
    (1, "({ let (~T, ~B) = $T.overflowing_sub($T); `0.wrapping_sub($T).wrapping_sub(`1 as @T) })"),
    (1, "({ let (~T, ~B) = $T.overflowing_mul($T); if `1 { $T } else { `0 } })"),
    (2, "($T.abs_diff($T) as @T)"),
    (1, "$T.midpoint($T)"),
    (1, "$T.wrapping_pow(?I)"),
    (1, "({ let ~T = $T; `0.wrapping_mul(`0) })"),
    // Division.
    (1, "$T.checked_div($T).unwrap_or($T)"),
    (1, "$T.checked_rem($T).unwrap_or($T)"),
    (3, "$T.checked_div(#T).unwrap_or(1)"),
    (2, "$T.checked_rem(#T).unwrap_or(1)"),
    (1, "$T.checked_div_euclid(#T).unwrap_or(1)"),
    (1, "$T.checked_rem_euclid($T).unwrap_or(1)"),
    // Negation, in its spellings.
    (10, "$T.wrapping_neg()"),
    (1, "(0 as @T).wrapping_sub($T)"),
    (1, "(!$T).wrapping_add(1)"),
    (2, "$T.wrapping_mul(!0 << ?I)"),
    (1, "$T.checked_neg().unwrap_or($T)"),
    (1, "($T & 1).wrapping_neg()"),
    (1, "(if $B { 0 } else { $T }).wrapping_sub($T)"),
    // Least and greatest.
    (6, "$T.min($T)"),
    (6, "$T.max($T)"),
    (4, "$T.min($T).min($T)"),
    (4, "$T.max($T).max($T)"),
    (1, "$T.max($T).max($T).max($T).min($T)"),
    (2, "$T.clamp(?I, 8 + ?I)"),
    (2, "({ let (~T, ~T) = ($T, $T); if `0 < `1 { `0 } else { `1 } })"),
    (2, "({ let (~T, ~T) = ($T, $T); if `0 >= `1 { `0 } else { `1 } })"),
    // Bits.
    (6, "($T & $T)"),
    (6, "($T | $T)"),
    (6, "($T ^ $T)"),
    (2, "($T | #T)"),
    (6, "(!$T)"),
    (1, "($T.count_ones() as @T)"),
    (1, "($T.leading_zeros() as @T)"),
    (1, "($T.trailing_zeros() as @T)"),
    (1, "($T.leading_ones() as @T)"),
    (1, "($T.checked_ilog2().unwrap_or(0) as @T)"),
    (1, "$T.reverse_bits()"),
    (2, "$T.swap_bytes()"),
    (2, "($O.to_le_bytes()[?O / 8] as i8 as @T)"),
    (1, "(i16::from_le_bytes([$I as u8, $I as u8]) as @T)"),
    (1, "(i32::from_le_bytes([$I as u8, 0, $I as u8, $I as u8]) as @T)"),
    // Shifts.
    (6, "($T << ?T)"),
    (9, "($T >> ?T)"),
    (2, "$T.wrapping_shl($N)"),
    (2, "$T.wrapping_shr($N)"),
    (1, "$T.checked_shl($N).unwrap_or($T)"),
    (1, "$T.unbounded_shl($N)"),
    (1, "$T.unbounded_shr($N)"),
    (1, "({ let (~T, ~O) = ($T, $O); if `1 as u128 >= @T::BITS as u128 { 0 } else { `0 >> `1 } })"),
    (1, "({ let (~T, ~L) = ($T, $L); if `1 < @T::BITS as u64 { `0 << `1 } else { 0 } })"),
    (2, "({ let ~O = $O; if `0 == 0 || `0 == !0 { (`0 << (@O::BITS - 1)) as @T } else { $T } })"),
    (2, "$T.rotate_left(?T)"),
    (1, "$T.rotate_left($N)"),
    (1, "$T.rotate_right($N)"),
    // Casts.
    (24, "($O as @T)"),
    (4, "($B as @T)"),
    (4, "($F as @T)"),
    (3, "($E.to_bits() as @T)"),
    (2, "@T::try_from($O).unwrap_or($T)"),
    (1, "($O.cmp(&$O) as @T)"),
    (1, "($O as usize as @T)"),
    (1, "($O as isize as @T)"),
    // Loops, which the assembler may unroll.
    (1, "({ let mut ~T = $T; for ~N in 0u32..$N % 7 { `0 = `0.max($T); } `0 })"),
    (1, "({ let mut ~T = #T; for ~N in 0u32..$N % 7 { `0 = `0.wrapping_sub($T).min($T); } `0 })"),
    (1, "({ let mut ~T = $T; for ~N in 0u32..?H { `0 = `0.rotate_left(?T).wrapping_add($T); } `0 })"),
    (1, "({ let mut ~T = $T; for &~N in &t.words[..$N as usize % 9] { `0 = `0.wrapping_mul(`1 as @T) ^ $T; } `0 })"),
    // Tables, through narrow indices.
    (1, "(t.bytes[$O as u8 as usize] as @T)"),
    (1, "(t.bytes[$O as u16 as usize] as i8 as @T)"),
    (1, "(t.words[($I as isize + 128) as usize] as @T)"),
    (
        1,
        "({ let ~I = $I; t.words[(`0 as isize + 128) as usize] ^ t.words[(`0.wrapping_add(#I) as isize + 128) as usize] } as @T)",
    ),
    (
        1,
        "({ let ~H = $H; t.bytes[(`0 as isize + 32768) as usize] ^ t.bytes[(`0.wrapping_sub($H) as isize + 32768) as usize] } as @T)",
    ),
    (1, "({ let ~I = $I; t.words[`0 as u8 as usize] ^ t.words[(`0 as u8).wrapping_add(#I as u8) as usize] } as @T)"),
    (1, "({ let ~O = $O; if (`0 as usize) < 256 { t.words[`0 as usize] as @T } else { $T } })"),
    (1, "[$T, $T, #T, $T][$O as usize % 4]"),
];

pub const SIGNED: Forms = &[
    (5, "$T.wrapping_abs()"),
    (2, "$T.saturating_abs()"),
    (2, "$T.saturating_neg()"),
    (1, "$T.checked_abs().unwrap_or($T)"),
    (1, "$T.signum()"),
    (1, "$T.clamp(-?I - 1, ?I)"),
    (1, "(-($T >> 1))"),
    (1, "($T >> (@T::BITS - 1))"),
    (1, "({ let ~T = $T; let ~T = `0 >> (@T::BITS - 1); (`0 ^ `1).wrapping_sub(`1).wrapping_add($T) })"),
    (1, "$T.saturating_add_unsigned($U)"),
    (3, "($U as @T)"),
];

pub const UNSIGNED: Forms = &[
    (2, "$S.unsigned_abs()"),
    (1, "$T.saturating_add_signed($S)"),
    (1, "$T.div_ceil($T | 1)"),
    (1, "$T.checked_next_power_of_two().unwrap_or(0)"),
    (3, "($S as @T)"),
];

/// For the integers that have a wider one. There the plain operators cannot overflow, and LLVM knows it.
pub const WIDENING: Forms = &[
    (2, "((($T as @W * $T as @W) >> @T::BITS) as @T)"),
    (1, "((($T as @W + $T as @W) >> 1) as @T)"),
    (1, "(($T as @W * $T as @W + $T as @W).clamp(@T::MIN as @W, @T::MAX as @W) as @T)"),
    (1, "({ let (~T, ~N) = ($T, ?T as u32); (`0 << `1).wrapping_sub(`0.wrapping_shr(`1.wrapping_neg())) })"),
    (1, "({ let ~T = $T; if `0 == 0 || `0 == !0 { ((`0 << ?T) as @W >> ?W) as @T } else { $T } })"),
];

pub const FLOAT: Forms = &[
    (6, "($T + $T)"),
    (6, "($T - $T)"),
    (6, "($T * $T)"),
    (4, "($T / $T)"),
    (1, "($T % $T)"),
    (2, "($T * $T + $T)"),
    (2, "$T.mul_add($T, $T)"),
    (4, "(-$T)"),
    (3, "$T.abs()"),
    (2, "$T.copysign($E)"),
    (2, "$T.sqrt()"),
    (1, "$T.recip()"),
    (1, "$T.floor()"),
    (1, "$T.ceil()"),
    (2, "$T.round()"),
    (1, "$T.round_ties_even()"),
    (1, "$T.trunc()"),
    (1, "$T.fract()"),
    (1, "$T.signum()"),
    (1, "$T.next_up()"),
    (1, "$T.next_down()"),
    (1, "$T.midpoint($T)"),
    (1, "$T.rem_euclid($T)"),
    (1, "$T.to_degrees()"),
    // These may return either zero, and the sum makes it the positive one.
    (2, "($T.min($T) + 0.0)"),
    (2, "($T.max($T) + 0.0)"),
    (1, "($T.max($T).max($T) + 0.0)"),
    (1, "$T.clamp(0.0, 1.0)"),
    (1, "$T.clamp(-?I.5, ?H.0)"),
    (1, "({ let (~T, ~T) = ($T, $T); if harness::compared(`0) < `1 { `0 } else { `1 } })"),
    (1, "({ let (~T, ~T) = ($T, $T); if harness::compared(`0) >= `1 { `0 } else { `1 } })"),
    (1, "({ let ~T = $T; if harness::compared(`0) < 0.0 { `0 } else { 0.0 } })"),
    (1, "({ let ~T = $T; if harness::compared(`0) > #T { `0 } else { #T } })"),
    (8, "($O as @T)"),
    (4, "($F as @T)"),
    (1, "($B as u8 as @T)"),
];

pub const EXACT_FLOAT: Forms = &[
    (12, "(-$T)"),
    (12, "$T.abs()"),
    (8, "$T.copysign($T)"),
    (2, "$T.clamp(-?I.5, ?H.0)"),
    (2, "({ let (~T, ~T) = ($T, $T); if harness::compared(`0) < `1 { `1 } else { `0 } })"),
    (3, "@T::from_bits($T.to_bits() ^ 1 << (@U::BITS - 1))"),
    (3, "@T::from_bits($T.to_bits() & !0 >> 1)"),
    (3, "@T::from_bits($T.to_bits() | $U & !(!0 >> 1))"),
    // LLVM takes a NaN that is put for a NaN to be as good as that one, so `max` makes sure that this is a number.
    (8, "({ let ~F = $F; if `0.is_nan() { @T::max(#T, @T::NEG_INFINITY) } else { `0 as @T } })"),
];

pub const BOOL: Forms = &[
    (6, "($O < $O)"),
    (4, "($O >= $O)"),
    (4, "($O == $O)"),
    (3, "($O != #O)"),
    (4, "($O > #O)"),
    (2, "($O & #O == 0)"),
    (1, "$O.checked_add($O).is_none()"),
    (1, "$O.overflowing_mul($O).1"),
    (2, "($F < $F)"),
    (1, "($F >= $F)"),
    (2, "($F > #F)"),
    (1, "($F.abs() >= $F)"),
    (1, "($F != $F)"),
    (1, "$F.is_nan()"),
    (1, "$F.is_finite()"),
    (1, "$F.is_normal()"),
    (1, "$E.is_sign_negative()"),
    (1, "$E.total_cmp(&$E).is_lt()"),
    (2, "(!$T)"),
    (2, "($T && $T)"),
    (2, "($T || $T)"),
    (1, "($T ^ $T)"),
];

/// For every type.
pub const CONTROL: Forms = &[
    (8, "(if $B { $T } else { $T })"),
    (6, "({ let ~T = $T; $T })"),
    (3, "({ let ~O = $O; $T })"),
    // What a branch tells of a value is where the optimisers' analyses come in.
    (2, "({ let ~O = $O; if `0 == #O { $T } else { $T } })"),
    (2, "({ let ~O = $O; if `0 <= #O { $T } else { $T } })"),
    (1, "({ let (~T, ~T) = ($T, $T); if `0 == #T { $T } else { $T } })"),
    (1, "({ let ~O = $O; if `0 as i64 <= 32 { if `0 as u64 <= 32 { $T } else { $T } } else { $T } })"),
    (1, "({ let ~O = $O; match `0 { 0 => $T, 1 | 4 => $T, 2 => #T, 5..=40 => $T, _ => $T } })"),
    (1, "({ let ~O = $O; match `0 { 0..=2 => $T, 3 => $T, 31 => $T, 127 => #T, _ => $T } })"),
    (1, "({ let (~O, ~O) = ($O, $O); if `0 < `1 { if (`0 as u32) < `1 as u32 { $T } else { $T } } else { $T } })"),
    (2, "({ let mut ~T = $T; let mut ~N = $N % 7; while `1 > 0 { `0 = $T; `1 -= 1; } `0 })"),
    (1, "({ let mut ~T = #T; for ~N in 0u32..?I { `0 = $T; } `0 })"),
    (1, "({ let mut ~T = $T; for ~I in -2..$I / 16 { if $B { break; } `0 = $T; } `0 })"),
];

/// One form in so many is of [`CONTROL`].
pub const CONTROL_SHARE: usize = 8;
