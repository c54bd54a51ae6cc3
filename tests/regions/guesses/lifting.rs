//! A `DerefMut` that panics while a written `Buffer` is out of its struct.

use crate::panic_of;
use offload::{Buffer, offload};
use std::ops::{Deref, DerefMut};

struct Grid {
    w: Buffer<u32>,
    step: u32,
}

impl Grid {
    fn new() -> Self {
        Self { w: Buffer::from(vec![1; 3]), step: 5 }
    }

    fn value(&self) -> u32 {
        self.step
    }
}

/// Panics once it has been dereferenced mutably `uses` times.
struct Worn<T> {
    value: T,
    uses: u32,
}

impl<T> Deref for Worn<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Worn<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.uses = self.uses.checked_sub(1).expect("worn out");
        &mut self.value
    }
}

#[offload]
#[test]
fn a_panic_on_the_way_to_another_sink_leaves_the_buffer_in_place() {
    let mut grid = Grid::new();
    let mut step = |mut total: Worn<u32>| {
        #[target(reduction(+: *total))]
        for i in 0..3 {
            *total += 1;
            grid.w[i] += grid.value();
        }
        *total
    };
    assert_eq!(panic_of(|| step(Worn { value: 0, uses: 0 })), "worn out");
    assert_eq!(step(Worn { value: 0, uses: 9 }), 3);
    assert_eq!(grid.w[..], [6; 3]);
}

#[offload]
fn step_both(first: &mut Grid, second: &mut Worn<Grid>) {
    #[target]
    for i in 0..3 {
        first.w[i] += first.value();
        second.w[i] += second.value();
    }
}

#[test]
fn a_panic_on_the_way_to_a_second_buffer_leaves_the_first_in_place() {
    let (mut first, mut second) = (Grid::new(), Worn { value: Grid::new(), uses: 0 });
    assert_eq!(panic_of(|| step_both(&mut first, &mut second)), "worn out");
    assert_eq!((&first.w[..], &second.w[..]), (&[1; 3][..], &[1; 3][..]));
}

#[offload]
#[test]
fn a_placeholder_that_is_left_behind_only_panics() {
    let mut worn = Worn { value: Grid::new(), uses: 2 };
    assert_eq!(panic_of(|| step_both(&mut Grid::new(), &mut worn)), "worn out");
    let (mut grid, mut y) = (worn.value, [0; 3]);
    let messages = [
        panic_of(|| grid.w[0]),
        panic_of(|| grid.w.fill(0)),
        panic_of(|| step_both(&mut grid, &mut Worn { value: Grid::new(), uses: 9 })),
        panic_of(|| {
            #[target]
            for i in 0..3 {
                grid.w[i] = 0;
            }
        }),
        panic_of(|| {
            #[target]
            for i in 0..3 {
                y[i] = grid.w[i];
            }
        }),
    ];
    assert!(messages.iter().all(|message| message.contains("Buffer")), "{messages:?}");
    assert!(messages[2..4].iter().all(|message| message.contains("has lost its elements")), "{messages:?}");
}
