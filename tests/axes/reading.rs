//! Regions that read ndarray's and nalgebra's arrays, and marked blocks that change them.
#![expect(clippy::reversed_empty_ranges, reason = "in `s!`, a negative end counts from the back")]

use crate::panic_of;
use nalgebra::{Const, DMatrix, DMatrixView, Dyn, Matrix, SMatrix, Storage};
use ndarray::{
    Array, Array1, Array2, Array3, ArrayRef2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, arr0, s,
};
use offload::offload;
use offload_kernels::contract::strided::{Axes, SharedElements};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn numbered(rows: usize, columns: usize) -> Array2<u32> {
    Array2::from_shape_fn((rows, columns), |(j, i)| (j * columns + i + 1) as u32)
}

/// Up to 300 elements, spread over the whole array.
#[offload]
fn assert_reads(a: &ArrayRef2<u32>) {
    let step = (a.len() / 300) | 1;
    let mut found = vec![0; a.len().div_ceil(step)];
    #[target]
    for k in 0..found.len() {
        let at = a.len() - 1 - k * step;
        found[k] = a[[at / a.ncols(), at % a.ncols()]];
    }
    let expected: Vec<_> = a.iter().copied().collect();
    assert_eq!(found, expected.into_iter().rev().step_by(step).collect::<Vec<_>>(), "{:?}", a.strides());
}

#[test]
fn views_of_any_strides_are_read_on_every_route() {
    for (rows, columns) in [(5, 7), (61, 67), (501, 503), (1201, 1103)] {
        let a = numbered(rows, columns);
        assert_reads(&a);
        assert_reads(&a.t());
        assert_reads(&a.slice(s![..;-1, ..;-1]));
        assert_reads(&a.slice(s![1..;2, ..;-3]));
        assert_reads(&a.slice(s![..;-1, 1..-1]).t());
        assert_reads(&a.slice(s![.., 2..3]));
        assert_reads(&a.column(1).broadcast((3, rows)).unwrap());
        assert_reads(&a.view().split_at(Axis(1), 3).1);
        let elements = a.as_slice().unwrap();
        assert_reads(&ArrayView2::from_shape((rows, 4).strides((2, 3)), elements).unwrap());
    }
}

#[test]
#[offload]
fn a_region_sees_the_hosts_strides() {
    let a = Array2::from_shape_fn((9, 20), |(j, i)| 1.0 / (1 + j * 20 + i) as f32);
    let describe = |a: ArrayView2<f32>| (a.sum().to_bits(), a.as_slice().is_some(), a.strides()[0], a.strides()[1]);
    let views = [a.view(), a.t(), a.slice(s![..;-1, ..]), a.slice(s![.., 1..;2]), a.slice(s![3..3, ..])];
    let mut found = [(0, false, 0, 0); 5];
    #[target]
    for k in 0..5 {
        found[k] = describe(views[k]);
    }
    assert_eq!(found, views.map(describe));
}

#[test]
#[offload]
fn arrays_of_each_rank_and_storage_are_read() {
    let (single, line) = (arr0(3u8), Array1::from_iter(0..40u16).slice_move(s![5..;-2]));
    let cube = Array3::from_shape_fn((3, 4, 5).f(), |(k, j, i)| (100 * k + 10 * j + i) as u64);
    let four = Array::from_shape_fn((2, 3, 4, 5), |(l, k, j, i)| [l as u8, k as u8, (j * i) as u8]);
    let mut other = numbered(4, 6);
    let (mutable, empty) = (other.slice_mut(s![.., ..;-2]), Array2::<u64>::zeros((0, 3)));
    let units = Array2::from_elem((3, 3), ());
    let value = |i: usize| {
        let () = units[[i, i]];
        let small = u64::from(single[()]) + u64::from(line[i] + line.view()[2 * i]) + u64::from(mutable[(i, i)]);
        let parts = four[[1, i, 3, 4 - i]].map(u64::from);
        small + cube[[i, 3 - i, 4]] + cube.index_axis(Axis(1), i).sum() + parts[1] * parts[2] + empty.sum()
    };
    let mut found = [0; 3];
    #[target]
    for i in 0..3 {
        found[i] = value(i);
    }
    assert_eq!(found, [0, 1, 2].map(value));
}

