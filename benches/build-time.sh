#!/bin/bash
# Times dev builds of a generated crate of 11,000 lines and 100 kernels, with and without the `cuda` feature.
# Dependencies are built beforehand and not counted. Usage: build-time.sh [FOLDER], which is kept if it is given.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
if [ $# -gt 0 ]; then
  folder=$(realpath -m "$1")
else
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
fi
mkdir -p "$folder/src"
cd "$folder"
unset CARGO_TARGET_DIR CARGO_INCREMENTAL RUSTFLAGS OFFLOAD_DUMP

cp "$project/Cargo.lock" .
cat >Cargo.toml <<END
[package]
name = "generated"
edition = "2024"

[features]
cuda = ["offload-rs/cuda"]

[dependencies]
offload-rs = { path = "$project", default-features = false }

[workspace]
END

# A region, a helper that it calls, and about 90 lines for the host.
write_unit() {
  local n=$1 k
  cat <<END
fn flux_$n(left: f64, right: f64) -> f64 {
    let mean = 0.5 * (left + right);
    mean * mean - $n.25 * (right - left).abs().sqrt()
}

#[offload::offload]
fn step_$n(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    #[target($([ $((n % 2)) = 0 ] && echo 'reduction(+: sum)'))]
    for i in 1..y.len() - 1 {
        let change = flux_$n(x[i], x[i + 1]) - flux_$n(x[i - 1], x[i]);
        y[i] = x[i] + change$([ $((n % 4)) = 0 ] && echo '.exp()');
        $([ $((n % 2)) = 0 ] && echo 'sum += change;')
    }
    sum += y[0];
    sum
}

END
  for k in 0 1 2 3 4; do
    cat <<END
#[derive(Clone, Debug, Default, PartialEq)]
struct Summary${n}x$k {
    name: String,
    values: Vec<f64>,
}

fn summarise_${n}_$k(values: &[f64]) -> String {
    let mut summary = Summary${n}x$k::default();
    summary.name = format!("series {}", $n + $k);
    for pair in values.chunks(2) {
        summary.values.push(pair.iter().map(|value| value * $k.5).sum());
    }
    summary.values.retain(|value| value.is_finite());
    format!("{:?}", summary.clone())
}

END
  done
  cat <<END
pub fn run_$n(x: &[f64], y: &mut [f64]) -> usize {
    let total = step_$n(x, y);
    let first = summarise_${n}_0(y) + &summarise_${n}_1(y);
    let second = summarise_${n}_2(y) + &summarise_${n}_3(y);
    let third = summarise_${n}_4(&[total]);
    let lengths = [first.len(), second.len(), third.len()];
    let offset = 0; // The edits change this line.
    lengths.iter().sum::<usize>() + offset
}

END
}

generate() {
  local module unit
  for module in {0..9}; do
    for unit in {0..9}; do write_unit $((10 * module + unit)); done >"src/part$module.rs"
  done
  {
    for module in {0..9}; do echo "mod part$module;"; done
    echo 'fn main() {'
    echo '    let (x, mut y, mut total) = (vec![1.0; 64], vec![0.0; 64], 0);'
    for unit in {0..99}; do echo "    total += part$((unit / 10))::run_$unit(&x, &mut y);"; done
    echo '    println!("{total}");'
    echo '}'
  } >src/main.rs
}

milliseconds() {
  local start
  start=$(date +%s%N)
  cargo build --quiet "$@"
  echo $((($(date +%s%N) - start) / 1000000))
}

# Prints a time for each row of the table.
measure() {
  echo 'fn main() {}' >src/main.rs
  cargo build --quiet "$@"
  rm -rf target/debug/incremental/generated-* target/debug/deps/generated-*
  generate
  milliseconds "$@"
  sed -i '0,/offset = 0;/s//offset = 1;/' src/part3.rs
  milliseconds "$@"
  sed -i '0,/offset = 1;/s//offset = 1;\n    let offset = offset + 1;/' src/part3.rs
  milliseconds "$@"
  sed -i '0,/mean = 0.5/s//mean = 0.25/' src/part3.rs
  milliseconds "$@"
}

cpu=$(measure)
gpu=$(measure --features cuda)
echo "$(cat src/*.rs | wc -l) lines, $(cat src/*.rs | grep -c '#\[target') kernels, $(nproc) cores, $(rustc --version)"
printf '%s\n' 'full build' 'edit of host code' 'edit that moves lines' 'edit of one kernel' |
  paste - <(echo "$cpu") <(echo "$gpu") |
  awk -F '\t' 'BEGIN { printf "%-24s %10s %10s %7s\n", "", "CPU only", "with cuda", "ratio" }
    { printf "%-24s %8.2f s %8.2f s %7.2f\n", $1, $2 / 1000, $3 / 1000, $3 / $2 }'
