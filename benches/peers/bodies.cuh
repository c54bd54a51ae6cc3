// The n-body code that cuda.cu and natural.cu share.
#pragma once
#include "common.h"

struct HardwareRsqrt {
  BODY float operator()(float x) const { return rsqrtf(x); }
};

// A warp for each body, so n / 8 blocks of 256 threads.
__global__ void __launch_bounds__(256) nbody_by_warps(const Body *__restrict__ b, Body *__restrict__ out, int n) {
  int i = (blockIdx.x * 256 + threadIdx.x) / 32;
  Body p = b[i], acc{};
#pragma unroll 16
  for (int j = threadIdx.x % 32; j < n; j += 32) attract<HardwareRsqrt>(p, b[j], acc);
  for (int d = 16; d; d /= 2)
    acc = {acc.x + __shfl_xor_sync(~0u, acc.x, d), acc.y + __shfl_xor_sync(~0u, acc.y, d), acc.z + __shfl_xor_sync(~0u, acc.z, d)};
  if (threadIdx.x % 32 == 0) out[i] = acc;
}
