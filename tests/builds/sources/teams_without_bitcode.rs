//! Inner loops that call nothing, and pushes, of the kinds that the library has compiled too.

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
    library::push_triple(&mut Vec::new());
    #[target]
    {
        let mut triples = Vec::new();
        (0..9_u16).for_each(|k| triples.push([k; 3]));
        assert!(triples.capacity() == 16 && (0..9).all(|k| triples[k] == [k as u16; 3]));
        #[target(reduction(+: sum))]
        for v in &x {
            sum += v;
        }
    }
    println!("{sum}");
}
