//! Calls cuBLAS on `Buffer`s between two regions, with no copy to or from the host.
//!
//! The library is loaded at run time, so this builds anywhere. It skips its work where there is no GPU or no cuBLAS.

use libloading::Library;
use offload::{Buffer, offload};
use std::ffi::{c_int, c_void};

type Status = c_int;
type Handle = *mut c_void;
type Stream = *mut c_void;

/// `cublasDgemm_v2`: the handle, two transposition flags, three sizes, alpha, A, B, beta and C, each with its pitch.
#[rustfmt::skip]
type Dgemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    &f64, *const f64, c_int, *const f64, c_int, &f64, *mut f64, c_int,
) -> Status;

struct Cublas {
    create: unsafe extern "C" fn(&mut Handle) -> Status,
    set_stream: unsafe extern "C" fn(Handle, Stream) -> Status,
    dgemm: Dgemm,
    destroy: unsafe extern "C" fn(Handle) -> Status,
    /// Keeps the functions above loaded.
    _library: Library,
}

impl Cublas {
    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: loading cuBLAS has no precondition, and the fields' types are those of its header.
        unsafe {
            let library = Library::new("libcublas.so.13")
                .or_else(|_| Library::new("libcublas.so.12"))
                .or_else(|_| Library::new("libcublas.so"))?;
            Ok(Self {
                create: *library.get("cublasCreate_v2")?,
                set_stream: *library.get("cublasSetStream_v2")?,
                dgemm: *library.get("cublasDgemm_v2")?,
                destroy: *library.get("cublasDestroy_v2")?,
                _library: library,
            })
        }
    }

    /// The square of the `n` × `n` matrix `a`.
    fn square(&self, n: usize, a: &mut Buffer<f64>) -> Buffer<f64> {
        assert_eq!(a.len(), n * n);
        let mut square = Buffer::filled(0.0, n * n);
        let n = c_int::try_from(n).expect("cuBLAS counts in 32 bits");
        let check = |call: &str, status: Status| assert_eq!(status, 0, "{call} failed");
        // SAFETY: both matrices have n × n elements, and cuBLAS touches them only on the lent stream.
        let lent = unsafe {
            a.lend_to_gpu(None, |a, _| {
                square.lend_to_gpu(None, |square, stream| {
                    let mut handle = std::ptr::null_mut();
                    check("cublasCreate", (self.create)(&mut handle));
                    check("cublasSetStream", (self.set_stream)(handle, stream));
                    check("cublasDgemm", (self.dgemm)(handle, 0, 0, n, n, n, &1.0, a, n, a, n, &0.0, square, n));
                    check("cublasDestroy", (self.destroy)(handle));
                })
            })
        };
        lent.flatten().expect("regions run on a GPU");
        square
    }
}

/// The matrix of `i + 2 j`. Its square has small whole numbers, so every order of summing gives the same bits.
#[offload]
fn matrix(n: usize) -> Buffer<f64> {
    let mut a = Buffer::filled(0.0, n * n);
    #[target(collapse(2), nowait)]
    for i in 0..n {
        for j in 0..n {
            a[i * n + j] = (i + 2 * j) as f64;
        }
    }
    a
}

/// Counts the elements of `square` that differ from the sum over `k` of `(i + 2 k)(k + 2 j)`.
#[offload]
fn count_wrong(n: usize, square: &Buffer<f64>) -> usize {
    let (sum, sum_of_squares) = (n * (n - 1) / 2, n * (n - 1) * (2 * n - 1) / 6);
    let mut wrong = 0;
    #[target(collapse(2), reduction(+: wrong))]
    for i in 0..n {
        for j in 0..n {
            let want = 2 * n * i * j + (i + 4 * j) * sum + 2 * sum_of_squares;
            wrong += usize::from(square[i * n + j] != want as f64);
        }
    }
    wrong
}

fn main() {
    const N: usize = 512;
    if offload::gpu_count() == 0 {
        return println!("SKIPPED: cuBLAS needs a GPU, and regions run on the CPU here.");
    }
    let cublas = match Cublas::load() {
        Ok(cublas) => cublas,
        Err(error) => return println!("SKIPPED: cuBLAS could not be loaded; is it on LD_LIBRARY_PATH? {error:?}"),
    };
    let square = cublas.square(N, &mut matrix(N));
    assert_eq!(count_wrong(N, &square), 0);
    println!("On the GPU, a region made a {N} × {N} matrix, cuBLAS squared it, and a region found the square right.");
}

#[test]
fn cublas_sees_and_is_seen_by_regions() {
    main();
}

#[test]
fn the_check_accepts_only_the_square() {
    const N: usize = 9;
    let a = matrix(N);
    let element = |at: usize| (0..N).map(|k| a[at / N * N + k] * a[k * N + at % N]).sum();
    assert_eq!(count_wrong(N, &(0..N * N).map(element).collect()), 0);
    assert_eq!(count_wrong(N, &a), N * N);
}
