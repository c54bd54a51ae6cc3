//! The GPU that kernels are compiled for, and how IR spells the things that only it has.

use crate::llvm::{self, Context, Function, Module, Target, TypeKind, Value};
use offload_kernels::contract::geometry::Geometry;

/// The driver compiles PTX for any later GPU, and this version loads on drivers from r445.
const TARGET: Target =
    Target { back_end: "NVPTX", triple: c"nvptx64-nvidia-cuda", processor: c"sm_75", features: c"+ptx70" };

/// The first version in which an initial value can hold single bytes of an address. It needs a driver from r455.
const WITH_ADDRESS_BYTES: Target = Target { features: c"+ptx71", ..TARGET };

/// The calling convention of a function that the host launches.
pub const KERNEL_CONVENTION: &str = "ptx_kernel";
/// An instruction that orders this thread's accesses as the host sees them.
pub const FENCE_SYSTEM: &str = r#"call void asm sideeffect "fence.acq_rel.sys;", "~{memory}"()"#;
/// An instruction that ends this thread, at any depth of calls.
pub const EXIT_THREAD: &str = r#"call void asm sideeffect "exit;", ""()"#;

/// Finds LLVM in this process, and its back end for the GPU.
pub fn initialise() -> Result<(), String> {
    llvm::initialise(&TARGET)
}

/// A context whose modules are compiled for the GPU. [`initialise`] must have succeeded.
pub fn context() -> Context {
    Context::new(&TARGET)
}

/// Generates PTX, of the oldest version that can express `module`.
pub fn generate(module: Module) -> Result<String, String> {
    const WORD: u64 = size_of::<u64>() as u64;
    let mut target = &TARGET;
    for variable in module.variables() {
        let offsets = variable.initializer().map_or(Vec::new(), Value::address_offsets);
        if offsets.is_empty() {
            continue;
        }
        // A variable that holds addresses is declared as an array of words, or failing that, as one of bytes.
        if offsets.into_iter().chain([variable.value_type().size()]).any(|offset| offset % WORD != 0) {
            target = &WITH_ADDRESS_BYTES;
        } else if (1..WORD as u32).contains(&variable.alignment()) {
            variable.set_alignment(WORD as u32);
        }
    }
    module.into_assembly(target)
}

/// Tells the back end how large a block may be, and that the kernel may hold barriers.
pub fn mark_kernel(kernel: Function) {
    kernel.add_string_attribute("nvvm.maxntid", &Geometry::BLOCK_THREADS.to_string());
    kernel.add_attribute("convergent");
}

/// Raises the limit of [`mark_kernel`] to so many threads.
pub fn allow_block(kernel: Function, threads: u32) {
    kernel.add_string_attribute("nvvm.maxntid", &threads.to_string());
}

/// Has the assembler plan for the registers that a multiprocessor has for each thread of one such block.
pub fn fill_multiprocessor(kernel: Function, threads: u32) {
    allow_block(kernel, threads);
    kernel.add_string_attribute("nvvm.minctasm", "1");
}

/// Has the assembler plan for so many registers in each thread, by asking for the blocks that then fit a multiprocessor.
pub fn limit_registers(kernel: Function, registers: u64) {
    const IN_MULTIPROCESSOR: u64 = 1 << 16;
    let blocks = IN_MULTIPROCESSOR / (registers * u64::from(Geometry::BLOCK_THREADS));
    kernel.add_string_attribute("nvvm.minctasm", &blocks.to_string());
}

/// The intrinsic that approximates `1 / sqrt(x)` for this type, if there is one.
pub fn reciprocal_root(ty: TypeKind) -> Option<&'static str> {
    match ty {
        TypeKind::F32 => Some("llvm.nvvm.rsqrt.approx.f"),
        TypeKind::F64 => Some("llvm.nvvm.rsqrt.approx.d"),
        _ => None,
    }
}

/// Takes from a function the attributes that only the host's processor understands.
pub fn retarget(function: Function) {
    for key in ["target-cpu", "target-features", "tune-cpu", "probe-stack", "frame-pointer"] {
        function.remove_string_attribute(key);
    }
    function.remove_attribute("uwtable");
    function.remove_attribute("nonlazybind");
    function.add_attribute("nounwind");
}
