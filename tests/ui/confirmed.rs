// What the macro takes for granted, and rustc then finds untrue. Each mistake has a function of its own.
#![allow(unused)]
use offload::target;
use std::cell::Cell;

mod own_methods {
    use offload::target;

    trait Split { fn chunks(&self, count: usize) -> std::slice::Chunks<'_, u32>; fn rev(&self) -> &[u32]; }
    impl Split for Vec<u32> {
        fn chunks(&self, count: usize) -> std::slice::Chunks<'_, u32> { self[..].chunks(self.len() / count) }
        fn rev(&self) -> &[u32] { self }
    }
    trait Used { fn len(&self) -> usize { 2 } }
    impl Used for [u32; 9] {}

    trait Backwards { fn iter(&self) -> std::iter::Rev<std::slice::Iter<'_, u32>>; }
    impl Backwards for Vec<u32> { fn iter(&self) -> std::iter::Rev<std::slice::Iter<'_, u32>> { self[..].iter().rev() } }
    trait Inner { fn iter(&self) -> std::slice::Iter<'_, u32>; }
    impl Inner for offload::Buffer<u32> { fn iter(&self) -> std::slice::Iter<'_, u32> { self[1..].iter() } }

    #[target] fn backwards(x: &Vec<u32>) { for _ in x.iter() {} }
    #[target] fn inner(x: &offload::Buffer<u32>) { for _ in x.iter() {} }
    #[target] fn split(x: &Vec<u32>) { for _ in x.chunks(2) {} }
    #[target] fn reversed(x: &Vec<u32>) { for _ in x.rev() {} }
    #[target] fn length(y: &mut [u32; 9]) { for i in 0..9 { y[i] = y.len() as u32; } }
}

#[derive(Clone, Copy)]
struct Vector(f64);

impl Vector { fn len(self) -> f64 { self.0.abs() } }
impl std::ops::AddAssign for Vector { fn add_assign(&mut self, other: Self) { self.0 += other.0; } }

#[target(reduction(+: v))] fn magnitude(mut v: Vector) { for _ in 0..9 { let n = v.len(); v += Vector(n); } }

fn add(a: u32, b: u32) -> u32 { a + b }
mod other { pub fn add(a: u32, b: u32) -> u32 { a ^ b } }

#[target(reduction(add: p))] fn imported(mut p: u32) { for i in 0..9 { use other::*; p = add(p, i); } }

#[target(collapse(2))] fn state() { for _ in 0..9 { let seen = Cell::new(0); for _ in 0..9 { seen.set(1); } } }

mod copies {
    use offload::target;

    struct Grid { u: [u32; 9], v: Vec<u32>, total: u32 }
    #[derive(Clone, Copy)]
    struct Row([u32; 9]);
    impl std::ops::Deref for Row { type Target = [u32]; fn deref(&self) -> &[u32] { &self.0 } }
    impl std::ops::DerefMut for Row { fn deref_mut(&mut self) -> &mut [u32] { &mut self.0 } }

    #[target] fn array(mut y: [u32; 9]) { for i in 0..9 { (move || y[i] += 1)(); } }
    #[target] fn future(mut y: [u32; 9]) { for i in 0..9 { drop(async move { y[i] = 1; }); } }
    #[target] fn field(mut g: Grid) { for i in 0..9 { (move || g.u[i] = 1)(); } }
    #[target] fn wrapped(mut y: Row) { for i in 0..9 { (move || (*y)[i] = 1)(); } }
    #[target(reduction(+: sum))] fn number(mut sum: u32) { for i in 0..9 { (0..i).for_each(move |k| sum += k); } }
    #[target(reduction(+: g.total))] fn total(mut g: Grid) { for i in 0..9 { (move || g.total += i)(); } }
    #[target(reduction(+: sum))] fn inferred() { let mut sum = 0; for i in 0..9 { (move || sum += i)(); } }
}

mod behind_pointers {
    use offload::{Buffer, target};
    use std::slice::{Chunks, Iter};
    use std::sync::Arc;

    trait Tail { fn chunks(&self, size: usize) -> Chunks<'_, u32>; }
    impl Tail for Arc<Vec<u32>> { fn chunks(&self, size: usize) -> Chunks<'_, u32> { self[1..].chunks(size) } }
    impl Tail for &Vec<u32> { fn chunks(&self, size: usize) -> Chunks<'_, u32> { self[1..].chunks(size) } }
    trait Used { fn len(&self) -> usize { 2 } }
    impl Used for Box<Vec<usize>> {}
    trait Inner { fn iter(&self) -> Iter<'_, u32>; }
    impl Inner for Arc<Buffer<u32>> { fn iter(&self) -> Iter<'_, u32> { self[1..].iter() } }

    #[target] fn shared(x: &Arc<Vec<u32>>) { for _ in x.chunks(2) {} }
    #[target] fn borrowed(x: Vec<u32>) { for _ in (&x).chunks(2) {} }
    #[target] fn boxed(y: &mut Box<Vec<usize>>) { for i in 0..9 { y[i] = y.len(); } }
    #[target] fn buffer(x: Arc<Buffer<u32>>) { for _ in x.iter() {} }
}

macro_rules! named { ($name:ident) => { $name } }

#[target(collapse(2))] fn hidden_cell() { for _ in 0..9 { let named!(c) = Cell::new(0); for _ in 0..9 { c.set(1); } } }
