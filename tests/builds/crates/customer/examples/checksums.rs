//! Built as a library, so the cache of features that `crc32fast` exports needs a guard.

#[offload::target]
pub fn checksums(lines: &[[u8; 16]], sums: &mut [u32]) {
    for i in 0..sums.len() {
        sums[i] = crc32fast::hash(&lines[i]);
    }
}
