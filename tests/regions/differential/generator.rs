//! Writes random loops over a `State`, all of which the language accepts.

use super::Random;

const SEED: u64 = 5;
const CASES: usize = 40;

pub fn source() -> String {
    let mut random = Random(SEED);
    let cases: String = (0..CASES).map(|number| case(number, &mut random)).collect();
    format!(
        "// Written by generator.rs.\ncases! {{\n    State {{ n, sizes, a, s, w, ref x, ref mut y, ref mut z, ref mut \
         bins, ref mut total }} =>\n{cases}}}\n"
    )
}

pub trait Choose {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;
    fn shuffled<T>(&mut self, items: Vec<T>) -> Vec<T>;
}

impl Choose for Random {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        (1..items.len()).for_each(|k| items.swap(k, self.below(k + 1)));
        items
    }
}

/// A loop's header, and what its pattern gives the body.
#[derive(Default)]
pub struct Header {
    pub pattern: String,
    pub source: String,
    /// Std can reverse it after any adaptor.
    is_exact: bool,
    /// The name of one loop variable, if it has any.
    variable: String,
    /// Loop variables, as indices below `BOUND`.
    pub counters: Vec<String>,
    /// Values of type `i64`.
    pub values: Vec<String>,
    /// Places in `z`.
    places: Vec<String>,
}

pub fn range(name: &str, length: &str, random: &mut Random) -> Header {
    let (source, counter, is_exact) = random.pick(&[
        ("(0..N)", "V", true),
        ("(1..N + 1)", "(V - 1)", true),
        ("(1..=N)", "(V - 1)", false),
        ("(-2..N as i32 - 2)", "((V + 2) as usize)", true),
        ("(-1..=N as i64 - 2)", "((1 + V) as usize)", false),
        ("(0..N as u16)", "(V as usize)", true),
    ]);
    let (counters, values) = (vec![counter.replace('V', name)], vec![format!("{name} as i64")]);
    let source = source.replace('N', length);
    Header { pattern: name.into(), source, is_exact, variable: name.into(), counters, values, places: vec![] }
}

fn array(name: &str, writes: bool, random: &mut Random) -> Header {
    let (source, item) = random.pick(match writes {
        true => &[
            ("z.iter_mut()", "*V"),
            ("z[a..].iter_mut()", "*V"),
            ("z.chunks_mut(w)", "V[V.len() - 1]"),
            ("z[1..n + 2].chunks_exact_mut(w)", "V[0]"),
        ],
        false => {
            &[("x.iter()", "*V"), ("x.iter().copied()", "V"), ("x.windows(w)", "V[w - 1]"), ("x.chunks(s)", "V[0]")]
        }
    });
    let item = vec![item.replace('V', name)];
    let (values, places) = if writes { (vec![], item) } else { (item, vec![]) };
    Header { pattern: name.into(), source: source.into(), is_exact: true, values, places, ..Header::default() }
}

impl Header {
    /// Adds an adaptor that keeps the item.
    pub fn select(&mut self, random: &mut Random) {
        let choices = [".skip(a)", ".take(n - n / 4)", ".step_by(s)", ".step_by(2)", ".rev()", ".rev()"];
        self.source += random.pick(&choices[..if self.is_exact { 6 } else { 4 }]);
    }

    fn enumerate(&mut self, name: &str) {
        self.pattern = format!("({name}, {})", self.pattern);
        self.source += ".enumerate()";
        self.variable = name.into();
        self.counters.push(name.into());
        self.values.push(format!("{name} as i64"));
    }

    fn zip(&mut self, other: Self, as_function: bool) {
        self.pattern = format!("({}, {})", self.pattern, other.pattern);
        self.source = match as_function {
            true => format!("std::iter::zip({}, {})", self.source, other.source),
            false => format!("{}.zip({})", self.source, other.source),
        };
        self.is_exact &= other.is_exact;
        if self.variable.is_empty() {
            self.variable = other.variable;
        }
        self.counters.extend(other.counters);
        self.values.extend(other.values);
        self.places.extend(other.places);
    }
}

fn single(random: &mut Random) -> Header {
    let leaf = |name: &str, may_write: bool, random: &mut Random| match random.below(3) {
        0 => range(name, "n", random),
        kind => array(name, may_write && kind == 1, random),
    };
    let mut header = leaf("i", true, random);
    for name in ["p", "q", "r"].into_iter().take(1 + random.below(3)) {
        match random.below(5) {
            0 => header.enumerate(name),
            1 => {
                let mut other = leaf(name, header.places.is_empty(), random);
                other.select(random);
                header.zip(other, random.below(2) == 0);
            }
            _ => header.select(random),
        }
    }
    if header.counters.is_empty() {
        header.enumerate("k");
        header.select(random);
    }
    header
}

