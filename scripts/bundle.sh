#!/bin/bash
# Builds tests, examples, the benchmarks and offload-replay into one small folder for a GPU machine with no Rust.
set -euo pipefail

usage() {
  cat <<END
Usage: $0 [option...] [tests] [examples] [benches] [replay]    (default: all four)
  --out DIR      the folder to make, replacing an earlier bundle (default: bundle)
  --profile P    how tests and examples are built: dev, release (default) or both
  --test NAME    only this test binary; may be repeated (default: regions, conformance, axes and first_release, where they exist)
  --cuda FILE    include this build of the CUDA peer (benches/peers/build-cuda.sh), to save building it there
  --natural-cuda FILE
                 the same for the CUDA peer of benches/natural
On the GPU machine, start DIR/run.sh.
END
}

fail() {
  echo "$0: $*" >&2
  exit 2
}

root=$(dirname "$(realpath "$0")")/..
out=$root/bundle profile=release cuda='' natural_cuda='' parts=() tests=()
while [ $# -gt 0 ]; do
  case $1 in
  --out) out=$(realpath -m "${2:?--out needs a folder}") && shift ;;
  --profile) profile=${2:?--profile needs dev, release or both} && shift ;;
  --test) tests+=("${2:?--test needs a name}") && shift ;;
  --cuda) cuda=$(realpath -e "${2:?--cuda needs a file}") || exit; shift ;;
  --natural-cuda) natural_cuda=$(realpath -e "${2:?--natural-cuda needs a file}") || exit; shift ;;
  tests | examples | benches | replay) parts+=("$1") ;;
  -h | --help) usage && exit ;;
  *) fail "unknown option or part '$1'; see --help" ;;
  esac
  shift
done
cd "$root"
case $profile in
dev | release) profiles=("$profile") ;;
both) profiles=(dev release) ;;
*) fail "the profile is dev, release or both, not '$profile'" ;;
esac
[ ${#parts[@]} -gt 0 ] || parts=(tests examples benches replay)
if [ ${#tests[@]} -eq 0 ]; then
  for name in regions conformance axes first_release; do
    [ ! -f "tests/$name/main.rs" ] || tests+=("$name")
  done
fi
[ ! -e "$out" ] || [ -f "$out/.bundle" ] || [ -z "$(ls -A "$out")" ] || fail "$out exists and is not a bundle"

# An earlier bundle stays as it is until the new one is whole.
new=$(mktemp -d)
trap 'rm -rf "$new"' EXIT

# Builds with cargo, and puts each program that it made into FOLDER, stripped and without the hash in its name.
build() { # FOLDER CARGO_ARGUMENT...
  local programs program name
  programs=$(cargo build "${@:2}" --message-format=json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
  [ -n "$programs" ] || fail "cargo build ${*:2} made no program"
  mkdir -p "$new/$1"
  while read -r program; do
    name=$(basename "$program" | sed -E 's/-[0-9a-f]{16}$//')
    strip -o "$new/$1/$name" "$program"
  done <<<"$programs"
}

for part in "${parts[@]}"; do
  case $part in
  tests)
    [ ${#tests[@]} -gt 0 ] || fail "there is no test binary to bundle"
    for profile in "${profiles[@]}"; do build "tests/$profile" --profile "$profile" "${tests[@]/#/--test=}"; done
    ;;
  examples)
    for profile in "${profiles[@]}"; do build "examples/$profile" --profile "$profile" --examples; done
    ;;
  replay) build replay --release --package offload-replay --test replay ;;
  benches)
    build benches --release --bench workloads --bench natural --bench axes
    cp --parents benches/{compare.sh,*.py} benches/peers/{build-cuda.sh,common.h,*.cu,*.cuh,natural/*} "$new"
    [ -z "$cuda" ] || strip -o "$new/benches/peers/cuda" "$cuda"
    [ -z "$natural_cuda" ] || strip -o "$new/benches/peers/natural-cuda" "$natural_cuda"
    ;;
  esac
done
cp scripts/bundle-run.sh "$new/run.sh"
touch "$new/.bundle"

rm -rf "$out"
mkdir -p "$out"
cp -r "$new/." "$out"
du -sh "$(realpath "$out")"
