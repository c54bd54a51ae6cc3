//! Each iteration owns a part of every written array, however the index is spelled.

use offload::{Buffer, offload};

#[offload]
fn three_spellings(half: i32, centred: &mut [i32], mirrored: &mut [i32], odd: &mut [i32]) {
    let n = mirrored.len();
    #[target]
    for i in -half..half {
        let at = (half + i) as usize;
        let from_the_end = n - (at + 1);
        centred[at] = i;
        mirrored[from_the_end] = i;
        odd[1 + at * 2] = i;
    }
}

// The fault: a cast, a `let`, a negative stride or swapped operands hide the owner.
#[test]
fn one_element_through_lets_and_casts() {
    let (mut centred, mut mirrored, mut odd) = (vec![0; 600], vec![0; 600], vec![777; 1200]);
    three_spellings(300, &mut centred, &mut mirrored, &mut odd);
    assert!(centred.into_iter().eq(-300..300));
    assert!(mirrored.into_iter().eq((-300..300).rev()));
    assert!(odd.into_iter().eq((-300..300).flat_map(|i| [777, i])));
}

const HALO: usize = 2;

#[offload]
fn stamp_interior(nx: usize, ny: usize, padded: &mut [usize], transposed: &mut [usize]) {
    let pitch = nx + 2 * HALO;
    #[target(collapse(2))]
    for j in 0..ny {
        let row = pitch * (HALO + j);
        for i in 0..nx {
            padded[HALO + i + row] = 100 * j + i;
            transposed[j + ny * i] = 100 * j + i;
        }
    }
}

// The fault: the inner variable is taken to have stride one, or a halo is lost.
#[test]
fn one_element_of_a_padded_and_a_transposed_grid() {
    let (nx, ny) = (37, 11);
    let (mut padded, mut transposed) = (vec![9999; 41 * 15], vec![0; nx * ny]);
    stamp_interior(nx, ny, &mut padded, &mut transposed);
    for (at, &got) in padded.iter().enumerate() {
        let (j, i) = (at / 41, at % 41);
        let inside = (2..13).contains(&j) && (2..39).contains(&i);
        assert_eq!(got, if inside { 100 * (j - 2) + i - 2 } else { 9999 }, "({i}, {j})");
    }
    assert!(transposed.into_iter().eq((0..nx * ny).map(|at| 100 * (at % ny) + at / ny)));
}

#[offload]
fn write_rows(w: usize, picks: &[usize], marked: &mut [u8], flipped: &mut [usize], triples: &mut [usize]) {
    #[target(map(tofrom: flipped))]
    for i in 0..picks.len() {
        marked[picks[i] + w * i] = 1;
        let start = w * i;
        flipped[start..start + w].reverse();
        triples[2 + i * 3] = 2 * i;
        triples[3 * i] = i;
    }
}

// The fault: a data-dependent column, a range or interleaved fields are refused, or a gap is overwritten.
#[test]
fn rows_by_column_by_range_and_interleaved() {
    let (h, w) = (200, 7);
    let picks: Vec<usize> = (0..h).map(|i| i * i % w).collect();
    let (mut marked, mut triples) = (vec![0; h * w], vec![555; 3 * h]);
    let mut flipped: Vec<usize> = (0..h * w).collect();
    write_rows(w, &picks, &mut marked, &mut flipped, &mut triples);
    assert!(marked.into_iter().eq((0..h * w).map(|at| u8::from(at % w == picks[at / w]))));
    assert!(flipped.into_iter().eq((0..h).flat_map(|i| (i * w..(i + 1) * w).rev())));
    assert!(triples.into_iter().eq((0..h).flat_map(|i| [i, 555, 2 * i])));
}

#[offload]
fn accumulate_planes(nx: usize, ny: usize, planes: usize, field: &mut [usize]) {
    let cells = nx * ny;
    #[target(collapse(2))]
    for j in 0..ny {
        for i in 0..nx {
            let cell = i + nx * j;
            for q in 1..planes {
                field[cell + cells * q] += field[cell + cells * (q - 1)];
            }
        }
    }
}

// The fault: under `collapse`, a lane is taken for one element, or an iteration cannot read its own.
#[test]
fn lanes_through_the_planes_of_a_grid() {
    let (nx, ny, planes) = (19, 13, 5);
    let mut field: Vec<usize> = (0..planes).flat_map(|_| 0..nx * ny).collect();
    accumulate_planes(nx, ny, planes, &mut field);
    assert!(field.into_iter().eq((1..=planes).flat_map(|q| (0..nx * ny).map(move |cell| q * cell))));
}

