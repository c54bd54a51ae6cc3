#![forbid(unsafe_code)]

#[offload::offload]
pub fn scatter(y: &mut [f64], order: &[usize]) {
    #[target(shared(y))] for &k in order { y[k] = 0.0; }
    #[target(unsafe(shared(y)))] for &k in order { y[k] = 0.0; }
}
