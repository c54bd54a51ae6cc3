//! GPU programming for stable Rust. Put `#[target]` on a `for` loop, and it runs on an NVIDIA GPU, or on all CPU cores
//! where there is none. A plain `cargo build` is enough: no nightly, no build script, no CUDA toolkit.
//!
//! ```
//! use offload::{Buffer, offload};
//!
//! /// Adds `a * x` to `y`, and returns the square of its new length.
//! #[offload]
//! fn update(a: f64, x: &Buffer<f64>, y: &mut Buffer<f64>) -> f64 {
//!     let mut norm = 0.0;
//!     #[target(reduction(+: norm))]
//!     for i in 0..y.len() {
//!         y[i] += a * x[i];
//!         norm += y[i] * y[i];
//!     }
//!     norm
//! }
//!
//! let x = Buffer::from(vec![1.0, 2.0]);
//! let mut y = Buffer::filled(0.0, 2);
//! assert_eq!(update(1.0, &x, &mut y), 5.0);
//! assert_eq!(update(2.0, &x, &mut y), 45.0); // Both arrays are on the GPU already.
//! assert_eq!(y[..], [3.0, 6.0]);
//! ```
//!
//! A marked loop is a *region*. [`#[offload]`](macro@offload) on the item around it expands it, and
//! [`#[offload::target]`](macro@target) is the short form for a fn with one loop.
//!
//! # The rules
//! **A region computes what the plain loop computes, or stops with an error that says why.** The main exceptions are
//! the order in which a reduction combines values, and the last bits of functions such as `sin`.
//!
//! - The loop runs over a range or an array, with adaptors such as `zip` and `enumerate`.
//! - The body is ordinary Rust, without the operating system. Its panic becomes a panic on the host.
//! - It reads anything `Sync` that can be copied to the GPU: slices, `Vec`s, and structs and enums of those.
//! - It writes arrays, of which each iteration owns a part such as `y[i]` or a row. Touching another's part panics.
//! - A slice is copied for each region. A [`Buffer`] stays on the GPU.
//!
//! # Several axes
//! A [`Grid`] is a `Buffer` with a shape, indexed as `u[[j, i]]`, of which an iteration may own an element, a row, a
//! column or a tile. The features `ndarray`, `nalgebra` and `image` let a region write those crates' arrays in the same
//! way, and [`Strided`] a type of your own.
//!
//! # Inner loops and blocks
//! A marked loop that an iteration reaches, in its own text or through a call, is an *inner loop*. A team of threads
//! shares it, and the local arrays that it writes lie in shared memory. `#[target]` on a block runs that once, as one
//! launch, and the whole GPU shares each marked loop that it reaches.
//!
//! # Chains and sorts
//! `#[target]` also stands on a statement with an iterator chain, std's or rayon's, that ends in `for_each`, `collect`,
//! `sum`, `min`, `find` or the like. On a call of `sort`, `sort_by` or `sort_by_key`, it sorts stably on the GPU.
//!
//! # Loops that depend on their order
//! A body that reads the value that it reduces into is a scan. Under `push(out)` it appends to a `Vec` or a `Buffer`. It
//! may leave the loop with `?` or `return Err(..)`, and if it writes nothing, with any `return` or `break`.
//!
//! # Clauses
//! | In `#[target(..)]` | Meaning |
//! |---|---|
//! | `reduction(+: sum)` | Combines into a value or an array, also with `*`, `&`, `\|`, `^`, `min`, `max` or a fn. |
//! | `push(out)` | Allows `out.push(value)`, which keeps the loop's order. |
//! | `collapse(n)` | Joins up to four nested range loops. |
//! | `shared(y)`, `unsafe(shared(y))` | Allows writes at any index, with or without a check for conflicts. |
//! | `atomic(a)` | Allows the use of a std atomic, or an array of them. |
//! | `map(to: x)`, `map(from: y)`, `map(tofrom: z)` | Optional: declares what is read and written. |
//! | `nowait` | The region may finish later. `#[taskgroup]` on a block or a loop waits for those inside it. |
//! | `if(condition)`, `device(n)` | Chooses the CPU when false, or a GPU by number. |
//! | `num_teams(n)`, `thread_limit(n)` | Limits the thread blocks, and the threads in each. |
//! | `fast_math` | Allows fused multiply-add, reassociation and approximate functions. |
//!
//! `#[offload(fast_math, nowait)]` makes either a default for the regions in an item.
//!
//! # GPUs and other libraries
//! [`gpus`] lists the GPUs, and [`Buffer::upload`] reports a lack of memory as an [`Error`]. [`Buffer::lend_to_gpu`] and
//! [`Buffer::borrow_from_gpu`] share device memory with libraries such as cuBLAS and PyTorch.
//!
//! # Running
//! `OFFLOAD_TARGET=gpu` forbids falling back to the CPU, and `OFFLOAD_TARGET=cpu` forces it. `OFFLOAD_INFO=summary`
//! prints each region's time and copies at exit. Off Linux, every region runs on the CPU.
//!
//! # Cargo features
//! | Feature | Default | What it adds |
//! |---|---|---|
//! | `cuda` | on | Kernels for NVIDIA GPUs. Without it every region runs on the CPU. |
//! | `ndarray` | off | Regions write ndarray 0.17's arrays and loop over them, `Zip` is a chain, and a [`Grid`] converts. |
//! | `nalgebra` | off | Regions write nalgebra 0.35's matrices and loop over them. |
//! | `image` | off | Regions write image 0.25's buffers and loop over them. |
//!
//! The manual is in the package's `docs` folder; its `README.md` lists the pages.

