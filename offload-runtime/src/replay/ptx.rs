//! Loads a kernel, once its text has shown that it takes the recorded parameters. The driver would read any.

use crate::device::Device;
use crate::driver::Function;
use crate::recording::Step;
use std::ffi::CString;

pub(super) fn load(device: &Device, ptx: &str, steps: &[Step]) -> Result<Function, String> {
    let (name, sizes) =
        entry(ptx).ok_or("the PTX must have just one `.entry`, whose parameters are bytes or numbers")?;
    for step in steps {
        let recorded: Vec<_> = step.parameters.iter().map(|parameter| parameter.bytes.len()).collect();
        if recorded != sizes {
            return Err(format!(
                "the parameters of `{name}` have the sizes {sizes:?}, but the launch's have {recorded:?}"
            ));
        }
    }
    let terminated = |text: &str| CString::new(text).map_err(|_| "the PTX is not text");
    let (text, symbol) = (terminated(ptx)?, terminated(&name)?);
    device.context.load(&text, &symbol).map_err(|error| format!("the GPU cannot load `{name}`: {error}"))
}

/// The name of the only kernel, and the size of each of its parameters.
pub(super) fn entry(ptx: &str) -> Option<(String, Vec<usize>)> {
    let code = ptx.lines().map(|line| line.split("//").next().unwrap_or_default()).collect::<Vec<_>>().join("\n");
    let [_, entry] = code.split(".entry").collect::<Vec<_>>()[..] else { return None };
    let (name, parameters) = entry.split_once(')')?.0.split_once('(')?;
    let size = |parameter: &str| {
        let bits = |word: &str| word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok();
        let count = match parameter.split_once('[') {
            Some((_, count)) => count.split_once(']')?.0.trim().parse().ok()?,
            None => 1,
        };
        (parameter.split_whitespace().find_map(bits)? / 8).checked_mul(count)
    };
    Some((name.trim().into(), parameters.split(',').map(size).collect::<Option<_>>()?))
}
