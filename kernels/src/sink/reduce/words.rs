//! Passes a value of any type between threads, a word at a time.

use crate::intrinsics::team::Word;
use core::mem::MaybeUninit;

/// Passes each word of `value` through `exchange`.
///
/// # Safety
/// The words that it gives make up a `T`.
#[inline(always)]
pub(crate) unsafe fn by_words<T: Copy>(value: T, exchange: impl Fn(Word) -> Word) -> T {
    /// Its size is a whole number of words.
    #[repr(C, align(4))]
    struct Padded<T>(T);

    let mut padded = MaybeUninit::new(Padded(value));
    let (words, mut number) = (padded.as_mut_ptr().cast::<Word>(), 0);
    // SAFETY: the words lie inside `padded`, and end as a `T`.
    unsafe {
        while number < size_of::<Padded<T>>() / size_of::<Word>() {
            words.add(number).write(exchange(words.add(number).read()));
            number = number.wrapping_add(1);
        }
        padded.assume_init().0
    }
}
