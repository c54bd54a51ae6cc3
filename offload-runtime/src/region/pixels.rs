//! Confirms that `put_pixel` and its kin, which the macro knows by name, are those of image's `ImageBuffer`.

use super::pointers::each_exclusive_pointer;

/// A type whose `put_pixel`, `get_pixel_mut` and `get_pixel` do what an index does.
#[diagnostic::on_unimplemented(
    message = "a region cannot write `{Self}` through this method",
    label = "it stands for an index only on an `ImageBuffer`, with the feature `image` of `offload-rs`",
    note = "for a type of your own, implement `offload::Strided` and index it"
)]
pub trait Image {}

macro_rules! through {
    ($ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<A: Image + ?Sized> Image for $ty {}
    };
}
each_exclusive_pointer!(through);

/// Compiles only for an image.
pub fn expect_image<A: Image + ?Sized>(_: &A) {}

/// The receiver of such a write that no clause declares, as in `Unmapped(&image).offload_verdict()`.
///
/// Method resolution tries [`UnmappedImage`] first, and needs one more `&` for [`UnmappedOther`].
pub struct Unmapped<'a, A: ?Sized>(pub &'a A);

/// For an image.
pub trait UnmappedImage: Sized {
    /// What [`expect_mapped`] refuses.
    fn offload_verdict(self) -> Self {
        self
    }
}

/// For any other type, whose method may write nothing.
pub trait UnmappedOther: Sized {
    /// What [`expect_mapped`] takes.
    fn offload_verdict(self) {}
}

impl<A: Image + ?Sized> UnmappedImage for Unmapped<'_, A> {}
impl<A: ?Sized> UnmappedOther for &Unmapped<'_, A> {}

/// Holds for `()` alone.
#[diagnostic::on_unimplemented(
    message = "a write through a method must be declared: add `map(tofrom: ..)` with this image to `#[target]`",
    label = "this image is written"
)]
pub trait Mapped {}

#[diagnostic::do_not_recommend]
impl Mapped for () {}

/// Compiles only for what is no image.
pub fn expect_mapped(_: impl Mapped) {}
