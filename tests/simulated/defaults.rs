//! Which regions take the defaults of `#[offload(..)]`.

use crate::machine::Config;
use crate::{assert_mentions, panic_of};
use offload::{Buffer, Grid, offload};
use std::task::{Context, Waker};

#[offload(nowait)]
mod deferred {
    use offload::{Buffer, Grid};

    pub struct Room {
        pub cells: Grid<u32, 2>,
        pub step: u32,
    }

    impl Room {
        pub fn advance(&mut self) {
            let [rows, columns] = self.cells.shape();
            #[target(collapse(2))]
            for j in 0..rows {
                for i in 0..columns {
                    self.cells[[j, i]] += self.step;
                }
            }
        }
    }

    #[offload::target]
    pub fn divide(y: &mut Buffer<u32>, by: u32) {
        for y in y.iter_mut() {
            *y /= by;
        }
    }

    /// None of this would compile with `nowait` on the loops, or else it would not have waited.
    pub fn others(y: &mut Buffer<u32>, pending: impl Fn() -> usize) -> u32 {
        let mut sum = 0;
        for _ in 0..2 {
            let mut copy = vec![0; y.len()];
            #[target]
            for i in 0..y.len() {
                y[i] += 1;
                copy[i] = y[i];
            }
            assert_eq!(pending(), 0);
            #[target(reduction(+: sum))]
            for (y, copied) in y.iter_mut().zip(&copy) {
                *y += 1;
                sum += copied;
            }
            assert_eq!(pending(), 0);
        }
        #[target]
        for &y in y.iter() {
            assert!(y > 0);
        }
        assert_eq!(pending(), 0);
        #[target]
        {
            divide(y, 2);
        }
        assert_eq!(pending(), 0);
        sum
    }

    pub async fn in_async(y: &mut Buffer<u32>) {
        #[target]
        for y in y.iter_mut() {
            *y += 1;
        }
    }
}

#[offload]
mod nested {
    use offload::{Buffer, offload};

    #[offload(nowait)]
    pub fn with_own_list(y: &mut Buffer<u32>) {
        #[target]
        for y in y.iter_mut() {
            *y += 1;
        }
    }

    #[cfg_attr(test, offload(nowait))]
    pub fn with_true_condition(y: &mut Buffer<u32>) {
        #[target]
        for y in y.iter_mut() {
            *y += 1;
        }
    }

    #[cfg_attr(not(test), offload(nowait))]
    pub fn with_false_condition(y: &mut Buffer<u32>) {
        #[target]
        for y in y.iter_mut() {
            *y += 1;
        }
    }
}

#[test]
fn only_loops_that_write_buffers_alone_take_nowait() {
    Config::new(0).lazy().run(|gpu| {
        let mut y = Buffer::filled(4, 8);
        assert_eq!(deferred::others(&mut y, || gpu.pending_kernels()), 8 * (5 + 7));
        let polled = Box::pin(deferred::in_async(&mut y)).as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(polled.is_ready() && gpu.pending_kernels() == 0);
        deferred::divide(&mut y, 2);
        assert_eq!((gpu.pending_kernels(), y[0]), (1, 2));

        let mut room = deferred::Room { cells: Grid::filled(1, [2, 3]), step: 3 };
        (0..3).for_each(|_| room.advance());
        assert_eq!((gpu.pending_kernels(), room.cells[[1, 2]]), (3, 10));
    });
}

#[test]
fn an_inner_list_holds_for_its_own_item() {
    Config::new(1).lazy().run(|gpu| {
        let mut y = Buffer::filled(0, 8);
        nested::with_own_list(&mut y);
        nested::with_true_condition(&mut y);
        assert_eq!(gpu.pending_kernels(), 2);
        nested::with_false_condition(&mut y);
        assert_eq!((gpu.pending_kernels(), y[0]), (0, 3));
    });
}

#[test]
#[offload]
fn a_taskgroup_or_the_buffer_raises_the_panic() {
    for config in [Config::new(2).lazy(), Config::new(2).set("OFFLOAD_TARGET", "cpu")] {
        config.run(|_| {
            let mut y = Buffer::filled(1, 8);
            let at_end = panic_of(|| {
                #[taskgroup]
                {
                    deferred::divide(&mut y, 0);
                }
            });
            y.fill(1);
            deferred::divide(&mut y, 0);
            let at_use = panic_of(|| y[0]);
            y.fill(1);
            deferred::divide(&mut y, 0);
            for text in [at_end, at_use, panic_of(|| drop(y))] {
                assert_mentions(&text, &["divide by zero"]);
            }
        });
    }
}
