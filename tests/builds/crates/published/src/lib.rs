//! A crate from a registry. All but the first of its regions need bitcode.

use offload::offload;

#[offload::target]
pub fn double(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= 2.0;
    }
}

#[offload::target]
pub fn plain(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = helpers::outlined(x[i]);
    }
}

#[offload::target]
pub fn generic<T: Copy + Send + Sync + From<f32> + Into<f32>>(x: &mut [T]) {
    for i in 0..x.len() {
        x[i] = helpers::outlined(x[i].into()).into();
    }
}

#[offload]
pub fn sort<T: Copy + Send + Sync + Into<f32>>(x: &mut [T]) {
    #[target]
    x.sort_by_key(|&x| -helpers::outlined(x.into()) as i32);
}
