//! Marks under `cfg_attr`, and `cfg` on, around and inside marked statements. Here `test` holds, and `miri` does not.

use offload::{Buffer, gpu_count, offload, on_gpu};
use rayon::prelude::*;

/// What `on_gpu` says in a region.
#[offload]
fn in_region() -> bool {
    #[target]
    (0..1).any(|_| on_gpu())
}

#[test]
#[offload]
fn each_loop_follows_its_own_condition() {
    let (mut on, mut off, mut nested, mut sum) = ([false; 9], [true; 9], [true; 9], 0);
    #[cfg_attr(test, allow(clippy::needless_range_loop), target(reduction(+: sum)),)]
    for i in 0..9 {
        on[i] = on_gpu();
        sum += i;
    }
    // No region could push without the clause.
    let mut order = Vec::new();
    #[cfg_attr(miri, target)]
    for (i, off) in off.iter_mut().enumerate() {
        *off = on_gpu();
        order.push(i);
    }
    #[cfg_attr(test, cfg_attr(miri, target(no_such_clause)), cfg_attr(not(miri), offload::target))]
    for nested in nested.iter_mut() {
        *nested = on_gpu();
    }
    assert_eq!((on, off, nested, sum), ([in_region(); 9], [false; 9], [in_region(); 9], 36));
    assert!(order.into_iter().eq(0..9));
}

#[test]
#[cfg_attr(test, offload::offload)]
fn chains_sorts_and_blocks() {
    let (mut x, mut y, mut in_block) = (vec![3u32, 1, 2], [0; 3], !in_region());
    #[cfg_attr(test, target)]
    let on = x.par_iter().filter(|_| on_gpu()).count();
    #[cfg_attr(miri, target)]
    let off = x.par_iter().filter(|_| rayon::current_num_threads() > 0 && on_gpu()).count();
    #[cfg_attr(test, target)]
    x.par_sort();
    #[cfg_attr(test, target)]
    y.par_iter_mut().zip(&x).for_each(|(y, x)| *y = x + u32::from(on_gpu()));
    #[cfg_attr(test, target)]
    {
        in_block ^= true;
        in_block &= on_gpu();
    }
    let one = u32::from(in_region());
    assert_eq!((on, off, y, in_block), (3 * one as usize, 0, [1 + one, 2 + one, 3 + one], in_region()));
}

#[test]
#[offload]
fn inner_loops_have_conditions_of_their_own() {
    let (mut rows, mut seen) = ([[1u32; 40]; 3], [false; 3]);
    #[cfg_attr(test, target)]
    for row in rows.iter_mut() {
        let (mut sum, mut last) = (0, 0);
        #[cfg_attr(not(miri), target(reduction(+: sum)))]
        for x in row.iter() {
            sum += x;
        }
        // Each iteration needs the one before it.
        #[cfg_attr(miri, target)]
        for x in row.iter_mut() {
            last = (last * 3 + sum) % 101;
            *x = last;
        }
    }
    assert!(rows.iter().all(|row| row[..3] == [40, 59, 15]));

    // Inside a loop that stays plain, it is a region.
    #[cfg_attr(miri, target)]
    for _ in 0..2 {
        assert!(!on_gpu());
        #[cfg_attr(test, target(if(gpu_count() < 99)))]
        for seen in seen.iter_mut() {
            *seen = on_gpu();
        }
    }
    assert_eq!(seen, [in_region(); 3]);
}

#[test]
#[offload(nowait)]
fn a_taskgroup_raises_the_panic_of_a_default_nowait() {
    let mut y = Buffer::filled(1u32, 4);
    let message = crate::panic_of(|| {
        #[cfg_attr(test, taskgroup)]
        #[cfg_attr(miri, taskgroup(refused))]
        {
            #[cfg_attr(test, target)]
            for y in y.iter_mut() {
                assert!(*y == 0, "in the group");
            }
        }
    });
    assert!(message.contains("in the group"), "{message}");
}

#[offload]
fn by_configuration(y: &mut [u32]) -> u32 {
    #[cfg(test)]
    {
        #[target(nowait)]
        for y in y.iter_mut() {
            *y += 1;
        }
        1
    }
    #[cfg(not(test))]
    {
        #[target(nowait, no_such_clause)]
        for y in y.iter_mut() {
            *y += 2;
        }
        2
    }
}

#[offload::target]
fn one_of_two(y: &mut [u32]) {
    #[cfg(miri)]
    for y in y.iter_mut() {
        *y = 0;
    }
    #[cfg_attr(test, cfg(not(miri)))]
    for y in y.iter_mut() {
        *y *= 10;
    }
}

#[test]
fn cfg_on_and_around_a_mark() {
    let mut y = [1, 2];
    assert_eq!(by_configuration(&mut y), 1);
    one_of_two(&mut y);
    assert_eq!(y, [20, 30]);
}

#[test]
#[offload]
fn a_body_is_what_cfg_leaves_of_it() {
    let (x, mut starts, mut total) = ([1u32, 2, 3], [9; 3], 0);
    #[target(reduction(+: total))]
    for i in 0..3 {
        #[cfg(miri)]
        if x[i] > 1 {
            total += 100;
        }
        match x[i] {
            #[cfg(miri)]
            1 => x[i] = 0,
            2 => {}
            _ => starts[i] = total,
        }
        #[cfg(test)]
        if x[i] > 0 {
            total += x[i];
        }
        #[cfg(miri)]
        break;
    }
    assert_eq!((starts, total), ([0, 9, 3], 6));
}

macro_rules! scaled {
    ($name:ident, $condition:meta, $mark:meta, $factor:expr) => {
        #[offload(crate = ::offload)]
        fn $name(y: &mut [u32]) {
            #[cfg_attr($condition, $mark)]
            for y in y.iter_mut() {
                *y = *y * $factor + u32::from(on_gpu());
            }
        }
    };
}
scaled!(scaled_on, all(test, not(miri)), target(thread_limit(32)), 1 + 2);
scaled!(scaled_off, miri, target, 1 + 2);

#[test]
fn a_macros_fragments_keep_their_meaning() {
    let mut y = [5];
    scaled_off(&mut y);
    scaled_on(&mut y);
    assert_eq!(y, [45 + u32::from(in_region())]);
}

/// Each path to the crate holds only where a region stands.
#[offload(crate = gpu, fast_math)]
mod renamed {
    use ::offload as gpu;

    pub static DOUBLE: fn(&mut [u32]) = |y| {
        #[cfg_attr(test, target)]
        for y in y.iter_mut() {
            *y = *y * 2 + u32::from(gpu::on_gpu());
        }
    };

    #[::offload::offload(crate = super::gpu, nowait)]
    pub mod inner {
        use ::offload as gpu;

        #[cfg_attr(test, gpu::offload(fast_math))]
        pub fn total(x: &[u32]) -> Result<u32, u32> {
            #[target]
            let total: Result<u32, u32> = x.iter().map(|&x| if x < 99 { Ok(x) } else { Err(x) }).sum();
            total
        }

        pub fn add(y: &mut [u32]) {
            #[target]
            for y in y.iter_mut() {
                #[cfg(miri)]
                break;
                *y += 10;
            }
        }
    }
}

#[test]
fn a_relative_path_to_the_crate_on_a_mod() {
    let mut y = [1, 2];
    (renamed::DOUBLE)(&mut y);
    renamed::inner::add(&mut y);
    assert_eq!(renamed::inner::total(&y), Ok(26 + 2 * u32::from(in_region())));
}
