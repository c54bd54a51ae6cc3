//! A launch's environment as a recording has it: some memories, and the kernel's first parameter.

use crate::captures::Pointer;
use crate::compare::frozen;
use crate::driver::ALIGN;
use crate::launch::{Launch, Setup};
use crate::recording::{Bytes, Link, Memory, Step};
use offload_kernels::contract::environment::{BlockOffset, Environment, Output, Report, SyncWords};
use std::mem::offset_of;
use std::ptr::null_mut;

const fn memory(allocation: usize) -> Pointer {
    Pointer { allocation, offset: 0 }
}

const PARTIALS: Pointer = memory(1);
const FRAMES: Pointer = memory(2);
const TEAMS: Pointer = memory(3);
const SYNC: Pointer = memory(4);
pub(super) const REPORT: Pointer = memory(5);
pub(super) const RESULTS: Pointer = memory(6);
pub(super) const OUTPUT: Pointer = memory(7);

/// Those seven. The first three have no size until [`arrange`] knows the grid.
pub(super) fn memories(&Launch { request, kernel, .. }: &Launch) -> Vec<Memory> {
    let results = if request.is_block { kernel.captures.inline_bytes } else { request.needs.result_bytes };
    vec![
        Memory::scratch("partial results", 0, ALIGN),
        Memory::scratch("frames and heaps", 0, ALIGN.max(1 << kernel.frame_bytes.max(1).trailing_zeros())),
        Memory::scratch("teams' variables", 0, ALIGN),
        Memory::zeroed("sync words", size_of::<SyncWords>(), ALIGN),
        Memory::zeroed("fault record", size_of::<Report>(), ALIGN),
        Memory::zeroed("results", results, ALIGN),
        Memory::zeroed("printed text", if kernel.prints { size_of::<Output>() } else { 0 }, ALIGN),
    ]
}

/// Sizes the memories for the launch's grid, and gives the steps. `parameters` follow the environment.
pub(crate) fn arrange(launch: &Launch, setup: &Setup, memories: &mut [Memory], parameters: &[Bytes]) -> Vec<Step> {
    let (&Launch { request, kernel, device, .. }, &Setup { geometry, teams, team_bytes, heap_bytes }) = (launch, setup);
    let sizes = [geometry.partial_bytes, heap_bytes + geometry.threads() as usize * kernel.frame_bytes, team_bytes];
    memories.iter_mut().zip(sizes).for_each(|(memory, size)| memory.size = size);
    let links = [
        (offset_of!(Environment, sync), SYNC),
        (offset_of!(Environment, report), REPORT),
        (offset_of!(Environment, partials), PARTIALS),
        (offset_of!(Environment, results), RESULTS),
        (offset_of!(Environment, output), OUTPUT),
        (offset_of!(Environment, frames), FRAMES.offset(heap_bytes)),
        (offset_of!(Environment, teams.memory), TEAMS),
    ];
    let step = |step| {
        let environment = Environment {
            sync: null_mut(),
            report: null_mut(),
            partials: null_mut(),
            results: null_mut(),
            output: null_mut(),
            frames: null_mut(),
            give_ups: null_mut(),
            teams,
            signal: 0,
            offset: BlockOffset::none(&geometry, request.numbering.rank),
            step: step as u16,
            heap_grains: device.settings.heap_grains,
        };
        // SAFETY: it is a local variable.
        let bytes = unsafe { frozen((&raw const environment).cast(), size_of::<Environment>()) };
        let first = Bytes { bytes, links: links.map(|(at, to)| Link { at, to }).into() };
        Step {
            grid: geometry.grid,
            block: geometry.block,
            shared_bytes: geometry.shared_bytes,
            is_cooperative: request.is_block,
            parameters: [&[first], parameters].concat(),
        }
    };
    (0..request.needs.steps.max(1)).map(step).collect()
}
