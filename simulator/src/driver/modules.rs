//! Loading PTX, and launching its kernels.

use super::handle::Kind;
use super::{Handle, Out, in_context, not_modelled, place};
use crate::interface::Spec;
use crate::interpreter::{Kernel, Module};
use crate::machine::{Function, KernelRun, LoadedModule, Machine, Result, Status, misuse, require};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::time::Duration;

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 0;
const ATTRIBUTE_LOCAL_SIZE_BYTES: u32 = 3;
const ATTRIBUTE_NUM_REGS: u32 = 4;

// The limits of compute capability 7.5.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_PARAMETER_BYTES: usize = 4096;
const MAX_SHARED_BYTES_PER_BLOCK: usize = 48 << 10;
const SHARED_BYTES_PER_MULTIPROCESSOR: usize = 64 << 10;
const MAX_BLOCKS_PER_MULTIPROCESSOR: usize = 16;
const MAX_REGISTERS: usize = 255;
const WARP: usize = 32;

/// Loads PTX text. What the interpreter does not know makes the GPU fail for good.
///
/// # Safety
/// Unless they are null, `image` ends in NUL, `options` and `values` have `count` elements, and a log has room for as
/// many bytes as its option says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const c_char,
    count: u32,
    options: *const u32,
    values: *const *mut c_void,
) -> Status {
    in_context("cuModuleLoadDataEx", |machine, gpu| {
        // SAFETY: the options and the image are as this function requires.
        let (module, log, text) = unsafe { (place(module)?, error_log(count, options, values)?, text(image)?) };
        machine.counts.loads += 1;
        std::thread::sleep(Duration::from_millis(machine.spec.compile_milliseconds));
        if let Some(message) = &machine.jit_log {
            if let Some(room) = log.len().checked_sub(1) {
                let length = message.count_bytes().min(room);
                log[..length].copy_from_slice(&message.as_bytes()[..length]);
                log[length] = 0;
            }
            return Err(Status::InvalidPtx.into());
        }
        let code = Module::parse(text).map_err(|stop| {
            machine.stop(gpu, stop.reason.into(), &stop);
            Status::from(stop.reason)
        })?;
        let globals = code.load(&machine.memory, gpu).ok_or(Status::OutOfMemory)?;
        *module = Handle::new(Kind::Module, machine.number, machine.modules.len());
        machine.modules.push(LoadedModule { gpu, code, globals });
        Ok(())
    })
}

/// # Safety
/// As for the options of [`cuModuleLoadDataEx`].
unsafe fn error_log<'a>(count: u32, options: *const u32, values: *const *mut c_void) -> Result<&'a mut [u8]> {
    require(count == 0 || !(options.is_null() || values.is_null()), "the options are null")?;
    let (mut log, mut size) = (std::ptr::null_mut(), 0);
    for index in 0..count as usize {
        // SAFETY: both arrays have `count` elements.
        match unsafe { (*options.add(index), *values.add(index)) } {
            (JIT_ERROR_LOG_BUFFER, value) => log = value.cast::<u8>(),
            (JIT_ERROR_LOG_BUFFER_SIZE_BYTES, value) => size = value.addr(),
            (option, _) => return Err(not_modelled("option", option)),
        }
    }
    require(size == 0 || !log.is_null(), "the log has a size and no buffer")?;
    // SAFETY: the log is not null, and has room for `size` bytes.
    Ok(if size == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(log, size) } })
}

/// # Safety
/// The pointer is null, or its text ends in NUL.
unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a str> {
    require(!pointer.is_null(), "a text is null")?;
    // SAFETY: it is not null, so it ends in NUL.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| misuse(Status::InvalidValue, "a text is not UTF-8"))
}

/// Finds a module's kernel.
///
/// # Safety
/// The name is null, or ends in NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: *const c_char) -> Status {
    in_context("cuModuleGetFunction", |machine, gpu| {
        // SAFETY: the name is null, or ends in NUL.
        let (module, name) = (module.find_on(Kind::Module, machine, gpu)?, unsafe { text(name) }?);
        let kernel = machine.modules[module].code.kernel(name);
        let kernel = kernel.ok_or_else(|| misuse(Status::NotFound, format_args!("there is no kernel `{name}`")))?;
        *place(function)? = Handle::new(Kind::Function, machine.number, machine.functions.len());
        machine.functions.push(Function { module, kernel });
        Ok(())
    })
}

/// Gives a property of a kernel. Nothing here allocates registers, so those and the local bytes are the PTX's.
#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(value: Out<c_int>, attribute: u32, function: Handle) -> Status {
    in_context("cuFuncGetAttribute", |machine, gpu| {
        let kernel = &machine.functions[function.find_on(Kind::Function, machine, gpu)?].kernel;
        *place(value)? = match attribute {
            ATTRIBUTE_MAX_THREADS_PER_BLOCK => max_threads(&machine.spec, kernel) as c_int,
            ATTRIBUTE_LOCAL_SIZE_BYTES => kernel.local_bytes() as c_int,
            ATTRIBUTE_NUM_REGS => kernel.registers().min(MAX_REGISTERS) as c_int,
            _ => return Err(not_modelled("attribute", attribute)),
        };
        Ok(())
    })
}

