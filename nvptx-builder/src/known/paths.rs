//! The Rust paths by which the builder knows functions, variables and types. The panicking ones are in `panics`.
//!
//! A *symbol* is a mangled name, and a *path* a demangled one. Under the v0 mangling a path has generic arguments.

use crate::llvm::{defining_crate, demangle, nesting};

pub const VEC: &str = "alloc::vec::Vec";
pub const STRING: &str = "alloc::string::String";
pub const BOX: &str = "alloc::boxed::Box";
pub const ARC: &str = "alloc::sync::Arc";
pub const ARC_INNER: &str = "alloc::sync::ArcInner";
pub const UNSAFE_CELL: &str = "core::cell::UnsafeCell";
pub const ATOMICS: &str = "core::sync::atomic::Atomic";
pub const NON_ZERO: &str = "core::num::nonzero::NonZero";
pub const RANGE: &str = "core::ops::range::Range";

pub const POINTER_FREE: &str = "offload_kernels::contract::binding::PointerFree";
pub const HOMEWARD: &str = "offload_kernels::contract::ordered::Homeward";
pub const EXIT: &str = "offload_kernels::contract::ordered::Exit";
pub const BUFFER_HEADER: &str = "offload_kernels::contract::binding::BufferHeader";
pub const OWNED_POINTER: &str = "offload_kernels::contract::binding::OwnedPointer";
pub const ATOMIC_POINTER: &str = "offload_kernels::contract::binding::AtomicPointer";
pub const REDUCE: &str = "offload_kernels::sink::reduce::single::Reduce";
pub const BINS: &str = "offload_kernels::sink::reduce::bins::Bins";
pub const SCAN: &str = "offload_kernels::ordered::scans::Scan";
pub const FOLD_IN_ORDER: &str = "offload_kernels::ordered::outputs::FoldInOrder";
pub const SHARED_ATOMICS: &str = "offload_kernels::sink::atomics::Atomics";
pub const TAGS: &str = "offload_kernels::sink::owned::shared::Tags";
pub const AXES: &str = "offload_kernels::contract::strided::Axes";
pub const DENSE: &str = "offload_kernels::array::layout::Dense";
pub const GRID: &str = "offload_runtime::grid::Grid";
pub const SHARED_ELEMENTS: &str = "offload_kernels::contract::strided::SharedElements";

pub const NDARRAY_BASE: &str = "ndarray::ArrayBase";
pub const NDARRAY_REF: &str = "ndarray::ArrayRef";
pub const NDARRAY_RAW_REF: &str = "ndarray::RawRef";
pub const NDARRAY_LAYOUT_REF: &str = "ndarray::LayoutRef";
pub const NDARRAY_OWNED: &str = "ndarray::data_repr::OwnedRepr";
pub const NDARRAY_VIEW: &str = "ndarray::ViewRepr";
pub const NDARRAY_RAW_VIEW: &str = "ndarray::RawViewRepr";
pub const NDARRAY_DYNAMIC: &str = "ndarray::dimension::dynindeximpl::IxDynImpl";
pub const NALGEBRA_VIEW: &str = "nalgebra::base::matrix_view::ViewStorage";
pub const NALGEBRA_VIEW_MUT: &str = "nalgebra::base::matrix_view::ViewStorageMut";
pub const NALGEBRA_CONST: &str = "nalgebra::base::dimension::Const";
pub const NALGEBRA_DYN: &str = "nalgebra::base::dimension::Dyn";

/// What `print!` calls.
pub const PRINT: &str = "std::io::stdio::_print";
/// What `eprint!` calls.
pub const EPRINT: &str = "std::io::stdio::_eprint";

const ENTRY: &str = "offload_kernels::entry::entry";
const ORDERED_ENTRY: &str = "offload_kernels::entry::ordered::entry";
const REPEATED: &str = "offload_kernels::entry::ordered::run::repeated";
const INTRINSICS: &str = "offload_kernels::intrinsics::";
const TEAM_WALK: &str = "offload_kernels::entry::teams::iterate";
const PROBE: &str = "offload_kernels::entry::teams::probe";
const SHARE: &str = "offload_kernels::inner::share::run";
/// They only call a closure that the expansion has made of a part of the body.
const CALLERS_OF_PARTS: [&str; 2] =
    ["offload_runtime::region::staged::read_only", "offload_runtime::region::staged::apply"];
const WRITTEN_TYPES: &str = "offload_kernels::inner::holds_no_pointers";
/// What the host calls in place of an inner loop, and what names the entry of that loop's own kernel.
const STARTS: [&str; 5] = [
    "offload_runtime::region::start",
    "offload_runtime::region::sort::start",
    "offload_runtime::region::ordered::start",
    "offload_runtime::region::block::start",
    "offload_runtime::region::compilation::keep",
];

