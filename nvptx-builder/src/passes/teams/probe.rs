//! Cuts the probe's copy of the body short, so that it tells the length of the first inner loop and changes nothing.

use crate::known::paths;
use crate::llvm::{Builder, Instruction, Module, Opcode, Value};
use crate::nvptx::team;
use crate::passes::inline;

pub fn shorten(module: &Module) -> Result<(), String> {
    let none = module.context().integer(64).zero();
    team::resolve(module, "probed", Some(none));
    let is_probe = |function: &_| inline::is_held(*function) && paths::is_team_probe(&function.path());
    for probe in module.functions().into_iter().filter(is_probe) {
        if probe.result_type() != none.ty() {
            return Err("the probe has lost its result".into());
        }
        for block in probe.blocks() {
            let mut instructions = block.instructions();
            instructions.pop();
            let Some(stop) = instructions.iter().position(|&it| !is_harmless(it)) else { continue };
            let is_loop = team::name(instructions[stop]).is_some_and(|name| name == "reach");
            let end = probe.append_block();
            Builder::at_end(end).leave(if is_loop { instructions[stop].operand(3) } else { none });
            block.divert(end);
            for &instruction in instructions[stop..].iter().rev() {
                if instruction.is_used() {
                    instruction.replace_uses_with(instruction.ty().poison());
                }
                instruction.erase();
            }
        }
        module.run_on(probe, "simplifycfg,sroa<modify-cfg>,dse,adce")?;
    }
    module.run("globaldce")
}

/// Whether it changes at most the probe's own variables, and gives what it will give again.
fn is_harmless(it: Instruction) -> bool {
    let is_own = |address: Value| address.base().as_instruction().is_some_and(|base| base.opcode() == Opcode::Alloca);
    match (it.opcode(), it.intrinsic().as_deref()) {
        (Opcode::Load, _) => it.is_plain_access(),
        (Opcode::Store, _) => it.is_plain_access() && is_own(it.operand(1)),
        (_, Some("memcpy" | "memmove" | "memset")) => is_own(it.operand(0)),
        (_, Some("lifetime.start" | "lifetime.end" | "assume" | "experimental.noalias.scope.decl")) => true,
        (Opcode::Call, _) => it.touches_no_memory(),
        (other, _) => other == Opcode::Alloca || other.only_computes(),
    }
}
