// The baselines of ../../natural/teams. Each has the team size, or the grid, that is fastest on an H100.
#pragma once
#include "../bodies.cuh"
#include "libraries.cuh"
#include "measure.cuh"
#include "suites.cuh"
#include <cooperative_groups.h>

namespace teams {
// A team of up to 32 threads is a part of a warp, and a larger one is a block.
constexpr int threads_for(int team) { return team > 32 ? team : 256; }
template <int T> __device__ size_t team_index() { return (size_t(blockIdx.x) * blockDim.x + threadIdx.x) / T; }

// Every member gets the result.
template <int T, class V, class Op> __device__ V reduce(V v, Op op) {
  UNROLL for (int d = (T < 32 ? T : 32) / 2; d; d /= 2) v = op(v, __shfl_xor_sync(~0u, v, d));
  if constexpr (T > 32) {
    __shared__ V part[T / 32];
    if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
    __syncthreads();
    v = part[threadIdx.x % (T / 32)];
    __syncthreads();
    UNROLL for (int d = T / 64; d; d /= 2) v = op(v, __shfl_xor_sync(~0u, v, d));
  }
  return v;
}
template <int T, class V> __device__ V sum_over(V v) {
  return reduce<T>(v, [](V a, V b) { return a + b; });
}
} // namespace teams

namespace softmax {
using namespace teams;

template <int T>
__global__ void __launch_bounds__(threads_for(T)) rows(int width, const float *__restrict__ x, float *__restrict__ y) {
  x += team_index<T>() * width, y += team_index<T>() * width;
  float top = -INFINITY, sum = 0;
#pragma unroll 4
  for (int j = threadIdx.x % T; j < width; j += T) top = fmaxf(top, x[j]);
  top = reduce<T>(top, [](float a, float b) { return fmaxf(a, b); });
#pragma unroll 4
  for (int j = threadIdx.x % T; j < width; j += T) sum += expf(x[j] - top);
  float scale = 1 / sum_over<T>(sum);
#pragma unroll 4
  for (int j = threadIdx.x % T; j < width; j += T) y[j] = expf(x[j] - top) * scale;
}

// N elements of a row of T * N, in each member's registers and moved 16 bytes at a time.
template <int T, int N> struct Slice {
  struct alignas(16) Four {
    float v[4];
  } e[N / 4];
  __device__ size_t place(int k) { return team_index<T>() * (T * N / 4) + k * T + threadIdx.x % T; }
  __device__ float load(const float *x) {
    float top = -INFINITY;
    UNROLL for (int k = 0; k < N / 4; k++) e[k] = ((const Four *)x)[place(k)];
    UNROLL for (int k = 0; k < N; k++) top = fmaxf(top, e[k / 4].v[k % 4]);
    return reduce<T>(top, [](float a, float b) { return fmaxf(a, b); });
  }
  __device__ float exponentiate(float top) {
    float sum = 0;
    UNROLL for (int k = 0; k < N; k++) sum += e[k / 4].v[k % 4] = expf(e[k / 4].v[k % 4] - top);
    return sum_over<T>(sum);
  }
  __device__ void store(float *y, float scale) {
    UNROLL for (int k = 0; k < N; k++) e[k / 4].v[k % 4] *= scale;
    UNROLL for (int k = 0; k < N / 4; k++) ((Four *)y)[place(k)] = e[k];
  }
};

template <int T, int N> __global__ void in_registers(const float *__restrict__ x, float *__restrict__ y) {
  Slice<T, N> slice;
  float sum = slice.exponentiate(slice.load(x));
  slice.store(y, 1 / sum);
}

#if __CUDA_ARCH_LIST__ >= 900
// A row of 131,072 in the registers of a cluster of 8 blocks.
__global__ void __cluster_dims__(8) __launch_bounds__(512, 2) in_cluster(const float *__restrict__ x, float *__restrict__ y) {
  __shared__ float2 mine;
  auto cluster = cooperative_groups::this_cluster();
  Slice<512, 32> slice;
  float top = slice.load(x), sum = slice.exponentiate(top);
  if (threadIdx.x == 0) mine = {top, sum};
  cluster.sync();
  float2 part = *cluster.map_shared_rank(&mine, threadIdx.x % 8);
  float all = reduce<8>(part.x, [](float a, float b) { return fmaxf(a, b); });
  float scale = expf(top - all) / sum_over<8>(part.y * expf(part.x - all));
  cluster.sync();
  slice.store(y, scale);
}
#endif

template <class F> void variant(const char *name, int width, const Array<float> &x, F launch) {
  Array<float> y(x.n, all_of(NAN));
  report_ms(name, timed([&] { launch(y.p); }));
  y.download();
  check(sampled(x.n, sample_step(x.n), [&](int at) {
    double sum = 0;
    for (int j = 0; j < width; j++) sum += exp(double(x[at / width * width + j]));
    return near(y[at] * sum / exp(double(x[at])), 1, 1e-4);
  }));
}

template <int T> void shape(const char *name, int width, const Array<float> &x) {
  variant(name, width, x, [&](float *y) { rows<T><<<x.n / width * T / threads_for(T), threads_for(T)>>>(width, x.p, y); });
}

inline void run() {
  Array<float> x(size(1 << 25, 1 << 13), [](size_t i) { return 8 * noise(i, 0) - 4; });
  shape<8>("short rows", 32, x);
  shape<256>("middling rows", size(1024, 256), x);
  shape<1024>("long rows", size(131072, 4096), x);
  if (quick) return;
  variant("short rows, in registers", 32, x, [&](float *y) { in_registers<8, 4><<<x.n / 4 / 256, 256>>>(x.p, y); });
  variant("middling rows, in registers", 1024, x, [&](float *y) { in_registers<32, 32><<<x.n / 32 / 256, 256>>>(x.p, y); });
#if __CUDA_ARCH_LIST__ >= 900
  variant("long rows, in a cluster's registers", 131072, x, [&](float *y) { in_cluster<<<x.n / 32 / 512, 512>>>(x.p, y); });
#endif
}
} // namespace softmax