/// What each way to make a `Buffer` calls, and what each way to give up its memory does.
const BUFFER_ENDS: [&str; 2] =
    ["offload_runtime::process::Runtime::has_gpu", "offload_runtime::buffer::release_elements"];

const KERNELS_CRATE: &str = "offload_kernels";
const HOST_CRATES: [&str; 2] = ["offload", "offload_runtime"];

/// For a method, the crate of its type; or that of its trait, if the type is primitive or generic.
pub fn crate_of(path: &str) -> &str {
    let before = path.split_once("::").map_or(path, |(before, _)| before);
    before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(before)
}

/// Whether a path is in one of this project's crates.
pub fn is_ours(path: &str) -> bool {
    crate_of(path) == KERNELS_CRATE || HOST_CRATES.contains(&crate_of(path))
}

/// Whether a path is in the standard library.
pub fn is_standard(path: &str) -> bool {
    ["core", "alloc", "std", "std_detect", "__rustc"].contains(&crate_of(path))
}

/// Whether the fields of the type with this path mean nothing to the user: it is the standard library's, or a part of
/// its `HashMap`.
pub fn is_library_type(path: &str) -> bool {
    !path.starts_with('(') && (is_standard(path) || crate_of(path) == "hashbrown")
}

/// Whether a source file, as debug info names it, is the standard library's.
pub fn is_standard_file(file: &str) -> bool {
    ["/rustc/", "/rust/deps/", "library/"].iter().any(|start| file.starts_with(start)) || file.contains("/rustlib/src/")
}

/// Whether a symbol of which no other crate has a copy is of no use to a GPU. All that the facade and the runtime have
/// for kernels is generic or inline, and so is copied.
pub fn is_host_only(symbol: &str) -> bool {
    HOST_CRATES.contains(&crate_of(defining_crate(symbol).unwrap_or(&demangle(symbol))))
}

/// Whether a symbol is an instantiation of a function that runs a region on the device.
pub fn is_entry(symbol: &str) -> bool {
    // Demangling every symbol of a crate would take long. Both manglings spell the path as `15offload_kernels5entry`.
    let likely = symbol.get(..64).unwrap_or(symbol).split('5').any(|part| part == KERNELS_CRATE);
    likely && [ENTRY, ORDERED_ENTRY].iter().any(|entry| is_instance_of(&demangle(symbol), entry))
}

/// Whether a path is that of a function by which the host starts a region.
pub fn starts_region(path: &str) -> bool {
    STARTS.iter().any(|start| is_instance_of(path, start))
}

/// Whether a path is that of a function which only the making or the dropping of a `Buffer` calls.
pub fn makes_or_drops_buffer(path: &str) -> bool {
    BUFFER_ENDS.contains(&plain(path).as_str())
}

/// Whether a symbol is an instance of the function that gives each iteration a team.
pub fn is_team_walk(symbol: &str) -> bool {
    symbol.contains("5teams7iterate") && is_instance_of(&demangle(symbol), TEAM_WALK)
}

/// Whether a symbol is an instance of the function through which a scan evaluates what an iteration adds.
pub fn is_repeated(symbol: &str) -> bool {
    symbol.contains("3run8repeated") && is_instance_of(&demangle(symbol), REPEATED)
}

/// Whether a symbol is the intrinsic that each inner loop calls.
pub fn marks_inner_loop(symbol: &str) -> bool {
    symbol.contains("4team5reach") && intrinsic_name(&demangle(symbol)) == Some("team::reach")
}

/// Whether a path is that of the function that finds the length of an iteration's first inner loop.
pub fn is_team_probe(path: &str) -> bool {
    is_instance_of(path, PROBE)
}

/// Whether a path is that of the function that runs one thread's iterations of an inner loop.
pub fn is_share_of_loop(path: &str) -> bool {
    is_instance_of(path, SHARE)
}

/// Whether a path is that of a function through which a body calls a part of itself.
pub fn calls_part_of_body(path: &str) -> bool {
    is_share_of_loop(path) || CALLERS_OF_PARTS.iter().any(|caller| is_instance_of(path, caller))
}

/// Whether a symbol is an instance of the function whose parameter has the type of all that an inner loop writes.
pub fn checks_written_types(symbol: &str) -> bool {
    // Demangling every symbol would take long.
    symbol.contains("17holds_no_pointers") && is_instance_of(&demangle(symbol), WRITTEN_TYPES)
}

/// Whether `path` is `function`, with or without generic arguments.
pub fn is_instance_of(path: &str, function: &str) -> bool {
    path.strip_prefix(function).is_some_and(|rest| rest.is_empty() || (rest.starts_with("::<") && rest.ends_with('>')))
}

/// The name of the function of `offload_kernels::intrinsics` that has this path.
pub fn intrinsic_name(path: &str) -> Option<&str> {
    path.strip_prefix(INTRINSICS)
}

