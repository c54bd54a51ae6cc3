//! Shows what happens: a line for each launch and copy, a table at exit, or a Chrome trace.
//!
//! With all three off there is no [`Tracer`], so each place that reports costs one test.

mod audit;
mod hints;
mod line;
mod profile;
mod row;
mod summary;

pub(crate) use audit::Audit;
pub(crate) use row::{Facts, Figures};

use crate::driver::Direction;
use crate::model::fork::Owner;
use crate::model::hooks::Hooks;
use crate::model::lock;
use crate::model::request::Site;
use crate::model::settings::{Info, Settings};
use line::Line;
use offload_kernels::contract::geometry::Geometry;
use profile::{Profile, Track};
use std::ffi::CStr;
use std::fmt::{self, Display};
use std::panic::Location;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use summary::Summary;

/// A kernel that takes the driver longer than this to compile is worth a line.
const SLOW_TO_COMPILE: Duration = Duration::from_secs(1);

/// What a copy is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    /// A region, and the array's name.
    Region(&'static Site, &'static str),
    /// The host's access to a `Buffer`.
    Host(&'static Location<'static>),
}

impl Cause {
    #[inline]
    #[track_caller]
    pub fn caller() -> Self {
        Self::Host(Location::caller())
    }

    fn line(self) -> Line {
        match self {
            Self::Region(site, _) => Line::Known(site.file, site.line),
            Self::Host(location) => Line::of_caller(location),
        }
    }

    fn array(self) -> impl Display {
        fmt::from_fn(move |f| match self {
            Self::Region(_, name) => write!(f, "`{name}`"),
            Self::Host(_) => f.write_str("a Buffer that the host uses"),
        })
    }
}

pub(crate) struct Tracer {
    hooks: &'static dyn Hooks,
    prints_each: bool,
    summary: Option<Mutex<Summary>>,
    profile: Option<Mutex<Profile>>,
    owner: Owner,
    start: Instant,
}

/// Work of the calling thread, which ends when this drops.
pub(crate) struct Span {
    tracer: &'static Tracer,
    start: Instant,
    work: Work,
}

enum Work {
    Copy { device: usize, direction: Direction, bytes: usize, cause: Cause },
    Region(&'static Site),
}

impl Tracer {
    /// `None` if nothing is to be shown. The error is a profile that cannot be written.
    pub fn new(settings: &Settings, hooks: &'static dyn Hooks) -> Result<Option<Self>, String> {
        let profile = settings.profile.as_ref().map(|(path, variable)| {
            Profile::create(path).map_err(|error| format!("{variable} is {path:?}, which cannot be written: {error}"))
        });
        let profile = profile.transpose()?.map(Mutex::new);
        Ok((settings.info != Info::Off || profile.is_some()).then(|| Self {
            hooks,
            prints_each: settings.info == Info::Each,
            summary: (settings.info == Info::Summary).then(Mutex::default),
            profile,
            owner: Owner::this_process(),
            start: Instant::now(),
        }))
    }

    /// Whether kernels are timed on the GPU.
    pub fn times(&self) -> bool {
        self.summary.is_some() || self.profile.is_some()
    }

    /// Whether it wants the [`Facts`] of each launch.
    pub fn summarizes(&self) -> bool {
        self.summary.is_some()
    }

    /// The driver has compiled a kernel, or failed to.
    pub fn compiled(&self, kernel: &CStr, ptx_bytes: usize, length: Duration) {
        if length > SLOW_TO_COMPILE && (self.prints_each || self.summarizes()) {
            self.hooks.say(format_args!(
                "the driver took {:.1} s to compile the kernel `{}` ({ptx_bytes} bytes of PTX). Later runs skip that \
                 if its cache lasts and has room (CUDA_CACHE_PATH, CUDA_CACHE_MAXSIZE); a shorter body compiles sooner.",
                length.as_secs_f64(),
                kernel.to_string_lossy()
            ));
        }
    }

