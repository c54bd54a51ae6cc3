//! A program of its own. It is compiled once for its debug info, and again with the descriptions made from that.
//!
//! It copies values as the runtime does, overwrites the originals, and compares what the rebuilt copies hold.
#![allow(warnings)]

#[macro_use]
mod values;
mod copy;

use copy::{DeepCopy, Placer, Pointer, rebuild::Rebuilt};
use offload_kernels::contract::binding::*;
use offload_kernels::contract::captures::*;
use offload_kernels::contract::environment::Environment;
use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use values::*;

/// While it is open, everything is allocated in it.
struct Arena {
    open: AtomicBool,
    used: AtomicUsize,
}

const ARENA_SIZE: usize = 256 << 20;
static mut MEMORY: [u8; ARENA_SIZE] = [0; ARENA_SIZE];
#[global_allocator]
static ARENA: Arena = Arena { open: AtomicBool::new(false), used: AtomicUsize::new(0) };

impl Arena {
    fn holds<T>(&self, pointer: *const T) -> bool {
        pointer.addr().wrapping_sub((&raw const MEMORY).addr()) < ARENA_SIZE
    }

    fn overwrite(&self) {
        unsafe { (&raw mut MEMORY).cast::<u8>().write_bytes(0xdd, self.used.swap(0, Relaxed)) }
    }
}

unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !self.open.load(Relaxed) {
            return unsafe { System.alloc(layout) };
        }
        let (memory, used) = ((&raw mut MEMORY).cast::<u8>(), self.used.load(Relaxed));
        let start = used + memory.wrapping_add(used).align_offset(layout.align());
        self.used.store(start + layout.size(), Relaxed);
        if start + layout.size() <= ARENA_SIZE { memory.wrapping_add(start) } else { std::ptr::null_mut() }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if !self.holds(pointer) {
            unsafe { System.dealloc(pointer, layout) }
        }
    }
}

#[derive(Default)]
struct Device {
    allocations: Vec<(*mut u8, Layout)>,
    large_arrays: usize,
}

impl Device {
    fn allocate(&mut self, layout: Layout) -> *mut u8 {
        self.allocations.push((unsafe { std::alloc::alloc(layout) }, layout));
        self.allocations.last().unwrap().0
    }

    unsafe fn upload(&mut self, host: *const u8, size: usize, align: usize) -> Result<Pointer, Infallible> {
        let copy = self.allocate(Layout::from_size_align(size.max(1), align).unwrap());
        unsafe { copy.copy_from(host, size) };
        Ok(Pointer { allocation: self.allocations.len(), offset: 0 })
    }
}

impl Placer for Device {
    type Error = Infallible;

    unsafe fn buffer(&mut self, header: *const BufferHeader<u8>, size: usize, _: &str) -> Result<Pointer, Infallible> {
        unsafe { self.upload((*header).data, (*header).len * size, 16) }
    }

    unsafe fn changed_buffer(&mut self, _: *mut BufferHeader<u8>, _: Layout, _: bool, _: &str, _: &str) -> Result<Pointer, Infallible> {
        unreachable!("no entry is a marked block")
    }

    unsafe fn changed_array(&mut self, _: *mut u8, _: Layout, _: usize, _: &str, _: &str) -> Result<Pointer, Infallible> {
        unreachable!("no entry is a marked block")
    }

    fn written_pointer(&mut self, pointer_at: *mut *mut u8) -> Result<Pointer, Infallible> {
        unsafe { self.upload(*pointer_at, 4, 16) }
    }

    unsafe fn array(&mut self, host: *const u8, layout: Layout, _: &str) -> Result<Pointer, Infallible> {
        self.large_arrays += 1;
        unsafe { self.upload(host, layout.size(), layout.align()) }
    }

    unsafe fn view(&mut self, _: &copy::Elements, _: &str, _: &str) -> Result<Pointer, Infallible> {
        unreachable!("no entry has a view")
    }
}

