//! Writes random iterator chains over a `State`, all of which the language accepts.

use super::Random;
use super::generator::Choose;

const SEED: u64 = 11;

/// Each source's text, the pattern of its item, and the `i64` that this stands for.
const SOURCES: [[&str; 3]; 8] = [
    ["x.iter()", "&v", "v"],
    ["x[a.min(n)..].iter().copied()", "v", "v"],
    ["(0..n)", "i", "x[i]"],
    ["(a as i32 - 9..n as i32)", "i", "i64::from(i * 7 % 23)"],
    ["x.iter().zip(z)", "(&v, &u)", "(v - u)"],
    ["z.iter().cloned().zip(a..n + 2)", "(v, i)", "(v + i as i64)"],
    ["x.chunks(w)", "c", "(c[0] + c.len() as i64)"],
    ["z.windows(w)", "c", "(c[0] - c[w - 1])"],
];

/// In these `@` stands for the item's pattern, and `$` for its `i64`.
const STAGES: [&str; 5] = [
    "map(|@| $ * 3 - s as i64)",
    "map(|@| { if $ < 0 { return -$; } $ / 2 })",
    "filter(|&@| $ % 3 != a as i64)",
    "filter(|&@| $ > 900 - 400 * s as i64)",
    "filter_map(|@| Some(($ as u8).checked_sub(40)? as i64 - 99))",
];

/// The same for the ends. Those that need numbers say so with a `map` of their own.
const ENDS: [&str; 20] = [
    "map(|@| $).sum::<i64>()",
    "map(|@| std::num::Wrapping($ | 1)).product::<std::num::Wrapping<i64>>()",
    "count()",
    "min()",
    "max()",
    "min_by_key(|&@| $ % 5)",
    "max_by_key(|&@| $ % 5)",
    "map(|@| ($ as f32, $ % 4)).min_by(|p, q| p.1.cmp(&q.1))",
    "map(|@| ($ as f32, $ % 4)).max_by(|p, q| p.1.cmp(&q.1))",
    "map(|@| ($, $)).reduce(|p, q| (p.0, q.1))",
    "any(|@| $ % 101 == 7)",
    "all(|@| $ % 101 != 7)",
    "find(|&@| $ % 31 == 2)",
    "find_map(|@| ($ % 31 == 2).then_some(($, w)))",
    "position(|@| $ % 31 == 2)",
    "map(|@| $ as i16).collect::<Vec<_>>()",
    "map(|@| [$; 3]).collect::<offload::Buffer<_>>()",
    "map(|@| if $ % 211 == 5 { Err($) } else { Ok($ as u8) }).collect::<Result<Vec<_>, _>>()",
    "map(|@| u16::try_from($ + 990).ok()).collect::<Option<Vec<_>>>()",
    "try_for_each(|@| if $ % 101 == 7 { Err(($, \"seven\")) } else { Ok(()) })",
];

/// One chain for each end, so many `rounds` over.
pub fn source(rounds: usize) -> String {
    let mut random = Random(SEED);
    let cases = ENDS.iter().cycle().take(rounds * ENDS.len()).enumerate();
    let cases: String =
        cases.map(|(number, end)| format!("    chain_{number}: {};\n", chain(end, &mut random))).collect();
    format!("// Written by chains.rs.\nchains! {{\n    State {{ n, a, s, w, ref x, ref z, .. }} =>\n{cases}}}\n")
}

fn chain(end: &str, random: &mut Random) -> String {
    let [mut text, mut pattern, mut value] = random.pick(&SOURCES).map(String::from);
    let fill = |call: &str, pattern: &str, value: &str| format!(".{}", call.replace('@', pattern).replace('$', value));
    for _ in 0..random.below(3) {
        text += random.pick(&[".skip(a)", ".take(n / 2 + 1)", ".step_by(s)", ".rev()"]);
    }
    if random.below(5) == 0 {
        text += &fill("map(|@| $ + 1)", &pattern, &value);
        (pattern, value) = ("v".into(), "v".into());
    }
    if random.below(3) == 0 {
        text += ".enumerate()";
        (pattern, value) = (format!("(k, {pattern})"), format!("({value} + k as i64)"));
    }
    for _ in 0..random.below(4) {
        let stage = random.pick(&STAGES);
        text += &fill(stage, &pattern, &value);
        if !stage.starts_with("filter(") {
            (pattern, value) = ("v".into(), "v".into());
        }
    }
    text + &fill(end, &pattern, &value)
}
