#!/bin/bash
# Builds and runs the README's example as a user would, outside the checkout and with no cargo configuration: once from
# the packages of the working tree, and once from a git URL of HEAD. Each program must run on the CPU,
# and run its kernel on the simulator. It also installs offload-replay from its package.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD

fail() {
  echo "$0: $*" >&2
  exit 1
}

work=$(mktemp -d)
# Cargo names its copies of a git repository after it, so this name finds them again.
repository=$work/offload-${work##*.}
trap 'rm -rf "$work" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"${repository##*/}"-*' EXIT
unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS
export CARGO_TARGET_DIR=$work/target CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false

check_user() { # NAME DEPENDENCIES
  mkdir -p "$work/$1/src"
  printf '[package]\nname = "%s"\nedition = "2024"\n\n[workspace]\n\n[dependencies]\n%s\n' "$1" "$2" >"$work/$1/Cargo.toml"
  awk '/^```$/ && inside { exit } inside; /^```rust$/ { inside = 1 }' "$root/README.md" >"$work/$1/src/main.rs"
  # Both start from the workspace's versions, and so share their other dependencies.
  cp "$root/Cargo.lock" "$work/$1"
  (cd "$work/$1" && cargo run --quiet) || fail "$1 did not build and run the README's example"
  (cd "$work/$1" && OFFLOAD_INFO=1 "$root/scripts/simulate.sh" cargo run --quiet 2>&1) | grep 'launch.*saxpy.*GPU 0' ||
    fail "$1 did not run its kernel on the simulator"
  echo "$1 ran the README's example, on the CPU and on the simulator."
}

# The build below verifies them, as cargo would.
cargo package --quiet --workspace --exclude offload-simulator --no-verify --allow-dirty
patches=''
for archive in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xzf "$archive" -C "$work"
  folder=$(basename "$archive" .crate)
  for file in README.md LICENSE-MIT LICENSE-APACHE; do
    [ -s "$work/$folder/$file" ] || fail "the package $folder lacks $file"
  done
  # Nothing depends on a program.
  [ -f "$work/$folder/src/main.rs" ] || patches+="${folder%-[0-9]*.*.*} = { path = \"../$folder\" }"$'\n'
done
check_user from-packages $'offload-rs = "*"\n\n[patch.crates-io]\n'"$patches"

replay=$(echo "$work"/offload-replay-*/)
printf '\n[patch.crates-io]\n%s' "$patches" >>"$replay/Cargo.toml"
# Cargo would otherwise build the runtime again, optimised.
(cd "$replay" && cargo install --quiet --debug --path . --root "$work/installed") || fail "offload-replay did not install"
"$work/installed/bin/offload-replay" --info offload-replay/tests/replay/kept/version-1.offload | grep 'Exact: yes' ||
  fail "the installed offload-replay did not read a recorded launch"

# A repository of its own, since cargo cannot fetch from a shallow checkout.
git init --quiet "$repository"
git archive HEAD | tar -x -C "$repository"
git -C "$repository" add --all --force
git -C "$repository" -c user.name=check -c user.email= -c commit.gpgsign=false commit --quiet --message HEAD
check_user from-git "offload-rs = { git = \"file://$repository\" }"
