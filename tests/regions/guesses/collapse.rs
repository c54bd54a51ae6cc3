//! What a region evaluates less often, or more often, than the collapsed loops do.

use crate::language::{agrees, data};
use crate::panic_of;
use offload::offload;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const CHANGED: &str = "under `collapse`, an inner loop's bounds must stay the same";

struct Grid {
    width: usize,
    count: usize,
    u: Vec<usize>,
}

#[offload]
impl Grid {
    fn width(&self) -> usize {
        self.width
    }

    fn first(&self) -> usize {
        self.u[0]
    }

    fn room(&self) -> usize {
        4usize.saturating_sub(self.count)
    }

    fn number_later(&mut self) {
        #[target(collapse(2), nowait)]
        for j in 0..2 {
            for i in 0..self.width() {
                self.u[j * 3 + i] = j + i;
            }
        }
    }

    fn shorten_rows(&mut self) {
        #[target(collapse(2))]
        for j in 0..2 {
            for i in 0..self.first() {
                self.u[j * 3 + i] = 1;
            }
        }
    }

    fn count_while_there_is_room(&mut self) {
        #[target(collapse(2), reduction(+: self.count))]
        for _ in 0..2 {
            for _ in 0..self.room() {
                self.count += 1;
            }
        }
    }
}

#[test]
fn inner_bounds_may_use_a_struct_whole_unless_the_body_changes_them() {
    let grid = || Grid { width: 2, count: 0, u: vec![3; 6] };
    let mut steady = grid();
    steady.number_later();
    assert_eq!(steady.u, [0, 1, 3, 1, 2, 3]);
    for change in [Grid::shorten_rows, Grid::count_while_there_is_room] {
        let message = panic_of(|| change(&mut grid()));
        assert!(message.starts_with(CHANGED), "{message}");
    }
}

#[offload]
#[test]
fn inner_bounds_that_differ_each_time_stop_the_region_before_it_starts() {
    let (mut y, mut lengths) = (data(9), 1..);
    let message = panic_of(|| {
        #[target(collapse(2))]
        for j in 0..3 {
            for i in 0..lengths.next().unwrap() {
                y[3 * j + i] = 0;
            }
        }
    });
    assert!(message.starts_with(CHANGED), "{message}");
    assert_eq!(y, data(9));
}

#[test]
fn lets_between_loops_may_borrow_and_use_temporaries() {
    agrees! { (y, counts);
        let (mut y, mut counts) = (data(10), [0, 0, 0].map(AtomicU32::new));
        let _ = &mut counts;
        #[target(collapse(2), atomic(counts))]
        for j in 0..3 {
            let (last, rows) = (std::mem::take(&mut 9), counts.len());
            let count = &counts[j];
            let border = |k: usize| y[k];
            let edge = border(last);
            for i in 0..3 {
                count.fetch_add(rows as u32, Relaxed);
                y[3 * j + i] = edge;
            }
        }
    }
}

#[test]
fn an_outer_variable_may_be_mut_if_each_iteration_leaves_it_as_it_was() {
    agrees! { sum;
        let mut sum = 0;
        #[target(collapse(2), reduction(+: sum))]
        for mut j in 0..3 {
            let row = {
                j *= 10;
                j + 1
            };
            for i in 0..4 {
                j += i;
                sum += j * row;
                j -= i;
            }
        }
    }
}

#[offload]
#[test]
fn an_outer_variable_that_an_inner_loop_changes_stops_the_region() {
    let left_early = panic_of(|| {
        #[target(collapse(2))]
        for mut j in 0..3 {
            for _ in 0..3 {
                j += 1;
                if j > 0 {
                    continue;
                }
                j -= 1;
            }
        }
    });
    let undone_too_often = panic_of(|| {
        #[target(collapse(3))]
        for mut j in 0..3 {
            for _ in 0..3 {
                let step = {
                    j += 1;
                    1
                };
                for _ in 0..3 {
                    j -= step;
                }
            }
        }
    });
    for message in [left_early, undone_too_often] {
        assert!(message.starts_with("under `collapse`, each iteration has a `j` of its own"), "{message}");
    }
}

#[test]
fn a_macro_may_declare_what_the_inner_loop_only_reads() {
    struct Pair {
        low: usize,
        high: usize,
    }
    macro_rules! named {
        ($name:ident) => {
            $name
        };
        ($field:ident: $name:ident) => {
            Pair { $field: $name, .. }
        };
    }
    agrees! { sum;
        let mut sum = 0;
        #[target(collapse(2), reduction(+: sum))]
        for named!(j) in 0..3 {
            let pair = Pair { low: j, high: 10 * j };
            let named!(high: row) = pair;
            for i in 0..4 {
                sum += row + i * j + pair.low * pair.high;
            }
        }
    }
}
