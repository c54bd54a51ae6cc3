//! Random host accesses, regions, swaps and drops on `Buffer`s, checked against plain `Vec`s.

use crate::random::Random;
use offload::{Buffer, gpu_count, offload};
use std::ops::Range;

#[offload]
fn start_mix(device: usize, on_gpu: bool, x: &Buffer<u64>, y: &mut Buffer<u64>) {
    #[target(device(device), if(on_gpu), nowait)]
    for i in 0..y.len() {
        y[i] = mix(x[x.len() - 1 - i], y[i]);
    }
}

#[offload]
fn start_overwrite(device: usize, span: Range<usize>, x: &Buffer<u64>, y: &mut Buffer<u64>) {
    #[target(device(device), nowait)]
    for i in span {
        y[i] = !x[i];
    }
}

#[offload]
fn overwrite(device: usize, span: Range<usize>, x: &[u64], y: &mut Buffer<u64>) {
    #[target(device(device))]
    for i in span {
        y[i] = !x[i];
    }
}

#[offload]
fn checksum(device: usize, x: &Buffer<u64>) -> u64 {
    let mut sum = 0;
    #[target(device(device), reduction(^: sum))]
    for i in 0..x.len() {
        sum ^= mix(x[i], i as u64);
    }
    sum
}

fn mix(a: u64, b: u64) -> u64 {
    (a ^ b.rotate_left(7)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn run(seed: u64, steps: usize) {
    let mut random = Random(seed);
    let len = [0, 1, 7, 300][random.below(4)] + random.below(2) * random.below(100);
    let mut pairs: Vec<_> = (0..4).map(|k| (Buffer::filled(k, len), vec![k; len])).collect();
    for step in 0..steps {
        let (first, offset) = (random.below(4), 1 + random.below(3));
        let [(x, x_model), (y, y_model)] = pairs.get_disjoint_mut([first, (first + offset) % 4]).unwrap();
        let (device, value) = (random.below(gpu_count().max(1)), random.below(usize::MAX) as u64);
        let start = random.below(len + 1);
        let span = if random.below(3) == 0 { 0..len } else { start..start + random.below(len - start + 1) };
        let values: Vec<_> = (0..len as u64).map(|i| mix(value, i)).collect();
        match random.below(20) {
            0..5 => {
                start_mix(device, random.below(8) > 0, x, y);
                (0..len).for_each(|i| y_model[i] = mix(x_model[len - 1 - i], y_model[i]));
            }
            5 => {
                start_overwrite(device, span.clone(), x, y);
                span.for_each(|i| y_model[i] = !x_model[i]);
            }
            6 => {
                overwrite(device, span.clone(), &values, y);
                span.for_each(|i| y_model[i] = !values[i]);
            }
            7 | 8 => {
                let expected = (0..len).fold(0, |sum, i| sum ^ mix(x_model[i], i as u64));
                assert_eq!(checksum(device, x), expected, "seed {seed}, step {step}");
            }
            9 => assert_eq!(x[..], x_model[..], "seed {seed}, step {step}"),
            10 => assert_eq!(x.read(span.clone()), x_model[span], "seed {seed}, step {step}"),
            11 => {
                // Enough writes to outgrow whatever stands in for a filled array.
                for at in span.clone().take(1 + 20 * random.below(2)) {
                    x.write(at, &values[at..span.end]);
                }
                x_model[span.clone()].copy_from_slice(&values[span]);
            }
            12 => x[span.clone()].iter_mut().chain(&mut x_model[span]).for_each(|element| *element ^= value),
            13 => {
                x.fill(value);
                x_model.fill(value);
            }
            14 => {
                x.copy_from_slice(&values);
                *x_model = values;
            }
            15 => {
                std::mem::swap(x, y);
                std::mem::swap(x_model, y_model);
            }
            16 => {
                y.clone_from(x);
                y_model.clone_from(x_model);
            }
            17 => (*x, *x_model) = (Buffer::filled(value, len), vec![value; len]),
            18 => (*y, *y_model) = (x.clone(), x_model.clone()),
            _ => {
                let old = std::mem::replace(x, values.clone().into());
                assert_eq!(old.into_vec(), std::mem::replace(x_model, values), "seed {seed}, step {step}");
            }
        }
    }
    for (buffer, model) in pairs {
        assert_eq!(buffer.into_vec(), model, "seed {seed}");
    }
}
