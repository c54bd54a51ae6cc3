//! Contents that are described and not stored, so that `filled` and `fill` move no array.

use crate::device::Device;
use crate::driver::{Ends, Pattern, Result};
use crate::model::address::{DeviceAddress, HostAddress};
use crate::model::part::Part;
use crate::trace::Cause;
use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Each patch is a transfer of its own.
const MOST_PATCHES: usize = 16;

/// The bytes of values, which may include padding.
type Bytes = Box<[MaybeUninit<u8>]>;

/// One element over and over, and what `write` has changed since.
#[derive(Clone)]
pub(super) struct LazyFill {
    element: Bytes,
    /// The element is a primitive number, and so has no padding. Only then may its bytes be looked at.
    is_number: bool,
    /// Parts and their packed bytes, the oldest first.
    patches: Vec<(Part, Bytes)>,
}

impl LazyFill {
    pub fn new<T: Copy>(value: T) -> Self {
        // SAFETY: the value has that many bytes.
        let element = unsafe { snapshot((&raw const value).cast(), size_of::<T>()) };
        Self { element, is_number: is_number::<T>(), patches: Vec::new() }
    }

    pub fn has_patches(&self) -> bool {
        !self.patches.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.patches.len() < MOST_PATCHES
    }

    /// # Safety
    /// `from` holds the bytes of `part`.
    pub unsafe fn patch(&mut self, part: &Part, from: *const u8) {
        // SAFETY: `from` is readable for that many bytes.
        self.patches.push((part.clone(), unsafe { snapshot(from, part.bytes()) }));
    }

    /// Packs the bytes of `part`, which is whole elements, at `to`.
    ///
    /// # Safety
    /// `to` has room for them.
    pub unsafe fn make_on_host(&self, part: &Part, to: *mut u8) {
        if part.bytes() == 0 {
            return;
        }
        // SAFETY: every copy stays among the part's packed bytes.
        unsafe {
            to.copy_from_nonoverlapping(self.element.as_ptr().cast(), self.element.len());
            doublings(self.element.len(), part.bytes())
                .for_each(|(at, len)| to.add(at).copy_from_nonoverlapping(to, len));
            for (patch, bytes) in &self.patches {
                for (packed, run) in part.runs() {
                    for (in_patch, shared) in patch.runs_within(run.clone()) {
                        to.add(packed + (shared.start - run.start))
                            .copy_from_nonoverlapping(bytes[in_patch..].as_ptr().cast(), shared.len());
                    }
                }
            }
        }
    }

    /// # Safety
    /// `to` has room for `size` bytes, which is the whole array and not 0, and no work in flight uses it.
    pub unsafe fn make_on_device(
        &self,
        device: &'static Device,
        to: DeviceAddress,
        size: usize,
        cause: Cause,
    ) -> Result<()> {
        let (element, context) = (&*self.element, &device.context);
        let seeds = self.seeds(size);
        // SAFETY: every operation stays inside the array, and has ended when its call returns.
        unsafe {
            let seeded = seeds.last().map_or(element.len(), |(span, _)| span.end);
            device.on_copy_stream(|copy_stream| {
                if seeds.is_empty() {
                    context.copy(
                        Ends::Up { to, from: HostAddress::of(element.as_ptr()) },
                        element.len(),
                        copy_stream.stream,
                    )?;
                }
                for (span, pattern) in &seeds {
                    context.set(to + span.start, *pattern, span.len(), copy_stream.stream)?;
                }
                doublings(seeded, size).try_for_each(|(at, len)| {
                    context.copy(Ends::WithinDevice { to: to + at, from: to }, len, copy_stream.stream)
                })
            })?;
            self.patches.iter().try_for_each(|(part, bytes)| device.upload_part(to, part, bytes.as_ptr().cast(), cause))
        }
    }

    /// For a number, what sets all `size` bytes if the driver can, or else the first element. Nothing for other types.
    fn seeds(&self, size: usize) -> Vec<(Range<usize>, Pattern)> {
        if !self.is_number {
            return Vec::new();
        }
        // SAFETY: all of a number's bytes are initialised.
        let element = unsafe { self.element.assume_init_ref() };
        let patterns: Vec<_> = match element.as_chunks() {
            (words, []) => words.iter().map(|&word| Pattern::Word(u32::from_ne_bytes(word))).collect(),
            _ => element.iter().map(|&byte| Pattern::Byte(byte)).collect(),
        };
        let width = self.element.len() / patterns.len();
        if patterns.iter().all(|pattern| *pattern == patterns[0]) {
            return vec![(0..size, patterns[0])];
        }
        patterns.into_iter().enumerate().map(|(k, pattern)| (k * width..(k + 1) * width, pattern)).collect()
    }
}

/// The offsets and lengths of copies from the start of an array that extend its first `done` bytes to `size`.
fn doublings(done: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
    let offsets = std::iter::successors(Some(done), |at| at.checked_mul(2));
    offsets.take_while(move |&at| at < size).map(move |at| (at, at.min(size - at)))
}

/// # Safety
/// `from` is readable for `len` bytes.
unsafe fn snapshot(from: *const u8, len: usize) -> Bytes {
    // SAFETY: the bytes are readable, and need not be initialised.
    unsafe { std::slice::from_raw_parts(from.cast(), len) }.into()
}

/// Whether `T`, which need not be `'static`, is a primitive number, `bool` or `char`.
pub(super) fn is_number<T>() -> bool {
    trait Identify {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }
    impl<T> Identify for PhantomData<T> {
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<T>()
        }
    }
    // SAFETY: the value holds nothing that could dangle, and its id is compared only with those of types that have no
    // lifetimes.
    let id = unsafe { std::mem::transmute::<&dyn Identify, &(dyn Identify + 'static)>(&PhantomData::<T>) }.id();
    macro_rules! ids {
        ($($ty:ty)*) => { [$(TypeId::of::<$ty>()),*] };
    }
    ids!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char).contains(&id)
}
