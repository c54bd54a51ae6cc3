//! A body with so many written indices that an access does not compare its index with each in line.

use crate::panic_of;
use offload::offload;

macro_rules! many_writes {
    ($($k:literal)*) => {
        /// Each iteration owns 34 elements, `step` apart, and also reads the one at `read` from its first.
        #[offload]
        fn write_many(y: &mut [usize], step: usize, read: usize) {
            #[target]
            for i in 0..3 {
                $(y[i * 100 + $k * step] = i + $k;)*
                y[i * 100] = y[i * 100 + read] + 1;
            }
        }
    };
}
many_writes!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33);

#[test]
fn many_written_indices_side_by_side_or_apart() {
    for step in [1, 2] {
        let mut y = [0; 400];
        write_many(&mut y, step, 33 * step);
        assert_eq!([y[100], y[100 + step], y[200 + 33 * step], y[200 + 34 * step]], [35, 2, 35, 0]);
        write_many(&mut y, step, 34 * step);
        assert_eq!(y[200], 1);
        let text = panic_of(|| write_many(&mut y, step, 100));
        assert!(text.contains("which another one owns"), "{text}");
    }
}
