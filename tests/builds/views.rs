//! ndarray's arrays in a crate with no cargo configuration.

use crate::scratch::{Scratch, fail, simulate, succeed};

#[test]
fn they_are_read_with_no_bitcode_of_other_crates() {
    let scratch = Scratch::new();
    for (profile, flag) in [("debug", ""), ("release", " --release")] {
        succeed(&mut scratch.cargo(&format!("build -p views{flag}")));
        let panics = succeed(&mut simulate(&Scratch::output(profile).join("views"), "gpu"));
        assert!(panics.contains("ndarray: index") && panics.contains("panicked in `helpers::give_up`"), "{panics}");
    }
}

#[test]
fn those_that_cannot_be_copied_are_refused_with_a_remedy() {
    let messages = fail(&mut Scratch::new().cargo("build -p views --example refused"));
    let expected = [
        ["`dynamic` cannot be copied", "`into_dimensionality`"],
        ["`counted` cannot be copied", "`view()`"],
        ["`raw.0` cannot be copied", "raw view"],
        ["`raw_ref.0` cannot be copied", "raw view"],
        ["`layout.0` cannot be copied", "raw view"],
        ["the array `texts`", "hold a pointer"],
        ["the array `cells`", "can change behind a shared reference"],
    ];
    for parts in expected {
        let lines = messages.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
        assert_eq!(lines.count(), 1, "{parts:?}: {messages}");
    }
    assert_eq!(messages.matches("error: ").count(), expected.len() + 1, "{messages}");
}

#[test]
fn another_version_is_refused() {
    let messages = fail(&mut Scratch::new().cargo("build -p views --example ndarray"));
    assert!(messages.contains("`old` cannot be copied") && messages.contains("ndarray 0.17"), "{messages}");
}
