//! Each path against the item that it names, where a test can name that item.

use super::*;
use offload_kernels::contract::{binding, strided};
use std::any::{type_name, type_name_of_val};

/// The symbol of a function with this path, in the legacy mangling.
fn symbol(path: &str) -> String {
    let segments: String = path.split("::").map(|segment| format!("{}{segment}", segment.len())).collect();
    format!("_ZN{segments}17h0123456789abcdefE")
}

#[test]
fn types_have_these_paths() {
    for (path, name) in [
        (VEC, type_name::<Vec<u8>>()),
        (STRING, type_name::<String>()),
        (BOX, type_name::<Box<u8>>()),
        (ARC, type_name::<std::sync::Arc<u8>>()),
        (UNSAFE_CELL, type_name::<std::cell::UnsafeCell<u8>>()),
        (NON_ZERO, type_name::<std::num::NonZero<u8>>()),
        (RANGE, type_name::<std::ops::Range<u8>>()),
        (POINTER_FREE, type_name::<binding::PointerFree<u8>>()),
        (BUFFER_HEADER, type_name::<binding::BufferHeader<u8>>()),
        (OWNED_POINTER, type_name::<binding::OwnedPointer<u8>>()),
        (ATOMIC_POINTER, type_name::<binding::AtomicPointer<u8>>()),
        (AXES, type_name::<strided::Axes<2>>()),
        (DENSE, type_name::<offload_kernels::array::layout::Dense<u8, (), 2>>()),
        (SHARED_ELEMENTS, type_name::<strided::SharedElements<u8, 2>>()),
    ] {
        assert_eq!(name.split('<').next(), Some(path));
    }
    assert!(type_name::<std::sync::atomic::AtomicU32>().starts_with(ATOMICS));
    // These are generic over much of a region, so their files stand in for them.
    for path in [REDUCE, BINS, SCAN, FOLD_IN_ORDER, SHARED_ATOMICS, TAGS] {
        let (module, name) = path.strip_prefix("offload_kernels::").unwrap().rsplit_once("::").unwrap();
        let file = format!("{}/../kernels/src/{}.rs", env!("CARGO_MANIFEST_DIR"), module.replace("::", "/"));
        assert!(std::fs::read_to_string(file).unwrap().contains(&format!("pub struct {name}<")), "{path}");
    }
    // The builder does not depend on the runtime.
    let grid = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../offload-runtime/src/grid/mod.rs"));
    assert!(grid.unwrap().contains(&format!("pub struct {}<", GRID.strip_prefix("offload_runtime::grid::").unwrap())));
    assert!(is_library_type(type_name::<std::collections::HashMap<u8, u8>>()));
    assert!(!is_library_type(type_name::<(String, u8)>()));
    assert_eq!(pointee(type_name::<&mut [u8]>()), Some("[u8]"));
    assert_eq!(pointee(type_name::<Box<str>>()), Some("str>"));
    assert_eq!(pointee(type_name::<*const u8>()), None);
}

#[test]
fn the_projects_functions_have_these_paths() {
    let barrier = type_name_of_val(&offload_kernels::intrinsics::barrier);
    assert_eq!(intrinsic_name(barrier), Some("barrier"));
    assert!(is_ours(barrier) && !is_standard(barrier) && !is_host_only(&symbol(barrier)));
    assert!(is_host_only(&symbol(STARTS[0])) && starts_region(&format!("{}::<app::Key>", STARTS[0])));
    assert!(checks_written_types(&symbol(WRITTEN_TYPES)) && is_team_probe(PROBE) && is_share_of_loop(SHARE));
    assert!(is_team_walk(&symbol(TEAM_WALK)) && !is_team_walk(&symbol(PROBE)));
    assert!(marks_inner_loop(&symbol(type_name_of_val(&offload_kernels::intrinsics::team::reach))));
    assert!(is_entry(&symbol(ENTRY)) && !is_entry(&symbol(&format!("{ENTRY}::inner"))));

    // These are generic over a region, so their files stand in for them.
    for path in [ENTRY, TEAM_WALK, PROBE, SHARE, WRITTEN_TYPES].into_iter().chain(STARTS) {
        let [krate, modules @ .., function] = &path.split("::").collect::<Vec<_>>()[..] else { panic!("{path}") };
        let folder = if *krate == KERNELS_CRATE { "kernels" } else { "offload-runtime" };
        let module = format!("{}/../{folder}/src/{}", env!("CARGO_MANIFEST_DIR"), modules.join("/"));
        let file = if modules.len() == 1 { format!("{module}/mod.rs") } else { format!("{module}.rs") };
        assert!(std::fs::read_to_string(file).unwrap().contains(&format!("fn {function}<")), "{path}");
    }
}

