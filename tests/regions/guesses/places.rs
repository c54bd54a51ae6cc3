//! Places that are spelt alike, or differently, through `Deref`.

use crate::language::{agrees, data};
use offload::offload;
use std::ops::{Deref, DerefMut, Index};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Debug)]
struct Base {
    data: Vec<i64>,
    total: i64,
}

/// Has fields with the names of those that it derefs to.
#[derive(Debug)]
struct Layer {
    data: Vec<i64>,
    total: i64,
    base: Base,
}

impl Deref for Layer {
    type Target = Base;

    fn deref(&self) -> &Base {
        &self.base
    }
}

impl DerefMut for Layer {
    fn deref_mut(&mut self) -> &mut Base {
        &mut self.base
    }
}

fn layer() -> Layer {
    Layer { data: vec![0; 3], total: 1, base: Base { data: vec![10, 20, 30, 40], total: 2 } }
}

#[test]
fn a_field_behind_deref_is_not_the_field_of_the_same_name() {
    agrees! { layer;
        let mut layer = layer();
        #[target]
        for i in 0..3 {
            layer.data[i] = (*layer).data[i] + 1;
        }
    }
    agrees! { layer;
        let mut layer = layer();
        #[target]
        for i in 0..3 {
            (*layer).data[i] = layer.data.len() as i64;
            layer.data[i] = 7;
        }
    }
    agrees! { layer;
        let mut layer = layer();
        #[target(reduction(+: layer.total))]
        for i in 0..3 {
            layer.total += i;
            (*layer).total += 100;
        }
    }
}

#[test]
fn an_array_behind_deref_is_not_what_the_wrapper_indexes() {
    /// Counts from its end.
    #[derive(Debug)]
    struct Backwards(Vec<i64>);
    impl Deref for Backwards {
        type Target = Vec<i64>;

        fn deref(&self) -> &Vec<i64> {
            &self.0
        }
    }
    impl DerefMut for Backwards {
        fn deref_mut(&mut self) -> &mut Vec<i64> {
            &mut self.0
        }
    }
    impl Index<usize> for Backwards {
        type Output = i64;

        fn index(&self, index: usize) -> &i64 {
            &self.0[self.0.len() - 1 - index]
        }
    }
    agrees! { y;
        let mut y = Backwards(data(8));
        #[target]
        for i in 0..4 {
            (*y)[i] = y[i] + 1;
        }
    }
}

#[offload]
#[test]
#[allow(clippy::explicit_auto_deref)]
fn spellings_of_one_place_still_make_a_region() {
    let (base, locked) = (&mut layer().base, Mutex::new(data(4)));
    let (mut y, count, mut on_gpu) = (locked.lock().unwrap(), &mut AtomicU32::new(0), false);
    #[target(atomic(count), reduction(|: on_gpu))]
    for i in 0..4 {
        base.data[i] = (*base).data[i] + 1;
        (**y)[i] = y[i] - (*y)[i];
        (*count).fetch_add(1, Relaxed);
        on_gpu |= offload::on_gpu();
    }
    assert_eq!((&base.data[..], &y[..], *count.get_mut()), (&[11, 21, 31, 41][..], &[0; 4][..], 4));

    let mut plainly_on_gpu = false;
    #[target(reduction(|: plainly_on_gpu))]
    for _ in 0..4 {
        plainly_on_gpu |= offload::on_gpu();
    }
    assert_eq!(on_gpu, plainly_on_gpu);
}
