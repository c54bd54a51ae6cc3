//! A first loop on the GPU, or on all CPU cores where there is none.

use offload::offload;

#[offload]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    #[target(map(to: x), map(tofrom: y))]
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

/// Asks a region where it runs.
#[offload]
fn device() -> &'static str {
    let mut on_gpu = false;
    #[target(reduction(|: on_gpu))]
    for _ in 0..1 {
        on_gpu |= offload::on_gpu();
    }
    if on_gpu { "GPU" } else { "CPU" }
}

fn main() {
    let x: Vec<f32> = (0..1_000_000).map(|i| i as f32).collect();
    let mut y = vec![1.0; x.len()];

    saxpy(2.0, &x, &mut y);

    assert!(x.iter().zip(&y).all(|(x, y)| *y == 1.0 + 2.0 * x), "the result is wrong");
    println!("saxpy ran on the {}, and all {} results are right.", device(), y.len());
}

#[test]
fn the_result_is_right() {
    main();
}
