// CUB's stable sorts, from one array into another, with their scratch memory allocated beforehand.
#pragma once
#include "measure.cuh"
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

namespace sorts {
struct alignas(16) Record {
  double key;
  unsigned from, payload;
};
struct ByKey {
  BODY bool operator()(const Record &a, const Record &b) const { return a.key < b.key; }
};

inline unsigned key(size_t i) { return unsigned(noise(i, 0) * 65536) << 16 | unsigned(noise(i, 1) * 65536); }

// Ascending pairs of a key and its first index, which all occur in the input, are its stable sort.
template <class In, class Out> bool is_stable_sort(size_t n, In key_at, Out pair_at) {
  return !count_bad(n, [&](size_t i) {
    auto [key, from] = pair_at(i);
    return from < n && key == key_at(from) && (i == 0 || pair_at(i - 1) < pair_at(i));
  });
}

inline void keys() {
  int n = size(1 << 26, 6000);
  Array<unsigned> in(n, key), out(n, all_of(0u));
  measure_cub([&](void *scratch, size_t &bytes) { return cub::DeviceRadixSort::SortKeys(scratch, bytes, in.p, out.p, n); });
  out.download();
  uint64_t difference = 0;
  for (int i = 0; i < n; i++) difference += uint64_t(out[i]) - in[i];
  check(difference == 0 && !count_bad(n - 1, [&](size_t i) { return out[i] <= out[i + 1]; }));
}

inline void pairs() {
  int n = size(1 << 26, 6000);
  Array<unsigned> in(n, key), indices(n, [](size_t i) { return unsigned(i); }), out(n, all_of(0u)), from(n, all_of(0u));
  measure_cub([&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, in.p, out.p, indices.p, from.p, n);
  });
  out.download(), from.download();
  check(is_stable_sort(n, key, [&](size_t i) { return std::pair(out[i], from[i]); }));
}

inline void records() {
  int n = size(1 << 24, 6000);
  Array<Record> in(n, [](size_t i) { return Record{noise(i, 0), unsigned(i), unsigned(noise(i, 1) * 1e9)}; });
  Array<Record> out(n, all_of(Record{}));
  measure_cub([&](void *scratch, size_t &bytes) {
    return cub::DeviceMergeSort::StableSortKeysCopy(scratch, bytes, in.p, out.p, n, ByKey());
  });
  out.download();
  check(is_stable_sort(n, noise_of(0), [&](size_t i) { return std::pair(out[i].key, out[i].from); }));
}
} // namespace sorts