pub use offload_macros::{offload, target};
pub use offload_runtime::{Buffer, Error, ErrorKind, Gpu, Grid, Strided, gpu_count, gpus, release_memory};

/// Whether this code runs on a GPU: `true` only inside a region that does.
///
/// ```
/// #[offload::offload]
/// fn device_name() -> &'static str {
///     let mut on_gpu = false;
///     #[target(reduction(|: on_gpu))]
///     for _ in 0..1 {
///         on_gpu |= offload::on_gpu();
///     }
///     if on_gpu { "GPU" } else { "CPU" }
/// }
///
/// assert!(!offload::on_gpu());
/// println!("regions run on the {}", device_name());
/// ```
#[inline]
#[must_use]
pub fn on_gpu() -> bool {
    let is_on_gpu = offload_kernels::intrinsics::on_gpu();
    if is_on_gpu {
        offload_kernels::intrinsics::note_exceptions(offload_kernels::contract::exceptions::ASKS_PROCESSOR);
    }
    is_on_gpu
}

/// Compiles and embeds the kernels of other crates' generic regions that this crate instantiates.
///
/// A region in a generic function is compiled in the crate that calls it. A crate with a region of its own needs
/// nothing more; any other says this once, wherever an item may stand.
///
/// ```
/// offload::embed_kernels!();
/// ```
#[macro_export]
macro_rules! embed_kernels {
    () => {
        const _: () = {
            $crate::__private::image!($crate);
        };
    };
}

/// Runs the manual's code as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/language.md")]
    mod language {}
    #[doc = include_str!("../docs/inner-loops.md")]
    mod inner_loops {}
    #[doc = include_str!("../docs/chains.md")]
    mod chains {}
    #[doc = include_str!("../docs/order.md")]
    mod order {}
    #[doc = include_str!("../docs/migrating.md")]
    mod migrating {}
    #[doc = include_str!("../docs/sorting.md")]
    mod sorting {}
    #[doc = include_str!("../docs/axes.md")]
    mod axes {}
    #[doc = include_str!("../docs/limitations.md")]
    mod limitations {}
    #[doc = include_str!("../docs/data.md")]
    mod data {}
    #[doc = include_str!("../docs/tuning.md")]
    mod tuning {}
    #[doc = include_str!("../docs/interop.md")]
    mod interop {}
}

/// What expansions use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use offload_kernels as kernels;
    pub use offload_kernels::array::components::Chain;
    pub use offload_kernels::array::shaped::{deepen, expect_axes, expect_shape};
    pub use offload_kernels::ordered::Scan;
    pub use offload_kernels::region::Done;
    pub use offload_kernels::sink::owned::{
        Affine, Along, ByAxis, Cut, Indices, Overwritten, OverwrittenItem, Tags, shape,
    };
    pub use offload_kernels::sink::processor::Processor;
    pub use offload_kernels::sink::reduce::{Forwarded, Operand, OtherElements, Reduce, operator};
    pub use offload_kernels::source::integer::term;
    pub use offload_kernels::source::spaced::Elementwise;
    pub use offload_kernels::source::{Open, Sequence, Single, Storage, zip_shapes};
    pub use offload_macros::{image, resume};
    pub use offload_runtime::region::*;
    pub use offload_runtime::*;
}
