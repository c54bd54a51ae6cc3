//! ndarray's `Zip` as a marked chain.

use crate::panic_of;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Zip, s};
use offload::{offload, target};

fn table(rows: usize, columns: usize) -> Array2<i64> {
    Array2::from_shape_fn((rows, columns), |(j, i)| (100 * j + i * i) as i64)
}

#[target]
fn add(to: ArrayViewMut2<i64>, a: ArrayView2<i64>, b: &Array2<i64>) {
    Zip::from(to).and(a).and(b).for_each(|to, &a, b: &i64| *to += 2 * a + b)
}

#[test]
fn views_of_any_strides_meet_by_their_indices() {
    let (mut got, a, b) = (table(9, 12), table(5, 14), table(7, 5));
    let mut want = got.clone();
    add(got.slice_mut(s![1..8, ..10;-2]), a.slice(s![.., ..;2]).t(), &b);
    let part = want.slice_mut(s![1..8, ..10;-2]);
    Zip::from(part).and(a.slice(s![.., ..;2]).t()).and(&b).for_each(|to, a, b| *to += 2 * a + b);
    assert_eq!(got, want);
}

#[test]
fn another_shape_with_as_many_elements_panics() {
    let mut to = table(1, 6);
    let message = panic_of(|| add(to.view_mut(), table(6, 1).view(), &table(1, 6)));
    assert!(message.contains("dimension mismatch") && to == table(1, 6), "{message}");
}

#[offload]
#[test]
fn rows_meet_columns_elements_and_a_reduction() {
    let (mut a, b, mut sums, mut total) = (table(6, 4), table(4, 6), Array1::zeros(6), 0);
    let weights = vec![1, 2, 3, 4, 5, 6];
    #[target(reduction(+: total))]
    Zip::from(a.rows_mut()).and(b.columns()).and(&mut sums).and(&weights).for_each(|mut row, column, sum, weight| {
        row[1] -= column[2];
        *sum = row[1] * weight;
        total += *sum;
    });
    let want = Array1::from_shape_fn(6, |j| (table(6, 4)[[j, 1]] - b[[2, j]]) * weights[j]);
    assert_eq!((&sums, total, a[[5, 1]]), (&want, want.sum(), want[5] / 6));
}
