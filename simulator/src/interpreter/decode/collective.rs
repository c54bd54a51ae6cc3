//! Barriers, and the operations of a warp.

use super::Result;
use super::instruction::Instruction;
use crate::interpreter::code::{Collective, Meeting, Op, SINK, Shuffle, Vote};
use crate::ptx::Type;

fn blank(it: &mut Instruction<'_, '_, '_>, kind: Meeting) -> Box<Collective> {
    let zero = it.body.number(0);
    Box::new(Collective { kind, group: zero, sources: [zero; 3], negate: false, results: [SINK; 2] })
}

fn take_predicate(it: &mut Instruction<'_, '_, '_>, op: &mut Collective) -> Result {
    let operand = it.operand()?;
    (op.sources[0], op.negate) = it.body.predicate(operand)?;
    Ok(())
}

/// `bar` and `barrier`.
pub fn barrier(it: &mut Instruction<'_, '_, '_>) -> Result {
    let mut op = blank(it, Meeting::WarpBarrier);
    if it.name == "bar" && it.take("warp") {
        it.one_of("sync")?;
        op.group = it.source(Type::U32)?;
        return it.emit(Op::Collective(op));
    }
    // `.cta` is the default, and every barrier is held to what `.aligned` promises.
    it.take("cta");
    if it.name == "barrier" {
        it.take("aligned");
    }
    let form = it.one_of("sync arrive red")?;
    let mut reduction = None;
    if form == "red" {
        let (vote, ty) = match it.one_of("popc and or")? {
            "popc" => (Vote::Count, it.ty("u32")?),
            "and" => (Vote::All, it.ty("pred")?),
            _ => (Vote::Any, it.ty("pred")?),
        };
        (reduction, op.results[0]) = (Some(vote), it.result(ty)?);
    }
    op.group = it.source(Type::U32)?;
    let counted = form == "arrive" || it.remaining().len() > usize::from(form == "red");
    if counted {
        op.sources[1] = it.source(Type::U32)?;
    }
    if form == "red" {
        take_predicate(it, &mut op)?;
    }
    op.kind = Meeting::Barrier { reduction, counted, waits: form != "arrive" };
    it.emit(Op::Collective(op))
}

/// `shfl`, `vote`, `match` and `activemask`.
pub fn warp(it: &mut Instruction<'_, '_, '_>) -> Result {
    let mut op = blank(it, Meeting::ActiveMask);
    if it.name == "activemask" {
        op.results[0] = it.ty("b32").and_then(|ty| it.result(ty))?;
        return it.emit(Op::Collective(op));
    }
    it.one_of("sync")?;
    match it.name {
        "shfl" => {
            op.kind = Meeting::Shuffle(match it.one_of("up down bfly idx")? {
                "up" => Shuffle::Up,
                "down" => Shuffle::Down,
                "bfly" => Shuffle::Butterfly,
                _ => Shuffle::Index,
            });
            let ty = it.ty("b32")?;
            op.results = it.result_pair(ty)?;
            op.sources = [it.source(ty)?, it.source(ty)?, it.source(ty)?];
        }
        "vote" => {
            let (vote, ty) = match it.one_of("all any uni ballot")? {
                "all" => (Vote::All, it.ty("pred")?),
                "any" => (Vote::Any, it.ty("pred")?),
                "uni" => (Vote::Uniform, it.ty("pred")?),
                _ => (Vote::Ballot, it.ty("b32")?),
            };
            (op.kind, op.results[0]) = (Meeting::Vote(vote), it.result(ty)?);
            take_predicate(it, &mut op)?;
        }
        _ => {
            let (all, ty) = (it.one_of("any all")? == "all", it.ty("b32 b64")?);
            op.kind = Meeting::Match { all, bits: ty.bits };
            op.results = if all { it.result_pair(Type::U32)? } else { [it.result(Type::U32)?, SINK] };
            op.sources[0] = it.source(ty)?;
        }
    }
    op.group = it.source(Type::U32)?;
    it.emit(Op::Collective(op))
}
