offload::embed_kernels!();

#[test]
fn in_an_integration_test() {
    let mut x = [1i16];
    library::generic(&mut x, |x| -x);
    assert_eq!((x, library::kernels_named("generic")), ([-1], 1));
}
