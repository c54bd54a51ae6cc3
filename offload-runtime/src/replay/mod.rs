//! Runs a recorded launch, for the program `offload-replay`.

mod info;
mod ptx;
mod reshape;
mod run;

pub use crate::recording::Recording;

use crate::compare::Differences;
use crate::device::Device;
use crate::driver::Function;
use crate::model::hooks::StandardError;
use crate::model::settings::{Settings, Target};
use crate::process::{Backend, Runtime};
use crate::recording::About;
use run::{Ending, Loaded};
use std::fmt::Write;
use std::time::Duration;

/// What a replay does otherwise than the recorded launch.
pub struct Options {
    /// Another kernel, with the same parameters.
    pub ptx: Option<String>,
    /// It takes the place of the launch's own limit.
    pub num_teams: Option<u64>,
    /// So does this.
    pub thread_limit: Option<u64>,
    /// How many timed runs follow the first.
    pub repeat: u32,
}

/// What a replay has found.
pub struct Report {
    /// Some lines for the user.
    pub text: String,
    /// Exact results differ, or the launch and its replay have not failed alike.
    pub differs: bool,
}

impl Recording {
    /// Runs it on the default GPU. The error says why it could not.
    pub fn replay(mut self, options: Options) -> Result<Report, String> {
        let device = self.open_device()?;
        let mut text = String::new();
        let function = self.prepare(device, options.ptx, [options.num_teams, options.thread_limit], &mut text)?;
        let loaded = Loaded::new(&self, device, function).map_err(|error| error.to_string())?;
        let _ = writeln!(text, "{}, {}", self.title(), self.geometry());
        let (mut times, mut verdict) = (Vec::new(), Default::default());
        for run in 0..=options.repeat {
            let ending = loaded.run(run == 0).map_err(|error| error.to_string())?;
            verdict = self.judge(&ending)?;
            // The first run warms the GPU up.
            times.extend(ending.time().filter(|_| run > 0));
            if verdict.1 || ending.time().is_none() {
                text += &if run > 0 { format!("In run {}:\n", run + 1) } else { String::new() };
                break;
            }
        }
        text += &verdict.0;
        times.sort_unstable();
        if let Some((least, most)) = times.first().zip(times.last()) {
            let [median, least, most] = [times[times.len() / 2], *least, *most].map(micros);
            let _ = writeln!(text, "{} timed runs: median {median}, least {least}, most {most}", times.len());
        }
        Ok(Report { text, differs: verdict.1 })
    }

    /// The GPU of a runtime of its own, in which only the recording and the options decide on a grid.
    fn open_device(&self) -> Result<&'static Device, String> {
        let settings = Settings::read(&|name| std::env::var_os(name).filter(|_| !name.contains("PROFILE")))?;
        let settings = Settings {
            target: Target::Gpu { variable: "the target", value: "gpu" },
            num_teams: None,
            thread_limit: None,
            heap_grains: self.planning.as_ref().map_or(1, |planning| planning.heap_grains),
            ..settings
        };
        let runtime = Box::leak(Box::new(Runtime::new(settings, std::iter::empty(), &StandardError)?));
        if let Some(error) = runtime.lack_of_gpu() {
            return Err(format!("it needs a GPU, but {error}; `--info` needs none"));
        }
        match runtime.place(None)? {
            Backend::Gpu(device) => Ok(device),
            Backend::Cpu => unreachable!("a GPU is mandatory"),
        }
    }

    /// Loads the kernel, and changes the grid if the options ask for that or this GPU needs it.
    fn prepare(
        &mut self,
        device: &'static Device,
        ptx: Option<String>,
        limits: [Option<u64>; 2],
        notes: &mut String,
    ) -> Result<Function, String> {
        if self.program.stack_bytes > 0 {
            let size = device.settings.stack_size.unwrap_or(self.program.stack_bytes);
            (device.context.raise_stack_size(size))
                .map_err(|error| format!("the GPU cannot give each thread a stack of {size} bytes: {error}"))?;
        }
        let function = ptx::load(device, ptx.as_ref().unwrap_or(&self.program.ptx), &self.steps)?;
        let multiprocessors = device.properties.multiprocessors;
        let is_too_large = self.steps.iter().any(|step| step.is_cooperative && step.grid[0] > multiprocessors);
        if limits == [None; 2] && !(is_too_large && self.planning.is_some()) {
            return Ok(function);
        }
        if is_too_large {
            *notes += "This GPU has too few multiprocessors for the recorded grid, so it runs a smaller one.\n";
        }
        self.reshape(device, function, limits, ptx.is_some(), notes)
    }

    /// What to say of a run, and whether that is a difference. The error says why nothing can be said.
    fn judge(&self, ending: &Ending) -> Result<(String, bool), String> {
        let About { failure, kernel_failed, reasons, .. } = &self.about;
        let has_panicked_at = |place: &String| failure.contains(&format!("\n  at {place}, "));
        let has_panicked = self.program.panics.iter().any(has_panicked_at);
        let failed = |how: String, is_same_kind: bool, verdict: &str| match (kernel_failed, is_same_kind) {
            (false, _) => (format!("DIFFERENT: {how}, and the recorded kernel did not.\n"), true),
            (true, false) => (format!("DIFFERENT: {how}, and the launch failed in another way:\n{failure}\n"), true),
            (true, true) => (format!("{verdict}: {how}, and the launch failed too:\n{failure}\n"), false),
        };
        Ok(match ending {
            Ending::Crashed(error) => failed(format!("the GPU fails ({error})"), !has_panicked, "Same"),
            Ending::Panicked(place, _) => {
                let at = place.as_ref().map_or(String::new(), |place| format!(" at {place}"));
                // Any of the iterations that panic may be the first.
                let verdict = if place.iter().any(has_panicked_at) { "Same" } else { "At another place" };
                failed(format!("the replay panics{at}"), has_panicked, verdict)
            }
            Ending::Done(..) if *kernel_failed => {
                (format!("DIFFERENT: the replay succeeds, and the launch failed:\n{failure}\n"), true)
            }
            Ending::Done(..) if !failure.is_empty() => {
                return Err(format!(
                    "the kernel ends, but has no results to compare with, since the host failed:\n{failure}"
                ));
            }
            Ending::Done(..) if self.results.is_empty() => {
                ("Same: the kernel ends. It writes nothing that could be compared.\n".into(), false)
            }
            Ending::Done(Differences { count, first, largest, unknown }, _) => {
                let sides = ["now", "in the recording"];
                let mut text = match first.as_ref().zip(largest.as_ref()) {
                    None if !unknown.is_empty() => "What is compared equals the recorded results.\n".into(),
                    None => "Same: the results equal the recorded ones.\n".into(),
                    Some((first, _)) if reasons.is_empty() => {
                        format!("DIFFERENT: {}; values that differ: {count}\n", first.describe(sides))
                    }
                    Some((_, largest)) => format!(
                        "Not exact ({reasons}): the largest difference is {:.1e}, where {}\n",
                        largest.distance,
                        largest.describe(sides)
                    ),
                };
                for name in unknown {
                    let _ =
                        writeln!(text, "Not all of {name} is compared: its type has a union, or is not understood.");
                }
                (text, *count > 0 && reasons.is_empty())
            }
        })
    }
}

fn micros(time: Duration) -> String {
    format!("{:.1} µs", time.as_secs_f64() * 1e6)
}
