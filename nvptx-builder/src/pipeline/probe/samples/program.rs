//! The crate that the probe compiles. The comments that start with a keyword are what it expects.
#![allow(warnings)]

use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;

fn region<K: 'static, F: Fn(usize)>(_: F) {
    black_box(offload_kernels::entry::entry::<K, F> as *const ());
}

#[unsafe(no_mangle)]
pub fn stream(x: &[f32], y: &[Cell<f32>]) {
    region::<u8, _>(|i| y[i].set(x[i] + 1.0)); // region
}

#[derive(Debug)]
pub enum Shape {
    Round { radius: u32 },
    Flat,
}

#[unsafe(no_mangle)]
pub fn panics(x: &[u32], text: &str) {
    region::<u16, _>(|i| { // region
        let n = x[i]; // panic: index out of bounds: the len is
        let shape = if n > 99 { Shape::Round { radius: n } } else { Shape::Flat };
        match black_box(i) {
            0 => _ = black_box(n + 1), // panic: attempt to add with overflow
            1 => _ = black_box(7 / n), // panic: attempt to divide by zero
            2 => _ = n.checked_sub(1).unwrap(), // panic: on a `None` value
            3 => _ = n.checked_sub(2).expect("too few"), // panic: Bytes::Known(b"too few")
            4 => _ = n.checked_sub(3).ok_or(n).unwrap(), // panic: Scalar::Unsigned
            5 => assert_eq!(n, 4), // panic: assertion `left == right` failed
            6 => assert_ne!(n, 5, "at {i}"), // panic: Text("at ")
            7 => _ = black_box(&x[n as usize..3]), // panic: Piece::
            8 => _ = black_box(&text[n as usize..]), // panic: Piece::
            9 => unreachable!(), // panic: entered unreachable code
            10 => panic!("plain"), // panic: Text("plain")
            11 => panic!("{n:*^+#07x}"), // panic: Bits::Known(7), Bits::Known(0), |value, _width, _precision, f| ::core::write!(f, "{0:*^+#0w$x}"
            12 => panic!("{:1$.2}", n as f32, i), // panic: "{0:w$.p$}"
            13 => panic!("{text}"), // panic: Value::Str(
            14 => panic!("{shape:?}"), // panic: Value::Struct("Round", &[("radius",
            _ => {}
        }
    });
}

#[repr(C)]
pub struct Tail<T: ?Sized>(u8, T);
#[repr(C)]
pub struct Fields(u8, &'static u16, [Box<u32>; 2]);
#[repr(u8)]
pub enum Tagged {
    Plain(u64) = 3,
    Pointer(&'static u16) = 200,
}
pub enum Never {}
pub struct Nothing(());

/// See `captures::outline` for the notation.
pub struct Types {
    plain: (u8, f64, char, bool, [u128; 2], std::cmp::Ordering), // type: {}
    reference: &'static u16, // type: {borrowed 2}
    slice: &'static [u32], // type: {borrowed 0[4]}
    text: &'static str, // type: {borrowed 0[1]}
    path: &'static std::path::Path, // type: {borrowed 0[1]}
    c_text: &'static std::ffi::CStr, // type: {borrowed 0[1]}
    vector: Vec<Vec<u16>>, // type: {owned 0[24{owned 0[2]}]}
    string: String, // type: {owned 0[1]}
    boxed: Box<u64>, // type: {owned 8}
    boxed_slice: Box<[[u8; 3]]>, // type: {owned 0[3]}
    counted: Arc<u64>, // type: {counted 24}
    counted_slice: Arc<[u32]>, // type: {counted 16[4]}
    counted_text: Arc<str>, // type: {counted 16[1]}
    tail: Box<Tail<Tail<[&'static u8]>>>, // type: {owned 16[8{borrowed 1}]}
    empty_tail: &'static Tail<[Nothing]>, // type: {borrowed 1}
    fields: Fields, // type: {.1 at 8: borrowed 2, .2[0] at 16: owned 4, .2[1] at 24: owned 4}
    tagged: Tagged, // type: {.0 at 8: borrowed 2 if tag 0..1 in [200]}
    niche: Option<&'static u16>, // type: {borrowed 2 if tag 0..8 not in [0]}
    one_variant: Result<Box<u8>, Never>, // type: {owned 1}
    shared: std::rc::Rc<u8>, // type: {raw pointer}
    cell: Cell<u8>, // type: {cell}
    atomic: std::sync::atomic::AtomicU32, // type: {cell}
    locked_tail: &'static std::cell::UnsafeCell<[u8]>, // type: {borrowed 0{cell}[1]}
    function: fn(u8) -> u8, // type: {function}
    object: Box<dyn Sync>, // type: {dyn}
    either: std::mem::MaybeUninit<&'static u8>, // type: {union}
}

#[unsafe(no_mangle)]
pub extern "C" fn types_and_paths(_: &Types, _: &u8) {
    println!("{}", black_box(1));
    eprintln!("{}", black_box(2));
    black_box(Box::new(3));
    #[cfg(target_arch = "x86_64")]
    black_box((is_x86_feature_detected!("avx2"), std::arch::x86_64::__cpuid(1)));
}
