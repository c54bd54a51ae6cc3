//! Inner loops that call nothing, of the kinds that the library has compiled too.

#[offload::offload]
fn main() {
    assert!(offload::gpu_count() > 0);
    let (mut x, mut sum) = (vec![1u32; 80], 0);
    library::expect_small_bytes(&[1; 80]);
    library::expect_below(&x, 2);
    #[target]
    for row in x.chunks_mut(40) {
        let len = row.len();
        #[target]
        for k in 0..len {
            assert!(k < 40);
        }
        #[target]
        for (k, v) in row.iter_mut().enumerate() {
            *v += k as u32;
        }
    }
    #[target]
    {
        #[target(reduction(+: sum))]
        for v in &x {
            sum += v;
        }
    }
    println!("{sum}");
}
