//! Makes the detection of the processor's features find none, so that a crate takes its portable code.
//!
//! The standard library's record of the features, and the instruction `cpuid`, become constants: the *answers*. Crates
//! also keep what they have detected in statics of their own. Such a *cache* is known by what is done with it, in all
//! of the crate and its dependencies:
//!
//! - It is only loaded and stored, atomically and whole.
//! - With no features, every store writes the same constant. With unknown features, that is not so.
//!
//! A function that always fills the cache if it finds it empty then gets that constant, as if it had run before. Any
//! other does not: it counts on an earlier detection, which may have been the host's, or may never have happened.
//!
//! A library does not see the crates that use it, and no crate sees into a `dylib`. Such code may set any static that is
//! exported, so that one is a cache only if it can get a [`Guard`].

use super::symbols::{Catalogue, Home};
use super::{Reach, isolate, outcomes};
use crate::known::{linkage, paths};
use crate::llvm::{
    Block, Builder, Function, Instruction, Linkage, Module, Opcode, TypeKind, Value, Variable, graph, rust_symbol,
};
use std::collections::{BTreeSet, HashMap, HashSet};

/// How the name of each answer starts. A cache's constant has that cache's symbol after [`FILLED`].
const ANSWER: &str = "offload_features";
const FILLED: &str = "offload_features_in ";

/// What a static has turned out to be.
#[derive(Clone)]
pub enum Verdict {
    Cache {
        /// What it holds on a GPU.
        value: u64,
        /// The symbols of the functions that can fill it.
        fillers: HashSet<String>,
        guard: Option<Guard>,
    },
    /// It would be a cache, but needs a guard and can have none.
    Unguarded,
    Other,
    /// Code without bitcode uses it.
    Unseen,
}

/// What each launch checks of the host's cache. See `FeatureCache` in the contract.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Guard {
    pub symbol: String,
    pub bytes: u64,
    /// Its first value, and the [`outcomes`] of its detection.
    pub expected: BTreeSet<u64>,
}

/// `is_x86_feature_detected!` and its kin read words of feature bits, whose top bit says that they are filled in.
pub fn answer_standard_library(record: Variable) {
    let words = record.value_type().size() as usize / 8;
    record.redefine(record.context().bytes(&(1u64 << 63).to_le_bytes().repeat(words)), 8).set_name(ANSWER);
}

/// Whether assembly is that of `core::arch`'s `__cpuid_count`, which saves a register around the instruction.
pub fn is_cpuid(assembly: &str) -> bool {
    assembly.lines().map(str::trim).eq(["mov ${0:q}, rbx", "cpuid", "xchg ${0:q}, rbx"])
}

/// Makes every register zero, which is how `cpuid` says that it has no features and nothing more to tell.
pub fn answer_cpuid<'c>(module: &Module<'c>, call: Instruction<'c>) {
    let answer = module.add_variable(call.ty(), 0).redefine(call.ty().zero(), 8);
    answer.set_name(ANSWER);
    call.replace_with(Builder::before(call).load(call.ty(), answer.value()));
}

pub fn is_answer(variable: Variable) -> bool {
    variable.name().starts_with(ANSWER)
}

/// The symbol of the cache whose constant `instruction` writes to. A cache that is full is seldom written again.
pub fn cache_stored_by(instruction: Instruction) -> Option<String> {
    cache_behind((instruction.opcode() == Opcode::Store).then(|| instruction.operand(1).as_variable())??)
}

fn cache_behind(constant: Variable) -> Option<String> {
    Some(unnumbered(constant.name().strip_prefix(FILLED)?).to_owned())
}

/// The guards that each function of a linked program needs, by its symbol. Those that need none are left out.
pub fn guards(catalogue: &Catalogue, program: &Module) -> HashMap<String, BTreeSet<Guard>> {
    let mut guards: HashMap<_, BTreeSet<_>> = HashMap::new();
    for constant in program.variables() {
        let Some(symbol) = cache_behind(constant) else { continue };
        let verdict = verdict(catalogue, &symbol).expect("only a cache has a constant");
        let Verdict::Cache { guard: Some(guard), .. } = verdict else { continue };
        // This follows function pointers and vtables as well as calls.
        let users = graph::search([constant.value()], |value| {
            value.users().into_iter().map(|it| it.as_instruction().map_or(it, |it| it.function().value())).collect()
        });
        for function in users.order.into_iter().filter_map(Value::as_function) {
            guards.entry(function.name()).or_default().insert(guard.clone());
        }
    }
    guards
}

/// What the static with this symbol has turned out to be, if it has been examined.
pub fn verdict(catalogue: &Catalogue, symbol: &str) -> Option<Verdict> {
    catalogue.verdicts.lock().expect("no thread has panicked").get(unnumbered(symbol)).cloned()
}

