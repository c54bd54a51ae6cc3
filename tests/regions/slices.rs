//! Slices of the sizes that travel through pinned memory, and in pieces.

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
#[ignore = "needs a large GPU and 4 GiB, and is slow in a dev build"]
fn huge_slices() {
    routes::ALL.iter().for_each(|check| check((1 << 27) + 77));
}
