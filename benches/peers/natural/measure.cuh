// Sizes, arrays and timing, by the method of ../../natural/measure.rs.
#pragma once
#include "../common.h"
#include "../device.cuh"

#define UNROLL _Pragma("unroll")

inline const bool quick = getenv("PEERS_QUICK");

inline int size(int full, int small) { return quick ? small : full; }
inline int blocks(int n, int each) { return (n + each - 1) / each; }
__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

// The step at which to check about 2,000 of n results. It is odd, so that it visits every column.
inline int sample_step(int n) { return n / 2000 | 1; }
template <class F> bool sampled(int n, int step, F ok) {
  return !count_bad(n / step, [&](size_t k) { return ok(int(k) * step); });
}

// Device memory at p, and a host copy that indexing reads.
template <class T> struct Array {
  size_t n;
  std::unique_ptr<T[]> host;
  Buffer<T> device;
  T *p;
  template <class F> Array(size_t n, F f) : n(n), host(filled<T>(n, f)), device(n, host.get()), p(device.p) {}
  const T &operator[](size_t i) const { return host[i]; }
  void download() { copy(host.get(), p, n); }
};
template <class T> auto all_of(T value) {
  return [=](size_t) { return value; };
}
inline auto noise_of(int salt) {
  return [=](size_t i) { return noise(i, salt); };
}
// Sums of products of small integers are exact in any order.
inline auto integers_below(int limit, int salt) {
  return [=](size_t i) { return std::floor(limit * noise(i, salt)); };
}

inline void finish() {
  CK(cudaGetLastError());
  CK(cudaStreamSynchronize(0));
}
// The seconds that work() takes, with the kernels that it starts.
template <class F> double waited(F work) {
  return seconds([&] { work(), finish(); });
}
// The median of the seconds that trial() returns, over a fifth of a second after one call to warm up.
template <class F> double median_trial(F trial) {
  double warm_up = trial(), start = now();
  if (quick) return warm_up;
  std::vector<double> times;
  do times.push_back(trial());
  while (now() - start < 0.2);
  return middle(times);
}
template <class F> double timed(F work) {
  return median_trial([&] { return waited(work); });
}
// Times one of CUB's calls. Given no memory, it only says how much it needs.
template <class F> void measure_cub(F call, const char *variant = "CUB") {
  size_t bytes = 0;
  CK(call(nullptr, bytes));
  Buffer<char> scratch(bytes);
  report_ms(variant, timed([&] { CK(call(scratch.p, bytes)); }));
}
// Resets the input of a workload that works in place.
template <class T> void restore(const Array<T> &original, T *to) { copy(to, original.p, original.n), finish(); }
