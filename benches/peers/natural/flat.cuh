// The usual kernels with a thread for each iteration, on the same layouts as ours, with no shared memory.
#pragma once
#include "../bodies.cuh"
#include "measure.cuh"
#include "teams.cuh"

namespace gravity {
__global__ void __launch_bounds__(128) accelerate(const Body *__restrict__ b, Body *__restrict__ out, int n) {
  int i = thread_x();
  if (i >= n) return;
  Body p = b[i], sum{};
#pragma unroll 16
  for (int j = 0; j < n; j++) attract<HardwareRsqrt>(p, b[j], sum);
  out[i] = sum;
}

inline void run() {
  int n = size(65536, 100);
  Array<Body> out(n, all_of(Body{NAN})), b(n, [=](int i) {
    auto u = [=](int salt) { return float(noise(i, salt)); };
    return Body{u(0), u(1), u(2), (1 + u(3)) / n};
  });
  report_ms("rsqrtf", timed([&] { accelerate<<<blocks(n, 128), 128>>>(b.p, out.p, n); }));
  out.download();
  check(sampled(n, size(251, 1), [&](int i) {
    Body want{}, got = out[i];
    for (int j = 0; j < n; j++) attract(b[i], b[j], want);
    return near(got.x, want.x, 1e-4) && near(got.y, want.y, 1e-4) && near(got.z, want.z, 1e-4);
  }));
}
} // namespace gravity

namespace stencil25 {
BODY float laplacian(const float *u, int n, int c) {
  constexpr float COEFFICIENTS[] = {-205.f / 72, 8.f / 5, -1.f / 5, 8.f / 315, -1.f / 560};
  float sum = 3 * COEFFICIENTS[0] * u[c];
  UNROLL for (int r = 1; r <= 4; r++)
    sum += COEFFICIENTS[r] * (u[c - r] + u[c + r] + u[c - r * n] + u[c + r * n] + u[c - r * n * n] + u[c + r * n * n]);
  return sum;
}

__global__ void apply(int n, const float *__restrict__ u, float *__restrict__ out) {
  int x = thread_x() + 4, y = thread_y() + 4, z = blockIdx.z + 4, c = (z * n + y) * n + x;
  if (x < n - 4 && y < n - 4) out[c] = laplacian(u, n, c);
}

inline void run() {
  int n = size(512, 22), len = n * n * n;
  Array<float> u(len, noise_of(0)), out(len, all_of(-1));
  dim3 grid(blocks(n - 8, 32), blocks(n - 8, 8), n - 8);
  report_ms("plain", timed([&] { apply<<<grid, dim3(32, 8)>>>(n, u.p, out.p); }));
  out.download();
  check(sampled(len, size(61, 1), [&](int c) {
    for (int at : {c % n, c / n % n, c / n / n})
      if (at < 4 || at >= n - 4) return out[c] == -1;
    return near(out[c], laplacian(&u[0], n, c), 1e-4);
  }));
}
} // namespace stencil25

// Where the entries of a sparse matrix lie, for rows of `least` to `most` entries scattered over a band.
struct Pattern {
  std::vector<int> starts, rows;
  Pattern(int n, int least, int most) : starts(n + 1) {
    for (int row = 0; row < n; row++) starts[row + 1] = starts[row] + int(least + (most + 1 - least) * noise(row, 0));
    rows.reserve(starts[n]);
    for (int row = 0; row < n; row++) rows.resize(starts[row + 1], row);
  }
  int column(int k) const { return (rows[k] + int(2048 * noise(k, 1))) % int(starts.size() - 1); }
};

