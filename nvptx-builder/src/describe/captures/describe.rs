//! From debug info to [`Type`]s. What it does not understand becomes an [`Obstacle`].

use super::shape;
use super::tail::Tail;
use super::types::{Cause, Field, Kind, Obstacle, Ownership, Strides, Type, Variant};
use super::views::{self, Container};
use crate::known::debug_info::{Node, WidePointer};
use crate::known::paths;
use offload_kernels::contract::binding::BufferHeader;
use offload_kernels::contract::captures::{Axis, Number};
use std::collections::HashMap;
use std::mem::offset_of;
use std::ops::Range;

/// An array held by value is described element by element if that gives no more fields than this.
const UNROLLED_FIELDS: usize = 64;

/// Describes `root`, which gets the index 0, and every type that it leads to. If it `is_exclusive`, so is what it owns
/// or borrows mutably.
pub(super) fn describe(root: Node<'_>, is_exclusive: bool) -> Vec<Type> {
    let mut describer = Describer { is_exclusive, ..Describer::default() };
    describer.intern(root, Shape::Sized);
    let mut types = Vec::new();
    while let Some(&(node, shape, is_exclusive)) = describer.found.get(types.len()) {
        describer.is_exclusive = is_exclusive;
        types.push(describer.describe(node, shape));
    }
    let mut changed: Vec<_> = (0..types.len()).filter(|&index| types[index].is_exclusive).collect();
    changed.extend(types.iter().flat_map(|ty| &ty.fields).filter_map(|field| match field.kind {
        Kind::Buffer { element, is_exclusive: true } | Kind::View { element, is_exclusive: true, .. } => Some(element),
        _ => None,
    }));
    for index in changed {
        types[index].shape = match describer.found[index] {
            (_, Shape::EndsInSlice, _) => shape::Shape::unknown(),
            (node, ..) => shape::Shape::of(node),
        };
    }
    types
}

/// What a node stands for. For a slice, the node is that of its elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    Sized,
    Slice,
    EndsInSlice,
}

/// Where a walk is, within the type that it describes.
#[derive(Clone, Default)]
struct Place {
    at: usize,
    when: Vec<Variant>,
    path: String,
    /// The standard library's type that the path ends at. Its private fields mean nothing to the user.
    owner: Option<String>,
}

impl Place {
    /// A field at `offset` in a value of this `size`.
    fn field(&self, offset: usize, size: usize, kind: Kind) -> Field {
        Field {
            at: self.at + offset,
            extent: self.at..self.at + size,
            kind,
            when: self.when.clone(),
            path: self.path.clone(),
            is_text: false,
        }
    }

    fn obstacle(&self, size: usize, cause: Cause) -> Field {
        self.field(0, size, Kind::Opaque(Obstacle { size, cause, owner: self.owner.clone() }))
    }

    /// The place of a member of the struct `parent`.
    fn enter(&self, parent: Node<'_>, member: Node<'_>) -> Self {
        let mut inner = Self { at: self.at + member.offset(), ..self.clone() };
        let (path, type_name, name) = (parent.path(), parent.name(), member.name());
        if (!path.starts_with('(') && paths::is_ours(&path)) || member.tag() == "variant_part" {
            return inner;
        }
        if paths::is_library_type(&path) {
            if !is_variant(parent) && path.split('<').next() != Some(paths::ARC_INNER) {
                inner.owner.get_or_insert_with(|| type_name.split('<').next().unwrap_or("").into());
            }
        } else if type_name.starts_with("{closure_env") {
            inner.path += &format!(".{}", name.trim_start_matches("_ref__").replace("__", "."));
        } else if inner.owner.is_none() || !type_name.starts_with('(') {
            inner.path += &format!(".{}", name.trim_start_matches("__"));
            inner.owner = None;
        }
        inner
    }
}

