#!/bin/bash
# Builds cuda.cu or natural.cu with the nvcc on the PATH. The first needs only the NVIDIA driver to run, and the
# second also cuBLAS and cuSPARSE.
# Usage: build-cuda.sh PROGRAM [cuda|natural]. GPU_ARCH (such as sm_90) names the GPU where this machine has none.
set -euo pipefail
libraries=()
[ "${2:-cuda}" = cuda ] || libraries=(-lcublas -lcusparse)
nvcc -arch="${GPU_ARCH:-native}" -O3 -std=c++20 --extended-lambda \
  "$(dirname "$0")/${2:-cuda}.cu" -o "${1:?usage: build-cuda.sh PROGRAM [cuda|natural]}" "${libraries[@]}"
