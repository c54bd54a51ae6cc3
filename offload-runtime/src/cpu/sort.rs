//! A stable sort on the CPU: each thread sorts a run with std's sort, and then all of them merge pairs of runs.
//!
//! Rayon's own sorts would run the program's other jobs while they wait.

use super::block::{InBlock, is_in_block};
use super::helpers;
use super::panics;
use crate::model::fault::Fault;
use crate::model::request::Site;
use offload_kernels::sort::{ByComparison, ByKey, Natural, Order, cut};
use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Fewer elements are not worth a thread.
const SHORTEST_RUN: usize = 2048;
/// A thread takes so many elements at a time, to see whether they are in order.
const SCANNED: usize = 1 << 15;
/// A round of merges has about so many pieces for each thread.
const PIECES_PER_THREAD: usize = 8;

/// An order that std's sort can follow.
pub trait HostOrder<T>: Order<T> {
    /// Sorts stably, on this thread.
    fn sort(&self, elements: &mut [T]);
}

impl<T: Ord> HostOrder<T> for Natural {
    fn sort(&self, elements: &mut [T]) {
        elements.sort();
    }
}

impl<T, F: Fn(&T, &T) -> Ordering + Sync> HostOrder<T> for ByComparison<F> {
    fn sort(&self, elements: &mut [T]) {
        elements.sort_by(&self.0);
    }
}

impl<T, K: Ord, F: Fn(&T) -> K + Sync> HostOrder<T> for ByKey<F> {
    fn sort(&self, elements: &mut [T]) {
        elements.sort_by_key(&self.0);
    }
}

/// The start of an array, of which each thread uses other elements, or only reads.
struct Start<T>(*mut T);

// SAFETY: an element goes to one thread as `&mut T`, or to many as `&T`.
unsafe impl<T: Send + Sync> Sync for Start<T> {}

impl<T> Start<T> {
    fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

/// A piece of a merge: the parts of two runs that fill the indices from `to` on.
#[derive(Default)]
struct Piece {
    runs: [Range<usize>; 2],
    to: usize,
}

/// Sorts `elements`, which are all still there after a fault.
pub(crate) fn run<T: Send + Sync>(site: &Site, elements: &mut [T], order: &impl HostOrder<T>) -> Result<(), Fault> {
    let len = elements.len();
    let threads = if len < 2 * SHORTEST_RUN { 1 } else { rayon::current_num_threads().min(len / SHORTEST_RUN) };
    if threads == 1 {
        return catch(site, || order.sort(elements));
    }
    if sort_if_one_run(site, elements, order)? {
        return Ok(());
    }
    let data = Start(elements.as_mut_ptr());
    let mut run = len.div_ceil(threads);
    each(site, len.div_ceil(run), &|number| {
        // SAFETY: each run lies in the array, and goes to one thread.
        order.sort(unsafe { std::slice::from_raw_parts_mut(data.at(number * run), run.min(len - number * run)) });
    })?;

    let mut memory = Vec::<T>::new();
    memory.try_reserve_exact(len).map_err(|_| Fault::failed(site, "the host has no memory for sorting"))?;
    let (spare, size) = (Start(memory.as_mut_ptr()), len.div_ceil(threads * PIECES_PER_THREAD));
    let (mut from, mut to, mut outcome) = (&data, &spare, Ok(()));
    while run < len && outcome.is_ok() {
        // SAFETY: `from` holds the elements, and the pieces take each to an index of its own. A round that fails leaves
        // them there, and its copies are never used.
        outcome = unsafe {
            catch(site, || pieces(std::slice::from_raw_parts(from.0, len), run, size, order)).and_then(|pieces| {
                let pairs = pieces.as_chunks().0;
                each(site, pairs.len(), &|number| merge(&pairs[number], from, to, order))
            })
        };
        if outcome.is_ok() {
            (from, to, run) = (to, from, 2 * run);
        }
    }
    if from.0 != data.0 {
        each(site, len.div_ceil(size), &|number| {
            let start = number * size;
            // SAFETY: both arrays have `len` elements, and each index goes to one thread.
            unsafe { data.at(start).copy_from_nonoverlapping(spare.at(start), size.min(len - start)) };
        })?;
    }
    outcome
}

/// Sorts two or more elements if they ascend or strictly descend, and tells whether they do.
fn sort_if_one_run<T: Sync>(site: &Site, elements: &mut [T], order: &impl Order<T>) -> Result<bool, Fault> {
    let (descends, is_run) = (catch(site, || order.is_less(&elements[1], &elements[0]))?, AtomicBool::new(true));
    let scan = |number: usize| {
        let part = &elements[number * SCANNED..elements.len().min((number + 1) * SCANNED + 1)];
        if is_run.load(Relaxed) && !part.is_sorted_by(|a, b| order.is_less(b, a) == descends) {
            is_run.store(false, Relaxed);
        }
    };
    catch(site, || scan(0))?;
    if is_run.load(Relaxed) {
        each(site, (elements.len() - 1) / SCANNED, &|number| scan(number + 1))?;
    }
    let is_run = is_run.into_inner();
    if is_run && descends {
        elements.reverse();
    }
    Ok(is_run)
}

/// Cuts the merges of all pairs of runs into an even number of pieces, of at most `size`. Each cut is sought beyond
/// the last, so the pieces hold every element once whatever the order says.
fn pieces<T>(elements: &[T], run: usize, size: usize, order: &impl Order<T>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for start in (0..elements.len()).step_by(2 * run) {
        let [middle, end] = [run, 2 * run].map(|offset| elements.len().min(start + offset));
        let (mut first, mut second) = (start, middle);
        for to in (start..end).step_by(size) {
            let precedes = |b, a| order.is_less(&elements[second + b], &elements[first + a]);
            let count = size.min(end - to);
            let taken = cut(count, [middle - first, end - second], precedes);
            pieces.push(Piece { runs: [first..first + taken, second..second + count - taken], to });
            (first, second) = (first + taken, second + count - taken);
        }
    }
    pieces.resize_with(pieces.len().next_multiple_of(2), Piece::default);
    pieces
}

/// A piece that is being merged.
struct Cursor<T> {
    runs: [Range<*mut T>; 2],
    to: *mut T,
}

impl<T> Cursor<T> {
    fn has_both(&self) -> bool {
        self.runs.iter().all(|run| !run.is_empty())
    }

