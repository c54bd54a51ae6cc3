//! Where one thread keeps what its iterations put out, and how that reaches the program's arrays.

use crate::buffer::{Buffer, Problem, Segment, refuse_on_gpu};
use crate::compare::frozen;
use crate::trace::Cause;
use offload_kernels::ordered::{FoldInOrder, Joined, Outputs, Push, Pushed};
use smallvec::SmallVec;

/// Why an array cannot grow.
pub struct Refusal(pub(crate) Problem);

/// Who adds to an array. A kernel has no such thing.
#[derive(Clone, Copy)]
pub struct Author(pub(crate) Option<Cause>);

/// What a GPU has pushed.
pub struct Segments(pub(crate) Vec<Segment>);

/// An array that a region can push onto, whatever its elements.
pub trait Growing {
    /// Its length.
    fn count(&self) -> usize;

    /// Undoes appending.
    fn cut_back(&mut self, len: usize, by: Author);

    /// The same, but it gives the bytes of those elements, and runs no destructor.
    fn take_back(&mut self, len: usize, by: Author) -> Result<Vec<u8>, Refusal>;

    /// Appends them, or else changes no element.
    ///
    /// # Safety
    /// They hold valid elements, with no pointers.
    unsafe fn append_segments(&mut self, segments: Segments, by: Author) -> Result<(), Refusal>;
}

/// A `Vec` or a `Buffer`.
pub trait Pushable: Growing {
    /// The type of its elements.
    type Element;

    /// Appends them, or else changes no element.
    #[track_caller]
    fn append_values(&mut self, values: Vec<Self::Element>, by: Author) -> Result<(), Refusal>;
}

impl<T> Growing for Vec<T> {
    #[inline]
    fn count(&self) -> usize {
        self.len()
    }

    fn cut_back(&mut self, len: usize, _: Author) {
        self.truncate(len);
    }

    fn take_back(&mut self, len: usize, _: Author) -> Result<Vec<u8>, Refusal> {
        let bytes = size_of::<T>() * (self.len() - len);
        // SAFETY: the elements from `len` on are there, and are then forgotten.
        unsafe {
            self.set_len(len);
            Ok(frozen(self.as_ptr().add(len).cast(), bytes))
        }
    }

    unsafe fn append_segments(&mut self, Segments(segments): Segments, by: Author) -> Result<(), Refusal> {
        // SAFETY: they hold valid elements.
        unsafe { Segment::append_to(&segments, self, by.cause()) }.map_err(Refusal)
    }
}

impl<T> Pushable for Vec<T> {
    type Element = T;

    #[inline]
    fn append_values(&mut self, mut values: Self, _: Author) -> Result<(), Refusal> {
        match self.capacity() {
            0 => *self = values,
            _ => self.append(&mut values),
        }
        Ok(())
    }
}

impl<T> Growing for Buffer<T> {
    #[inline]
    fn count(&self) -> usize {
        self.len()
    }

    fn cut_back(&mut self, len: usize, by: Author) {
        // It has just grown, so only a GPU that has failed can refuse, and then its elements are gone anyway.
        let _ = self.cut(len, by.cause());
    }

    fn take_back(&mut self, len: usize, by: Author) -> Result<Vec<u8>, Refusal> {
        self.change_on_host(by.cause(), |elements| elements.take_back(len, by)).map_err(Refusal)?
    }

    unsafe fn append_segments(&mut self, Segments(segments): Segments, by: Author) -> Result<(), Refusal> {
        // SAFETY: they hold valid elements.
        unsafe { Self::append_segments(self, segments, by.cause()) }.map_err(Refusal)
    }
}

impl<T> Pushable for Buffer<T> {
    type Element = T;

    #[inline]
    fn append_values(&mut self, values: Vec<T>, by: Author) -> Result<(), Refusal> {
        refuse_on_gpu();
        self.append(values, by.cause()).map_err(Refusal)
    }
}

impl Author {
    fn cause(self) -> Cause {
        self.0.expect("only the host moves data")
    }
}

/// Outputs that the host, or one thread of a GPU, can keep.
pub trait Kept: Outputs {
    /// What consecutive iterations have put out.
    type Store: Default + Send;

