//! Evaluates generated expressions in a region and in a plain loop, and reports where they differ.

use super::Random;
use super::types::Type;

/// The iterations of one launch that evaluate the same expression.
const ROWS: usize = 256;

macro_rules! inputs {
    ($($ty:ident = $kind:expr, $from_bits:expr, $show:expr => $($name:ident)*;)*) => {
        /// Neighbouring fields are aligned, so that the compiler may load them as a vector.
        #[derive(Clone, Copy)]
        #[repr(C, align(16))]
        pub struct Inputs {
            $($(pub $name: $ty,)*)*
        }

        impl Inputs {
            fn new(random: &mut Random) -> Self {
                Self { $($($name: $from_bits($kind.value(random)),)*)* }
            }

            /// The fields that `expression` names, where the struct is called `variable`.
            fn describe(&self, variable: &str, expression: &str) -> String {
                let fields = [$($((stringify!($name), $show(self.$name)),)*)*];
                let named = fields.iter().filter(|(name, _)| expression.contains(&format!("{variable}.{name}")));
                named.map(|(name, value)| format!("\n  {variable}.{name} = {value}")).collect()
            }
        }
    };
}

const fn integer(bits: u32) -> Type {
    Type::Integer { signed: false, bits }
}

const fn float(bits: u32) -> Type {
    Type::Float { bits, exact: true }
}

fn show(value: impl ToString) -> String {
    value.to_string()
}

fn show_f32(value: f32) -> String {
    format!("{value:?} ({:#x})", value.to_bits())
}

fn show_f64(value: f64) -> String {
    format!("{value:?} ({:#x})", value.to_bits())
}

inputs! {
    i128 = integer(128), |bits| bits as _, show => a_i128 b_i128 c_i128 d_i128;
    u128 = integer(128), |bits| bits as _, show => a_u128 b_u128 c_u128 d_u128;
    i64 = integer(64), |bits| bits as _, show => a_i64 b_i64 c_i64 d_i64;
    u64 = integer(64), |bits| bits as _, show => a_u64 b_u64 c_u64 d_u64;
    f64 = float(64), |bits| f64::from_bits(bits as _), show_f64 => a_f64 b_f64 c_f64 d_f64;
    f32 = float(32), |bits| f32::from_bits(bits as _), show_f32 => a_f32 b_f32 c_f32 d_f32;
    i32 = integer(32), |bits| bits as _, show => a_i32 b_i32 c_i32 d_i32;
    u32 = integer(32), |bits| bits as _, show => a_u32 b_u32 c_u32 d_u32;
    i16 = integer(16), |bits| bits as _, show => a_i16 b_i16 c_i16 d_i16;
    u16 = integer(16), |bits| bits as _, show => a_u16 b_u16 c_u16 d_u16;
    i8 = integer(8), |bits| bits as _, show => a_i8 b_i8 c_i8 d_i8;
    u8 = integer(8), |bits| bits as _, show => a_u8 b_u8 c_u8 d_u8;
    bool = Type::Bool, |bits| bits == 1, show => a_bool b_bool c_bool d_bool;
}

pub struct Tables {
    pub words: [u32; 256],
    pub bytes: [u8; 65536],
}

/// A result is stored in its own type, as a program would. Widening it first would change what the optimiser sees.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Output {
    pub i128: i128,
    pub u128: u128,
    pub i64: i64,
    pub u64: u64,
    pub i32: i32,
    pub u32: u32,
    pub i16: i16,
    pub u16: u16,
    pub i8: i8,
    pub u8: u8,
    pub bool: bool,
    pub f64: f64,
    pub f32: f32,
    pub exact_f64: f64,
    pub exact_f32: f32,
}

impl Output {
    const ZERO: Self = Self { u128: 0 };

    fn bits(&self) -> u128 {
        // SAFETY: each one starts as `ZERO`, and a write to a field leaves the other bytes as they are.
        unsafe { self.u128 }
    }

