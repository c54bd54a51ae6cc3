//! Moves and fills memory in wide words. Left to itself, NVPTX does that byte by byte, unless the length is a small
//! constant.

use crate::llvm::{Builder, Function, Module, Opcode, Value};

/// From so many bytes on, NVPTX makes a loop.
const LOOP_BYTES: u64 = 128;
/// The widths to try, each with its type.
const WORDS: [(u64, &str); 4] = [(16, "<4 x i32>"), (8, "<2 x i32>"), (4, "<1 x i32>"), (1, "i8")];

/// This follows the optimiser, which would turn the loops back into calls.
pub fn run(module: &Module) -> Result<(), String> {
    let mut changed = Vec::new();
    for (intrinsic, name) in [("llvm.memset.p0.i64", "offload_fill"), ("llvm.memcpy.p0.p0.i64", "offload_copy")] {
        for call in module.function(intrinsic).map_or(Vec::new(), Function::calls) {
            let [to, from, len, is_volatile] = call.arguments()[..] else { continue };
            let is_fault = call.block().successors().iter().any(|it| it.terminator().opcode() == Opcode::Unreachable);
            if is_volatile.is_zero() && len.as_integer().map_or(!is_fault, |len| len >= LOOP_BYTES) {
                [to, from].into_iter().for_each(align_local);
                let signature = module.context().void().function(&[to.ty(), from.ty(), len.ty()]);
                Builder::before(call).call(module.declare(name, signature), &[to, from, len]);
                changed.push(call.function().name());
                call.erase();
            }
        }
    }
    if changed.is_empty() {
        return Ok(());
    }
    module.link(module.context().parse(function("fill", "i8") + &function("copy", "ptr"))?)?;
    // Where an alignment is known, that leaves one loop.
    module.run("always-inline,globaldce")?;
    changed.sort();
    changed.dedup();
    let mut functions = changed.iter().filter_map(|name| module.function(name));
    functions.try_for_each(|it| module.run_on(it, "instsimplify,simplifycfg"))
}

fn align_local(address: Value) {
    if let Some(local) = address.base().as_instruction().filter(|it| it.opcode() == Opcode::Alloca) {
        local.set_alignment(local.alignment().max(WORDS[0].0 as u32));
    }
}

/// A loop for each width takes as much as the addresses' alignment allows, and leaves the rest to the next.
fn function(name: &str, source: &str) -> String {
    let mut text = format!(
        "define linkonce_odr void @offload_{name}(ptr %to, {source} %from, i64 %len) alwaysinline {{\nstart:\n"
    );
    text += match source {
        "ptr" => "%from_bits = ptrtoint ptr %from to i64\n",
        _ => "%from_bits = add i64 0, 0\n%byte = zext i8 %from to i32\n%word = mul i32 %byte, u0x01010101\n",
    };
    text += "%to_bits = ptrtoint ptr %to to i64\n%bits = or i64 %to_bits, %from_bits\n";
    let mut done = "0".to_owned();
    for (width, ty) in WORDS {
        let value = match (source, width) {
            ("ptr", _) => format!(
                "%source{width} = getelementptr i8, ptr %from, i64 %at{width}
                 %value{width} = load {ty}, ptr %source{width}, align {width}"
            ),
            (_, 1) => "%value1 = bitcast i8 %from to i8".into(),
            _ => format!(
                "%one{width} = insertelement {ty} poison, i32 %word, i32 0
                 %value{width} = shufflevector {ty} %one{width}, {ty} poison, {ty} zeroinitializer"
            ),
        };
        text += &format!(
            "br label %test{width}
             test{width}:
               %off{width} = and i64 %bits, {mask}
               %fits{width} = icmp eq i64 %off{width}, 0
               %whole{width} = and i64 %len, -{width}
               %end{width} = select i1 %fits{width}, i64 %whole{width}, i64 0
               %any{width} = icmp ult i64 {done}, %end{width}
               br i1 %any{width}, label %step{width}, label %after{width}
             step{width}:
               %at{width} = phi i64 [{done}, %test{width}], [%next{width}, %step{width}]
               {value}
               %target{width} = getelementptr i8, ptr %to, i64 %at{width}
               store {ty} %value{width}, ptr %target{width}, align {width}
               %next{width} = add i64 %at{width}, {width}
               %more{width} = icmp ult i64 %next{width}, %end{width}
               br i1 %more{width}, label %step{width}, label %after{width}
             after{width}:
            ",
            mask = width - 1
        );
        done = format!("%end{width}");
    }
    text + "ret void\n}\n"
}