/// Whether a symbol is a closure that is neither this project's nor the standard library's.
pub fn is_users_closure(symbol: &str) -> bool {
    // Demangling every symbol would take long. These are how the paths of ours and of `core` start in one mangling.
    if ["_ZN15offload_kernels", "_ZN4core"].iter().any(|start| symbol.starts_with(start)) {
        return false;
    }
    let path = demangle(symbol);
    let (last, origin) = (path.rsplit("::").next().unwrap_or_default(), defining_crate(symbol).unwrap_or(&path));
    last.starts_with('{') && last.contains("closure") && !is_ours(origin) && !is_standard(origin)
}

/// What follows the prefix that the paths of the global allocator's entry points have.
pub fn allocator_name(path: &str) -> Option<&str> {
    path.strip_prefix("__rustc::").unwrap_or(path).strip_prefix("__rust_")
}

/// Whether a symbol is an instance of the function by which `Vec::push` makes room.
pub fn grows_vector(symbol: &str) -> bool {
    // Demangling every symbol would take long.
    symbol.contains("8grow_one") && plain(&demangle(symbol)) == "alloc::raw_vec::RawVec::grow_one"
}

/// Whether a type, by its path in debug info, is the memory of a `Vec` that uses the global allocator.
pub fn is_global_raw_vec(path: &str) -> bool {
    path.starts_with("alloc::raw_vec::RawVec<") && path.ends_with(" alloc::alloc::Global>")
}

/// Whether a path is that of the variable which `is_x86_feature_detected!` and its kin read.
pub fn is_feature_cache(path: &str) -> bool {
    is_standard(path) && path.ends_with("detect::cache::CACHE")
}

/// The path of the printing function that has this symbol: [`PRINT`] or [`EPRINT`].
pub fn printer(symbol: &str) -> Option<&'static str> {
    // Demangling every symbol would take long.
    let path = symbol.contains("5stdio").then(|| demangle(symbol))?;
    [PRINT, EPRINT].into_iter().find(|known| *known == path)
}

/// Whether a symbol is a part of the standard library's formatting of floats.
pub fn formats_floats(symbol: &str) -> bool {
    ["7flt2dec", "6bignum", "3fmt5float"].iter().any(|module| symbol.contains(module))
}

/// Whether a symbol is one of the functions with which `format_args!` builds its `fmt::Arguments`.
pub fn builds_format_arguments(symbol: &str) -> bool {
    // Demangling every symbol would take long.
    symbol.contains("3fmt") && lies_in(&demangle(symbol), &["core::fmt::rt::", "core::fmt::Arguments"])
}

/// Whether a path is in a library whose results rest on every rounding, and would be garbage under `fast_math`.
pub fn needs_exact_rounding(path: &str) -> bool {
    lies_in(path, &["libm::", "compiler_builtins::", "core::num::", "core::fmt::"])
}

/// The name of the function of the `libm` crate that has this path, unless it is a generic helper.
pub fn libm_function(path: &str) -> Option<&str> {
    path.strip_prefix("libm::math::").filter(|rest| !rest.starts_with("generic"))?.rsplit("::").next()
}

/// What a reference or a `Box` points to, from its type's name. After a `Box`'s target come its other arguments.
pub fn pointee(type_name: &str) -> Option<&str> {
    let boxed = || type_name.strip_prefix(BOX)?.strip_prefix('<');
    type_name.strip_prefix("&mut ").or_else(|| type_name.strip_prefix('&')).or_else(boxed)
}

/// A path as a message shows it, which is the same in both manglings: without generic arguments, and with an inherent
/// method as `Type::method`.
pub fn plain(path: &str) -> String {
    // The depth of the generic arguments that are being left out.
    let (mut kept, mut skipped) = (String::new(), None);
    for (at, c, depth) in nesting(path) {
        skipped = skipped.filter(|&skipped| depth >= skipped);
        let follows_name = kept.ends_with(|last: char| last.is_alphanumeric() || last == '_' || last == ':');
        if skipped.is_none() && c == '<' && follows_name && !path[at..].starts_with("<impl ") {
            kept.truncate(kept.trim_end_matches(':').len());
            skipped = Some(depth);
        }
        kept.extend(skipped.is_none().then_some(c));
    }
    let inherent =
        kept.strip_prefix('<').filter(|rest| !rest.contains(" as ")).and_then(|rest| rest.rsplit_once(">::"));
    let path = inherent.map_or(kept.clone(), |(ty, method)| format!("{ty}::{method}"));
    let mut pieces = path.split("{closure#");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |path, piece| path + "{{closure}" + piece.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// A method counts as lying where its type does.
fn lies_in(path: &str, modules: &[&str]) -> bool {
    modules.iter().any(|module| path.trim_start_matches('<').starts_with(module))
}

#[cfg(test)]
mod tests;
