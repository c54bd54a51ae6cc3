//! image's `ImageBuffer`, whose storage is a slice of channels.

use crate::region::arrays::{Array, ArrayMut, SourceMut};
use crate::region::confirm::RegionsCallOnlyTheMethodsOfSlices;
use crate::region::listing::{Gives, Lists, ListsMut, ListsShared, PlainName, method};
use crate::region::pixels::Image;
use crate::region::writable::{Directly, Writable};
use image::{ImageBuffer, Pixel};
use offload_kernels::array::divisor::Divisor;
use offload_kernels::array::layout::Layout;
use offload_kernels::array::shaped::Shaped;
use offload_kernels::source::spaced::{Made, MakeItem};
use offload_kernels::source::{Chunks, Exclusive, Storage};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::{ptr, slice};

/// The layout of an image, whose components are `(x, y)`.
pub struct Pixels<P, C>([usize; 2], PhantomData<fn(P, C)>);
offload_kernels::copy_for_any!([P, C] Pixels<P, C>);

// SAFETY: each pixel has a run of channels of its own, which moves up with each component.
unsafe impl<P: Pixel, C> Layout<2> for Pixels<P, C> {
    type Stored = P::Subpixel;
    type Unit = P::Subpixel;
    type Element = P;
    type Array = ImageBuffer<P, C>;

    #[inline(always)]
    fn shape(&self) -> [usize; 2] {
        self.0
    }

    #[inline(always)]
    fn offset(&self, [x, y]: [usize; 2]) -> usize {
        y.wrapping_mul(self.0[0]).wrapping_add(x).wrapping_mul(P::CHANNEL_COUNT.into())
    }

    #[inline(always)]
    fn span(&self, first: [usize; 2], last: [usize; 2]) -> Range<usize> {
        self.offset(first)..self.offset(last).wrapping_add(P::CHANNEL_COUNT.into())
    }

    #[inline(always)]
    unsafe fn element(first: *mut P::Subpixel, write: bool) -> *mut P {
        // SAFETY: the pixel's channels may be borrowed so.
        unsafe {
            match write {
                true => P::from_slice_mut(slice::from_raw_parts_mut(first, P::CHANNEL_COUNT.into())),
                false => ptr::from_ref(P::from_slice(slice::from_raw_parts(first, P::CHANNEL_COUNT.into()))).cast_mut(),
            }
        }
    }
}

#[inline(always)]
fn shape<P: Pixel, C: Deref<Target = [P::Subpixel]>>(image: &ImageBuffer<P, C>) -> [usize; 2] {
    [image.width() as usize, image.height() as usize]
}

impl<P: Pixel, C: DerefMut<Target = [P::Subpixel]>> Writable<Directly> for ImageBuffer<P, C> {
    type Borrowed<'a, N>
        = Shaped<'a, &'a mut (), N, Pixels<P, C>, 2>
    where
        Self: 'a;

    #[inline]
    fn borrowed<N>(&mut self, name: N) -> Self::Borrowed<'_, N> {
        let ([width, height], channels) = (shape(self), &mut **self);
        let needed = width.saturating_mul(height).saturating_mul(P::CHANNEL_COUNT.into());
        assert!(needed <= channels.len(), "this image's container is shorter than its pixels");
        // SAFETY: the channels of every pixel are there.
        unsafe { Shaped::new(channels.written(name), Pixels([width, height], PhantomData)) }
    }
}

impl<P: Pixel, C> Image for ImageBuffer<P, C> {}

// Its `iter` and `iter_mut` are the slice's, which a trait could take over.
impl<P: Pixel, C> RegionsCallOnlyTheMethodsOfSlices for ImageBuffer<P, C> {}

impl<P: Pixel, C: Deref<Target = [P::Subpixel]>> Array for ImageBuffer<P, C> {
    type Read<'a>
        = &'a [P::Subpixel]
    where
        Self: 'a;

    #[inline]
    fn storage(&self) -> &[P::Subpixel] {
        self
    }
}

