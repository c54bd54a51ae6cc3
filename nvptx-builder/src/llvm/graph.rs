//! Questions about the graphs of a module: which function calls which, and which block follows which.

use super::Function;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// What a depth-first search finds.
pub struct Search<T> {
    /// Each node, after all that it leads to, cycles apart.
    pub order: Vec<T>,
    /// At least one node of each cycle.
    pub in_cycles: HashSet<T>,
}

pub fn search<T: Copy + Eq + Hash>(roots: impl IntoIterator<Item = T>, next: impl Fn(T) -> Vec<T>) -> Search<T> {
    let mut found = Search { order: Vec::new(), in_cycles: HashSet::new() };
    // Each node that has been seen has a number, under which `is_open` says whether the search is still inside it.
    let (mut numbers, mut is_open) = (HashMap::new(), Vec::new());
    let mut steps: Vec<(T, Option<usize>)> = roots.into_iter().map(|root| (root, None)).collect();
    while let Some((node, leaving)) = steps.pop() {
        if let Some(number) = leaving {
            is_open[number] = false;
            found.order.push(node);
            continue;
        }
        match numbers.entry(node) {
            Entry::Vacant(entry) => {
                steps.push((node, Some(*entry.insert(is_open.len()))));
                is_open.push(true);
                steps.extend(next(node).into_iter().map(|node| (node, None)));
            }
            Entry::Occupied(entry) => found.in_cycles.extend(is_open[*entry.get()].then_some(node)),
        }
    }
    found
}

/// The defined functions that `function` calls directly, once for each call.
pub fn defined_callees(function: Function) -> Vec<Function> {
    let mut callees = function.callees();
    callees.retain(|callee| !callee.is_declaration());
    callees
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_diamond_is_no_cycle() {
        let edges = [vec![1, 2], vec![3], vec![3], vec![], vec![0, 5], vec![4]];
        let diamond = super::search([0], |node: usize| edges[node].clone());
        assert!(diamond.in_cycles.is_empty());
        assert_eq!((diamond.order[0], diamond.order[3]), (3, 0));
        assert_eq!(super::search([4], |node: usize| edges[node].clone()).in_cycles, [4].into());
    }
}
