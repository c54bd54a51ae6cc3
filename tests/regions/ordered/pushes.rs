//! Pushing onto a `Vec` or a `Buffer`.

use super::{many, numbers};
use crate::panic_of;
use crate::teams::agrees;
use offload::{Buffer, offload};

#[offload]
fn keep_below(x: &[u32], limit: u32, out: &mut Buffer<u32>) {
    #[target(push(out))]
    for &v in x {
        assert!(v != 0, "a zero");
        if v < limit {
            out.push(v);
        }
    }
}

#[test]
fn none_some_or_all_are_kept_behind_what_is_there() {
    let (mut out, mut expected) = (Buffer::default(), Vec::<u32>::new());
    for (len, limit) in [(0, 9), (300, 0), (1, u32::MAX), (257, u32::MAX), (many(), 1 << 31), (6145, 1 << 24)] {
        let x = numbers(len);
        keep_below(&x, limit, &mut out);
        expected.extend(x.iter().filter(|&&v| v < limit));
        assert_eq!(out.len(), expected.len());
    }
    assert!(out[..] == expected);
}

#[test]
fn the_host_and_regions_take_turns_at_a_buffers_end() {
    let mut out = Buffer::from(vec![1]);
    keep_below(&[2, 50, 3, 4], 10, &mut out);
    out.push(5);
    out.truncate(9);
    keep_below(&[6, 7], 10, &mut out);
    out.truncate(6);
    out.push(8);
    assert_eq!(out[..], [1, 2, 3, 4, 5, 6, 8]);
    out.truncate(2);
    out[0] = 9;
    keep_below(&[3], 10, &mut out);
    assert_eq!(out.clone()[..], [9, 2, 3]);
    out.truncate(0);
    keep_below(&[4], 10, &mut out);
    assert_eq!(out[..], [4]);
}

#[test]
fn a_panic_leaves_the_array_as_it_was() {
    let (mut x, mut out) = (vec![5; 9000], Buffer::from(vec![1, 2]));
    x[8000] = 0;
    assert!(panic_of(|| keep_below(&x, 10, &mut out)).contains("a zero"));
    assert_eq!(out[..], [1, 2]);
}

#[derive(Debug, Default)]
struct Found {
    wide: Vec<(u8, [i64; 5])>,
    nothing: Vec<()>,
}

#[test]
fn several_pushes_onto_several_arrays_beside_other_writes() {
    agrees!(|t| {
        let (mut found, mut small, mut y, mut sum) = (Found::default(), vec![9u8], vec![0; t.x.len()], 0);
        #[target(push(found.wide, found.nothing, small), reduction(+: sum))]
        for (i, &v) in t.x.iter().enumerate() {
            y[i] = v + 1;
            match v.rem_euclid(7) {
                0 => small.push(0),
                1 => continue,
                2 => found.wide.push((i as u8, [v; 5])),
                3 => found.nothing.push(()),
                _ => sum += v,
            }
            if v > 0 {
                small.push(v as u8);
                small.push(i as u8);
            }
        }
        (found, small, y, sum)
    });
}

#[test]
fn a_running_value_is_pushed_from_a_filtered_header() {
    agrees!(|t| {
        let (mut out, mut at) = (Vec::new(), 0);
        #[target(push(out), reduction(+: at))]
        for width in t.x.iter().filter(|v| **v > 0).map(|v| v % 9).filter(|&v| v != 4) {
            out.push(at);
            at += width;
        }
        (out, at)
    });
}

#[offload]
#[test]
fn reductions_go_on_from_one_batch_to_the_next() {
    let pair = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1 + b.1);
    // Each iteration needs room for a page, so a GPU's batch has few.
    let len = if offload::gpu_count() == 0 { 6000 } else { many() / 4 };
    let (mut pages, mut sums, mut count) = (Vec::new(), [(0, 0); 2], 0);
    #[target(push(pages), reduction(pair: sums), reduction(+: count))]
    for i in 0..len {
        sums[i % 2] = pair(sums[i % 2], (1, i));
        count += 1;
        if i % 5000 == 0 {
            pages.push([i; 1024]);
        }
    }
    assert_eq!(sums, [0, 1].map(|first| (first..len).step_by(2).map(|i| (1, i)).fold((0, 0), pair)));
    assert!(count == len && pages.into_iter().eq((0..len).step_by(5000).map(|i| [i; 1024])));
}
