//! Ordinary Rust means the same on the device as on the host.

use offload::offload;

static SLOPES: [i32; 4] = [10, -10, 3, 0];

#[inline(never)]
fn slope(i: usize) -> i32 {
    SLOPES[i % SLOPES.len()]
}

fn line(i: usize, intercept: i32) -> i32 {
    slope(i) * i as i32 + intercept
}

#[offload]
fn draw_lines(y: &mut [i32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = line(i, y[i]);
    }
}

// The fault: a callee, or a static it reads, is missing on the device.
// After OpenMP_VV 4.5 test_declare_target_to_extended_list.
#[test]
fn nested_calls_reach_a_static() {
    let mut y = vec![2; 1024];
    draw_lines(&mut y);
    assert_eq!(y[..6], [2, -8, 8, 2, 42, -48]);
    assert_eq!(y, (0..1024).map(|i| line(i, 2)).collect::<Vec<_>>());
}

fn twice(mut action: impl FnMut()) {
    action();
    action();
}

#[offload]
fn apply_closure(factor: i32, pairs: &mut [(i32, i32)]) {
    #[target]
    for pair in pairs.iter_mut() {
        let mut local = *pair;
        twice(|| local.1 += 1);
        let scaled = |v: i32| v * factor;
        *pair = (scaled(local.1), local.1);
    }
}

// The fault: a closure in the body works on a copy, or misses an outer variable.
// After OpenMP/Examples lambda_expressions.1.
#[test]
fn closures_inside_the_body() {
    let mut pairs: Vec<(i32, i32)> = (1..=500).map(|b| (0, b)).collect();
    apply_closure(2, &mut pairs);
    assert_eq!(pairs, (3..=502).map(|b| (2 * b, b)).collect::<Vec<_>>());
}

#[derive(Clone, Copy)]
struct Header {
    tag: u8,
    key: u64,
    width: u16,
}

const HEADER: Header = Header { tag: 200, key: 0x7d25_933d_7073_03e5, width: 515 };

#[inline(never)]
fn field(header: Header, which: usize) -> u64 {
    match which {
        0 => u64::from(header.tag),
        1 => header.key,
        _ => u64::from(header.width),
    }
}

#[offload]
fn read_header(out: &mut [u64]) {
    #[target]
    for i in 0..out.len() {
        out[i] = field(HEADER, i % 3);
    }
}

// The fault: fields of a padded, reordered constant are read at packed offsets.
// After NVlabs/cuda-oxide #393.
#[test]
fn padded_constant() {
    let mut out = vec![0; 96];
    read_header(&mut out);
    assert_eq!(out, [200, 0x7d25_933d_7073_03e5, 515].repeat(32));
}

#[allow(clippy::unnecessary_literal_unwrap, reason = "the constant `None` is what is tested")]
#[offload]
fn look_up_or_default(known: &[u32], out: &mut [[u32; 2]]) {
    #[target]
    for i in 0..out.len() {
        let absent: Option<&u32> = None;
        out[i] = [*known.get(i).unwrap_or(&77), *absent.unwrap_or(&77)];
    }
}

// The fault: a reference to a promoted literal becomes a null pointer.
// After NVlabs/cuda-oxide #132.
#[test]
fn reference_to_a_literal() {
    let mut out = [[0; 2]; 4];
    look_up_or_default(&[5, 6], &mut out);
    assert_eq!(out, [[5, 77], [6, 77], [77, 77], [77, 77]]);
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Wide {
    low: u64,
    high: u64,
}

fn spread(wide: Wide) -> u64 {
    wide.high - wide.low
}

#[offload]
fn mix_alignments(before: u8, wide: Wide, between: u32, huge: u128, out: &mut [[u64; 4]]) {
    #[target]
    for i in 0..out.len() {
        out[i] = [u64::from(before), spread(wide), u64::from(between), (huge >> 64) as u64 + huge as u64];
    }
}

// The fault: host and device disagree on where a 16-byte-aligned argument lies.
// After Rust-GPU/rust-cuda #361.
#[test]
fn over_aligned_arguments() {
    let mut out = [[0; 4]; 40];
    mix_alignments(3, Wide { low: 11, high: 1011 }, 70_000, (5 << 64) + 9, &mut out);
    assert_eq!(out, [[3, 1000, 70_000, 14]; 40]);
}
