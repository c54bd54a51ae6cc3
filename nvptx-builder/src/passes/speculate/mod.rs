//! Makes bounds checks nearly free, and gives a thread several iterations where that saves waiting or loads.
//!
//! A check is a branch that no load can move across, so a thread waits for its loads one by one. The entry therefore
//! holds the body twice. In the speculated version, checks whose operands move by a fixed step become one test before
//! their loop. If that fails, nothing has been written yet, and the other version runs with every check in place and
//! reports the panic.
//!
//! A kernel with loops also gets a second, *proven* code. That lacks the checks which the host can test for the whole
//! launch, and runs one group in each thread, so it needs far fewer registers. If only the launch knows its arrays'
//! strides, it gets one for each likely layout.

mod affine;
mod ceiling;
mod checks;
mod flow;
mod gathers;
mod guarded;
mod hoist;
mod jam;
mod precheck;
mod proof;
mod prove;
mod strides;
mod survey;
mod unit_strides;

pub use flow::member_axis;
pub use proof::source;

use super::budget::Body;
use super::control_flow::ControlFlow;
use super::job::{Job, Walk, kernel_function};
use super::{long, unroll};
use crate::llvm::{Builder, Instruction, Module, Unrolling};
use crate::nvptx::{frames, intrinsics, opaque, team};
use flow::Flow;
use offload_kernels::contract::proof::Step;
use offload_kernels::contract::tiling::Tiling;
use survey::Survey;
use unit_strides::Units;

/// A larger kernel gains too little to be worth compiling twice.
const SIZE_LIMIT: usize = 12_000;
/// The same with teams, where a kernel does the work of several.
const TEAM_SIZE_LIMIT: usize = 40_000;

const TIDY: &str =
    "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,correlated-propagation,simplifycfg";

/// One code of a kernel, before it is optimised.
pub struct Draft<'c> {
    pub module: Module<'c>,
    pub tiling: Tiling,
    pub proof: Vec<Step>,
    pub unit_strides: Units,
    pub body: Body,
    pub walk: Walk,
}

/// A kernel's codes, and what the runtime should know of its loop.
pub struct Speculated<'c> {
    pub general: Draft<'c>,
    pub proven: Vec<Draft<'c>>,
    /// See `Kernel::light`.
    pub light: bool,
}

/// Gives `prepared` a speculated version, unless that would gain nothing.
pub fn run<'c>(prepared: Module<'c>, job: &Job) -> Result<Speculated<'c>, String> {
    let size = |choice: &Instruction| choice.function().instructions().len();
    let choices = intrinsics::calls(&prepared, "speculate");
    // Each version has its own copy of the body's variables.
    if !(1..=SIZE_LIMIT).contains(&choices.iter().map(size).sum())
        || choices.iter().any(|it| frames::are_needed(it.function()))
    {
        return Ok(Speculated {
            general: unspeculated(prepared, Tiling::PLAIN, Body::Unknown),
            proven: Vec::new(),
            light: false,
        });
    }
    let module = prepared.clone();
    // The maths library's functions count as part of the body.
    module.run("always-inline,cgscc(inline,function-attrs),globaldce")?;
    simplify(&module)?;
    let (mut proven, mut surveys) = (Vec::new(), Vec::new());
    for units in unit_strides::choices(&module, &job.strides) {
        let assumed = module.clone();
        unit_strides::assume(&assumed, &units);
        simplify(&assumed)?;
        let found = survey(&assumed)?;
        proven.extend(best_with_proof(&assumed, found, job, &units)?);
        surveys.push(found);
    }
    // The codes that assume nothing are tiled for the layout that the order of the loops suggests.
    let found = surveys.into_iter().min_by_key(|it| it.tiling.lead != 0).map_or_else(|| survey(&module), Ok)?;
    let Survey { tiling, light, is_nest, body, .. } = found;
    // A light single loop has few checks, and memory limits it.
    if is_nest || !light {
        proven.extend(best_with_proof(&module, found, job, &[])?);
    }
    hide_rare_positions(&module, tiling);
    intrinsics::resolve_positions(&module, false);
    prepare(&module, tiling, is_nest)?;
    let general = match hoist(&module, tiling)? {
        Some(checks) if checks > 0 || tiling.group > 1 => {
            Draft { module, tiling, proof: Vec::new(), unit_strides: Vec::new(), body, walk: Walk(1) }
        }
        _ => unspeculated(prepared, Tiling { group: 1, block_width: tiling.block_width.min(32), ..tiling }, body),
    };
    Ok(Speculated { general, proven, light })
}

