// Timing, inputs, loop bodies and result checks shared by openmp.cpp, cuda.cu and natural.cu,
// so that the programs measure exactly the same work. ../workloads mirrors them in Rust.
#pragma once
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#ifdef __CUDACC__
#define BODY __host__ __device__ inline
#else
#define BODY inline
#endif

// ---- Harness ----

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class F> double seconds(F f) {
  double t = now();
  f();
  return now() - t;
}

inline double middle(std::vector<double> t) {
  std::sort(t.begin(), t.end());
  return t[t.size() / 2];
}

// Calls made by median(reps, ...), the warm-up included. PEERS_QUICK=1 only checks results.
inline int calls(int reps) { return getenv("PEERS_QUICK") ? 1 : reps + 1 + reps / 10; }

// PEERS_BRIEF=1 leaves out the slow variants that the table of ../compare.sh does not use.
inline const bool every_variant = !getenv("PEERS_BRIEF");

// Median seconds of f() after warm-up.
template <class F> double median(int reps, F f) {
  std::vector<double> t;
  for (int i = calls(reps); i > 0; i--) {
    double s = seconds(f);
    if (i <= reps) t.push_back(s);
  }
  return middle(t);
}

inline const char *workload = "";
inline int failures = 0;

inline void report(const char *variant, double value, const char *unit) {
  printf("%s\t%s\t%.5g\t%s\n", workload, variant, value, unit);
  fflush(stdout);
}
inline void report_us(const char *variant, double s) { report(variant, s * 1e6, "us"); }
inline void report_ms(const char *variant, double s) { report(variant, s * 1e3, "ms"); }

// Marks the lines printed since the previous check as wrong.
inline void check(bool ok) {
  if (!ok) failures++, report("WRONG RESULT", NAN, "-");
}
inline bool near(double got, double want, double tol) {
  return std::fabs(got - want) <= tol * std::max(1.0, std::fabs(want));
}

// Time since the caller read the clock: PEERS_T0=$EPOCHREALTIME ./program startup
inline void report_since_spawn(const char *variant) {
  double t = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  if (const char *t0 = getenv("PEERS_T0")) report_ms(variant, t - atof(t0));
}

struct Workload {
  const char *name;
  void (*run)();
};

// Runs the workloads named on the command line, or all of them.
inline int run_workloads(int argc, char **argv, std::initializer_list<Workload> all) {
  int ran = 0;
  for (const Workload &w : all)
    if (argc == 1 || std::any_of(argv + 1, argv + argc, [&](char *a) { return !strcmp(a, w.name); }))
      workload = w.name, w.run(), ran++;
  if (ran < argc - 1) return fprintf(stderr, "unknown workload\n"), 2;
  return failures != 0;
}

// ---- Inputs ----

// A reproducible value in (0, 1) for element i of array `salt`.
BODY double noise(uint64_t i, int salt) {
  uint64_t z = (i * 8 + salt + 1) * 0x9e3779b97f4a7c15ull;
  z = (z ^ z >> 32) * 0xd6e8feb86659fd93ull;
  return ((z >> 40) + 0.5) / (1 << 24);
}

// Runs f(first, end) on a share of 0..n for each host core, and returns the results.
template <class F> auto on_all_cores(size_t n, F f) {
  size_t k = std::thread::hardware_concurrency();
  std::vector<decltype(f(n, n))> results(k);
  std::vector<std::thread> team;
  for (size_t t = 0; t < k; t++) team.emplace_back([&, t] { results[t] = f(n * t / k, n * (t + 1) / k); });
  for (std::thread &member : team) member.join();
  return results;
}

// The sum of f(i) over i < n.
template <class T, class F> T host_sum(size_t n, F f) {
  auto share = [&](size_t first, size_t end) {
    T sum = 0;
    for (size_t i = first; i < end; i++) sum += f(i);
    return sum;
  };
  T total = 0;
  for (T sum : on_all_cores(n, share)) total += sum;
  return total;
}

// Counts the i < n for which ok(i) is false.
template <class F> size_t count_bad(size_t n, F ok) {
  return host_sum<size_t>(n, [&](size_t i) { return !ok(i); });
}

// An ordinary pageable array with element i set to f(i).
template <class T, class F> std::unique_ptr<T[]> filled(size_t n, F f) {
  std::unique_ptr<T[]> p(new T[n]);
  count_bad(n, [&](size_t i) { return p[i] = f(i), true; });
  return p;
}
template <class T> auto random_array(size_t n, int salt, double lo, double hi) {
  return filled<T>(n, [=](size_t i) { return T(lo + (hi - lo) * noise(i, salt)); });
}
template <class T> auto poisoned(size_t n) {
  return filled<T>(n, [](size_t) { return T(-1); });
}

// ---- Workloads ----