#[test]
fn the_standard_librarys_functions_have_these_paths() {
    assert!(is_standard(type_name_of_val(&std::process::abort)));
    assert_eq!(["__rustc::__rust_alloc", "app::__rust_alloc"].map(allocator_name), [Some("alloc"), None]);
    assert_eq!([PRINT, EPRINT].map(|path| printer(&symbol(path))), [Some(PRINT), Some(EPRINT)]);
    assert_eq!(printer(&symbol(type_name_of_val(&std::io::stdout))), None);
    assert!(builds_format_arguments(&symbol("core::fmt::rt::Argument::new_display")));
    assert!(!builds_format_arguments(&symbol(type_name_of_val(&std::fmt::write))));
    assert!(needs_exact_rounding(type_name_of_val(&u32::isqrt)) && !needs_exact_rounding("app::core::num::f"));
    assert!(formats_floats(&symbol("core::num::flt2dec::to_shortest_str")));
    assert!(is_feature_cache("std_detect::detect::cache::CACHE") && !is_feature_cache("app::detect::cache::CACHE"));
    assert!(is_standard_file("/rustc/5980/library/core/src/option.rs") && !is_standard_file(file!()));
    assert_eq!(
        [libm_function("libm::math::sin::sin"), libm_function("libm::math::generic::sqrt")],
        [Some("sin"), None]
    );
}

#[test]
fn a_path_names_its_crate() {
    assert_eq!(crate_of("<&mut glam::Vec3 as core::ops::Add>::add"), "glam");
    assert_eq!(crate_of("<usize as core::ops::Add>::add"), "core");
    assert_eq!(crate_of("malloc"), "malloc");
}

#[test]
fn a_message_shows_the_same_path_in_both_manglings() {
    for (legacy, v0, shown) in [
        ("app::apply::{{closure}}", "app::apply::<fn(f32) -> app::Cell<u8>>::{closure#1}", "app::apply::{{closure}}"),
        ("alloc::vec::Vec<T,A>::push", "<alloc::vec::Vec<app::Cell<u8>>>::push", "alloc::vec::Vec::push"),
        (
            "<app::Grid<T> as app::Step<U>>::step",
            "<app::Grid<u8> as app::Step<f32>>::step::<u8>",
            "<app::Grid as app::Step>::step",
        ),
    ] {
        assert_eq!([plain(legacy), plain(v0)], [shown; 2]);
    }
    assert_eq!(plain("core::slice::<impl [T]>::sort"), "core::slice::<impl [T]>::sort");
}

#[test]
fn only_the_users_closures_count() {
    let closure = |function: &str| symbol(&format!("{function}::_$u7b$$u7b$closure$u7d$$u7d$"));
    assert!(is_users_closure(&closure("app::main")) && is_users_closure("_RNCNvCs1_3app4main0"));
    // That is `<[app::Row]>::sort::{closure#0}`.
    assert!(!is_users_closure("_RNCNvMNtCs2_4core5sliceSNtCs1_3app3Row4sort0"));
    assert!(![closure(ENTRY), closure("std::f"), symbol("app::closure")].iter().any(|it| is_users_closure(it)));
}
