//! Makes bounds checks nearly free, and gives a thread several iterations where that saves waiting or loads.
//!
//! A check is a branch that no load can move across, so a thread waits for its loads one by one. The entry therefore
//! holds the body twice. In the speculated version, checks whose operands move by a fixed step become one test before
//! their loop. If that fails, nothing has been written yet, and the other version runs with every check in place and
//! reports the panic.

mod affine;
mod ceiling;
mod checks;
mod flow;
mod gathers;
mod hoist;
mod jam;
mod precheck;
mod strides;
mod survey;

use super::job::kernel_function;
use super::unroll;
use crate::llvm::{Instruction, Module, Unrolling};
use crate::nvptx::{frames, intrinsics};
use flow::{Flow, member_axis};
use offload_kernels::contract::tiling::Tiling;
use survey::Survey;

/// A larger kernel gains too little to be worth compiling twice.
const SIZE_LIMIT: usize = 12_000;

const TIDY: &str =
    "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,correlated-propagation,simplifycfg";

/// A kernel's code, and what the runtime should know of its loop.
pub struct Speculated<'c> {
    pub plain: (Module<'c>, Tiling),
    pub jammed: Option<(Module<'c>, Tiling)>,
    /// See `Kernel::light`.
    pub light: bool,
}

/// Gives `prepared` a speculated version, unless that would gain nothing.
pub fn run(prepared: Module) -> Result<Speculated, String> {
    let size = |choice: &Instruction| choice.function().instructions().len();
    let choices = intrinsics::calls(&prepared, "speculate");
    // Each version has its own copy of the body's variables.
    if !(1..=SIZE_LIMIT).contains(&choices.iter().map(size).sum())
        || choices.iter().any(|it| frames::are_needed(it.function()))
    {
        return Ok(Speculated { plain: unspeculated(prepared, Tiling::PLAIN), jammed: None, light: false });
    }
    let module = prepared.clone();
    // The maths library's functions count as part of the body.
    module.run("always-inline,cgscc(inline,function-attrs),globaldce")?;
    simplify(&module)?;
    let Survey { tiling, jammed, light } = survey(&module)?;
    let jammed = jammed.map(|tiling| with_jam(module.clone(), tiling)).transpose()?.flatten();
    let plain = match speculate(&module, tiling)? {
        true => (module, tiling),
        false => unspeculated(prepared, Tiling { group: 1, block_width: tiling.block_width.min(32), ..tiling }),
    };
    Ok(Speculated { plain, jammed, light })
}

fn unspeculated(module: Module, tiling: Tiling) -> (Module, Tiling) {
    intrinsics::resolve_tiling(&module, tiling);
    intrinsics::resolve(&module, "speculate", Some(module.context().integer(1).zero()));
    intrinsics::resolve(&module, "rare", None);
    unroll::release(&module);
    (module, tiling)
}

fn survey(module: &Module) -> Result<Survey, String> {
    let Some(flow) = analyse(module) else { return Ok(Survey::PLAIN) };
    if flow.inner_loops().next().is_none() {
        return Ok(Survey::new(&flow));
    }
    let unrolled = module.clone();
    unroll::constant_loops(&unrolled, Vec::new)?;
    Ok(analyse(&unrolled).map_or(Survey::PLAIN, |flow| Survey::new(&flow)))
}

/// Whether `module` now has a speculated version. If not, it is unfit for use.
fn speculate(module: &Module, tiling: Tiling) -> Result<bool, String> {
    let has_loops = analyse(module).is_some_and(|flow| flow.inner_loops().next().is_some());
    let is_nest = !intrinsics::calls(module, "coordinate").is_empty();
    intrinsics::resolve_tiling(module, tiling);
    // The loop over a group of one goes, so that what it wrote does not seem to come before the body's own loops.
    if tiling.group == 1 || is_nest {
        simplify(module)?;
    }
    if has_loops
        && unroll::constant_loops(module, || analyse(module).map_or(Vec::new(), |it| hoist::loops_to_keep(&it)))?
    {
        simplify(module)?;
    }
    let Some(flow) = analyse(module) else { return Ok(false) };
    let is_grouped = tiling.group * tiling.columns > 1;
    if hoist::run(&flow, is_grouped).is_none_or(|checks| checks == 0 && !is_grouped) {
        return Ok(false);
    }
    unroll::release(module);
    if let Some(latch) = flow.loops.iter().find(|body| member_axis(&flow, body).is_some()).and_then(|body| body.latch) {
        latch.ask_for(if tiling.jammed { Unrolling::Never } else { Unrolling::Times(tiling.group) })?;
    }
    intrinsics::resolve(module, "speculate", Some(module.context().integer(1).constant(1)));
    module.verify()?;
    Ok(true)
}

fn with_jam(module: Module, tiling: Tiling) -> Result<Option<(Module, Tiling)>, String> {
    if !speculate(&module, tiling)? {
        return Ok(None);
    }
    simplify(&module)?;
    unroll::constant_loops(&module, Vec::new)?;
    for (axis, count) in [(0, tiling.columns), (1, tiling.group)].into_iter().filter(|&(_, count)| count > 1) {
        if jam::run(kernel_function(&module), axis, count).is_none() {
            return Ok(None);
        }
        module.verify()?;
        module.run("function(simplifycfg,early-cse<memssa>,loop-simplify)")?;
    }
    Ok(Some((module, tiling)))
}

/// Brings loops into their plainest form: rotated, with invariants outside, and none of them peeled or half unrolled.
fn simplify(module: &Module) -> Result<(), String> {
    let loops = "loop-mssa(loop-rotate,licm)";
    module.run(&format!("function({TIDY},{loops},{TIDY},gvn,{loops},{TIDY},loop-simplify)"))
}

fn analyse<'c>(module: &Module<'c>) -> Option<Flow<'c>> {
    let [choice] = intrinsics::calls(module, "speculate")[..] else { return None };
    Flow::new(choice)
}