#[test]
#[offload]
fn arrays_are_read_at_any_depth() {
    enum Layer<'a> {
        Owned(Array2<u32>),
        Borrowed(ArrayView2<'a, u32>),
        Referred(&'a ArrayRef2<u32>),
        Absent,
    }
    struct Model<'a> {
        layers: Vec<Layer<'a>>,
        last: Layer<'a>,
        shared: Arc<Array2<u32>>,
        bias: Option<ArrayView1<'a, u32>>,
    }
    let (large, small) = (numbered(300, 400), numbered(6, 5));
    let stepped = large.slice(s![..;-7, 1..;2]);
    let layers = vec![
        Layer::Owned(small.clone().slice_move(s![1..;-1, 2..])),
        Layer::Absent,
        Layer::Borrowed(stepped),
        Layer::Referred(&stepped),
        Layer::Borrowed(small.t()),
    ];
    let last = Layer::Owned(large.clone().slice_move(s![9..;-1, ..]));
    let model = Model { layers, last, shared: Arc::new(numbered(8, 8)), bias: Some(large.column(3)) };
    let value = |k: usize| {
        let own = match model.layers.get(k).unwrap_or(&model.last) {
            Layer::Owned(a) => a.view()[[3, 2]],
            Layer::Borrowed(a) => a[[4, 1]],
            Layer::Referred(a) => a[[40, 199]],
            Layer::Absent => 0,
        };
        [own, model.shared[[k, 7]], model.bias.map_or(0, |bias| bias[299 - k])]
    };
    let mut found = [[0; 3]; 6];
    #[target]
    for k in 0..6 {
        found[k] = value(k);
    }
    assert_eq!(found, std::array::from_fn(value));
}

#[offload]
fn assert_reads_matrix<R: nalgebra::Dim, C: nalgebra::Dim>(m: Matrix<u32, R, C, impl Storage<u32, R, C> + Sync>) {
    let mut found = vec![0; m.len()];
    #[target]
    for k in 0..found.len() {
        found[k] = m[(k % m.nrows(), k / m.nrows())];
    }
    assert_eq!(found, m.iter().copied().collect::<Vec<_>>());
}

#[test]
fn nalgebras_views_are_read() {
    let mut m = DMatrix::from_fn(70, 60, |i, j| (100 * i + j) as u32);
    assert_reads_matrix(m.view((3, 4), (5, 50)));
    assert_reads_matrix(m.view_with_steps((1, 2), (4, 3), (2, 5)));
    assert_reads_matrix(m.view((3, 4), (0, 5)));
    assert_reads_matrix(m.row(9));
    assert_reads_matrix(m.column(9));
    assert_reads_matrix(DMatrixView::<_, Dyn, Dyn>::from_slice_with_strides(m.as_slice(), 4, 5, 3, 2));
    assert_reads_matrix(m.fixed_view_mut::<2, 3>(7, 8));
    let fixed = SMatrix::<u32, 4, 5>::from_fn(|i, j| (10 * i + j) as u32);
    assert_reads_matrix::<Const<2>, Const<3>>(fixed.fixed_view(1, 2));
}

#[test]
#[offload]
fn shared_elements_are_read() {
    struct Elements(SharedElements<u16, 2>);
    // SAFETY: it is only read.
    unsafe impl Sync for Elements {}
    let all: Vec<u16> = (0..100).collect();
    let axes = Axes { shape: [3, 4], strides: [-20, 3] };
    let elements = &Elements(SharedElements { first: all.as_ptr().wrapping_add(51), axes });
    let mut found = [0; 3];
    #[target]
    for j in 0..3 {
        let SharedElements { first, axes } = &elements.0;
        // SAFETY: both components lie within the shape.
        found[j] = unsafe { *first.offset(j as isize * axes.strides[0] + 3 * axes.strides[1]) };
    }
    assert_eq!(found, [60, 40, 20]);
}

#[test]
#[offload]
fn an_index_outside_an_axis_panics() {
    let (a, mut found) = (numbered(4, 5), [0; 6]);
    let message = panic_of(|| {
        #[target]
        for i in 0..6 {
            found[i] = a[[1, i]];
        }
    });
    assert!(message.contains("index out of bounds: the len of axis 1 is 5"), "{message}");
}

