// CUB's scan, selection and reductions, with their scratch memory and their outputs allocated beforehand.
#pragma once
#include "measure.cuh"
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

namespace ordered {
inline unsigned number(size_t i) { return unsigned(noise(i, 0) * 16); }
inline int length() { return size(1 << 28, 9000); }

inline void scan() {
  int n = length();
  Array<unsigned> x(n, number), sums(n, all_of(0u));
  measure_cub([&](void *at, size_t &bytes) { return cub::DeviceScan::InclusiveSum(at, bytes, x.p, sums.p, n); }, "u32");
  sums.download();
  check(!count_bad(n - 1, [&](size_t i) { return sums[i] + x[i + 1] == sums[i + 1]; }));

  Array<float> y(n, number), floats(n, all_of(0.0f));
  measure_cub([&](void *at, size_t &bytes) { return cub::DeviceScan::InclusiveSum(at, bytes, y.p, floats.p, n); }, "f32");
  floats.download();
  check(!count_bad(n, [&](size_t i) { return std::abs(floats[i] - double(sums[i])) <= 1e-3 * sums[i]; }));
}

struct IsOdd {
  BODY bool operator()(unsigned x) const { return x % 2; }
};

inline void keep() {
  int n = length();
  Array<unsigned> x(n, number), kept(n, all_of(0u));
  Array<int> count(1, all_of(0));
  measure_cub([&](void *at, size_t &bytes) { return cub::DeviceSelect::If(at, bytes, x.p, kept.p, count.p, n, IsOdd()); });
  kept.download(), count.download();
  int next = 0;
  bool ok = true;
  for (int i = 0; i < n; i++) ok &= x[i] % 2 == 0 || kept[next++] == x[i];
  check(ok && next == count[0]);
}

// One pass over the numbers, which is the least that a search, a fold or an extremum can take.
inline void sum() {
  int n = length();
  Array<unsigned> x(n, number), total(1, all_of(0u));
  measure_cub([&](void *at, size_t &bytes) { return cub::DeviceReduce::Sum(at, bytes, x.p, total.p, n); });
  total.download();
  unsigned expected = 0;
  for (int i = 0; i < n; i++) expected += x[i];
  check(total[0] == expected);
}
} // namespace ordered
