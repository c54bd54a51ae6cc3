//! Each wrong use gives the driver's error, and a report.

use crate::*;
use offload_simulator::machine::Status::*;

#[test]
fn a_call_needs_a_started_driver_and_a_current_context() {
    let machine = Machine::uninitialised(Spec::default());
    machine.assert_refused(cuDeviceGetCount(Some(&mut 0)), NotInitialized, "cuInit");
    ok(cuInit(0));
    machine.assert_refused(cuDeviceGet(Some(&mut 0), 1), InvalidDevice, "no GPU 1");
    machine.assert_refused(cuDeviceGet(None, 0), InvalidValue, "null");
    use_gpu(0);
    let stream = new_stream();
    machine.assert_refused(cuCtxSetCurrent(stream), InvalidContext, "no Context");
    let id = machine.id;
    let elsewhere = std::thread::spawn(move || {
        (CONTROL.select)(id);
        cuStreamQuery(stream)
    });
    machine.assert_refused(elsewhere.join().unwrap(), InvalidContext, "cuStreamQuery");
}

#[test]
fn a_handle_must_have_the_right_kind_machine_and_gpu() {
    let foreign = (Machine::lazy(), new_stream()).1;
    let machine = Machine::lazy();
    let (stream, event, store) = (new_stream(), get(|event| cuEventCreate(event, 2)), store_kernel());
    machine.assert_refused(cuStreamQuery(event), InvalidHandle, "no Stream");
    machine.assert_refused(cuStreamQuery(foreign), InvalidHandle, "no Stream");
    machine.assert_refused(cuStreamQuery(Handle::NULL), InvalidHandle, "default stream");
    ok(cuEventRecord(event, stream));
    machine.assert_refused(cuEventElapsedTime(Some(&mut 0.0), event, event), InvalidHandle, "not timed");
    use_gpu(1);
    machine.assert_refused(cuStreamQuery(stream), InvalidHandle, "Stream of GPU 0 is used on GPU 1");
    machine.assert_refused(cuEventRecord(event, new_stream()), InvalidHandle, "Event of GPU 0");
    machine.assert_refused(launch(store, ONE_THREAD, new_stream(), 0, 0), InvalidHandle, "Function of GPU 0");
    ok(cuStreamWaitEvent(new_stream(), event, 0));
}

#[test]
fn what_is_not_modelled_has_no_default() {
    let machine = Machine::lazy();
    let unknown = |status| machine.assert_refused(status, InvalidValue, "does not model");
    let (handle, option) = (&mut Handle::default(), [7]);
    unknown(cuInit(1));
    unknown(cuDeviceGetAttribute(Some(&mut 0), 13, 0));
    unknown(cuFuncGetAttribute(Some(&mut 0), 5, store_kernel()));
    unknown(cuMemHostAlloc(Some(&mut 0), 8, 4));
    unknown(cuStreamCreate(Some(handle), 2));
    unknown(cuEventCreate(Some(handle), 4));
    // SAFETY: there is one option, and one value.
    unknown(unsafe { cuModuleLoadDataEx(Some(handle), PTX.as_ptr(), 1, option.as_ptr(), &std::ptr::null_mut()) });
    machine.assert_refused(cuCtxSetLimit(2, 1 << 20), UnsupportedLimit, "does not model");
}

#[test]
fn a_range_must_lie_in_one_allocation_of_the_right_owner() {
    let machine = Machine::lazy();
    let invalid = |status, part| machine.assert_refused(status, InvalidValue, part);
    let (stream, device, pinned) = (new_stream(), allocate(64), get(|address| cuMemHostAlloc(address, 16, 3)));
    // SAFETY: each of these copies is refused.
    let upload = |from: u64, bytes| unsafe { cuMemcpyHtoDAsync_v2(device, from as *const _, bytes, stream) };
    invalid(cuMemAlloc_v2(Some(&mut 0), 0), "0 bytes");
    invalid(cuMemsetD32Async(device, 0, 17, stream), "outside the 64 bytes");
    invalid(cuMemsetD32Async(device + 2, 0, 1, stream), "multiple of 4");
    invalid(cuMemsetD8Async(pinned, 0, 1, stream), "not in the memory of GPU 0");
    invalid(upload(pinned, 17), "outside the 16 bytes");
    invalid(upload(device + 32, 8), "in a GPU's memory");
    invalid(cuMemcpyDtoDAsync_v2(device + 4, device, 8, stream), "overlap");
    invalid(cuMemFree_v2(pinned), "unknown block");
    use_gpu(1);
    invalid(cuMemsetD8Async(device, 0, 1, new_stream()), "not in the memory of GPU 1");
    use_gpu(0);
    ok(cuMemFree_v2(device));
    invalid(cuMemFree_v2(device), "unknown block");
    assert_eq!((CONTROL.finish)(machine.id), 16);
}

