//! `move` closures that change what they cannot copy. As plain loops these would not compile, since the first iteration
//! would give the place away.

use offload::offload;

#[offload]
#[test]
fn a_move_closure_writes_an_array_that_it_cannot_copy() {
    let (mut rows, borrowed, mut assigned) = (vec![1; 6], &mut [10, 20, 30], vec![7; 3]);
    #[target]
    for i in 0..3 {
        (0..2).for_each(move |k| rows[2 * i + k] += i + k);
        let mut add = move |step: usize| (0..step).for_each(move |_| borrowed[i] += 1);
        add(i);
        assigned[i] = 0;
        (0..=i).for_each(move |k| assigned[i] = k);
        assert!(rows[2 * i] > 0);
    }
    assert_eq!((rows, *borrowed, assigned), (vec![1, 2, 2, 3, 3, 4], [10, 21, 32], vec![0, 1, 2]));
}

#[offload]
#[test]
fn a_move_closure_changes_what_lies_behind_a_pointer() {
    struct Grid {
        u: [usize; 3],
        total: usize,
    }
    let (g, sum, mut h) = (&mut Grid { u: [0; 3], total: 100 }, &mut 10, vec![0; 2]);
    #[target(reduction(+: g.total, *sum, h))]
    for i in 0..3 {
        (0..=i).for_each(move |k| {
            g.u[i] += k;
            g.total += 1;
            *sum += k;
            h[k % 2] += 1;
        });
        assert!(g.u[i] >= i);
        *sum += 100;
    }
    assert_eq!((g.u, g.total, *sum, h), ([0, 1, 3], 106, 314, vec![4, 2]));
}