namespace csr {
__global__ void multiply(int n, const int *__restrict__ starts, const int *__restrict__ columns,
                         const double *__restrict__ values, const double *__restrict__ x, double *__restrict__ y) {
  if (int row = thread_x(); row < n) y[row] = row_dot(starts, columns, values, x, row);
}

inline void run() {
  int n = size(1 << 20, 320);
  Pattern pattern(n, 80, 120);
  int entries = pattern.starts[n];
  Array<int> starts(n + 1, [&](int row) { return pattern.starts[row]; });
  Array<int> columns(entries, [&](int k) { return pattern.column(k); });
  Array<double> values(entries, noise_of(2)), x(n, noise_of(3)), y(n, all_of(-1));
  auto verify = [&] {
    y.download();
    check(sampled(n, 1, [&](int row) { return near(y[row], row_dot(&starts[0], &columns[0], &values[0], &x[0], row), 1e-12); }));
  };
  report_ms("plain", timed([&] { multiply<<<blocks(n, 256), 256>>>(n, starts.p, columns.p, values.p, x.p, y.p); }));
  verify(), libraries::spoil(y);
  ragged::Product product{n, starts.p, columns.p, values.p, x.p, y.p};
  report_ms("16 threads for each row", timed([&] { ragged::one_size<<<n * ragged::TEAM / 256, 256>>>(product); }));
  verify();
  libraries::sparse_product("", starts, columns, values, x, y), verify();
}
} // namespace csr

namespace coo {
__global__ void multiply(int entries, const int *__restrict__ rows, const int *__restrict__ columns,
                         const float *__restrict__ values, const float *__restrict__ x, float *__restrict__ y) {
  if (int k = thread_x(); k < entries) atomicAdd(&y[rows[k]], values[k] * x[columns[k]]);
}

inline void run() {
  int n = size(1 << 20, 300);
  Pattern pattern(n, 8, 24);
  int entries = pattern.starts[n];
  Array<int> rows(entries, [&](int k) { return pattern.rows[k]; });
  Array<int> columns(entries, [&](int k) { return pattern.column(k); });
  Array<float> values(entries, noise_of(2)), x(n, noise_of(3)), y(n, all_of(-1));
  report_ms("plain", timed([&] {
    CK(cudaMemsetAsync(y.p, 0, n * sizeof(float)));
    multiply<<<blocks(entries, 256), 256>>>(entries, rows.p, columns.p, values.p, x.p, y.p);
  }));
  y.download();
  check(sampled(n, 1, [&](int row) {
    float want = 0;
    for (int k = pattern.starts[row]; k < pattern.starts[row + 1]; k++) want += values[k] * x[columns[k]];
    return near(y[row], want, 1e-5);
  }));
}
} // namespace coo

namespace kmeans {
constexpr int DIMENSIONS = 16;

BODY float squared_distance(const float *a, const float *b) {
  float sum = 0;
  UNROLL for (int d = 0; d < DIMENSIONS; d++) sum += (a[d] - b[d]) * (a[d] - b[d]);
  return sum;
}

__global__ void assign(int n, int clusters, const float *__restrict__ points, const float *__restrict__ centres,
                       int *__restrict__ labels) {
  int i = thread_x(), nearest = 0;
  if (i >= n) return;
  float least = INFINITY;
  for (int k = 0; k < clusters; k++) {
    float distance = squared_distance(points + i * DIMENSIONS, centres + k * DIMENSIONS);
    if (distance < least) nearest = k, least = distance;
  }
  labels[i] = nearest;
}

inline void run() {
  int n = size(1 << 22, 200), clusters = 64;
  Array<float> points(n * DIMENSIONS, noise_of(0)), centres(clusters * DIMENSIONS, noise_of(1));
  Array<int> labels(n, all_of(-1));
  report_ms("plain", timed([&] { assign<<<blocks(n, 256), 256>>>(n, clusters, points.p, centres.p, labels.p); }));
  labels.download();
  check(sampled(n, size(61, 1), [&](int i) {
    auto distance = [&](int k) { return squared_distance(&points[i * DIMENSIONS], &centres[k * DIMENSIONS]); };
    bool ok = labels[i] >= 0 && labels[i] < clusters;
    for (int k = 0; ok && k < clusters; k++) ok = distance(labels[i]) <= distance(k) + 1e-5f;
    return ok;
  }));
}
} // namespace kmeans