#[test]
fn a_box_must_keep_to_its_pitches_and_its_allocations() {
    let machine = Machine::new(Spec { max_pitch: 64, ..Spec::default() });
    assert_eq!((size_of::<Memcpy3D>(), get(|pitch| cuDeviceGetAttribute(pitch, 11, 0))), (200, 64));
    // Two planes of three rows of four bytes, which end with both allocations.
    let (stream, device, pinned) = (new_stream(), allocate(52), get(|address| cuMemHostAlloc(address, 24, 3)));
    let upload = Memcpy3D {
        from: Memcpy3DEnd { memory_type: 1, host: pinned as *const _, pitch: 4, height: 3, ..Default::default() },
        to: Memcpy3DEnd { memory_type: 2, device, pitch: 8, height: 4, ..Default::default() },
        extent: [4, 3, 2],
    };
    let changed = |change: fn(&mut Memcpy3D)| {
        let mut copy = upload;
        change(&mut copy);
        // SAFETY: the pinned memory is never freed.
        unsafe { cuMemcpy3DAsync_v2(Some(&copy), stream) }
    };
    ok(changed(|_| ()));
    ok(changed(|copy| (copy.to.height, copy.extent[2]) = (0, 1)));
    let invalid = |change, part| machine.assert_refused(changed(change), InvalidValue, part);
    invalid(|copy| copy.extent[1] = 0, "0 bytes");
    invalid(|copy| copy.from.pitch = 3, "less than the width");
    invalid(|copy| copy.to.pitch = 65, "above the maximum");
    invalid(|copy| copy.to.height = 2, "the height 2 is less");
    invalid(|copy| copy.to.height = 0, "the height 0 is less");
    invalid(|copy| copy.to.device += 1, "outside the 52 bytes");
    invalid(|copy| copy.from.height = 4, "outside the 24 bytes");
    invalid(|copy| copy.from.level_of_detail = 1, "level of detail");
    invalid(|copy| copy.to.reserved = copy.from.host, "reserved");
    invalid(|copy| copy.to.offset[1] = 1, "does not model");
    invalid(|copy| copy.to.memory_type = 3, "does not model");
    invalid(|copy| copy.from = copy.to, "does not model");
}

#[test]
fn a_launch_must_fit_the_gpu_and_its_kernel() {
    let machine = Machine::lazy();
    let (store, stream) = (store_kernel(), new_stream());
    assert_eq!(get(|threads| cuFuncGetAttribute(threads, 0, store)), 128);
    let blocks = |threads, shared| get(|n| cuOccupancyMaxActiveBlocksPerMultiprocessor(n, store, threads, shared));
    assert_eq!([blocks(128, 0), blocks(33, 0), blocks(32, 20 << 10), blocks(129, 0)], [2, 4, 3, 0]);
    for (shape, part) in [
        (([0, 1, 1], [1; 3], 0), "a grid of"),
        (([1, 65_536, 1], [1; 3], 0), "a grid of"),
        (([1; 3], [1, 1, 65], 0), "a block of"),
        (([1; 3], [43, 3, 1], 0), "[43, 3, 1] threads"),
        (([1; 3], [1; 3], (48 << 10) + 1), "49153 bytes"),
    ] {
        machine.assert_refused(launch(store, shape, stream, 0, 0), InvalidValue, part);
    }
    assert_eq!((CONTROL.pending_kernels)(machine.id), 0);
}

#[test]
fn a_kernels_local_bytes_and_registers_are_those_of_its_ptx() {
    let _machine = Machine::lazy();
    let figures = |kernel| [3, 4].map(|attribute| get(|value| cuFuncGetAttribute(value, attribute, kernel)));
    assert_eq!(figures(store_kernel()), [0, 2]);
    let more = ".local .align 4 .b8 array[40]; .reg .b32 %x; add.u32 %x, %r1, 7; st.local.u32 [array], %x; ret;";
    let ptx = std::ffi::CString::new(PTX.to_str().unwrap().replace("ret;", more)).unwrap();
    let module = get(|module| load(module, &ptx));
    // SAFETY: the name ends in NUL.
    assert_eq!(figures(get(|kernel| unsafe { cuModuleGetFunction(kernel, module, c"store".as_ptr()) })), [40, 3]);
}

#[test]
fn an_unknown_instruction_fails_the_gpu_for_good() {
    let machine = Machine::lazy();
    let ptx = std::ffi::CString::new(PTX.to_str().unwrap().replace("ret;", "frobnicate.b32 %r1;")).unwrap();
    machine.assert_refused(load(Some(&mut Handle::default()), &ptx), IllegalInstruction, "frobnicate");
    assert_eq!(cuMemAlloc_v2(Some(&mut 0), 4), IllegalInstruction);
    use_gpu(1);
    allocate(4);
}
