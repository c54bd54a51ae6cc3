// Error checks and device memory, shared by cuda.cu and natural.cu.
#pragma once
#include <cstdio>
#include <cstdlib>

#define CK(call) \
  if (cudaError_t e = (call)) fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(e)), _Exit(1)

template <class T> void copy(T *to, const T *from, size_t n) {
  CK(cudaMemcpy(to, from, n * sizeof(T), cudaMemcpyDefault));
}

// Device memory, or pinned host memory that kernels can address.
template <class T, bool Pin = false> struct Buffer {
  T *p;
  explicit Buffer(size_t n, const T *from = nullptr) {
    CK(Pin ? cudaMallocHost(&p, n * sizeof(T)) : cudaMalloc(&p, n * sizeof(T)));
    if (!from) return;
    copy(p, from, n);
    CK(cudaDeviceSynchronize());
  }
  ~Buffer() { Pin ? cudaFreeHost(p) : cudaFree(p); }
};
template <class T> using Pinned = Buffer<T, true>;
