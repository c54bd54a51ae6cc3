//! Indices whose normal form is large, misleading, or depends on the order of evaluation.

use crate::language::{agrees, data, reals};
use crate::panic_of;
use offload::offload;

#[test]
fn newtons_steps_build_at_once() {
    agrees! { y;
        let (x, mut y) = ([4.0f32, 0.3, 77.0], [0.0; 3]);
        #[target]
        for i in 0..3 {
            let a = x[i];
            let r0 = f32::from_bits(0x5f3759df - (a.to_bits() >> 1));
            let r1 = r0 * (1.5 - 0.5 * a * r0 * r0);
            let r2 = r1 * (1.5 - 0.5 * a * r1 * r1);
            let r3 = r2 * (1.5 - 0.5 * a * r2 * r2);
            let r4 = r3 * (1.5 - 0.5 * a * r3 * r3);
            y[i] = r4;
        }
    }
}

#[test]
fn an_index_may_be_too_large_to_multiply_out() {
    agrees! { (y, z);
        let (mut y, mut z, [a, b, c]) = (data(30), data(30), [1usize, 2, 2]);
        #[target]
        for i in 0..9 {
            let (s0, e0) = (a + b - c, i % 2);
            let (s1, e1) = (s0 * s0 * s0 * s0, e0 * (2 - e0 * e0));
            let (s2, e2) = (s1 * s1 * s1 * s1, e1 * (2 - e1 * e1));
            let (s3, e3) = (s2 * s2 * s2 * s2, e2 * (2 - e2 * e2));
            let (s4, e4) = (s3 * s3 * s3 * s3, e3 * (2 - e3 * e3));
            let (s5, e5) = (s4 * s4 * s4 * s4, e4 * (2 - e4 * e4));
            y[i * s5 * s1 * s1 + s5] = 1;
            z[3 * i + e5] = 1;
        }
    }
}

#[test]
fn five_dimensions_with_halos_still_have_a_normal_form() {
    agrees! { y;
        let (mut y, [nx, ny, nz, nw], h) = (data(2 * 3 * 3 * 3 * 4), [2, 1, 1, 1], 1);
        #[target]
        for i in 0..nx {
            for [q, l, k, j] in [[0, 0, 0, 0], [1, 0, 0, 0]] {
                let cell = ((q * (nw + 2 * h) + l + h) * (nz + 2 * h) + k + h) * (ny + 2 * h) + j + h;
                y[cell * (nx + 2 * h) + i + h] = 0;
            }
        }
    }
}

#[test]
fn several_assigned_elements_are_all_written() {
    agrees! { y;
        let (x, mut y) = (reals(20), reals(60));
        #[target]
        for i in 0..20 {
            (y[3 * i + 2], y[3 * i]) = (x[i], -x[i]);
            match i % 2 {
                0 => y[1 + i * 3] = 0.5,
                _ => y[3 * i + 1] = 1.5,
            }
        }
    }
}

#[offload]
#[test]
fn an_assignment_that_misses_its_element_stops_a_region_that_skipped_the_upload() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    /// Gives 1 the first time, which is on the host, and then 0.
    struct Fickle;
    impl Fickle {
        fn offset(&self) -> usize {
            static CALLS: AtomicUsize = AtomicUsize::new(0);
            usize::from(!offload::on_gpu() && CALLS.fetch_add(1, Relaxed) == 0)
        }
    }
    let mut y = data(2);
    let message = panic_of(|| {
        #[target]
        for i in 0..1 {
            y[2 * i] = 1;
            y[2 * i + Fickle.offset()] = 2;
        }
    });
    assert!(message.starts_with("this iteration assigns `y[0]`, but the host found another element"), "{message}");
}

#[test]
fn the_sides_of_an_update_are_evaluated_in_rusts_order() {
    use std::num::Wrapping;

    fn next(k: &mut usize) -> usize {
        std::mem::replace(k, *k + 1)
    }
    agrees! { y;
        let mut y = data(12);
        #[target]
        for i in 0..4 {
            let mut k = 0;
            y[3 * i + next(&mut k)] += y[3 * i + k];
        }
    }
    agrees! { y;
        let y = &mut data(12).into_iter().map(Wrapping).collect::<Vec<_>>()[..];
        #[target]
        for i in 0..4 {
            let mut k = 0;
            y[3 * i + next(&mut k)] += Wrapping(k as i64);
            y[3 * i + k] += y[3 * i + k - 1];
        }
    }
}

#[test]
fn a_move_closure_may_read_a_written_array() {
    agrees! { y;
        let mut y = [3u32, 1, 4];
        #[target]
        for i in 0..3 {
            y[i] += 1;
            y[i] = (0..3).map(move |k| y[i] * k).sum::<u32>();
        }
    }
}

#[offload]
#[test]
fn shared_refuses_more_tags_than_memory_could_hold() {
    let mut y = [(); (1 << (usize::BITS - 3)) + 1];
    let message = panic_of(|| {
        #[target(shared(y))]
        for i in 0..9 {
            y[1000 * i] = ();
        }
    });
    assert!(message.contains("too large"), "{message}");
}