#[derive(Default)]
struct Describer<'a> {
    /// Each is there twice if it is exclusive in some places.
    indices: HashMap<(usize, Shape, bool), usize>,
    found: Vec<(Node<'a>, Shape, bool)>,
    /// Whether the type that is being described is.
    is_exclusive: bool,
    /// The member that is the slice, while a struct that ends in one is being described.
    tail: Option<usize>,
    /// `Type::numbers` of the type that is being described.
    numbers: Vec<Range<usize>>,
    /// And its `Type::strides`.
    strides: Vec<Strides>,
    /// And its `Type::homeward`.
    homeward: Vec<(usize, bool)>,
}

impl<'a> Describer<'a> {
    /// The index that a type will have. It is described later, as it may be the one that leads to it.
    fn intern(&mut self, node: Node<'a>, shape: Shape) -> usize {
        self.intern_as(node, shape, self.is_exclusive)
    }

    fn intern_as(&mut self, node: Node<'a>, shape: Shape, is_exclusive: bool) -> usize {
        *self.indices.entry((node.id(), shape, is_exclusive)).or_insert_with(|| {
            self.found.push((node, shape, is_exclusive));
            self.found.len() - 1
        })
    }

    fn describe(&mut self, node: Node<'a>, shape: Shape) -> Type {
        let mut ty =
            Type { name: node.name().into(), align: node.align(), is_exclusive: self.is_exclusive, ..Type::default() };
        if shape == Shape::Slice {
            ty.element = Some(self.intern(node, Shape::Sized));
            return ty;
        }
        ty.size = node.size();
        let tail = (shape == Shape::EndsInSlice).then(|| Tail::of(node));
        self.tail = tail.iter().flatten().map(|tail| tail.member.id()).next();
        self.walk(node, &Place::default(), &mut ty.fields);
        ty.numbers = std::mem::take(&mut self.numbers);
        ty.strides = std::mem::take(&mut self.strides);
        ty.homeward = std::mem::take(&mut self.homeward);
        // The host must be able to read them.
        ty.strides
            .retain(|strides| strides.offsets.iter().all(|&at| ty.numbers.contains(&(at..at + size_of::<u64>()))));
        match tail {
            None => {}
            Some(None) => ty.fields.push(Place::default().obstacle(0, Cause::Unknown(ty.name.clone()))),
            Some(Some(Tail { element: None, .. })) => {}
            Some(Some(Tail { at, element: Some(element), in_cell, .. })) => {
                ty.size = at;
                ty.element = Some(self.intern(element, Shape::Sized));
                // A cell around the elements alone has no size, so the walk has passed over it.
                ty.fields.extend(
                    (in_cell && !self.is_exclusive)
                        .then(|| Place::default().obstacle(0, Cause::Cell { pointers: false })),
                );
            }
        }
        ty
    }

    /// Adds the fields of a value of the type `node`.
    fn walk(&mut self, node: Node<'a>, place: &Place, fields: &mut Vec<Field>) {
        if self.try_walk(node, place, fields).is_none() {
            fields.push(place.obstacle(node.size(), Cause::Unknown(node.name().into())));
        }
    }

    fn try_walk(&mut self, node: Node<'a>, place: &Place, fields: &mut Vec<Field>) -> Option<()> {
        if !node.is_readable() || node.slice_element().is_some() {
            return None;
        }
        match node.tag() {
            _ if node.class() == "DIBasicType" => self.note_number(place, place.at, node.size()),
            "enumeration_type" => {}
            "pointer_type" | "array_type" | "structure_type" | "union_type" if node.size() == 0 => {}
            "pointer_type" => fields.push(self.pointer(node, place, ownership(&node.name()))?),
            "array_type" => self.array(node, place, fields)?,
            "structure_type" => self.structure(node, place, fields)?,
            "variant_part" => self.variants(node, place, fields)?,
            // Nothing tells which member is live.
            "union_type" if self.members_hold(node, place, |_| true) => {
                fields.push(place.obstacle(node.size(), Cause::Union));
            }
            "union_type" => {}
            _ => return None,
        }
        Some(())
    }

