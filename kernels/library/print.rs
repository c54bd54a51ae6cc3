//! Formats one call of `print!` into a record of the launch's `Output`, which says what the arguments mean.

use core::fmt::{self, Write};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A text up to this long is formatted once, on the stack. A longer one is measured there, and formatted again.
const SHORT: usize = 256;
const HEADER: usize = size_of::<u32>();

/// Keeps what fits, and counts everything.
struct Sink<'a> {
    room: &'a mut [MaybeUninit<u8>],
    len: usize,
}

impl Sink<'_> {
    fn push(&mut self, bytes: impl ExactSizeIterator<Item = MaybeUninit<u8>>) {
        let (start, count) = (self.len, bytes.len());
        self.room.iter_mut().skip(start).zip(bytes).for_each(|(place, byte)| *place = byte);
        self.len += count;
    }

    /// An error comes from a user's formatter, and ends the text there.
    fn format(&mut self, arguments: fmt::Arguments<'_>) {
        let _ = fmt::write(self, arguments);
    }
}

impl Write for Sink<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.bytes().map(MaybeUninit::new));
        Ok(())
    }
}

/// Adds a record with `flag` in its length, or counts it as dropped.
///
/// # Safety
/// The counters and the `capacity` bytes at `records` are those of one `Output`.
#[unsafe(no_mangle)]
pub unsafe fn offload_print(
    arguments: fmt::Arguments<'_>,
    reserved: &AtomicU64,
    used: &AtomicU64,
    dropped: &AtomicU64,
    records: *mut MaybeUninit<u8>,
    capacity: usize,
    flag: u32,
) {
    let mut short = [MaybeUninit::uninit(); SHORT];
    let mut measure = Sink { room: &mut short, len: 0 };
    measure.format(arguments);
    let len = measure.len;
    let size = HEADER + len;
    // `reserved` only grows, so the records that fit lie side by side from the start.
    let start = if size <= capacity { reserved.fetch_add(size as u64, Relaxed) as usize } else { capacity };
    if start + size > capacity {
        dropped.fetch_add(1, Relaxed);
        return;
    }
    used.fetch_add(size as u64, Relaxed);
    // SAFETY: these bytes are inside `records`, and no other call has reserved them.
    let mut record = Sink { room: unsafe { core::slice::from_raw_parts_mut(records.add(start), size) }, len: 0 };
    record.push((len as u32 | flag).to_le_bytes().into_iter().map(MaybeUninit::new));
    if len <= SHORT {
        record.push(short.iter().copied().take(len));
    } else {
        // The second time may give less text, or panic.
        record.push(core::iter::repeat_n(MaybeUninit::new(b' '), len));
        record.len = HEADER;
        record.format(arguments);
    }
}