/// Returns the size of the image, and the number of arrays that went apart from it.
fn round_trip<T: List>(name: &str, make: impl FnOnce() -> T) -> (usize, usize) {
    let captures = &DESCRIPTIONS.iter().find(|(entry, _)| *entry == name).unwrap().1;
    ARENA.open.store(true, Relaxed);
    let original = Box::into_raw(Box::new(make()));
    ARENA.open.store(false, Relaxed);
    let (mut expected, mut found) = (Vec::new(), Vec::new());
    let (mut copy, mut device) = (DeepCopy::default(), Device::default());
    unsafe {
        (*original).list(&mut expected);
        let Ok(()) = copy.walk(captures, original.cast(), &mut device);
        let base = device.allocate(copy.packed_layout().unwrap_or(Layout::new::<u128>()));
        let packed = copy.relocate(Pointer { allocation: device.allocations.len(), offset: 0 }, |pointer| {
            let start = pointer.allocation.checked_sub(1).map_or(1 << 29, |k| device.allocations[k].0.expose_provenance());
            (start + pointer.offset) as u64
        });
        base.copy_from(packed.as_ptr().cast(), packed.len());
        ARENA.overwrite();
        let environment: Environment = std::mem::zeroed();
        let rebuilt = Rebuilt::new(captures, copy.parameters(&environment).as_ptr());
        (*rebuilt.region().cast::<T>()).list(&mut found);
        device.allocations.iter().for_each(|&(allocation, layout)| std::alloc::dealloc(allocation, layout));
    }
    assert!(found == expected, "the copy of {name} differs");
    (copy.packed_layout().map_or(0, |layout| layout.size()), device.large_arrays)
}

fn random_trips<T: Make + List>(name: &str) {
    eprintln!("{name}");
    for state in 0..12 {
        round_trip(name, || T::make(&mut Random { state, fuel: 30 }));
    }
}

macro_rules! entries {
    ($($name:ident: $ty:ty,)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(_: &$ty, _: &Environment) {}
    )*};
}

include!("generated.rs");

pub struct Chain(u32, Option<Box<Chain>>);
pub struct Ring(u32, &'static Ring);
static RING: [Ring; 3] = [Ring(1, &RING[1]), Ring(2, &RING[2]), Ring(3, &RING[0])];
pub struct Written(OwnedPointer<u32>, [u8; 5000]);
// The absent variant is listed with the tag 0, which is `false`.
enumeration! { #[repr(Rust)] Absent [Never(Infallible),] Data { flag: bool, rest: Packed }, Unit {} }

list! {
    [] Chain, |this, out| out.extend(std::iter::successors(Some(this), |link| link.1.as_deref()).map(|link| link.0 as u128));
    [] Ring, |this, out| out.extend(std::iter::successors(Some(this), |link| Some(link.1)).take(9).map(|link| link.0 as u128));
    [] Written, |this, out| (unsafe { *this.0.0 }, &this.1).list(out);
}

pub struct Catalogue {
    by_name: HashMap<String, usize>,
    hits: AtomicU32,
    log: Option<Mutex<Vec<u8>>>,
    shapes: Vec<(u8, Box<dyn Sync>)>,
    parent: Weak<Catalogue>,
    rule: fn(u8) -> u8,
    raw: *const [u8],
    either: std::mem::MaybeUninit<&'static u8>,
    names: Buffer<String>,
    prices: Vec<u32>,
}

entries! {
    copied_chain: Chain,
    copied_ring: Ring,
    copied_absent: Vec<Absent>,
    copied_flat: (&'static [f64], (&'static Vec<f64>, &'static u64)),
    copied_shared: Vec<&'static [u64]>,
    copied_written: Written,
    copied_many: [[[&'static Vec<u8>; 4]; 16]; 1],
    refused_fields: Catalogue,
    refused_cell_tail: &'static Mutex<[u8]>,
    refused_owned: OwnedPointer<(u8, &'static u8)>,
    refused_owned_cell: OwnedPointer<AtomicU32>,
    refused_atomic: AtomicPointer<AtomicPtr<u8>>,
    refused_reduction: PointerFree<(f64, &'static str)>,
    accepted_atomic: AtomicPointer<AtomicU32>,
}

fn main() {
    generated_trips();
    random_trips::<Vec<Absent>>("copied_absent");
    random_trips::<[[[&Vec<u8>; 4]; 16]; 1]>("copied_many");

    let chain = || (0..1_000_000).fold(Chain(0, None), |rest, k| Chain(k, Some(Box::new(rest))));
    assert_eq!(round_trip("copied_chain", chain), (16_000_000, 0));
    assert_eq!(round_trip("copied_ring", || Ring(0, &RING[0])), (48, 0));
    round_trip("copied_written", || Written(OwnedPointer(Box::into_raw(Box::new(7))), [3; 5000]));

    let twice = |len| {
        let values: &Vec<f64> = Box::leak(Box::new(vec![1.5; len]));
        (&values[..], (values, &9u64))
    };
    assert_eq!(round_trip("copied_flat", || twice(0)), (0, 0));
    assert_eq!(round_trip("copied_flat", || twice(10)), (80, 0));
    assert_eq!(round_trip("copied_flat", || twice(100_000)), (0, 1));
    let rows = || (0..100).map(|k| &*vec![k; 10].leak()).collect::<Vec<&[u64]>>().repeat(3);
    assert_eq!(round_trip("copied_shared", rows), (300 * 16 + 100 * 80, 0));
}
