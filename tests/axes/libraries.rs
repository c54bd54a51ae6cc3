//! Regions that write, and run over, the arrays of ndarray, nalgebra and image, and a type of the user's own.

use crate::agree::agree;
use crate::panic_of;
use image::{GrayImage, Luma, Rgb, RgbImage};
use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, Array3, ArrayRef2, ArrayViewMut2, Axis, ShapeBuilder, s};
use offload::{Buffer, Strided, offload};
use std::ops::{Index, IndexMut};

fn table(rows: usize, columns: usize) -> Array2<i64> {
    Array2::from_shape_fn((rows, columns), |(j, i)| (100 * j + i) as i64)
}

/// Calls `each` with views of every kind, on two copies of an array, and compares those.
fn for_each_view(marked: fn(ArrayViewMut2<i64>), plain: fn(ArrayViewMut2<i64>)) {
    type View = fn(&mut Array2<i64>) -> ArrayViewMut2<i64>;
    let views: [View; 8] = [
        |a| a.view_mut(),
        |a| a.view_mut().reversed_axes(),
        |a| a.slice_mut(s![2..9, 3..11]),
        |a| a.slice_mut(s![..;2, 1..;3]),
        |a| a.slice_mut(s![..;-1, ..]),
        |a| a.slice_mut(s![1..;-3, ..10;-2]).reversed_axes(),
        |a| a.slice_mut(s![.., 4..5]),
        |a| a.slice_mut(s![3..3, ..]),
    ];
    for (number, view) in views.into_iter().enumerate() {
        let (mut got, mut want) = (table(11, 13), table(11, 13));
        marked(view(&mut got));
        plain(view(&mut want));
        assert_eq!(got, want, "view {number}");
    }
}

