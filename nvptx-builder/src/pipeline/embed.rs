//! Writes a kernel as the Rust source that embeds it.

use crate::describe::region::Region;
use crate::known::locations::Location;
use crate::link::features::Guard;
use crate::llvm::demangle;
use crate::passes::panics::Site;
use crate::passes::{self, Code, Compiled, InnerLoop};
use std::collections::BTreeSet;

/// An expression of type `Contents`, from those that [`source`] and [`omitted`] give.
pub fn contents(kernels: &[String], omitted: &[String]) -> String {
    format!("Contents {{ kernels: &[{}], omitted: &[{}] }}", kernels.join(",\n"), omitted.join(",\n"))
}

/// An expression of type `Omitted`.
pub fn omitted(region: &Region, reason: &str) -> String {
    format!("Omitted {{ key: {:?}, reason: {reason:?} }}", region.key)
}

/// An expression of type `Kernel`. `captures` is one of type `Captures`, whose types have shown `exceptions`.
pub fn source(
    region: &Region,
    compiled: &Compiled,
    captures: &str,
    exceptions: u32,
    guards: &BTreeSet<Guard>,
) -> String {
    let exceptions = exceptions | compiled.exceptions;
    let Compiled { light, recursive, frame_bytes, heaps, prints, teams, .. } = compiled;
    let site = |Site { location, pieces }: &Site| {
        let own = Location { file: region.source.file.clone(), line: region.source.line, column: 1 };
        let Location { file, line, column } = location.as_ref().unwrap_or(&own);
        format!("PanicSite {{ file: {file:?}, line: {line}, column: {column}, pieces: &[{pieces}] }},")
    };
    let (name, panics) = (region.name(), compiled.panics.iter().map(site).collect::<String>());
    let source = |Code { ptx, tiling, checks, local_array, proof, unit_strides, .. }: &Code| {
        let ptx = ptx.replace(passes::NAME, &name);
        format!(
            "Code {{ ptx: cr###\"{ptx}\"###, tiling: {tiling:?}, checks: Checks::{checks:?}, \
             local_array: {local_array}, proof: &{proof}, unit_strides: &{unit_strides:?} }}"
        )
    };
    let proven = compiled.proven.iter().map(|code| source(code) + ",").collect::<String>();
    let teams = teams.map_or("None".into(), |teams| format!("Some({teams:?})"));
    let inner_loop = |InnerLoop { label, serial }: &InnerLoop| {
        let serial = serial.map_or("None".into(), |serial| format!("Some(Serial::{serial:?})"));
        format!("InnerLoop {{ label: {label:?}, serial: ::core::option::Option::{serial} }},")
    };
    let [inner_loops, ordered_loops] =
        [&compiled.inner_loops, &compiled.ordered_loops].map(|loops| loops.iter().map(inner_loop).collect::<String>());
    let feature_caches = guards.iter().map(feature_cache).collect::<String>();
    let (key, code) = (region.key, source(&compiled.code));
    format!(
        "Kernel {{ key: {key:?}, name: c\"{name}\", code: {code}, proven: &[{proven}], captures: {captures}, \
         panics: &[{panics}], light: {light}, recursive: {recursive}, frame_bytes: {frame_bytes}, prints: {prints}, \
         exceptions: {exceptions}, heaps: {heaps:?}, feature_caches: &[{feature_caches}], \
         teams: ::core::option::Option::{teams}, inner_loops: &[{inner_loops}], ordered_loops: &[{ordered_loops}] }}"
    )
}

/// An expression of type `FeatureCache`, and a comma.
///
/// The declaration is sound because the dependency exports a static of this size, which it only accesses atomically.
/// A reference to it would get a check for null in a dev build, and later crates would take that for another use.
fn feature_cache(Guard { symbol, bytes, expected }: &Guard) -> String {
    let (path, bits, expected) = (demangle(symbol), 8 * bytes, Vec::from_iter(expected));
    format!(
        "FeatureCache {{ path: {path:?}, expected: &{expected:?}, load: || {{ \
         unsafe extern \"Rust\" {{ #[link_name = {symbol:?}] static mut OFFLOAD_CACHE: ::core::primitive::u{bits}; }} \
         unsafe {{ ::core::sync::atomic::AtomicU{bits}::from_ptr(&raw mut OFFLOAD_CACHE) }} \
         .load(::core::sync::atomic::Ordering::Relaxed) as _ }} }},"
    )
}
