//! Takes the sample program through the builder, and compares what comes out with its comments.

use super::Findings;
use crate::describe::captures;
use crate::known::allocator;
use crate::known::debug_info::DebugInfo;
use crate::link::symbols::Catalogue;
use crate::link::{self, Reach, features, print};
use crate::nvptx::target;
use crate::passes::panics::Site;
use crate::passes::{self, Compiled};
use crate::pipeline::batch::{self, Plan, Start};
use crate::pipeline::cache::Cache;
use crate::pipeline::dump::Dump;
use crate::rustc::invocation::Invocation;
use crate::rustc::work_folder::WorkFolder;
use crate::rustc::{device_pass, process};
use std::any::TypeId;
use std::fs;

const KERNELS: &str = include_str!("samples/kernels.rs");
const PROGRAM: &str = include_str!("samples/program.rs");
const FILE: &str = "program.rs";

/// `folder` is a new one.
pub fn check(folder: &WorkFolder, mangling: Option<&str>, findings: &mut Findings) -> Result<(), String> {
    let invocation = compile(folder, mangling)?;
    let catalogue = Catalogue::new(&invocation, folder.path())?;
    types_and_paths(&catalogue, findings)?;

    let cache = Cache::open(invocation.folder(), folder.path(), catalogue.standard_files())?;
    let batch = batch::prepare(&catalogue, &cache, &Dump::default(), 0, &catalogue.entries)?;
    batch.failures.into_iter().try_for_each(|(_, error)| Err(error))?;
    let mut plans = batch.plans;
    plans.sort_by_key(|plan| plan.job.region.source.line);
    let [stream, panics] = &plans[..] else { return Err(format!("{} of its 2 regions were found", plans.len())) };
    let keys = [TypeId::of::<u8>(), TypeId::of::<u16>()];
    for ((plan, key), (line, ..)) in plans.iter().zip(keys).zip(expectations("// region")) {
        let region = &plan.job.region;
        // SAFETY: a `TypeId` is a 128-bit hash, and any bits are valid integers. The runtime reads its keys so.
        let key = unsafe { std::mem::transmute::<TypeId, [u64; 2]>(key) };
        findings.compare(format_args!("a `TypeId`"), region.key, key);
        findings.compare(format_args!("a region's line"), region.source.line, line);
    }

    let Compiled { code, light, .. } = kernel(stream)?;
    findings.require(code.tiling.group > 1 && light, "a simple loop is not speculated and grouped");
    check_panics(&kernel(panics)?.panics, findings);
    Ok(())
}

/// Compiles the samples for the machine that runs the compiler, with none of the user's options but the mangling.
fn compile(folder: &WorkFolder, mangling: Option<&str>) -> Result<Invocation, String> {
    let path = |file: &str| folder.path().join(file).display().to_string();
    for (file, text) in [("kernels.rs", KERNELS), (FILE, PROGRAM)] {
        fs::write(path(file), text).map_err(|error| format!("cannot write {}: {error}", path(file)))?;
    }
    let mut common = vec!["--crate-type=lib".into(), "--edition=2024".into(), format!("--out-dir={}", path(""))];
    common.extend(mangling.map(|version| format!("-Csymbol-mangling-version={version}")));
    let mut rustc = process::rustc();
    rustc.args(&common).args([&path("kernels.rs"), "--crate-name=offload_kernels", "--cap-lints=allow"]);
    let output = rustc.output().map_err(|error| format!("cannot start rustc: {error}"))?;
    if !output.status.success() {
        return Err(process::describe_failure(&output));
    }
    let own = [
        path(FILE),
        "--crate-name=probe".into(),
        format!("--extern=offload_kernels={}", path("liboffload_kernels.rlib")),
    ];
    let invocation = Invocation::parse([&common, &own[..]].concat());
    device_pass::run(&invocation, folder)?;
    Ok(invocation)
}

/// Each line of the program that has this comment: its number, its code, and the rest of the comment.
fn expectations(comment: &str) -> impl Iterator<Item = (u32, &'static str, &'static str)> {
    (1..).zip(PROGRAM.lines()).filter_map(move |(number, line)| {
        let (code, expected) = line.split_once(comment)?;
        Some((number, code.trim().trim_end_matches([',', ';']), expected))
    })
}

fn types_and_paths(catalogue: &Catalogue, findings: &mut Findings) -> Result<(), String> {
    const FUNCTION: &str = "types_and_paths";
    let context = target::context();
    let module = context.parse("")?;
    link::complete(catalogue, &module, &[FUNCTION], Reach::Crates, true)?;

    let allocates =
        module.functions().into_iter().any(|it| allocator::Entry::of(it) == Some(allocator::Entry::Allocate));
    findings.require(allocates, "the allocator has another path");
    findings.require(print::redirected(&module) == 2, "`print!` or `eprint!` calls another function");
    let reads_state = module.variables().into_iter().find(|it| it.is_declaration() && it.path().contains("detect"));
    findings.require(reads_state.is_none(), "the detection of the processor's features reads another variable");
    let calls = module.functions().into_iter().flat_map(|function| function.instructions());
    let mut assembly = calls.filter_map(|call| call.called()?.as_assembly()).filter(|text| text.contains("cpuid"));
    findings.require(assembly.all(|text| features::is_cpuid(&text)), "`__cpuid` is written in other assembly");

    let printed = context.outline(module.function(FUNCTION).as_slice())?.to_string();
    let info = DebugInfo::parse(&printed);
    let types = info.function(FUNCTION).and_then(|it| it.child("type")?.items("types").nth(1)??.base());
    let types = types.ok_or("debug info does not give the type of a function's parameter")?;
    for (_, code, expected) in expectations("// type: ") {
        let (name, ty) = code.split_once(": ").expect("the line declares a field");
        let found = types.member(name).and_then(|member| member.base()).map(captures::outline);
        findings.compare(format_args!("the debug info of `{ty}`"), found.as_deref().unwrap_or("nothing"), expected);
    }
    Ok(())
}

fn kernel(plan: &Plan) -> Result<Compiled, String> {
    let (Start::Program(program) | Start::Uncacheable(program)) = &plan.start else {
        unreachable!("the probe's cache is empty")
    };
    passes::compile(program, &plan.job).map_err(|problems| format!("a region has {:?}", problems[0].cause))
}

fn check_panics(sites: &[Site], findings: &mut Findings) {
    for (line, code, expected) in expectations("// panic: ") {
        let is_here =
            |site: &&Site| site.location.as_ref().is_some_and(|at| at.line == line && at.file.ends_with(FILE));
        let here: Vec<_> = sites.iter().filter(is_here).collect();
        let is_read =
            here.iter().all(|site| site.is_complete()) && here.iter().any(|site| site.pieces.contains(expected));
        let what = if here.is_empty() { "location" } else { "message" };
        let code = code.split_once("=> ").map_or(code, |(_, arm)| arm).trim_start_matches("_ = ");
        findings.require(is_read, format_args!("the {what} of the panic in `{code}` cannot be read"));
    }
}
