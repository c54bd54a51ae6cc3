//! Slices of the sizes that travel as kernel arguments, through pinned memory and in pieces.

mod routes;

#[test]
fn small_slices() {
    for len in routes::SMALL_LENS.into_iter().chain([5000]) {
        routes::ALL.iter().for_each(|check| check(len));
    }
}

#[test]
fn large_slices() {
    routes::ALL.iter().for_each(|check| check(routes::LARGE));
}

#[test]
#[ignore = "it takes 4 GiB and is slow in a dev build"]
fn huge_slices() {
    routes::ALL.iter().for_each(|check| check((1 << 27) + 77));
}

/// The runtime derives these from a kernel's PTX, where the check of the builder's output does not see them.
#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn other_versions_of_kernels_assemble() {
    use offload::__private::{Version, embedded_kernels};
    use std::process::Command;
    let shortest_that_prints = embedded_kernels().filter(|kernel| kernel.prints).min_by_key(|k| k.ptx.count_bytes());
    let mut modules = Vec::new();
    for kernel in embedded_kernels() {
        let plain = kernel.ptx.to_str().unwrap();
        let versions = [Version::HalfParcel, Version::Parcel, Version::Share].map(|version| version.derive(plain));
        assert!(!versions.contains(&None), "{:?}", kernel.name);
        if kernel.name.to_bytes().starts_with(b"update_") || shortest_that_prints.is_some_and(|k| k.key == kernel.key) {
            modules.extend(versions.into_iter().flatten());
        }
    }
    assert!(modules.len() > 10);
    if Command::new("ptxas").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none(), "ptxas is not on the PATH, and CI may not skip this check");
        return eprintln!("SKIPPED: ptxas is not on the PATH");
    }
    let file = std::env::temp_dir().join(format!("offload-version-{}.ptx", std::process::id()));
    for ptx in modules {
        std::fs::write(&file, &ptx).unwrap();
        let output = Command::new("ptxas").args(["--gpu-name=sm_75", "-o", "/dev/null"]).arg(&file).output().unwrap();
        assert!(output.status.success(), "{}\n{ptx}", String::from_utf8_lossy(&output.stderr));
    }
    std::fs::remove_file(file).unwrap();
}
