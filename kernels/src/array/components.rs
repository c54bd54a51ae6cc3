//! An index with a component for each axis.

/// An integer that is a position along an axis.
pub trait Component: Copy {
    /// One that is negative, or too large for a `usize`, lies beyond every axis.
    fn position(self) -> usize;
}

/// An index: a [`Component`], or a tuple or an array of them.
#[diagnostic::on_unimplemented(
    message = "a region cannot tell which element a `{Self}` names",
    label = "write the components, as in `[j, i]` or `(i, j)`"
)]
pub trait Components: Copy {
    /// How many it has.
    const COUNT: usize;

    /// The one for an axis below [`Self::COUNT`].
    fn get(self, axis: usize) -> usize;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Component for $ty {
            #[inline(always)]
            fn position(self) -> usize {
                if const { size_of::<Self>() > size_of::<usize>() } {
                    self.try_into().unwrap_or(usize::MAX)
                } else {
                    self as usize
                }
            }
        }

        impl Components for $ty {
            const COUNT: usize = 1;

            #[inline(always)]
            fn get(self, _: usize) -> usize {
                self.position()
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<C: Component, const COUNT: usize> Components for [C; COUNT] {
    const COUNT: usize = COUNT;

    #[inline(always)]
    fn get(self, axis: usize) -> usize {
        self[axis].position()
    }
}

macro_rules! tuples {
    ($(($($name:ident $field:tt)*))*) => {$(
        impl<$($name: Component),*> Components for ($($name,)*) {
            const COUNT: usize = [$($field),*].len();

            #[inline(always)]
            fn get(self, axis: usize) -> usize {
                [$(self.$field.position()),*][axis]
            }
        }
    )*};
}
tuples!((A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));

/// What the macro makes of `y[a][b][c]`, where the later brackets hold components too.
#[derive(Clone, Copy, PartialEq)]
pub struct Chain<I, const LATER: usize>(pub I, pub [usize; LATER]);

impl<I: Components, const LATER: usize> Chain<I, LATER> {
    /// All of them.
    #[inline(always)]
    pub fn components<const K: usize>(self) -> [usize; K] {
        const { assert!(I::COUNT + LATER == K, "this index needs one component for each axis of its array") };
        each_axis(|axis| if axis < I::COUNT { self.0.get(axis) } else { self.1[axis.wrapping_sub(I::COUNT)] })
    }
}

/// As `array::from_fn`, in a form that is quick to build and that dissolves early.
#[inline(always)]
pub fn each_axis<const K: usize>(mut value: impl FnMut(usize) -> usize) -> [usize; K] {
    let (mut values, mut axis) = ([0; K], 0);
    while axis < K {
        values[axis] = value(axis);
        axis = axis.wrapping_add(1);
    }
    values
}

/// Panics unless each component of `at` lies inside its axis.
#[inline(always)]
#[track_caller]
pub fn check_bounds<const K: usize>(at: [usize; K], shape: [usize; K]) {
    // The builder would take a loop with an exit for one of the body's own, so the usual axes get none.
    check_axis::<0, K>(at, shape);
    check_axis::<1, K>(at, shape);
    check_axis::<2, K>(at, shape);
    check_axis::<3, K>(at, shape);
    check_axis::<4, K>(at, shape);
    check_axis::<5, K>(at, shape);
    if const { K > 6 } {
        for axis in 6..K {
            check(axis, shape[axis], at[axis]);
        }
    }
}

#[inline(always)]
#[track_caller]
fn check_axis<const AXIS: usize, const K: usize>(at: [usize; K], shape: [usize; K]) {
    if const { AXIS < K } {
        check(AXIS, shape[AXIS], at[AXIS]);
    }
}

#[inline(always)]
#[track_caller]
fn check(axis: usize, len: usize, index: usize) {
    if index >= len {
        out_of_bounds(axis, len, index);
    }
}

#[cold]
#[inline(always)]
#[track_caller]
fn out_of_bounds(axis: usize, len: usize, index: usize) -> ! {
    panic!("index out of bounds: the len of axis {axis} is {len} but the index is {index}")
}

/// How many elements come before `at`, if the last axis is the fastest.
#[inline(always)]
pub fn position<const K: usize>(at: [usize; K], shape: [usize; K]) -> usize {
    let (mut before, mut axis) = (0usize, 0);
    while axis < K {
        before = before.wrapping_mul(shape[axis]).wrapping_add(at[axis]);
        axis = axis.wrapping_add(1);
    }
    before
}
