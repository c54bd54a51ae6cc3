//! Copies and fills go in the widest words that their addresses allow, and must touch no byte beyond their ends.

const ROW: usize = 96;

fn copy_and_fill(number: usize, x: &[u8], row: &mut [u8]) {
    let (to, from, len) = (number % 17, number / 17 % 17, number / (17 * 17) * 3);
    row[to..][..len].copy_from_slice(&x[from..][..len]);
    row[56 + to..][..len / 2 + from / 4].fill(number as u8 | 0x80);
}

#[offload::target]
fn each_row(x: &[u8], y: &mut [u8]) {
    for (number, row) in y.chunks_mut(ROW).enumerate() {
        copy_and_fill(number, x, row);
    }
}

#[test]
fn all_alignments_and_lengths() {
    let (x, mut y) = (Vec::from_iter(1..=64), vec![0; 17 * 17 * 14 * ROW]);
    let mut expected = y.clone();
    each_row(&x, &mut y);
    expected.chunks_mut(ROW).enumerate().for_each(|(number, row)| copy_and_fill(number, &x, row));
    assert!(y == expected);
}

#[offload::target]
fn mark_copies(x: &[[u8; 133]], y: &mut [[u8; 133]]) {
    for i in 0..y.len() {
        let mut local = if i % 3 == 0 { [7; 133] } else { x[i] };
        local[i % 133] = 0;
        y[i] = local;
    }
}

#[test]
fn a_large_value_of_odd_size_passes_through_a_local() {
    let x: Vec<[u8; 133]> = (0..140).map(|i| std::array::from_fn(|at| (i + at) as u8 | 1)).collect();
    let (mut y, mut expected) = (vec![[9; 133]; 140], x.clone());
    mark_copies(&x, &mut y);
    expected.iter_mut().step_by(3).for_each(|value| value.fill(7));
    expected.iter_mut().enumerate().for_each(|(i, value)| value[i % 133] = 0);
    assert!(y == expected);
}
