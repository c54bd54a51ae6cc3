//! The values that have a copy already.

use super::Target;
use std::collections::HashMap;

/// Up to this many are searched faster than they are hashed.
const FEW: usize = 32;

/// A value on the host. A struct and its first field share an address, and so do a slice and its start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub host: *const u8,
    pub ty: usize,
    /// The number of elements, if the type is unsized.
    pub len: usize,
}

#[derive(Default)]
pub(super) struct Seen {
    first: Vec<(Key, Target)>,
    rest: HashMap<Key, Target>,
}

impl Seen {
    pub fn get(&self, key: Key) -> Option<Target> {
        match self.first.iter().find(|(known, _)| *known == key) {
            Some(&(_, target)) => Some(target),
            None if self.rest.is_empty() => None,
            None => self.rest.get(&key).copied(),
        }
    }

    pub fn insert(&mut self, key: Key, target: Target) {
        if self.first.len() < FEW {
            self.first.push((key, target));
        } else {
            self.rest.insert(key, target);
        }
    }

    pub fn clear(&mut self) {
        self.first.clear();
        self.rest.clear();
    }
}
