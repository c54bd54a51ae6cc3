//! The containers whose raw pointer leads to strided elements. What is not exactly as expected here is not followed.

use crate::known::debug_info::Node;
use crate::known::paths;
use offload_kernels::contract::captures::{Axis, Number};

const WORD: usize = size_of::<usize>();

/// Each container's path, the crate and version that its reader knows, and that reader.
const CONTAINERS: [(&str, &str, Reader); 7] = [
    (paths::NDARRAY_BASE, NDARRAY, array_base),
    (paths::NDARRAY_REF, NDARRAY, array_ref),
    (paths::NDARRAY_RAW_REF, NDARRAY, |_| Err(Refusal::Raw)),
    (paths::NDARRAY_LAYOUT_REF, NDARRAY, |_| Err(Refusal::Raw)),
    (paths::NALGEBRA_VIEW, NALGEBRA, |node| view_storage(node, false)),
    (paths::NALGEBRA_VIEW_MUT, NALGEBRA, |node| view_storage(node, true)),
    (paths::SHARED_ELEMENTS, concat!("offload-rs ", env!("CARGO_PKG_VERSION")), shared_elements),
];
const NDARRAY: &str = "ndarray 0.17";
const NALGEBRA: &str = "nalgebra 0.35";

type Reader = for<'a> fn(Part<'a>) -> Result<Container<'a>, Refusal>;

/// Its offsets are those in the value that holds it.
pub(super) struct Container<'a> {
    /// The pointer to the element whose components are all 0.
    pub at: usize,
    pub element: Node<'a>,
    pub axes: Vec<Axis>,
    /// See `View::owner_at`.
    pub owner_at: Option<usize>,
    /// Whoever has the container to itself can change the elements.
    pub is_mutable: bool,
}

enum Refusal {
    Fields,
    Raw,
    DynamicRank,
    Storage,
}

/// The container of the type `node` at the offset `at`, or why it cannot be copied. `None` if the type is no container.
pub(super) fn container<'a>(node: Node<'a>, path: &str, at: usize) -> Option<Result<Container<'a>, String>> {
    let (_, version, read) = CONTAINERS.iter().find(|(known, ..)| *known == path)?;
    Some(read(Part { node, at }).map_err(|refusal| match refusal {
        Refusal::Fields => format!(
            "its type `{path}` does not have the fields that it has in {version}, which is the supported version. Use \
             that version, or take a slice of the elements before the loop"
        ),
        Refusal::Raw => "it is a raw view, whose elements may not exist. Use an `ArrayView` or an `&ArrayRef`".into(),
        Refusal::DynamicRank => {
            "its number of axes is not in its type. Fix that before the loop, with `into_dimensionality`".into()
        }
        Refusal::Storage => "it may share its elements with other arrays. Take its `view()` before the loop".into(),
    }))
}

/// What an `Axes` at the offset `at` holds.
pub(super) fn axes(node: Node<'_>, at: usize) -> Option<Vec<Axis>> {
    own_axes(Part { node, at }).ok()
}

/// Whether a wide pointer to this type always has the length 0, so that the type is as good as sized.
pub(super) fn has_empty_tail(node: Node<'_>) -> bool {
    let part = Part { node, at: 0 };
    part.is(paths::NDARRAY_REF) && array_ref(part).is_ok()
}

/// A value, and its offset in the holder.
#[derive(Clone, Copy)]
struct Part<'a> {
    node: Node<'a>,
    at: usize,
}

impl<'a> Part<'a> {
    fn is(self, path: &str) -> bool {
        self.node.path().split('<').next() == Some(path)
    }

    /// Its members, which must be exactly these.
    fn fields<const N: usize>(self, names: [&str; N]) -> Result<[Self; N], Refusal> {
        let is_struct = self.node.tag() == "structure_type" && self.node.is_readable();
        expect(is_struct && self.node.elements().map(Node::name).eq(names))?;
        let part = |member: Node<'a>| {
            Some(Self { node: member.base().filter(|_| member.is_readable())?, at: self.at + member.offset() })
        };
        let parts: Option<Vec<_>> = self.node.elements().map(part).collect();
        parts.and_then(|parts| parts.try_into().ok()).ok_or(Refusal::Fields)
    }

    /// It is a `usize` or an `isize`.
    fn word(self) -> Result<Number, Refusal> {
        expect(["usize", "isize"].contains(&&*self.node.name())).map(|()| Number::At(self.at))
    }

    /// It is an array of those.
    fn words(self) -> Result<Vec<Number>, Refusal> {
        let node = self.node.base().filter(|_| self.node.tag() == "array_type").ok_or(Refusal::Fields)?;
        (0..self.node.size() / WORD).map(|k| Self { node, at: self.at + k * WORD }.word()).collect()
    }

    /// What it points to. It is a thin pointer, or wraps one.
    fn pointee(self) -> Result<Node<'a>, Refusal> {
        let pointer = self.node.only_pointer().filter(|_| self.node.size() == WORD);
        pointer.and_then(|(_, pointer)| pointer.base()).ok_or(Refusal::Fields)
    }
}

