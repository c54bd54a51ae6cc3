//! What a sort orders its elements by, and whether that is a number whose digits it can sort by.

use core::any::TypeId;
use core::cmp::{Ordering, Reverse};
use core::marker::PhantomData;
use core::mem::transmute_copy;

/// An order of `T`s. It need not be total, so nothing but a result may depend on that.
pub trait Order<T>: Sync {
    /// What is compared.
    type Key;

    /// False if the key's size alone rules out [`Self::is_numeric`].
    const MAY_BE_NUMERIC: bool = matches!(size_of::<Self::Key>(), 1 | 2 | 4 | 8);

    /// Whether `a` comes before `b`, by the same call as std's sort makes.
    fn is_less(&self, a: &T, b: &T) -> bool;

    /// The key of `element` as an unsigned number with the same order, if it [`is_numeric`](Self::is_numeric).
    fn number(&self, element: &T) -> u64;

    /// Whether the key is a primitive of up to 64 bits, or the `Reverse` of one.
    #[inline(always)]
    fn is_numeric() -> bool {
        Self::MAY_BE_NUMERIC && flipped_bits(type_id::<Self::Key>()).is_some()
    }
}

/// That of `sort`.
pub struct Natural;

impl<T: Ord> Order<T> for Natural {
    type Key = T;

    #[inline(always)]
    fn is_less(&self, a: &T, b: &T) -> bool {
        a.lt(b)
    }

    #[inline(always)]
    fn number(&self, element: &T) -> u64 {
        number(element)
    }
}

/// That of `sort_by`.
pub struct ByComparison<F>(pub F);

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Order<T> for ByComparison<F> {
    type Key = ();

    #[inline(always)]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a, b).is_lt()
    }

    #[inline(always)]
    fn number(&self, _: &T) -> u64 {
        0
    }
}

/// That of `sort_by_key`.
pub struct ByKey<F>(pub F);

impl<T, K: Ord, F: Fn(&T) -> K + Sync> Order<T> for ByKey<F> {
    type Key = K;

    #[inline(always)]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a).lt(&self.0(b))
    }

    #[inline(always)]
    fn number(&self, element: &T) -> u64 {
        number(&self.0(element))
    }
}

#[inline(always)]
fn number<K>(key: &K) -> u64 {
    let Some(flipped) = flipped_bits(type_id::<K>()) else { return 0 };
    // SAFETY: the key is a primitive of this size, so all its bits are initialised.
    let bits: u64 = unsafe {
        match size_of::<K>() {
            1 => transmute_copy::<K, u8>(key).into(),
            2 => transmute_copy::<K, u16>(key).into(),
            4 => transmute_copy::<K, u32>(key).into(),
            _ => transmute_copy::<K, u64>(key),
        }
    };
    bits ^ flipped
}

/// For a numeric key's type, the bits to flip so that its order is that of an unsigned number.
#[inline(always)]
fn flipped_bits(key: TypeId) -> Option<u64> {
    macro_rules! primitives {
        ($is_signed:literal: $($ty:ty),*) => {$({
            const ALL: u64 = u64::MAX >> (64 - 8 * size_of::<$ty>());
            const SIGN: u64 = if $is_signed { ALL ^ (ALL >> 1) } else { 0 };
            if key == const { TypeId::of::<$ty>() } {
                return Some(SIGN);
            }
            if key == const { TypeId::of::<Reverse<$ty>>() } {
                return Some(ALL ^ SIGN);
            }
        })*};
    }
    primitives!(false: u8, u16, u32, u64, usize, bool, char);
    primitives!(true: i8, i16, i32, i64, isize);
    None
}

/// `TypeId::of`, less its lifetimes, since a key may borrow from what its closure captures. It folds to a constant.
#[inline(always)]
fn type_id<K>() -> TypeId {
    trait Typed {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }

    impl<K> Typed for PhantomData<K> {
        #[inline(always)]
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<K>()
        }
    }

    // SAFETY: the value holds nothing that could dangle, and its id is compared only with types without lifetimes.
    unsafe { core::mem::transmute::<&dyn Typed, &(dyn Typed + 'static)>(&PhantomData::<K>) }.id()
}
