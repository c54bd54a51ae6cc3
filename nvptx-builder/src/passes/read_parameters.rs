//! Reads a captured value in the kernel's inline bytes, where the optimiser has had to leave its copy on the stack.
//!
//! The wrapper copies a value, and stores the device's pointers into the copy. One computed index into an array beside
//! them, as in `self.weights[k]`, keeps all of that in local memory, and every pointer counts as used. Yet a load of
//! plain data finds the same value in the inline bytes, and a load of a pointer at a constant offset is known.

use crate::llvm::{Builder, Function, Instruction, Opcode, TypeKind, Value, graph};
use offload_kernels::contract::captures::Captures;
use std::collections::HashSet;
use std::ops::Range;

/// Removes the copies that can go, and tells whether there were any.
pub fn run(kernel: Function) -> bool {
    let mut changed = false;
    // A copy may be held up by the one that points to it.
    while let Some(copy) =
        kernel.blocks()[0].instructions().into_iter().find_map(|alloca| Stacked::find(kernel, alloca))
    {
        copy.remove();
        changed = true;
    }
    changed
}

/// The parameters that stand for the captured cells which the kernel accesses atomically.
///
/// Such an access keeps the whole copy on the stack, so the parameters in use do not tell which field is at fault.
pub fn atomic_cells(kernel: Function<'_>) -> Vec<Value<'_>> {
    let start = kernel.blocks()[0].instructions();
    let stores: Vec<_> = start.into_iter().filter(|it| it.opcode() == Opcode::Store && !it.is_atomic()).collect();
    let atomics = kernel.instructions().into_iter().filter(|it| it.opcode() != Opcode::Fence && it.is_atomic());
    let cells = atomics.filter_map(|atomic| {
        let (copy, offset) = base(atomic.operand((atomic.opcode() == Opcode::Store).into()));
        let covers = |store: &&Instruction| {
            let ((other, start), size) = (base(store.operand(1)), store.operand(0).ty().size());
            other == copy && start.zip(offset).is_some_and(|(start, offset)| (start..start + size).contains(&offset))
        };
        Some(stores.iter().find(covers)?.operand(0))
    });
    let origins = cells.flat_map(|cell| graph::search([cell], sources).order);
    origins.filter(|origin| kernel.parameters().contains(origin)).collect()
}

/// The values that `value` is cut from, or chosen among.
fn sources(value: Value<'_>) -> Vec<Value<'_>> {
    match value.as_instruction().map(Instruction::opcode) {
        Some(Opcode::PtrToInt | Opcode::Trunc) => value.operands(),
        Some(Opcode::Select) => value.operands().split_off(1),
        _ => Vec::new(),
    }
}

/// A value on the stack that can go.
struct Stacked<'c> {
    alloca: Instruction<'c>,
    /// The inline bytes, and the value's offset in them.
    origin: (Value<'c>, u64),
    /// What fills it, or marks its lifetime.
    writes: Vec<Instruction<'c>>,
    /// The loads that count on more alignment than the value has in the inline bytes.
    overaligned: Vec<Instruction<'c>>,
    /// Each load of a pointer, and the store that it sees.
    forwarded: Vec<(Instruction<'c>, Instruction<'c>)>,
}

/// An instruction that reads or writes the copy, and the bytes that it touches if they are always the same.
type Access<'c> = (Instruction<'c>, Option<Range<u64>>);

impl<'c> Stacked<'c> {
    fn find(kernel: Function<'c>, alloca: Instruction<'c>) -> Option<Self> {
        alloca.allocated_type()?;
        let (mut writes, reads, markers) = accesses(alloca)?;
        let start = kernel.blocks()[0].instructions();
        let position = |instruction| start.iter().position(|other| *other == instruction);
        writes.sort_by_key(|(write, _)| position(*write));

        // First comes a `memcpy` from the inline bytes, then only pointers, all before the kernel branches.
        let ((fill, filled), stores) = writes.split_first()?;
        let (inline_bytes, offset) = base(fill.operands().get(1).copied().filter(|_| is_memcpy(*fill))?);
        let origin = (inline_bytes, offset?.checked_sub(filled.as_ref()?.start)?);
        let patches =
            |(store, bytes): &Access| store.is_plain_access() && bytes.is_some() && is_address(store.operand(0));
        position(*fill).filter(|_| inline_bytes == kernel.parameters()[1] && stores.iter().all(patches))?;

        let (mut forwarded, mut overaligned) = (Vec::new(), Vec::new());
        for (read, bytes) in reads {
            if alloca.alignment() > alignment(origin.1) {
                (read.opcode() == Opcode::Load).then_some(())?;
                overaligned.extend((read.alignment() > alignment(origin.1)).then_some(read));
            }
            let Some(bytes) = bytes else {
                reads_plain_data(read).then_some(())?;
                continue;
            };
            let earlier = |store| position(read).is_none_or(|read| position(store) < Some(read));
            let overlaps = |other: &Range<u64>| other.start < bytes.end && bytes.start < other.end;
            match stores.iter().rfind(|(store, other)| earlier(*store) && other.as_ref().is_some_and(overlaps)) {
                Some((store, other)) if *other == Some(bytes) && store.operand(0).ty() == read.ty() => {
                    forwarded.push((read, *store));
                }
                Some(_) => return None,
                None => {}
            }
        }
        Some(Self {
            alloca,
            origin,
            writes: writes.into_iter().map(|(write, _)| write).chain(markers).collect(),
            overaligned,
            forwarded,
        })
    }

    fn remove(self) {
        self.overaligned.into_iter().for_each(|load| load.set_alignment(alignment(self.origin.1)));
        self.forwarded.into_iter().for_each(|(load, store)| load.replace_with(store.operand(0)));
        self.writes.into_iter().for_each(Instruction::erase);
        self.alloca.replace_with(Builder::before(self.alloca).offset(self.origin.0, self.origin.1));
    }
}

/// The writes, the reads and the lifetime markers of `alloca`, unless its address goes anywhere else.
fn accesses(alloca: Instruction<'_>) -> Option<(Vec<Access<'_>>, Vec<Access<'_>>, Vec<Instruction<'_>>)> {
    let (mut writes, mut reads, mut markers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut addresses, mut seen) = (vec![alloca.value()], HashSet::new());
    while let Some(address) = addresses.pop() {
        let (origin, offset) = base(address);
        let bytes = |size: u64| offset.filter(|_| origin == alloca.value()).map(|start| start..start + size);
        for user in address.users().into_iter().filter(|user| seen.insert((address, *user))) {
            let user = user.as_instruction()?;
            let calls = |name| user.callee().is_some_and(|callee| callee.name().starts_with(name));
            match user.opcode() {
                Opcode::GetElementPtr | Opcode::Phi | Opcode::Select | Opcode::Freeze => addresses.push(user.value()),
                Opcode::Load if user.is_plain_access() => reads.push((user, bytes(user.ty().size()))),
                Opcode::Store if user.operand(0) != address => writes.push((user, bytes(user.operand(0).ty().size()))),
                Opcode::Call if is_memcpy(user) => {
                    let list = if user.operand(0) == address { &mut writes } else { &mut reads };
                    list.push((user, user.operand(2).as_integer().and_then(bytes)));
                }
                Opcode::Call if calls("llvm.lifetime.") => markers.push(user),
                Opcode::Call if calls("llvm.assume") => {}
                Opcode::ICmp => {}
                _ => return None,
            }
        }
    }
    Some((writes, reads, markers))
}

/// What an address is an offset from, and that offset if it is constant.
fn base(mut address: Value<'_>) -> (Value<'_>, Option<u64>) {
    let mut offset = Some(0u64);
    while let Some(step) = address.as_instruction().filter(|step| step.opcode() == Opcode::GetElementPtr) {
        offset = offset.zip(step.constant_byte_offset()).map(|(offset, step)| offset.wrapping_add(step));
        address = step.operand(0);
    }
    (address, offset)
}

/// The alignment of what lies at `offset` in the inline bytes.
fn alignment(offset: u64) -> u32 {
    1 << (offset | Captures::ALIGN as u64).trailing_zeros()
}

fn is_memcpy(call: Instruction) -> bool {
    call.callee().is_some_and(|callee| callee.name().starts_with("llvm.memcpy."))
}

/// Whether it is a pointer, or the part of one that stands for a small cell.
fn is_address(value: Value) -> bool {
    graph::search([value], sources).order.iter().any(|source| source.ty().kind() == TypeKind::Pointer)
}

/// Whether what `read` finds cannot be a pointer. The optimiser may move one as an integer, whole or in pieces.
fn reads_plain_data(read: Instruction) -> bool {
    let whole = match read.ty().scalar().kind() {
        TypeKind::F32 | TypeKind::F64 => return true,
        TypeKind::Integer(bits) => bits >= 64,
        _ => return false,
    };
    // Each value that is made from it, and whether that is still a pointer's worth of its bits.
    let flow = graph::search([(read, whole)], |(value, whole)| {
        let users = value.users().into_iter().filter_map(Value::as_instruction);
        let users = users.filter(|user| user.opcode().only_computes() && user.opcode() != Opcode::GetElementPtr);
        let is_bits = |user: &Instruction| !matches!(user.ty().kind(), TypeKind::Integer(1) | TypeKind::Pointer);
        users.filter(is_bits).map(|user| (user, whole && only_moves(user))).collect()
    });
    let is_local = |address: Value| base(address).0.as_instruction().is_some_and(|it| it.allocated_type().is_some());
    flow.order.into_iter().all(|(value, whole)| {
        value.users().into_iter().filter_map(Value::as_instruction).all(|user| match user.opcode() {
            Opcode::IntToPtr => false,
            // A pointer that is only being moved could be read back as one there.
            Opcode::Store => !(whole && is_local(user.operand(1))),
            Opcode::Call => !whole || user.callee().is_some_and(|callee| callee.is_declaration()),
            _ => true,
        })
    })
}

/// Whether an instruction can pass on 64 bits of an operand unchanged.
fn only_moves(instruction: Instruction) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Phi | Select | Freeze | BitCast | InsertValue | ExtractValue => true,
        InsertElement | ExtractElement | ShuffleVector => true,
        LShr | Trunc => instruction.ty().size() >= 8,
        _ => false,
    }
}