    /// A copy between the host and a GPU starts. Memory that a kernel reaches across the link counts as copied.
    pub fn copy(&'static self, device: usize, direction: Direction, bytes: usize, cause: Cause) -> Span {
        if self.prints_each {
            let line = cause.line();
            self.hooks.say(format_args!("{line}: copy {}, {bytes} bytes, {}", cause.array(), route(device, direction)));
        }
        Span { tracer: self, start: Instant::now(), work: Work::Copy { device, direction, bytes, cause } }
    }

    /// A region starts on the CPU.
    pub fn run_on_cpu(&'static self, site: &'static Site, iterations: usize) -> Span {
        if self.prints_each {
            self.hooks.say(format_args!("{site}: run `{}` on the CPU, {iterations} iterations", site.function));
        }
        self.summarize(|summary| summary.count_call(site));
        Span { tracer: self, start: Instant::now(), work: Work::Region(site) }
    }

    /// A kernel is the next thing on its stream.
    pub fn launch(&self, site: &Site, device: usize, stream: usize, geometry: &Geometry) {
        if self.prints_each {
            let [grid, block] = [geometry.grid, geometry.block].map(|[x, y, z]| format!("{x}x{y}x{z}"));
            let function = site.function;
            self.hooks.say(format_args!(
                "{site}: launch `{function}` on GPU {device}, stream {stream}, grid {grid}, block {block}"
            ));
        }
        self.summarize(|summary| summary.count_call(site));
        self.record(
            Track::this_thread(),
            Instant::now(),
            Duration::ZERO,
            site,
            format_args!("launch {}", site.function),
        );
    }

    /// The stream's last launches have been held back, and have now gone out together.
    pub fn launch_graph(&self, device: usize, stream: usize, launches: usize) {
        if self.prints_each {
            self.hooks.say(format_args!("{launches} launches go out as one graph on GPU {device}, stream {stream}"));
        }
    }

    /// A timed kernel has ended.
    pub fn kernel_ran(
        &self,
        site: &Site,
        device: usize,
        stream: usize,
        began: Instant,
        length: Duration,
        facts: Option<Facts>,
    ) {
        if let Some(facts) = facts {
            self.summarize(|summary| summary.count_kernel(site, length, facts));
        }
        self.record(Track::Stream { device, stream }, began, length, site, site.function);
    }

    /// Prints the table and ends the trace. It runs at exit, so it must not call the driver.
    pub fn finish(&self) {
        self.summarize(|summary| self.hooks.say(format_args!("{summary}")));
        if let Some(Err(error)) = self.profile().map(|profile| lock(profile).finish()) {
            self.hooks.say(format_args!("the profile is incomplete: {error}"));
        }
    }

    /// A forked child shares the file, and has a copy of what its parent has yet to write there, so it adds nothing.
    fn profile(&self) -> Option<&Mutex<Profile>> {
        self.profile.as_ref().filter(|_| self.owner.is_this_process())
    }

    fn summarize(&self, update: impl FnOnce(&mut Summary)) {
        if let Some(summary) = &self.summary {
            update(&mut lock(summary));
        }
    }

    fn record(&self, track: Track, start: Instant, length: Duration, source: impl Display, name: impl Display) {
        if let Some(profile) = self.profile() {
            lock(profile).add(track, start.saturating_duration_since(self.start), length, source, name);
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let (tracer, length, track) = (self.tracer, self.start.elapsed(), Track::this_thread());
        match self.work {
            Work::Copy { device, direction, bytes, cause } => {
                tracer.summarize(|summary| summary.count_copy(cause, direction, bytes, length));
                let (array, route) = (cause.array(), route(device, direction));
                let name = format_args!("copy {array}, {bytes} bytes, {route}");
                tracer.record(track, self.start, length, cause.line(), name);
            }
            Work::Region(site) => {
                tracer.summarize(|summary| summary.count_cpu_time(site, length));
                tracer.record(track, self.start, length, site, site.function);
            }
        }
    }
}

fn route(device: usize, direction: Direction) -> impl Display {
    fmt::from_fn(move |f| match direction {
        Direction::Up => write!(f, "host to GPU {device}"),
        Direction::Down => write!(f, "GPU {device} to host"),
    })
}
