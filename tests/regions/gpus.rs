//! What a program may ask of its GPUs, and the borrowing of another library's memory.

mod borrows;
mod foreign;

use crate::panic_of;
use offload::{Buffer, Error, ErrorKind, Gpu, Grid, gpu_count, gpus};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::null_mut;

const _: fn(Error) -> Box<dyn std::error::Error + Send + Sync + 'static> = |error| Box::new(error);
const _: fn(Gpu) -> Box<dyn Send + Sync + UnwindSafe + RefUnwindSafe> = |gpu| Box::new(gpu);

#[test]
fn the_gpus_are_listed_or_their_absence_explained() {
    match gpus() {
        Err(error) => assert!(gpu_count() == 0 && error.kind() == ErrorKind::NoGpu && !error.to_string().is_empty()),
        Ok(gpus) => {
            assert_eq!(gpus.len(), gpu_count());
            let gpu = &gpus[0];
            assert!(!gpu.name().is_empty() && gpu.compute_capability() >= (7, 5), "{gpu:?}");
            assert!((1..=gpu.memory()).contains(&gpu.free_memory().unwrap()));
        }
    }
}

#[test]
fn an_upload_that_does_not_fit_is_an_error() {
    let (small, grid) = (Buffer::from(vec![1, 2]), Grid::filled(3, [2, 2]));
    assert!(small.upload().is_ok() && grid.upload().is_ok() && Buffer::<u8>::default().upload().is_ok());
    if let Ok(gpus) = gpus() {
        let huge = Buffer::filled(5u8, 2 * gpus.iter().map(Gpu::memory).max().unwrap());
        assert_eq!(huge.upload().unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(huge.read(..2), [5, 5]);
    }
    offload::release_memory();
    assert_eq!((&small[..], grid[[1, 1]]), (&[1, 2][..], 3));
}

#[test]
fn borrowed_memory_ends_as_the_buffer_does() {
    if gpu_count() == 0 {
        // SAFETY: the borrow is refused.
        let text = panic_of(|| unsafe { Buffer::borrow_from_gpu([0u32].as_mut_ptr(), 1, null_mut(), |_| ()) });
        return assert!(text.contains(&gpus().unwrap_err().to_string()), "{text}");
    }
    borrows::check_cases(0);
    borrows::check_nesting();
    borrows::check_streams();
    borrows::check_atomics();
    borrows::check_panics();

    let foreign = foreign::Foreign::new(0, 4);
    foreign::make_current(None);
    foreign.borrow(0, 4, |x| x[0] = 8u32);
    assert!(foreign::current_context().is_null());
    assert_eq!(foreign.values(), [8, 1, 2, 3]);
}
