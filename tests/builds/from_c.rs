//! A library that a C program links keeps its kernels.

use crate::direct::Direct;
use crate::scratch::succeed;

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
