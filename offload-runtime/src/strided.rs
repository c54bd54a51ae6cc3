//! `Strided`, by which a region writes a type of the user's own.

/// A type of your own with `N` axes, which a region can then write at an index of several components.
///
/// The element with components `c`, which count from 0, is `storage()[c[0] * strides()[0] + c[1] * strides()[1] + ..]`.
/// The type's own `Index` and `IndexMut` must agree with that, since a region that writes it calls neither.
///
/// A region panics before it starts if the strides overlap, or pass the end of the storage.
///
/// ```
/// use offload::{Buffer, Strided, offload};
/// use std::ops::{Index, IndexMut};
///
/// struct Field {
///     data: Buffer<f32>,
///     width: usize,
/// }
///
/// impl Index<(usize, usize)> for Field {
///     type Output = f32;
///
///     fn index(&self, (i, j): (usize, usize)) -> &f32 {
///         &self.data[i + j * self.width]
///     }
/// }
///
/// impl IndexMut<(usize, usize)> for Field {
///     fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f32 {
///         &mut self.data[i + j * self.width]
///     }
/// }
///
/// impl Strided<2> for Field {
///     type Storage = Buffer<f32>;
///
///     fn storage(&mut self) -> &mut Buffer<f32> {
///         &mut self.data
///     }
///
///     fn shape(&self) -> [usize; 2] {
///         [self.width, self.data.len() / self.width]
///     }
///
///     fn strides(&self) -> [usize; 2] {
///         [1, self.width]
///     }
/// }
///
/// #[offload]
/// fn mark_right_edge(field: &mut Field) {
///     let [width, height] = field.shape();
///     #[target]
///     for j in 0..height {
///         field[(width - 1, j)] = 1.0;
///     }
/// }
///
/// let mut field = Field { data: Buffer::filled(0.0, 4), width: 2 };
/// mark_right_edge(&mut field);
/// assert_eq!(field.data[..], [0.0, 1.0, 0.0, 1.0]);
/// ```
pub trait Strided<const N: usize> {
    /// What holds the elements: a `Buffer<T>`, a `Vec<T>` or a `[T]`.
    type Storage: ?Sized;

    /// Borrows all of it.
    fn storage(&mut self) -> &mut Self::Storage;

    /// The length of each axis.
    fn shape(&self) -> [usize; N];

    /// How many elements apart the neighbours lie along each axis.
    fn strides(&self) -> [usize; N];
}
