//! Which bytes of an array a box holds. A range is a box of one axis.

use smallvec::{SmallVec, smallvec};
use std::iter;
use std::ops::Range;

/// Places at equal distances.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub count: usize,
    /// In bytes.
    pub stride: usize,
}

type Axes = SmallVec<[Axis; 3]>;

/// Some bytes of an array, in *runs* of one length. They are *packed* if they follow each other with no gaps.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// The offset of the first byte in the array.
    start: usize,
    /// The innermost first, which is a run's bytes. Each stride is a multiple of the one before, and at least that
    /// times its count. Only an empty part has a count of 0, and it has no other axis.
    axes: Axes,
}

impl From<Range<usize>> for Part {
    fn from(bytes: Range<usize>) -> Self {
        Self { start: bytes.start, axes: smallvec![Axis { count: bytes.len(), stride: 1 }] }
    }
}

impl Part {
    /// The box from `at` on with the lengths `lens`. It lies inside an array of `shape`, whose last axis is contiguous
    /// and whose elements have `size` bytes. Axes that continue each other become one.
    pub fn of_box(at: &[usize], lens: &[usize], shape: &[usize], size: usize) -> Self {
        if size == 0 || lens.contains(&0) {
            return Self::from(0..0);
        }
        let (mut part, mut stride) = (Self::from(0..size), size);
        for ((&first, &count), &len) in at.iter().zip(lens).zip(shape).rev() {
            part.start += first * stride;
            match part.axes.last_mut() {
                Some(inner) if inner.count * inner.stride == stride => inner.count *= count,
                _ if count == 1 => {}
                _ => part.axes.push(Axis { count, stride }),
            }
            stride *= len;
        }
        part
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn bytes(&self) -> usize {
        self.bytes_inside(self.axes.len())
    }

    /// The length of each run.
    pub fn width(&self) -> usize {
        self.axes[0].count
    }

    /// The axes along which the runs lie, the innermost first. A range has none.
    pub fn outer_axes(&self) -> &[Axis] {
        &self.axes[1..]
    }

    /// Each run's offset when packed, and its place in the array.
    pub fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.runs_of(0..self.bytes())
    }

    /// As [`Self::runs`], but cut to `span` of the array.
    pub fn runs_within(&self, span: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.runs_of(self.bytes_before(span.start)..self.bytes_before(span.end))
    }

    /// Packs the part of `array` at `to`.
    ///
    /// # Safety
    /// The part lies inside the array, and `to` has room for it elsewhere.
    pub unsafe fn gather(&self, array: *const u8, to: *mut u8) {
        for (packed, run) in self.runs() {
            // SAFETY: the run lies inside the array, and among the packed bytes.
            unsafe { to.add(packed).copy_from_nonoverlapping(array.add(run.start), run.len()) };
        }
    }

    /// Sets the part of `array` to the packed bytes at `from`.
    ///
    /// # Safety
    /// The part lies inside the array, and `from` holds as many bytes elsewhere.
    pub unsafe fn scatter(&self, array: *mut u8, from: *const u8) {
        for (packed, run) in self.runs() {
            // SAFETY: the run lies inside the array, and among the packed bytes.
            unsafe { array.add(run.start).copy_from_nonoverlapping(from.add(packed), run.len()) };
        }
    }

    /// Into how many boxes of at most `most` bytes [`Self::piece`] cuts it. It is not empty.
    pub fn pieces(&self, most: usize) -> usize {
        let (axis, each) = self.cut(most);
        self.axes[axis].count.div_ceil(each) * (self.bytes() / self.bytes_inside(axis + 1))
    }

    /// The box with this number, and its offset among the packed bytes, where it has no gaps.
    pub fn piece(&self, number: usize, most: usize) -> (usize, Self) {
        let (axis, each) = self.cut(most);
        let count = self.axes[axis].count;
        let (outer, first) = (number / count.div_ceil(each), number % count.div_ceil(each) * each);
        let packed = (outer * count + first) * self.bytes_inside(axis);
        let mut axes = Axes::from_slice(&self.axes[..=axis]);
        axes[axis].count = each.min(count - first);
        (packed, Self { start: self.offset_of(packed), axes })
    }

