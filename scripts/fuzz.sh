#!/bin/bash
# Builds programs that compare generated expressions with the host's results, for a GPU machine with no Rust.
set -euo pipefail

usage() {
  cat <<END
Usage: $0 [option...]
  --kernels N    how many, of 125 expressions each (default: 400)
  --seed S       that of the first kernel; the others count on from it (default: a fresh one)
  --profile P    dev, release, or both (default), which builds every other program in each
  --out DIR      the folder to make, replacing an earlier run's (default: target/fuzz/programs)
Then start DIR/run.sh on the GPU machine, or here under scripts/simulate.sh. See docs/workarounds.md.
END
}

fail() {
  echo "$0: $*" >&2
  exit 2
}

root=$(realpath "$(dirname "$(realpath "$0")")/..")
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR
sources=$root/tests/regions/expressions package=$CARGO_TARGET_DIR/fuzz/package
kernels=400 seed=$(($(od -An -N4 -tu4 /dev/urandom) * 1000)) profile=both out=$CARGO_TARGET_DIR/fuzz/programs
while [ $# -gt 0 ]; do
  case $1 in
  --kernels) kernels=${2:?--kernels needs a number} && shift ;;
  --seed) seed=${2:?--seed needs a number} && shift ;;
  --profile) profile=${2:?--profile needs dev, release or both} && shift ;;
  --out) out=$(realpath -m "${2:?--out needs a folder}") && shift ;;
  -h | --help) usage && exit ;;
  *) fail "unknown option '$1'; see --help" ;;
  esac
  shift
done
[[ $kernels =~ ^[1-9][0-9]*$ && $seed =~ ^(0|[1-9][0-9]{0,17})$ ]] || fail "--kernels or --seed is not a valid number"
case $profile in
dev | release) profiles=("$profile") ;;
both) profiles=(release dev) ;;
*) fail "the profile is dev, release or both, not '$profile'" ;;
esac
[ ! -e "$out" ] || [ -f "$out/.fuzz" ] || [ -z "$(ls -A "$out")" ] || fail "$out exists and is not an earlier run's"

rm -rf "$out" "$package"
mkdir -p "$out" "$package"
touch "$out/.fuzz"
cd "$root"
rustc --edition 2024 -o "$package/write" "$sources/write.rs"
cp Cargo.lock "$package"
cat >"$package/Cargo.toml" <<END
workspace = {}
package = { name = "expressions", edition = "2024" }
dependencies.offload-rs.path = "$root"
profile.dev.debug = "line-tables-only"
profile.dev.package.expressions = { debug = false, incremental = false, strip = true }
profile.release.package.expressions.strip = true
END

# A program compiles its kernels one after another, so the GPU machine's cores need several programs.
per_program=10
for ((first = 0; first < kernels; first += per_program)); do
  last=$((first + per_program < kernels ? first + per_program - 1 : kernels - 1))
  name=${profiles[first / per_program % ${#profiles[@]}]}-$((seed + first))-$((seed + last))
  "$package/write" $((seed + first)) $((seed + last)) >"$package/$name.rs"
  printf '[[bin]]\nname = "%s"\npath = "%s"\n' "$name" "$sources/program.rs" >>"$package/Cargo.toml"
done

for profile in "${profiles[@]}"; do
  mapfile -t names < <(find "$package" -name "$profile-*.rs" -exec basename {} .rs \;)
  [ ${#names[@]} -gt 0 ] || continue
  cargo build --quiet --manifest-path "$package/Cargo.toml" --profile "$profile" "${names[@]/#/--bin=}"
  built=$CARGO_TARGET_DIR/${profile/dev/debug}
  for name in "${names[@]}"; do
    cp "$built/$name" "$out"
    # No later run has a use for these.
    rm -rf "${built:?}/$name"{,.d} "$built/deps/${name//-/_}"-*
  done
done

cat >"$out/run.sh" <<'END'
#!/bin/bash
# Usage: run.sh [LAUNCHES]. In each launch, every expression gets 256 new sets of inputs.
set -uo pipefail
cd "$(dirname "$0")" || exit
export OFFLOAD_TARGET=gpu
# Each program's lines stay together. A kernel that hangs gives status 124 after LIMIT seconds.
one='text=$(timeout "${LIMIT:-600}" "$1" "$0" 2>&1); status=$?; echo "$text ($1, status $status)"; [ $status = 0 ]'
if find . -type f -name '*-*-*' | sort | xargs -P "$(nproc)" -n 1 sh -c "$one" "${1:-8}"; then
  echo "Every expression agrees with the host."
else
  echo "FAILED: see above." && exit 1
fi
END
chmod +x "$out/run.sh"
du -sh "$out"
