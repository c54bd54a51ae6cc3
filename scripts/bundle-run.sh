#!/bin/bash
# Runs a bundle's programs on the GPU, goes on after failures, and ends with a summary.
# scripts/bundle.sh installs this file as run.sh.
set -uo pipefail
here=$(dirname "$(realpath "$0")")

usage() {
  cat <<END
Usage: $0 [option...] [tests] [examples] [benches] [replay] [-- test argument...]    (default: all that the bundle has)
  --timeout SECONDS  for each program (default: 300)
  --sanitize[=TOOL]  run tests and examples under compute-sanitizer (default tool: memcheck)
  --only PATTERN     only the programs whose path, such as tests/dev/regions, matches this regular expression
  --logs DIR         where each program's whole output goes (default: $here/logs)
'replay' tests recording and verifying; its folder also has offload-replay.
'benches' runs benches/compare.sh, which can also be started by itself to choose workloads.
END
}

fail() {
  echo "$0: $*" >&2
  exit 2
}

limit=300 only='' logs=$here/logs sanitizer=() parts=()
while [ $# -gt 0 ]; do
  case $1 in
  --timeout) limit=${2:?--timeout needs seconds} && shift ;;
  --sanitize) sanitizer=(compute-sanitizer --error-exitcode 99 --tool memcheck) ;;
  --sanitize=*) sanitizer=(compute-sanitizer --error-exitcode 99 --tool "${1#*=}") ;;
  --only) only=${2:?--only needs a pattern} && shift ;;
  --logs) logs=$(realpath -m "${2:?--logs needs a folder}") && shift ;;
  tests | examples | benches | replay)
    [ -d "$here/$1" ] || fail "this bundle has no $1"
    parts+=("$1")
    ;;
  -h | --help) usage && exit ;;
  --) shift && break ;;
  *) fail "unknown option or part '$1'; see --help" ;;
  esac
  shift
done
[ ${#parts[@]} -gt 0 ] || parts=(tests examples replay benches)
[ ${#sanitizer[@]} -eq 0 ] || command -v compute-sanitizer >/dev/null || fail "compute-sanitizer is not on the PATH"

# Nothing may fall back to the CPU unnoticed.
export OFFLOAD_TARGET=${OFFLOAD_TARGET:-gpu}
mkdir -p "$logs" && cd "$logs" || exit
summary=() failures=0

# Shows the last LINES of the output, or more after a failure.
run() { # PROGRAM LINES COMMAND...
  local log=${1//\//-}.log lines=$2 started=$SECONDS verdict
  [[ $1 =~ $only ]] || return 0
  echo "== $1"
  "${@:3}" >"$log" 2>&1
  case $? in
  0) verdict=ok ;;
  124) verdict='TIMED OUT' ;;
  *) verdict="FAILED ($?)" ;;
  esac
  if [ "$verdict" != ok ]; then
    failures=$((failures + 1)) lines=$((lines + 40))
  fi
  grep -v -E '^(test .* \.\.\. ok)?$' "$log" | tail -n "$lines"
  summary+=("$(printf '%-12s %4s s  %s' "$verdict" $((SECONDS - started)) "$1")")
}

limited=(timeout --kill-after 5 "$limit" "${sanitizer[@]}")
shopt -s nullglob
for part in "${parts[@]}"; do
  case $part in
  tests) for program in "$here"/tests/*/*; do run "${program#"$here"/}" 2 "${limited[@]}" "$program" "$@"; done ;;
  examples) for program in "$here"/examples/*/*; do run "${program#"$here"/}" 5 "${limited[@]}" "$program"; done ;;
  replay) [ ! -d "$here/replay" ] || run replay 2 timeout --kill-after 5 "$limit" "$here/replay/replay" "$@" ;;
  benches) [ ! -d "$here/benches" ] || LIMIT=$limit run benches 120 "$here/benches/compare.sh" --out "$logs" ;;
  esac
done

[ ${#summary[@]} -gt 0 ] || fail "no program was chosen"
echo "== Summary, with OFFLOAD_TARGET=$OFFLOAD_TARGET${sanitizer:+, under ${sanitizer[*]}}"
printf '%s\n' "${summary[@]}"
echo "$failures of ${#summary[@]} failed. The whole output is in $logs."
[ "$failures" -eq 0 ]
