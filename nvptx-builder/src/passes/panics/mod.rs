//! Turns each panic into a fault record and the end of its thread. A `trap` would leave the GPU unusable.
//!
//! No formatting code reaches the kernel. While there is debug info, [`annotate`] notes how to read what each formatter
//! shows. [`prepare`] makes each panic take those values, and [`lower`] stores the ones that are not constant.

mod assertions;
mod detach;
mod holes;
mod message;
mod own;
mod reading;
mod record;

pub use message::constant_bytes;
pub use own::{declaration, plain, with_number};
pub use reading::{annotate, described_functions, needs_bodies};
pub use record::Protocol;

use super::job::NAME;
use super::long;
use crate::known::linkage;
use crate::known::locations::Location;
use crate::known::panics::{is_panic, is_unseen_panic};
use crate::llvm::{Builder, Function, Module, Predicate, Value};
use record::Recorded;
use std::collections::HashMap;

/// What becomes a `PanicSite`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// `None` if only the region's is known.
    pub location: Option<Location>,
    /// The source of its `Piece`s, with commas between them.
    pub pieces: String,
}

impl Site {
    /// Whether all of its message was understood, so that no part is shown by a stand-in.
    pub fn is_complete(&self) -> bool {
        ![message::UNKNOWN, message::UNREAD_TEMPLATE, "Value::Opaque"].iter().any(|part| self.pieces.contains(part))
    }
}

/// Makes each panic take its values. This comes before any optimisation, which would obscure the formatting code.
pub fn prepare(module: &Module) -> Result<(), String> {
    for (panic, _) in panic_functions(module) {
        // A call that stood for several would have no constant location.
        ["cold", "nounwind", "nomerge"].into_iter().for_each(|name| panic.add_attribute(name));
    }
    detach::run(module, false)
}

/// Replaces each panic by code that fills the fault record, and gives the sites that the record's numbers stand for.
/// This comes after inlining, which makes locations and many values constant.
pub fn lower(module: &Module, protocol: Protocol) -> Result<Vec<Site>, String> {
    detach::run(module, true)?;
    let (context, passed_on) = (module.context(), locations_passed_on(module));
    let half = context.integer(32);
    let (mut sites, mut numbers, mut functions) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut ir = String::from("declare ptr @offload_thread_state() nounwind willreturn memory(none)\n");
    for panic in module.functions() {
        let Some(source) = panic.string_attribute(detach::MESSAGE) else { continue };
        for call in panic.calls() {
            let (arguments, builder) = (call.arguments(), Builder::before(call));
            let recorded = Recorded::new(&source, &arguments[1..]);
            let mut number = |location| {
                let number =
                    numbers.entry(Site { location, pieces: recorded.pieces.clone() }).or_insert_with_key(|site| {
                        sites.push(site.clone());
                        sites.len() as u64
                    });
                half.constant(*number)
            };
            // In a `#[track_caller]` function that was not inlined, the site depends on the caller.
            let mut site = number(Location::read(arguments[0]));
            for (caller, location) in passed_on.iter().filter(|_| !arguments[0].is_constant()) {
                let is_caller = builder.compare(Predicate::Equal, arguments[0], *caller);
                site = builder.select(is_caller, number(Some(location.clone())), site);
            }
            let arguments = [&[site], &recorded.values[..]].concat();
            let fault = *functions.entry(recorded.function(protocol)).or_insert_with_key(|text| {
                let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
                let fault = module.add_function("offload_fault", context.void().function(&types));
                ir += &format!("define void @{}{text}", fault.name());
                fault
            });
            builder.call(fault, &arguments);
            call.erase();
        }
    }
    let faults = context.parse(ir)?;
    if long::is_any(module) {
        // Thousands of copies would be most of the kernel's code.
        for fault in faults.functions().into_iter().filter(|function| !function.is_declaration()) {
            fault.remove_attribute("alwaysinline");
            fault.add_attribute("noinline");
        }
    }
    linkage::offer(&faults);
    module.link(faults)?;
    linkage::internalise(module, &[NAME])?;
    module.run("always-inline,globaldce")?;
    Ok(sites)
}

/// The panicking functions that `module` declares, each with its path.
fn panic_functions<'c>(module: &Module<'c>) -> Vec<(Function<'c>, String)> {
    let ends = |function: &Function| function.is_declaration() && function.has_attribute("noreturn");
    let named = module.functions().into_iter().filter(ends).map(|function| (function, function.path()));
    named.filter(|(function, path)| is_panic(*function, path) || is_unseen_panic(*function, path)).collect()
}

/// The locations that go anywhere but straight to a panic.
fn locations_passed_on<'c>(module: &Module<'c>) -> Vec<(Value<'c>, Location)> {
    let is_panic = |user: &Value| {
        user.as_instruction()
            .and_then(|call| call.callee())
            .is_some_and(|callee| callee.has_string_attribute(detach::MESSAGE))
    };
    let located = module
        .variables()
        .into_iter()
        .filter_map(|variable| Some((variable.value(), Location::read(variable.value())?)));
    located.filter(|(variable, _)| !variable.users().iter().all(is_panic)).collect()
}