    fn structure(&mut self, node: Node<'a>, place: &Place, fields: &mut Vec<Field>) -> Option<()> {
        let path = node.path();
        let is_wide_pointer = node.child("scope").is_none() && !path.starts_with('(');
        let plain_path = path.split('<').next()?;
        if let Some(container) = views::container(node, plain_path, place.at) {
            self.container(node, container, place, fields);
            return Some(());
        }
        let field = match plain_path {
            _ if is_wide_pointer => self.pointer(node, place, ownership(&path))?,
            // Only public names are relied on, and that these types have exactly one pointer.
            paths::VEC => {
                let (at, _) = node.only_pointer()?;
                let len_at = Some(place.at + node.member("len")?.offset());
                len_at.inspect(|&at| self.note_number(place, at, size_of::<u64>()));
                let target = self.intern(node.argument()?, Shape::Slice);
                place.field(at, node.size(), Kind::Pointer { target, len_at, ownership: Ownership::Owned })
            }
            paths::ARC => {
                let (at, pointer) = node.only_pointer()?;
                self.pointer(pointer, &Place { at: place.at + at, ..place.clone() }, Some(Ownership::Counted))?
            }
            // The counts are copied as plain bytes. A kernel cannot drop an `Arc`, as that may free memory.
            paths::ARC_INNER => {
                self.member(node, node.member("data")?, place, fields);
                return Some(());
            }
            paths::AXES => {
                self.note_axes(place, &views::axes(node, place.at)?, true);
                return Some(());
            }
            paths::DENSE | paths::GRID => {
                self.strides.push(Strides::default());
                node.elements().for_each(|member| self.member(node, member, place, fields));
                return Some(());
            }
            paths::UNSAFE_CELL => {
                let points = |kind: &Kind| !matches!(kind, Kind::Opaque(obstacle) if obstacle.is_plain_cell());
                let pointers = self.members_hold(node, place, points);
                // A change to it comes home.
                if self.is_exclusive && !pointers {
                    return Some(());
                }
                place.obstacle(node.size(), Cause::Cell { pointers })
            }
            paths::POINTER_FREE if self.members_hold(node, place, |_| true) => {
                place.obstacle(node.size(), Cause::Reduced(node.argument()?.name().into()))
            }
            name @ (paths::HOMEWARD | paths::EXIT) => {
                let value = self.intern_as(node.argument()?, Shape::Sized, false);
                self.homeward.push((value, name == paths::EXIT));
                return Some(());
            }
            paths::BUFFER_HEADER => {
                self.note_number(place, place.at + offset_of!(BufferHeader<u8>, len), size_of::<u64>());
                let element = self.intern_as(node.argument()?, Shape::Sized, false);
                place.field(0, node.size(), Kind::Buffer { element, is_exclusive: self.is_exclusive })
            }
            name @ (paths::OWNED_POINTER | paths::ATOMIC_POINTER) => {
                let element = self.intern(node.argument()?, Shape::Sized);
                place.field(0, node.size(), Kind::WrittenPointer { element, atomic: name == paths::ATOMIC_POINTER })
            }
            // A future may point into itself, and its debug info does not list all that it holds.
            _ if node.name().starts_with('{') && !node.name().starts_with("{closure_env") => return None,
            // rustc lists no members for a generic type that it finds inside itself with larger arguments, and its
            // bytes could be anything. A variant with no fields has the size of its enum.
            _ if !is_variant(node) && node.elements().all(|member| member.size() == 0) => return None,
            _ => {
                node.elements().for_each(|member| self.member(node, member, place, fields));
                return Some(());
            }
        };
        fields.push(field);
        Some(())
    }

