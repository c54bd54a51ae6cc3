//! The `&str`s in a value that has come home from a kernel.

use super::field::{is_live, read};
use offload_kernels::contract::captures::{Field, Kind};
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// Points each `&str` in `value` at what `on_host` gives for its device address and its length, which is not 0.
///
/// # Safety
/// `fields` are the `&str`s of the writable value.
pub(crate) unsafe fn replace_texts<E>(
    fields: &[Field],
    value: *mut u8,
    on_host: impl Fn(u64, usize) -> Result<&'static str, E>,
) -> Result<(), E> {
    for field in fields {
        let Kind::Pointer { len_at: Some(len_at), .. } = field.kind else { unreachable!("a `&str` has a length") };
        // SAFETY: a live field holds an address and a length. The new address is not null, so no enum's tag changes.
        unsafe {
            if is_live(field, value) {
                let len: usize = read(value, len_at);
                let text = if len == 0 { "" } else { on_host(read(value, field.at), len)? };
                assert!(text.len() == len, "the text keeps its length");
                value.add(field.at).cast::<*const u8>().write_unaligned(text.as_ptr());
            }
        }
    }
    Ok(())
}

/// Keeps each different text once, for good. A program has only so many literals.
pub(crate) fn intern(text: String) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = texts.get(&*text).copied().unwrap_or_else(|| text.leak());
    texts.insert(kept);
    kept
}