    /// Adds the next iteration's.
    fn keep(&self, store: &mut Self::Store, slots: Self::Slots);

    /// As `Sink::is_primed`.
    #[inline(always)]
    fn is_primed(_store: &Self::Store) -> bool {
        true
    }

    /// Puts a store in its place, behind those of the earlier iterations.
    ///
    /// # Safety
    /// The places are on this processor.
    #[track_caller]
    unsafe fn commit(&mut self, store: Self::Store, by: Author) -> Result<(), Refusal>;

    /// Shows the arrays, in the order of `Outputs::bind_pushes`.
    #[inline(always)]
    fn each_array(&mut self, _visit: &mut dyn FnMut(&mut dyn Growing)) {}
}

impl Kept for () {
    type Store = ();

    #[inline(always)]
    fn keep(&self, (): &mut (), (): ()) {}

    #[inline(always)]
    unsafe fn commit(&mut self, (): (), _: Author) -> Result<(), Refusal> {
        Ok(())
    }
}

impl<F: Kept, G: Kept> Kept for (F, G) {
    type Store = (F::Store, G::Store);

    #[inline(always)]
    fn keep(&self, store: &mut Self::Store, slots: Self::Slots) {
        self.0.keep(&mut store.0, slots.0);
        self.1.keep(&mut store.1, slots.1);
    }

    #[inline(always)]
    fn is_primed(store: &Self::Store) -> bool {
        F::is_primed(&store.0) && G::is_primed(&store.1)
    }

    #[inline(always)]
    unsafe fn commit(&mut self, store: Self::Store, by: Author) -> Result<(), Refusal> {
        // SAFETY: the places of both halves are here.
        unsafe {
            self.0.commit(store.0, by)?;
            self.1.commit(store.1, by)
        }
    }

    #[inline(always)]
    fn each_array(&mut self, visit: &mut dyn FnMut(&mut dyn Growing)) {
        self.0.each_array(visit);
        self.1.each_array(visit);
    }
}

impl<P: Pushable<Element: Send>, const K: usize, N: Fn() -> &'static str> Kept for Push<P::Element, K, &mut P, N> {
    type Store = Vec<P::Element>;

    #[inline(always)]
    fn keep(&self, store: &mut Self::Store, Pushed(slots): Self::Slots) {
        for value in slots.into_iter().flatten() {
            store.push(value);
        }
    }

    #[inline(always)]
    unsafe fn commit(&mut self, store: Self::Store, by: Author) -> Result<(), Refusal> {
        self.array.append_values(store, by)
    }

    #[inline(always)]
    fn each_array(&mut self, visit: &mut dyn FnMut(&mut dyn Growing)) {
        visit(self.array);
    }
}

impl<T: Copy + Send + Sync, F: Fn(&mut T, T) + Sync> Kept for FoldInOrder<'_, T, F> {
    type Store = Option<T>;

    #[inline(always)]
    fn keep(&self, store: &mut Option<T>, slot: Option<T>) {
        self.join(store, slot);
    }

    #[inline(always)]
    fn is_primed(store: &Option<T>) -> bool {
        store.is_some()
    }

    #[inline(always)]
    unsafe fn commit(&mut self, store: Option<T>, _: Author) -> Result<(), Refusal> {
        // SAFETY: the place is here.
        unsafe {
            let mut total = self.result.load();
            self.join(&mut total, store);
            self.result.store(total, None);
        }
        Ok(())
    }
}

/// Has `append` add to the arrays of `outputs`. If it fails, each is cut back to what it was.
pub(crate) fn all_or_none<O: Kept>(
    outputs: &mut O,
    by: Author,
    append: impl FnOnce(&mut O) -> Result<(), Refusal>,
) -> Result<(), Problem> {
    let mut lengths = SmallVec::<[usize; 2]>::new();
    outputs.each_array(&mut |array| lengths.push(array.count()));
    append(outputs).map_err(|Refusal(problem)| {
        let mut lengths = lengths.into_iter();
        outputs.each_array(&mut |array| array.cut_back(lengths.next().expect("each has one"), by));
        problem
    })
}
