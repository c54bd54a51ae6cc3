//! The device library, `offload_kernels::library`: its bitcode, and the C functions that it stands for.

use super::target;
use crate::known::{linkage, paths};
use crate::llvm::Module;
use offload_kernels::library::{HARDWARE, SOURCES};
use std::collections::HashSet;
use std::sync::LazyLock;

/// The build script has compiled it.
pub const BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.bc"));

/// The names that the library exports, without their prefix.
static EXPORTS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let (_, source) = SOURCES.iter().find(|(file, _)| *file == "exports.rs").expect("the library has exports");
    source.split(" offload_").skip(1).filter_map(|rest| Some(rest.split_once('(')?.0)).collect()
});

/// C functions that are exact, and the intrinsics that NVPTX has instructions for.
const EXACT: [(&str, &str); 9] = [
    ("sqrt", "sqrt"),
    ("fma", "fma"),
    ("fabs", "fabs"),
    ("floor", "floor"),
    ("ceil", "ceil"),
    ("trunc", "trunc"),
    ("round", "round"),
    ("rint", "roundeven"),
    ("copysign", "copysign"),
];

/// The LLVM intrinsic that stands for the C function with this name.
pub fn exact_intrinsic(name: &str) -> Option<&'static str> {
    EXACT.iter().find(|(c_name, _)| name == *c_name || name.strip_suffix('f') == Some(c_name)).map(|pair| pair.1)
}

/// Whether the library defines `offload_<name>`.
pub fn exports(name: &str) -> bool {
    EXPORTS.contains(name)
}

/// Whether the library stands for the C function with this name, and may round otherwise than the host's.
pub fn is_inexact(name: &str) -> bool {
    const AS_THE_HOSTS: [&str; 6] = ["fmod", "fdim", "ldexp", "powi", "memcmp", "bcmp"];
    exports(name) && !AS_THE_HOSTS.contains(&name.strip_suffix('f').unwrap_or(name))
}

/// Whether the library or an instruction stands for the C function with this name.
pub fn is_supplied(name: &str) -> bool {
    EXPORTS.contains(name) || exact_intrinsic(name).is_some()
}

/// The name of the function of the `libm` crate with this path, if the library or an instruction stands for it.
pub fn libm_name(path: &str) -> Option<&str> {
    paths::libm_function(path).filter(|name| is_supplied(name) || EXPORTS.contains(&*format!("fast_{name}")))
}

/// Whether this function's own code is never used. `libm` writes some in the host's assembly.
pub fn replaces(path: &str) -> bool {
    libm_name(path).is_some_and(|name| exact_intrinsic(name).is_some())
}

/// Defines those functions of the library that `module` declares.
pub fn link(module: &Module) -> Result<(), String> {
    for source in [module.context().parse_lazily(BITCODE)?, module.context().parse(HARDWARE)?] {
        source.functions().into_iter().filter(|function| !function.is_intrinsic()).for_each(target::retarget);
        linkage::offer(&source);
        module.link(source)?;
    }
    Ok(())
}
