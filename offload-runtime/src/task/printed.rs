//! Prints what a kernel printed.

use crate::device::Device;
use crate::driver::{Error, ErrorKind, Result};
use crate::model::address::DeviceAddress;
use crate::model::request::Site;
use crate::trace::Cause;
use offload_kernels::contract::environment::Output;
use std::cell::RefCell;
use std::mem::offset_of;

/// The counters before the records, which are zero when a launch starts.
pub(crate) const HEADER_BYTES: usize = offset_of!(Output, records);

thread_local! {
    /// What has been printed under [`hold_back`].
    static HELD: RefCell<Option<Vec<Printed>>> = const { RefCell::new(None) };
}

/// What one launch has printed.
pub(crate) struct Printed {
    site: &'static Site,
    records: Vec<u8>,
    dropped: u64,
}

/// Runs `work`, which does not unwind, and keeps what its kernels print from being shown.
pub(crate) fn hold_back<R>(work: impl FnOnce() -> R) -> (R, Vec<Printed>) {
    let _ = HELD.try_with(|held| held.replace(Some(Vec::new())));
    (work(), HELD.try_with(RefCell::take).ok().flatten().unwrap_or_default())
}

/// # Safety
/// `output` is the `Output` of a kernel that has ended.
pub(crate) unsafe fn print(device: &'static Device, output: DeviceAddress, site: &'static Site) -> Result<()> {
    let (mut header, cause) = ([0u64; HEADER_BYTES / size_of::<u64>()], Cause::Region(site, "printed text"));
    // SAFETY: the header is made of counters.
    unsafe { device.download(header.as_mut_ptr().cast(), output, HEADER_BYTES, cause) }?;
    let [used, dropped, _reserved] = header;
    let mut records = vec![0; Output::CAPACITY.min(used as usize)];
    // SAFETY: the records follow the header.
    unsafe { device.download(records.as_mut_ptr(), output + HEADER_BYTES, records.len(), cause) }?;
    let mut printed = Some(Printed { site, records, dropped });
    let _ = HELD.try_with(|held| held.borrow_mut().iter_mut().for_each(|held| held.extend(printed.take())));
    printed.map_or(Ok(()), Printed::show)
}

impl Printed {
    pub fn show(self) -> Result<()> {
        let Self { site, records, dropped } = self;
        // These macros are what a test harness captures, and they panic on a closed pipe.
        std::panic::catch_unwind(|| {
            for (to_stderr, text) in split(&records) {
                let text = String::from_utf8_lossy(text);
                if to_stderr { eprint!("{text}") } else { print!("{text}") }
            }
            if dropped > 0 {
                eprintln!(
                    "offload: the region at {site} printed more than 1 MiB, so {dropped} of its prints were dropped"
                );
            }
        })
        .map_err(|_| Error::new(ErrorKind::Other, "failed printing the region's output"))
    }
}

/// Each record's text, and whether it goes to standard error.
fn split(mut records: &[u8]) -> impl Iterator<Item = (bool, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = records.split_first_chunk()?;
        let head = u32::from_le_bytes(*head);
        let (text, rest) = rest.split_at_checked((head & !Output::STDERR) as usize)?;
        records = rest;
        Some((head & Output::STDERR != 0, text))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn records_are_split_and_a_cut_one_is_left_out() {
        let records = b"\x02\0\0\0a\n\0\0\0\0\x01\0\0\x80b\x09\0\0\0cut";
        let expected: [(bool, &[u8]); 3] = [(false, b"a\n"), (false, b""), (true, b"b")];
        assert!(super::split(records).eq(expected));
    }
}
