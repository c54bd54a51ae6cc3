#!/bin/bash
# Assembles every kernel of the tests and examples with ptxas, which needs no GPU.
# Usage: check-ptx.sh [DIR]. With DIR, checks the kernels that a build with OFFLOAD_DUMP=DIR wrote, and builds nothing.
set -euo pipefail

if ! command -v ptxas >/dev/null; then
  if [ -n "${CI:-}" ]; then
    echo "ptxas is not on the PATH, and CI may not skip this check." >&2
    exit 1
  fi
  echo "SKIPPED: ptxas is not on the PATH. It is in the CUDA toolkit, and in the Python package nvidia-cuda-nvcc-cu12."
  exit
fi

if [ $# -gt 0 ]; then
  dump=$1
else
  cd "$(dirname "$0")/.."
  dump=$(realpath -m "${CARGO_TARGET_DIR:-target}/ptx")
  rm -rf "$dump"
  mkdir -p "$dump"
  # Only a crate that is compiled now writes its kernels.
  cargo clean --quiet --package offload-rs
  OFFLOAD_DUMP=$dump cargo test --workspace --no-run
fi

# The kernel in the test of a long body would take minutes.
wanted=(-name '*.ptx' -not -name '*-follow_all_line*')
kernels=$(find "$dump" "${wanted[@]}" | wc -l)
if [ "$kernels" -eq 0 ]; then
  echo "No kernel was found in $dump." >&2
  exit 1
fi

# sm_75 is the oldest GPU that kernels are compiled for.
find "$dump" "${wanted[@]}" -print0 |
  xargs -0 -P "$(nproc)" -n 1 sh -c 'ptxas --gpu-name sm_75 -o /dev/null "$0" || { echo "ptxas rejected $0" >&2; exit 1; }'
echo "ptxas assembled all $kernels kernels."
