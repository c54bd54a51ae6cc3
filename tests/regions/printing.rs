//! `print!` and its kin. Each test runs a region in a process of its own, to see what that prints.

use offload::offload;
use std::fmt::{self, Display};
use std::process::Command;

const CHILD: &str = "OFFLOAD_TEST_PRINTS";

/// In the test's own process, the lines of both streams that `region` prints, sorted. In the child, `None`.
fn printed(test: &str, region: fn()) -> Option<[Vec<String>; 2]> {
    if std::env::var_os(CHILD).is_some() {
        println!();
        region();
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &format!("printing::{test}"), "--nocapture"]).env(CHILD, "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(
        [output.stdout, output.stderr].map(|bytes| sorted(String::from_utf8(bytes).unwrap().lines().map(String::from))),
    )
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

fn starting(lines: &[String], start: &str) -> Vec<String> {
    lines.iter().filter(|line| line.starts_with(start)).cloned().collect()
}

struct Fraction(usize, u128);

impl Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0, self.1)
    }
}

#[offload]
fn report() {
    let (name, values) = (String::from("größe"), vec![0.1, -2.5e30, f64::NAN]);
    #[target]
    for i in 0..90 {
        println!("out {i:03} {name:?} {} {:8.2e} {}", values[i % 3], i as f32, Fraction(i, u128::MAX));
        if i == 7 {
            eprintln!("err {:?}", (Some(i), &values));
            print!("long {name:-^900}\nlong {}\n", dbg!(i + 1));
        }
    }
}

#[test]
fn whole_lines_reach_their_streams() {
    let Some([out, err]) = printed("whole_lines_reach_their_streams", report) else { return };
    let values = [0.1, -2.5e30, f64::NAN];
    let line = |i: usize| format!("out {i:03} \"größe\" {} {:8.2e} {i}/{}", values[i % 3], i as f32, u128::MAX);
    assert_eq!(starting(&out, "out "), sorted((0..90).map(line)));
    assert_eq!(starting(&out, "long "), [format!("long {:-^900}", "größe"), "long 8".into()]);
    assert_eq!(starting(&err, "err "), ["err (Some(7), [0.1, -2.5e30, NaN])"]);
    assert!(err.iter().any(|line| line.contains("printing.rs") && line.ends_with("] i + 1 = 8")), "{err:?}");
}

#[offload]
fn teams() {
    #[target]
    for i in 0..3usize {
        let mut sum = 0;
        #[target(reduction(+: sum))]
        for k in 0..[2, 40, 1500][i] {
            sum += k;
            if k % 1000 == 1 {
                println!("team {i} inner {k}");
            }
        }
        println!("team {i} outer {sum:>8} {}", Fraction(sum, 2));
    }
    #[target]
    {
        println!("team of a block");
        #[target]
        for k in 0..2 {
            println!("team of a block, inner {k}");
        }
    }
}

#[test]
fn a_team_prints_each_line_once() {
    let Some([out, _]) = printed("a_team_prints_each_line_once", teams) else { return };
    let expected = [
        "team 0 inner 1",
        "team 0 outer        1 1/2",
        "team 1 inner 1",
        "team 1 outer      780 780/2",
        "team 2 inner 1",
        "team 2 inner 1001",
        "team 2 outer  1124250 1124250/2",
        "team of a block",
        "team of a block, inner 0",
        "team of a block, inner 1",
    ];
    assert_eq!(starting(&out, "team "), expected);
}

const FLOOD: usize = 30_000;

#[offload]
fn flood() {
    #[target]
    for i in 0..FLOOD {
        println!("line {i:.>60}");
    }
}

#[test]
fn what_does_not_fit_is_counted() {
    let Some([out, err]) = printed("what_does_not_fit_is_counted", flood) else { return };
    let mut lines = starting(&out, "line ");
    lines.dedup();
    assert!(lines.iter().all(|line| line.len() == 65));
    if offload::gpu_count() == 0 {
        assert_eq!(lines.len(), FLOOD);
    } else {
        let dropped = (FLOOD - lines.len()).to_string();
        assert!(lines.len() > FLOOD / 3 && err.iter().any(|line| line.contains(&dropped)), "{err:?}");
    }
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
#[test]
fn only_kernels_that_print_get_an_output() {
    let printing = offload::__private::embedded_kernels().filter(|kernel| kernel.prints);
    let names = sorted(printing.map(|kernel| kernel.name.to_str().unwrap().split("_line").next().unwrap().into()));
    assert_eq!(names, ["flood", "report", "teams", "teams"]);
}
