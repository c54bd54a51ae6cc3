//! The environment variables that describe a program's machine.

use crate::interface::Spec;
use std::ffi::OsString;

impl Spec {
    /// The default, as changed by the `OFFLOAD_SIMULATOR_` variables. The error names the one that is wrong.
    pub(super) fn read(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self, String> {
        let mut spec = Self::default();
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let Some(setting) = name.strip_prefix("OFFLOAD_SIMULATOR_").filter(|_| !value.is_empty()) else { continue };
            let wrong = |accepted| format!("{name} is {value:?}, but must be {accepted}");
            let count = || value.parse().ok().filter(|count| (1..=1024).contains(count));
            let count = || count().ok_or_else(|| wrong("an integer from 1 to 1024"));
            let size = || bytes(&value).ok_or_else(|| wrong("a number of bytes, which may end in K, M or G"));
            match setting {
                "SEED" => spec.seed = value.parse().map_err(|_| wrong("an unsigned integer"))?,
                "GPUS" => spec.gpus = count()? as usize,
                "MULTIPROCESSORS" => spec.multiprocessors = count()?,
                "MEMORY" => spec.device_memory = size()?,
                "PINNED_MEMORY" => spec.pinned_memory = size()?,
                // It says nothing of the machine.
                "RECORD" => {}
                _ => return Err(format!("{name} is not a setting; `simulate.sh --help` lists them")),
            }
        }
        Ok(spec)
    }
}

fn bytes(text: &str) -> Option<usize> {
    let units = [(['k', 'K'], 1 << 10), (['m', 'M'], 1 << 20), (['g', 'G'], 1 << 30)];
    let scaled = units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)));
    let (digits, unit) = scaled.unwrap_or((text, 1));
    digits.parse::<usize>().ok()?.checked_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Spec, String> {
        Spec::read(variables.iter().map(|(name, value)| (format!("OFFLOAD_SIMULATOR_{name}").into(), value.into())))
    }

    #[test]
    fn each_variable_sets_its_field() {
        let set = [("SEED", "7"), ("GPUS", "2"), ("MULTIPROCESSORS", "5"), ("MEMORY", "3M"), ("PINNED_MEMORY", "2k")];
        let (device_memory, pinned_memory) = (3 << 20, 2048);
        let expected = Spec { seed: 7, gpus: 2, multiprocessors: 5, device_memory, pinned_memory, ..Spec::default() };
        assert_eq!(read(&set), Ok(expected));
        assert_eq!(read(&[("GPUS", "")]), Ok(Spec::default()));
    }

    #[test]
    fn a_wrong_variable_is_named() {
        for wrong in [("SEED", "-1"), ("GPUS", "0"), ("MEMORY", "99999999999999G"), ("GPU", "2")] {
            assert!(read(&[wrong]).unwrap_err().starts_with(&format!("OFFLOAD_SIMULATOR_{} is", wrong.0)));
        }
    }
}
