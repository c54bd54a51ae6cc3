//! The pointers through which a region reaches an array.

/// Calls a macro with each type that lends an `A` mutably.
macro_rules! each_exclusive_pointer {
    ($each:ident) => {
        $each!(&mut A);
        $each!(Box<A>);
        $each!(std::cell::RefMut<'_, A>);
        $each!(std::sync::MutexGuard<'_, A>);
        $each!(std::sync::RwLockWriteGuard<'_, A>);
    };
}

/// Calls a macro with each type that lends an `A`.
macro_rules! each_pointer {
    ($each:ident) => {
        $each!(&A);
        $each!(std::sync::Arc<A>);
        $each!(std::rc::Rc<A>);
        $each!(std::cell::Ref<'_, A>);
        $each!(std::sync::RwLockReadGuard<'_, A>);
        $crate::region::pointers::each_exclusive_pointer!($each);
    };
}

pub(super) use {each_exclusive_pointer, each_pointer};
