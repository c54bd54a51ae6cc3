//! Looks in the kernels' PTX for the instructions that the assembler would get wrong.

use offload::__private::embedded_kernels;
use offload::offload;

fn embedded_ptx(function: &str) -> &'static str {
    let mut named = embedded_kernels().filter(|kernel| kernel.name.to_str().unwrap().starts_with(function));
    named.next().expect("the region has a kernel").code.ptx.to_str().unwrap()
}

/// The opcode and the operands of each instruction in the kernel of `function`.
fn instructions(function: &str) -> Vec<Vec<&'static str>> {
    let body = embedded_ptx(function).split_once(".entry").unwrap().1.split("\n}").next().unwrap();
    let words = |line: &'static str| line.split([' ', '\t', ',', ';', '{', '}']).filter(|word| !word.is_empty());
    body.lines().filter(|line| line.ends_with(';')).map(|line| words(line).collect()).collect()
}

fn count(function: &str, opcode: &str) -> usize {
    instructions(function).iter().filter(|words| words[0].starts_with(opcode)).count()
}

/// The opcodes that read a result of `opcode`, which must be there.
#[track_caller]
fn readers(function: &str, opcode: &str) -> Vec<&'static str> {
    let all = instructions(function);
    let results: Vec<_> = all.iter().filter(|words| words[0].starts_with(opcode)).map(|words| words[1]).collect();
    assert!(!results.is_empty(), "`{function}` has no `{opcode}`");
    let reads = |words: &&Vec<&str>| words.iter().skip(2).any(|word| results.contains(word));
    all.iter().filter(reads).map(|words| words[0]).collect()
}

#[track_caller]
fn assert_only_summed(function: &str, opcode: &str) {
    let readers = readers(function, opcode);
    assert!(readers.iter().all(|it| it.starts_with("add.") || it.starts_with("sub.")), "{opcode}: {readers:?}");
}

