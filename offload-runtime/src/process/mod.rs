//! What a process has one of: its settings, its driver, its GPUs and its kernels.

#[cfg(feature = "isolation")]
mod isolated;
mod registry;

#[cfg(feature = "isolation")]
pub use isolated::Isolated;
pub use registry::{Embedded, Image, embedded_kernels, register};
pub(crate) use registry::{keep_image, why_omitted};

use crate::device::Device;
use crate::driver::{self, Driver, ErrorKind};
use crate::model::fork::Owner;
use crate::model::hooks::{Hooks, StandardError};
use crate::model::request::Request;
use crate::model::settings::{DefaultDevice, Settings, Target};
use crate::model::{atexit, lock};
use crate::trace::{Audit, Tracer};
use offload_kernels::contract::kernel::Kernel;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, OnceLock};

/// It is never dropped, because a driver may not be called once `main` has ended.
static PROCESS: LazyLock<Result<Runtime, String>> = LazyLock::new(|| {
    let runtime = Runtime::new(Settings::read(&|name| std::env::var_os(name))?, embedded_kernels(), &StandardError)?;
    #[cfg(target_os = "linux")]
    stay_loaded();
    if (runtime.tracer.is_some() || runtime.audit.is_some()) && atexit(report_at_exit) != 0 {
        runtime.hooks.say(format_args!("nothing can be reported at exit, because `atexit` failed"));
    }
    Ok(runtime)
});

