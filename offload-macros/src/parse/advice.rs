//! The help texts: how a clause is written, and what to write in place of one that does not exist.

/// The clauses.
pub(super) const NAMES: [&str; 13] = [
    "map",
    "reduction",
    "collapse",
    "nowait",
    "shared",
    "unsafe",
    "atomic",
    "push",
    "if",
    "device",
    "num_teams",
    "thread_limit",
    "fast_math",
];

pub const ATOMIC_STATEMENT: &str = "there is no `atomic` statement: add `reduction(+: h)` to the region for \
                                    `h[k] += v`, or `atomic(a)` to call `a[k].fetch_add(..)` on std's atomics";

pub(super) fn usage(name: &str) -> String {
    match name {
        "map" => "map(to: x)`, `map(from: y)` or `map(tofrom: z)".into(),
        "reduction" => {
            "reduction(+: sum)`, with `+`, `*`, `&`, `|`, `^`, `min`, `max` or a function's path before the `:".into()
        }
        "collapse" => "collapse(2)`, with a literal number from `1` to `4".into(),
        "unsafe" => "unsafe(shared(y))".into(),
        "if" => "if(condition)".into(),
        "push" => "push(out)".into(),
        "shared" | "atomic" => format!("{name}(y)"),
        _ => format!("{name}(n)"),
    }
}

/// The Rust way to say what an OpenMP directive or clause says.
pub fn openmp_advice(word: &str) -> Option<&'static str> {
    Some(match word {
        "private" => "there is no `private`: declare the variable inside the loop, with `let`",
        "firstprivate" => {
            "there is no `firstprivate`: a region reads outer variables as they are; for a copy to change, write \
             `let mut x = x;` inside the loop"
        }
        "lastprivate" => "there is no `lastprivate`: write to an array, or use `reduction(..)`",
        "depend" => "there is no `depend`: keep the data in an `offload::Buffer`, which orders the regions that use it",
        "data" | "target_data" | "enter" | "exit" | "update" => {
            "there is no `target data`: keep data on the GPU in an `offload::Buffer`"
        }
        "taskwait" => "there is no `taskwait`: put the regions in a `#[taskgroup]` block, whose end waits for them",
        "teams" | "distribute" | "parallel" | "for" | "simd" | "loop" | "schedule" | "dist_schedule" => {
            "leave this out: `#[target]` alone shares the loop among all of the GPU's threads"
        }
        "num_threads" => "write `thread_limit(n)`",
        _ => return None,
    })
}

pub(super) fn unknown_clause(word: &str) -> String {
    if let Some(advice) = openmp_advice(word) {
        return advice.into();
    }
    match NAMES
        .iter()
        .min_by_key(|name| edit_distance(word, name))
        .filter(|name| edit_distance(word, name) <= name.len() / 3)
    {
        Some(name) => format!("unknown clause `{word}`; write `{name}`"),
        None => format!("unknown clause `{word}`; the clauses are `{}`", NAMES.join("`, `")),
    }
}

fn edit_distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, from) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, to) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(from != to)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
