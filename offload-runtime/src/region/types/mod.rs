//! How a region writes each array type of several axes, runs over it, and looks it up to read it.

mod grid;
#[cfg(feature = "image")]
mod image;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
mod views;
