//! This crate's name makes its array pass for that of another version of ndarray.

struct ArrayBase {
    ptr: *const u32,
    dim: usize,
    strides: usize,
}

unsafe impl Sync for ArrayBase {}

impl ArrayBase {
    fn get(&self, i: usize) -> u32 {
        unsafe { *self.ptr.add(i % self.dim * self.strides) }
    }
}

#[offload::offload]
fn main() {
    let (old, mut y) = (ArrayBase { ptr: &1, dim: 1, strides: 1 }, [0]);
    #[target]
    for i in 0..1 {
        y[i] = old.get(i);
    }
}
