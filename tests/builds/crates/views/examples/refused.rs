//! Arrays that cannot be copied to a GPU.

use ndarray::{ArcArray1, Array1, ArrayD, Ix1, LayoutRef, RawRef};
use offload::offload;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Raw views are not `Sync`.
struct Sent<T>(T);
unsafe impl<T> Sync for Sent<T> {}

#[offload]
fn main() {
    let (a, mut y) = (Array1::from(vec![1u32]), [0]);
    let (dynamic, counted): (ArrayD<u32>, ArcArray1<u32>) = (a.clone().into_dyn(), a.to_shared());
    let (raw, raw_ref) = (&Sent(a.raw_view()), &Sent::<&RawRef<u32, Ix1>>(a.as_ref()));
    let layout: &Sent<&LayoutRef<u32, Ix1>> = &Sent(a.as_ref());
    let (texts, cells) = (a.map(u32::to_string), a.map(|&x| AtomicU32::new(x)));
    #[target]
    for i in 0..1 {
        y[i] = unsafe { *dynamic.as_ptr() } + counted[i];
    }
    #[target]
    for i in 0..1 {
        let (raw, raw_ref, layout) = (&{ raw }.0, &{ raw_ref }.0, &{ layout }.0);
        y[i] = unsafe { *raw.as_ptr() + *raw_ref.as_ptr() } + layout.len() as u32;
    }
    #[target]
    for i in 0..1 {
        y[i] = texts[i].len() as u32 + cells[i].load(Relaxed);
    }
    // Their shapes need no copy.
    #[target]
    for i in 0..1 {
        y[i] = (counted.len() + texts.len()) as u32;
    }
}
