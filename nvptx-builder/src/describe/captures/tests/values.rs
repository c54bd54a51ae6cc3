//! A module of `program.rs`: makes values of any type, and lists what they hold.

use offload_kernels::contract::binding::BufferHeader;
use std::convert::Infallible;
use std::sync::Arc;

pub struct Random {
    pub state: u64,
    /// How many more optional values may be made. It ends recursion.
    pub fuel: usize,
}

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn count(&mut self, limit: usize) -> usize {
        let count = self.below(limit).min(self.fuel);
        self.fuel -= count;
        count
    }
}

pub trait Make {
    fn make(random: &mut Random) -> Self;
}

/// Follows every pointer. A debug build also checks that each is aligned.
pub trait List {
    fn list(&self, out: &mut Vec<u128>);
}

macro_rules! make {
    ($([$($generics:tt)*] $ty:ty, |$random:pat_param| $value:expr;)*) => {$(
        impl<$($generics)*> Make for $ty {
            fn make($random: &mut Random) -> Self { $value }
        }
    )*};
}

macro_rules! list {
    ($([$($generics:tt)*] $ty:ty, |$this:pat_param, $out:pat_param| $body:expr;)*) => {$(
        impl<$($generics)*> List for $ty {
            fn list(&self, $out: &mut Vec<u128>) { let $this = self; $body; }
        }
    )*};
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        make! { [] $ty, |random| (random.below(1000) as i128 - 300) as $ty; }
        list! { [] $ty, |this, out| out.push(*this as i128 as u128); }
    )*};
}

macro_rules! structure {
    (#[$repr:meta] $name:ident { $($field:ident: $ty:ty),* }) => {
        #[$repr] pub struct $name { $($field: $ty),* }
        make! { [] $name, |random| Self { $($field: Make::make(random)),* }; }
        list! { [] $name, |this, out| { $(this.$field.list(out);)* }; }
    };
}

macro_rules! enumeration {
    (#[$repr:meta] $name:ident [$($absent:tt)*] $($variant:ident { $($field:ident: $ty:ty),* }),*) => {
        #[$repr] pub enum $name { $($absent)* $($variant { $($field: $ty),* }),* }
        make! { [] $name, |random| {
            let all: &[fn(&mut Random) -> Self] = &[$(|random| Self::$variant { $($field: Make::make(random)),* }),*];
            all[random.below(all.len())](random)
        }; }
        list! { [] $name, |this, out| match this {
            $(Self::$variant { $($field),* } => { stringify!($variant).list(out); $($field.list(out);)* })*
            _ => panic!("a variant that cannot exist"),
        }; }
    };
}

#[repr(align(256))]
pub struct Aligned<T>(T);
pub struct Tail<H, T: ?Sized>(H, T);
pub struct Twice<T>(Arc<T>, Arc<T>);
pub struct Buffer<T>(BufferHeader<T>);
#[repr(C, packed)]
pub struct Packed(u8, &'static [u16], u8, Option<&'static u64>);

numbers!(u8, u16, u32, u64, i128, f64);

