//! Removes each row's background from an image, with inner loops that a team of threads shares.
//!
//! The background is the row's median. The team counts the row into a local histogram, which lies in shared memory,
//! and then subtracts. `OFFLOAD_INFO=summary` shows the teams' sizes.

use offload::{Buffer, offload};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

/// Subtracts each row's median from it, and gives the sum of what is left in each row.
#[offload]
fn remove_background(image: &mut Buffer<u8>, width: usize) -> Buffer<u32> {
    let mut signals = Buffer::filled(0, image.len() / width);
    #[target]
    for (row, signal) in image.chunks_exact_mut(width).zip(signals.iter_mut()) {
        // The team has one such array.
        let mut counts = [const { AtomicU32::new(0) }; 256];
        #[target(atomic(counts))]
        for &pixel in row.iter() {
            counts[usize::from(pixel)].fetch_add(1, Relaxed);
        }

        // Code between inner loops is sequential, and sees all that they have done.
        let (mut median, mut seen) = (0, 0);
        for (level, count) in (0..=u8::MAX).zip(&mut counts) {
            seen += *count.get_mut() as usize;
            if seen > width / 2 {
                median = level;
                break;
            }
        }

        let mut sum = 0;
        #[target(reduction(+: sum))]
        for pixel in row.iter_mut() {
            *pixel = pixel.saturating_sub(median);
            sum += u32::from(*pixel);
        }
        *signal = sum;
    }
    signals
}

/// Noise on a background that differs from row to row, and a bright stripe.
fn pixel(row: usize, column: usize) -> u8 {
    let noise = (row * 31 + column * column * 17) % 23;
    let stripe = if (row + column) % 100 < 5 { 120 } else { 0 };
    (row * 7 % 100 + noise + stripe) as u8
}

fn clean(height: usize, width: usize) {
    let original: Vec<u8> = (0..height * width).map(|at| pixel(at / width, at % width)).collect();
    let mut image = Buffer::from(original.clone());
    let start = Instant::now();
    let signals = remove_background(&mut image, width);
    println!("{height} rows of {width} pixels in {:.2?}: the first has a signal of {}.", start.elapsed(), signals[0]);

    for ((before, after), &signal) in original.chunks(width).zip(image.chunks(width)).zip(signals.iter()) {
        let median = *before.to_vec().select_nth_unstable(width / 2).1;
        assert!(before.iter().zip(after).all(|(before, &after)| after == before.saturating_sub(median)));
        assert_eq!(signal, after.iter().copied().map(u32::from).sum());
    }
}

fn main() {
    println!("Running on the {}.", if offload::gpu_count() > 0 { "GPU" } else { "CPU" });
    clean(1024, 4096);
}

#[test]
fn each_row_loses_its_median() {
    clean(12, 700);
}