/// Gives how many blocks of a kernel one multiprocessor holds at once.
#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<c_int>,
    function: Handle,
    threads: c_int,
    shared_bytes: usize,
) -> Status {
    in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor", |machine, gpu| {
        let kernel = &machine.functions[function.find_on(Kind::Function, machine, gpu)?].kernel;
        require(threads > 0, "a block has no threads")?;
        *place(blocks)? = occupancy(&machine.spec, kernel, threads as usize, shared_bytes) as c_int;
        Ok(())
    })
}

fn max_threads(spec: &Spec, kernel: &Kernel) -> usize {
    kernel.max_threads().min(spec.resident_threads) as usize
}

/// It is 0 for a block that cannot be launched.
fn occupancy(spec: &Spec, kernel: &Kernel, threads: usize, dynamic_shared_bytes: usize) -> usize {
    let shared_bytes = dynamic_shared_bytes.saturating_add(kernel.static_shared_bytes());
    if threads > max_threads(spec, kernel) || shared_bytes > MAX_SHARED_BYTES_PER_BLOCK {
        return 0;
    }
    let by_threads = spec.resident_threads as usize / threads.next_multiple_of(WARP);
    by_threads.min(SHARED_BYTES_PER_MULTIPROCESSOR / shared_bytes.max(1)).min(MAX_BLOCKS_PER_MULTIPROCESSOR)
}

/// Puts a kernel on a stream.
///
/// # Safety
/// Unless it is null, `arguments` has a pointer for each of the kernel's parameters, to as many bytes as that has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    arguments: *const *const u8,
    extra: *const c_void,
) -> Status {
    let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
    in_context("cuLaunchKernel", |machine, gpu| {
        require(extra.is_null(), "the simulator does not model `extra`")?;
        // SAFETY: the arguments are as this function requires.
        let run = unsafe { prepare(machine, gpu, function, shape, arguments) }?;
        machine.launch(stream.find_on(Kind::Stream, machine, gpu)?, run);
        Ok(())
    })
}

/// Puts a kernel on a stream, if all its blocks can be on the GPU at once.
///
/// # Safety
/// As for [`cuLaunchKernel`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchCooperativeKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    arguments: *const *const u8,
) -> Status {
    let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
    in_context("cuLaunchCooperativeKernel", |machine, gpu| {
        // SAFETY: the arguments are as this function requires.
        let run = unsafe { prepare(machine, gpu, function, shape, arguments) }?;
        let blocks = shape.grid.map(u128::from).into_iter().product::<u128>();
        require(blocks <= run.resident_blocks as u128, format_args!("{blocks} blocks cannot all be resident"))?;
        machine.launch(stream.find_on(Kind::Stream, machine, gpu)?, run);
        Ok(())
    })
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// # Safety
/// As for [`cuLaunchKernel`].
pub(super) unsafe fn prepare(
    machine: &mut Machine,
    gpu: usize,
    function: Handle,
    Shape { grid, block, shared_bytes }: Shape,
    arguments: *const *const u8,
) -> Result<KernelRun> {
    let (function, shared_bytes) =
        (machine.functions[function.find_on(Kind::Function, machine, gpu)?].clone(), shared_bytes as usize);
    let resident_blocks = resident_blocks(&machine.spec, &function.kernel, grid, block, shared_bytes)?;
    // SAFETY: there is a pointer for each parameter.
    let arguments = unsafe { gather(&function.kernel, arguments) }?;
    Ok(KernelRun { function, grid, block, shared_bytes, resident_blocks, arguments, seed: 0 })
}

/// Checks a launch's shape, and gives how many of its blocks the GPU holds at once.
fn resident_blocks(spec: &Spec, kernel: &Kernel, grid: [u32; 3], block: [u32; 3], shared: usize) -> Result<usize> {
    let fits = |shape: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&shape[axis]));
    require(fits(grid, MAX_GRID), format_args!("a grid of {grid:?} blocks"))?;
    require(fits(block, MAX_BLOCK), format_args!("a block of {block:?} threads"))?;
    let each = occupancy(spec, kernel, block.iter().product::<u32>() as usize, shared);
    let name = kernel.name();
    require(each > 0, format_args!("`{name}` cannot have {block:?} threads and {shared} bytes of shared memory"))?;
    Ok(each * spec.multiprocessors as usize)
}

/// Copies the arguments, since the caller may change them as soon as the call returns.
///
/// # Safety
/// As for [`cuLaunchKernel`].
unsafe fn gather(kernel: &Kernel, arguments: *const *const u8) -> Result<Vec<u8>> {
    let mut bytes = vec![0; kernel.parameter_bytes()];
    require(bytes.len() <= MAX_PARAMETER_BYTES, format_args!("{} bytes of parameters", bytes.len()))?;
    for (index, parameter) in kernel.parameters().iter().enumerate() {
        require(!arguments.is_null(), "the arguments are null")?;
        // SAFETY: there is a pointer for each parameter.
        let argument = unsafe { *arguments.add(index) };
        require(!argument.is_null(), format_args!("argument {index} is null"))?;
        // SAFETY: it points to as many bytes as its parameter has, and `bytes` is new.
        unsafe { bytes[parameter.offset..][..parameter.size].as_mut_ptr().copy_from(argument, parameter.size) };
    }
    Ok(bytes)
}
