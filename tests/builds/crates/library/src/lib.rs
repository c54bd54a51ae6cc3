//! A library with regions of every kind.
#![forbid(unsafe_code, unused, missing_docs)]
#![allow(unexpected_cfgs)]

use offload::offload;

/// How many kernels the program has for the region in the function with this name.
pub fn kernels_named(function: &str) -> usize {
    let prefix = format!("{function}_line");
    let kernels = offload::__private::embedded_kernels();
    kernels.filter(|kernel| kernel.name.to_bytes().starts_with(prefix.as_bytes())).count()
}

/// Compiles the failure of `assert_eq!` for `f64`, which rustc then reuses in crates that depend on this one.
pub fn assert_same(a: f64, b: f64) {
    assert_eq!(a, b);
}

/// Adds each element's index to it.
#[offload::target]
pub fn plain(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] += i as u32;
    }
}

/// Doubles each element. This crate never calls it.
#[inline]
#[offload::target]
pub fn inlined(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] *= 2;
    }
}

/// Applies a function to each element. The kernel is compiled in the caller's crate.
///
/// ```
/// offload::embed_kernels!();
///
/// let mut x = [1u8, 2];
/// library::generic(&mut x, |x| x + 1);
/// assert_eq!(x, [2, 3]);
/// assert_eq!(library::kernels_named("generic"), 1);
/// ```
///
/// A standalone doctest gets no kernels, and runs on the CPU.
///
/// ```standalone_crate
/// offload::embed_kernels!();
///
/// let mut x = [1u8, 2];
/// library::generic(&mut x, |x| x * 2);
/// assert_eq!(x, [2, 4]);
/// ```
#[offload]
pub fn generic<T: Copy + Send + Sync>(x: &mut [T], function: impl Fn(T) -> T + Sync) {
    #[target]
    for i in 0..x.len() {
        x[i] = function(x[i]);
    }
}

/// Subtracts the largest of the first few elements from all, through a tile, and gives their old sum.
#[offload]
pub fn lower(x: &mut [u32]) -> u32 {
    let (mut sum, mut tile) = (0, [0; 4]);
    #[target(reduction(+: sum))]
    for k in 0..x.len() {
        sum += x[k];
        if k < 4 {
            tile[k] = x[k];
        }
    }
    let top = tile.into_iter().fold(0, u32::max);
    #[target]
    for k in 0..x.len() {
        x[k] = x[k].saturating_sub(top);
    }
    x[0] += 1;
    sum
}

/// Panics unless each element is below `limit`. Neither loop writes anything.
#[offload]
pub fn expect_below<T: PartialOrd + Sync>(x: &[T], limit: T) {
    #[target]
    for row in x.chunks(40) {
        #[target]
        for k in 0..row.len() {
            assert!(row[k] < limit);
        }
    }
}

/// Has this crate compile an instance of [`expect_below`].
pub fn expect_small_bytes(x: &[u8]) {
    expect_below(x, 128);
}

/// Calls into a crate that cargo may still be compiling when it starts this one.
#[cfg(with_bitcode)]
#[offload::target]
pub fn through_dependency(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = helpers::outlined(x[i]);
    }
}

/// Has this crate compile what pushes to such a `Vec`.
#[inline(never)]
pub fn push_triple(triples: &mut Vec<[u16; 3]>) {
    triples.push([1; 3]);
}
