//! An iteration and a block call a library's regions, and get what the host's calls give.

fn work(row: &mut [u32]) {
    library::plain(row);
    library::inlined(row);
    let sum = library::lower(row);
    library::generic(row, |x| x ^ sum);
}

#[offload::offload]
fn main() {
    assert!(offload::gpu_count() > 0);
    for (rows, width) in [(70, 1), (70, 5), (5, 40), (2, 1500)] {
        let mut expected: Vec<u32> = (0..rows * width as u32).map(|k| k * 7919 % 101).collect();
        let (mut by_teams, mut by_block) = (expected.clone(), expected[..width].to_vec());
        expected.chunks_mut(width).for_each(work);
        #[target(num_teams(1), thread_limit(64))]
        for row in by_teams.chunks_mut(width) {
            work(row);
        }
        #[target]
        {
            work(&mut by_block);
        }
        assert_eq!((&by_teams[..], &by_block[..]), (&expected[..], &expected[..width]));
    }
    println!("teams agree");
}
