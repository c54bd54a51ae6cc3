//! Finds the five-byte key that has a given MD5 digest, by trying all.

use crate::harness::Report;
use crate::measure::{size, time};
use offload::offload;

const SHIFTS: [[u32; 4]; 4] = [[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]];
/// RFC 1321's table: 2^32 |sin(i + 1)|.
#[rustfmt::skip]
const SINES: [u32; 64] = [
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
];
const START: [u32; 4] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476];

/// The digest of the `len` low bytes of `key`, for `len` below 8.
fn md5(key: u64, len: u32) -> [u32; 4] {
    let padded = key | 0x80 << (8 * len);
    let mut block = [0; 16];
    (block[0], block[1], block[14]) = (padded as u32, (padded >> 32) as u32, 8 * len);
    let mut state = START;
    for i in 0..64 {
        state = round(state, &block, i);
    }
    std::array::from_fn(|i| START[i].wrapping_add(state[i]))
}

#[inline(always)]
fn round([a, b, c, d]: [u32; 4], block: &[u32; 16], i: usize) -> [u32; 4] {
    let (mixed, word) = match i / 16 {
        0 => (b & c | !b & d, i),
        1 => (d & b | !d & c, 5 * i + 1),
        2 => (b ^ c ^ d, 3 * i + 5),
        _ => (c ^ (b | !d), 7 * i),
    };
    let sum = a.wrapping_add(mixed).wrapping_add(SINES[i]).wrapping_add(block[word % 16]);
    [d, b.wrapping_add(sum.rotate_left(SHIFTS[i / 16][i % 4])), b, c]
}

#[derive(Clone, Copy)]
struct Keys {
    len: u32,
    radix: u32,
}

impl Keys {
    fn key(&self, mut index: u32) -> u64 {
        let mut key = 0;
        for byte in 0..self.len {
            key |= u64::from(index % self.radix) << (8 * byte);
            index /= self.radix;
        }
        key
    }
}

#[offload]
fn search(keys: Keys, digest: [u32; 4]) -> u32 {
    let mut found = u32::MAX;
    #[target(reduction(min: found))]
    for group in 0..keys.radix.pow(keys.len - 1) {
        let first = keys.key(group * keys.radix);
        for low in 0..keys.radix {
            if md5(first + u64::from(low), keys.len) == digest {
                found = found.min(group * keys.radix + low);
            }
        }
    }
    found
}

pub fn run(report: &mut Report) {
    const DIGEST_OF_ABC: [u32; 4] = [0x90015098, 0x3cd24fb0, 0xd6963f7d, 0x28e17f72];
    let keys = Keys { len: std::hint::black_box(5), radix: size(70, 5) as u32 };
    let secret = keys.radix.pow(keys.len) / 11 * 7;
    let digest = md5(keys.key(secret), keys.len);
    let mut found = 0;
    report.ms("plain", time(|| found = search(keys, digest)));
    report.check(found == secret && md5(0x636261, 3).map(u32::swap_bytes) == DIGEST_OF_ABC);
}