namespace floyd {
__global__ void step_in_place(int n, int k, unsigned *distance) {
  int i = thread_y(), j = thread_x();
  if (i >= n || j >= n) return;
  unsigned through = distance[i * n + k] + distance[k * n + j];
  if (through < distance[i * n + j]) distance[i * n + j] = through;
}
__global__ void step(int n, int k, const unsigned *__restrict__ distance, unsigned *__restrict__ next) {
  int i = thread_y(), j = thread_x();
  if (i < n && j < n) next[i * n + j] = min(distance[i * n + j], distance[i * n + k] + distance[k * n + j]);
}

// Repeats the steps among the pivots and a sample of the other vertices, whose distances depend on no more.
inline bool right(int n, int steps, const Array<unsigned> &edges, const Array<unsigned> &got) {
  std::vector<int> kept;
  for (int v = 0; v < n; v += v < steps ? 1 : size(61, 1)) kept.push_back(v);
  int m = kept.size();
  auto place = [&](int at) { return kept[at / m] * n + kept[at % m]; };
  auto want = filled<unsigned>(m * m, [&](int at) { return edges[place(at)]; });
  for (int k = 0; k < steps; k++)
    for (int at = 0; at < m * m; at++) want[at] = std::min(want[at], want[at / m * m + k] + want[k * m + at % m]);
  return sampled(m * m, 1, [&](int at) { return got[place(at)] == want[at]; });
}

inline void run() {
  int n = size(8192, 40), steps = size(32, 4); // An even number, so that the result ends where the input began.
  Array<unsigned> edges(n * n, [=](int at) { return at / n == at % n ? 0 : unsigned(1 + 999 * noise(at, 0)); });
  Array<unsigned> distance(n * n, all_of(0));
  Buffer<unsigned> spare(n * n);
  auto variant = [&](const char *name, auto launch) {
    auto trial = [&] {
      restore(edges, distance.p);
      return waited([&] {
        for (int k = 0; k < steps; k++) launch(k);
      });
    };
    report_ms(name, median_trial(trial) / steps);
    distance.download();
    check(right(n, steps, edges, distance));
  };
  dim3 grid(blocks(n, 32), blocks(n, 8)), block(32, 8);
  unsigned *arrays[] = {distance.p, spare.p};
  variant("in place", [&](int k) { step_in_place<<<grid, block>>>(n, k, distance.p); });
  variant("two arrays", [&](int k) { step<<<grid, block>>>(n, k, arrays[k % 2], arrays[1 - k % 2]); });
}
} // namespace floyd

namespace blur {
BODY int clamped(int at, int len) { return min(max(at, 0), len - 1); }
BODY float pixel(int width, int height, int radius, const float *weights, const float *image, int y, int x) {
  float sum = 0;
  for (int dy = -radius; dy <= radius; dy++)
    for (int dx = -radius; dx <= radius; dx++)
      sum += weights[(dy + radius) * (2 * radius + 1) + dx + radius] *
             image[clamped(y + dy, height) * width + clamped(x + dx, width)];
  return sum;
}

__global__ void apply(int width, int height, int radius, const float *__restrict__ weights,
                      const float *__restrict__ image, float *__restrict__ out) {
  int x = thread_x(), y = thread_y();
  if (x < width && y < height) out[y * width + x] = pixel(width, height, radius, weights, image, y, x);
}

inline void run() {
  int n = size(4096, 30), radius = size(4, 2), window = 2 * radius + 1;
  Array<float> weights(window * window, noise_of(1)), image(n * n, noise_of(0)), out(n * n, all_of(-1));
  dim3 grid(blocks(n, 32), blocks(n, 8));
  report_ms("plain", timed([&] { apply<<<grid, dim3(32, 8)>>>(n, n, radius, weights.p, image.p, out.p); }));
  out.download();
  check(sampled(n * n, size(61, 1), [&](int at) {
    return near(out[at], pixel(n, n, radius, &weights[0], &image[0], at / n, at % n), 1e-5);
  }));
}
} // namespace blur

