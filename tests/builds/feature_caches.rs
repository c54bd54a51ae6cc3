//! Statics that keep the processor's features, in libraries whose users may set them.

use crate::direct::Direct;
use crate::scratch::{fail, simulate, succeed};
use std::fs;

const LIBRARY: &str = "--crate-type=lib -Cembed-bitcode=yes -Ldependency=.";

#[test]
fn a_librarys_kernel_does_not_run_while_the_program_has_set_a_dependencys_cache() {
    let direct = Direct::new();
    for (options, linking) in [("", ""), ("-O -Ccodegen-units=16", "-Clto=thin")] {
        succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY} {options}")));
        succeed(&mut direct.rustc(&format!("detecting.rs {LIBRARY} {options} --extern=detector=libdetector.rlib")));
        let externs = "-Ldependency=. --extern=detector=libdetector.rlib --extern=detecting=libdetecting.rlib";
        succeed(&mut direct.rustc(&format!("overriding.rs {options} {linking} {externs}")));

        let output = simulate(&direct.path("overriding"), "auto").output().unwrap();
        let [printed, messages] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(printed, "[1, 16, 1]\n[1, 16, 1]\n[7, 16, 1]\n[1, 18, 1]\n", "{messages}");
        assert_eq!(messages.matches("using the CPU").count(), 2, "{messages}");
        assert!(messages.contains("`detector::LANES`") && messages.contains("`detector::BITS`"), "{messages}");
        let panic = fail(&mut simulate(&direct.path("overriding"), "gpu"));
        assert!(panic.contains("uses the static `detector::LANES`, which the program has set"), "{panic}");
    }
}

#[test]
fn a_librarys_check_leaves_the_cache_usable_for_later_crates() {
    let direct = Direct::new();
    succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY}")));
    succeed(&mut direct.rustc(&format!("detecting.rs {LIBRARY} --extern=detector=libdetector.rlib")));
    let externs = "-Ldependency=. --extern=detector=libdetector.rlib --extern=earlier=libdetecting.rlib";
    succeed(&mut direct.rustc(&format!("detecting_later.rs --crate-type=bin {externs}")));
    assert_eq!(succeed(&mut simulate(&direct.path("detecting_later"), "gpu")), "[1] [1]\n");
}

#[test]
fn a_programs_kernel_does_not_run_while_a_dylib_has_set_the_cache() {
    let direct = Direct::new();
    succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY}")));
    let options = "-Cprefer-dynamic -Crpath -Ldependency=. --extern=detector=libdetector.rlib";
    succeed(&mut direct.rustc(&format!("setter.rs --crate-type=dylib {options}")));
    succeed(&mut direct.rustc(&format!("detecting_later.rs --crate-type=bin {options} --extern=earlier=libsetter.so")));
    let panic = fail(&mut simulate(&direct.path("detecting_later"), "gpu"));
    assert!(panic.contains("uses the static `detector::LANES`, which the program has set"), "{panic}");
}

#[test]
fn a_dylib_that_the_program_does_not_depend_on_sets_nothing() {
    let direct = Direct::new();
    succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY}")));
    let options = "-Ldependency=. --extern=detector=libdetector.rlib";
    succeed(&mut direct.rustc(&format!("setter.rs --crate-type=dylib -Cprefer-dynamic {options}")));
    direct.edit("detecting_later.rs", "detector::lanes().into()", "detector::signature()");
    direct.edit("detecting_later.rs", "earlier::lanes(&mut theirs);", "theirs[0] = 2;");
    succeed(&mut direct.rustc(&format!("detecting_later.rs --crate-type=bin {options}")));
    assert_eq!(succeed(&mut simulate(&direct.path("detecting_later"), "gpu")), "[2] [1]\n");
}

/// These files have no suffix, like those that cargo makes for a crate that is also a `cdylib`.
#[test]
fn a_store_in_an_indirect_dependency_is_seen() {
    let direct = Direct::new();
    succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY}")));
    fs::write(direct.path("middle.rs"), "pub use setter::lanes;").unwrap();
    let options = "-Cprefer-dynamic -Crpath -Cembed-bitcode=yes -Ldependency=. --extern=detector=libdetector.rlib";
    let program =
        || direct.rustc(&format!("detecting_later.rs --crate-type=bin {options} --extern=earlier=libmiddle.rlib"));

    succeed(&mut direct.rustc(&format!("setter.rs --crate-type=rlib,cdylib {options}")));
    succeed(&mut direct.rustc(&format!("middle.rs {LIBRARY} --extern=setter=libsetter.rlib")));
    let messages = fail(&mut program());
    assert!(messages.contains("uses `detector::LANES`, a static that can change"), "{messages}");

    fs::remove_file(direct.path("libsetter.rlib")).unwrap();
    succeed(&mut direct.rustc(&format!("setter.rs --crate-type=dylib {options}")));
    succeed(&mut direct.rustc(&format!("middle.rs {LIBRARY} --extern=setter=libsetter.so")));
    succeed(&mut program());
    let panic = fail(&mut simulate(&direct.path("detecting_later"), "gpu"));
    assert!(panic.contains("uses the static `detector::LANES`, which the program has set"), "{panic}");
}

#[test]
fn the_values_of_a_difference_and_of_a_minimum_are_listed() {
    let direct = Direct::new();
    direct.edit("detecting.rs", "detector::lanes().into()", "detector::step()");
    direct.edit("overriding.rs", "detector::lanes()", "detector::step()");
    direct.edit("overriding.rs", "LANES", "STEP");
    succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY}")));
    succeed(&mut direct.rustc(&format!("detecting.rs {LIBRARY} --extern=detector=libdetector.rlib")));
    let externs = "-Ldependency=. --extern=detector=libdetector.rlib --extern=detecting=libdetecting.rlib";
    succeed(&mut direct.rustc(&format!("overriding.rs {externs}")));
    let printed = succeed(&mut simulate(&direct.path("overriding"), "auto"));
    assert_eq!(printed, "[3, 16, 1]\n[3, 16, 1]\n[7, 16, 1]\n[3, 18, 1]\n");
}

#[test]
fn a_library_cannot_use_a_dependencys_cache_that_no_launch_could_check() {
    let direct = Direct::new();
    succeed(&mut direct.rustc(&format!("detector.rs {LIBRARY}")));
    direct.edit("detecting.rs", "*y = offload::on_gpu().into()", "*y = detector::signature()");
    let messages = fail(&mut direct.rustc(&format!("detecting.rs {LIBRARY} --extern=detector=libdetector.rlib")));
    assert!(
        messages.contains("uses `detector::SIGNATURE`, a static that holds the processor's features"),
        "{messages}"
    );
    assert!(!messages.contains("::LANES") && !messages.contains("::BITS"), "{messages}");
}

#[test]
fn a_static_that_a_librarys_users_could_set_is_no_cache_of_features() {
    let messages = fail(&mut Direct::new().rustc(&format!("settable.rs {LIBRARY}")));
    assert!(messages.contains("uses `settable::STORAGE`, a static") && !messages.contains("::PRIVATE"), "{messages}");
    assert!(messages.contains("help: make it private"), "{messages}");
}