// stream: c = a; b = s c; c = a + b; a = b + s c; dot(a, b), with a drawn from (1, 2).
// Each array has 1 GiB. The dot product sums in double, since a float cannot count this many terms.
constexpr int STREAM_BYTES = 1 << 30;
constexpr double STREAM_S = 0.4;
template <class T> void report_stream(std::string loop, std::string tag, int arrays, double s) {
  report((loop + (sizeof(T) == 8 ? " f64" : " f32") + tag).c_str(), double(arrays) * STREAM_BYTES / s / 1e9, "GB/s");
}
template <class T> bool stream_ok(const T *a, const T *b, double dot) {
  size_t n = STREAM_BYTES / sizeof(T);
  double want = host_sum<double>(n, [&](size_t i) { return a[i] * b[i]; }), s = STREAM_S;
  return near(dot, want, 1e-9) && !count_bad(n, [&](size_t i) {
    return near(a[i], (1 + noise(i, 0)) * (2 * s + s * s), sizeof(T) == 8 ? 1e-14 : 1e-6);
  });
}

// launch, map-small, reduce-small, threads: counters start at their index and go up by one.
constexpr int LATENCY_REPS = 2000, BURST = 10000, SMALL_N = 128, SUM_N = 4096, SUMS = 32;
constexpr int THREADS = 16, REGIONS = 4096, REGION_N = (1 << 20) / sizeof(int);
constexpr double SUM_WANT = SUM_N * (SUM_N + 1) / 2;
inline auto counters(size_t n) {
  return filled<int>(n, [](size_t i) { return int(i); });
}
inline bool counted(const int *x, size_t n, int times) {
  return !count_bad(n, [&](size_t i) { return x[i] == int(i) + times; });
}
inline auto addends() {
  return filled<double>(SUM_N, [](size_t i) { return i + 1.0; });
}

// concurrent: 64 regions, each too small to fill a GPU.
constexpr int CALLERS = 64, POW_N = 1024;
BODY double pow_chain(int i) {
  double sum = 0, base = 1.001 + i * 1e-7;
  for (int j = 0; j < 512; j++) sum += sqrt(pow(base, double(j)));
  return sum;
}
inline bool pow_ok(const double *out) {
  return !count_bad(CALLERS * POW_N / 61, [&](size_t k) { return near(out[k * 61], pow_chain(k * 61), 1e-12); });
}

// map-large: y += 2 x, on small integers so that the check is exact.
constexpr int SAXPY_N = 1 << 28;
inline float saxpy_x(size_t i) { return 1 + i % 251; }
inline float saxpy_y(size_t i) { return 1 + i % 1021; }
inline bool saxpy_ok(const float *y, int times) {
  return !count_bad(SAXPY_N, [&](size_t i) { return y[i] == saxpy_y(i) + 2 * times * saxpy_x(i); });
}

// black-scholes: European call and put prices.
constexpr int OPTIONS = 1 << 26;
BODY void price(float s, float k, float t, float &call, float &put) {
  const float r = 0.02f, v = 0.3f, vt = v * sqrtf(t), kd = k * expf(-r * t);
  float d1 = (logf(s / k) + (r + 0.5f * v * v) * t) / vt, d2 = d1 - vt;
  float c = 0.5f * (s * (1 + erff(d1 * 0.70710678f)) - kd * (1 + erff(d2 * 0.70710678f)));
  call = c, put = c - s + kd;
}
struct Options {
  std::unique_ptr<float[]> s = random_array<float>(OPTIONS, 0, 5, 30), k = random_array<float>(OPTIONS, 1, 1, 100),
                           t = random_array<float>(OPTIONS, 2, 0.25, 10), call = poisoned<float>(OPTIONS),
                           put = poisoned<float>(OPTIONS);
  bool ok() const {
    return !count_bad(OPTIONS / 61, [&](size_t i) {
      float c, p;
      i *= 61, price(s[i], k[i], t[i], c, p);
      return near(call[i], c, 1e-4) && near(put[i], p, 1e-4);
    });
  }
};

// mandelbrot: iteration counts on [-2, 1] x [-1.5, 1.5].
constexpr int SIDE = 4096;
BODY int escape(int row, int col) {
  float cx = -2 + col * (3.0f / SIDE), cy = -1.5f + row * (3.0f / SIDE), x = 0, y = 0;
  int n = 0;
  for (; n < 256 && x * x + y * y <= 4; n++) {
    float t = x * x - y * y + cx;
    y = 2 * x * y + cy, x = t;
  }
  return n;
}
inline bool mandelbrot_ok(const int *out) { // Fused multiply-adds change a few boundary pixels.
  size_t n = SIDE * SIDE / 61;
  return count_bad(n, [&](size_t k) { return out[k * 61] == escape(k * 61 / SIDE, k * 61 % SIDE); }) < n / 200;
}

