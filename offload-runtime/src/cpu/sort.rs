//! A stable sort on the CPU: each thread sorts a run with std's sort, and then all of them merge pairs of runs.
//!
//! Rayon's own sorts would run the program's other jobs while they wait.

use super::block::{InBlock, is_in_block};
use super::helpers;
use super::panics::{self, Caught};
use crate::model::fault::{Fault, Scene};
use crate::model::request::Site;
use offload_kernels::sort::{ByComparison, ByKey, Natural, Order, cut};
use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Fewer elements are not worth a thread.
const SHORTEST_RUN: usize = 2048;
/// A round of merges has about so many pieces for each thread.
const PIECES_PER_THREAD: usize = 4;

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
struct Piece {
    runs: [Range<usize>; 2],
    to: usize,
}

/// Sorts `elements`, which are all still there after a fault.
pub(crate) fn run<T: Send + Sync>(site: &Site, elements: &mut [T], order: &impl HostOrder<T>) -> Result<(), Fault> {
    let (len, data) = (elements.len(), Start(elements.as_mut_ptr()));
    let threads = if len < 2 * SHORTEST_RUN { 1 } else { rayon::current_num_threads().min(len / SHORTEST_RUN) };
    let mut run = len.div_ceil(threads);
    each(site, len.div_ceil(run), &|number| {
        // SAFETY: each run lies in the array, and goes to one thread.
        order.sort(unsafe { std::slice::from_raw_parts_mut(data.at(number * run), run.min(len - number * run)) });
    })?;
    // SAFETY: both are elements, and nothing writes them.
    let descends = |at: usize| unsafe { order.is_less(&*data.at(at), &*data.at(at - 1)) };
    if !catch(site, || (run..len).step_by(run).any(descends))? {
        return Ok(());
    }

    let mut memory = Vec::<T>::new();
    memory.try_reserve_exact(len).map_err(|_| Fault::failed(site, "the host has no memory for sorting"))?;
    let (spare, size) = (Start(memory.as_mut_ptr()), len.div_ceil(threads * PIECES_PER_THREAD));
    let (mut from, mut to, mut outcome) = (&data, &spare, Ok(()));
    while run < len && outcome.is_ok() {
        // SAFETY: `from` holds the elements, and the pieces take each to an index of its own. A round that fails leaves
        // them there, and its copies are never used.
        outcome = unsafe {
            catch(site, || pieces(std::slice::from_raw_parts(from.0, len), run, size, order))
                .and_then(|pieces| each(site, pieces.len(), &|number| merge(&pieces[number], from, to, order)))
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

/// Cuts the merges of all pairs of runs into pieces of `size`. Each cut is sought beyond the last, so the pieces hold
/// every element once whatever the order says.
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
    pieces
}

/// # Safety
/// The piece's elements are at `from`, and it alone uses them and their places in `to`.
unsafe fn merge<T>(piece: &Piece, from: &Start<T>, to: &Start<T>, order: &impl Order<T>) {
    let [(mut a, a_end), (mut b, b_end)] = piece.runs.clone().map(|run| (from.at(run.start), from.at(run.end)));
    let mut to = to.at(piece.to);
    // SAFETY: each pointer stays in its range, and an element is copied after its last comparison.
    unsafe {
        while a < a_end && b < b_end {
            let takes_b = order.is_less(&*b, &*a);
            to.copy_from_nonoverlapping(select_unpredictable(takes_b, b, a), 1);
            (a, b, to) = (a.add((!takes_b).into()), b.add(takes_b.into()), to.add(1));
        }
        let (rest, end) = if a < a_end { (a, a_end) } else { (b, b_end) };
        to.copy_from_nonoverlapping(rest, end.offset_from_unsigned(rest));
    }
}

/// Gives `work` each number below `count` once, on several threads, and stops early at a panic.
fn each(site: &Site, count: usize, work: &(dyn Fn(usize) + Sync)) -> Result<(), Fault> {
    let (next, failure, is_in_block) = (AtomicUsize::new(0), OnceLock::new(), is_in_block());
    let threads = if count == 1 { 1 } else { rayon::current_num_threads().min(count) };
    helpers::share(threads - 1, &|| {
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
        Err(Caught { message, location, inner }) => {
            Err(Fault::panicked(site, &message, Scene { location, inner, iteration: None }))
        }
    }
}
