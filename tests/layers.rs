//! Each crate's `lib.rs` has a table of its modules, and a module imports only those below it there.

use std::fs;
use std::path::Path;

/// The modules in each row of the table.
fn rows(lib: &str) -> Vec<Vec<&str>> {
    let first_cells = lib.lines().filter_map(|line| line.strip_prefix("//! |")?.split('|').next());
    let names = first_cells.map(|cell| cell.split('`').skip(1).step_by(2).map(|name| name.trim_start_matches("mod@")));
    names.map(Vec::from_iter).filter(|row| !row.is_empty()).collect()
}

/// The first segments of the paths in `code` that start with `prefix`, also where a brace groups several.
fn first_segments<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let word = |text: &'a str| text.trim_start().split(|c| !is_word(c)).next().unwrap_or_default();
    let mut found = Vec::new();
    for (at, _) in
        code.match_indices(prefix).filter(|&(at, _)| !code[..at].ends_with(|c| is_word(c) || "$#:".contains(c)))
    {
        let (rest, mut depth) = (&code[at + prefix.len()..], 0);
        found.push(word(rest));
        for (at, c) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => found.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|name| !name.is_empty());
    found
}

/// What a file or folder, `depth` modules below the root, names at the root. Tests and comments may name anything.
fn imports(path: &Path, depth: usize) -> Vec<String> {
    // The samples of the builder's probe are crates of their own.
    if path.file_stem().is_some_and(|name| name == "tests") || path.ends_with("probe/samples") {
        return Vec::new();
    }
    if path.is_dir() {
        let inside = |entry: &Path| imports(entry, depth + usize::from(!entry.ends_with("mod.rs")));
        return fs::read_dir(path).unwrap().flat_map(|entry| inside(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Vec::from_iter(code.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    let prefixes = ["crate::".into(), "super::".repeat(depth)];
    prefixes.iter().filter(|_| is_rust).flat_map(|prefix| first_segments(&code, prefix)).map(String::from).collect()
}

#[test]
fn a_module_imports_only_those_below_it() {
    let mut wrong = Vec::new();
    for folder in ["offload-macros", "kernels", "nvptx-builder", "offload-runtime"] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("src");
        let lib = fs::read_to_string(source.join("lib.rs")).unwrap();
        let (rows, mut checked) = (rows(&lib), 0);
        let row_of = |name: &str| rows.iter().position(|row| row.contains(&name));
        for path in
            fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("lib.rs"))
        {
            let module = path.file_stem().unwrap().to_str().unwrap();
            let row = row_of(module).unwrap_or_else(|| panic!("the table of {folder} lacks `{module}`"));
            for import in imports(&path, 1).into_iter().filter(|import| import != module) {
                checked += 1;
                if row_of(&import).is_none_or(|other| other <= row) {
                    wrong.push(format!("{folder}: `{module}` imports `{import}`"));
                }
            }
        }
        assert!(checked > rows.len(), "hardly any import was found in {folder}");
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn paths_are_found_in_groups_and_not_in_other_crates() {
    let code = "use crate::{a::{x, y}, b};\nuse crate::c::d; $crate::e; other_crate::f; pub(crate) fn g() {}";
    assert_eq!(first_segments(code, "crate::"), ["a", "b", "c"]);
}