/// Gives the caches in a linked program their values.
pub fn fill_caches(catalogue: &Catalogue, program: &Module) -> Result<(), String> {
    for variable in program.variables().into_iter().filter(|&variable| may_be_cache(variable)) {
        let (symbol, size) = (unnumbered(&variable.name()).to_owned(), variable.value_type().size());
        let mut verdicts = catalogue.verdicts.lock().expect("no thread has panicked");
        if !verdicts.contains_key(&symbol) {
            verdicts.insert(symbol.clone(), examine(catalogue, program, &symbol)?);
        }
        let Verdict::Cache { value, fillers, .. } = &verdicts[&symbol] else { continue };
        let bytes = program.context().bytes(&value.to_le_bytes()[..size as usize]);
        let constant = program.add_variable(bytes.ty(), 0).redefine(bytes, size as u32);
        constant.set_name(&format!("{FILLED}{symbol}"));
        for user in variable.users().into_iter().filter_map(Value::as_instruction) {
            if fillers.contains(unnumbered(&user.function().name())) {
                let uses = (0..).zip(user.operands()).filter(|(_, operand)| *operand == variable.value());
                uses.for_each(|(index, _)| user.set_operand(index, constant.value()));
            }
        }
    }
    Ok(())
}

/// A quick test, which spares other programs the search: it is a small static of code that detects features.
fn may_be_cache(variable: Variable) -> bool {
    if !variable.is_declaration() || variable.is_thread_local() || paths::is_standard(&variable.path()) {
        return false;
    }
    let detects = |function: Function| {
        let mut operands = function.instructions().into_iter().flat_map(|instruction| instruction.operands());
        operands.any(|it| it.as_variable().is_some_and(is_answer) || it.as_assembly().is_some_and(|it| is_cpuid(&it)))
    };
    let users = variable.users().into_iter().filter_map(Value::as_instruction).map(Instruction::function);
    [1, 2, 4, 8].contains(&variable.value_type().size())
        && rust_symbol(&variable.name()).is_some()
        && graph::search(users, graph::defined_callees).order.into_iter().any(detects)
}

fn examine(catalogue: &Catalogue, program: &Module, symbol: &str) -> Result<Verdict, String> {
    let mut modules = Vec::new();
    for home in catalogue.mentions(symbol)? {
        let Some(bitcode) = catalogue.bitcode(&home)? else { return Ok(Verdict::Unseen) };
        modules.push(program.context().parse(bitcode)?);
    }
    let definition = modules.iter().flat_map(|module| named(module, symbol)).find(|it| !it.is_declaration());
    let Some((definition, empty)) = definition.and_then(|it| Some((it, first_value(it)?))) else {
        return Ok(Verdict::Other);
    };
    let needs_guard = definition.is_exported() && catalogue.may_be_used_elsewhere(symbol)?;
    // A guard reads the static by its symbol, and the host's compilation of this crate may not export the same ones.
    let mut guard = (needs_guard && matches!(catalogue.home(symbol), Some(Home::Dependency(_)))).then(|| Guard {
        symbol: symbol.to_owned(),
        bytes: definition.value_type().size(),
        expected: [empty].into(),
    });
    let (mut values, mut fillers, mut depends) = (HashSet::new(), HashSet::new(), false);
    for module in modules {
        keep_users(catalogue, &module, symbol)?;
        let with_any = module.clone();
        with_any.variables().into_iter().filter(|&it| is_answer(it)).for_each(|answer| answer.set_opaque(true));
        let (Some(stores), Some(others)) = (stores(&module, symbol)?, stores(&with_any, symbol)?) else {
            return Ok(Verdict::Other);
        };
        let written =
            |stores: &[Instruction]| stores.iter().map(|it| it.operand(0).as_integer()).collect::<HashSet<_>>();
        depends |= written(&others) != written(&stores);
        values.extend(written(&stores));
        guard = guard.and_then(|mut guard| {
            for store in &others {
                guard.expected.extend(outcomes::of(store.operand(0))?);
            }
            Some(guard)
        });
        fillers.extend(fillers_in(&module, symbol, empty)?);
    }
    Ok(match Vec::from_iter(values)[..] {
        [Some(_)] if depends && needs_guard && guard.is_none() => Verdict::Unguarded,
        [Some(value)] if depends => Verdict::Cache { value, fillers, guard },
        _ => Verdict::Other,
    })
}

