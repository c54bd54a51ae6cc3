//! Rewrites printed debug info as rust-lang/rust pull request 153238 does. `tests/builds` uses this too.

use std::collections::HashSet;
use std::fmt::Write;

/// Makes the slice at the end of each unsized struct an array of no count. Of the types with no size, only one named
/// `Nothing` is taken for a slice's elements. Debug info that has slice types already stays as it is.
pub fn with_slice_types(ir: &str) -> String {
    let is_element = |node: &str| node.contains(" size: ") || node.contains("name: \"Nothing\"");
    let nodes = ir.lines().filter_map(|line| line.split_once(" = !"));
    let elements: HashSet<_> = nodes.filter(|(_, node)| is_element(node)).map(|(id, _)| id).collect();
    let range = ir.lines().count();
    let mut changed = format!("!{range} = !{{!{0}}}\n!{0} = !DISubrange(count: -1, lowerBound: 0)\n", range + 1);
    for (line, id) in ir.lines().zip(range + 2..) {
        let is_empty_member = line.contains("DW_TAG_member") && !line.contains(" size: ");
        let base = line.split_once(" baseType: ").and_then(|(_, rest)| rest.split([',', ')']).next());
        match base.filter(|base| is_empty_member && elements.contains(base)) {
            Some(element) => {
                let member = line.replace(&format!("baseType: {element}"), &format!("baseType: !{id}"));
                let array = format!("tag: DW_TAG_array_type, baseType: {element}, align: 8, elements: !{range}");
                writeln!(changed, "{member}\n!{id} = !DICompositeType({array})").unwrap();
            }
            None => writeln!(changed, "{line}").unwrap(),
        }
    }
    changed
}
