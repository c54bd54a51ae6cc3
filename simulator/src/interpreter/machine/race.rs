//! The recent accesses to one page, against which each new one is checked.
//!
//! A page is cut into cells as small as its smallest access so far. For each cell it keeps the last weak and the last
//! strong write, the last strong read, and two weak reads. Older accesses are forgotten, so a race may be missed with
//! one seed and found with another, but none is reported that is not one.

use super::order::{Clock, Order, Stamp};
use crate::interpreter::code::{Scope, Strength};
use crate::memory::PAGE;

const WRITE: usize = 0;
const STRONG_WRITE: usize = 1;
const READ: usize = 2;
const OTHER_READ: usize = 3;
const STRONG_READ: usize = 4;
const WRITES: u8 = 1 << WRITE | 1 << STRONG_WRITE;
const STRONG: u8 = 1 << STRONG_WRITE | 1 << STRONG_READ;

#[derive(Clone, Copy)]
pub struct Role {
    writes: bool,
    strength: Strength,
}

impl Role {
    pub fn of_read(strength: Strength) -> Self {
        Self { writes: false, strength }
    }

    pub fn of_write(strength: Strength) -> Self {
        Self { writes: true, strength }
    }
}

pub enum Conflict {
    Unordered {
        stamp: Stamp,
        wrote: bool,
    },
    /// A write and a non-coherent read, which nothing can order.
    ReadOnly,
}

pub struct History {
    /// The logarithm of a cell's size.
    shift: u32,
    /// A bit for each plane that is in use.
    in_use: u8,
    /// For each kind of access, a stamp for each cell. A plane is empty until its first use.
    planes: [Box<[Stamp]>; 5],
    /// A bit for each byte that `ld.global.nc` has read. Large inputs need nothing more.
    read_only: Option<Box<[u64; PAGE / 64]>>,
}

impl History {
    pub fn new() -> Self {
        Self { shift: 3, in_use: 0, planes: Default::default(), read_only: None }
    }

    /// Checks an aligned access of at most 8 bytes, and remembers it.
    #[inline(always)]
    pub fn record(
        &mut self,
        offset: usize,
        size: usize,
        role: Role,
        clock: &Clock,
        order: &Order,
    ) -> Result<(), Conflict> {
        let (word, bytes) = (offset / 64, ((1 << size) - 1) << (offset % 64));
        if role.strength == Strength::ReadOnly {
            self.read_only.get_or_insert_with(|| Box::new([0; _]))[word] |= bytes;
            if self.in_use & WRITES == 0 {
                return Ok(());
            }
        } else if role.writes && self.read_only.as_ref().is_some_and(|read| read[word] & bytes != 0) {
            return Err(Conflict::ReadOnly);
        }
        if size < 1 << self.shift {
            self.refine(size.ilog2());
        }
        for cell in offset >> self.shift..(offset + size) >> self.shift {
            self.check(cell, role, clock, order)?;
            self.remember(cell, role, clock);
        }
        Ok(())
    }

    #[inline(always)]
    fn check(&self, cell: usize, role: Role, clock: &Clock, order: &Order) -> Result<(), Conflict> {
        let mut planes = if role.writes { self.in_use } else { self.in_use & WRITES };
        while planes != 0 {
            let plane = planes.trailing_zeros();
            planes &= planes - 1;
            let stamp = self.planes[plane as usize][cell];
            if stamp == Stamp::NONE {
                continue;
            }
            let safe = match role.strength {
                Strength::ReadOnly => return Err(Conflict::ReadOnly),
                // Strong accesses need no order if the scope of each includes the other's thread.
                Strength::Strong { scope, .. } if STRONG >> plane & 1 == 1 => {
                    stamp.block() == clock.stamp().block() || (scope == Scope::Gpu && stamp.scope() == Scope::Gpu)
                }
                _ => false,
            };
            if !safe && !clock.follows_in_block(stamp) && !order.has_acquired(clock, stamp) {
                return Err(Conflict::Unordered { stamp, wrote: WRITES >> plane & 1 == 1 });
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn remember(&mut self, cell: usize, role: Role, clock: &Clock) {
        let stamp = clock.stamp();
        match role.strength {
            Strength::ReadOnly => {}
            Strength::Strong { scope, .. } => {
                *self.cell(if role.writes { STRONG_WRITE } else { STRONG_READ }, cell) = stamp.with_scope(scope);
            }
            Strength::Weak if role.writes => *self.cell(WRITE, cell) = stamp,
            Strength::Weak => {
                let last = std::mem::replace(self.cell(READ, cell), stamp);
                if last != Stamp::NONE && !clock.follows_in_block(last) {
                    // A reader in another block is kept by preference, as no barrier can order it.
                    let other = self.cell(OTHER_READ, cell);
                    if *other == Stamp::NONE || other.block() == stamp.block() || last.block() != stamp.block() {
                        *other = last;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn cell(&mut self, plane: usize, cell: usize) -> &mut Stamp {
        if self.in_use >> plane & 1 == 0 {
            std::hint::cold_path();
            self.in_use |= 1 << plane;
            self.planes[plane] = vec![Stamp::NONE; PAGE >> self.shift].into();
        }
        &mut self.planes[plane][cell]
    }

    #[cold]
    fn refine(&mut self, shift: u32) {
        let split = self.shift - shift;
        for plane in &mut self.planes {
            *plane = (0..plane.len() << split).map(|cell| plane[cell >> split]).collect();
        }
        self.shift = shift;
    }
}
