//! Writes random regions with inner loops over a `Table`, all of which the language accepts.

use super::Random;
use super::generator::{Choose, REDUCTIONS, range};

const SEED: u64 = 1;
const CASES: usize = 8;

/// Statements of outer code. `own` is a local number, and `tile` a local array.
const OUTER: [&str; 12] = [
    "out[i] += own;",
    "own += out[i] % 7;",
    "y[i * w] -= own;",
    "own ^= y[i * w + n / 2];",
    "tile[own as usize % 16] += 3;",
    "own += tile[i % 16] - tile[15];",
    "tile.swap(0, 1 + i % 15);",
    "tile = [own % 9; 16];",
    "y[i * w..][..n / 2].fill(own);",
    "*(if own % 2 == 0 { &mut out[i] } else { &mut tile[2] }) += 1;",
    "if own % 5 == 0 { continue; }",
    "let v = own; UPDATE",
];

/// Statements of an inner loop, with the clause that each needs. `C` is below `n`, and `v` is the iteration's value.
const INNER: [(&str, &str); 10] = [
    ("", "y[i * w + C] += v;"),
    ("", "row[n - 1 - C] = v - row[n - 1 - C];"),
    ("", "if C < n / 2 { row[2 * C] = row[2 * C + 1] ^ v; }"),
    ("shared(y)", "if C < 40 { y[i * w + (C + 1) % n] -= v; }"),
    ("", "if C < 16 { tile[C] += v; }"),
    ("", "if C < 8 { tile[2 * C + 1] = tile[2 * C] - v; }"),
    ("reduction(+: own)", "own += v + tile[C % 16];"),
    ("reduction(max: own)", "own = std::cmp::max(own, v + y[i * w + C]);"),
    ("reduction(^: own)", "#[target] for e in 0..v & 3 { own ^= e + out[i]; }"),
    ("", "UPDATE"),
];

pub fn source() -> String {
    let mut random = Random(SEED);
    let cases: String = (0..CASES).map(|number| case(number, &mut random)).collect();
    format!("// Written by nested.rs.\n{cases}")
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

fn braced(start: &str, lines: Vec<String>) -> Vec<String> {
    [format!("{start} {{")].into_iter().chain(indented(lines)).chain(["}".into()]).collect()
}

fn inner_loop(random: &mut Random) -> Vec<String> {
    // A row starts at the smallest offset, so only a borrowed row takes an index with one.
    let (clause, statement) = random.pick(&INNER);
    let mut header = range("k", "n", random);
    while statement.contains("y[") && header.counters[0].contains(['+', '-']) {
        header = range("k", "n", random);
    }
    if random.below(2) == 0 {
        header.select(random);
    }
    let limit = random.pick(&["", "", "", "thread_limit(3)", "thread_limit(32)"]);
    let clauses: Vec<_> = [clause, limit].into_iter().filter(|it| !it.is_empty()).collect();
    let body = ["let v = x[C] + seen;", statement].map(|line| line.replace('C', &header.counters[0]));
    let mut lines = vec!["let seen = own % 1000;".into()];
    lines.extend(statement.contains("row[").then(|| "let row = &mut y[i * w..][..n];".into()));
    lines.push(format!("#[target({})]", clauses.join(", ")));
    lines.extend(braced(&format!("for {} in {}", header.pattern, header.source), body.into()));
    lines
}

fn statements(count: usize, may_nest: bool, random: &mut Random) -> Vec<String> {
    let statement = |_| match random.below(if may_nest { 6 } else { 5 }) {
        0..3 => vec![random.pick(&OUTER).into()],
        3..5 => inner_loop(random),
        _ => {
            let start = random.pick(&["if own % 3 != 0", "if i % 2 == 0", "for _ in 0..own & 3"]);
            braced(start, statements(3, false, random))
        }
    };
    (0..count).flat_map(statement).collect()
}

fn case(number: usize, random: &mut Random) -> String {
    let (clause, update) = random.pick(&REDUCTIONS);
    let mut body = vec!["let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);".into()];
    body.extend(inner_loop(random));
    body.extend(statements(7, true, random));
    body.push("out[i] ^= own + tile.iter().sum::<i64>();".into());
    let mut lines = vec![
        "let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);".into(),
        "let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);".into(),
        format!("#[target(reduction({clause}))]"),
    ];
    lines.extend(braced("for i in 0..t.rows", body));
    lines.push("(y, out, *total, bins)".into());
    let test = braced(&format!("fn nest_{number}()"), braced("agrees!(|t|", lines)).join("\n");
    format!("\n#[test]\n{}\n", test.replace("UPDATE", update).replace("\n    }\n}", "\n    });\n}"))
}
