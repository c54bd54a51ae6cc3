#!/bin/bash
# Builds the kernels of tests/toolchains with other compilers than the usual one, and runs them on the simulator.
set -euo pipefail

usage() {
  cat <<END
Usage: $0 [TOOLCHAIN [ARGUMENT...]]
With no argument, it tries the newest stable Rust on conda-forge, and then that with LLVM 23 and the v0 mangling.
  TOOLCHAIN    +NAME for one of rustup's, such as +beta; a folder with bin/rustc and bin/cargo; or "conda"
  ARGUMENT...  for \`cargo test\` in the workspace, in place of tests/toolchains. For example: --test regions
END
}
[[ ${1:-} != -* ]] || { usage; exit; }

# A folder is relative to where the caller is.
[ ! -d "${1:-}" ] || set -- "$(realpath "$1")" "${@:2}"
cd "$(dirname "$0")/.."
work=$(realpath -m "${CARGO_TARGET_DIR:-target}/toolchains")

# Installs packages of conda-forge, anew each time so that they are the newest, in a folder of this name.
install() {
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on the PATH, and this check needs it to install $2." >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$work/$1" --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# The system's linker serves, so conda's C compiler is left out.
install_rust() {
  install rust rust "rust-std-$(uname -m)-unknown-linux-gnu" --no-deps
}

# Runs `cargo test` with the toolchain in a folder. The simulator itself is built with the usual one.
test_with() {
  local toolchain=$1
  shift
  scripts/simulate.sh env PATH="$toolchain/bin:$PATH" RUSTC="$toolchain/bin/rustc" RUSTDOC="$toolchain/bin/rustdoc" \
    CARGO_TARGET_DIR="$work/build-$(basename "$toolchain")" ${preload:+LD_PRELOAD="$preload"} cargo test "$@"
}

# Takes a toolchain's folder, the major version of the LLVM that must compile the kernels, and arguments for cargo.
test_kernels() {
  local dumps dump
  dumps=$work/dumps-$(basename "$1")
  dump=$dumps/$2-$(date +%s)
  # The package starts from the workspace's versions. A new folder for the dump makes cargo build the kernels again.
  cp Cargo.lock tests/toolchains/Cargo.lock
  rm -rf "$dumps"
  echo "== [$SECONDS s] $("$1/bin/rustc" --version), LLVM $2" "${@:3}"
  # With a target named, flags do not rebuild the macros.
  OFFLOAD_DUMP=$dump test_with "$1" --quiet --manifest-path tests/toolchains/Cargo.toml \
    --target "$("$1/bin/rustc" --print host-tuple)" "${@:3}"
  # The loader only warns of a library that it cannot preload.
  if [ "$(head -qn1 "$dump"/*.ll | sed 's/\..*//' | sort -u)" != "; Compiled by LLVM $2" ]; then
    echo "The kernels in $dump were not compiled by LLVM $2." >&2
    exit 1
  fi
}

own_llvm() {
  "$1/bin/rustc" -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p'
}

preload=
case ${1:-conda} in
  conda) install_rust; toolchain=$work/rust ;;
  +*) toolchain=$(rustc "$1" --print sysroot) ;;
  *) toolchain=$1 ;;
esac
[ -x "$toolchain/bin/rustc" ] || { usage >&2; exit 2; }

if [ $# -gt 1 ]; then
  test_with "$toolchain" "${@:2}"
  exit
fi
test_kernels "$toolchain" "$(own_llvm "$toolchain")"

# The builder finds LLVM's functions by name, and so gets the preloaded ones, while rustc keeps its own by their
# versions. An LLVM reads the bitcode of older ones only.
if [ $# -eq 0 ] && [ "$(own_llvm "$toolchain")" -lt 23 ]; then
  install llvm libllvm23
  preload=$work/llvm/lib/libLLVM-23.so
  test_kernels "$toolchain" 23 --config 'build.rustflags = ["-Csymbol-mangling-version=v0"]'
fi
echo "== [$SECONDS s] The kernels work with each toolchain."
