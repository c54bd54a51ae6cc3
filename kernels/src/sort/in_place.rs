//! A stable sort for one thread, with no memory of its own and no recursion.

use super::{Order, cut};

/// Runs of so many elements are sorted by insertion.
const SHORT: usize = 16;

/// Sorts in O(n log² n) steps. It only swaps, so no order and no panic can lose an element.
///
/// Two sorted runs merge by halving: a rotation gives each half the elements that belong there, again as two runs. A
/// search for the first descent finds where those meet, and so stands in for a stack.
#[inline]
pub fn in_place<T>(elements: &mut [T], order: &impl Order<T>) {
    let mut longest = SHORT;
    loop {
        let mut size = longest;
        while size > SHORT {
            elements.chunks_mut(size).for_each(|runs| halve(runs, size / 2, order));
            size /= 2;
        }
        elements.chunks_mut(SHORT).for_each(|short| insert_each(short, order));
        if longest >= elements.len() {
            return;
        }
        longest *= 2;
    }
}

/// Moves the `half` first elements of the merge of two `runs` to the front.
#[inline]
fn halve<T>(runs: &mut [T], half: usize, order: &impl Order<T>) {
    if runs.len() <= half {
        return;
    }
    let Some(middle) = (1..runs.len()).find(|&at| order.is_less(&runs[at], &runs[at - 1])) else { return };
    let taken = cut(half, [middle, runs.len() - middle], |b, a| order.is_less(&runs[middle + b], &runs[a]));
    // `rotate_left` would take a buffer on the stack.
    let end = middle + half - taken;
    for part in [taken..middle, middle..end, taken..end] {
        runs[part].reverse();
    }
}

#[inline]
fn insert_each<T>(elements: &mut [T], order: &impl Order<T>) {
    for mut at in 1..elements.len() {
        while at > 0 && order.is_less(&elements[at], &elements[at - 1]) {
            elements.swap(at, at - 1);
            at -= 1;
        }
    }
}
