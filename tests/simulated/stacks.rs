//! The memory that large local variables take, and the driver's limit on the stack.

use crate::machine::{Config, DRIVER};
use crate::regions::*;
use crate::{assert_mentions, panic_of};
use offload::{Buffer, offload};
use std::hint::black_box;
use std::mem::MaybeUninit;

/// Keeps a value in a local variable of 256 KiB for a moment.
fn through_a_large_variable(value: u32) -> u32 {
    let mut large = [MaybeUninit::uninit(); 64 << 10];
    *black_box(black_box(&mut large)[value as usize].write(value))
}

#[offload::target]
fn double(x: &mut [u32]) {
    for value in x.iter_mut() {
        *value += through_a_large_variable(*value);
    }
}

#[offload]
fn sum(count: u32) -> u32 {
    let mut sum = 0;
    #[target(reduction(+: sum))]
    for value in 0..count {
        sum += through_a_large_variable(value);
    }
    sum
}

#[test]
fn large_variables_take_a_share_of_the_pool_and_give_it_back() {
    Config::new(1).run(|gpu| {
        let mut x: Vec<_> = (0..5000).collect();
        let counts = gpu.count(|| double(&mut x));
        assert!(x.into_iter().eq((0..10_000).step_by(2)));
        assert!((16 << 20..34 << 20).contains(&counts.peak_device_memory), "{counts:?}");
        assert_eq!(sum(5000), 4999 * 2500);
        let few = gpu.count(|| double(&mut [1, 2]));
        assert!(few.launches[0][2] * few.launches[0][3] <= 32, "{few:?}");
    });
    Config::new(2).device_memory(65 << 20).run(|_| {
        double(&mut [0; 100]);
        let mut nearly_all = Buffer::filled(0, 16 << 20);
        touch(&mut nearly_all);
    });
}

#[offload::target]
fn touch(x: &mut Buffer<u32>) {
    for i in 0..1 {
        x[i] += 1;
    }
}

#[test]
fn with_little_memory_left_fewer_threads_run_unless_a_result_depends_on_them() {
    Config::new(3).device_memory(65 << 20).run(|_| {
        let mut nearly_all = Buffer::filled(0, 16 << 20);
        touch(&mut nearly_all);
        let mut x = [3; 100];
        double(&mut x);
        assert_eq!(x, [6; 100]);
        assert_mentions(&panic_of(|| sum(100)), &["GPU 0 is out of memory"]);
    });
}

#[offload::target]
fn fibonacci(x: &mut [u32]) {
    for i in 0..x.len() {
        fn nth(n: u32) -> u32 {
            if n < 2 { n } else { nth(n - 1) + nth(n - 2) }
        }
        x[i] = nth(x[i]);
    }
}

#[test]
fn a_recursion_does_not_lower_another_librarys_stack_size() {
    let set_by_us = |theirs: usize| {
        Config::new(4).run(|gpu| {
            // A region leaves its context current on a thread that had none.
            increment_slice(&mut [0]);
            // SAFETY: this is the function's type, and 0 names the stack size.
            let set_limit = unsafe { DRIVER.get::<extern "C" fn(u32, usize) -> u32>("cuCtxSetLimit") }.unwrap();
            assert_eq!(set_limit(0, theirs), 0);
            gpu.count(|| fibonacci(&mut [10])).stack_size
        })
    };
    let sizes = [64 << 10, 4 << 10].map(|theirs| std::thread::spawn(move || set_by_us(theirs)).join().unwrap());
    assert_eq!(sizes, [0, 8 << 10]);
}
