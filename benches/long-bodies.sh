#!/bin/bash
# Times builds of one region whose body has 200 and 2,000 lines, for several kinds of line, in CPU seconds.
# Dependencies are built beforehand and not counted. Usage: long-bodies.sh [FOLDER], which is kept if it is given.
# KINDS, LENGTHS and PROFILES choose other cases, and PLAIN=1 leaves the loop unmarked. With LIMIT, a build is stopped after
# so many seconds.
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
unset CARGO_TARGET_DIR CARGO_INCREMENTAL RUSTFLAGS

cp "$project/Cargo.lock" .
cat >Cargo.toml <<END
[package]
name = "generated"
edition = "2024"

[dependencies]
offload-rs = { path = "$project" }

[workspace]
END

# Line number $2 of a body of kind $1.
write_line() {
  local k=$2
  case $1 in
    arithmetic) echo "let a = (a * 3 + $k) % 1009 + i as u64;" ;;
    floats) echo "let f = f * 0.5 + $k.25;" ;;
    reads) echo "let a = a ^ x[i + $k];" ;;
    writes) echo "y[i * WIDTH + $k] = a ^ $k;" ;;
    branches) echo "let a = if a & $((k % 61 + 1)) == 0 { a ^ x[i + $k] } else { a / 2 };" ;;
    loops) echo "let a = (0..i as u64 % 4).fold(a, |a, k| a.rotate_left(1) ^ k ^ $k);" ;;
    maths) echo "let f = (f + $k.5).$([ $((k % 2)) = 0 ] && echo sin || echo exp)();" ;;
    asserts) echo "assert!(x[i] != a + $k, \"{i} has reached {}\", a + $k);" ;;
  esac
}

generate() {
  local k
  cat <<END
const WIDTH: usize = $2 + 1;

$([ "${PLAIN:-}" = 1 ] && echo '#[inline(never)]' || echo '#[offload::target]')
fn long(x: &[u64], y: &mut [u64]) {
    for i in 0..y.len() / WIDTH {
        let (a, f) = (x[i], x[i] as f64);
END
  for ((k = 1; k <= $2; k++)); do write_line "$1" "$k"; done
  cat <<END
        y[i * WIDTH] = a ^ f.to_bits();
    }
}

fn main() {
    let mut y = vec![0; 4 * WIDTH];
    long(&vec![1; 2 * WIDTH], &mut y);
    println!("{}", y.iter().fold(0, |all, value| all ^ value));
}
END
}

# Of rustc and all its children.
cpu_seconds() {
  local TIMEFORMAT='%U %S' status=0
  rm -rf target/*/incremental/generated-* target/*/deps/generated-*
  { time ${LIMIT:+timeout "$LIMIT"} cargo build --quiet --profile "$1" 2>&3; } 3>&2 2>time || status=$?
  case $status in
    0) awk '{ print $1 + $2 }' time ;;
    124) echo stopped ;;
    *) echo failed ;;
  esac
}

echo "$(rustc --version); lines: ${LENGTHS:=200 2000}"
for profile in ${PROFILES:-dev release}; do
  echo 'fn main() {}' >src/main.rs
  cargo build --quiet --profile "$profile"
  for kind in ${KINDS:-arithmetic floats reads writes branches loops maths asserts}; do
    times=
    for length in $LENGTHS; do
      generate "$kind" "$length" >src/main.rs
      times+=" $(cpu_seconds "$profile")"
    done
    echo "$profile $kind $times" | awk '{
      printf "%-8s %-11s", $1, $2
      for (k = 3; k <= NF; k++) printf ($k + 0 ? " %7.1f s" : " %9s"), $k
      print ($3 + 0 && $NF + 0 ? sprintf("   ratio %.1f", $NF / $3) : "")
    }'
  done
done
