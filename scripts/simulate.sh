#!/bin/bash
# Runs a command with the simulator in the place of NVIDIA's driver. See simulator/README.md.
set -euo pipefail

if [ $# -eq 0 ] || [ "$1" = -h ] || [ "$1" = --help ]; then
  cat <<END
Usage: $0 COMMAND...    (from any folder, such as: $0 cargo test)
  OFFLOAD_SIMULATOR_SEED             decides the order of streams and of threads (default: 0)
  OFFLOAD_SIMULATOR_GPUS             default: 1
  OFFLOAD_SIMULATOR_MEMORY           the bytes of each GPU, which may end in K, M or G (default: 4G)
  OFFLOAD_SIMULATOR_PINNED_MEMORY    the bytes that can be pinned (default: no limit)
  OFFLOAD_SIMULATOR_MULTIPROCESSORS  of each GPU; each holds 256 threads (default: 3)
  OFFLOAD_SIMULATOR_RECORD           an empty folder, for the PTX that runs and each launch's count of instructions
END
  exit $(($# == 0 ? 2 : 0))
fi

root=$(realpath "$(dirname "$(realpath "$0")")/..")
# Cargo puts neither folder on any program's library path.
build=$root/target/simulator
driver=$build/driver
mkdir -p "$driver"

(
  flock 9
  # The caller's settings are meant for the caller's program, and would slow the simulator or rebuild it each time.
  cd "$root"
  unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_INCREMENTAL RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER \
    "${!CARGO_BUILD_@}" "${!CARGO_PROFILE_@}" "${!CARGO_TARGET_@}"
  library=$(cargo rustc --quiet --release --package offload-simulator --lib --crate-type cdylib --target-dir "$build" \
    --message-format=json-render-diagnostics 9>&- </dev/null | sed -n 's/.*"\([^"]*liboffload_simulator\.so\)".*/\1/p')
  # A rename, so that a program that is starting never finds the library missing or half written.
  if ! cmp -s "$library" "$driver/libcuda.so.1"; then
    cp "$library" "$build/new.so"
    mv "$build/new.so" "$driver/libcuda.so.1"
  fi
  # A program's own cudarc tries this name first, and must not find a real driver under it.
  [ -L "$driver/libcuda.so" ] || ln -s libcuda.so.1 "$driver/libcuda.so"
) 9>"$build/lock"

export LD_LIBRARY_PATH=$driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} OFFLOAD_TARGET=gpu OFFLOAD_SIMULATOR=1
exec "$@"