    /// # Safety
    /// It [`has_both`](Self::has_both) runs, whose elements and places are its own.
    #[inline(always)]
    unsafe fn step(&mut self, order: &impl Order<T>) {
        let [a, b] = &mut self.runs;
        // SAFETY: each pointer stays in its range, and an element is copied after its last comparison.
        unsafe {
            let takes_b = order.is_less(&*b.start, &*a.start);
            self.to.copy_from_nonoverlapping(select_unpredictable(takes_b, b.start, a.start), 1);
            (a.start, b.start, self.to) = (a.start.add((!takes_b).into()), b.start.add(takes_b.into()), self.to.add(1));
        }
    }
}

/// Merges two pieces in step, since each comparison of one must wait for its last.
///
/// # Safety
/// The pieces' elements are at `from`, and this call alone uses them and their places in `to`.
unsafe fn merge<T>(pieces: &[Piece; 2], from: &Start<T>, to: &Start<T>, order: &impl Order<T>) {
    let [mut first, mut second] = pieces.each_ref().map(|piece| Cursor {
        runs: piece.runs.clone().map(|run| from.at(run.start)..from.at(run.end)),
        to: to.at(piece.to),
    });
    // SAFETY: each step has both runs, and what is left of one then fills the rest of the piece's places.
    unsafe {
        while first.has_both() && second.has_both() {
            first.step(order);
            second.step(order);
        }
        for mut cursor in [first, second] {
            while cursor.has_both() {
                cursor.step(order);
            }
            for rest in cursor.runs {
                cursor.to.copy_from_nonoverlapping(rest.start, rest.end.offset_from_unsigned(rest.start));
            }
        }
    }
}

/// Gives `work` each number below `count` once, on several threads, and stops early at a panic.
fn each(site: &Site, count: usize, work: &(dyn Fn(usize) + Sync)) -> Result<(), Fault> {
    let (next, failure, is_in_block) = (AtomicUsize::new(0), OnceLock::new(), is_in_block());
    helpers::share(rayon::current_num_threads().min(count).saturating_sub(1), &|| {
        let _inherited = InBlock::set(is_in_block);
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&number| number < count);
        if let Err(fault) = catch(site, || claimed.for_each(work)) {
            next.store(count, Relaxed);
            failure.get_or_init(|| fault);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn catch<R>(site: &Site, work: impl FnOnce() -> R) -> Result<R, Fault> {
    let (mut work, mut result) = (Some(work), None);
    match panics::catch(&mut || result = work.take().map(|work| work())) {
        Ok(()) => Ok(result.expect("the work has run")),
        Err(caught) => Err(caught.into_fault_in(site, None)),
    }
}