make! {
    [] (), |_| ();
    [] bool, |random| random.below(2) == 0;
    [] char, |random| ['a', 'ß', char::MAX][random.below(3)];
    [] std::num::NonZeroU128, |random| Self::new(1 << random.below(128)).unwrap();
    [] std::cmp::Ordering, |random| random.below(3).cmp(&1);
    [] String, |random| "aß".repeat(random.below(4));
    [] &'static str, |random| String::make(random).leak();
    [] &'static std::path::Path, |random| <&str>::make(random).as_ref();
    [] Box<str>, |random| String::make(random).into();
    [] Arc<str>, |random| String::make(random).into();
    [] Packed, |random| Self(1, Make::make(random), 2, Make::make(random));
    [T: Make] Vec<T>, |random| (0..random.count(5)).map(|_| T::make(random)).collect();
    [T: Make] Box<T>, |random| Box::new(T::make(random));
    [T: Make] Arc<T>, |random| Arc::new(T::make(random));
    [T: Make] &'static T, |random| Box::leak(Make::make(random));
    [T: Make] Box<[T]>, |random| Vec::make(random).into();
    [T: Make] Arc<[T]>, |random| Vec::make(random).into();
    [T: Make] &'static [T], |random| Vec::make(random).leak();
    [T: Make] Option<T>, |random| (random.count(3) > 0).then(|| T::make(random));
    [T: Make, E: Make] Result<T, E>, |random| if bool::make(random) { Ok(T::make(random)) } else { Err(E::make(random)) };
    [T: Make] Result<T, Infallible>, |random| Ok(T::make(random));
    [A: Make, B: Make] (A, B), |random| (A::make(random), B::make(random));
    [T: Make, const N: usize] [T; N], |random| std::array::from_fn(|_| T::make(random));
    [T: Make] Aligned<T>, |random| Self(T::make(random));
    [H: Make, T: Make] Tail<H, T>, |random| Self(H::make(random), T::make(random));
    [H: Make, T: Make] Box<Tail<H, [T]>>, |random| Box::<Tail<H, [T; 3]>>::make(random);
    [H: Make, T: Make] Arc<Tail<H, Tail<u8, [T]>>>, |random| Arc::<Tail<H, Tail<u8, [T; 2]>>>::make(random);
    [T: Make] Twice<T>, |random| { let one = Arc::make(random); Self(Arc::clone(&one), one) };
    [T: Make] Buffer<T>, |random| {
        let elements = Vec::make(random).leak();
        let (data, len) = (elements.as_mut_ptr(), elements.len());
        Self(BufferHeader { data, len, state: std::ptr::without_provenance(64), capacity: len })
    };
}

list! {
    [] (), |_, _| ();
    [] Infallible, |this, _| match *this {};
    [] bool, |this, out| out.push(*this as u128);
    [] char, |this, out| out.push(*this as u128);
    [] std::num::NonZeroU128, |this, out| out.push(this.get());
    [] std::cmp::Ordering, |this, out| out.push(*this as u128);
    [] str, |this, out| this.as_bytes().list(out);
    [] String, |this, out| this.as_str().list(out);
    [] std::path::Path, |this, out| this.as_os_str().as_encoded_bytes().list(out);
    [] Packed, |this, out| ((this.0, this.1), (this.2, this.3)).list(out);
    [T: List] [T], |this, out| { out.push(this.len() as u128); this.iter().for_each(|item| item.list(out)) };
    [T: List, const N: usize] [T; N], |this, out| this[..].list(out);
    [T: List] Vec<T>, |this, out| this[..].list(out);
    [T: List + ?Sized] Box<T>, |this, out| T::list(this, out);
    [T: List + ?Sized] Arc<T>, |this, out| T::list(this, out);
    [T: List + ?Sized] &T, |this, out| T::list(this, out);
    [T: List] Option<T>, |this, out| this.as_slice().list(out);
    [T: List, E: List] Result<T, E>, |this, out| (this.as_ref().ok(), this.as_ref().err()).list(out);
    [A: List, B: List] (A, B), |this, out| { this.0.list(out); this.1.list(out) };
    [T: List] Aligned<T>, |this, out| { out.push((&raw const *this).addr() as u128 % 256); this.0.list(out) };
    [H: List, T: List + ?Sized] Tail<H, T>, |this, out| (&this.0, &this.1).list(out);
    [T: List] Twice<T>, |this, out| (Arc::ptr_eq(&this.0, &this.1), &this.1).list(out);
    [T: List] Buffer<T>, |this, out| {
        assert_eq!(this.0.state.is_null(), !crate::ARENA.holds(this), "only a copy has no state");
        unsafe { std::slice::from_raw_parts(this.0.data, this.0.len) }.list(out)
    };
}
