//! The driver's entry points, called directly: what they refuse, and when their work happens.

mod graphs;
mod refusals;
mod streams;

use offload_simulator::control::CONTROL;
use offload_simulator::driver::*;
use offload_simulator::interface::{LaunchView, MachineId, Observer, Spec};
use offload_simulator::machine::Status;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::sync::Mutex;

/// Its kernel `store` sets the word at its first argument to its second.
const PTX: &CStr = c"
.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to, .param .u32 value)
.maxntid 128
{
    .reg .b32 %r<2>;
    .reg .b64 %rd<2>;
    ld.param.u64 %rd1, [to];
    ld.param.u32 %r1, [value];
    st.global.u32 [%rd1], %r1;
    ret;
}";

/// A machine that this thread has selected, and what it has reported.
struct Machine {
    id: MachineId,
    problems: &'static Mutex<Vec<String>>,
}

impl Machine {
    fn uninitialised(spec: Spec) -> Self {
        extern "C" fn ignore(_: *const c_void, _: &LaunchView) {}
        extern "C" fn ran(_: *const c_void, _: &LaunchView) -> u64 {
            0
        }
        unsafe extern "C" fn problem(data: *const c_void, text: *const c_char) {
            // SAFETY: the data is the list below, and the text ends in NUL.
            let (problems, text) = unsafe { (&*data.cast::<Mutex<Vec<String>>>(), CStr::from_ptr(text)) };
            problems.lock().unwrap().push(text.to_string_lossy().into());
        }
        let problems: &Mutex<_> = Box::leak(Box::default());
        let data = std::ptr::from_ref(problems).cast();
        // SAFETY: the list is `Sync`, and lives for good.
        let id = unsafe { (CONTROL.create)(spec, Observer { data, launched: ignore, starting: ignore, ran, problem }) };
        (CONTROL.select)(id);
        ok(cuCtxSetCurrent(Handle::NULL));
        Self { id, problems }
    }

    /// With GPU 0 current.
    fn new(spec: Spec) -> Self {
        let machine = Self::uninitialised(spec);
        ok(cuInit(0));
        use_gpu(0);
        machine
    }

    /// With two GPUs, whose streams run only when the host waits.
    fn lazy() -> Self {
        Self::new(Spec { gpus: 2, lazy: true, ..Spec::default() })
    }

    /// A call has given the `expected` error, and one report that mentions `part`.
    #[track_caller]
    fn assert_refused(&self, status: Status, expected: Status, part: &str) {
        let problems = std::mem::take(&mut *self.problems.lock().unwrap());
        assert_eq!(status, expected, "{problems:?}");
        assert!(problems.len() == 1 && problems[0].contains(part), "{problems:?}");
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let problems = self.problems.lock().unwrap();
        assert!(problems.is_empty() || std::thread::panicking(), "{problems:?}");
    }
}

#[track_caller]
fn ok(status: Status) {
    assert_eq!(status, Status::Success);
}

/// What a call leaves in its result.
#[track_caller]
fn get<T: Default>(call: impl FnOnce(Out<T>) -> Status) -> T {
    let mut result = T::default();
    ok(call(Some(&mut result)));
    result
}

fn use_gpu(number: i32) {
    ok(cuCtxSetCurrent(get(|context| cuDevicePrimaryCtxRetain(context, number))));
}

fn new_stream() -> Handle {
    get(|stream| cuStreamCreate(stream, 1))
}

fn allocate(bytes: usize) -> u64 {
    get(|address| cuMemAlloc_v2(address, bytes))
}

/// Waits for the stream, and gives a word of device memory.
fn download(from: u64, stream: Handle) -> u32 {
    let mut word = 0u32;
    // SAFETY: the word outlives the wait.
    ok(unsafe { cuMemcpyDtoHAsync_v2((&raw mut word).cast(), from, 4, stream) });
    ok(cuStreamSynchronize(stream));
    word
}

fn load(module: Out<Handle>, ptx: &CStr) -> Status {
    // SAFETY: the text ends in NUL, and there are no options.
    unsafe { cuModuleLoadDataEx(module, ptx.as_ptr(), 0, null(), null()) }
}

fn store_kernel() -> Handle {
    // SAFETY: the name ends in NUL.
    get(|function| unsafe { cuModuleGetFunction(function, get(|module| load(module, PTX)), c"store".as_ptr()) })
}

/// Launches `store` with a grid, a block and an amount of shared memory.
fn launch(store: Handle, shape: ([u32; 3], [u32; 3], u32), stream: Handle, to: u64, value: u32) -> Status {
    let ([gx, gy, gz], [bx, by, bz], shared) = shape;
    let arguments = [(&raw const to).cast(), (&raw const value).cast()];
    // SAFETY: those are the kernel's parameters.
    unsafe { cuLaunchKernel(store, gx, gy, gz, bx, by, bz, shared, stream, arguments.as_ptr(), null()) }
}

const ONE_THREAD: ([u32; 3], [u32; 3], u32) = ([1; 3], [1; 3], 0);