fn first_value(definition: Variable) -> Option<u64> {
    // The host's optimiser may have made a number of the bytes.
    let first = definition.initializer()?;
    let of_bytes = || Some(first.as_bytes()?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
    first.as_integer().or_else(of_bytes)
}

/// The functions that cannot find the static `empty` and leave it so. `module` has passed [`stores`].
fn fillers_in(module: &Module, symbol: &str, empty: u64) -> Result<Vec<String>, String> {
    let accesses = |opcode| -> Vec<_> {
        let users = named(module, symbol).into_iter().flat_map(|variable| variable.users());
        users.filter_map(Value::as_instruction).filter(|access| access.opcode() == opcode).collect()
    };
    // The loads themselves stay, since they are atomic.
    for load in accesses(Opcode::Load).into_iter().filter(|load| matches!(load.ty().kind(), TypeKind::Integer(_))) {
        load.replace_uses_with(load.ty().constant(empty));
    }
    module.run_without_target("default<O2>")?;
    let (loads, stores) = (accesses(Opcode::Load), accesses(Opcode::Store));
    let fills = |function: &Function| {
        // Each path is followed as far as its first store, and knows whether it has loaded.
        let paths = graph::search([(function.instructions()[0], false)], |(at, has_loaded)| {
            let next = at.next().map_or_else(|| starts(at.block().successors()), |next| vec![next]);
            let next = next.into_iter().filter(|_| !stores.contains(&at));
            next.map(|next| (next, has_loaded || loads.contains(&at))).collect()
        });
        !paths.order.iter().any(|(at, has_loaded)| *has_loaded && at.opcode() == Opcode::Ret)
    };
    let storing: HashSet<_> = stores.iter().map(|store| store.function()).collect();
    Ok(storing.into_iter().filter(fills).map(|function| unnumbered(&function.name()).to_owned()).collect())
}

fn starts(blocks: Vec<Block>) -> Vec<Instruction> {
    blocks.into_iter().map(|block| block.instructions()[0]).collect()
}

/// Leaves in `module` the functions that name the static, with all that they call.
fn keep_users(catalogue: &Catalogue, module: &Module, symbol: &str) -> Result<(), String> {
    module.strip_debug_info();
    let users: Vec<_> = named(module, symbol).iter().flat_map(|variable| variable.users()).collect();
    if users.iter().any(|user| user.as_instruction().is_none()) {
        // Its address is in other data, and `stores` refuses that.
        return Ok(());
    }
    let roots: Vec<_> = users.iter().filter_map(|user| Some(user.as_instruction()?.function().name())).collect();
    let roots: Vec<&str> = roots.iter().map(String::as_str).collect();
    linkage::keep_only(module, &roots)?;
    isolate::run(module)?;
    super::gather(catalogue, module, &roots, Reach::Crates, false)?;
    for function in module.functions() {
        // The optimiser would not inline these.
        function.remove_attribute("cold");
        for call in function.instructions().into_iter().filter(|call| call.called().is_some()) {
            ["cold", "noinline"].into_iter().for_each(|name| call.remove_call_attribute(name));
            if call.called().and_then(Value::as_assembly).is_some_and(|text| is_cpuid(&text)) {
                answer_cpuid(module, call);
            }
        }
        if !function.is_declaration() && !roots.contains(&&*function.name()) {
            function.set_linkage(Linkage::Internal);
        }
    }
    Ok(())
}

/// Optimises `module`, and gives the stores to the static. `None` if anything else is done with it but loading.
fn stores<'c>(module: &Module<'c>, symbol: &str) -> Result<Option<Vec<Instruction<'c>>>, String> {
    let mut users = named(module, symbol).into_iter().flat_map(|variable| variable.users());
    if users.any(|user| user.as_instruction().is_none()) {
        return Ok(None);
    }
    module.run_without_target("default<O2>")?;
    let variable = match named(module, symbol)[..] {
        [] => return Ok(Some(Vec::new())),
        [variable] => variable,
        _ => return Ok(None),
    };
    let is_plain = |access: &Instruction| {
        let moved = if access.opcode() == Opcode::Store { access.operand(0) } else { access.value() };
        access.address() == Some(variable.value())
            && access.is_atomic()
            && moved != variable.value()
            && moved.ty().size() == variable.value_type().size()
    };
    let accesses: Option<Vec<_>> = variable.users().iter().map(|it| it.as_instruction().filter(is_plain)).collect();
    Ok(accesses.map(|accesses| accesses.into_iter().filter(|access| access.opcode() == Opcode::Store).collect()))
}

/// The variables that stand for a static. The host's optimiser may have split it.
fn named<'c>(module: &Module<'c>, symbol: &str) -> Vec<Variable<'c>> {
    module.variables().into_iter().filter(|variable| variable.name().starts_with(symbol)).collect()
}

/// A symbol without the numbers that the optimiser and the linker have put after it.
fn unnumbered(mut symbol: &str) -> &str {
    while let Some(shorter) = rust_symbol(symbol).filter(|plain| plain.len() < symbol.len()) {
        symbol = shorter;
    }
    symbol
}
