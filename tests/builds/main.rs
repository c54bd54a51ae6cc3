//! Scratch crates, built as users build theirs.

#[cfg(unix)]
mod checking_time;
// Only Linux has kernels to build.
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod configurations;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod direct;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod edits;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod errors;
#[cfg(all(feature = "cuda", target_os = "linux", target_arch = "x86_64"))]
mod feature_caches;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod from_c;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod libraries;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod other_crates;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod overlaps;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod scratch;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod series;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod toolchains;
mod ui;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod views;
