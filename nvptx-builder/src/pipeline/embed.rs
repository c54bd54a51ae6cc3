//! Writes a kernel as the Rust source that embeds it.

use crate::describe::region::Region;
use crate::known::locations::Location;
use crate::passes::panics::Site;
use crate::passes::{self, Compiled};

/// An expression of type `Kernel`. `captures` is one of type `Captures`.
pub fn source(region: &Region, compiled: &Compiled, captures: &str) -> String {
    let Compiled { group, light, recursive, frame_bytes, prints, .. } = compiled;
    let site = |Site { location, pieces }: &Site| {
        let own = Location { file: region.source.file.clone(), line: region.source.line, column: 1 };
        let Location { file, line, column } = location.as_ref().unwrap_or(&own);
        format!("PanicSite {{ file: {file:?}, line: {line}, column: {column}, pieces: &[{pieces}] }},")
    };
    let (name, panics) = (region.name(), compiled.panics.iter().map(site).collect::<String>());
    let (key, ptx) = (region.key, compiled.ptx.replace(passes::NAME, &name));
    format!(
        "Kernel {{ key: {key:?}, name: c\"{name}\", ptx: cr###\"{ptx}\"###, captures: {captures}, panics: &[{panics}], \
         group: {group}, light: {light}, recursive: {recursive}, frame_bytes: {frame_bytes}, prints: {prints} }}"
    )
}
