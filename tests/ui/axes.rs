//! Mistakes with arrays of several axes, where the features for other crates' arrays are off.

use image::{GrayImage, Luma};
use nalgebra::DMatrix;
use ndarray::Array2;
use offload::{Buffer, Grid, target};
use std::ops::{Index, IndexMut};

#[target(collapse(2))] fn ndarray(m: &mut Array2<f64>) { for i in 0..9 { for j in 0..9 { m[(i, j)] = 0.0; } } }
#[target(collapse(2))] fn nalgebra(m: &mut DMatrix<f64>) { for i in 0..9 { for j in 0..9 { m[(i, j)] += 1.0; } } }
#[target] fn image(m: &mut GrayImage) { for i in 0..9 { for j in 0..m.height() { m[(i, j)] = Luma([0]); } } }
#[target(shared(m))] fn shared(m: &mut Array2<f64>) { for i in 0..9 { m[(i * i, 0)] = 0.0; } }
#[target(reduction(+: m))] fn reduced(m: &mut Array2<f64>) { for i in 0..9 { m[(i % 2, 0)] += 1.0; } }
#[target] fn rows(a: &Array2<f64>) { for row in a.rows() { assert!(row[0] > 0.0); } }
#[target] fn rows_mut(a: &mut Array2<f64>) { for mut row in a.rows_mut() { row[0] = 0.0; } }
#[target] fn elements(a: &mut DMatrix<f64>) { for value in a.iter_mut() { *value = 0.0; } }
#[target] fn pixels(m: &mut GrayImage) { for (_, _, pixel) in m.enumerate_pixels_mut() { *pixel = Luma([0]); } }
#[target(map(tofrom: m))] fn put(m: &mut GrayImage) { for x in 0..9 { m.put_pixel(x, 0, Luma([0])); } }
#[target] fn unmapped(m: &mut GrayImage) { for x in 0..9 { m.put_pixel(x, 0, Luma([0])); } }

struct Field(Vec<f64>);
impl Index<(usize, usize)> for Field { type Output = f64; fn index(&self, (i, j): (usize, usize)) -> &f64 { &self.0[i + 9 * j] } }
impl IndexMut<(usize, usize)> for Field { fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 { &mut self.0[i + 9 * j] } }
#[target(collapse(2))] fn own_type(m: &mut Field) { for j in 0..9 { for i in 0..9 { m[(i, j)] = 0.0; } } }

#[target] fn too_few(u: &mut Grid<f64, 3>) { for j in 0..9 { u[[j, 0]] = 0.0; } }
#[target] fn too_many(u: &mut Grid<f64, 2>) { for j in 0..9 { u[[j, 0, 0]] = 0.0; } }
#[target] fn flat_index(u: &mut Grid<f64, 2>) { for j in 0..9 { u[j] = 0.0; } }
#[target] fn mixed(u: &mut Grid<f64, 2>) { for j in 0..9 { u[[j, 0]] = 0.0; u[[j, 0, 1]] = 0.0; } }
#[target(shared(u))] fn shared_too_few(u: &mut Grid<f64, 3>) { for j in 0..9 { u[[j * j, 0]] = 0.0; } }
#[target] fn read_too_few(u: &Grid<f64, 3>, y: &mut [f64]) { for j in 0..9 { y[j] = u[[j, 0]]; } }
#[target] fn tuple(u: &mut Grid<f64, 2>) { for j in 0..9 { u[(j, 0)] += 1.0; } }
#[target] fn read_tuple(u: &Grid<f64, 2>, y: &mut [f64]) { for j in 0..9 { y[j] = u[(j, 0)]; } }
#[target] fn flat_array(y: &mut Buffer<f64>) { for j in 0..9 { y[[j, 0]] = 0.0; } }
#[target] fn no_variable(u: &mut Grid<f64, 2>) { for j in 0..9 { u[[0, j % 2]] = 0.0; } }

#[target] fn whole(u: &mut Grid<f64, 2>) { for j in 0..9 { u[[j, 0]] = u.iter().sum(); } }
#[target(collapse(2))] fn row_alone(y: &mut [[f64; 9]]) { for j in 0..9 { for i in 0..9 { y[j][i] = y[j].iter().sum(); } } }
#[target(collapse(2))] fn ragged(y: &mut [Vec<f64>]) { for j in 0..9 { for i in 0..9 { y[j][i] = 0.0; } } }

struct Point(f64);
impl Point { fn normalize(&mut self) -> f64 { std::mem::replace(&mut self.0, 1.0) } }
struct Cloud { p: Vec<Point> }

#[target] fn grid_method(u: &mut Grid<Point, 2>) { for j in 0..9 { u[[j, 0]].normalize(); } }
#[target] fn slice_method(y: &mut [Point]) { for i in 0..9 { y[i].normalize(); } }
#[target] fn used_result(y: &mut [Point], old: &mut [f64]) { for i in 0..9 { old[i] = y[i].normalize(); } }
impl Cloud {
    #[target] fn field(&mut self) { for i in 0..9 { self.p[i].normalize(); } }
    #[target] fn sometimes(&mut self) { for i in 0..9 { if i > 2 { self.p[i].normalize(); } } }
    #[target] fn sometimes_used(&mut self) { for i in 0..9 { if i > 2 { let _old = self.p[i].normalize(); } } }
}
#[target] fn fill(grid: &mut Grid<u8, 2>) { for _ in 0..9 { grid.fill(0); } }
#[target(map(tofrom: grid))] fn mapped_fill(grid: &mut Grid<u8, 2>) { for _ in 0..9 { grid.fill(0) } }
#[target] fn push(v: &mut Vec<u8>) { for _ in 0..9 { v.push(1); } }
