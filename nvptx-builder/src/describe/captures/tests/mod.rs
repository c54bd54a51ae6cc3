//! Descriptions of real debug info, checked by copying values with the runtime's own code.

mod generate;
mod shapes;
mod slice_types;

use super::{DebugInfo, Layout};
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::environment::Environment;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const GENERATED_TYPES: usize = 60;
const COPIED: [&str; 7] = ["chain", "ring", "absent", "flat", "shared", "written", "many"];

/// A folder with `program.rs` and all that it needs.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let this = Self(env::temp_dir().join(format!("offload-captures-{name}-{}", std::process::id())));
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        fs::create_dir_all(this.0.join("copy")).unwrap();
        for file in fs::read_dir(workspace.join("offload-runtime/src/captures")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), this.0.join("copy").join(file.file_name())).unwrap();
        }
        // The inverse of the copy uses its private helpers, so it joins that module.
        let copy = fs::read_to_string(this.0.join("copy/mod.rs")).unwrap();
        this.write("copy/mod.rs", &(copy + "pub mod rebuild;"));
        this.write("copy/rebuild.rs", include_str!("rebuild.rs"));
        this.write("program.rs", include_str!("program.rs"));
        this.write("values.rs", include_str!("values.rs"));
        let module =
            |name| format!("#[path = {:?}] pub mod {name};", workspace.join(format!("kernels/src/contract/{name}.rs")));
        let modules =
            ["binding", "captures", "environment", "geometry", "strided", "teams", "tiling"].map(module).concat();
        this.write("offload_kernels.rs", &format!("pub mod contract {{ {modules} }}"));
        this.rustc(&["--crate-type=lib", "-g", "offload_kernels.rs"]);
        this
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.join(file), text).unwrap();
    }

    fn run(&self, command: &mut Command) {
        let output = command.current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    }

    fn rustc(&self, arguments: &[&str]) {
        self.run(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--edition=2024").args(arguments));
    }

    fn compile(&self, generated: &str, descriptions: &str, options: &[&str]) {
        self.write(
            "generated.rs",
            &format!("{generated}\nstatic DESCRIPTIONS: &[(&str, Captures)] = &[{descriptions}];"),
        );
        let common = ["program.rs", "--extern=offload_kernels=liboffload_kernels.rlib"];
        self.rustc(&[&common, options].concat());
    }

    /// The IR of the entries alone.
    fn ir(&self, generated: &str) -> String {
        self.compile(generated, "", &["--crate-type=lib", "-g", "--emit=llvm-ir"]);
        fs::read_to_string(self.0.join("program.ll")).unwrap()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            fs::remove_dir_all(&self.0).unwrap();
        }
    }
}

fn finish_using_all(layout: &Layout) -> Result<String, Vec<String>> {
    layout.finish(&vec![true; layout.array_parameters().len()])
}

/// `CAPTURES_SEED` chooses other types.
#[test]
fn copies_equal_their_originals() {
    let seed = env::var("CAPTURES_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut generated = generate::declarations(seed, GENERATED_TYPES);
    let mut entries = COPIED.map(|name| format!("copied_{name}")).to_vec();
    let mut trips = String::new();
    for index in 0..GENERATED_TYPES {
        writeln!(generated, "entries! {{ generated_{index}: T{index}, }}").unwrap();
        writeln!(trips, "random_trips::<T{index}>(\"generated_{index}\");").unwrap();
        entries.push(format!("generated_{index}"));
    }
    writeln!(generated, "fn generated_trips() {{ {trips} }}").unwrap();

    let folder = Folder::new("copies");
    let ir = folder.ir(&generated);
    let info = DebugInfo::parse(&ir);
    let mut descriptions = String::new();
    for entry in entries {
        let layout = Layout::new(&info, &entry, 0).unwrap();
        let before_inline_bytes = size_of::<Environment>().next_multiple_of(Captures::ALIGN);
        assert!(
            before_inline_bytes + layout.inline_bytes + 8 * layout.arrays.len() <= Captures::PARAMETER_LIMIT,
            "{entry}"
        );
        writeln!(descriptions, "({entry:?}, {}),", finish_using_all(&layout).unwrap()).unwrap();
    }
    folder.compile(&generated, &descriptions, &[]);
    folder.run(&mut Command::new(folder.0.join("program")));
}

#[test]
fn refusals_name_the_field_and_the_remedy() {
    let ir = Folder::new("refusals").ir("fn generated_trips() {}");
    let info = DebugInfo::parse(&ir);
    let layout = |entry| Layout::new(&info, entry, 0).unwrap();
    let expect = |entry, expected: &[&[&str]]| {
        let messages = finish_using_all(&layout(entry)).unwrap_err();
        assert_eq!(messages.len(), expected.len(), "{messages:#?}");
        for (message, phrases) in messages.iter().zip(expected) {
            assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
        }
    };
    expect(
        "refused_fields",
        &[
            &["`by_name` cannot be copied", "`HashMap`", "`Vec`"],
            &["`hits` cannot be copied", "`atomic(...)`"],
            &["`log` cannot be copied", "`Mutex`"],
            &["`shapes[_].1` cannot be copied", "`dyn`", "uses `shapes`"],
            &["`parent` cannot be copied", "`Weak`"],
            &["`rule` cannot be copied", "`fn` pointer"],
            &["`raw` cannot be copied", "raw pointer"],
            &["`either` cannot be copied", "union"],
            &["`Buffer` `names.0`", "`String`", "hold a pointer"],
        ],
    );
    expect("refused_cell_tail", &[&["`Mutex`"]]);
    expect("refused_owned", &[&["the region writes", "hold a pointer (at `.1`)"]]);
    expect("refused_owned_cell", &[&["the region writes", "`atomic(...)`"]]);
    expect("refused_atomic", &[&["`AtomicPtr<u8>`", "hold a pointer"]]);
    expect("refused_reduction", &[&["reduction", "`(f64, &str)`"]]);
    assert!(finish_using_all(&layout("accepted_atomic")).is_ok());

    let fields = layout("refused_fields");
    let only_prices: Vec<_> = fields.arrays.iter().map(|array| array.field.path == ".prices").collect();
    assert_eq!(fields.finish(&only_prices).unwrap().matches("used: true").count(), 1);
    assert!(Layout::new(&info, "missing", 0).is_err_and(|message| message.contains("`missing`")));
}