    /// The outermost axis of which a place has at most `most` bytes, and how many of its places have.
    fn cut(&self, most: usize) -> (usize, usize) {
        let axis = (1..self.axes.len()).rfind(|&axis| self.bytes_inside(axis) <= most).unwrap_or(0);
        (axis, most / self.bytes_inside(axis))
    }

    /// The bytes at one place of `axis`.
    fn bytes_inside(&self, axis: usize) -> usize {
        self.axes[..axis].iter().map(|axis| axis.count).product()
    }

    fn runs_of(&self, mut packed: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        iter::from_fn(move || {
            let first = packed.clone().next()?;
            let (start, len) = (self.offset_of(first), packed.len().min(self.width() - first % self.width()));
            packed.start += len;
            Some((first, start..start + len))
        })
    }

    /// Where in the array a packed byte belongs.
    fn offset_of(&self, mut packed: usize) -> usize {
        let mut offset = self.start;
        for axis in &self.axes {
            offset += packed % axis.count * axis.stride;
            packed /= axis.count;
        }
        offset
    }

    /// How many of its bytes lie before `offset` in the array.
    fn bytes_before(&self, offset: usize) -> usize {
        let (mut before, mut rest) = (0, offset.saturating_sub(self.start));
        for (number, axis) in self.axes.iter().enumerate().rev() {
            let passed = axis.count.min(rest / axis.stride);
            before += passed * self.bytes_inside(number);
            if passed == axis.count {
                break;
            }
            rest %= axis.stride;
        }
        before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: [usize; 3] = [3, 2, 3];
    const SIZE: usize = 2;

    /// Every box of `SHAPE`, with the offsets of its bytes.
    fn all_boxes() -> Vec<(Part, Vec<usize>)> {
        let ranges = |len: usize| (0..=len).flat_map(move |start| (start..=len).map(move |end| start..end));
        let mut boxes = Vec::new();
        for (k, j) in ranges(SHAPE[0]).flat_map(|k| ranges(SHAPE[1]).map(move |j| (k.clone(), j))) {
            for i in ranges(SHAPE[2]) {
                let holds = |at: usize| k.contains(&(at / 6)) && j.contains(&(at / 3 % 2)) && i.contains(&(at % 3));
                let part = Part::of_box(&[k.start, j.start, i.start], &[k.len(), j.len(), i.len()], &SHAPE, SIZE);
                boxes.push((part, (0..18 * SIZE).filter(|offset| holds(offset / SIZE)).collect()));
            }
        }
        boxes
    }

    /// Each byte's offset when packed, and in the array.
    fn places(runs: impl Iterator<Item = (usize, Range<usize>)>) -> Vec<(usize, usize)> {
        runs.flat_map(|(packed, run)| (packed..).zip(run)).collect()
    }

    #[test]
    fn runs_within_a_span_are_the_boxs_bytes_there() {
        for (part, offsets) in all_boxes() {
            for span in (0..38).flat_map(|start| [0, 1, 5, 13, 40].map(|len| start..start + len)) {
                let expected = offsets.iter().copied().enumerate().filter(|(_, offset)| span.contains(offset));
                assert_eq!(places(part.runs_within(span.clone())), Vec::from_iter(expected), "{part:?} {span:?}");
            }
        }
    }

    #[test]
    fn pieces_are_small_and_make_up_the_box() {
        for (part, offsets) in all_boxes().into_iter().filter(|(_, offsets)| !offsets.is_empty()) {
            for most in 1..=offsets.len() + 1 {
                let mut found = Vec::new();
                for (packed, piece) in (0..part.pieces(most)).map(|number| part.piece(number, most)) {
                    assert!(packed == found.len() && (1..=most).contains(&piece.bytes()), "{part:?} {most}");
                    found.extend(piece.runs().flat_map(|(_, run)| run));
                }
                assert_eq!((&found, part.pieces(most) == 1), (&offsets, most >= offsets.len()), "{part:?} {most}");
            }
        }
    }
}