namespace gemv {
using namespace teams;

template <int T>
__global__ void __launch_bounds__(threads_for(T))
    multiply(int width, const float *__restrict__ a, const float *__restrict__ x, float *__restrict__ y) {
  a += team_index<T>() * width;
  float sum = 0;
#pragma unroll 4
  for (int k = threadIdx.x % T; k < width; k += T) sum += a[k] * x[k];
  sum = sum_over<T>(sum);
  if (threadIdx.x % T == 0) y[team_index<T>()] = sum;
}

template <int T> void shape(const char *name, int width, const Array<float> &a) {
  Array<float> x(width, integers_below(4, 1)), y(a.n / width, all_of(-1));
  auto verify = [&] {
    y.download();
    check(sampled(y.n, sample_step(y.n), [&](size_t row) {
      float want = 0;
      for (int k = 0; k < width; k++) want += a[row * width + k] * x[k];
      return y[row] == want;
    }));
  };
  report_ms(name, timed([&] { multiply<T><<<y.n * T / threads_for(T), threads_for(T)>>>(width, a.p, x.p, y.p); }));
  verify();
  libraries::matrix_times_vector(std::string(name) + ", ", width, a.p, x.p, y), verify();
}

inline void run() {
  Array<float> a(size(1 << 28, 1 << 14), integers_below(4, 0));
  shape<8>("short rows", 64, a);
  shape<256>("middling rows", size(1 << 14, 256), a);
  shape<1024>("long rows", size(1 << 20, 4096), a);
}
} // namespace gemv