/// Statements that write `y`, at the index `C`, which is below `PITCH`, with the value `v`.
const WRITES: [&[&str]; 13] = [
    &["y[C] = v;"],
    &["y[a + C] += v;"],
    &["let last = y.len() - 1;", "y[last - C] = v + y[last - C];"],
    &["y[2 * C] = v;", "y[C * 2 + 1] = -v;"],
    &["(y[3 * C], y[1 + C * 3]) = (y[3 * C + 1] + v, y[(C + 1) * 3 + 2]);"],
    &["y[C] = v;", "y[C + PITCH] = y[C] + 1;"],
    &["let at = C as isize - 3;", "y[(at + 3 + a as isize) as usize] = v;"],
    &["y[shifted(C, a)] = v;"],
    &["if v % 5 < 2 { y[(C << 1) + a] = v; }"],
    &["for e in 0..w { y[e + w * C] += v + y[C * w]; }"],
    &["let row = &mut y[a + C * w..a + (C + 1) * w];", "row[v.unsigned_abs() as usize % w] = v;"],
    &["for e in 0..w { y[(C + 1) * w - 1 - e] = v * e as i64; }"],
    &["for e in 1..=s { y[e * PITCH + C] = v + y[(e - 1) * PITCH + C]; }"],
];

pub const REDUCTIONS: [(&str, &str); 8] = [
    ("+: *total", "*total += v;"),
    ("+: *total", "if v > 0 { *total -= v; } else { *total = *total + 1; }"),
    ("^: *total", "*total ^= v;"),
    ("min: *total", "*total = (*total).min(v);"),
    ("max: *total", "if v > *total { *total = v; }"),
    ("+: bins", "bins[v.rem_euclid(11) as usize] += v;"),
    ("max: bins", "let bin = v.unsigned_abs() as usize % bins.len(); bins[bin] = bins[bin].max(v);"),
    ("|: bins", "bins[a] |= v & 0x111;"),
];

/// The headers of collapsed loops, and a `let cell` for an array with a halo, whose axes are in any order.
fn nest(depth: usize, random: &mut Random) -> (Vec<Header>, String) {
    let mut headers: Vec<_> =
        (0..depth).map(|k| range(["i", "j", "k", "l"][k], &format!("sizes[{k}]"), random)).collect();
    let adapted = random.below(depth);
    headers[adapted].select(random);
    let (halo, mut stride) = (if depth < 4 { " + 1" } else { "" }, String::new());
    let mut terms = Vec::new();
    for axis in random.shuffled((0..depth).collect()) {
        terms.push(format!("({}{halo}){stride}", headers[axis].counters[0]));
        stride += &format!(" * (sizes[{axis}]{halo})");
    }
    (headers, format!("let cell = {};", random.shuffled(terms).join(" + ")))
}

fn case(number: usize, random: &mut Random) -> String {
    let (mut clauses, mut body) = (Vec::new(), Vec::new());
    let (mut headers, index, pitch) = if number % 3 == 2 {
        let depth = 2 + random.below(3);
        let (headers, cell) = nest(depth, random);
        clauses.push(format!("collapse({depth})"));
        body.push(cell);
        (headers, "cell".to_string(), "1500")
    } else {
        let header = single(random);
        let index = random.pick(&header.counters);
        (vec![header], index, "BOUND")
    };
    let values: Vec<_> = headers.iter().flat_map(|header| &header.values).map(|value| format!("({value})")).collect();
    body.push(format!(
        "let v = {};",
        values.iter().fold("1".to_string(), |sum, value| format!("({sum}) * 7 + {value}"))
    ));
    match random.below(5) {
        0 => body.push("if v % 3 == 0 { continue; }".into()),
        1 if headers.len() == 1 => {
            let Header { pattern, source, variable, .. } = &mut headers[0];
            *source += &format!(".filter(|{pattern}| {variable} % 3 != 1)");
        }
        _ => {}
    }
    body.extend(headers[0].places.iter().map(|place| format!("{place} {} v;", random.pick(&["=", "=", "-="]))));
    let write = WRITES[number * 5 % WRITES.len()].iter();
    body.extend(write.map(|line| line.replace("PITCH", "#").replace('C', &index).replace('#', pitch)));
    if random.below(3) > 0 {
        let (clause, update) = random.pick(&REDUCTIONS);
        clauses.push(format!("reduction({clause})"));
        body.push(update.into());
    }
    clauses.extend(random.pick(&[None, None, Some("num_teams(s)".into()), Some("thread_limit(7 * w)".into())]));

    let indent = |depth: usize| "    ".repeat(depth + 2);
    let mut text = format!("    loop_{number}: #[target({})] {{\n", clauses.join(", "));
    for (depth, Header { pattern, source, .. }) in headers.iter().enumerate() {
        text += &format!("{}for {pattern} in {source} {{\n", indent(depth));
    }
    text.extend(body.iter().map(|line| format!("{}{line}\n", indent(headers.len()))));
    text.extend((0..headers.len()).rev().map(|depth| format!("{}}}\n", indent(depth))));
    text + "    }\n"
}
