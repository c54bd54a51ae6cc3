//! Where a region may stand, and what it leaves alone.

use super::data;
use offload::offload;

#[offload]
trait Scale: Sync {
    fn factor(&self) -> i64;

    fn scale(&self, y: &mut [i64])
    where
        Self: Sized,
    {
        #[target]
        for value in y {
            *value *= self.factor();
        }
    }
}

impl Scale for &i64 {
    fn factor(&self) -> i64 {
        **self
    }
}

#[test]
fn a_default_method_of_a_type_that_borrows() {
    let (factor, mut y) = (std::hint::black_box(3), [1, 2]);
    (&factor).scale(&mut y);
    assert_eq!(y, [3, 6]);
}

#[offload::target]
fn map<T: Copy + Send + Sync, const N: usize>(y: &mut [[T; N]], f: impl Fn(T) -> T + Sync) {
    let rows = y.len();
    for i in 0..rows {
        y[i] = y[i].map(&f);
    }
}

#[test]
fn each_instantiation_has_its_own_kernel() {
    let (mut whole, mut real) = ([[1, 2], [3, 4]], [[0.5]]);
    map(&mut whole, |v| v + 1);
    map(&mut whole, |v| v * 10);
    map(&mut real, |v| -v);
    assert_eq!((whole, real), ([[20, 30], [40, 50]], [[-0.5]]));
}

#[test]
#[offload]
fn in_a_closure_and_as_an_expression() {
    let x = data(9);
    let total = |from: usize| {
        let mut sum = 0;
        if from > 0 {
            #[target(reduction(+: sum))]
            for value in &x[from..] {
                sum += value;
            }
        }
        sum
    };
    assert_eq!((total(0), total(2)), (0, x[2..].iter().sum()));
}

mod renamed {
    pub use ::offload as gpu;

    #[gpu::offload(crate = crate::language::manners::renamed::gpu)]
    pub mod inner {
        pub fn count(y: &mut [usize]) {
            #[cfg(any())]
            #[target]
            for value in y {
                *value = missing;
            }
            #[target]
            for (k, value) in y.iter_mut().enumerate() {
                *value = k;
            }
        }
    }

    #[gpu::offload]
    pub fn no_region() -> usize {
        3
    }
}

#[test]
fn a_module_a_renamed_crate_and_no_region() {
    let mut y = vec![9; renamed::no_region()];
    renamed::inner::count(&mut y);
    assert_eq!(y, [0, 1, 2]);
}

#[test]
fn fragments_keep_their_precedence() {
    macro_rules! strided {
        ($y:expr, $range:expr, $stride:expr, $value:expr) => {{
            #[offload]
            fn run(y: &mut Vec<usize>) {
                let holder = (y, $y);
                #[target]
                for i in $range.rev() {
                    holder.0[$stride * i] = 2 * $value + holder.1;
                }
            }
            run
        }};
    }
    let mut y = vec![0; 7];
    strided!(1, 0..1 + 2, 1 + 2, 3 + 4)(&mut y);
    assert_eq!(y, [15, 0, 0, 15, 0, 0, 15]);
}

#[test]
fn a_macro_and_its_caller_may_use_the_same_names() {
    macro_rules! define {
        ($name:ident($input:ident, $offset:ident, $extra:ident)) => {
            #[offload]
            fn $name($input: &[i64], $offset: usize, $extra: i64) -> (Vec<i64>, i64) {
                let (mut y, mut sum) = (vec![-1; 8], 0);
                #[target(reduction(+: sum))]
                for i in 0..3 {
                    let k = 0;
                    y[2 * i + k] = $input[i];
                    y[2 * i + $offset] += $extra;
                    sum += $extra;
                }
                (y, sum)
            }
        };
    }
    define!(first(y, k, sum));
    define!(second(sum, i, y));
    let expected = (vec![5, 9, 6, 9, 7, 9, -1, -1], 30);
    assert_eq!([first(&[5, 6, 7], 1, 10), second(&[5, 6, 7], 1, 10)], [expected.clone(), expected]);
}

#[offload]
#[test]
fn a_region_takes_no_name_from_its_user() {
    #[expect(non_snake_case)]
    let (source, region, clauses, guard, index, SITE) = (1, 2, 3, 4, 5, 6);
    let mut r#type = vec![0; 2];
    #[taskgroup]
    #[target(map(from: r#type), nowait)]
    for r#in in 0..2 {
        r#type[r#in] = source + region + clauses + guard + index + SITE;
    }
    assert_eq!(r#type, [21; 2]);
}
