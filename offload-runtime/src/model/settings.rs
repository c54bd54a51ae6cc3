//! The environment variables, parsed once.

use offload_kernels::contract::heap::Heaps;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// Where regions run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Auto,
    /// With the words that asked for it, which an error repeats.
    Gpu {
        variable: &'static str,
        value: &'static str,
    },
    Cpu,
}

/// The GPU for regions that name none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DefaultDevice {
    /// The number, and the variable that gave it.
    Number(usize, &'static str),
    /// The process's rank on its machine. Ranks share GPUs if there are too few.
    LocalRank(usize),
}

/// What is printed about launches and copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Info {
    Off,
    Each,
    Summary,
}

/// Which launches are recorded, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub folder: PathBuf,
    /// The end of a region's path, and its line.
    pub region: Option<(PathBuf, u32)>,
    /// The launches of each region, counted from 1.
    pub launches: RangeInclusive<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    pub target: Target,
    pub device: DefaultDevice,
    pub streams: usize,
    pub force_synchronize: bool,
    pub pool_threshold: usize,
    pub num_teams: Option<u64>,
    pub thread_limit: Option<u64>,
    pub stack_size: Option<usize>,
    /// As `Environment::heap_grains`.
    pub heap_grains: u16,
    pub info: Info,
    /// The file, and the variable that named it.
    pub profile: Option<(PathBuf, &'static str)>,
    pub verify: bool,
    pub record: Option<Record>,
}

