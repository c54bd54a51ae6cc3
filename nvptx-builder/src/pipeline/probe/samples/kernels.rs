//! Stands for `offload_kernels` in the probe: the same paths, and the same shape of loop.
#![no_std]

pub mod intrinsics {
    use core::any::TypeId;
    use core::hint::black_box;

    macro_rules! intrinsics {
        ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $value:expr;)*) => {$(
            #[inline(never)]
            pub extern "C" fn $name($($argument: $type),*) -> $result {
                black_box(($($argument,)*));
                black_box($value)
            }
        )*};
    }

    intrinsics! {
        mark(key: &'static TypeId, flags: u32) -> () = ();
        thread_index(axis: u32) -> u32 = 0;
        group_size() -> u32 = 1;
        speculate() -> bool = false;
        member(axis: u32) -> () = ();
        rare() -> () = ();
        give_up() -> ! = loop {};
    }
}

pub mod entry {
    use crate::intrinsics::*;
    use core::any::TypeId;

    #[inline(never)]
    pub extern "C" fn entry<K: 'static, F: Fn(usize)>(region: &(usize, F), _environment: &u8) {
        mark(const { &TypeId::of::<K>() }, 0);
        let (end, body) = region;
        let group = group_size() as usize;
        let first = (thread_index(0) as usize).wrapping_mul(group);
        if speculate() {
            if first.wrapping_add(group) > *end {
                give_up();
            }
            let mut row = 0;
            while row < group {
                member(1);
                body(first.wrapping_add(row));
                row = row.wrapping_add(1);
            }
        } else {
            rare();
            for position in first..first.wrapping_add(group).min(*end) {
                body(position);
            }
        }
    }
}
