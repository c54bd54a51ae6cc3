//! Macros that declare, read or hide names in the body.

use crate::language::{agrees, data};
use crate::panic_of;
use offload::{Buffer, offload};

macro_rules! twice {
    ($name:ident, $body:block) => {
        for $name in 0..2 $body
    };
}

macro_rules! declare {
    ($name:ident = $value:expr) => {
        #[allow(unused_mut)]
        let mut $name = $value;
    };
}

#[test]
fn an_index_that_a_macro_declares_again_keeps_the_upload() {
    macro_rules! clamp {
        ($index:ident, $last:expr) => {
            let $index = $index.min($last);
        };
    }
    macro_rules! same {
        ($name:ident) => {
            $name
        };
    }
    agrees! { y;
        let (mut y, last) = (vec![7u32; 6], 4);
        #[target]
        for i in 0..3 {
            let odd = 2 * i + 1;
            clamp!(odd, last);
            y[2 * i] = 1;
            y[odd] = 2;
        }
    }
    agrees! { y;
        let mut y = data(6);
        #[target]
        for i in 0..3 {
            let odd = 2 * i + 1;
            let same!(odd) = odd.min(4);
            y[2 * i] = 1;
            y[odd] = 2;
        }
    }
}

#[test]
fn an_assignment_that_a_macro_turns_into_an_update_keeps_the_upload() {
    macro_rules! accumulate {
        ($array:ident[$index:expr] = $value:expr) => {{
            $array[$index] += $value;
            $array[$index]
        }};
    }
    agrees! { y;
        let mut y = data(40);
        #[target]
        for i in 0..40 {
            let sum = accumulate!(y[i] = 5);
            y[i] = 2 * sum;
        }
    }
}

#[test]
fn an_item_named_like_a_macros_own_keeps_its_upload() {
    macro_rules! clear_first {
        ($other:ident) => {{
            #[offload]
            #[allow(unused_variables)]
            fn clear(y: &mut [i64], z: &mut [i64]) {
                #[target]
                for (p, $other) in y.iter_mut().zip(z.iter_mut()) {
                    *p = 0;
                }
            }
            clear
        }};
    }
    let (mut y, mut z) = (data(40), data(40));
    clear_first!(p)(&mut y, &mut z);
    assert_eq!((y, z), (vec![0; 40], data(40)));
}

#[test]
fn a_macro_may_bind_a_term_of_an_index() {
    agrees! { y;
        let (n, mut y) = (3, data(7));
        #[target]
        for i in 0..n {
            twice!(q, { y[q * n + i] = 1 });
        }
    }
    agrees! { y;
        let (mut y, ended) = (data(9), (0..2).map(|k| k + 1).sum::<i64>());
        #[target]
        for i in 0..3 {
            declare!(k = i % 2);
            declare!(scratch = [0; 2]);
            scratch[k] = ended;
            y[3 * i + k] = scratch[1];
        }
    }
}

#[test]
fn what_a_macro_is_only_given_keeps_its_meaning() {
    macro_rules! check {
        ($($value:expr),*) => {
            $(let _ = &$value;)*
        };
    }
    fn cell(i: usize) -> usize {
        2 * i
    }
    agrees! { (y, z);
        let (mut y, mut z, width) = (data(9), data(9), 2);
        #[target]
        for i in 0..4 {
            check!(width, cell, i);
            y[width * i] = 1;
            z[cell(i)] = 1;
        }
    }
}

struct Grid {
    n: usize,
    u: Buffer<usize>,
}

#[offload]
#[test]
fn a_macro_may_be_given_the_struct_of_a_written_buffer() {
    macro_rules! check {
        ($grid:ident $(, $then:block)?) => {
            assert!($grid.n > 0);
            $($then)?
        };
    }
    let mut g = Grid { n: 10, u: Buffer::filled(7, 4) };
    #[target]
    for i in 0..4 {
        check!(g);
        g.u[i] = g.n * i;
    }
    let borrowed = &mut g;
    #[target]
    for i in 0..4 {
        check!(borrowed, { borrowed.u[i] += borrowed.u.len() });
    }
    assert_eq!(g.u[..], [4, 14, 24, 34]);
}

#[offload]
#[test]
fn a_macro_that_declares_that_struct_again_stops_the_region() {
    macro_rules! replace {
        ($name:ident, $other:expr) => {
            let $name = &$other;
        };
    }
    let [mut g, other] = [1, 2].map(|n| Grid { n, u: Buffer::filled(n, 4) });
    let message = panic_of(|| {
        #[target]
        for i in 0..4 {
            g.u[i] = g.n;
            replace!(g, other);
            assert!(g.u[i] > 0);
        }
    });
    assert!(message.starts_with("a macro has declared a name again, so this `g.u`"), "{message}");
}

#[test]
fn a_macro_may_shadow_an_array() {
    agrees! { y;
        let (x, mut y) = (data(9), data(9));
        #[target]
        for i in 0..x.len() {
            let outer = x[i] + {
                declare!(y = [1; 4]);
                y[i % 4] + y.len() as i64
            };
            declare!(x = [outer; 9]);
            y[i] = x[8 - i];
        }
    }
}

#[test]
fn a_macro_named_like_a_standard_one_may_declare_a_name() {
    macro_rules! print_table {
        ($name:ident) => {
            let $name = [3; 9];
        };
    }
    macro_rules! dbg {
        ($name:ident) => {
            let $name = [4; 9];
        };
    }
    agrees! { y;
        let (x, z, mut y) = (data(9), data(9), data(9));
        #[target]
        for i in 0..9 {
            y[i] = x[i] + z[i];
            dbg!(z);
            y[i] += z[i];
            print_table!(x);
            y[i] += x[i];
        }
    }
}

#[test]
fn a_glob_import_may_shadow_an_array() {
    mod tables {
        #[allow(non_upper_case_globals)]
        pub static x: [i64; 9] = [5; 9];
    }
    agrees! { y;
        let (x, mut y) = (data(9), data(9));
        #[target]
        for i in 0..x.len() {
            use tables::*;
            y[i] = x[i];
        }
    }
}

#[test]
fn fragments_keep_their_precedence_inside_macro_calls() {
    macro_rules! either {
        ($value:expr) => {
            $value
        };
        (odd $value:expr) => {
            $value
        };
    }
    macro_rules! scale {
        ($sum:expr) => {{
            #[offload]
            fn scale(g: &mut (Vec<i64>,)) {
                #[target]
                for i in 0..2 {
                    g.0[i] = either!($sum * 2) + either!(g.0[i] * $sum + either!(odd $sum * 3));
                }
            }
            scale
        }};
    }
    let mut g = (vec![10, 20],);
    scale!(3 + 4)(&mut g);
    assert_eq!(g.0, [14 + 70 + 21, 14 + 140 + 21]);
}
