//! Data that stays on the device is never seen stale, from either side.

use offload::{Buffer, offload};

#[offload]
fn copy_then_double(x: &Buffer<i32>, y: &mut Buffer<i32>) {
    let n = x.len();
    #[target]
    for i in 0..n {
        y[i] = x[i];
    }
    #[target]
    for i in 0..n {
        y[i] += x[i];
    }
}

// The fault: results lost between regions or not written back at the end.
// After OpenMP_VV 4.5 test_target_data_map_to_from.
#[test]
fn results_of_two_regions_come_home() {
    let x: Buffer<i32> = (0..1000).collect();
    let mut y = Buffer::from(vec![-1; 1000]);
    copy_then_double(&x, &mut y);
    assert_eq!(y.into_vec(), (0..1000).map(|i| 2 * i).collect::<Vec<_>>());
}

#[offload]
fn edit_between_regions(base: &Buffer<i32>, step: &mut Buffer<i32>, out: &mut Buffer<i32>) {
    let n = base.len();
    #[target]
    for i in 0..n {
        out[i] = base[i] + step[i];
    }
    for i in 0..n {
        step[i] *= 2;
    }
    #[target]
    for i in 0..n {
        out[i] += step[i];
    }
}

// The fault: the device keeps an old copy after a host write.
// After OpenMP_VV 4.5 test_target_update_to.
#[test]
fn host_write_reaches_the_next_region() {
    let (mut step, mut out) = (Buffer::from(vec![2; 1024]), Buffer::from(vec![0; 1024]));
    edit_between_regions(&Buffer::filled(10, 1024), &mut step, &mut out);
    assert_eq!(out[..], [16; 1024]);
    assert_eq!(step[..], [4; 1024]);
}

#[offload]
fn peek_between_regions(base: &Buffer<i32>, y: &mut Buffer<i32>, peeked: &mut Vec<i32>) {
    let n = base.len();
    #[target]
    for i in 0..n {
        y[i] += base[i];
    }
    peeked.extend_from_slice(&y[..]);
    #[target]
    for i in 0..n {
        y[i] *= 2;
    }
}

// The fault: the host reads an old copy after a device write.
// After OpenMP_VV 4.5 test_target_update_from.
#[test]
fn host_read_sees_the_last_region() {
    let (mut y, mut peeked) = (Buffer::from(vec![2; 100]), Vec::new());
    peek_between_regions(&Buffer::filled(10, 100), &mut y, &mut peeked);
    assert_eq!(peeked, [12; 100]);
    assert_eq!(y[..], [24; 100]);
}

#[offload]
fn double_back_and_forth(rounds: u32, n: usize) -> (Vec<usize>, Vec<usize>) {
    let mut current: Buffer<usize> = (0..n).collect();
    let mut spare: Buffer<usize> = Buffer::from(vec![0; n]);
    for _ in 0..rounds {
        #[target]
        for i in 0..n {
            spare[i] = 2 * current[i];
        }
        std::mem::swap(&mut current, &mut spare);
    }
    (current.into_vec(), spare.into_vec())
}

// The fault: device copies follow the variable instead of the data.
// After OpenMP_VV 4.5 test_target_data_pointer_swap.
#[test]
fn swapped_buffers_keep_their_device_copies() {
    for rounds in [1, 2, 5] {
        let (current, spare) = double_back_and_forth(rounds, 1024);
        assert_eq!(current, (0..1024).map(|i| i << rounds).collect::<Vec<usize>>());
        assert_eq!(spare, (0..1024).map(|i| i << (rounds - 1)).collect::<Vec<usize>>());
    }
}

#[offload]
fn add_to_all(amount: i32, y: &mut Buffer<i32>) {
    #[target]
    for v in y.iter_mut() {
        *v += amount;
    }
}

// The fault: moving a part marks the whole of one copy as fresh, or reads the stale one.
#[test]
fn partial_reads_and_writes_between_regions() {
    let mut y: Buffer<i32> = (0..1000).collect();
    add_to_all(1000, &mut y);
    assert_eq!(y.read(10..13), [1010, 1011, 1012]);
    y.write(11, &[-1, -2]);
    assert_eq!(y.read(10..14), [1010, -1, -2, 1013]);
    add_to_all(1000, &mut y);
    y.write(999, &[5]);
    assert!(y.read(500..500).is_empty());
    let mut expected: Vec<i32> = (2000..3000).collect();
    (expected[11], expected[12], expected[999]) = (999, 998, 5);
    assert_eq!(y.into_vec(), expected);
}

// The fault: a clone shares its device copy or takes the stale one, or a device copy survives an overwrite.
#[test]
fn clone_fill_and_overwrite_after_a_region() {
    let mut y = Buffer::filled(1, 500);
    add_to_all(10, &mut y);
    let mut copy = y.clone();
    y.fill(3);
    add_to_all(100, &mut y);
    add_to_all(1, &mut copy);
    assert_eq!(y, Buffer::filled(103, 500));
    assert_eq!(copy.read(0..500), [12; 500]);
    copy.copy_from_slice(&[-5; 500]);
    add_to_all(1, &mut copy);
    assert_eq!(copy[..], [-4; 500]);

    let mut empty = Buffer::default();
    add_to_all(1, &mut empty);
    assert!(empty.is_empty());
}
