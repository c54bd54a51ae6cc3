//! Chooses which iterations a kernel's threads take, from a look at its body. Only speed depends on it.

use super::flow::{Flow, member_axis};
use super::strides::{self, Access, Stride};
use crate::llvm::{Function, Instruction, TypeKind};
use crate::passes::budget::Body;
use offload_kernels::contract::geometry::Geometry;
use offload_kernels::contract::tiling::Tiling;
use std::collections::{HashMap, HashSet};

/// The bytes that each thread should have on their way from memory, to keep it busy.
const BYTES_IN_FLIGHT: u64 = 32;
/// The most instructions in a group, and the most registers for what it loads, all of which is in flight at once.
const GROUP_LIMITS: (usize, u64) = (800, 48);
/// The same where its iterations share two thirds of their loads, or half.
const SHARING_LIMITS: [(usize, u64); 2] = [(3200, 64), (1600, 48)];
/// The most instructions in a *light* body: one so short that memory, and not arithmetic, limits it.
const LIGHT_LIMIT: usize = 250;
/// The most registers for what jammed members carry through a loop, and the most operations that they make together.
const CARRIED_REGISTERS: u64 = 32;
const JAM_LIMIT: u64 = 2048;
/// With no loop, so many shared loads along both axes make a body worth jamming.
const SHARED_LOADS: usize = 4;

#[derive(Clone, Copy)]
pub struct Survey {
    pub tiling: Tiling,
    pub jammed: Option<Tiling>,
    /// See `Kernel::light`.
    pub light: bool,
    /// Several loops are collapsed.
    pub is_nest: bool,
    pub body: Body,
}

impl Survey {
    pub const PLAIN: Self =
        Self { tiling: Tiling::PLAIN, jammed: None, light: false, is_nest: false, body: Body::Unknown };

    /// `flow` has its loops of constant length unrolled.
    pub fn new(flow: &Flow) -> Self {
        let along = |axis| flow.loops.iter().find(|body| member_axis(flow, body) == Some(axis));
        let Some(rows) = along(1) else { return Self::PLAIN };
        let instructions: Vec<_> = rows.instructions().filter(|it| !flow.is_doomed(it.block())).collect();
        let mut accesses = strides::accesses(flow, &instructions);
        let is_nest = along(0).is_some();
        let lead = if is_nest { choose_lead(&accesses) } else { 0 };
        accesses.iter_mut().for_each(|access| access.strides.swap(0, lead));

        let is_straight = flow.inner_loops().next().is_none() && !instructions.iter().any(is_usual_call);
        let size = rows.instructions().count();
        let group = if is_straight { choose_group(&accesses, size, is_nest) } else { 1 };
        let block_width =
            choose_width(&accesses).filter(|_| is_nest).unwrap_or(if group > 1 { Geometry::BLOCK_THREADS } else { 32 });
        let tiling = Tiling { group, lead, block_width, ..Tiling::PLAIN };
        // Any phi but the counter belongs to a reduction.
        let can_jam = is_nest && rows.header.phis().len() == 1;
        let jammed = can_jam.then(|| choose_jam(flow, &accesses, &instructions)).flatten().map(|(columns, group)| {
            Tiling { group, columns, jammed: true, lead, block_width: block_width.min(32), once: true }
        });
        // A function that is called has needs of its own.
        let body = match (is_straight, instructions.iter().any(is_usual_call)) {
            (true, _) => Body::Straight,
            (false, false) => Body::Looped,
            (false, true) => Body::Unknown,
        };
        Self { tiling, jammed, light: is_straight && size <= LIGHT_LIMIT, is_nest, body }
    }
}

/// Whether it calls a function, other than a rare one.
fn is_usual_call(it: &Instruction) -> bool {
    let is_usual = |callee: Function| !callee.is_declaration() && !callee.has_attribute("cold");
    it.called().is_some_and(|called| called.as_assembly().is_none() && it.callee().is_none_or(is_usual))
}

/// The loop along which the fewest accesses are far apart. It is the innermost, unless another is clearly better.
fn choose_lead(accesses: &[Access]) -> usize {
    let cost = |axis: usize| {
        let is_apart = |it: &&Access| match it.strides[axis] {
            Stride::Far(_) => true,
            Stride::Irregular => axis > 0,
            Stride::None | Stride::Near(_) => false,
        };
        // A sector that is partly stored must also be loaded.
        let weight = |it: &Access| (if it.is_load() { 1 } else { 2 }) * (if it.in_inner_loop { 16 } else { 1 });
        accesses.iter().filter(is_apart).map(weight).sum::<u32>()
    };
    let is_near = |axis: usize| accesses.iter().any(|it| matches!(it.strides[axis], Stride::Near(_)));
    (0..3).filter(|&axis| axis == 0 || is_near(axis)).min_by_key(|&axis| cost(axis)).unwrap_or(0)
}

