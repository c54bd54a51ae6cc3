//! Keeps the answer to a query of a written array's shape, which the region asks before it borrows the array.

/// What a query of a shape gives.
#[diagnostic::on_unimplemented(
    message = "the region writes this array, so its body can ask only for its shape, and `{Self}` is not one",
    label = "call this before the loop"
)]
pub trait Answer {
    /// The same without a borrow.
    type Kept;

    /// Copies it.
    fn keep(self) -> Self::Kept;
}

/// An answer that borrows nothing.
pub struct Kept<T>(T);

impl<T: Copy> Kept<T> {
    /// The answer.
    #[inline(always)]
    pub fn get(&self) -> T {
        self.0
    }
}

macro_rules! plain {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<$($generics)*> Answer for $ty {
            type Kept = Kept<Self>;

            #[inline(always)]
            fn keep(self) -> Kept<Self> {
                Kept(self)
            }
        }
    )*};
}
plain! {
    [] u8; [] u16; [] u32; [] u64; [] usize; [] i8; [] i16; [] i32; [] i64; [] isize;
    [T: Answer, const K: usize] [T; K];
    [T: Answer] (T, T); [T: Answer] (T, T, T); [T: Answer] (T, T, T, T);
    [T: Answer] (T, T, T, T, T); [T: Answer] (T, T, T, T, T, T);
}

/// A copy of ndarray's `shape()`, whose fixed ranks end at 6.
pub struct KeptSlice([usize; 6], usize);

impl KeptSlice {
    /// The answer.
    #[inline(always)]
    pub fn get(&self) -> &[usize] {
        &self.0[..self.1]
    }
}

impl Answer for &[usize] {
    type Kept = KeptSlice;

    #[inline(always)]
    #[track_caller]
    fn keep(self) -> KeptSlice {
        let mut kept = KeptSlice([0; _], self.len());
        assert!(self.len() <= kept.0.len(), "this shape has over 6 axes; ask for it before the loop");
        kept.0[..self.len()].copy_from_slice(self);
        kept
    }
}
