//! The language's rules, in the spellings that real code has.

mod loops;
mod manners;
mod panics;
mod writing;

/// Runs the `let`s and the loop twice, as a region and plainly, and compares `$result`.
macro_rules! agrees {
    ($result:expr; $(let $name:pat = $value:expr;)* #[target $($clauses:tt)?] $($marked:tt)*) => {{
        #[offload::offload]
        #[allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::assign_op_pattern)]
        fn compare() {
            let plain = {
                $(let $name = $value;)*
                $($marked)*
                format!("{:?}", $result)
            };
            $(let $name = $value;)*
            #[target $($clauses)?]
            $($marked)*
            assert_eq!(format!("{:?}", $result), plain);
        }
        compare();
    }};
}
pub(crate) use agrees;

/// Different numbers in no order, so that a misplaced or a stale element shows.
pub(crate) fn data(len: usize) -> Vec<i64> {
    (0..len as i64).map(|k| (k * 7919 + 13) % 10_007 - 5000).collect()
}

/// The same, as floats whose sums are exact in any order.
pub(crate) fn reals(len: usize) -> Vec<f64> {
    data(len).into_iter().map(|k| k as f64 / 8.0).collect()
}
