//! A library whose kernel needs the code of a dependency, and not only its metadata.

#[offload::target]
pub fn through_dependency(y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = dependency::outlined(y[i]);
    }
}
