//! Writes kernels as files for people to read, as `OFFLOAD_DUMP` and `OFFLOAD_DUMP_PASSES` ask.

use crate::describe::region::Region;
use crate::llvm;
use crate::passes::{self, Code, Compiled};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The default writes nothing.
#[derive(Default)]
pub struct Dump {
    folder: Option<PathBuf>,
    crate_name: String,
    /// The IR after each pass is wanted for the kernels whose files' names hold this text.
    passes: Option<String>,
}

impl Dump {
    pub fn from_environment(crate_name: &str) -> Result<Self, String> {
        let folder = env::var_os("OFFLOAD_DUMP").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let passes = env::var("OFFLOAD_DUMP_PASSES").unwrap_or_default();
        let passes = match passes.trim().to_lowercase().as_str() {
            "" | "0" | "false" | "no" | "off" => None,
            "1" | "true" | "yes" | "on" => Some(String::new()),
            name => Some(name.to_owned()),
        };
        match &folder {
            Some(folder) => fs::create_dir_all(folder).map_err(|error| unwritable(folder, &error))?,
            None if passes.is_some() => return Err("OFFLOAD_DUMP_PASSES needs a folder in OFFLOAD_DUMP".into()),
            None => {}
        }
        Ok(Self { folder, crate_name: crate_name.to_owned(), passes })
    }

    /// The folder for the IR of this region after each pass, if that is wanted.
    pub fn passes_folder(&self, region: &Region) -> Option<PathBuf> {
        let (wanted, stem) = (self.passes.as_ref()?, self.stem(region));
        stem.to_lowercase().contains(wanted).then_some(self.folder.as_ref()?.join(format!("{stem}.passes")))
    }

    /// Writes the PTX, and the IR that it was generated from.
    pub fn write(&self, region: &Region, compiled: &Compiled) -> Result<(), String> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for (number, code) in [&compiled.code].into_iter().chain(&compiled.proven).enumerate() {
            let Code { tiling, unit_strides, ir, .. } = code;
            let units = match unit_strides[..] {
                [] => String::new(),
                _ => format!("; The strides at {unit_strides:?} in the inline bytes are 1.\n"),
            };
            let ir = format!("; Compiled by LLVM {}\n; {tiling:?}\n{units}{ir}", llvm::version());
            let kind = match number {
                0 => String::new(),
                1 => "-proven".into(),
                _ => format!("-proven-{number}"),
            };
            for (extension, text) in [("ptx", &code.ptx), ("ll", &ir)] {
                let file = folder.join(format!("{}{kind}.{extension}", self.stem(region)));
                fs::write(file, text.replace(passes::NAME, &region.name()))
                    .map_err(|error| unwritable(folder, &error))?;
            }
        }
        Ok(())
    }

    /// The key tells apart the instantiations of a generic function.
    fn stem(&self, region: &Region) -> String {
        format!("{}-{}-{:08x}", self.crate_name, region.name(), region.key[0] as u32)
    }
}

fn unwritable(folder: &Path, error: &io::Error) -> String {
    format!("cannot write to {}, which OFFLOAD_DUMP names: {error}", folder.display())
}
