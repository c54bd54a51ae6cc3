//! CRC-32, as zlib and PNG have it.

static TABLE: [u32; 256] = {
    let (mut table, mut step) = ([0; 256], 0);
    while step < 256 * 8 {
        let crc = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
        table[step / 8] = if crc & 1 == 0 { crc >> 1 } else { (crc >> 1) ^ 0xedb8_8320 };
        step += 1;
    }
    table
};

/// That of a section's tag and contents together.
pub(super) fn checksum(tag: &[u8; 4], contents: &[u8]) -> u32 {
    let mut crc = u32::MAX;
    for bytes in [tag, contents] {
        for &byte in bytes {
            crc = TABLE[usize::from(crc as u8 ^ byte)] ^ (crc >> 8);
        }
    }
    !crc
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_has_the_standard_check_value() {
        assert_eq!(super::checksum(b"1234", b"56789"), 0xcbf4_3926);
    }
}
