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

/// The runtime adds a parcel to a kernel's PTX, where the check of the builder's output does not see it.
#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn kernels_assemble_with_a_parcel() {
    use offload::__private::{embedded_kernels, ptx_with_parcel};
    use std::process::Command;
    if Command::new("ptxas").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none(), "ptxas is not on the PATH, and CI may not skip this check");
        return eprintln!("SKIPPED: ptxas is not on the PATH");
    }
    let file = std::env::temp_dir().join(format!("offload-parcel-{}.ptx", std::process::id()));
    let mut assembled = 0;
    for (number, kernel) in embedded_kernels().enumerate() {
        let ptx = ptx_with_parcel(kernel.ptx.to_str().unwrap(), 512).expect("it has an entry");
        if number % 16 == 0 || kernel.recursive {
            std::fs::write(&file, ptx).unwrap();
            let output =
                Command::new("ptxas").args(["--gpu-name=sm_75", "-o", "/dev/null"]).arg(&file).output().unwrap();
            assert!(output.status.success(), "{:?}: {}", kernel.name, String::from_utf8_lossy(&output.stderr));
            assembled += 1;
        }
    }
    std::fs::remove_file(file).unwrap();
    assert!(assembled > 10);
}
