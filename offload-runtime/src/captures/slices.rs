//! Borrowed slices, which may overlap each other, as the suffixes of one text do. What they share is copied once.

use super::seen::Key;
use super::{DeepCopy, Placer, Target};
use offload_kernels::contract::captures::Type;
use std::collections::BTreeMap;
use std::ops::Range;

/// A shorter run is cheaper to copy again than to remember.
const REMEMBERED_BYTES: usize = 256;

/// A slice's type, and its address modulo the size of an element. Only slices that agree in this can share elements.
type Class = (usize, usize);

/// The runs that have a copy, by their first address, with their end. None lies inside another.
///
/// A slice that is found through a run's own elements comes too late to join that run, but may lie inside it.
#[derive(Default)]
pub(super) struct Runs(BTreeMap<(Class, usize), (usize, Target)>);

impl Runs {
    fn get(&self, class: Class, addresses: &Range<usize>) -> Option<Target> {
        let (&(_, start), &(end, target)) = self.0.range((class, 0)..=(class, addresses.start)).next_back()?;
        (addresses.end <= end).then(|| target.offset(addresses.start - start))
    }

    /// Adds a run that `get` has not found.
    fn insert(&mut self, class: Class, Range { start, end }: Range<usize>, target: Target) {
        if end - start >= REMEMBERED_BYTES {
            self.0.extract_if((class, start)..(class, end), |_, inner| inner.0 <= end).for_each(drop);
            self.0.insert((class, start), (end, target));
        }
    }

    pub fn clear(&mut self) {
        // Clearing a tree is slow even if it is empty.
        if !self.0.is_empty() {
            self.0.clear();
        }
    }
}

/// A pointer to a slice, in the packed bytes, whose target has not been copied yet.
pub(super) struct Deferred {
    pub key: Key,
    /// The offset of the pointer.
    pub at: usize,
    pub name: &'static str,
}

impl DeepCopy {
    /// Copies the targets of the deferred pointers.
    ///
    /// # Safety
    /// Each describes a live slice, whose elements are not zero-sized, and which is not empty.
    pub(super) unsafe fn place_deferred<P: Placer>(&mut self, types: &[Type], placer: &mut P) -> Result<(), P::Error> {
        let element_size = |key: &Key| types[types[key.ty].element.expect("it is a slice")].size;
        let class = |key: &Key| (key.ty, key.host.addr() % element_size(key));
        let end_of = |key: &Key| key.host.addr() + key.len * element_size(key);
        let mut deferred = std::mem::take(&mut self.deferred);
        deferred.sort_unstable_by_key(|Deferred { key, .. }| (class(key), key.host.addr(), std::cmp::Reverse(key.len)));

        let mut rest = &deferred[..];
        while let [Deferred { key: first, name, .. }, ..] = rest {
            // A run is the slices that overlap the first one, or each other after it.
            let mut end = end_of(first);
            let overlaps = |Deferred { key, .. }: &&Deferred| {
                let overlaps = class(key) == class(first) && key.host.addr() < end;
                end = if overlaps { end.max(end_of(key)) } else { end };
                overlaps
            };
            let (run, after) = rest.split_at(rest.iter().take_while(overlaps).count());
            let addresses = first.host.addr()..end;
            let start = if let Some(start) = self.runs.get(class(first), &addresses) {
                start
            } else {
                // SAFETY: the slices are live.
                let start = unsafe {
                    if end == end_of(first) {
                        self.place(types, *first, name, false, true, placer)?
                    } else {
                        self.pack_run(types, run, element_size(first), end)
                    }
                };
                self.runs.insert(class(first), addresses, start);
                start
            };
            let target = |key: &Key| start.offset(key.host.addr() - first.host.addr());
            self.relocations.extend(run.iter().map(|Deferred { key, at, .. }| (*at, target(key))));
            rest = after;
        }
        deferred.clear();
        self.deferred = deferred;
        Ok(())
    }

    /// Packs a run that ends at the address `end`. Each slice adds what those before it lack, through its own pointer.
    ///
    /// # Safety
    /// The slices are live, and are a run.
    unsafe fn pack_run(&mut self, types: &[Type], run: &[Deferred], element_size: usize, end: usize) -> Target {
        let first = run[0].key;
        let whole = Key { len: (end - first.host.addr()) / element_size, ..first };
        // Without this, slices that refer to each other would be copied for ever.
        if let Some(target) = self.seen.get(whole) {
            return target;
        }
        let align = types[first.ty].align;
        let (target, mut copied) = (Target::Packed(self.packed.len().next_multiple_of(align)), first.host.addr());
        for &Deferred { key, name, .. } in run {
            let skipped = (copied - key.host.addr()) / element_size;
            if let Some(len @ 1..) = key.len.checked_sub(skipped) {
                let tail = Key { host: key.host.wrapping_add(skipped * element_size), len, ..key };
                // SAFETY: the tail is a part of a live slice. Its size is a multiple of `align`, so no gap follows it.
                unsafe { self.pack(types, tail, len * element_size, align, name) };
                copied += len * element_size;
            }
        }
        self.seen.insert(whole, target);
        target
    }
}
