//! The records that `print!` leaves.

use crate::library::print::offload_print;
use std::cell::Cell;
use std::fmt::{self, Arguments};
use std::sync::atomic::AtomicU64;

/// The bytes in use after these calls, and how many were dropped.
fn print(capacity: usize, calls: &[(u32, Arguments<'_>)]) -> (Vec<u8>, u64) {
    let (mut records, [reserved, used, dropped]) = (vec![0u8; capacity], [0; 3].map(AtomicU64::new));
    for &(flag, text) in calls {
        // SAFETY: `records` has `capacity` bytes.
        unsafe { offload_print(text, &reserved, &used, &dropped, records.as_mut_ptr().cast(), capacity, flag) };
    }
    records.truncate(used.into_inner() as usize);
    (records, dropped.into_inner())
}

#[test]
fn records_lie_side_by_side_until_one_does_not_fit() {
    let calls = [
        (0, format_args!("{:03}", 7)),
        (0, format_args!("{:99}", "longer than all")),
        (1 << 31, format_args!("ß")),
        (0, format_args!("too much")),
        (0, format_args!("")),
    ];
    assert_eq!(print(20, &calls), (b"\x03\0\0\x00007\x02\0\0\x80\xc3\x9f".to_vec(), 3));
}

#[test]
fn a_long_text_stays_in_its_record_though_it_changes() {
    for (step, expected) in [(0, "x".repeat(300)), (50, "x".repeat(300)), (-50, format!("{:300}", "x".repeat(250)))] {
        let len = Cell::new(300usize);
        let changing = fmt::from_fn(|f| f.write_str(&"x".repeat(len.replace(len.get().strict_add_signed(step)))));
        let (records, _) = print(400, &[(0, format_args!("{changing}")), (0, format_args!("!"))]);
        assert_eq!(records, [&300u32.to_le_bytes(), expected.as_bytes(), b"\x01\0\0\0!"].concat());
    }
}