#[offload]
fn interpolate_odd(y: &mut [i64]) {
    #[target]
    for i in 0..y.len() / 2 {
        y[2 * i + 1] = (y[2 * i] + y[2 * i + 2]) / 2;
    }
}

#[offload]
fn fold_upper_half(y: &mut [i64]) {
    let n = y.len();
    #[target]
    for i in 0..n / 2 {
        y[i] = y[n - 1 - i];
    }
}

// The fault: reading what nobody owns panics, or finds junk because the upload was skipped.
#[test]
fn reads_of_elements_that_nobody_owns() {
    let mut y: Vec<i64> = (0..1001).map(|at| if at % 2 == 0 { 3 * at } else { -1 }).collect();
    interpolate_odd(&mut y);
    assert!(y.iter().copied().eq((0..1001).map(|at| 3 * at)));
    fold_upper_half(&mut y);
    assert!(y.into_iter().eq((0..1001).map(|at| 3 * at.max(1000 - at))));
}

struct Plate {
    nx: usize,
    ny: usize,
    u: Buffer<i64>,
    w: Buffer<i64>,
}

#[offload]
impl Plate {
    fn idx(&self, i: usize, j: usize) -> usize {
        j * self.nx + i
    }

    fn laplacian(&self, i: usize, j: usize) -> i64 {
        let u = |i, j| self.u[self.idx(i, j)];
        u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j)
    }

    fn apply(&mut self) {
        #[target(collapse(2))]
        for j in 1..self.ny - 1 {
            for i in 1..self.nx - 1 {
                let c = self.idx(i, j);
                self.w[c] = self.laplacian(i, j);
            }
        }
    }
}

// The fault: `self` cannot be used whole beside a write to its `Buffer` field, or a swap of fields goes unseen.
#[test]
fn self_whole_while_writing_a_buffer_field() {
    let (nx, ny) = (30, 20);
    let u = (0..ny as i64).flat_map(|j| (0..nx as i64).map(move |i| i * i * i + 2 * j * j)).collect();
    let mut plate = Plate { nx, ny, u, w: Buffer::filled(-1, nx * ny) };
    plate.apply();
    for (at, &got) in plate.w.iter().enumerate() {
        let (i, j) = (at % nx, at / nx);
        let inside = (1..nx - 1).contains(&i) && (1..ny - 1).contains(&j);
        assert_eq!(got, if inside { 6 * i as i64 + 4 } else { -1 }, "({i}, {j})");
    }
    std::mem::swap(&mut plate.u, &mut plate.w);
    plate.apply();
    assert_eq!((plate.w[plate.idx(5, 5)], plate.w[plate.idx(5, 1)]), (0, -35));
}

#[offload]
fn scatter(to: &[usize], checked: &mut [usize], unchecked: &mut [usize]) {
    #[target(shared(checked), unsafe(shared(unchecked)))]
    for i in 0..to.len() {
        checked[to[i]] = i;
        unchecked[to[i]] = 2 * i;
    }
}

// The fault: a permutation is taken for a conflict, or the last launch's claims are not cleared.
#[test]
fn shared_permutation() {
    let (mut checked, mut unchecked) = (vec![0; 1000], vec![0; 1000]);
    for (step, inverse) in [(7, 143), (3, 667)] {
        let to: Vec<usize> = (0..1000).map(|i| i * step % 1000).collect();
        scatter(&to, &mut checked, &mut unchecked);
        assert_eq!(checked, (0..1000).map(|at| at * inverse % 1000).collect::<Vec<_>>());
        assert_eq!(unchecked, checked.iter().map(|i| 2 * i).collect::<Vec<_>>());
    }
}

#[offload]
fn running_sums_by_segment(starts: &[usize], values: &mut [usize]) {
    #[target(shared(values))]
    for s in 0..starts.len() - 1 {
        for at in starts[s] + 1..starts[s + 1] {
            values[at] += values[at - 1];
        }
    }
}

// The fault: an iteration conflicts with itself when it reads what it wrote.
#[test]
fn shared_segments_of_uneven_length() {
    let starts: Vec<usize> = (0..=60).map(|s| (s * s - s) / 2).collect();
    let mut values = vec![1; starts[60]];
    running_sums_by_segment(&starts, &mut values);
    assert!(values.into_iter().eq((0..60).flat_map(|length| 1..=length)));
}