impl<P: Pixel, C: DerefMut<Target = [P::Subpixel]>> SourceMut for ImageBuffer<P, C> {
    type Write<'a, N>
        = Exclusive<'a, P::Subpixel, &'a mut (), N>
    where
        Self: 'a;

    #[inline]
    fn storage_mut<N: PlainName>(&mut self, name: N, overwritten: bool) -> Self::Write<'_, N> {
        (**self).storage_mut(name, overwritten)
    }
}

/// Makes a pixel from its channels.
pub struct Plain<P>(PhantomData<fn() -> P>);

// SAFETY: it borrows only what it is given.
unsafe impl<'a, P: Pixel + 'a> MakeItem<&'a [P::Subpixel]> for Plain<P> {
    type Item = &'a P;

    #[inline(always)]
    unsafe fn make(&self, _: usize, channels: &'a [P::Subpixel]) -> &'a P {
        P::from_slice(channels)
    }
}

// SAFETY: it borrows only what it is given.
unsafe impl<'a, P: Pixel + 'a> MakeItem<&'a mut [P::Subpixel]> for Plain<P> {
    type Item = &'a mut P;

    #[inline(always)]
    unsafe fn make(&self, _: usize, channels: &'a mut [P::Subpixel]) -> &'a mut P {
        P::from_slice_mut(channels)
    }
}

/// Makes a pixel with its `x` and `y`, in an image of this width.
pub struct Enumerated<P>(Plain<P>, Divisor);

// SAFETY: it borrows only what it is given.
unsafe impl<P, From> MakeItem<From> for Enumerated<P>
where
    Plain<P>: MakeItem<From>,
{
    type Item = (u32, u32, <Plain<P> as MakeItem<From>>::Item);

    #[inline(always)]
    unsafe fn make(&self, position: usize, channels: From) -> Self::Item {
        let (y, x) = self.1.divide(position);
        // SAFETY: any channels make a pixel.
        (x as u32, y as u32, unsafe { self.0.make(position, channels) })
    }
}

// Its own methods come before any trait's.
impl<P: Pixel, C, M, I> Gives<M, I> for ImageBuffer<P, C> {}

macro_rules! sources {
    ($($method:ident $method_mut:ident $maker:ident |$width:pat_param| $make:expr;)*) => {$(
        impl<P: Pixel, C> Lists<method::$method> for ImageBuffer<P, C> {
            type Arguments = ();
        }

        impl<P: Pixel, C> Lists<method::$method_mut> for ImageBuffer<P, C> {
            type Arguments = ();
        }

        impl<P: Pixel<Subpixel: Sync>, C: Deref<Target = [P::Subpixel]>> ListsShared<method::$method> for ImageBuffer<P, C> {
            type Sequence<'a> = Made<Chunks<&'a [P::Subpixel], true>, $maker<P>> where Self: 'a;

            #[inline]
            fn list(&self, (): ()) -> Self::Sequence<'_> {
                let shape @ [$width, _] = shape(self);
                // SAFETY: any channels make a pixel.
                unsafe { Made::new(self.storage().rows(P::CHANNEL_COUNT.into(), shape[0] * shape[1]), $make) }
            }
        }

        impl<P: Pixel<Subpixel: Send + Sync>, C: DerefMut<Target = [P::Subpixel]>> ListsMut<method::$method_mut> for ImageBuffer<P, C> {
            type Sequence<'a, N> = Made<Chunks<Exclusive<'a, P::Subpixel, &'a mut (), N>, true>, $maker<P>> where Self: 'a;

            #[inline]
            fn list_mut<N: PlainName>(&mut self, (): (), name: N) -> Self::Sequence<'_, N> {
                let shape @ [$width, _] = shape(self);
                let channels = self.storage_mut(name, false);
                // SAFETY: any channels make a pixel.
                unsafe { Made::new(channels.rows(P::CHANNEL_COUNT.into(), shape[0] * shape[1]), $make) }
            }
        }
    )*};
}
sources! {
    pixels pixels_mut Plain |_| Plain(PhantomData);
    enumerate_pixels enumerate_pixels_mut Enumerated |width| Enumerated(Plain(PhantomData), Divisor::new(width.max(1)));
}