/// A test that a loop does the same to each view `a`, marked and unmarked.
macro_rules! on_views {
    ($($name:ident: |$a:ident| [$($clauses:tt)*] { $($each:tt)* })*) => {$(
        #[test]
        #[offload]
        fn $name() {
            for_each_view(|mut $a| { #[target($($clauses)*)] $($each)* }, |mut $a| { $($each)* });
        }
    )*};
}

on_views! {
    a_view_is_updated: |a| [collapse(2)] {
        for j in 0..a.nrows() {
            for i in 0..a.ncols() {
                a[(j, i)] += (j * a.shape()[1] + i + a.dim().0 + a.len()) as i64;
            }
        }
    }
    a_view_is_overwritten: |a| [collapse(2)] {
        for j in 0..a.nrows() {
            for i in 0..a.ncols() {
                a[[j, i]] = -((j * 20 + i) as i64);
            }
        }
    }
    a_part_of_a_view_is_overwritten: |a| [collapse(2)] {
        for j in 1..a.nrows() {
            for i in 1..a.ncols() {
                a[[j, i]] = -1;
            }
        }
    }
    a_view_is_shared: |a| [shared(a)] {
        for k in 0..a.len() {
            let at = [k % a.nrows(), k / a.nrows()];
            a[at] *= k as i64;
        }
    }
    a_view_is_reduced: |a| [reduction(max: a)] {
        for k in 0..3 * a.len() {
            let at = [k % a.nrows(), k * 7 % a.ncols()];
            a[at] = a[at].max(5 * k as i64);
        }
    }
    a_views_elements_are_a_source: |a| [] {
        for (k, value) in a.iter_mut().enumerate().skip(2).step_by(2) {
            *value -= k as i64;
        }
    }
    a_views_elements_are_overwritten: |a| [] {
        for (k, value) in a.iter_mut().enumerate() {
            *value = k as i64;
        }
    }
    a_views_indices_come_with_its_elements: |a| [] {
        for ((j, i), value) in a.indexed_iter_mut() {
            *value += (1000 * j + 7 * i) as i64;
        }
    }
    a_views_rows_are_a_source: |a| [] {
        for mut row in a.rows_mut() {
            row[0] = row.sum() + row.strides()[0] as i64;
        }
    }
    a_views_columns_are_a_source: |a| [] {
        for (k, mut column) in a.columns_mut().into_iter().enumerate() {
            column.iter_mut().enumerate().for_each(|(j, value)| *value += (j * k) as i64);
        }
    }
    a_views_sections_are_a_source: |a| [] {
        for (k, mut section) in a.axis_iter_mut(Axis(1)).rev().enumerate() {
            section.fill(k as i64);
        }
    }
}

#[test]
fn read_arrays_are_sources() {
    agree! {
        let cube = Array3::from_shape_fn((6, 3, 4).f(), |(k, j, i)| (100 * k + 10 * j + i) as i64);
        let (a, mut y) = (table(6, 9), Array1::<i64>::zeros(6));
        => [] {
            for (((((y, plane), row), column), ((j, i), value)), wide) in y
                .iter_mut()
                .zip(cube.outer_iter())
                .zip(a.slice(s![..;-1, ..;2]).rows())
                .zip(cube.columns())
                .zip(a.t().indexed_iter().skip(4))
                .zip(a.row(1).broadcast((2, 9)).unwrap().iter().skip(6))
            {
                *y = plane[[2, 1]] + 3 * row[4] + 5 * column[5] + (7 * j + i) as i64 * value + 11 * wide;
            }
        } => y
    }
}

#[test]
fn one_axis_takes_a_plain_index() {
    agree! {
        let (mut a, mut v, mut m) = (table(9, 4), DVector::from_element(18, 1.5), DMatrix::from_element(3, 3, 0));
        let mut column = a.slice_mut(s![..;-1, 2]);
        => [] {
            for i in 0..column.len() {
                column[i] = i as i64;
                (v[2 * i], v[2 * i + 1]) = (i as f64, v.len() as f64);
                m[i] += i;
            }
        } => (a, v, m)
    }
}

struct Fields {
    layers: Vec<Array2<i64>>,
    out: Array2<i64>,
}

#[offload]
fn add_layers(fields: &mut Fields, by_reference: &mut ArrayRef2<i64>) {
    #[target(collapse(2))]
    for j in 0..4 {
        for i in 0..5 {
            fields.out[[j, i]] = fields.layers.iter().map(|layer| layer[[j, i]]).sum();
            by_reference[[i, j]] = fields.layers[0][[j, i]];
        }
    }
}

#[test]
fn arrays_are_fields_and_references() {
    let (mut fields, mut turned) = (Fields { layers: vec![table(4, 5); 3], out: table(4, 5) }, table(5, 4));
    add_layers(&mut fields, &mut turned);
    assert_eq!((fields.out, turned), (table(4, 5) * 3, table(4, 5).reversed_axes()));
}

#[offload]
fn add_one(mut half: ArrayViewMut2<i64>) {
    #[taskgroup]
    {
        #[target(collapse(2), nowait)]
        for j in 0..half.nrows() {
            for i in 0..half.ncols() {
                half[[j, i]] += 1;
            }
        }
    }
}

#[test]
fn two_threads_write_the_halves_of_one_array() {
    let mut a = table(20, 30);
    let (left, right) = a.view_mut().split_at(Axis(1), 13);
    std::thread::scope(|scope| {
        [left, right]
            .map(|mut half| scope.spawn(move || (0..20).for_each(|_| add_one(half.view_mut()))))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(a, table(20, 30) + 20);
}

#[test]
#[offload]
fn views_work_in_inner_loops_and_blocks() {
    let mut a = table(5, 80);
    let mut view = a.slice_mut(s![..;-1, ..;2]);
    #[target]
    for mut row in view.rows_mut() {
        let mut sum = 0;
        #[target(reduction(+: sum))]
        for value in row.iter() {
            sum += value;
        }
        #[target]
        for i in 0..row.len() {
            row[i] -= sum;
        }
    }
    #[target]
    {
        for _ in 0..2 {
            #[target(collapse(2))]
            for j in 0..view.nrows() {
                for i in 0..view.ncols() {
                    view[[j, i]] *= 2;
                }
            }
        }
    }
    let want = |(j, i)| (100 * j + i) as i64;
    let sum = |j| (0..80).step_by(2).map(|i| want((j, i))).sum::<i64>();
    assert_eq!(
        a,
        Array2::from_shape_fn((5, 80), |(j, i)| if i % 2 == 0 { 4 * (want((j, i)) - sum(j)) } else { want((j, i)) })
    );
}

#[test]
#[offload]
fn a_read_out_of_bounds_names_its_axis() {
    let (a, m, mut y) = (table(3, 4), DMatrix::from_element(5, 4, 0), [0; 5]);
    let messages = [
        panic_of(|| {
            #[target]
            for i in 0..5 {
                y[i] = a[[2, i]];
            }
        }),
        panic_of(|| {
            #[target]
            for i in 0..5 {
                y[i] = m[(i, i)];
            }
        }),
    ];
    assert!(messages.iter().all(|it| it.contains("the len of axis 1 is 4 but the index is 4")), "{messages:?}");
}

fn matrix(rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |i, j| (10 * i + j) as f64)
}

#[test]
fn matrices_and_their_views_are_written() {
    agree! {
        let (a, b, mut c, mut whole) = (matrix(5, 3), matrix(7, 9), matrix(5, 4), matrix(12, 9));
        let (b, mut stepped) = (b.view((2, 1), (3, 4)), whole.view_with_steps_mut((1, 1), (5, 4), (1, 1)));
        => [collapse(2)] {
            for j in 0..c.ncols() {
                for i in 0..c.nrows() {
                    c[(i, j)] = (0..a.ncols()).map(|k| a[(i, k)] * b[(k, j)]).sum();
                    stepped[(i, j)] -= stepped.shape().0 as f64 + a[i + j];
                }
            }
        } => (c, whole)
    }
}

#[test]
fn matrices_are_sources_by_columns() {
    agree! {
        let (a, mut b, mut c) = (matrix(4, 6), matrix(7, 8), matrix(4, 3));
        let (mut columns, mut elements) = (b.view_mut((1, 1), (4, 6)), c.rows_mut(1, 2));
        => [] {
            for (((from, mut to), x), y) in
                a.column_iter().zip(columns.column_iter_mut()).zip(a.rows(1, 3).iter()).zip(elements.iter_mut())
            {
                to.copy_from(&from);
                *y += x;
            }
        } => (b, c)
    }
}

fn picture() -> RgbImage {
    RgbImage::from_fn(7, 5, |x, y| Rgb([x as u8, y as u8, (x * y) as u8]))
}

#[test]
fn an_image_is_written_by_pixels() {
    agree! {
        let (from, mut put, mut changed, mut indexed) = (picture(), GrayImage::new(7, 5), picture(), picture());
        => [collapse(2), map(tofrom: put, changed)] {
            for y in 0..put.height() {
                for x in 0..put.width() {
                    put.put_pixel(x, y, Luma([from.get_pixel(x, y)[2] + changed.get_pixel(x, y)[0]]));
                    changed.get_pixel_mut(x, y).0.reverse();
                    let (_, height) = indexed.dimensions();
                    indexed[(x, height - 1 - y)][1] = from[(x, y)][1];
                }
            }
        } => (put.into_raw(), changed.into_raw(), indexed.into_raw())
    }
}

#[test]
fn an_image_is_a_source() {
    agree! {
        let (from, mut numbered, mut plain, mut bytes) = (picture(), picture(), picture(), picture());
        => [] {
            for (((((x, y, to), pixel), (at, _, other)), (copy, byte)), channel) in numbered
                .enumerate_pixels_mut()
                .zip(from.pixels().rev())
                .zip(from.enumerate_pixels())
                .zip(plain.pixels_mut().zip(bytes.iter_mut()))
                .zip(from.iter())
            {
                *to = Rgb([(x + 10 * y) as u8, pixel[2], at as u8]);
                (*copy, *byte) = (*pixel, other[0] + channel);
            }
        } => (numbered.into_raw(), plain.into_raw(), bytes.into_raw())
    }
}

/// Its first axis is the fastest, and its rows may have padding.
#[derive(Debug)]
struct Field {
    data: Buffer<i32>,
    shape: [usize; 2],
    pitch: usize,
}

impl Field {
    fn new(shape: [usize; 2], pitch: usize, len: usize) -> Self {
        Self { data: Buffer::filled(-1, len), shape, pitch }
    }
}

impl Index<(usize, usize)> for Field {
    type Output = i32;

    fn index(&self, (i, j): (usize, usize)) -> &i32 {
        &self.data[i + j * self.pitch]
    }
}

impl IndexMut<(usize, usize)> for Field {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut i32 {
        &mut self.data[i + j * self.pitch]
    }
}

impl Strided<2> for Field {
    type Storage = Buffer<i32>;

    fn storage(&mut self) -> &mut Buffer<i32> {
        &mut self.data
    }

    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn strides(&self) -> [usize; 2] {
        [1, self.pitch]
    }
}

#[offload]
fn number<F: Strided<2, Storage = Buffer<i32>> + IndexMut<(usize, usize), Output = i32>>(field: &mut F) {
    #[target(collapse(2))]
    for j in 0..field.shape()[1] {
        for i in 0..field.shape()[0] {
            field[(i, j)] = (10 * j + i) as i32;
        }
    }
}

#[test]
fn a_users_type_keeps_its_padding() {
    let mut field = Field::new([2, 3], 3, 8);
    number(&mut field);
    assert_eq!(field.data[..], [0, 1, -1, 10, 11, -1, 20, 21]);
}

#[test]
fn wrong_strides_are_refused_before_the_start() {
    for (pitch, len, fault) in [(1, 8, "overlap"), (3, 7, "pass the end"), (usize::MAX, 8, "pass the end")] {
        let mut field = Field::new([2, 3], pitch, len);
        let message = panic_of(|| number(&mut field));
        assert!(message.contains(&format!("the strides of `field` {fault}")), "{message}");
        assert!(field.data.iter().all(|&value| value == -1));
    }
}

/// It is indexed as `rows[j][i]`.
#[derive(Debug, PartialEq)]
struct Rows(Vec<usize>, usize);

impl Rows {
    fn len(&self) -> usize {
        self.0.len() / self.1
    }
}

impl Index<usize> for Rows {
    type Output = [usize];

    fn index(&self, j: usize) -> &[usize] {
        &self.0[j * self.1..][..self.1]
    }
}

impl IndexMut<usize> for Rows {
    fn index_mut(&mut self, j: usize) -> &mut [usize] {
        &mut self.0[j * self.1..][..self.1]
    }
}

impl Strided<2> for Rows {
    type Storage = [usize];

    fn storage(&mut self) -> &mut [usize] {
        &mut self.0
    }

    fn shape(&self) -> [usize; 2] {
        [self.len(), self.1]
    }

    fn strides(&self) -> [usize; 2] {
        [self.1, 1]
    }
}

#[test]
fn a_users_type_is_indexed_by_rows() {
    agree! {
        let mut rows = Rows(vec![1; 12], 4);
        => [] {
            for j in 0..3 {
                for i in 1..rows[j].len() {
                    rows[j][i] += rows[j][i - 1] * j + rows.len();
                }
            }
        } => rows
    }
    agree! {
        let mut rows = Rows(vec![1; 12], 4);
        => [collapse(2)] {
            for j in 0..3 {
                for i in 1..4 {
                    rows[j][i] = rows[2 - j][0] + 10 * j + i;
                }
            }
        } => rows
    }
}