namespace ragged {
using namespace teams;
constexpr int TEAM = 16;

struct Product {
  int rows;
  const int *__restrict__ starts, *__restrict__ columns;
  const double *__restrict__ values, *__restrict__ x;
  double *__restrict__ y;
};

template <int T> __device__ void row_product(const Product &m, int row, int first, int end, bool stores) {
  double sum = 0;
#pragma unroll 4
  for (int k = first + threadIdx.x % T; k < end; k += T) sum += __ldg(m.values + k) * __ldg(m.x + __ldg(m.columns + k));
  sum = sum_over<T>(sum);
  if (stores && threadIdx.x % T == 0) m.y[row] = sum;
}

__global__ void one_size(Product m) {
  int row = team_index<TEAM>();
  row_product<TEAM>(m, row, m.starts[row], m.starts[row + 1], true);
}

// A row that would give each member over 32 entries is left to the whole block.
__global__ void two_sizes(Product m) {
  __shared__ int left[256 / TEAM], count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  int row = team_index<TEAM>(), first = m.starts[row], end = m.starts[row + 1];
  bool is_brief = end - first <= 32 * TEAM;
  if (!is_brief && threadIdx.x % TEAM == 0) left[atomicAdd(&count, 1)] = row;
  row_product<TEAM>(m, row, first, is_brief ? end : first, is_brief);
  __syncthreads();
  for (int k = 0; k < count; k++) row_product<256>(m, left[k], m.starts[left[k]], m.starts[left[k] + 1], true);
}

template <class Length> void matrix(const char *name, void (*kernel)(Product), int rows, int band, Length length) {
  std::vector<int> ends(rows + 1), places;
  for (int row = 0; row < rows; row++) {
    int len = std::min(int(length(noise(row, 0))), band), left = std::clamp(row - band / 2, 0, rows - band), gap = band / len;
    for (int k = 0; k < len; k++) places.push_back(left + k * gap + int(noise(places.size(), 3) * gap));
    ends[row + 1] = places.size();
  }
  Array<int> starts(rows + 1, [&](int row) { return ends[row]; }), columns(places.size(), [&](int k) { return places[k]; });
  Array<double> values(places.size(), noise_of(1)), x(rows, noise_of(2)), y(rows, all_of(-1));
  auto verify = [&] {
    y.download();
    check(sampled(rows, 1, [&](int row) { return near(y[row], row_dot(&starts[0], &columns[0], &values[0], &x[0], row), 1e-12); }));
  };
  report_ms(name, timed([&] { kernel<<<rows * TEAM / 256, 256>>>({rows, starts.p, columns.p, values.p, x.p, y.p}); }));
  verify();
  libraries::sparse_product(std::string(name) + ", ", starts, columns, values, x, y), verify();
}

inline void run() {
  matrix("100 a row", one_size, size(1 << 20, 320), size(2048, 256), [](double u) { return 80 + 41 * u; });
  int rows = size(1 << 21, 1600);
  matrix("power law", two_sizes, rows, rows, [](double u) { return std::min(1e5, 6 * pow(u, -1 / 1.2)); });
}
} // namespace ragged

namespace pairs {
inline void run() {
  int n = size(65536, 96);
  Array<Body> out(n, all_of(Body{NAN})), b(n, [=](int i) {
    auto u = [=](int salt) { return float(noise(i, salt)); };
    return Body{u(0), u(1), u(2), (1 + u(3)) / n};
  });
  report_ms("a warp for each body", timed([&] { nbody_by_warps<<<n / 8, 256>>>(b.p, out.p, n); }));
  out.download();
  check(sampled(n, size(251, 1), [&](int i) {
    Body want{}, got = out[i];
    for (int j = 0; j < n; j++) attract(b[i], b[j], want);
    return near(got.x, want.x, 2e-4) && near(got.y, want.y, 2e-4) && near(got.z, want.z, 2e-4);
  }));
}
} // namespace pairs

// Whole solvers as one cooperative launch, in which every thread runs the outer code.
namespace whole {
#define EACH(i, n) for (int i = thread_x(); i < n; i += gridDim.x * blockDim.x)

__device__ inline void barrier() { cooperative_groups::this_grid().sync(); }

template <class... A> void launch(void (*kernel)(A...), int blocks, int threads, A... arguments) {
  void *pointers[] = {&arguments...};
  CK(cudaLaunchCooperativeKernel((void *)kernel, blocks, threads, pointers));
}
} // namespace whole

