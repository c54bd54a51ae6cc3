//! A Python extension that smooths a signal, in a NumPy array or in place on a GPU.

mod cuda_array;

use cuda_array::CudaArray;
use offload::{Buffer, offload};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Replaces each inner sample with a weighted mean of itself and its neighbours, `steps` times.
#[offload]
fn smooth_buffer(signal: &mut Buffer<f32>, steps: usize) {
    let mut next = signal.clone();
    for _ in 0..steps {
        #[target(nowait)]
        for i in 1..signal.len().saturating_sub(1) {
            let mean = 0.25 * signal[i - 1] + 0.5 * signal[i] + 0.25 * signal[i + 1];
            assert!(mean.is_finite(), "the signal is not finite");
            next[i] = mean;
        }
        std::mem::swap(signal, &mut next);
    }
}

/// Smooths a one-dimensional NumPy array of float32 in place. After an error it is unchanged.
#[pyfunction]
#[pyo3(signature = (array, steps = 1))]
fn smooth(array: &Bound<'_, PyAny>, steps: usize) -> PyResult<()> {
    let py = array.py();
    let view = PyBuffer::<f32>::get(array).ok().filter(|view| matches!(view.format().to_bytes(), b"f" | b"=f"));
    let view = view.ok_or_else(|| PyTypeError::new_err("expected an array of float32 in the host's memory"))?;
    if view.dimensions() != 1 {
        return Err(PyValueError::new_err("the array must have one dimension"));
    }
    if view.readonly() {
        return Err(PyValueError::new_err("the array is read-only"));
    }
    // Once the GIL is released, another thread may write the array. So Rust works on a copy, and never holds a slice.
    let mut signal = Buffer::from(view.to_vec(py)?);
    let smoothed = without_gil(py, move || {
        smooth_buffer(&mut signal, steps);
        signal.into_vec()
    })?;
    view.copy_from_slice(py, &smoothed)
}

/// Smooths a one-dimensional, contiguous PyTorch or CuPy array of float32 in place, on its GPU.
///
/// It follows the work on the current stream, and has ended when it returns. No other thread or stream may use the
/// array meanwhile. After a RuntimeError, the array may be partly smoothed.
#[pyfunction]
#[pyo3(signature = (array, steps = 1))]
fn smooth_on_gpu(array: &Bound<'_, PyAny>, steps: usize) -> PyResult<()> {
    let CudaArray { address, len, stream } = CudaArray::to_write(array)?;
    without_gil(array.py(), move || {
        // SAFETY: the interface promises `len` writable floats, which `array` keeps alive, and a live stream with all
        // work on them. As with any operation of those libraries, the caller keeps other threads away.
        unsafe { Buffer::borrow_from_gpu(address as *mut f32, len, stream as _, |signal| smooth_buffer(signal, steps)) }
    })
}

/// The names of the GPUs. Raises a RuntimeError that says why, if there are none.
#[pyfunction]
fn gpus(py: Python<'_>) -> PyResult<Vec<String>> {
    let gpus = py.detach(offload::gpus).map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    Ok(gpus.iter().map(|gpu| gpu.name().into()).collect())
}

/// Gives the GPU memory that this module keeps for reuse back to the driver, so that PyTorch or CuPy can have it.
#[pyfunction]
fn release_memory(py: Python<'_>) {
    py.detach(offload::release_memory);
}

/// Runs `work` while other Python threads run. Its panic becomes a `RuntimeError`, since `except Exception` would not
/// catch PyO3's own `PanicException`.
fn without_gil<R: Send>(py: Python<'_>, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    py.detach(|| catch_unwind(AssertUnwindSafe(work))).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        PyRuntimeError::new_err(text.unwrap_or("a panic with no message").to_owned())
    })
}

#[pymodule]
mod offload_example {
    #[pymodule_export]
    use super::{gpus, release_memory, smooth, smooth_on_gpu};
}