#[track_caller]
fn assert_no_negation(function: &str) {
    let negates = |words: &Vec<&str>| words[0].starts_with("neg.s") || words[0].starts_with("sub.") && words[2] == "0";
    let found: Vec<_> = instructions(function).into_iter().filter(negates).collect();
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn the_assembler_is_told_not_to_unroll() {
    assert!(count("loops_whose_counter_passes", ".pragma") >= 6);
}

#[test]
fn the_assembler_gets_no_negation() {
    assert_no_negation("negations_of_the_least_value");
    assert_no_negation("signs_of_narrow_negations");
    assert_no_negation("low_halves_that_are_negations");
}

#[test]
fn nothing_but_a_sum_reads_a_magnitude() {
    assert_only_summed("negations_of_the_least_value", "abs.s16");
    assert_only_summed("magnitudes_of_the_least_value", "abs.s32");
    assert_only_summed("magnitudes_of_the_least_value", "abs.s64");
}

#[test]
fn nothing_but_a_sum_reads_picked_bytes() {
    let all = instructions("bytes_of_a_word_that_a_selection_overwrites");
    let mut picked: Vec<_> = all.iter().filter(|words| words[0] == "prmt.b32").map(|words| words[1]).collect();
    assert!(picked.len() >= 4);
    for words in &all {
        match words.iter().skip(2).any(|word| picked.contains(word)) {
            true if words[0] == "cvt.u16.u32" => picked.push(words[1]),
            reads => assert!(!reads || words[0].starts_with("add."), "{words:?}"),
        }
    }
}

#[test]
fn no_word_is_compared_with_both_signednesses() {
    for function in ["comparisons_with_both_signednesses", "matches_with_a_run_of_cases_from_zero"] {
        let all = instructions(function);
        let orders = |words: &&Vec<&str>| words[0].starts_with("setp.l") || words[0].starts_with("setp.g");
        let compared = |ty| all.iter().filter(orders).filter(move |words| words[0].ends_with(ty)).map(|words| words[2]);
        assert!(compared(".s32").chain(compared(".s64")).count() >= 2, "{function}");
        assert!(compared(".s32").all(|signed| compared(".u32").all(|unsigned| signed != unsigned)), "{function}");
    }
}

#[test]
fn the_assembler_sees_no_magnitude_or_bound_beside_a_nan() {
    let function = "comparisons_of_a_nan_with_a_bound";
    assert_eq!(count(function, "abs.f32"), 0);
    let choices: Vec<_> = instructions(function).into_iter().filter(|words| words[0] == "selp.f32").collect();
    let three = 3f32.to_bits().to_string();
    assert!(!instructions(function).iter().any(|words| words[0] == "selp.b32" && words.contains(&&*three)));
    assert!(choices.len() >= 3 && choices.iter().flatten().all(|word| !word.starts_with("0f")), "{choices:?}");
}

#[test]
fn no_sum_reads_both_halves_of_a_rotation() {
    let all = instructions("sums_of_opposite_shifts");
    let shift = |result: &str| {
        let words = all.iter().find(|words| words.get(1) == Some(&result) && words[0].starts_with("sh"))?;
        Some((&words[0][..3], words[2], words[3].parse::<u32>().ok()?))
    };
    let sums = all.iter().filter(|words| words[0].starts_with("add.") || words[0].starts_with("sub."));
    let opposite: Vec<_> = sums
        .filter_map(|words| shift(words[2]).zip(shift(words[3])))
        .filter(|(a, b)| a.0 != b.0 && a.2 + b.2 == 64)
        .collect();
    assert!(opposite.len() >= 8 && opposite.iter().all(|(a, b)| a.1 != b.1), "{opposite:?}");
}

#[test]
fn no_conversion_reads_a_signed_field() {
    let all = instructions("unsigned_conversions_of_a_signed_field");
    let converted: Vec<_> = all.iter().filter(|words| words[0].starts_with("cvt.rn.f")).map(|words| words[2]).collect();
    let makers: Vec<_> = all.iter().filter(|words| words.len() > 2 && converted.contains(&words[1])).collect();
    assert!(makers.len() >= 2 && makers.iter().all(|words| words[0] == "add.s32"), "{makers:?}");
}

#[test]
fn no_conversion_reads_the_bits_of_a_converted_truth() {
    let all = instructions("bits_of_a_converted_truth");
    let mut bits: Vec<_> = all.iter().filter(|words| words[0].starts_with("cvt.rn.f32")).map(|it| it[1]).collect();
    let mut summed = 0;
    for words in all.iter().filter(|words| words.len() > 2) {
        if bits.contains(&words[2]) || words.get(3).is_some_and(|it| bits.contains(it)) {
            assert!(["mov.b32", "add.s32"].contains(&words[0]), "{words:?}");
            bits.extend((words[0] == "mov.b32").then_some(words[1]));
            summed += usize::from(words[0] == "add.s32");
        }
    }
    assert!(summed >= 2);
}

#[test]
fn no_index_is_widened_from_a_sum_with_a_constant() {
    for all in ["an_index_with_high_bits_set_that_wraps", "indices_of_16_bits_that_wrap"].map(instructions) {
        let widened: Vec<_> = all.iter().filter(|words| words[0] == "cvt.u64.u16").map(|words| words[2]).collect();
        let sums: Vec<_> = all.iter().filter(|words| words[0] == "add.s16" && widened.contains(&words[1])).collect();
        assert!(!sums.is_empty() && sums.iter().all(|words| words[3].starts_with('%')), "{sums:?}");
    }
}

#[test]
fn no_product_is_unpacked() {
    for opcode in ["mul.lo.s64", "mul.lo.s32"] {
        let readers = readers("high_halves_of_products_in_a_loop", opcode);
        assert!(readers.iter().any(|reader| reader.starts_with("shr.")), "{readers:?}");
        assert!(!readers.contains(&".reg"), "{readers:?}");
    }
}

#[test]
fn no_extended_load_is_unpacked() {
    let all = instructions("high_halves_of_extended_loads");
    assert!(all.iter().filter(|words| words[0].starts_with("shr.") && words[3] == "16").count() >= 4);
    assert!(!embedded_ptx("high_halves_of_extended_loads").contains("mov.b32 {tmp, "));
}

#[test]
fn no_difference_reads_the_high_word_of_a_product() {
    let all = instructions("high_halves_of_products_less_a_number");
    let mut high: Vec<_> = all.iter().filter(|words| words[0] == "mul.hi.u32").map(|words| words[1]).collect();
    assert!(high.len() >= 8);
    for words in all.iter().filter(|words| words.len() > 2) {
        if high.contains(&words[2]) {
            assert!(!words[0].starts_with("sub."), "{words:?}");
            high.extend(["cvt.u64.u32", "mov.b64", "or.b64"].contains(&words[0]).then_some(words[1]));
        }
    }
}

#[test]
fn no_comparison_reads_the_bits_of_a_copied_sign() {
    let all = instructions("branches_on_the_bits_of_a_copied_sign");
    let mut bits: Vec<_> = all.iter().filter(|words| words[0] == "copysign.f32").map(|words| words[1]).collect();
    assert!(bits.len() >= 2);
    for words in all.iter().filter(|words| words.len() > 2) {
        if bits.contains(&words[2]) {
            assert!(!words[0].starts_with("setp."), "{words:?}");
            bits.extend((words[0] == "mov.b32").then_some(words[1]));
        }
    }
}

#[test]
fn no_store_reads_a_result_of_float_arithmetic() {
    for opcode in ["div.rn.f32", "div.rn.f64"] {
        let readers = readers("narrow_stores_of_floats", opcode);
        assert!(readers.iter().all(|reader| reader.starts_with("mov.b")), "{readers:?}");
    }
}

#[test]
fn no_extremum_reads_one_of_its_own_kind() {
    for opcode in ["max.s32", "min.s32", "max.u32", "min.u32", "max.s16", "min.s16", "max.u16", "min.u16"] {
        let readers = readers("extrema_of_three_with_a_negation", opcode);
        assert!(!readers.contains(&opcode), "{opcode}");
    }
}

#[test]
fn no_comparison_reads_a_narrow_extremum() {
    for opcode in ["min.s16", "min.u16", "max.s16", "max.u16"] {
        assert_only_summed("comparisons_of_narrow_extrema", opcode);
    }
}

#[test]
fn no_comparison_reads_a_shift_of_a_negative_number() {
    assert_only_summed("signed_shifts_of_a_negative_number", "shr.s32");
}

#[test]
fn no_complement_reads_a_compared_number() {
    let all = instructions("complements_of_a_compared_number");
    let operands = |opcode| all.iter().filter(move |words| words[0].starts_with(opcode)).map(|words| words[2]);
    assert!(operands("not.b32").count() >= 4);
    assert!(operands("not.b32").all(|operand| operands("setp.").all(|compared| compared != operand)));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn vectors_are_no_exception() {
    assert_no_negation("extrema_and_negations_in_vectors");
    assert_only_summed("extrema_and_negations_in_vectors", "max.s16");
}

#[test]
#[offload]
fn plain_arithmetic_pays_nothing() {
    let (x, mut y) = ([-4.0f32, 9.0], [0.0; 2]);
    #[target]
    for (y, x) in y.iter_mut().zip(&x) {
        *y = x.abs().sqrt();
    }
    assert_eq!(y, [2.0, 3.0]);
    assert!(count("plain_arithmetic_pays_nothing", "abs.f32") > 0);
    assert_eq!(count("plain_arithmetic_pays_nothing", "ld.const"), 0);
}
