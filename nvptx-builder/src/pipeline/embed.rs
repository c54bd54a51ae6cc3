//! Writes kernels out: as the Rust source that embeds them, and as files for people to read.

use crate::describe::region::Region;
use crate::known::locations::Location;
use crate::passes::panics::Site;
use crate::passes::{self, Compiled};
use std::path::Path;
use std::{env, fs};

/// An expression of type `Kernel`. `captures` is one of type `Captures`.
pub fn source(region: &Region, compiled: &Compiled, captures: &str) -> String {
    let Compiled { group, light, recursive, prints, .. } = compiled;
    let site = |Site { location, pieces }: &Site| {
        let own = Location { file: region.source.file.clone(), line: region.source.line, column: 1 };
        let Location { file, line, column } = location.as_ref().unwrap_or(&own);
        format!("PanicSite {{ file: {file:?}, line: {line}, column: {column}, pieces: &[{pieces}] }},")
    };
    let (name, panics) = (region.name(), compiled.panics.iter().map(site).collect::<String>());
    let (key, ptx) = (region.key, compiled.ptx.replace(passes::NAME, &name));
    format!(
        "Kernel {{ key: {key:?}, name: c\"{name}\", ptx: cr###\"{ptx}\"###, captures: {captures}, panics: &[{panics}], \
         group: {group}, light: {light}, recursive: {recursive}, prints: {prints} }}"
    )
}

/// Writes the PTX and the IR into the folder that `OFFLOAD_DUMP` names, if it names one.
pub fn dump(crate_name: &str, region: &Region, compiled: &Compiled) -> Result<(), String> {
    let Some(folder) = env::var_os("OFFLOAD_DUMP").filter(|folder| !folder.is_empty()) else { return Ok(()) };
    let (folder, name) = (Path::new(&folder), region.name());
    // The key tells apart the instantiations of a generic function.
    let stem = format!("{crate_name}-{name}-{:08x}", region.key[0] as u32);
    let write = |extension, text: &str| {
        fs::write(folder.join(format!("{stem}.{extension}")), text.replace(passes::NAME, &name))
    };
    fs::create_dir_all(folder)
        .and_then(|()| write("ptx", &compiled.ptx))
        .and_then(|()| write("ll", &compiled.ir))
        .map_err(|error| format!("cannot write to {}, which OFFLOAD_DUMP names: {error}", folder.display()))
}