/// The same for a kernel with teams or an ordered one, which has two versions of each of several loops. No thread waits
/// inside one.
pub fn separate_loops(module: Module<'_>, walk: Walk) -> Result<Draft<'_>, String> {
    let choices = intrinsics::calls(&module, "speculate");
    if choices.iter().any(|choice| choice.function().instructions().len() > TEAM_SIZE_LIMIT) || long::is_any(&module) {
        return Ok(Draft { walk, ..unspeculated(module, Tiling::PLAIN, Body::Unknown) });
    }
    module.run("always-inline,cgscc(inline,function-attrs),globaldce")?;
    simplify(&module)?;
    let flows = || intrinsics::calls(&module, "speculate").into_iter().filter_map(Flow::new);
    if unroll::constant_loops(&module, || flows().flat_map(|flow| hoist::loops_to_keep(&flow)).collect())? {
        simplify(&module)?;
    }
    let is_usable = |choice| Flow::new(choice).is_some_and(|flow| hoist::run(&flow, false).is_some());
    let verdicts: Vec<_> = intrinsics::calls(&module, "speculate").into_iter().map(|it| (it, is_usable(it))).collect();
    for (choice, is_usable) in verdicts {
        choice.replace_with(choice.ty().constant(is_usable.into()));
    }
    team::hide_positions(&module);
    unroll::release(&module);
    module.verify()?;
    Ok(Draft { module, tiling: Tiling::PLAIN, proof: Vec::new(), unit_strides: Vec::new(), body: Body::Unknown, walk })
}

fn unspeculated(module: Module, tiling: Tiling, body: Body) -> Draft {
    intrinsics::resolve_positions(&module, false);
    intrinsics::resolve_tiling(&module, tiling);
    intrinsics::resolve(&module, "speculate", Some(module.context().integer(1).zero()));
    intrinsics::resolve(&module, "rare", None);
    intrinsics::resolve(&module, "count_give_up", None);
    unroll::release(&module);
    Draft { module, tiling, proof: Vec::new(), unit_strides: Vec::new(), body, walk: Walk(1) }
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

/// The other version loops over a group's members. If LLVM saw their positions step, it would keep each index and each
/// address in a counter of its own, and that version would decide how many registers the kernel takes.
fn hide_rare_positions(module: &Module, tiling: Tiling) {
    let Some(flow) = analyse(module).filter(|_| tiling.group * tiling.columns > 1) else { return };
    for call in intrinsics::calls(module, "position") {
        if flow.dominates(flow.fallback, call.block()) {
            call.set_operand(1, opaque::copy(&Builder::before(call), call.operand(1)));
        }
    }
}

/// Fixes the tiling, and unrolls the loops whose checks can be hoisted only then.
fn prepare(module: &Module, tiling: Tiling, is_nest: bool) -> Result<(), String> {
    let has_loops = analyse(module).is_some_and(|flow| flow.inner_loops().next().is_some());
    intrinsics::resolve_tiling(module, tiling);
    // The loop over a group of one goes, so that what it wrote does not seem to come before the body's own loops.
    if tiling.group == 1 || is_nest {
        simplify(module)?;
    }
    let kept = || analyse(module).map_or(Vec::new(), |flow| hoist::loops_to_keep(&flow));
    if has_loops && unroll::constant_loops(module, kept)? {
        simplify(module)?;
    }
    Ok(())
}

/// Gives how many checks have left the speculated version's loops. With `None`, `module` is unfit for use.
fn hoist(module: &Module, tiling: Tiling) -> Result<Option<usize>, String> {
    let Some(flow) = analyse(module) else { return Ok(None) };
    let checks = hoist::run(&flow, tiling.group * tiling.columns > 1);
    unroll::release(module);
    if let Some(latch) = flow.loops.iter().find(|body| member_axis(&flow, body).is_some()).and_then(|body| body.latch) {
        latch.ask_for(if tiling.jammed { Unrolling::Never } else { Unrolling::Times(tiling.group) })?;
    }
    intrinsics::resolve(module, "speculate", Some(module.context().integer(1).constant(1)));
    module.verify()?;
    Ok(checks)
}

/// A proven code, which is jammed if it can be.
fn best_with_proof<'c>(
    module: &Module<'c>,
    survey: Survey,
    job: &Job,
    units: &[usize],
) -> Result<Option<Draft<'c>>, String> {
    let tilings = survey.jammed.into_iter().chain([Tiling { once: true, ..survey.tiling }]);
    tilings
        .map(|tiling| with_proof(module.clone(), Survey { tiling, ..survey }, job, units))
        .find_map(Result::transpose)
        .transpose()
}

fn with_proof<'c>(module: Module<'c>, survey: Survey, job: &Job, units: &[usize]) -> Result<Option<Draft<'c>>, String> {
    let Survey { tiling, is_nest, body, .. } = survey;
    prepare(&module, tiling, is_nest)?;
    let flow = analyse(&module).filter(|flow| flow.fallback.function() == kernel_function(&module));
    let is_in_loop = |choice: &Instruction| ControlFlow::new(choice.function()).loop_around(choice.block()).is_some();
    let walk = Walk(intrinsics::calls(&module, "speculate").iter().any(is_in_loop).into());
    let proved = flow.map(|flow| prove::run(&flow, &job.numbers));
    let Some((proof, _)) = proved.filter(|&(_, checks)| is_nest || checks > 0 || !units.is_empty()) else {
        return Ok(None);
    };
    module.run("function(simplifycfg)")?;
    hide_rare_positions(&module, tiling);
    // Narrowing each member's position would hide that the members lie a stride apart.
    intrinsics::resolve_positions(&module, !job.has_strides() || tiling.group == 1 || tiling.jammed);
    simplify(&module)?;
    if hoist(&module, tiling)?.is_none() {
        return Ok(None);
    }
    if tiling.jammed {
        simplify(&module)?;
        unroll::constant_loops(&module, Vec::new)?;
        for (axis, count) in [(0, tiling.columns), (1, tiling.group)].into_iter().filter(|&(_, count)| count > 1) {
            if jam::run(kernel_function(&module), axis, count).is_none() {
                return Ok(None);
            }
            module.verify()?;
            module.run("function(simplifycfg,early-cse<memssa>,loop-simplify)")?;
        }
    }
    let body = if tiling.jammed { Body::Jammed } else { body };
    Ok(Some(Draft { module, tiling, proof, unit_strides: units.to_vec(), body, walk }))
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
