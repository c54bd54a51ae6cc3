//! Another CUDA library's array, made with the driver alone.

use offload::Buffer;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

// SAFETY: the driver's initialisers have no precondition.
static DRIVER: LazyLock<libloading::Library> =
    LazyLock::new(|| unsafe { libloading::Library::new("libcuda.so.1") }.unwrap());

pub type Handle = *mut c_void;

/// Calls the driver, which must succeed.
macro_rules! cu {
    ($name:ident($($argument:expr => $ty:ty),*)) => {{
        let call = DRIVER.get::<unsafe extern "C" fn($($ty),*) -> u32>(stringify!($name)).unwrap();
        assert_eq!(call($($argument),*), 0, stringify!($name));
    }};
}

pub fn current_context() -> Handle {
    let mut context = null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { cu!(cuCtxGetCurrent(&mut context => *mut Handle)) };
    context
}

/// Makes a GPU's primary context current, or none.
pub fn make_current(gpu: Option<i32>) {
    let mut context = null_mut();
    assert!(offload::gpu_count() > 0, "this starts the driver");
    // SAFETY: the pointer is to a local.
    unsafe {
        if let Some(gpu) = gpu {
            cu!(cuDevicePrimaryCtxRetain(&mut context => *mut Handle, gpu => i32));
        }
        cu!(cuCtxSetCurrent(context => Handle));
    }
}

pub struct Foreign {
    gpu: i32,
    context: Handle,
    len: usize,
    pub start: *mut u32,
    pub stream: Handle,
}

impl Foreign {
    /// It holds `0..len`.
    pub fn new(gpu: i32, len: usize) -> Self {
        let (mut start, mut stream, values) = (null_mut(), null_mut(), Vec::from_iter(0..len as u32));
        make_current(Some(gpu));
        // SAFETY: the pointers are to locals, and the values outlive the copy.
        unsafe {
            cu!(cuMemAlloc_v2(&mut start => *mut *mut u32, 4 * len => usize));
            cu!(cuStreamCreate(&mut stream => *mut Handle, 1 => u32));
            cu!(cuMemcpyHtoDAsync_v2(start => *mut u32, values.as_ptr() => *const u32, 4 * len => usize, stream => Handle));
            cu!(cuStreamSynchronize(stream => Handle));
        }
        Self { gpu, context: current_context(), len, start, stream }
    }

    /// Queues the setting of every element on `stream`, which the next borrow then names.
    pub fn start_filling(&mut self, value: u32, stream: Handle) {
        make_current(Some(self.gpu));
        // SAFETY: the allocation has that many words.
        unsafe { cu!(cuMemsetD32Async(self.start => *mut u32, value => u32, self.len => usize, stream => Handle)) };
        self.stream = stream;
    }

    /// Borrows `len` values of `T`, which any bits make, from the element `at` on.
    pub fn borrow<T, R>(&self, at: usize, len: usize, f: impl FnOnce(&mut Buffer<T>) -> R) -> R {
        // SAFETY: nothing else uses the memory, and the borrow checks the length.
        unsafe { Buffer::borrow_from_gpu(self.start.wrapping_add(at).cast(), len, self.stream, f) }
    }

    /// What the memory holds now, whatever other streams have yet to do.
    pub fn values(&self) -> Vec<u32> {
        let (mut values, mut stream) = (vec![0; self.len], null_mut());
        make_current(Some(self.gpu));
        // SAFETY: the pointer is to a local, and the values outlive the copy.
        unsafe {
            cu!(cuStreamCreate(&mut stream => *mut Handle, 1 => u32));
            let (to, bytes) = (values.as_mut_ptr(), 4 * self.len);
            cu!(cuMemcpyDtoHAsync_v2(to => *mut u32, self.start => *mut u32, bytes => usize, stream => Handle));
            cu!(cuStreamSynchronize(stream => Handle));
        }
        values
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        // SAFETY: `new` has allocated it. The status is an error only where a test has made the GPU fail.
        unsafe {
            let free = DRIVER.get::<unsafe extern "C" fn(*mut u32) -> u32>("cuMemFree_v2").unwrap();
            cu!(cuCtxSetCurrent(self.context => Handle));
            free(self.start);
        }
    }
}