/// Changes both corners, and one element in each row.
macro_rules! change {
    ($a:ident) => {{
        let (rows, columns) = ($a.nrows(), $a.ncols());
        for j in (0..rows).step_by(rows / 20 + 1) {
            $a[(j, j % columns)] += 1 << 24;
        }
        $a[(rows - 1, columns - 1)] += $a[(0, 0)];
    }};
}

#[offload]
fn change_in_block(a: &mut ArrayRef2<u32>) {
    #[target]
    {
        change!(a);
    }
}

#[test]
#[offload]
fn a_block_changes_elements_on_every_route() {
    for (rows, columns) in [(5, 7), (61, 67), (501, 503), (1201, 1103)] {
        let fresh = || {
            let owned = numbered(rows, columns).slice_move(s![1..;-1, ..]);
            (owned, numbered(rows, columns), DMatrix::from_fn(rows, columns, |i, j| (i + 2 * j) as u32))
        };
        let (mut found, mut expected) = (fresh(), fresh());
        let (owned, mut matrix) = (&mut found.0, found.2.view_mut((1, 1), (rows - 2, columns - 1)));
        let (even, odd) = found.1.multi_slice_mut((s![.., ..;2], s![..;-1, 1..;2]));
        let mut halves = Vec::from([even, odd]);
        #[target]
        {
            change!(owned);
            change!(matrix);
            for half in &mut halves {
                change!(half);
            }
        }
        change_in_block(&mut found.1.slice_mut(s![1..;3, ..;-1]));

        let (owned, mut matrix) = (&mut expected.0, expected.2.view_mut((1, 1), (rows - 2, columns - 1)));
        change!(owned);
        change!(matrix);
        for part in [s![.., ..;2], s![..;-1, 1..;2], s![1..;3, ..;-1]] {
            let mut part = expected.1.slice_mut(part);
            change!(part);
        }
        assert!(found == expected, "{rows} by {columns}");
    }
}

#[test]
fn another_thread_may_write_between_a_views_elements() {
    for (rows, columns) in [(6, 8), (100, 100), (1100, 1100)] {
        let (mut a, is_over) = (Array2::<u32>::zeros((rows, columns)), AtomicBool::new(false));
        let (mut ours, mut theirs): (ArrayViewMut2<_>, _) = a.view_mut().split_at(Axis(1), columns / 2);
        let rounds = std::thread::scope(|scope| {
            let other = scope.spawn(|| {
                let mut rounds = 0;
                while !is_over.load(Relaxed) {
                    theirs.column_mut(0).map_inplace(|count| *count += 1);
                    rounds += 1;
                }
                rounds
            });
            let changes = std::panic::AssertUnwindSafe(|| (0..3).for_each(|_| change_in_block(&mut ours)));
            let outcome = std::panic::catch_unwind(changes);
            is_over.store(true, Relaxed);
            outcome.map(|()| other.join().unwrap()).unwrap()
        });
        assert_eq!(a[[0, 0]], 3 << 24);
        assert!(a.column(columns / 2).iter().all(|&count| count == rounds), "{rows} by {columns}");
    }
}

#[test]
#[offload]
fn a_block_on_a_gpu_cannot_reshape_or_swap_arrays() {
    let (mut a, mut b) = (numbered(3, 4), numbered(3, 4) * 2);
    if offload::gpu_count() == 0 {
        return;
    }
    let reshaped = panic_of(|| {
        #[target]
        {
            a[[0, 0]] = 99;
            a.swap_axes(0, 1);
        }
    });
    let swapped = panic_of(|| {
        #[target]
        {
            std::mem::swap(&mut a, &mut b);
        }
    });
    assert!([&reshaped, &swapped].iter().all(|it| it.contains("changed a pointer in `")), "{reshaped}\n{swapped}");
    assert_eq!((a, b), (numbered(3, 4), numbered(3, 4) * 2));
}

/// The written slice is large enough to travel in pieces.
#[test]
#[offload]
fn each_piece_of_a_light_loop_reads_its_own_elements() {
    let x = Array1::from_iter(0..600_001u64);
    for x in [x.view(), x.slice(s![..;-1])] {
        let mut y = vec![1u64 << 40; x.len()];
        #[target]
        for i in 0..y.len() {
            y[i] |= x.get(i).unwrap();
        }
        assert!(y.into_iter().eq(x.iter().map(|x| x | 1 << 40)));
    }
}
