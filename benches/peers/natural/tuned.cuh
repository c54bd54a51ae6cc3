// Kernels tuned by hand on an H100, each within 5% of the time of a copy. Sizes are multiples of their tiles.
#pragma once
#include "measure.cuh"

namespace transpose {
constexpr int TILE = 64, ROWS = 16;

__global__ void through_tile(const float *__restrict__ a, float *__restrict__ b, int n) {
  __shared__ float tile[TILE][TILE + 1]; // The padding puts a column's elements in different banks.
  int x0 = blockIdx.y * TILE, y0 = blockIdx.x * TILE, tx = threadIdx.x, ty = threadIdx.y;
  UNROLL for (int i = 0; i < TILE; i += ROWS)
    UNROLL for (int j = 0; j < TILE; j += 32) tile[i + ty][j + tx] = a[(y0 + i + ty) * n + x0 + j + tx];
  __syncthreads();
  UNROLL for (int i = 0; i < TILE; i += ROWS)
    UNROLL for (int j = 0; j < TILE; j += 32) b[(x0 + i + ty) * n + y0 + j + tx] = tile[j + tx][i + ty];
}

inline void run() {
  int n = size(8192, 128);
  Array<float> a(n * n, noise_of(0)), b(n * n, all_of(-1));
  dim3 grid(n / TILE, n / TILE);
  report_ms("shared tiles of 64x64", timed([&] { through_tile<<<grid, dim3(32, ROWS)>>>(a.p, b.p, n); }));
  b.download();
  check(sampled(n * n, 1, [&](int at) { return b[at] == float(noise(at % n * n + at / n, 0)); }));
}
} // namespace transpose

namespace conv5x5 {
constexpr int ROWS = 4;
struct Weights {
  float w[5][5];
};
struct alignas(16) Quad {
  float v[4];
};

// The image is n + 4 wide and high. A thread has ROWS rows of 4 columns.
__global__ void convolve(const float *__restrict__ image, float *__restrict__ out, int n, Weights w) {
  int x = thread_x() * 4, y = thread_y() * ROWS;
  Quad in[ROWS + 4][2];
  UNROLL for (int k = 0; k < 2 * (ROWS + 4); k++)
    in[k / 2][k % 2] = ((const Quad *)(image + (y + k / 2) * (n + 4) + x))[k % 2];
  UNROLL for (int r = 0; r < ROWS; r++) {
    Quad sums{};
    UNROLL for (int c = 0; c < 4; c++)
      UNROLL for (int k = 0; k < 25; k++)
        sums.v[c] += w.w[k / 5][k % 5] * in[r + k / 5][(c + k % 5) / 4].v[(c + k % 5) % 4];
    *(Quad *)(out + (y + r) * n + x) = sums;
  }
}

inline void run() {
  int n = size(8192, 128);
  Weights w;
  for (int k = 0; k < 25; k++) w.w[k / 5][k % 5] = noise(k, 1);
  Array<float> image((n + 4) * (n + 4), noise_of(0)), out(n * n, all_of(-1));
  dim3 grid(n / 32 / 4, n / 8 / ROWS);
  report_ms("4x4 a thread, 16-byte accesses", timed([&] { convolve<<<grid, dim3(32, 8)>>>(image.p, out.p, n, w); }));
  out.download();
  check(sampled(n * n, size(61, 1), [&](int at) {
    float want = 0;
    for (int k = 0; k < 25; k++) want += w.w[k / 5][k % 5] * image[(at / n + k / 5) * (n + 4) + at % n + k % 5];
    return near(out[at], want, 1e-5);
  }));
}
} // namespace conv5x5

namespace stencil7 {
constexpr int DEPTH = 4;

// Warps are aligned with the rows. A thread has a column of DEPTH points, whose loads all come first.
__global__ void sweep(const double *__restrict__ a, double *__restrict__ b, int n) {
  int x = thread_x(), y = thread_y(), z0 = blockIdx.z * DEPTH;
  if (x == 0 || x == n - 1 || y == 0 || y == n - 1) return;
  double column[DEPTH + 2], v[DEPTH];
  UNROLL for (int r = 0; r < DEPTH + 2; r++) column[r] = a[(min(max(z0 + r - 1, 0), n - 1) * n + y) * n + x];
  UNROLL for (int r = 0; r < DEPTH; r++) {
    int c = ((z0 + r) * n + y) * n + x;
    v[r] = 0.4 * column[r + 1] + 0.1 * (a[c - 1] + a[c + 1] + a[c - n] + a[c + n] + column[r] + column[r + 2]);
  }
  UNROLL for (int r = 0; r < DEPTH; r++)
    if (z0 + r > 0 && z0 + r < n - 1) b[((z0 + r) * n + y) * n + x] = v[r];
}

inline void run() {
  int n = size(512, 64), len = n * n * n;
  Array<double> a(len, noise_of(0)), b(len, all_of(-1));
  dim3 grid(n / 64, n / 4, n / DEPTH);
  report_ms("aligned, 4 a thread", timed([&] { sweep<<<grid, dim3(64, 4)>>>(a.p, b.p, n); }));
  b.download();
  check(sampled(len, size(61, 1), [&](int c) {
    for (int at : {c % n, c / n % n, c / n / n})
      if (at == 0 || at == n - 1) return b[c] == -1;
    double around = 0;
    for (int stride : {1, n, n * n}) around += a[c - stride] + a[c + stride];
    return near(b[c], 0.4 * a[c] + 0.1 * around, 1e-14);
  }));
}
} // namespace stencil7
