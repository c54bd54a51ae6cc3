//! Reads ndarray's arrays, in a build that has no bitcode of other crates.

use ndarray::{Array2, Array4, s};
use offload::offload;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[offload]
fn main() {
    let a = Array2::from_shape_fn((4, 6), |(j, i)| 10 * j + i);
    let (view, four) = (a.slice(s![..;-1, ..;2]), Array4::from_elem((1, 1, 4, 2), 100));
    let mut y = [0; 4];
    let mut fill = |column: usize, limit: usize| {
        #[target]
        for j in 0..4 {
            y[j] = view[[j, column]] + a.row(j).sum() + four[[0, 0, j, 1]];
            if y[j] > limit {
                helpers::give_up();
            }
        }
        y
    };
    assert_eq!(fill(2, 1000), [149, 199, 249, 299]);
    for (column, limit) in [(3, 1000), (2, 0)] {
        let payload = catch_unwind(AssertUnwindSafe(|| fill(column, limit))).unwrap_err();
        println!("{}", payload.downcast_ref::<String>().unwrap());
    }
}
