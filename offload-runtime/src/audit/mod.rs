//! A launch under `OFFLOAD_RECORD` or `OFFLOAD_VERIFY`.
//!
//! Both stand outside the launch, which runs as usual but is waited for. They survey the host's data before
//! it and after it, and so need not know its routes, its pieces or its streams.

pub(crate) mod environment;
mod record;
mod survey;
mod verify;

use crate::buffer::Problem;
use crate::cpu::OnCpu;
use crate::cpu::ordered::Growing;
use crate::driver::{Error, ErrorKind};
use crate::launch::Launch;
use crate::model::request::{Clauses, Request};
use crate::process::Runtime;
use crate::task::Outcome;
use crate::trace::Audit;
use record::Recorder;

/// Shows the arrays that a region pushes onto.
pub(crate) type EachArray<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&mut dyn Growing));

/// The same region, for the CPU.
pub(crate) enum Twin<'a> {
    Loop(OnCpu<'a>, Option<EachArray<'a>>),
    /// It may be called once, and a panic unwinds.
    Block(&'a mut dyn FnMut()),
}

/// # Safety
/// As `Launch::run`, and `twin` is the same region.
#[cold]
#[inline(never)]
pub(crate) unsafe fn run(runtime: &'static Runtime, audit: &Audit, launch: &Launch, twin: Twin) -> Outcome {
    let site = launch.request.site;
    let number = audit.count(site);
    // SAFETY: the region is valid and borrowed throughout, and the launch has ended when it returns.
    unsafe {
        if number.is_none() && !audit.verifies {
            return launch.run();
        }
        // A guard raises the panic of a region that has ended at the same point as that of one in flight.
        let request = &Request { clauses: Clauses { nowait: false, ..launch.request.clauses }, ..*launch.request };
        let launch = &Launch { request, ..*launch };
        let recorded = || {
            let Some((number, settings)) = number.zip(audit.record.as_ref()) else { return launch.run() };
            let recorder = Recorder::start(launch, number);
            let outcome = launch.run();
            let recording = match &outcome {
                Outcome::Panicked(fault) => recorder.and_then(|recorder| recorder.finish(Some(fault))),
                Outcome::Refused(_) => Err(unstarted()),
                _ => recorder.and_then(|recorder| recorder.finish(None)),
            };
            let folder = settings.folder.display();
            match recording.map(|recording| recording.save(&settings.folder)) {
                Ok(Ok(())) => audit.recorded(site),
                Ok(Err(error)) => audit.say(site, format_args!("a launch cannot be saved in {folder}: {error}")),
                Err(problem) => audit.say(site, format_args!("a launch is not recorded: {}", explain(problem))),
            }
            outcome
        };
        if audit.verifies { verify::run(runtime, audit, launch, twin, recorded) } else { recorded() }
    }
}

/// Why a region's data could not be had.
fn explain(problem: Problem) -> String {
    match problem {
        Problem::Driver(error) => error.to_string(),
        Problem::Poisoned { .. } | Problem::Placeholder => "a `Buffer` has lost its elements".into(),
    }
}

fn unstarted() -> Problem {
    Error::new(ErrorKind::Other, "it could not start").into()
}
