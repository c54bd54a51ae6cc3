//! Without the `cuda` feature, a `Buffer`'s deref has a path of its own.

use offload::{Buffer, offload};
use std::panic::{AssertUnwindSafe, catch_unwind};

struct Grid {
    values: Buffer<u32>,
}

#[offload]
impl Grid {
    fn first(&self) -> u32 {
        self.values[0]
    }

    fn divide(&mut self, by: u32) {
        #[target]
        for i in 0..self.values.len() {
            self.values[i] /= by;
        }
    }

    fn spread_first(&mut self) {
        #[target]
        for i in 0..self.values.len() {
            self.values[i] = self.first();
        }
    }
}

fn message_of<R>(work: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(work)).err().expect("it should panic").downcast().expect("the payload is text")
}

fn main() {
    let mut grid = Grid { values: Buffer::filled(8, 100) };
    grid.divide(2);
    assert_eq!((grid.first(), offload::gpu_count()), (4, 0));
    assert!(message_of(|| grid.divide(0)).contains("divide by zero"));
    assert!(message_of(|| grid.first()).contains("poisoned"));
    grid.values.fill(6);
    assert_eq!(grid.first(), 6);
    assert!(message_of(|| grid.spread_first()).contains("touched the elements"));
}
