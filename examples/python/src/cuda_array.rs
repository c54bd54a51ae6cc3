//! Reads `__cuda_array_interface__`, by which PyTorch, CuPy and others describe an array on a GPU.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// CUDA's legacy default stream.
const DEFAULT_STREAM: usize = 1;

/// Contiguous `f32`s on a GPU. Its pointers are numbers, so that they can go where the GIL is released.
pub struct CudaArray {
    pub address: usize,
    pub len: usize,
    /// The stream that may still have work on them.
    pub stream: usize,
}

impl CudaArray {
    /// Checks an array that is about to be written.
    pub fn to_write(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let interface = array.getattr_opt("__cuda_array_interface__")?;
        let interface = interface.ok_or_else(|| PyTypeError::new_err("expected an array on a CUDA GPU"))?;
        let interface = interface.cast_into::<PyDict>()?;
        let required = |key: &str| interface.as_any().get_item(key);
        let optional = |key: &str| interface.get_item(key).map(|value| value.filter(|value| !value.is_none()));
        let require = |holds: bool, text: &'static str| holds.then_some(()).ok_or_else(|| PyValueError::new_err(text));

        require(required("version")?.extract::<u32>()? <= 3, "the array's interface is newer than version 3")?;
        let element: String = required("typestr")?.extract()?;
        if element != "<f4" {
            return Err(PyTypeError::new_err(format!("expected float32, but the array's type is {element}")));
        }
        let [len] = required("shape")?.extract::<Vec<usize>>()?[..] else {
            return Err(PyValueError::new_err("the array must have one dimension"));
        };
        let strides = optional("strides")?.map(|strides| strides.extract::<Vec<isize>>()).transpose()?;
        require(len <= 1 || strides.is_none_or(|strides| strides == [4]), "the array must be contiguous")?;
        require(optional("mask")?.is_none(), "the array has a mask")?;
        let (address, is_read_only): (usize, bool) = required("data")?.extract()?;
        require(!is_read_only, "the array is read-only")?;

        let stream = match (optional("stream")?, torch_of(array)?) {
            (_, Some(torch)) => prepare_tensor(&torch, array)?,
            (Some(stream), None) => stream.extract()?,
            (None, None) => DEFAULT_STREAM,
        };
        Ok(Self { address, len, stream })
    }
}

/// The module `torch`, if the array is one of its tensors. It is never imported here.
fn torch_of<'py>(array: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let modules = array.py().import("sys")?.getattr("modules")?.cast_into::<PyDict>()?;
    match modules.get_item("torch")? {
        Some(torch) if !torch.is_none() && array.is_instance(&torch.getattr("Tensor")?)? => Ok(Some(torch)),
        _ => Ok(None),
    }
}

/// Gives PyTorch's current stream on the tensor's GPU, which its interface leaves out. It also tells autograd of the
/// write, so that a backward pass that needs the old values fails as it would after `tensor.add_(1)`.
fn prepare_tensor(torch: &Bound<'_, PyAny>, tensor: &Bound<'_, PyAny>) -> PyResult<usize> {
    if !tensor.call_method0("is_inference")?.is_truthy()? {
        torch.getattr("autograd")?.getattr("graph")?.call_method1("increment_version", (tensor,))?;
    }
    let stream = torch.getattr("cuda")?.call_method1("current_stream", (tensor.getattr("device")?,))?;
    stream.getattr("cuda_stream")?.extract()
}
