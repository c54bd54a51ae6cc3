//! Four loops, each with flat indices and with a component for each axis.

use ndarray::{Array2, Array3};
use offload::{Buffer, Grid};

pub type Weights = [[f32; 5]; 5];

macro_rules! flat {
    ($module:ident, $doubles:ty, $floats:ty) => {
        #[offload::offload]
        pub mod $module {
            use super::*;

            pub fn stencil(n: usize, a: &$doubles, b: &mut $doubles) {
                #[target(collapse(3))]
                for k in 1..n - 1 {
                    for j in 1..n - 1 {
                        for i in 1..n - 1 {
                            let c = (k * n + j) * n + i;
                            let around = a[c - 1] + a[c + 1] + a[c - n] + a[c + n] + a[c - n * n] + a[c + n * n];
                            b[c] = 0.4 * a[c] + 0.1 * around;
                        }
                    }
                }
            }

            pub fn convolution(n: usize, weights: &Weights, image: &$floats, out: &mut $floats) {
                #[target(collapse(2))]
                for j in 0..n {
                    for i in 0..n {
                        let mut sum = 0.0;
                        for dj in 0..5 {
                            for di in 0..5 {
                                sum += weights[dj][di] * image[(j + dj) * (n + 4) + i + di];
                            }
                        }
                        out[j * n + i] = sum;
                    }
                }
            }

            pub fn transpose(n: usize, a: &$floats, b: &mut $floats) {
                #[target(collapse(2))]
                for j in 0..n {
                    for i in 0..n {
                        b[j * n + i] = a[i * n + j];
                    }
                }
            }

            pub fn product(n: usize, a: &$floats, b: &$floats, c: &mut $floats) {
                #[target(collapse(2))]
                for j in 0..n {
                    for i in 0..n {
                        c[j * n + i] = (0..n).map(|k| a[j * n + k] * b[k * n + i]).sum();
                    }
                }
            }
        }
    };
}
flat!(buffers, Buffer<f64>, Buffer<f32>);
flat!(slices, [f64], [f32]);

macro_rules! by_axis {
    ($module:ident, $cube:ty, $square:ty) => {
        #[offload::offload]
        pub mod $module {
            use super::*;

            pub fn stencil(n: usize, a: &$cube, b: &mut $cube) {
                #[target(collapse(3))]
                for k in 1..n - 1 {
                    for j in 1..n - 1 {
                        for i in 1..n - 1 {
                            let around = a[[k, j, i - 1]] + a[[k, j, i + 1]] + a[[k, j - 1, i]] + a[[k, j + 1, i]];
                            b[[k, j, i]] = 0.4 * a[[k, j, i]] + 0.1 * (around + a[[k - 1, j, i]] + a[[k + 1, j, i]]);
                        }
                    }
                }
            }

            pub fn convolution(n: usize, weights: &Weights, image: &$square, out: &mut $square) {
                #[target(collapse(2))]
                for j in 0..n {
                    for i in 0..n {
                        let mut sum = 0.0;
                        for dj in 0..5 {
                            for di in 0..5 {
                                sum += weights[dj][di] * image[[j + dj, i + di]];
                            }
                        }
                        out[[j, i]] = sum;
                    }
                }
            }

            pub fn transpose(n: usize, a: &$square, b: &mut $square) {
                #[target(collapse(2))]
                for j in 0..n {
                    for i in 0..n {
                        b[[j, i]] = a[[i, j]];
                    }
                }
            }

            pub fn product(n: usize, a: &$square, b: &$square, c: &mut $square) {
                #[target(collapse(2))]
                for j in 0..n {
                    for i in 0..n {
                        c[[j, i]] = (0..n).map(|k| a[[j, k]] * b[[k, i]]).sum();
                    }
                }
            }
        }
    };
}
by_axis!(grids, Grid<f64, 3>, Grid<f32, 2>);
by_axis!(ndarrays, Array3<f64>, Array2<f32>);
