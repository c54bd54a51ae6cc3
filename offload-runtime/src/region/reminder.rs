//! Warns while a crate is built if it instantiates another crate's generic region, and embeds no kernels.
//!
//! No macro runs in such a crate, and stable Rust has no lint that runs after instantiation. The assembler does, and
//! rustc shows its warnings, which are no lints and so do not fail under `-D warnings`. rustc puts a crate's instances of
//! this module's functions in one object, sorted by name. So `declare_image` comes first, if the crate has one.

// Fat LTO joins all crates' objects in an order of its own. This then comes before them all, and turns the warning off.
#[cfg(all(feature = "cuda", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
std::arch::global_asm!(".set .Loffload_has_image, 1");

/// A crate that embeds its kernels instantiates this, with a type of its own.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters, reason = "each crate needs an instance of its own")]
pub fn declare_image<T>() {
    #[cfg(all(feature = "cuda", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: it holds no instruction.
    unsafe {
        std::arch::asm!(".set .Loffload_has_image, 1");
    }
}

/// A crate instantiates this with each library's region `T` that it does, unless a dependency has done so already.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters, reason = "each region needs an instance in its own crate")]
pub(super) fn require_image<T>() {
    #[cfg(all(feature = "cuda", target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: it holds no instruction.
    unsafe {
        std::arch::asm!(
            ".ifndef .Loffload_has_image",
            ".warning \"add `offload::embed_kernels!();` to this crate, which calls a generic function with a region\"",
            ".set .Loffload_has_image, 1",
            ".endif",
        );
    }
}
