//! Branches, calls and the ends of threads.

use super::instruction::Instruction;
use super::{Result, Symbol};
use crate::interpreter::Parameter;
use crate::interpreter::code::{Call, FUNCTIONS, Op};
use crate::ptx::{Operand, Space, Type, Variable};

/// `bra`, `brx`, `ret`, `exit`, `trap` and `nanosleep`.
pub fn flow(it: &mut Instruction<'_, '_, '_>) -> Result {
    if matches!(it.name, "bra" | "brx" | "ret") {
        // Each thread runs by itself, so the promise that a warp does not divide changes nothing.
        it.take("uni");
    }
    let op = match it.name {
        "bra" => Op::Jump(it.name_operand().and_then(|name| it.body.label(name))?),
        "brx" => {
            it.one_of("idx")?;
            let (index, name) = (it.source(Type::U32)?, it.name_operand()?);
            let Symbol::BranchTargets(labels) = it.body.symbol(name)? else {
                return Err(format!("`{name}` is not a list of targets"));
            };
            Op::Switch(index, labels.iter().map(|label| it.body.label(label)).collect::<Result<_>>()?)
        }
        "ret" => Op::Return,
        "exit" => Op::Exit,
        "trap" => Op::Trap,
        _ => {
            let ty = it.ty("u32")?;
            Op::Sleep(it.source(ty)?)
        }
    };
    it.emit(op)
}

/// `call`.
pub fn call(it: &mut Instruction<'_, '_, '_>) -> Result {
    it.take("uni");
    let (results, name, arguments) = (places(it)?, it.name_operand()?, places(it)?);
    let (target, signature, indirect) = match it.body.symbol(name)? {
        Symbol::Function(index, signature) => (it.body.number(FUNCTIONS + index as u64), signature, false),
        _ => {
            let (target, prototype) = (it.body.register_of(name, Type::U64, false)?, it.name_operand()?);
            let Symbol::Prototype(signature) = it.body.symbol(prototype)? else {
                return Err(format!("`{prototype}` is not a prototype"));
            };
            (target, signature, true)
        }
    };
    let fit = |places: &[Parameter], declared: &[Variable<'_>]| {
        places.iter().map(|place| Some(place.size)).eq(declared.iter().map(|variable| variable.size))
    };
    if !fit(&results, &signature.results) || !fit(&arguments, &signature.parameters) {
        return Err("a call that does not fit its function's parameters".into());
    }
    it.emit(Op::Call(Box::new(Call { target, indirect, arguments, results })))
}

/// Takes a list of `.param` variables, if one comes next.
fn places(it: &mut Instruction<'_, '_, '_>) -> Result<Vec<Parameter>> {
    let [Operand::List(operands), ..] = it.remaining() else { return Ok(Vec::new()) };
    it.operand()?;
    let place = |operand: &Operand<'_>| match operand {
        Operand::Name(name) if let Symbol::Frame(Space::Param, place) = it.body.symbol(name)? => Ok(place),
        _ => Err("an argument or result that is not a `.param` variable".into()),
    };
    operands.iter().map(place).collect()
}
