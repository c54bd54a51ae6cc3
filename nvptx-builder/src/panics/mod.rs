//! Turns each panic into a fault record and the end of its thread. A `trap` would leave the GPU unusable.

use crate::llvm::{Builder, Function, Instruction, Module, Value};
use crate::locations::Location;
use crate::{frame, regions};
use offload_kernels::environment::{Environment, FaultRecord, Report, Scratch};
use std::mem::offset_of;

/// What becomes a `PanicSite`.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// `None` if only the region's is known.
    pub location: Option<Location>,
    /// The source of its `Piece`s, with commas between them.
    pub pieces: String,
}

/// Whether a call of this function is a panic. Such a function's body is not linked.
pub fn is_panic(function: Function, path: &str) -> bool {
    // The inline ones lead to another, or are not panics at all, like `unreachable_unchecked`.
    let outlined = function.is_declaration() || function.has_attribute("cold");
    let ends_process = path == "std::process::exit";
    function.has_attribute("noreturn") && outlined && regions::is_standard(path) && !ends_process
}

/// Comes before any optimisation.
pub fn prepare(module: &Module) {
    for panic in panic_functions(module) {
        // A call that stood for several would have no constant location.
        ["cold", "nounwind", "nomerge"].into_iter().for_each(|name| panic.add_attribute(name));
    }
}

/// Comes after inlining, which makes locations and messages constant.
pub fn lower(module: &Module) -> Result<Vec<Site>, String> {
    let (context, mut sites) = (module.context(), Vec::new());
    let (half, word) = (context.integer(32), context.integer(64));
    let fault = module.declare("offload_fault", context.void().function(&[half, word, word]));
    for panic in panic_functions(module) {
        for call in panic.calls() {
            let location = call.arguments().last().and_then(|last| Location::read(*last));
            let (pieces, values) = message(&panic.path(), call);
            let site = Site { location, pieces };
            let index = sites.iter().position(|known| *known == site).unwrap_or_else(|| {
                sites.push(site);
                sites.len() - 1
            });
            let [first, second] = values.unwrap_or([word.poison(); 2]);
            Builder::before(call).call(fault, &[half.constant(index as u64 + 1), first, second]);
            call.erase();
        }
    }
    module.link(context.parse(fault_function())?)?;
    Ok(sites)
}

fn panic_functions<'c>(module: &Module<'c>) -> Vec<Function<'c>> {
    let panics = |function: &Function| function.name() == "llvm.trap" || is_panic(*function, &function.path());
    module.functions().into_iter().filter(|function| function.is_declaration() && panics(function)).collect()
}

/// The message's pieces, and the values that they show.
fn message<'c>(path: &str, call: Instruction<'c>) -> (String, Option<[Value<'c>; 2]>) {
    let piece = |text: &str| format!("Piece::Text({text:?})");
    let arguments = call.arguments();
    let literal = |len: fn(u64) -> Option<u64>| {
        let bytes = arguments.first()?.as_variable()?.initializer()?.as_bytes()?;
        String::from_utf8(bytes.get(..len(arguments.get(1)?.as_integer()?)? as usize)?.to_vec()).ok()
    };
    let name = path.rsplit("::").next().unwrap_or(path);
    let text = match name {
        "panic_bounds_check" => {
            let (start, middle) = (piece("index out of bounds: the len is "), piece(" but the index is "));
            return (
                format!("{start}, Piece::Usize(8), {middle}, Piece::Usize(0)"),
                Some([arguments[0], arguments[1]]),
            );
        }
        "panic" | "panic_nounwind" | "expect_failed" => literal(Some),
        // `Arguments` with no values holds the text's length, shifted and tagged.
        "panic_fmt" | "panic_nounwind_fmt" => literal(|tagged| (tagged & 1 == 1).then_some(tagged >> 1)),
        "unwrap_failed" if path.contains("option") => Some("called `Option::unwrap()` on a `None` value".into()),
        "panic_const_div_by_zero" => Some("attempt to divide by zero".into()),
        "panic_const_rem_by_zero" => Some("attempt to calculate the remainder with a divisor of zero".into()),
        _ => overflow(name).map(|operation| format!("attempt to {operation} with overflow")),
    };
    (piece(&text.unwrap_or_else(|| format!("panicked in `{path}`"))), None)
}

fn overflow(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("panic_const_")?.strip_suffix("_overflow")? {
        "add" => "add",
        "sub" => "subtract",
        "mul" => "multiply",
        "div" => "divide",
        "rem" => "calculate the remainder",
        "neg" => "negate",
        "shl" => "shift left",
        "shr" => "shift right",
        _ => return None,
    })
}

/// Follows the protocol in `offload_kernels::environment`.
fn fault_function() -> String {
    let scratch = frame::ENVIRONMENT + offset_of!(Environment, scratch);
    let report = frame::ENVIRONMENT + offset_of!(Environment, report);
    let claimed = offset_of!(Scratch, fault_claimed);
    let site = offset_of!(Report, fault) + offset_of!(FaultRecord, site);
    let iteration = offset_of!(Report, fault) + offset_of!(FaultRecord, iteration);
    let values = offset_of!(Report, fault) + offset_of!(FaultRecord, values);
    format!(
        r#"
        declare ptr @offload_frame() nounwind willreturn memory(none)

        define void @offload_fault(i32 %site, i64 %first, i64 %second) alwaysinline cold noreturn nounwind {{
          %frame = call ptr @offload_frame()
          %scratch_at = getelementptr i8, ptr %frame, i64 {scratch}
          %scratch = load ptr, ptr %scratch_at, align 8
          %claimed_at = getelementptr i8, ptr %scratch, i64 {claimed}
          %claimed = atomicrmw xchg ptr %claimed_at, i32 1 monotonic, align 4
          %won = icmp eq i32 %claimed, 0
          br i1 %won, label %fill, label %leave
        fill:
          %report_at = getelementptr i8, ptr %frame, i64 {report}
          %report = load ptr, ptr %report_at, align 8
          %iteration = load [3 x i64], ptr %frame, align 8
          %iteration_at = getelementptr i8, ptr %report, i64 {iteration}
          store [3 x i64] %iteration, ptr %iteration_at, align 8
          %first_at = getelementptr i8, ptr %report, i64 {values}
          store i64 %first, ptr %first_at, align 8
          %second_at = getelementptr i8, ptr %first_at, i64 8
          store i64 %second, ptr %second_at, align 8
          call void asm sideeffect "fence.acq_rel.sys;", "~{{memory}}"()
          %site_at = getelementptr i8, ptr %report, i64 {site}
          store volatile i32 %site, ptr %site_at, align 4
          br label %leave
        leave:
          call void asm sideeffect "exit;", ""()
          unreachable
        }}
        "#
    )
}
