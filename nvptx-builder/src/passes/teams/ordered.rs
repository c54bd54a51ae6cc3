//! Lists the inner loops that no team shares, because they or their region depend on their order.

use super::loops::label;
use crate::describe::region::Region;
use crate::llvm::Module;
use crate::nvptx::{intrinsics, team};
use crate::passes::inline;
use crate::passes::job::InnerLoop;
use offload_kernels::contract::teams::Serial;

const NOTE: &str = "note_ordered_loop";

/// Gives `Kernel::ordered_loops`, and takes away the notes that the code has for this purpose.
pub fn ordered_loops(module: &Module, region: &Region) -> Result<Vec<InnerLoop>, String> {
    let marks = [(NOTE, Serial::Ordered), ("team_reach", Serial::InOrdered)];
    let marks = if region.keeps_threads_apart() { &marks[..] } else { &marks[..1] };
    if marks.iter().all(|(name, _)| intrinsics::calls(module, name).is_empty()) {
        return Ok(Vec::new());
    }
    // A label is a constant only after inlining. That is done in a copy, so that the notes cannot hinder the optimiser.
    let simplified = module.clone();
    intrinsics::resolve(module, NOTE, None);
    team::resolve(&simplified, "is_used", Some(module.context().integer(1).constant(region.is_block().into())));
    inline::smallest_calls(&simplified)?;

    let mut loops = Vec::new();
    for &(name, serial) in marks {
        for call in intrinsics::calls(&simplified, name) {
            loops.push(InnerLoop { label: label(call)?, serial: Some(serial) });
        }
    }
    loops.sort();
    loops.dedup();
    Ok(loops)
}