    /// Whether `field` holds a NaN whose bits Rust leaves open.
    fn is_any_nan(&self, field: &str) -> bool {
        match field {
            "f32" => f32::from_bits(self.bits() as u32).is_nan(),
            "f64" => f64::from_bits(self.bits() as u64).is_nan(),
            _ => false,
        }
    }
}

/// One side of a condition that chooses between floats. The host's optimiser would get some of those wrong.
#[inline(always)]
pub fn compared<T>(float: T) -> T {
    if offload::on_gpu() { float } else { std::hint::black_box(float) }
}

/// The expression with this number, given the iteration's inputs and the shared ones.
pub trait Evaluate: Fn(usize, &Inputs, &Inputs, &Tables, &mut Output) + Sync {}
impl<F: Fn(usize, &Inputs, &Inputs, &Tables, &mut Output) + Sync> Evaluate for F {}

/// Defines `check_all`, which runs [`check`] on each kernel.
macro_rules! kernels {
    ($x:ident, $u:ident, $t:ident; $($seed:literal { $($number:literal $field:ident: $expression:expr;)* })*) => {
        #[allow(warnings, clippy::all, clippy::correctness, arithmetic_overflow, unconditional_panic)]
        fn check_all(launches: usize) -> Vec<Vec<String>> {
            use harness::{Inputs, Output, Tables};
            vec![$({
                #[inline(never)]
                fn evaluate(number: usize, $x: &Inputs, $u: &Inputs, $t: &Tables, y: &mut Output) {
                    match number {
                        $($number => y.$field = $expression,)*
                        _ => {}
                    }
                }
                harness::check($seed, launches, &[$((stringify!($field), stringify!($expression))),*], evaluate)
            }),*]
        }
    };
}
pub(super) use kernels;

/// A report for each expression that differs. `expressions` has the field of `Output` and the text of each.
pub fn check(seed: u64, launches: usize, expressions: &[(&str, &str)], evaluate: impl Evaluate) -> Vec<String> {
    compare(seed, launches, expressions, &evaluate, &|x, u, t, y| launch(&evaluate, x, *u, t, y))
}

#[offload::target]
fn launch(evaluate: &impl Evaluate, x: &[Inputs; ROWS], u: Inputs, t: &Tables, y: &mut [Output]) {
    for (i, y) in y.iter_mut().enumerate() {
        evaluate(i / ROWS, &x[i % ROWS], &u, t, y);
    }
}

pub type Launch<'a> = &'a dyn Fn(&[Inputs; ROWS], &Inputs, &Tables, &mut [Output]);

/// As [`check`], for what `launch` computes.
pub fn compare(
    seed: u64,
    launches: usize,
    expressions: &[(&str, &str)],
    plain: &dyn Evaluate,
    launch: Launch,
) -> Vec<String> {
    let random = &mut Random(!seed);
    let t = Tables {
        words: std::array::from_fn(|_| random.bits() as u32),
        bytes: std::array::from_fn(|_| random.bits() as u8),
    };
    let mut reports = vec![None; expressions.len()];
    for _ in 0..launches {
        let (x, u) = (std::array::from_fn(|_| Inputs::new(random)), Inputs::new(random));
        let mut y = vec![Output::ZERO; expressions.len() * ROWS];
        launch(&x, &u, &t, &mut y);
        for (i, got) in y.iter().enumerate() {
            let (number, x, mut wanted) = (i / ROWS, &x[i % ROWS], Output::ZERO);
            let (field, text) = expressions[number];
            plain(number, x, &u, &t, &mut wanted);
            if got.bits() != wanted.bits() && !(got.is_any_nan(field) && wanted.is_any_nan(field)) {
                reports[number].get_or_insert_with(|| {
                    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
                    let inputs = x.describe("x", &text) + &u.describe("u", &text);
                    let values = format!("plain loop: {:#x}\n  region:     {:#x}", wanted.bits(), got.bits());
                    format!("MISMATCH seed {seed}, expression {number}, {field}: {text}{inputs}\n  {values}\n")
                });
            }
        }
    }
    reports.into_iter().flatten().collect()
}
