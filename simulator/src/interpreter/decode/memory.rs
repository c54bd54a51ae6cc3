//! Loads, stores, atomic operations and fences.

use super::instruction::Instruction;
use super::{Result, Symbol};
use crate::interpreter::code::{self, Access, Atomic, AtomicFn, FRAME, Op, Scope, Strength};
use crate::interpreter::float::{Format, Rounding};
use crate::interpreter::value::{Value, Width};
use crate::ptx::{Kind, Operand, Space, Type};

fn scope(it: &mut Instruction<'_, '_, '_>, known: &str) -> Option<Scope> {
    let block = it.choice(known)? == "cta";
    it.body.program.has_block_scope |= block;
    Some(if block { Scope::Block } else { Scope::Gpu })
}

fn strong(scope: Scope, ordering: &str) -> Strength {
    let (acquire, release) = (matches!(ordering, "acquire" | "acq_rel"), matches!(ordering, "release" | "acq_rel"));
    Strength::Strong { scope, acquire, release }
}

/// Takes an address operand.
fn access(it: &mut Instruction<'_, '_, '_>, mut space: Space, ty: Type, strength: Strength) -> Result<Access> {
    let &Operand::Address(name, mut offset) = it.operand()? else { return Err("no address".into()) };
    let base = match name.map(|name| it.body.symbol(name)).transpose()? {
        None => it.body.number(0),
        Some(Symbol::Static(home, address)) if space == home => it.body.constant(address),
        Some(Symbol::Static(home, address)) if space == Space::Generic => {
            it.body.constant(address.plus(code::window(home)))
        }
        Some(Symbol::Frame(home, place)) if space == home || space == Space::Local => {
            if offset > place.size as u64 || offset as usize + ty.bytes() > place.size {
                return Err("an access outside its variable".into());
            }
            (space, offset) = (Space::Local, offset + place.offset as u64);
            FRAME
        }
        Some(Symbol::Register { bits: 32 | 64, .. }) => {
            // Outside a kernel, the address of a parameter is a local one.
            if space == Space::Param && !it.body.function.is_kernel {
                space = Space::Local;
            }
            it.body.register(name.unwrap_or_default(), false)?.0
        }
        _ => return Err("a name that is no address in this space".into()),
    };
    Ok(Access {
        offset,
        base,
        space,
        size: ty.bytes() as u8,
        align: ty.bytes() as u8,
        strength,
        accepts_padding: false,
    })
}

/// `ld`, `ldu` and `st`.
pub fn load_or_store(it: &mut Instruction<'_, '_, '_>) -> Result {
    let store = it.name == "st";
    let space = it.take_with(Space::named).unwrap_or(Space::Generic);
    let strength =
        match it.choice(if store { "weak volatile relaxed release" } else { "weak volatile relaxed acquire" }) {
            Some("volatile") => strong(Scope::Gpu, "relaxed"),
            None if it.name == "ldu" || (!store && space == Space::Global && it.take("nc")) => Strength::ReadOnly,
            None | Some("weak") => {
                // The ISA says that cache operators are hints, with no effect on consistency.
                it.choice(if store { "wb cg cs wt" } else { "ca cg cs lu cv" });
                Strength::Weak
            }
            Some(ordering) => strong(scope(it, "cta gpu sys").ok_or("an ordering with no scope")?, ordering),
        };
    let count = it.choice("v2 v4").map_or(1, |vector| if vector == "v2" { 2 } else { 4 });
    let ty = it.ty("b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64")?;
    let result = if store { None } else { Some(it.operand()?) };
    let first = access(it, space, ty, strength)?;
    let elements = match result.map_or_else(|| it.operand(), Ok)? {
        Operand::Vector(elements) => elements,
        element => std::slice::from_ref(element),
    };
    if elements.len() != count || count * ty.bytes() > 16 {
        return Err("a vector of the wrong length".into());
    }

    let mut parts = Vec::new();
    for (index, element) in elements.iter().enumerate() {
        let align = if index == 0 { first.size * count as u8 } else { first.size };
        let access = Access { offset: first.offset.wrapping_add((index * ty.bytes()) as u64), align, ..first };
        if store {
            let a = it.wide_source(element, ty)?;
            it.emit(Op::Store(a, access))?;
        } else {
            parts.push((it.wide_result(element, ty)?, access));
        }
    }
    // An element that overwrites the address comes last.
    parts.sort_by_key(|((d, _), _)| *d == first.base);
    for ((d, to), access) in parts {
        it.emit(Op::Load(d, access))?;
        if ty.is_signed() && to.bits() > ty.bits {
            it.emit(Op::Resize { signed: true, from: Width::new(ty.bits), to, d, a: d })?;
        }
    }
    Ok(())
}