namespace separable {
constexpr int RADIUS = 8;
struct Taps {
  float weights[2 * RADIUS + 1];
};

BODY float pixel(int width, int height, const Taps &taps, const float *image, int y, int x) {
  float sum = 0;
  for (int offset = -RADIUS; offset <= RADIUS; offset++)
    if (int row = y + offset; row >= 0 && row < height) sum += image[row * width + x] * taps.weights[offset + RADIUS];
  return sum;
}

__global__ void apply(int width, int height, Taps taps, const float *__restrict__ image, float *__restrict__ out) {
  int x = thread_x(), y = thread_y();
  if (x < width && y < height) out[y * width + x] = pixel(width, height, taps, image, y, x);
}

inline void run() {
  int n = size(8192, 30);
  Taps taps;
  for (int k = 0; k <= 2 * RADIUS; k++) taps.weights[k] = noise(k, 1);
  Array<float> image(n * n, noise_of(0)), out(n * n, all_of(-1));
  dim3 grid(blocks(n, 32), blocks(n, 8));
  report_ms("plain", timed([&] { apply<<<grid, dim3(32, 8)>>>(n, n, taps, image.p, out.p); }));
  out.download();
  check(sampled(n * n, size(61, 1),
                [&](int at) { return near(out[at], pixel(n, n, taps, &image[0], at / n, at % n), 1e-5); }));
}
} // namespace separable

namespace lennard_jones {
constexpr double CUTOFF = 2.5, SPACING = 1.1;
constexpr int MAX_NEIGHBOURS = 80;
struct Vec3 {
  double x, y, z;
};

BODY Vec3 force_on(int i, const Vec3 *positions, const int *counts, const int *neighbours) {
  Vec3 p = positions[i], force{};
  for (int k = 0, count = counts[i]; k < count; k++) {
    Vec3 q = positions[neighbours[i * MAX_NEIGHBOURS + k]];
    double dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z, r2 = dx * dx + dy * dy + dz * dz;
    if (r2 < CUTOFF * CUTOFF) {
      double inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
      double push = 24 * inverse2 * inverse6 * (2 * inverse6 - 1);
      force.x += dx * push, force.y += dy * push, force.z += dz * push;
    }
  }
  return force;
}

__global__ void forces(int n, const Vec3 *__restrict__ positions, const int *__restrict__ counts,
                       const int *__restrict__ neighbours, Vec3 *__restrict__ out) {
  if (int i = thread_x(); i < n) out[i] = force_on(i, positions, counts, neighbours);
}

// Lists the sites within the square root of 6 spacings, which is a little past the cutoff, and counts them.
inline int list_neighbours(int side, int i, int *row) {
  int x = i % side, y = i / side % side, z = i / side / side, count = 0;
  for (int w = std::max(z - 2, 0); w < std::min(z + 3, side); w++)
    for (int v = std::max(y - 2, 0); v < std::min(y + 3, side); v++)
      for (int u = std::max(x - 2, 0); u < std::min(x + 3, side); u++)
        if (int d2 = (u - x) * (u - x) + (v - y) * (v - y) + (w - z) * (w - z); d2 >= 1 && d2 <= 6)
          row[count++] = (w * side + v) * side + u;
  return count;
}

inline void run() {
  int side = size(100, 6), n = side * side * side;
  Array<Vec3> out(n, all_of(Vec3{NAN})), positions(n, [=](int i) {
    auto shaken = [=](int site, int axis) { return SPACING * site + (-0.1 + 0.2 * noise(i, axis)); };
    return Vec3{shaken(i % side, 0), shaken(i / side % side, 1), shaken(i / side / side, 2)};
  });
  std::vector<int> lists(n * MAX_NEIGHBOURS);
  Array<int> counts(n, [&](int i) { return list_neighbours(side, i, &lists[i * MAX_NEIGHBOURS]); });
  Buffer<int> neighbours(lists.size(), lists.data());
  report_ms("plain", timed([&] { forces<<<blocks(n, 256), 256>>>(n, positions.p, counts.p, neighbours.p, out.p); }));
  out.download();
  check(sampled(n, size(61, 1), [&](int i) {
    Vec3 got = out[i], want = force_on(i, &positions[0], &counts[0], lists.data());
    return near(got.x, want.x, 1e-10) && near(got.y, want.y, 1e-10) && near(got.z, want.z, 1e-10);
  }));
}
} // namespace lennard_jones