    fn container(
        &mut self,
        node: Node<'a>,
        read: Result<Container<'a>, String>,
        place: &Place,
        fields: &mut Vec<Field>,
    ) {
        match read {
            Ok(Container { at, element, axes, owner_at, is_mutable }) => {
                self.note_axes(place, &axes, paths::is_ours(&node.path()));
                let element = self.intern_as(element, Shape::Sized, false);
                let kind = Kind::View { element, axes, owner_at, is_exclusive: self.is_exclusive && is_mutable };
                fields.push(place.field(at - place.at, node.size(), kind));
            }
            // A region may still ask for its shape.
            Err(reason) => {
                let earlier = fields.len();
                node.elements().for_each(|member| self.member(node, member, place, fields));
                for field in &mut fields[earlier..] {
                    field.path.clone_from(&place.path);
                    if let Kind::Opaque(Obstacle { cause: cause @ (Cause::RawPointer | Cause::Container(_)), .. }) =
                        &mut field.kind
                    {
                        *cause = Cause::Container(reason.clone());
                    }
                }
            }
        }
    }

    fn member(&mut self, parent: Node<'a>, member: Node<'a>, place: &Place, fields: &mut Vec<Field>) {
        let ty = match member.tag() {
            "member" => member.base().filter(|base| member.is_readable() && base.size() == member.size()),
            "variant_part" => Some(member),
            _ => None,
        };
        match ty {
            _ if self.tail == Some(member.id()) => {}
            Some(ty) => self.walk(ty, &place.enter(parent, member), fields),
            None => fields.push(place.obstacle(parent.size(), Cause::Unknown(parent.name().into()))),
        }
    }

    fn members_hold(&mut self, node: Node<'a>, place: &Place, test: impl Fn(&Kind) -> bool) -> bool {
        let (mut fields, numbers) = (Vec::new(), self.numbers.len());
        node.elements().for_each(|member| self.member(node, member, place, &mut fields));
        self.numbers.truncate(numbers);
        fields.iter().any(|field| test(&field.kind))
    }

    fn note_number(&mut self, place: &Place, at: usize, size: usize) {
        self.numbers.extend(place.when.is_empty().then_some(at..at + size));
    }

    fn note_axes(&mut self, place: &Place, axes: &[Axis], may_be_fixed: bool) {
        let offset = |number| if let Number::At(at) = number { Some(at) } else { None };
        for at in axes.iter().flat_map(|axis| [axis.len, axis.stride]).filter_map(offset) {
            self.note_number(place, at, size_of::<u64>());
        }
        let is_open = axes.iter().all(|axis| axis.stride != Number::Fixed(1));
        let offsets = axes.iter().filter_map(|axis| offset(axis.stride).filter(|_| is_open)).collect();
        self.strides.push(Strides { offsets, may_be_fixed });
    }

    /// A thin or wide pointer. With no `ownership`, nothing says that it may be followed.
    fn pointer(&mut self, node: Node<'a>, place: &Place, ownership: Option<Ownership>) -> Option<Field> {
        if node.member("vtable").is_some() {
            return Some(place.obstacle(node.size(), Cause::Dyn));
        }
        let (at, target, len_at) = match node.tag() {
            "pointer_type" => (0, node.base()?, None),
            _ => {
                let WidePointer { data_at, len_at, target } = node.wide_pointer()?;
                // That lets its shape travel in the inline bytes.
                (data_at, target, (!views::has_empty_tail(target)).then_some(place.at + len_at))
            }
        };
        let Some(ownership) = ownership else {
            let cause = if target.class() == "DISubroutineType" { Cause::Function } else { Cause::RawPointer };
            return Some(Place { at: place.at + at, ..place.clone() }.obstacle(size_of::<u64>(), cause));
        };
        len_at.inspect(|&at| self.note_number(place, at, size_of::<u64>()));
        let shape = match len_at {
            None => Shape::Sized,
            Some(_) if points_to_slice(&node.name()) => Shape::Slice,
            Some(_) => Shape::EndsInSlice,
        };
        let is_exclusive = self.is_exclusive && (ownership == Ownership::Owned || node.name().starts_with("&mut "));
        let target = self.intern_as(target, shape, is_exclusive);
        let field = place.field(at, node.size(), Kind::Pointer { target, len_at, ownership });
        Some(Field { is_text: node.name() == "&str", ..field })
    }

