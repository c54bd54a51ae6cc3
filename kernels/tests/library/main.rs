//! The device library, run on the host with the worst case of each hardware instruction.
//!
//! `MATHS_SAMPLES` raises the number of random arguments for each range, and `--nocapture` shows the worst errors.

#[allow(unexpected_cfgs, reason = "only the builder sets `offload_device`")]
#[path = "../../library/lib.rs"]
mod library;

mod accurate;
mod exact;
mod fast;
mod heap;
mod inputs;
mod print;
mod real;
mod reference;

#[test]
fn every_source_file_is_listed() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/library")).unwrap();
    for name in folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        let listed = offload_kernels::library::SOURCES.iter().any(|(path, _)| *path == name);
        assert_eq!(listed, name.ends_with(".rs"), "{name}");
    }
}
