//! Some of `tests/regions` and `tests/conformance`. Those of `hoisted_checks` fail if loops are not speculated.

#[path = "../regions/any_rust.rs"]
mod any_rust;
#[path = "../conformance/atomics.rs"]
mod atomics;
#[path = "../regions/captures.rs"]
mod captures;
#[path = "../conformance/codegen.rs"]
mod codegen;
#[path = "../regions/hoisted_checks.rs"]
mod hoisted_checks;
#[path = "../conformance/math.rs"]
mod math;
#[path = "../regions/math_accuracy.rs"]
mod math_accuracy;
#[path = "../regions/memory_spaces.rs"]
mod memory_spaces;
#[path = "../regions/panic_messages.rs"]
mod panic_messages;
#[path = "../support/panic_of.rs"]
mod panic_of;
#[path = "../regions/printing.rs"]
mod printing;
#[allow(dead_code)]
#[path = "../../simulator/src/random.rs"]
mod random;
#[path = "../conformance/reductions.rs"]
mod reductions;
#[path = "../regions/workarounds/mod.rs"]
mod workarounds;

use panic_of::panic_of;

#[test]
fn kernels_run_on_a_gpu() {
    assert!(offload::gpu_count() > 0, "run this with scripts/check-toolchains.sh");
}