// jacobi: one sweep over the interior.
constexpr int GRID = 8192;
BODY double relax(const double *a, int i) { return 0.2 * (a[i] + a[i - 1] + a[i + 1] + a[i - GRID] + a[i + GRID]); }
inline bool jacobi_ok(const double *a, const double *b) {
  return !count_bad(GRID * GRID, [&](size_t i) {
    bool edge = i / GRID % (GRID - 1) == 0 || i % GRID % (GRID - 1) == 0;
    return near(b[i], edge ? -1 : relax(a, i), 1e-14);
  });
}

// nbody: the accelerations of one step.
constexpr int BODIES = 65536;
struct alignas(16) Body {
  float x, y, z, m;
};
struct ExactRsqrt {
  BODY float operator()(float x) const { return 1 / sqrtf(x); }
};
template <class Rsqrt = ExactRsqrt> BODY void attract(Body p, Body q, Body &acc) {
  float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
  float r = Rsqrt()(dx * dx + dy * dy + dz * dz + 1e-3f), f = q.m * r * r * r;
  acc.x += dx * f, acc.y += dy * f, acc.z += dz * f;
}
template <class Rsqrt = ExactRsqrt> BODY Body acceleration(const Body *b, int i) {
  Body p = b[i], acc{};
  for (int j = 0; j < BODIES; j++) attract<Rsqrt>(p, b[j], acc);
  return acc;
}
inline auto bodies(int salt) {
  return filled<Body>(BODIES, [=](size_t i) {
    auto u = [=](int k) { return float(noise(i, salt + k)); };
    return Body{u(0), u(1), u(2), (1 + u(3)) / BODIES};
  });
}
inline bool nbody_ok(const Body *b, const Body *acc) {
  return !count_bad(BODIES / 251, [&](size_t k) {
    // The reference adds in order, and has more rounding error than a sum by a warp.
    Body want = acceleration(b, k * 251), got = acc[k * 251];
    return near(got.x, want.x, 2e-4) && near(got.y, want.y, 2e-4) && near(got.z, want.z, 2e-4);
  });
}

// histogram: 256 bins of uniform bytes, delivered to the host.
constexpr int BYTES = 1 << 28;
struct Bytes {
  std::unique_ptr<uint8_t[]> data = random_array<uint8_t>(BYTES, 0, 0, 256);
  unsigned want[256] = {};
  Bytes() {
    auto share = [&](size_t first, size_t end) {
      std::vector<unsigned> bins(256);
      for (size_t i = first; i < end; i++) bins[data[i]]++;
      return bins;
    };
    for (auto &bins : on_all_cores(BYTES, share))
      for (int b = 0; b < 256; b++) want[b] += bins[b];
  }
  bool ok(const unsigned *bins) const { return !memcmp(bins, want, sizeof want); }
};

// matmul: the naive product of two square matrices, whose order the kernel learns at run time.
constexpr int ORDER = 2048;
BODY float product_element(int n, const float *a, const float *b, int row, int col) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
  return sum;
}
struct Matrices {
  int n = ORDER;
  std::unique_ptr<float[]> a = random_array<float>(n * n, 0, 0, 1), b = random_array<float>(n * n, 1, 0, 1),
                           c = poisoned<float>(n * n);
  bool ok() const {
    return !count_bad(n * n / 251, [&](size_t k) {
      return near(c[k * 251], product_element(n, a.get(), b.get(), k * 251 / n, k * 251 % n), 1e-5);
    });
  }
};

// spmv: y = A x, where A is in compressed sparse rows of 8 to 24 entries, scattered over a band.
constexpr int SPARSE_ROWS = 1 << 21, BAND = 8192;
BODY double row_dot(const int *starts, const int *columns, const double *values, const double *x, int row) {
  double sum = 0;
  for (int k = starts[row], end = starts[row + 1]; k < end; k++) sum += values[k] * x[columns[k]];
  return sum;
}
struct Sparse {
  int entries;
  std::unique_ptr<int[]> starts{new int[SPARSE_ROWS + 1]()}, columns;
  std::unique_ptr<double[]> values, x = random_array<double>(SPARSE_ROWS, 3, 0, 1), y = poisoned<double>(SPARSE_ROWS);
  Sparse() {
    for (int row = 0; row < SPARSE_ROWS; row++) starts[row + 1] = starts[row] + int(8 + 17 * noise(row, 0));
    entries = starts[SPARSE_ROWS];
    values = random_array<double>(entries, 2, 0, 1);
    columns.reset(new int[entries]);
    count_bad(SPARSE_ROWS, [&](size_t row) {
      for (int k = starts[row]; k < starts[row + 1]; k++) columns[k] = (row + int(BAND * noise(k, 1))) % SPARSE_ROWS;
      return true;
    });
  }
  bool ok() const {
    return !count_bad(SPARSE_ROWS, [&](size_t row) {
      return near(y[row], row_dot(starts.get(), columns.get(), values.get(), x.get(), row), 1e-13);
    });
  }
};
