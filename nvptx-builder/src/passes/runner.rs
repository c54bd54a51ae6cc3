//! Runs a pass, and writes out the IR after it if that is asked for.

use crate::llvm::Module;
use std::cell::Cell;
use std::path::Path;
use std::{fs, io};

pub struct Runner<'a> {
    dump: Option<&'a Path>,
    written: Cell<usize>,
}

impl<'a> Runner<'a> {
    /// The files of an earlier build are removed from the folder `dump`.
    pub fn new(dump: Option<&'a Path>) -> Result<Self, String> {
        if let Some(folder) = dump {
            let emptied = if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
            emptied.and_then(|()| fs::create_dir_all(folder)).map_err(|error| unwritable(folder, &error))?;
        }
        Ok(Self { dump, written: Cell::new(0) })
    }

    pub fn run<'c, T>(
        &self,
        name: &str,
        module: &Module<'c>,
        pass: impl FnOnce(&Module<'c>) -> Result<T, String>,
    ) -> Result<T, String> {
        let result = pass(module)?;
        self.record(name, module)?;
        Ok(result)
    }

    /// As [`run`](Self::run), for a pass that cannot fail.
    pub fn apply<'c, T>(
        &self,
        name: &str,
        module: &Module<'c>,
        pass: impl FnOnce(&Module<'c>) -> T,
    ) -> Result<T, String> {
        self.run(name, module, |module| Ok(pass(module)))
    }

    /// Writes `module` as the pass `name` has left it. It does so at once, since LLVM may end the process in the next.
    pub fn record(&self, name: &str, module: &Module) -> Result<(), String> {
        let Some(folder) = self.dump else { return Ok(()) };
        let number = self.written.replace(self.written.get() + 1);
        fs::write(folder.join(format!("{number:02}-{name}.ll")), module.to_string())
            .map_err(|error| unwritable(folder, &error))
    }
}

fn unwritable(folder: &Path, error: &io::Error) -> String {
    format!("cannot write to {}: {error}", folder.display())
}