fn expect(holds: bool) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(Refusal::Fields)
}

fn paired(shape: Vec<Number>, strides: Vec<Number>) -> Result<Vec<Axis>, Refusal> {
    expect(shape.len() == strides.len())?;
    Ok(shape.into_iter().zip(strides).map(|(len, stride)| Axis { len, stride }).collect())
}

/// One that is only read, and owns nothing.
fn borrowed(pointer: Part<'_>, axes: Vec<Axis>) -> Result<Container<'_>, Refusal> {
    Ok(Container { at: pointer.at, element: pointer.pointee()?, axes, owner_at: None, is_mutable: false })
}

fn array_base(array: Part<'_>) -> Result<Container<'_>, Refusal> {
    let [data, parts] = array.fields(["data", "parts"])?;
    let container = array_parts(parts)?;
    if data.is(paths::NDARRAY_OWNED) {
        let [owner, len, capacity] = data.fields(["ptr", "len", "capacity"])?;
        owner.pointee().and(len.word()).and(capacity.word())?;
        Ok(Container { owner_at: Some(owner.at), is_mutable: true, ..container })
    } else if data.is(paths::NDARRAY_VIEW) {
        let reference = data.node.argument().filter(|_| data.node.size() == 0).ok_or(Refusal::Fields)?.name();
        expect(reference.starts_with('&'))?;
        Ok(Container { is_mutable: reference.starts_with("&mut "), ..container })
    } else {
        Err(if data.is(paths::NDARRAY_RAW_VIEW) { Refusal::Raw } else { Refusal::Storage })
    }
}

fn array_ref(array: Part<'_>) -> Result<Container<'_>, Refusal> {
    let [layout] = array.fields(["__0"])?;
    let [parts] = layout.fields(["__0"])?;
    Ok(Container { is_mutable: true, ..array_parts(parts)? })
}

fn array_parts(parts: Part<'_>) -> Result<Container<'_>, Refusal> {
    let [pointer, shape, strides, _] = parts.fields(["ptr", "dim", "strides", "_dst_control"])?;
    let ([shape], [strides]) = (shape.fields(["index"])?, strides.fields(["index"])?);
    if shape.is(paths::NDARRAY_DYNAMIC) {
        return Err(Refusal::DynamicRank);
    }
    expect(parts.node.size() == WORD + shape.node.size() + strides.node.size())?;
    borrowed(pointer, paired(shape.words()?, strides.words()?)?)
}

fn view_storage(storage: Part<'_>, is_mutable: bool) -> Result<Container<'_>, Refusal> {
    let [pointer, shape, strides, marker] = storage.fields(["ptr", "shape", "strides", "_phantoms"])?;
    expect(marker.node.size() == 0)?;
    let dimension = |part: Part| match part.node.path().strip_prefix(paths::NALGEBRA_CONST) {
        Some(argument) => argument.trim_matches(['<', '>']).parse().map(Number::Fixed).map_err(|_| Refusal::Fields),
        None => expect(part.is(paths::NALGEBRA_DYN)).and(part.fields(["__0"])).and_then(|[value]| value.word()),
    };
    let pair = |pair: Part| pair.fields(["__0", "__1"])?.into_iter().map(dimension).collect::<Result<_, _>>();
    Ok(Container { is_mutable, ..borrowed(pointer, paired(pair(shape)?, pair(strides)?)?)? })
}

fn shared_elements(elements: Part<'_>) -> Result<Container<'_>, Refusal> {
    let [first, axes] = elements.fields(["first", "axes"])?;
    borrowed(first, own_axes(axes)?)
}

fn own_axes(axes: Part<'_>) -> Result<Vec<Axis>, Refusal> {
    let [shape, strides] = axes.fields(["shape", "strides"])?;
    paired(shape.words()?, strides.words()?)
}
