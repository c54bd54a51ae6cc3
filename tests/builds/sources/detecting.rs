//! A library whose kernels are compiled before anything is known of the program.
#![forbid(unsafe_code, unused)]

#[offload::target]
pub fn lanes(y: &mut [u32]) {
    for y in y.iter_mut() {
        *y = detector::lanes().into();
    }
}

static STEPS: [fn() -> u32; 2] = [detector::bits, || 0];

#[offload::target]
pub fn bits(y: &mut [u32]) {
    for (i, y) in y.iter_mut().enumerate() {
        *y = STEPS[i]();
    }
}

#[offload::target]
pub fn on_gpu(y: &mut [u32]) {
    for y in y.iter_mut() {
        *y = offload::on_gpu().into();
    }
}