/// Keeps `dlclose` from unloading the shared library that holds this runtime, if one does. Each load would otherwise
/// leave its pools and kernels on the GPU, and rayon's threads in code that has gone.
#[cfg(target_os = "linux")]
fn stay_loaded() {
    let mut object = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` fills `object` if it succeeds, and with `RTLD_NOLOAD` nothing is loaded or run.
    unsafe {
        if libc::dladdr((&raw const PROCESS).cast(), object.as_mut_ptr()) != 0 {
            libc::dlopen(object.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

extern "C" fn report_at_exit() {
    PROCESS.iter().for_each(Runtime::report);
}

thread_local! {
    /// The GPU whose memory this thread has borrowed from another library.
    static PREFERRED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Makes a GPU this thread's default one, until it is dropped.
pub(crate) struct Preference(Option<usize>);

impl Preference {
    pub fn new(device: &Device) -> Self {
        Self(PREFERRED.replace(Some(device.number)))
    }
}

impl Drop for Preference {
    fn drop(&mut self) {
        PREFERRED.set(self.0);
    }
}

pub(crate) struct Runtime {
    pub settings: Settings,
    pub tracer: Option<Tracer>,
    /// Only a runtime that records or verifies launches has one.
    pub audit: Option<Box<Audit>>,
    hooks: &'static dyn Hooks,
    /// The GPUs, or why there are none.
    gpus: driver::Result<Gpus>,
    /// Every region runs on the CPU, and there is nothing to say about that.
    pub is_quietly_on_cpu: bool,
    /// The reasons for running on the CPU that have been printed.
    announced: Mutex<BTreeSet<String>>,
}

struct Gpus {
    driver: Box<dyn Driver>,
    owner: Owner,
    devices: Box<[OnceLock<driver::Result<Device>>]>,
    /// Sorted by key.
    kernels: Box<[&'static Kernel]>,
}

/// Where a region runs.
pub(crate) enum Backend {
    Gpu(&'static Device),
    Cpu,
}

impl Runtime {
    /// The error is a bad setting.
    pub fn new(
        settings: Settings,
        kernels: impl Iterator<Item = &'static Kernel>,
        hooks: &'static dyn Hooks,
    ) -> Result<Self, String> {
        let tracer = Tracer::new(&settings, hooks)?;
        let driver = match settings.target {
            Target::Cpu => Err(driver::Error::new(ErrorKind::NoDriver, "OFFLOAD_TARGET is `cpu`")),
            Target::Auto | Target::Gpu { .. } => driver::connect(),
        };
        let gpus = driver.map(|driver| {
            let mut kernels: Box<[_]> = kernels.collect();
            kernels.sort_by_key(|kernel| kernel.key);
            Gpus {
                devices: (0..driver.device_count()).map(|_| OnceLock::new()).collect(),
                driver,
                owner: Owner::this_process(),
                kernels,
            }
        });
        let has_no_driver = gpus.as_ref().is_err_and(|error| error.kind == ErrorKind::NoDriver);
        let is_quietly_on_cpu = has_no_driver && !matches!(settings.target, Target::Gpu { .. });
        let audit = Audit::new(&settings, hooks).map(Box::new);
        Ok(Self { settings, tracer, audit, hooks, gpus, is_quietly_on_cpu, announced: Mutex::default() })
    }

    /// The process's runtime, or the isolated one that this thread has entered. The error is a bad setting.
    #[inline]
    pub fn current() -> Result<&'static Self, String> {
        #[cfg(feature = "isolation")]
        if let Some(isolated) = isolated::current() {
            return isolated.as_ref().map_err(String::clone);
        }
        PROCESS.as_ref().map_err(String::clone)
    }

    /// As [`Self::current`], but it does not start the driver.
    pub fn started() -> Option<&'static Self> {
        #[cfg(feature = "isolation")]
        if let Some(isolated) = isolated::current() {
            return isolated.as_ref().ok();
        }
        LazyLock::get(&PROCESS)?.as_ref().ok()
    }

    /// Prints what is due at exit.
    fn report(&self) {
        self.tracer.iter().for_each(|tracer| tracer.finish());
        self.audit.iter().for_each(|audit| audit.finish());
    }

    /// Why there is no GPU, if there is none.
    pub fn lack_of_gpu(&self) -> Option<&driver::Error> {
        self.gpus.as_ref().err()
    }

    /// A bad setting is left for the first region to report.
    ///
    /// The builder knows this function by its path, and takes a call of it for the making of a `Buffer`.
    #[inline(never)]
    pub fn has_gpu() -> bool {
        Self::current().is_ok_and(|runtime| runtime.gpus.is_ok())
    }

    /// Finds the GPU with this number, or the default one. The error says why a region must panic.
    #[inline]
    pub fn place(&'static self, number: Option<i128>) -> Result<Backend, String> {
        let gpus = match &self.gpus {
            Ok(gpus) => gpus,
            Err(_) if self.is_quietly_on_cpu => return Ok(Backend::Cpu),
            Err(error) => return self.fall_back(error.text.clone()).map(|()| Backend::Cpu),
        };
        driver::check_process(gpus.owner).map_err(|error| error.to_string())?;
        match self.open_among(gpus, self.check_number(number, gpus.devices.len())?) {
            Ok(device) => Ok(Backend::Gpu(device)),
            Err(error) => self.fall_back(error.text.clone()).map(|()| Backend::Cpu),
        }
    }

    /// The driver, or why this process has no GPU.
    pub fn driver(&self) -> driver::Result<&dyn Driver> {
        self.own_gpus().map(|gpus| &*gpus.driver)
    }

    /// The number of the GPU that regions use by default. The error says why there is none.
    pub fn default_number(&self) -> Result<usize, String> {
        self.check_number(None, self.driver().map_err(|error| error.to_string())?.device_count())
    }

    /// The GPU with a number that the driver knows. Unlike [`Self::place`], it never chooses the CPU, and a failure to
    /// set the GPU up is not for good: another program may have its memory just now.
    pub fn open(&'static self, number: usize) -> driver::Result<&'static Device> {
        let gpus = self.own_gpus()?;
        let slot = &gpus.devices[number];
        if slot.get().is_none() {
            let device = self.set_up(gpus, number)?;
            // One that loses a race has nothing of its own yet.
            let _ = slot.set(Ok(device));
        }
        slot.wait().as_ref().map_err(Clone::clone)
    }

    fn own_gpus(&self) -> driver::Result<&Gpus> {
        let gpus = self.gpus.as_ref().map_err(Clone::clone)?;
        driver::check_process(gpus.owner).map(|()| gpus)
    }

    #[inline]
    fn open_among(&'static self, gpus: &'static Gpus, number: usize) -> &'static driver::Result<Device> {
        gpus.devices[number].get_or_init(|| self.set_up(gpus, number))
    }

    #[cold]
    fn set_up(&'static self, gpus: &Gpus, number: usize) -> driver::Result<Device> {
        let context = gpus.driver.open(number).map_err(|error| error.of_gpu(number))?;
        Ok(Device::new(number, context, &self.settings, self.tracer.as_ref(), self.hooks, gpus.kernels.len()))
    }

    /// Waits for the regions in flight, and empties the pools. A forked child has no memory of its own there.
    pub fn release_memory(&self) {
        if let Ok(_kept) = self.driver().and_then(Driver::keep_context) {
            self.open_devices().for_each(Device::release_idle_memory);
        }
    }

    /// The region's kernel, and its index.
    #[inline]
    pub fn kernel(&self, request: &Request) -> Option<(usize, &'static Kernel)> {
        let (kernels, hint) = (&self.gpus.as_ref().ok()?.kernels, &request.site.kernel_hint);
        let mut index = hint.load(Relaxed);
        if kernels.get(index).is_none_or(|kernel| kernel.key != request.key) {
            index = kernels.binary_search_by_key(&request.key, |kernel| kernel.key).ok()?;
            hint.store(index, Relaxed);
        }
        Some((index, kernels[index]))
    }

    /// Allows the CPU to take over, and says why once, unless a GPU is mandatory.
    #[cold]
    pub fn fall_back(&self, reason: String) -> Result<(), String> {
        if let Target::Gpu { variable, value } = self.settings.target {
            return Err(format!("{variable} is `{value}`, but {reason}"));
        }
        self.announce(reason);
        Ok(())
    }

    /// Says why the CPU is used, unless it has said so before.
    pub fn announce(&self, reason: String) {
        let mut announced = lock(&self.announced);
        if !announced.contains(&reason) {
            self.hooks.say(format_args!("using the CPU, because {reason}"));
            announced.insert(reason);
        }
    }

    /// The GPUs that have been used.
    pub fn open_devices(&self) -> impl Iterator<Item = &Device> {
        self.gpus.iter().flat_map(|gpus| &gpus.devices).filter_map(|device| device.get()?.as_ref().ok())
    }

    fn check_number(&self, clause: Option<i128>, count: usize) -> Result<usize, String> {
        let wrong = |given: String| match count {
            1 => format!("{given}, but the only GPU has the number 0"),
            _ => format!("{given}, but the {count} GPUs have the numbers 0 to {}", count - 1),
        };
        if clause.is_none()
            && count > 1
            && let Some(preferred) = PREFERRED.get().filter(|&number| number < count)
        {
            return Ok(preferred);
        }
        match (clause, self.settings.device) {
            (Some(number), _) => (usize::try_from(number).ok().filter(|&number| number < count))
                .ok_or_else(|| wrong(format!("`device({number})` was asked for"))),
            (None, DefaultDevice::Number(number, _)) if number < count => Ok(number),
            (None, DefaultDevice::Number(number, variable)) => Err(wrong(format!("{variable} is {number}"))),
            (None, DefaultDevice::LocalRank(rank)) => Ok(rank % count),
        }
    }
}

/// The number of GPUs. `device(n)` takes the numbers below it, which are CUDA's.
///
/// It is 0 under `OFFLOAD_TARGET=cpu`, without the `cuda` feature, and where there is no driver. It counts a GPU that is
/// too old, whose regions run on the CPU after a notice. `gpus()` lists only those that can run regions.
///
/// # Panics
/// If an `OFFLOAD_` variable has a bad value.
///
/// ```
/// let place = if offload::gpu_count() > 0 { "GPU" } else { "CPU" };
/// println!("regions run on the {place}");
/// ```
#[track_caller]
pub fn gpu_count() -> usize {
    match Runtime::current() {
        Ok(runtime) => runtime.gpus.as_ref().map_or(0, |gpus| gpus.devices.len()),
        Err(reason) => panic!("{reason}"),
    }
}
