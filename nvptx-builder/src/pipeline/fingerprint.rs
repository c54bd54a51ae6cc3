//! A hash of all the IR that a region reaches.
//!
//! LLVM's linker gathers that IR in a module of its own, and the hash is of the bitcode that LLVM writes for it. So
//! everything counts but what is taken out here, which is what moves with an edit elsewhere: the names that rustc and
//! the linker make up, and positions in the source.

use crate::known::linkage;
use crate::known::locations::{self, Location};
use crate::link;
use crate::llvm::{Context, Module};
use crate::nvptx::target;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A location is named this and its number.
const LOCATION: &str = "offload_location_";

#[derive(Debug, PartialEq)]
pub struct Fingerprint {
    pub hash: u64,
    /// Which of [`Code::locations`] the region reaches, in an order that the hash determines.
    pub locations: Vec<usize>,
}

/// The code of several regions.
pub struct Code {
    /// The fingerprints depend on nothing else.
    pub bitcode: Vec<u8>,
    /// What the bitcode has zeros for.
    pub locations: Vec<Location>,
}

impl Code {
    /// `program` has no debug info, and its locations are concealed.
    pub fn new(program: &Module, entries: &[&str]) -> Self {
        let module = program.clone();
        // Inline assembly has its position in the source, which only LLVM's own messages use.
        module.remove_instruction_metadata("srcloc");
        linkage::offer(&module);
        linkage::settle_names(&module, entries);
        let mut locations = Vec::new();
        for (variable, location) in locations::concealed(&module) {
            variable.set_initializer(Some(variable.value_type().zero()));
            variable.set_name(&format!("{LOCATION}{}", locations.len()));
            locations.push(location);
        }
        Self { bitcode: module.to_bitcode(), locations }
    }

    /// In the order of the entries.
    pub fn fingerprints(&self, entries: &[&str]) -> Result<Vec<Fingerprint>, String> {
        let mut fingerprints = Vec::new();
        // Each extraction reads all symbols of its source, so two steps are quicker than one.
        for group in entries.chunks(entries.len().isqrt() + 1) {
            let context = target::context();
            let module = extract(&context, &self.bitcode, group)?;
            linkage::offer(&module);
            let bitcode = module.to_bitcode();
            for entry in group {
                fingerprints.push(fingerprint(&bitcode, entry)?);
            }
        }
        Ok(fingerprints)
    }
}

fn fingerprint(bitcode: &[u8], entry: &str) -> Result<Fingerprint, String> {
    let context = target::context();
    let module = extract(&context, bitcode, &[entry])?;
    let locations = module.variables().into_iter().filter(|variable| variable.is_opaque());
    let locations = locations.filter_map(|variable| variable.name().strip_prefix(LOCATION)?.parse().ok()).collect();
    linkage::settle_names(&module, &[entry]);
    // The linker numbers the types whose names it meets twice. LLVM takes their names out only with those of symbols.
    let names: Vec<_> = module.symbols().into_iter().map(|symbol| symbol.name()).collect();
    module.run_without_target("strip-nondebug")?;
    Ok(Fingerprint { hash: hash((names, module.to_bitcode())), locations })
}

/// What `entries` reach in `bitcode`.
fn extract<'c>(context: &'c Context, bitcode: &[u8], entries: &[&str]) -> Result<Module<'c>, String> {
    let module = link::asking_for(context, entries)?;
    module.link(context.parse_lazily(bitcode)?)?;
    match entries.iter().find(|entry| module.function(entry).is_none_or(|entry| entry.is_declaration())) {
        Some(entry) => Err(format!("`{entry}` is missing from the linked code")),
        None => Ok(module),
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
