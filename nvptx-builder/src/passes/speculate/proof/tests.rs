//! The host's value of each instruction, against what LLVM folds it to.

use super::Proof;
use crate::llvm::{Context, Module, Value};
use crate::nvptx::target;
use crate::testing::has_llvm;
use offload_kernels::contract::geometry::Extent;
use offload_kernels::contract::proof::Step;

/// A function of the inline bytes whose `body` ends with `%result`.
fn function<'c>(context: &'c Context, body: &str) -> Module<'c> {
    context.parse(format!("define i64 @f(ptr %bytes, ptr %other) {{\n{body}\nret i64 %result\n}}")).unwrap()
}

fn result<'c>(module: &Module<'c>) -> Value<'c> {
    module.function("f").unwrap().blocks()[0].terminator().operand(0)
}

/// The steps that compute the result, where the first 16 inline bytes are numbers.
fn translate(module: &Module) -> Option<Vec<Step>> {
    let numbers = [0..8, 8..16];
    let mut proof = Proof::new(module.function("f").unwrap().parameters()[0], &numbers);
    proof.require(result(module), None).map(|()| proof.finish())
}

fn evaluate(steps: &[Step], words: [u64; 2]) -> u64 {
    let captured = |offset: usize, bytes: usize| words[offset / 8] & u64::MAX >> (64 - 8 * bytes);
    let mut values = Vec::new();
    steps.iter().for_each(|step| values.push(step.value(&values, Extent([1; 4]), captured)));
    *values.last().unwrap()
}

/// Each makes `%r` of the type `T` from `%x` and `%y`.
fn operations() -> Vec<String> {
    let binary = "add sub mul udiv urem and or xor shl lshr".split(' ').map(|name| format!("%r = {name} T %x, %y"));
    let calls = "umin umax smin smax usub.sat".split(' ').map(|name| format!("%r = call T @llvm.{name}.T(T %x, T %y)"));
    let comparisons = "eq ne ult ule ugt uge slt sle sgt sge".split(' ');
    let comparisons = comparisons.map(|name| format!("%c = icmp {name} T %x, %y\n%r = sext i1 %c to T"));
    let others = [
        "%c = trunc T %x to i5\n%r = sext i5 %c to T",
        "%c = trunc T %x to i1\n%d = freeze T %y\n%r = select i1 %c, T %d, T 3",
    ];
    binary.chain(calls).chain(comparisons).chain(others.map(String::from)).collect()
}

#[test]
fn the_host_computes_what_llvm_does() {
    if !has_llvm() {
        return;
    }
    let context = target::context();
    for (operation, bits) in operations().iter().flat_map(|it| [8, 32, 64].map(|bits| (it, bits))) {
        let with = |start: &str, [x, y]: [&str; 2]| {
            let end = if bits == 64 { "%result = add T %r, 0" } else { "%result = zext T %r to i64" };
            let body = format!("{start}\n{}\n{end}", operation.replace("%x", x).replace("%y", y));
            function(&context, &body.replace('T', &format!("i{bits}")))
        };
        let loads = "%x = load T, ptr %bytes\n%next = getelementptr i8, ptr %bytes, i64 8\n%y = load T, ptr %next";
        let values = [0, 1, 5, (1 << (bits - 1)) - 1, 1 << (bits - 1), u64::MAX >> (64 - bits)];
        for words in values.into_iter().flat_map(|x| values.map(|y| [x, y])) {
            let [x, y] = words.map(|word| word.to_string());
            let folded = with("", [&x, &y]);
            folded.run("function(instsimplify)").unwrap();
            // Anything else is poison, which a kernel never uses.
            let Some(expected) = result(&folded).as_integer() else { continue };
            // A constant on either side brings in the identities. A test that is always 0 is refused.
            for operands in [["%x", "%y"], [&x, "%y"], ["%x", &y]] {
                let found = translate(&with(loads, operands)).map_or(0, |steps| evaluate(&steps, words));
                assert_eq!(found, expected, "{operation} of {operands:?} in {bits} bits, with {words:?}");
            }
        }
    }
}

#[test]
fn it_refuses_what_the_host_cannot_know() {
    if !has_llvm() {
        return;
    }
    let context = target::context();
    let at = |offset: i64| format!("%p = getelementptr i8, ptr %bytes, i64 {offset}\n%result = load i64, ptr %p");
    assert_eq!(translate(&function(&context, &at(4))), Some(vec![Step::Captured(4, 8)]));
    let others = [
        "%result = load i64, ptr %other",
        "%result = load volatile i64, ptr %bytes",
        "%p = load ptr, ptr %bytes\n%result = ptrtoint ptr %p to i64",
        "%x = load i128, ptr %bytes\n%result = trunc i128 %x to i64",
        "%x = load i64, ptr %bytes\n%result = sdiv i64 %x, 3",
        "%x = load i64, ptr %bytes\n%result = add i64 %x, undef",
    ];
    for body in [9, -1, 1 << 16].map(at).into_iter().chain(others.map(String::from)) {
        assert_eq!(translate(&function(&context, &body)), None, "{body}");
    }
}
