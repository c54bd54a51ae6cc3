//! Debug info in other shapes than this compiler's: those of later releases, and ones that nobody knows.

use super::slice_types::with_slice_types;
use super::{DebugInfo, Folder, Layout, finish_using_all, generate};
use std::fmt::Write;

fn description(ir: &str, entry: &str) -> Result<String, Vec<String>> {
    finish_using_all(&Layout::new(&DebugInfo::parse(ir), entry, 0).unwrap())
}

const TAILS: &str = "
    fn generated_trips() {}
    pub struct Nothing(());
    entries! {
        empty: Box<Tail<u8, [Nothing]>>,
        counted_slice: Arc<[u32]>,
        counted_text: Arc<str>,
        counted_rows: Arc<[[Vec<u8>; 3]]>,
        nested: Box<Tail<u8, Tail<String, [u16]>>>,
        path: &'static std::path::Path,
    }
";
const TAIL_ENTRIES: [&str; 5] = ["counted_slice", "counted_text", "counted_rows", "nested", "path"];

#[test]
fn a_slice_may_be_an_array_of_no_count() {
    let mut source = generate::declarations(2, 20) + TAILS;
    let generated: Vec<_> = (0..20).map(|index| format!("generated_{index}")).collect();
    generated
        .iter()
        .enumerate()
        .for_each(|(index, name)| writeln!(source, "entries! {{ {name}: T{index}, }}").unwrap());
    let old = Folder::new("slices").ir(&source);
    let new = with_slice_types(&old);
    let (old, new) = (DebugInfo::parse(&old), DebugInfo::parse(&new));
    let description = |info, entry| finish_using_all(&Layout::new(info, entry, 0).unwrap());
    for entry in TAIL_ENTRIES {
        assert!(description(&new, entry).unwrap().contains("element: Some("), "{entry}");
    }
    for entry in
        TAIL_ENTRIES.into_iter().chain(["empty", "refused_cell_tail"]).chain(generated.iter().map(String::as_str))
    {
        assert_eq!(description(&new, entry), description(&old, entry), "{entry}");
    }
}

#[test]
fn an_unknown_shape_is_refused() {
    let source = "
        pub struct Holder { first: u64, held: &'static u32 }
        #[repr(u8)] pub enum Choice { Plain(u64) = 3, Pointer(&'static u32) = 77 }
        entries! { holder: Holder, choice: Choice, }
    ";
    let ir = Folder::new("shapes").ir(&format!("{TAILS}{source}"));
    let assert_refused = |changed: &str, entry| {
        assert!(description(&ir, entry).is_ok());
        let messages = description(changed, entry).expect_err(entry);
        assert!(messages[0].contains("is not understood"), "{messages:?}");
    };
    let edit = |marker: &str, change: &dyn Fn(&str) -> String| {
        let lines = ir.lines().map(|line| if line.contains(marker) { change(line) } else { line.to_owned() });
        lines.collect::<Vec<_>>().join("\n")
    };

    let unknown = with_slice_types(&ir).replace("DW_TAG_array_type", "DW_TAG_dynamic_type");
    TAIL_ENTRIES.into_iter().for_each(|entry| assert_refused(&unknown, entry));

    for (old, new) in [("size: 64", "size: !7"), ("size: 64, ", ""), ("DW_TAG_member", "DW_TAG_inheritance")] {
        assert_refused(&edit("name: \"held\"", &|line| line.replace(old, new)), "holder");
    }
    assert_refused(&edit("name: \"Holder\"", &|line| line.replace("elements: ", "members: ")), "holder");
    assert_refused(&edit("extraData: i8 77", &|line| line.replace("i8 77", "!7")), "choice");
}

/// rustc takes the innermost `Pair` for a type that grows without end, and describes none of its fields.
#[test]
fn a_struct_whose_fields_rustc_leaves_out_is_not_taken_for_plain_bytes() {
    let source = "
        fn generated_trips() {}
        pub struct Pair<A, B>(A, B);
        entries! { pairs: Pair<Pair<Pair<u8, Vec<f32>>, f32>, f32>, }
    ";
    match description(&Folder::new("pairs").ir(source), "pairs") {
        Ok(captures) => assert!(captures.contains("Kind::Pointer"), "{captures}"),
        Err(messages) => assert!(messages[0].contains("is not understood"), "{messages:?}"),
    }
}
