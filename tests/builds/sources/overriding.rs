//! Has no region of its own, so nothing of offload's sees its stores.

use std::sync::atomic::Ordering::Relaxed;

fn report() {
    let results = [detecting::lanes, detecting::bits, detecting::on_gpu].map(|region| {
        let mut y = [0];
        region(&mut y);
        y[0]
    });
    println!("{results:?}");
}

fn main() {
    report();
    // The host now fills both statics with the features that it has.
    std::hint::black_box((detector::lanes(), detector::bits()));
    report();
    detector::LANES.store(7, Relaxed);
    report();
    detector::LANES.store(0, Relaxed);
    detector::set_bits(18);
    report();
}
