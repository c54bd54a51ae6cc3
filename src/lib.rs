//! GPU programming by annotating loops.

pub use offload_macros::{offload, target};
pub use offload_runtime::{Buffer, gpu_count};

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
    offload_kernels::intrinsics::on_gpu()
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

/// What expansions use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use offload_kernels as kernels;
    pub use offload_kernels::integer::term;
    pub use offload_kernels::ownership::{Affine, Checked, Indices, Tags, shape};
    pub use offload_kernels::reduce::{Bins, Operand, Reduce, operator};
    pub use offload_kernels::region::Done;
    pub use offload_kernels::source::{Exclusive, Sequence, Single, Storage};
    pub use offload_macros::image;
    pub use offload_runtime::region::*;
    pub use offload_runtime::*;
}
