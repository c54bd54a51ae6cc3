//! A program with regions of its own and of a library. It checks its results, and that it has their kernels.
#![forbid(unsafe_code, unused)]

use library::kernels_named;
use offload::offload;

// The first region to be expanded is gone afterwards, and must not take the kernels along.
#[offload]
#[test]
fn in_a_unit_test() {
    let mut sum = 0;
    #[target(reduction(+: sum))]
    for i in 0..4u32 {
        sum += i;
    }
    assert_eq!((sum, kernels_named("in_a_unit_test")), (6, 1));
}

#[offload]
fn waves(x: &[f64], y: &mut [f64]) {
    #[target]
    for i in 0..y.len() {
        assert_ne!(x[i], 7.0);
        y[i] += 2.0 * x[i].cos();
    }
}

fn main() {
    let mut y = [1.0];
    waves(&[0.0], &mut y);
    let mut x = [1, 1];
    library::plain(&mut x);
    library::inlined(&mut x);
    library::generic(&mut x, |x| x + 1);
    library::generic(&mut y, |y| y * y);
    assert_eq!(x, [3, 5]);
    library::assert_same(y[0], 9.0);
    let mut panics = offload::__private::embedded_kernels().flat_map(|kernel| kernel.panics);
    assert!(panics.any(|panic| format!("{:?}", panic.pieces).contains("Scalar(F64")), "no assertion shows its values");

    assert!(kernels_named("inlined") > 0);
    assert_eq!(["waves", "plain", "generic"].map(kernels_named), [1, 1, 2]);
    for kernel in offload::__private::embedded_kernels() {
        let (name, ptx) = (kernel.name.to_str().unwrap(), kernel.code.ptx.to_str().unwrap());
        assert!(ptx.contains(&format!(".entry {name}(")) && ptx.contains("st.global"), "{ptx}");
    }
    println!("all kernels are embedded");
}
