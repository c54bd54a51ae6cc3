//! `cargo check` takes time in proportion to a body's length.

use crate::ui::library;
use std::process::Command;

/// The processor's seconds for checking a body of `lines` lines, in which `#` counts them and `@` is one more.
fn seconds(line: &str, last: &str, lines: usize) -> f64 {
    let numbered = |text: &str, k: usize| text.replace('#', &k.to_string()).replace('@', &(k + 1).to_string());
    let body: String = (0..lines).map(|k| numbered(line, k) + "\n").chain([numbered(last, lines)]).collect();
    let source = format!(
        "#[offload::target(reduction(+: sum))]
         pub fn long(x: &[f64], y: &mut [f64], w: usize, mut sum: f64) {{
             for i in 0..x.len() {{ let (a0, k0) = (x[i], i); {body} }}
         }}"
    );
    let (folder, target) = library("long", 2024, &source);
    let output = Command::new("sh")
        .args(["-c", r#""$0" check --offline --quiet --target-dir "$1" && times"#, env!("CARGO")])
        .arg(target)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // The last line of `times` has the children's user and system time, each as in `1m2.5s`.
    let printed = String::from_utf8(output.stdout).unwrap().replace(',', ".");
    let parse = |time: &str| {
        let (minutes, seconds) = time.trim_end_matches('s').split_once('m').unwrap();
        60.0 * minutes.parse::<f64>().unwrap() + seconds.parse::<f64>().unwrap()
    };
    printed.lines().last().unwrap().split_whitespace().map(parse).sum()
}

#[test]
fn ten_times_the_lines_take_at_most_fifteen_times_as_long() {
    // This builds the dependencies.
    seconds("", "", 0);
    for (line, last) in [
        ("let a@ = a# * (1.5 - 0.5 * a0 * a# * a#);", "y[i] = a#;"),
        ("let k@ = k# + w / @;", "y[k#] = 0.0;"),
        ("y[i] += y[i] * x[i + #];", ""),
        ("y[w * i + #] = x[i];", ""),
        ("sum += x[i + #];", ""),
    ] {
        // Other tests disturb a measurement, so a bad one is repeated.
        let mut ratios = (0..3).map(|_| seconds(line, last, 2000) / seconds(line, last, 200));
        assert!(ratios.any(|ratio| ratio <= 15.0), "checking takes more than linear time for `{line}`");
    }
}