    fn array(&mut self, node: Node<'a>, place: &Place, fields: &mut Vec<Field>) -> Option<()> {
        let element = node.base()?;
        let count = node.size().checked_div(element.size())?;
        let nth =
            |k| Place { at: place.at + k * element.size(), path: format!("{}[{k}]", place.path), ..place.clone() };
        let (mut first, earlier) = (Vec::new(), self.numbers.len());
        self.walk(element, &nth(0), &mut first);
        let own = self.numbers[earlier..].to_vec();
        let offsets = (1..count).take(UNROLLED_FIELDS / own.len().max(1)).map(|k| k * element.size());
        self.numbers.extend(offsets.flat_map(|by| own.iter().map(move |number| number.start + by..number.end + by)));
        if first.iter().all(|field| matches!(field.kind, Kind::Opaque(_))) && count * first.len() > UNROLLED_FIELDS {
            // One obstacle for all of it lets the value around it travel in the inline bytes. If any of it can be
            // written, so must that obstacle be.
            let is_cell = |field: &&Field| matches!(&field.kind, Kind::Opaque(obstacle) if obstacle.may_be_written());
            if let Kind::Opaque(obstacle) = &first.iter().find(is_cell).unwrap_or(&first[0]).kind {
                fields.push(place.field(
                    0,
                    node.size(),
                    Kind::Opaque(Obstacle { size: node.size(), ..obstacle.clone() }),
                ));
            }
        } else if count * first.len() > UNROLLED_FIELDS {
            fields.push(place.field(
                0,
                node.size(),
                Kind::Repeat { element: self.intern(element, Shape::Sized), count },
            ));
        } else if !first.is_empty() {
            fields.append(&mut first);
            (1..count).for_each(|k| self.walk(element, &nth(k), fields));
        }
        Some(())
    }

    fn variants(&mut self, node: Node<'a>, place: &Place, fields: &mut Vec<Field>) -> Option<()> {
        // A variant that cannot exist may be listed with a tag that is really another variant's data.
        let variants: Vec<_> = node.elements().filter(|variant| variant.is_inhabited()).collect();
        let tag = node.child("discriminator").map(|tag| (place.at + tag.offset(), tag.size()));
        let understood = match tag {
            Some((_, size)) => {
                [1, 2, 4, 8, 16].contains(&size)
                    && variants.iter().filter(|variant| variant.field("extraData").is_none()).count() <= 1
                    && variants
                        .iter()
                        .all(|variant| variant.field("extraData").is_some() == variant.tag_value(size).is_some())
            }
            None => variants.len() <= 1,
        };
        if !understood || !node.elements().chain(node.child("discriminator")).all(Node::is_readable) {
            return None;
        }
        for variant in &variants {
            let mut inner = Place { at: place.at + variant.offset(), ..place.clone() };
            if let Some((at, size)) = tag.filter(|_| variants.len() > 1) {
                let own = variant.tag_value(size);
                let others = || variants.iter().filter_map(|other| other.tag_value(size)).collect();
                let values = own.map_or_else(others, |value| vec![value]);
                inner.when.push(Variant { at, size, values, among: own.is_some() });
            }
            self.walk(variant.base()?, &inner, fields);
        }
        Some(())
    }
}

fn is_variant(node: Node<'_>) -> bool {
    node.child("scope").is_some_and(|scope| scope.tag() == "structure_type")
}

/// How a pointer type with this name holds its target, if it is a reference or a `Box`.
fn ownership(name: &str) -> Option<Ownership> {
    paths::pointee(name).map(|_| if name.starts_with('&') { Ownership::Borrowed } else { Ownership::Owned })
}

fn points_to_slice(name: &str) -> bool {
    paths::pointee(name).is_some_and(|target| target.starts_with('[') || target == "str" || target.starts_with("str,"))
}
