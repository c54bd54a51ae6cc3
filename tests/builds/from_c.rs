//! A library that a C program links keeps its kernels, and one that it loads keeps its runtime.

use crate::direct::Direct;
use crate::scratch::succeed;
use std::thread;

#[track_caller]
fn assert_kept(direct: &Direct, options: &str, library: &str) {
    succeed(&mut direct.rustc(&format!("for_c.rs {options}")));
    succeed(&mut direct.command("cc", &format!("main.c ./{library} -Wl,--gc-sections,-S -lpthread -ldl -lm -o main")));
    assert_eq!(direct.run("main"), "1 1", "with {options}");
}

#[test]
fn a_static_library() {
    let direct = Direct::new();
    for options in [
        "--cfg=own_region -Cincremental=incremental",
        "--cfg=own_region -O -Ccodegen-units=256",
        "-Cincremental=incremental",
        "-O -Ccodegen-units=256",
        "-Clto=thin -Ccodegen-units=256",
        "-Clto=fat",
    ] {
        assert_kept(&direct, &format!("--crate-type=staticlib {options}"), "libfor_c.a");
    }
}

#[test]
fn a_dynamic_library() {
    assert_kept(&Direct::new(), "--crate-type=cdylib --cfg=own_region -Ccodegen-units=256", "libfor_c.so");
}

/// A library that started afresh each time would leave a runtime's pools and kernels on the GPU each time.
#[test]
fn a_library_that_has_run_a_region_outlives_dlclose() {
    let direct = Direct::new();
    succeed(&mut direct.rustc("plugin.rs --crate-type=cdylib"));
    for calls in 0..5 {
        let path = direct.path("libplugin.so");
        // SAFETY: the library's initialisers only register its kernels, and the function has this type.
        let call_once = || unsafe {
            let library = libloading::Library::new(path).unwrap();
            library.get::<extern "C" fn() -> u32>("twice_the_calls").unwrap()()
        };
        // A thread's destructors keep the library loaded until that thread ends.
        assert_eq!(thread::spawn(call_once).join().unwrap(), 2 * calls);
    }
}
