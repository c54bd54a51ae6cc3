//! The functions through which a test steers its machines.

use crate::interface::{Control, Counts, Failure, MachineId, Observer, Spec};
use crate::machine::registry::{self, Shared};
use std::ffi::{CStr, c_char};

impl MachineId {
    fn shared(self) -> &'static Shared {
        registry::find(self.0).expect("`create` gave the id")
    }
}

/// The table, for a test that calls this crate's entry points directly.
#[unsafe(export_name = "OFFLOAD_SIMULATOR_CONTROL")]
pub static CONTROL: Control = Control {
    create,
    select,
    fail_jit,
    fail_after,
    cancel_failure,
    advance,
    take_counts,
    pending_kernels,
    read,
    finish,
};

unsafe extern "C" fn create(spec: Spec, observer: Observer) -> MachineId {
    MachineId(registry::create(spec, Some(observer)).number)
}

extern "C" fn select(id: MachineId) -> MachineId {
    let previous = registry::select((id != MachineId::DEFAULT).then(|| id.shared()));
    previous.map_or(MachineId::DEFAULT, |shared| MachineId(shared.number))
}

unsafe extern "C" fn fail_jit(id: MachineId, log: *const c_char) {
    // SAFETY: the log ends in NUL.
    let log = unsafe { CStr::from_ptr(log) };
    id.shared().call(|machine| machine.jit_log = Some(log.into()));
}

extern "C" fn fail_after(id: MachineId, calls: u64, failure: Failure) {
    id.shared().call(|machine| machine.planned_failure = Some((calls, failure)));
}

extern "C" fn cancel_failure(id: MachineId) -> bool {
    id.shared().call(|machine| machine.planned_failure.take().is_some())
}

extern "C" fn advance(id: MachineId) {
    id.shared().call(|machine| machine.advance_any());
}

extern "C" fn take_counts(id: MachineId) -> Counts {
    id.shared().call(|machine| std::mem::take(&mut machine.counts))
}

extern "C" fn pending_kernels(id: MachineId) -> usize {
    id.shared().call(|machine| machine.streams.pending_kernels())
}

unsafe extern "C" fn read(id: MachineId, address: u64, buffer: *mut u8, bytes: usize) -> bool {
    // SAFETY: the buffer holds so many bytes.
    id.shared().memory.read(address, unsafe { std::slice::from_raw_parts_mut(buffer, bytes) }).is_ok()
}

extern "C" fn finish(id: MachineId) -> usize {
    id.shared().call(|machine| machine.finish())
}
