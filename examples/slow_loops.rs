//! Five loops that are right but slow, each for another reason. `OFFLOAD_INFO=summary` names the reasons.

use offload::{Buffer, offload};

/// The data chooses the index into `counts`, so that array cannot be in registers.
#[offload]
fn most_equal_digits(x: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target]
    for i in 0..y.len() {
        let mut counts = [0; 16];
        for place in 0..8 {
            counts[(x[i] >> (4 * place)) as usize % 16] += 1;
        }
        y[i] = counts.into_iter().fold(0, u32::max);
    }
}

/// Nothing shows that `places` holds no index twice, so each access is checked for a conflict.
#[offload]
fn scatter(places: &Buffer<u32>, y: &mut Buffer<u32>) {
    #[target(shared(y))]
    for i in 0..places.len() {
        y[places[i] as usize] = i as u32;
    }
}

/// Only the condition keeps the index from going below 0, which a test before the loop cannot see.
#[offload]
fn pad(x: &Buffer<u32>, zeros: usize, y: &mut Buffer<u32>) {
    #[target]
    for i in 0..y.len() {
        y[i] = if i >= zeros { x[i - zeros] } else { 0 };
    }
}

/// The long loop is the inner one, so only a few threads have work.
#[offload]
fn row_maxima(x: &Buffer<u32>, maxima: &mut Buffer<u32>) {
    let width = x.len() / maxima.len();
    #[target]
    for row in 0..maxima.len() {
        maxima[row] = x[row * width..][..width].iter().copied().fold(0, u32::max);
    }
}

/// The slice travels to the GPU and back, for one addition to each element.
#[offload]
fn increment(x: &mut [u32]) {
    #[target]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

fn run(n: u32) {
    let mut host: Vec<u32> = (0..n).rev().collect();
    let (x, short) = (Buffer::from(host.clone()), Buffer::filled(7, host.len() / 4));
    let (mut y, mut maxima) = (Buffer::filled(0, host.len()), Buffer::filled(0, 4));
    for _ in 0..4 {
        most_equal_digits(&x, &mut y);
        assert_eq!(y.read(y.len() - 2..), [7, 8]);
        scatter(&x, &mut y);
        assert_eq!(y.read(..2), [n - 1, n - 2]);
        let zeros = y.len() - short.len();
        pad(&short, zeros, &mut y);
        assert_eq!(y.read(zeros - 1..zeros + 1), [0, 7]);
        row_maxima(&x, &mut maxima);
        increment(&mut host);
    }
    assert_eq!((maxima[0], host[0]), (n - 1, n + 3));
}

fn main() {
    run(1 << 22);
    println!("The results are right. With a GPU, OFFLOAD_INFO=summary says why the loops are slow.");
}

#[test]
fn the_results_are_right() {
    run(1 << 12);
}