namespace cg {
using namespace whole;
constexpr int BLOCKS = 64;

// One barrier is enough, since every block adds all partial sums. Two sums in a row use different `partials`.
template <int T> __device__ double grid_sum(double v, double *partials) {
  v = teams::sum_over<T>(v);
  if (threadIdx.x == 0) partials[blockIdx.x] = v;
  barrier();
  return teams::sum_over<T>(threadIdx.x < BLOCKS ? __ldcg(partials + threadIdx.x) : 0);
}

BODY double laplacian(const double *u, int i, int n) { return 2 * u[i] - (i ? u[i - 1] : 0) - (i + 1 < n ? u[i + 1] : 0); }

template <int T>
__global__ void __launch_bounds__(T) solve(int n, int steps, double rr, double *x, double *r, double *p, double *q, double *partials) {
  for (int step = 0; step < steps; step++) {
    double pq = 0, fresh = 0;
    EACH(i, n) pq += p[i] * (q[i] = laplacian(p, i, n));
    double alpha = rr / grid_sum<T>(pq, partials);
    EACH(i, n) x[i] += alpha * p[i], r[i] -= alpha * q[i], fresh += r[i] * r[i];
    fresh = grid_sum<T>(fresh, partials + BLOCKS);
    EACH(i, n) p[i] = r[i] + fresh / rr * p[i];
    rr = fresh;
    barrier();
  }
}

template <int T> void problem(const char *name, int n) {
  int steps = size(2000, 3);
  Array<double> b(n, [](size_t i) { return 2 * noise(i, 0) - 1; }), zeros(n, all_of(0)), partials(2 * BLOCKS, all_of(0));
  Array<double> x(n, all_of(0)), r(n, all_of(0)), p(n, all_of(0)), q(n, all_of(0));
  double rr = 0;
  for (int i = 0; i < n; i++) rr += b[i] * b[i];
  report_us(name, median_trial([&] {
    restore(zeros, x.p), restore(b, r.p), restore(b, p.p);
    return waited([&] { launch(solve<T>, BLOCKS, T, n, steps, rr, x.p, r.p, p.p, q.p, partials.p); });
  }) / steps);
  x.download(), r.download();
  check(x[n / 2] != 0 && sampled(n, 1, [&](int i) { return near(b[i] - laplacian(&x[0], i, n), r[i], 1e-5); }));
}

inline void run() {
  problem<256>("small", size(1 << 14, 200));
  problem<1024>("large", size(1 << 18, 1500));
}
} // namespace cg

namespace paths {
using namespace whole;

BODY int cheapest(const int *cost, int x, int n) {
  int left = cost[x ? x - 1 : 0], right = cost[x + 1 < n ? x + 1 : x], side = left < right ? left : right;
  return side < cost[x] ? side : cost[x];
}

__global__ void descend(int n, int rows, int *wall, int *cost, int *next) {
  for (int row = 0; row < rows; row++) {
    EACH(x, n) next[x] = wall[size_t(row) * n + x] + cheapest(cost, x, n);
    barrier();
    int *old = cost;
    cost = next, next = old;
  }
}

inline void run() {
  int n = size(100000, 1000), rows = size(1000, 6), multiprocessors;
  CK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  Array<int> wall(size_t(n) * rows, integers_below(10, 0)), zeros(n, all_of(0)), cost(n, all_of(0)), next(n, all_of(0));
  report_ms("plain", median_trial([&] {
    restore(zeros, cost.p);
    return waited([&] { launch(descend, multiprocessors, 1024, n, rows, wall.p, cost.p, next.p); });
  }));
  std::vector<int> want(n), row(n);
  for (int y = 0; y < rows; y++, want.swap(row))
    for (int x = 0; x < n; x++) row[x] = wall[size_t(y) * n + x] + cheapest(want.data(), x, n);
  cost.download();
  check(sampled(n, 1, [&](int x) { return cost[x] == want[x]; }));
}
} // namespace paths