/// `atom` and `red`.
pub fn atomic(it: &mut Instruction<'_, '_, '_>) -> Result {
    let returns = it.name == "atom";
    let space = it.take_with(Space::named).unwrap_or(Space::Generic);
    let ordering = it.choice(if returns { "relaxed acquire release acq_rel" } else { "relaxed release" });
    let strength = strong(scope(it, "cta gpu sys").unwrap_or(Scope::Gpu), ordering.unwrap_or("relaxed"));
    let name =
        it.one_of(if returns { "and or xor add inc dec min max exch cas" } else { "and or xor add inc dec min max" })?;
    let halves = name == "add" && it.take("noftz");
    let ty = it.ty(match name {
        "add" if halves => "f16 f16x2",
        "add" => "u32 s32 u64 f32 f64",
        "inc" | "dec" => "u32",
        "min" | "max" => "u32 s32 u64 s64",
        "cas" => "b16 b32 b64",
        _ => "b32 b64",
    })?;
    let d = if returns { Some(it.result(ty)?) } else { None };
    let (access, b) = (access(it, space, ty, strength)?, it.source(ty)?);
    let operands = [b, if name == "cas" { it.source(ty)? } else { b }];
    let (function, is_compare_and_swap) = (update(name, ty), name == "cas");
    let access = Access { accepts_padding: is_compare_and_swap, ..access };
    it.emit(Op::Atomic(Box::new(Atomic { d, access, operands, function, is_compare_and_swap })))
}

fn update(name: &str, ty: Type) -> AtomicFn {
    fn always(function: impl Fn(Value, Value) -> Value + Send + Sync + 'static) -> AtomicFn {
        Box::new(move |old, b, _, _| Some(function(old, b)))
    }
    let (zero, one, sign) = (Value::new(0), Value::new(1), u64::from(ty.is_signed()) << (ty.bits - 1));
    match name {
        "add" if ty.is_float() => Box::new(move |old, b, _, space| Some(add_floats(old, b, ty, space))),
        "add" => always(Value::add),
        "and" => always(Value::and),
        "or" => always(Value::or),
        "xor" => always(Value::xor),
        "inc" => always(move |old, b| old.less(b).select(old.add(one), zero)),
        "dec" => always(move |old, b| old.equals(zero).or(b.less(old)).select(b, old.subtract(one))),
        "min" => always(move |old, b| old.flip(sign).less(b.flip(sign)).select(old, b)),
        "max" => always(move |old, b| old.flip(sign).less(b.flip(sign)).select(b, old)),
        "exch" => always(|_, b| b),
        _ => Box::new(|old, expected, new, _| (old.bits == expected.bits).then_some(new)),
    }
}

fn add_floats(a: Value, b: Value, ty: Type, space: Space) -> Value {
    let format = Format(if ty.kind == Kind::Halves { 16 } else { ty.bits });
    // Single precision flushes subnormal numbers in global memory, but not in shared.
    let flush = |bits| if format.0 == 32 && space == Space::Global { format.flush(bits) } else { bits };
    let lane = |shift: u32| {
        let [a, b] = [a, b].map(|value| format.value(flush(value.bits >> shift & Width::new(format.0).mask())));
        // A sum of two narrower numbers is the same after rounding twice.
        flush(format.round(a + b, Rounding::Nearest)) << shift
    };
    let bits = if ty.kind == Kind::Halves { lane(0) | lane(16) } else { lane(0) };
    Value::derived(bits, a.undefined | b.undefined, Width::new(ty.bits))
}

/// `fence` and `membar`.
pub fn fence(it: &mut Instruction<'_, '_, '_>) -> Result {
    let membar = it.name == "membar";
    let sequential = membar || it.choice("sc acq_rel") == Some("sc");
    let scope = scope(it, if membar { "cta gl sys" } else { "cta gpu sys" }).ok_or("a fence with no known scope")?;
    it.emit(Op::Fence { scope, sequential })
}