/// Narrow blocks, if some access is far apart along x but not along y. A warp then has several rows.
fn choose_width(accesses: &[Access]) -> Option<u32> {
    let crosswise = |it: &&Access| matches!(it.strides[..2], [Stride::Far(_), Stride::None | Stride::Near(_)]);
    accesses.iter().filter(crosswise).map(|access| if access.in_inner_loop { 8 } else { 16 }).min()
}

fn choose_group(accesses: &[Access], size: usize, is_nest: bool) -> u32 {
    let bytes = match bytes_per_iteration(accesses, true) {
        0 => bytes_per_iteration(accesses, false),
        loaded => loaded,
    };
    if bytes == 0 {
        return 1;
    }
    let alone = loaded_registers(accesses, 1, is_nest);
    let fits = |&group: &u64| {
        let registers = loaded_registers(accesses, group, is_nest);
        let (instructions, most) = match group * alone / registers.max(1) {
            3.. => SHARING_LIMITS[0],
            2 => SHARING_LIMITS[1],
            _ => GROUP_LIMITS,
        };
        group <= (BYTES_IN_FLIGHT / bytes).max(2) && registers <= most && group as usize * size <= instructions
    };
    [16, 8, 4, 2].into_iter().find(fits).unwrap_or(1) as u32
}

/// The widest access to each array, summed. Further accesses to an array mostly find their neighbours' in the cache.
fn bytes_per_iteration(accesses: &[Access], loads: bool) -> u64 {
    let mut widest = HashMap::new();
    for access in accesses.iter().filter(|it| it.is_load() == loads) {
        let width = widest.entry(access.instruction.address().map(|address| address.base())).or_insert(0);
        *width = access.bytes().max(*width);
    }
    widest.into_values().sum()
}

/// The registers for the different elements that a group loads, apart from those that all threads load.
fn loaded_registers(accesses: &[Access], group: u64, is_nest: bool) -> u64 {
    let (mut elements, mut registers) = (HashSet::new(), 0);
    for access in accesses.iter().filter(|access| access.is_load()) {
        let new = match &access.strides {
            _ if access.is_conditional => group,
            [Stride::None, Stride::None, _] if is_nest => 0,
            [_, Stride::None, _] if is_nest => 1,
            [_, Stride::Near(stride) | Stride::Far(stride), _] if is_nest => {
                (0..group).filter(|&member| elements.insert(access.address.plus(stride, member))).count() as u64
            }
            _ => group,
        };
        registers += new * access.bytes().div_ceil(4);
    }
    registers
}

/// The columns and rows of members that would share enough loads.
fn choose_jam(flow: &Flow, accesses: &[Access], instructions: &[Instruction]) -> Option<(u32, u32)> {
    let has_loops = flow.inner_loops().next().is_some();
    let loads = || accesses.iter().filter(|it| it.is_load() && it.in_inner_loop == has_loops);
    let shared_along = |axis: usize| loads().filter(move |it| it.strides[axis] == Stride::None);
    let only_along = |axis: usize| shared_along(axis).filter(|it| it.strides[1 - axis] != Stride::None).count();
    let shapes: &[(u32, u32)] = match (only_along(0), only_along(1)) {
        (1.., 1..) if has_loops => &[(4, 8), (4, 4), (2, 4), (2, 2)],
        (SHARED_LOADS.., SHARED_LOADS..) => &[(4, 4), (2, 4), (2, 2)],
        _ if !has_loops => return None,
        (1.., _) => &[(4, 1), (2, 1)],
        _ if shared_along(1).next().is_some() => &[(1, 4), (1, 2)],
        _ => return None,
    };
    let is_float = |it: &Instruction| matches!(it.ty().scalar().kind(), TypeKind::F32 | TypeKind::F64);
    let words = |phis: Vec<Instruction>| phis.into_iter().filter(is_float).map(|it| it.ty().size() / 4).sum::<u64>();
    let carried = flow.inner_loops().map(|body| words(body.header.phis())).max().unwrap_or(0).max(1);
    let operations = instructions.iter().filter(|it| is_float(it) || it.address().is_some()).count() as u64;
    shapes.iter().copied().find(|&(columns, rows)| {
        let members = u64::from(columns * rows);
        members * carried <= CARRIED_REGISTERS && members * operations <= JAM_LIMIT
    })
}
