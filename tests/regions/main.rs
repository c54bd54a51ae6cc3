//! Regions as users write them. The same tests run on the CPU and, unchanged, on a GPU.

mod math_accuracy;
mod hoisted_checks;
