//! Questions about the graphs of a module: which function calls which, and which block follows which.

use super::Function;
use std::collections::HashSet;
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
    let (mut seen, mut open) = (HashSet::new(), HashSet::new());
    let mut steps: Vec<(T, bool)> = roots.into_iter().map(|root| (root, false)).collect();
    while let Some((node, leaving)) = steps.pop() {
        if leaving {
            open.remove(&node);
            found.order.push(node);
        } else if seen.insert(node) {
            open.insert(node);
            steps.push((node, true));
            steps.extend(next(node).into_iter().map(|node| (node, false)));
        } else if open.contains(&node) {
            found.in_cycles.insert(node);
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
