//! Mistakes with other crates' arrays, where their features are on.

use image::{GrayImage, Luma};
use nalgebra::DMatrix;
use ndarray::{Array2, ArrayD};
use offload::target;

#[target] fn unmapped(m: &mut GrayImage) { for x in 0..9 { m.put_pixel(x, 0, Luma([0])); } }
#[target] fn unmapped_borrow(m: &mut GrayImage) { for x in 0..9 { *m.get_pixel_mut(x, 0) = Luma([0]); } }
#[target] fn too_many(a: &mut Array2<f64>) { for j in 0..9 { a[[j, 0, 0]] = 0.0; } }
#[target] fn any_rank(a: &mut ArrayD<f64>) { for j in 0..9 { a[[j, 0]] = 0.0; } }
#[target] fn immutable(a: &Array2<f64>) { for j in 0..9 { a[[j, 0]] = 0.0; } }
#[target] fn whole(m: &mut DMatrix<f64>) { for j in 0..9 { m[(0, j)] = m.sum(); } }
#[target] fn row_method(a: &mut Array2<f64>) { for j in 0..9 { a.row_mut(j).fill(0.0); } }
#[target] fn element_method(a: &mut Array2<[f64; 2]>) { for j in 0..9 { a[[j, 0]].reverse(); } }

#[offload::offload]
pub fn zips(a: &ndarray::Array1<u32>, out: &mut Vec<u32>) {
    #[target(push(out))] ndarray::Zip::from(a).for_each(|&v| out.push(v));
    #[target] ndarray::Zip::indexed(a).for_each(|_, _| ());
}
