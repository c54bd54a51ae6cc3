//! What a marked block cannot do, and what it leaves after a panic.

use crate::panic_of;
use offload::{Buffer, offload};

/// On the CPU it is the plain block, which may change what it likes.
#[track_caller]
fn assert_refused_on_a_gpu(name: &str, block: impl FnOnce()) {
    if offload::gpu_count() == 0 {
        return block();
    }
    let message = panic_of(block);
    assert!(message.contains("pointer") && message.contains(name), "{message}");
}

#[offload]
#[test]
fn swapped_vecs() {
    let (mut left, mut right, mut count) = (vec![1, 2], vec![3, 4], 0);
    assert_refused_on_a_gpu("`left`", || {
        #[target]
        {
            count += 1;
            std::mem::swap(&mut left, &mut right);
        }
    });
    let expected = if offload::gpu_count() == 0 { (vec![3, 4], vec![1, 2], 1) } else { (vec![1, 2], vec![3, 4], 0) };
    assert_eq!((left, right, count), expected);
}

#[offload]
#[test]
fn other_changes_of_pointers_and_lengths() {
    let (data, other) = ([1, 2, 3], [4, 5, 6]);
    let (mut window, mut stack, mut maybe, mut rows) = (&data[..], vec![1, 2], None, vec![vec![1], vec![2]]);
    assert_refused_on_a_gpu("`window`", || {
        #[target]
        {
            window = &window[..2];
        }
    });
    assert_refused_on_a_gpu("`window`", || {
        #[target]
        {
            window = &other;
        }
    });
    assert_refused_on_a_gpu("`stack`", || {
        #[target]
        {
            stack.pop();
        }
    });
    assert_refused_on_a_gpu("`maybe`", || {
        #[target]
        {
            maybe = Some(&data[1]);
        }
    });
    assert_refused_on_a_gpu("`rows`", || {
        #[target]
        {
            rows.swap(0, 1);
        }
    });
    let is_unchanged = (window, &stack[..], maybe, rows[0][0]) == (&data[..], &[1, 2][..], None, 1);
    assert_eq!(is_unchanged, offload::gpu_count() > 0);
}

#[offload]
#[test]
fn a_buffer_that_moves_to_another_variant() {
    let (mut from, mut to) = (Some(Buffer::filled(2, 3)), None::<Buffer<i32>>);
    assert_refused_on_a_gpu("`from`", || {
        #[target]
        {
            std::mem::swap(&mut from, &mut to);
        }
    });
    assert_eq!([from.is_some(), to.is_none()], [offload::gpu_count() > 0; 2]);
}

#[offload]
#[test]
fn a_panic_leaves_values_as_they_were_and_poisons_buffers() {
    let (mut a, mut b) = (Buffer::filled(1, 900), Buffer::filled(2, 5));
    let (mut steps, mut table, mut values) = (0, [0; 600], vec![0; 3]);
    for bad in [700, usize::MAX] {
        let mut run = || {
            #[target]
            {
                (steps, table[5], values[1]) = (steps + 1, table[5] + 1, values[1] + 1);
                #[target]
                for k in 0..a.len() {
                    assert!(k != bad, "no good");
                    a[k] = 7;
                }
                std::mem::swap(&mut a, &mut b);
            }
        };
        if bad == usize::MAX {
            run();
        } else {
            let message = panic_of(run);
            assert!(message.contains("no good") && message.contains("k = 700"), "{message}");
            assert!(panic_of(|| a[0]).contains("poisoned"));
            a.fill(1);
            b.fill(2);
            assert_eq!((a.len(), b.len()), (900, 5));
            assert!(offload::gpu_count() == 0 || (steps, table[5], values[1]) == (0, 0, 0));
        }
    }
    assert_eq!((&a[..], &b[..]), (&[2; 5][..], &[7; 900][..]));
}

#[offload]
#[test]
fn a_panic_in_its_own_code() {
    let mut y = vec![0; 900];
    let message = panic_of(|| {
        #[target]
        {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for k in 0..y.len() {
                sum += k;
            }
            y[sum] = 1;
        }
    });
    assert!(message.contains("the len is 900 but the index is 404550") && !message.contains("iteration"), "{message}");
}

#[offload]
#[test]
fn a_callee_touches_the_buffer_that_a_loop_writes() {
    struct Line {
        u: Buffer<i64>,
    }
    impl Line {
        fn left(&self, k: usize) -> i64 {
            self.u[k - 1]
        }
        fn step(&mut self) {
            #[target]
            for k in 1..self.u.len() {
                self.u[k] = self.left(k);
            }
        }
    }
    let mut line = Line { u: Buffer::filled(1, 50) };
    let alone = panic_of(|| line.step());
    line.u.fill(1);
    let in_block = panic_of(|| {
        #[target]
        {
            line.step();
        }
    });
    assert_eq!(in_block.lines().next(), alone.lines().next());
    line.u.fill(2);
    assert_eq!(line.u[..], [2; 50]);
}
