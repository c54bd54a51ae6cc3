#!/bin/bash
# Compares the kernels of benches/natural with their recorded figures, with no GPU. See docs/contributing.md.
# Usage: check-figures.sh [--record]. With --record, it rewrites the figures instead.
set -euo pipefail
export LC_ALL=C

fail() {
  echo "$0: $*" >&2
  exit 1
}

[[ $* == "" || $* == --record ]] || fail "the only option is --record"
command -v ptxas >/dev/null ||
  fail "ptxas is not on the PATH. It is in the CUDA toolkit, and in the Python package nvidia-cuda-nvcc-cu12."

root=$(realpath "$(dirname "$(realpath "$0")")/..")
cd "$root"
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
recorded=benches/natural/figures.txt work=$CARGO_TARGET_DIR/figures program=$CARGO_TARGET_DIR/release/natural
gpu=sm_90
# These run their general code at full size too. The first has a single iteration, and the second's proof fails.
never_proven="decompose_line15 decompose_line36"
# The caller's settings would change what is measured.
unset "${!OFFLOAD_@}" "${!LIBOMPTARGET_@}" "${!OMP_@}"

# A package of its own need not compile all that the tests depend on.
build() {
  cp Cargo.lock "$work"
  cat >"$work/Cargo.toml" <<END
workspace = {}
package = { name = "natural", edition = "2024" }
bin = [{ name = "natural", path = "$root/benches/natural/main.rs" }]
dependencies = { atomic-wait = "1.1", offload-rs.path = "$root", rayon = "1.10" }
END
  # Only a crate that is compiled now writes its kernels.
  cargo clean --quiet --manifest-path "$work/Cargo.toml" --release --package natural
  OFFLOAD_DUMP=$work/dump cargo build --quiet --manifest-path "$work/Cargo.toml" --release
}

# Prints a row for each code that the workload runs. One multiprocessor lets the quick sizes fill the GPU.
measure() { # WORKLOAD
  local ran=$work/ran/$1 module kernel instructions dump code report registers bytes
  mkdir -p "$ran"
  PEERS_QUICK=1 OFFLOAD_SIMULATOR_MULTIPROCESSORS=1 OFFLOAD_SIMULATOR_RECORD=$ran \
    scripts/simulate.sh "$program" "$1" >"$ran/output" || fail "$1 failed: $(cat "$ran/output")"
  awk '{ sum[$1 " " $2] += $3 } END { for (code in sum) printf "%s %.0f\n", code, sum[code] }' "$ran/launches" >"$ran/sums"
  while read -r module kernel instructions; do
    code=
    for dump in "$work/dump/natural-$kernel"-*.ptx; do
      cmp -s "$dump" "$ran/$module.ptx" || continue
      echo "$dump" >>"$work/used"
      [[ $dump == *-proven*.ptx ]] && code=proven || code=general
    done
    [ -n "$code" ] || fail "$1 ran a code of $kernel that the build has not dumped"
    report=$(ptxas --verbose --gpu-name "$gpu" -o /dev/null "$ran/$module.ptx" 2>&1) || fail "$kernel: $report"
    registers=$(grep -oP 'Used \K\d+(?= registers)' <<<"$report") || fail "ptxas gave no registers: $report"
    bytes=$(grep -oP '\d+(?= bytes stack frame)' <<<"$report" | awk '{ sum += $1 } END { print sum }') ||
      fail "ptxas gave no stack frame: $report"
    echo "$1 $kernel $code $registers $bytes $instructions"
  done <"$ran/sums"
}

# A full-size run uses a kernel's proven code, so figures of the general code alone would guard nothing.
check_that_proven_codes_ran() {
  local dump unused
  unused=$(for dump in "$work/dump"/*-proven.ptx; do
    grep -qxF "$dump" "$work/used" || basename "$dump" | cut -d- -f2
  done | xargs)
  [ "$unused" = "$never_proven" ] ||
    fail "the kernels whose proven code has not run are '$unused', but should be '$never_proven'." \
      "Has a proof changed, or does a quick size not fill the GPU?"
}

# A gain beyond the slack fails too, since it would otherwise leave room for a later loss.
compare() {
  awk '
    function differ(what) { print key ": " what; failed = 1 }
    function check(column, name, least, share,    old, slack) {
      split(rows[key], old)
      slack = old[column] * share > least ? old[column] * share : least
      if (old[column] !~ /^[0-9]+$/ || $column > old[column] + slack || $column < old[column] - slack)
        differ($column " " name ", but " old[column] " are recorded")
    }
    /^#/ { next }
    { key = $1 " " $2 " " $3 }
    seen[FILENAME, key]++ { differ("is twice in " FILENAME); next }
    FILENAME == ARGV[1] { rows[key] = $0; next }
    !(key in rows) { differ("has run, but is not recorded"); next }
    {
      check(4, "registers", 4, 0.05)
      check(5, "local bytes", 16, 0)
      check(6, "instructions", 0, 0.03)
      delete rows[key]
    }
    END {
      for (key in rows) differ("is recorded, but has not run")
      exit failed
    }' "$recorded" "$work/figures" >&2
}

rm -rf "$work"
mkdir -p "$work"
build
workloads=$("$program")
for workload in $workloads; do measure "$workload"; done >"$work/rows"
check_that_proven_codes_ran
assembler="ptxas $(ptxas --version | grep -oP 'release \K[0-9.]+') for $gpu"
{
  echo "# Written by scripts/check-figures.sh --record, with $assembler."
  { echo "#workload kernel code registers local_bytes instructions" && sort "$work/rows"; } |
    awk '{ printf "%-14s %-26s %-8s %9s %11s %12s\n", $1, $2, $3, $4, $5, $6 }'
} >"$work/figures"

if [ "$*" = --record ]; then
  cp "$work/figures" "$recorded"
  echo "Recorded $(wc -l <"$work/rows") rows in $recorded."
else
  compare || fail "these figures, with $assembler, differ from $recorded. If that is meant, run this with --record."
  echo "All $(wc -l <"$work/rows") rows are within their slack."
fi