/// Where launchers put the rank. Slurm's comes last, since `mpirun` inside a job step inherits a useless one.
const LOCAL_RANK: &[&str] = &[
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

const SWITCH: &str = "an integer, `true`, `yes`, `on`, `false`, `no` or `off`";
const POSITIVE: &str = "a positive integer";

impl Settings {
    /// The error names the variable and what it accepts.
    pub fn read(lookup: &dyn Fn(&str) -> Option<OsString>) -> Result<Self, String> {
        let variables = Variables(lookup);
        let names = ["OFFLOAD_TARGET", "OMP_TARGET_OFFLOAD"];
        let variable = variables.first(&names).map_or(names[0], |(name, _)| name);
        let target = variables.parse(
            &names,
            "`auto` (or `default`), `gpu` (or `mandatory`) or `cpu` (or `disabled`)",
            |text| match text {
                "auto" | "default" => Some(Target::Auto),
                "gpu" => Some(Target::Gpu { variable, value: "gpu" }),
                "mandatory" => Some(Target::Gpu { variable, value: "mandatory" }),
                "cpu" | "disabled" => Some(Target::Cpu),
                _ => None,
            },
        )?;
        let streams = variables.parse(
            &["OFFLOAD_NUM_STREAMS", "LIBOMPTARGET_NUM_STREAMS"],
            "an integer from 1 to 1024",
            |text| text.parse().ok().filter(|count| (1..=1024).contains(count)),
        )?;
        let force_synchronize =
            variables.parse(&["OFFLOAD_FORCE_SYNCHRONIZE", "LIBOMPTARGET_FORCE_SYNCHRONIZE"], SWITCH, switch)?;
        let pool_threshold = variables.parse(
            &["OFFLOAD_POOL_THRESHOLD", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD"],
            "a number of bytes, which may end in K, M or G",
            bytes,
        )?;
        let stack_size = variables.parse(
            &["OFFLOAD_STACK_SIZE", "LIBOMPTARGET_STACK_SIZE"],
            "a positive number of bytes, which may end in K, M or G",
            |text| bytes(text).filter(|&size| size > 0),
        )?;
        let heap_size = variables.parse(
            &["OFFLOAD_HEAP_SIZE"],
            "a positive number of bytes up to 32M, which may end in K, M or G",
            |text| bytes(text).filter(|size| (1..=32 << 20).contains(size)),
        )?;
        let info = variables.parse(
            &["OFFLOAD_INFO", "LIBOMPTARGET_INFO"],
            &format!("`summary`, {SWITCH}"),
            |text| match text {
                "summary" => Some(Info::Summary),
                _ => switch(text).map(|on| if on { Info::Each } else { Info::Off }),
            },
        )?;
        let profile = variables
            .first(&["OFFLOAD_PROFILE", "LIBOMPTARGET_PROFILE"])
            .filter(|(_, path)| switch(&normalize(path)) != Some(false));
        Ok(Self {
            target: target.unwrap_or(Target::Auto),
            device: variables.device()?,
            streams: streams.unwrap_or(32),
            force_synchronize: force_synchronize.unwrap_or(false),
            pool_threshold: pool_threshold.unwrap_or(usize::MAX),
            num_teams: variables.parse(
                &["OFFLOAD_NUM_TEAMS", "OMP_NUM_TEAMS", "OMP_TEAM_LIMIT"],
                POSITIVE,
                positive,
            )?,
            thread_limit: variables.parse(&["OFFLOAD_THREAD_LIMIT", "OMP_TEAMS_THREAD_LIMIT"], POSITIVE, positive)?,
            stack_size,
            heap_grains: heap_size.unwrap_or(64 << 10).div_ceil(Heaps::GRAIN) as u16,
            info: info.unwrap_or(Info::Off),
            profile: profile.map(|(name, path)| (path.into(), name)),
            verify: variables.parse(&["OFFLOAD_VERIFY"], SWITCH, switch)?.unwrap_or(false),
            record: variables.record()?,
        })
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    /// The first of `names` that is set and not empty.
    fn first(&self, names: &[&'static str]) -> Option<(&'static str, OsString)> {
        names.iter().find_map(|&name| Some((name, self.0(name).filter(|value| !normalize(value).is_empty())?)))
    }

    fn parse<T>(
        &self,
        names: &[&'static str],
        accepted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some((name, value)) = self.first(names) else { return Ok(None) };
        match parse(&normalize(&value)) {
            None => Err(format!("{name} is {value:?}, but must be {accepted}")),
            parsed => Ok(parsed),
        }
    }

    fn record(&self) -> Result<Option<Record>, String> {
        let folder = self.first(&["OFFLOAD_RECORD_DIR", "LIBOMPTARGET_RECORD_DIR"]);
        let folder = folder.map_or("offload-records".into(), |(_, folder)| folder.into());
        let mut record = Record { folder, region: None, launches: 1..=64 };
        if let Some((name, value)) = self.first(&["OFFLOAD_RECORD_ONLY"]) {
            let accepted = "a file and a line, as in `solver.rs:42`, or `solver.rs:42#1000` for the thousandth launch";
            (value.to_str().and_then(|text| record.narrow(text.trim())))
                .ok_or_else(|| format!("{name} is {value:?}, but must be {accepted}"))?;
        }
        let is_on = self.parse(&["OFFLOAD_RECORD", "LIBOMPTARGET_RECORD"], SWITCH, switch)?;
        Ok((is_on == Some(true)).then_some(record))
    }

    fn device(&self) -> Result<DefaultDevice, String> {
        let names = ["OFFLOAD_DEVICE", "OMP_DEFAULT_DEVICE"];
        let name = self.first(&names).map_or(names[0], |(name, _)| name);
        let number = self.parse(&names, "a GPU's number, counted from 0, or `local-rank`", |text| match text {
            "local-rank" => Some(None),
            _ => text.parse().ok().map(Some),
        })?;
        Ok(match number.unwrap_or(Some(0)) {
            Some(number) => DefaultDevice::Number(number, name),
            // A process that no launcher started is the only rank.
            None => DefaultDevice::LocalRank(self.parse(LOCAL_RANK, "a rank", |text| text.parse().ok())?.unwrap_or(0)),
        })
    }
}

impl Record {
    fn narrow(&mut self, text: &str) -> Option<()> {
        let (file, mut line) = text.rsplit_once(':').filter(|(file, _)| !file.is_empty())?;
        if let Some((before, launch)) = line.split_once('#') {
            (line, self.launches) = (before, positive(launch).map(|launch| launch..=launch)?);
        }
        self.region = Some((file.strip_prefix("./").unwrap_or(file).into(), line.parse().ok()?));
        Some(())
    }
}

fn normalize(value: &OsString) -> String {
    value.to_string_lossy().trim().to_ascii_lowercase()
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => text.parse::<i128>().ok().map(|number| number != 0),
    }
}

fn positive(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&number| number > 0)
}

fn bytes(text: &str) -> Option<usize> {
    let units = [('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)];
    let scaled = units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)));
    let (digits, unit) = scaled.unwrap_or((text, 1));
    digits.trim_end().parse::<usize>().ok()?.checked_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings, String> {
        Settings::read(&|name| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.into()))
    }

    #[test]
    fn defaults() {
        let settings = read(&[]).unwrap();
        assert_eq!((settings.target, settings.streams, settings.info), (Target::Auto, 32, Info::Off));
        assert_eq!((settings.force_synchronize, settings.pool_threshold), (false, usize::MAX));
        assert_eq!(settings, read(&[("OFFLOAD_TARGET", " "), ("OFFLOAD_PROFILE", "off")]).unwrap());
    }

    #[test]
    fn aliases_mean_the_same_and_yield() {
        let read = |variables: &[(&str, &str)]| {
            let mut settings = read(variables)?;
            if let Target::Gpu { variable, .. } = &mut settings.target {
                *variable = "either";
            }
            Ok::<_, String>(settings)
        };
        for (name, alias, value, other) in [
            ("OFFLOAD_TARGET", "OMP_TARGET_OFFLOAD", " MANDATORY\n", "disabled"),
            ("OFFLOAD_NUM_STREAMS", "LIBOMPTARGET_NUM_STREAMS", "1024", "bad"),
            ("OFFLOAD_FORCE_SYNCHRONIZE", "LIBOMPTARGET_FORCE_SYNCHRONIZE", "-1", "no"),
            ("OFFLOAD_POOL_THRESHOLD", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0", "1G"),
            ("OFFLOAD_NUM_TEAMS", "OMP_NUM_TEAMS", "3", "4"),
            ("OFFLOAD_NUM_TEAMS", "OMP_TEAM_LIMIT", "3", "4"),
            ("OFFLOAD_THREAD_LIMIT", "OMP_TEAMS_THREAD_LIMIT", "64", "32"),
            ("OFFLOAD_STACK_SIZE", "LIBOMPTARGET_STACK_SIZE", "16k", "1"),
            ("OFFLOAD_INFO", "LIBOMPTARGET_INFO", "Summary", "16"),
            ("OFFLOAD_RECORD", "LIBOMPTARGET_RECORD", "on", "0"),
        ] {
            let expected = read(&[(name, value)]);
            assert!(expected.is_ok() && expected != read(&[]), "{name}");
            assert_eq!(read(&[(name, ""), (alias, value)]), expected, "{alias}");
            assert_eq!(read(&[(name, value), (alias, other)]), expected, "{name}");
        }
    }

    #[test]
    fn sizes_and_paths() {
        for (text, size) in [("512", 512), ("2K", 2048), ("3 m", 3 << 20), ("1g", 1 << 30)] {
            assert_eq!(read(&[("OFFLOAD_POOL_THRESHOLD", text)]).unwrap().pool_threshold, size);
        }
        let profile = read(&[("LIBOMPTARGET_PROFILE", " Trace.json")]).unwrap().profile;
        assert_eq!(profile, Some((" Trace.json".into(), "LIBOMPTARGET_PROFILE")));
    }

    #[test]
    fn local_rank_comes_from_the_launcher() {
        let local = ("OFFLOAD_DEVICE", "Local-Rank");
        assert_eq!(read(&[local]).unwrap().device, DefaultDevice::LocalRank(0));
        for &launcher in LOCAL_RANK {
            let device = read(&[local, (launcher, "3"), ("SLURM_LOCALID", "0")]).unwrap().device;
            assert_eq!(device, DefaultDevice::LocalRank(3), "{launcher}");
        }
        let device = read(&[("OMP_DEFAULT_DEVICE", "2")]).unwrap().device;
        assert_eq!(device, DefaultDevice::Number(2, "OMP_DEFAULT_DEVICE"));
    }

    #[test]
    fn a_bad_value_names_the_variable_and_what_it_accepts() {
        for (name, value, accepted) in [
            ("OMP_TARGET_OFFLOAD", "tpu", "`mandatory`"),
            ("OFFLOAD_DEVICE", "-1", "`local-rank`"),
            ("OFFLOAD_NUM_STREAMS", "0", "1 to 1024"),
            ("OFFLOAD_NUM_STREAMS", "1025", "1 to 1024"),
            ("OFFLOAD_FORCE_SYNCHRONIZE", "maybe", "`yes`"),
            ("OFFLOAD_POOL_THRESHOLD", "99999999999999G", "K, M or G"),
            ("OMP_TEAM_LIMIT", "0", "positive"),
            ("OFFLOAD_THREAD_LIMIT", "1.5", "positive"),
            ("OFFLOAD_STACK_SIZE", "0", "positive"),
            ("OFFLOAD_HEAP_SIZE", "0", "positive"),
            ("OFFLOAD_HEAP_SIZE", "33M", "up to 32M"),
            ("OFFLOAD_INFO", "all", "`summary`"),
            ("OFFLOAD_VERIFY", "all", "`yes`"),
            ("OFFLOAD_RECORD_ONLY", "a.rs", "`solver.rs:42`"),
            ("OFFLOAD_RECORD_ONLY", "a.rs:4#0", "`solver.rs:42`"),
        ] {
            let error = read(&[(name, value)]).unwrap_err();
            assert!(error.starts_with(name) && error.contains(value) && error.contains(accepted), "{error}");
        }
    }
}
