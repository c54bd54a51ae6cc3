// Kernels in the manner of the public benchmark suites: competent, with shared memory where that is the custom.
#pragma once
#include "libraries.cuh"
#include "measure.cuh"

namespace md5 {
struct Digest {
  uint32_t a, b, c, d;
  BODY bool equals(Digest o) const { return a == o.a && b == o.b && c == o.c && d == o.d; }
};

// The digest of the `len` low bytes of `key`, for `len` below 8.
BODY Digest digest(uint64_t key, int len) {
  constexpr int SHIFTS[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
  constexpr uint32_t SINES[64] = {
      0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
      0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
      0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
      0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
      0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
      0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
      0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
      0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
  };
  constexpr Digest START{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  uint64_t padded = key | 0x80ull << 8 * len;
  uint32_t block[16] = {uint32_t(padded), uint32_t(padded >> 32)}, a = START.a, b = START.b, c = START.c, d = START.d;
  block[14] = 8 * len;
  UNROLL for (int i = 0; i < 64; i++) {
    uint32_t mixed = i < 16 ? (b & c) | (~b & d) : i < 32 ? (d & b) | (~d & c) : i < 48 ? b ^ c ^ d : c ^ (b | ~d);
    int word = i < 16 ? i : i < 32 ? 5 * i + 1 : i < 48 ? 3 * i + 5 : 7 * i, shift = SHIFTS[i / 16][i % 4];
    uint32_t sum = a + mixed + SINES[i] + block[word % 16];
    a = d, d = c, c = b, b += sum << shift | sum >> (32 - shift);
  }
  return {START.a + a, START.b + b, START.c + c, START.d + d};
}

BODY uint64_t key_at(unsigned index, int len, unsigned radix) {
  uint64_t key = 0;
  for (int byte = 0; byte < len; byte++, index /= radix) key |= uint64_t(index % radix) << 8 * byte;
  return key;
}

__global__ void search(int groups, int len, unsigned radix, Digest wanted, unsigned *found) {
  int group = thread_x();
  if (group >= groups) return;
  uint64_t first = key_at(group * radix, len, radix);
  for (unsigned low = 0; low < radix; low++)
    if (digest(first + low, len).equals(wanted)) atomicMin(found, group * radix + low);
}

inline void run() {
  int len = 5, radix = size(70, 5), groups = radix * radix * radix * radix;
  unsigned secret = groups * radix / 11 * 7;
  Digest wanted = digest(key_at(secret, len, radix), len), of_abc{0x98500190, 0xb04fd23c, 0x7d3f96d6, 0x727fe128};
  Array<unsigned> found(1, all_of(0u));
  report_ms("plain", timed([&] {
    CK(cudaMemsetAsync(found.p, 0xff, sizeof(unsigned)));
    search<<<blocks(groups, 256), 256>>>(groups, len, radix, wanted, found.p);
    found.download();
  }));
  check(found[0] == secret && digest(0x636261, 3).equals(of_abc));
}
} // namespace md5

namespace lbm3d {
constexpr int Q = 19;
constexpr double LID_SPEED = 0.02;

// Opposite directions are neighbours: 1 and 2, 3 and 4, and so on.
BODY int direction(int q, int axis) {
  constexpr int C[Q][3] = {{0, 0, 0},  {1, 0, 0},   {-1, 0, 0},  {0, 1, 0},  {0, -1, 0}, {0, 0, 1}, {0, 0, -1},
                           {1, 1, 0},  {-1, -1, 0}, {1, -1, 0},  {-1, 1, 0}, {1, 0, 1},  {-1, 0, -1}, {1, 0, -1},
                           {-1, 0, 1}, {0, 1, 1},   {0, -1, -1}, {0, 1, -1}, {0, -1, 1}};
  return C[q][axis];
}
BODY double weight(int q) { return q == 0 ? 1.0 / 3 : q <= 6 ? 1.0 / 18 : 1.0 / 36; }
BODY int opposite(int q) { return q == 0 ? 0 : q % 2 ? q + 1 : q - 1; }

// The populations of cell c after streaming and collision. Bit q of `walls` says that link q is cut.
BODY void update(int n, double omega, const double *f, int c, unsigned walls, bool under_lid, double (&g)[Q]) {
  int cells = n * n * n;
  double rho = 0, u[3] = {};
  UNROLL for (int q = 0; q < Q; q++) {
    int cx = direction(q, 0), cy = direction(q, 1), cz = direction(q, 2);
    g[q] = f[walls >> q & 1 ? opposite(q) * cells + c : q * cells + c - ((cz * n + cy) * n + cx)];
    if (under_lid && cz < 0 && cx) g[q] += 6 * weight(q) * cx * LID_SPEED;
  }
  UNROLL for (int q = 0; q < Q; q++) {
    rho += g[q];
    UNROLL for (int axis = 0; axis < 3; axis++)
      if (direction(q, axis)) u[axis] += direction(q, axis) * g[q];
  }
  UNROLL for (int axis = 0; axis < 3; axis++) u[axis] /= rho;
  double speed2 = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
  UNROLL for (int q = 0; q < Q; q++) {
    double cu = 0;
    UNROLL for (int axis = 0; axis < 3; axis++)
      if (direction(q, axis)) cu += direction(q, axis) * u[axis];
    g[q] += omega * (weight(q) * rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * speed2) - g[q]);
  }
}

__global__ void step(int n, double omega, const unsigned *__restrict__ walls, const double *__restrict__ f,
                     double *__restrict__ next) {
  int x = thread_x(), y = blockIdx.y + 1, z = blockIdx.z + 1, c = (z * n + y) * n + x;
  if (x == 0 || x >= n - 1) return;
  double g[Q];
  update(n, omega, f, c, walls[c], z == n - 2, g);
  UNROLL for (int q = 0; q < Q; q++) next[q * n * n * n + c] = g[q];
}

inline void run() {
  int n = size(128, 10), cells = n * n * n;
  double omega = 1 / (3 * LID_SPEED * (n - 2) / 100 + 0.5);
  auto from_fluid = [=](int c, int q) {
    auto inside = [=](int at, int axis) { return at -= direction(q, axis), at > 0 && at < n - 1; };
    return inside(c % n, 0) && inside(c / n % n, 1) && inside(c / n / n, 2);
  };
  Array<unsigned> walls(cells, [=](int c) {
    unsigned cut = 0;
    for (int q = 0; q < Q; q++) cut |= unsigned(!from_fluid(c, q)) << q;
    return cut;
  });
  auto at_rest = [=](int at) { return weight(at / cells); };
  Array<double> even(Q * cells, at_rest), odd(Q * cells, at_rest), *f = &even, *other = &odd;
  report_ms("plain", timed([&] {
    step<<<dim3(blocks(n, 128), n - 2, n - 2), 128>>>(n, omega, walls.p, f->p, other->p);
    std::swap(f, other);
  }));
  even.download(), odd.download();
  const double *before = other->host.get(), *after = f->host.get();
  double density = host_sum<double>(Q * cells, [&](size_t at) { return after[at]; }) / cells;
  check(near(density, 1, 1e-6) && sampled(cells, 41, [&](int c) {
    if (!from_fluid(c, 0)) return true;
    double want[Q];
    update(n, omega, before, c, walls[c], c / n / n == n - 2, want);
    for (int q = 0; q < Q; q++)
      if (!near(after[q * cells + c], want[q], 1e-13)) return false;
    return true;
  }));
}
} // namespace lbm3d

namespace conv {
struct Layer {
  int batch, inputs, outputs, side, window;
  BODY int out_side() const { return side - window + 1; }
  BODY float pixel(const float *images, const float *filters, int image, int filter, int y, int x) const {
    float sum = 0;
    for (int channel = 0; channel < inputs; channel++)
      for (int dy = 0; dy < window; dy++)
        for (int dx = 0; dx < window; dx++)
          sum += images[((image * inputs + channel) * side + y + dy) * side + x + dx] *
                 filters[((filter * inputs + channel) * window + dy) * window + dx];
    return sum;
  }
  BODY float pixel_at(const float *images, const float *filters, int at) const {
    int n = out_side(), map = at / n / n;
    return pixel(images, filters, map / outputs, map % outputs, at / n % n, at % n);
  }
};

// A block has 16 x 16 outputs of one map, as is the custom, though many of its threads then idle.
__global__ void tiled(Layer l, const float *__restrict__ images, const float *__restrict__ filters,
                      float *__restrict__ out) {
  int n = l.out_side(), across = (n + 15) / 16, image = blockIdx.x, filter = blockIdx.y;
  int y = blockIdx.z / across * 16 + threadIdx.y, x = blockIdx.z % across * 16 + threadIdx.x;
  if (y >= n || x >= n) return;
  out[((image * l.outputs + filter) * n + y) * n + x] = l.pixel(images, filters, image, filter, y, x);
}
__global__ void flat(Layer l, int len, const float *__restrict__ images, const float *__restrict__ filters,
                     float *__restrict__ out) {
  if (int at = thread_x(); at < len) out[at] = l.pixel_at(images, filters, at);
}

inline void run() {
  Layer l{size(32, 2), size(96, 3), size(256, 4), 26, 5};
  int n = l.out_side(), len = l.batch * l.outputs * n * n;
  Array<float> images(l.batch * l.inputs * l.side * l.side, integers_below(13, 0));
  Array<float> filters(l.outputs * l.inputs * l.window * l.window, integers_below(31, 1));
  auto variant = [&](const char *name, auto launch) {
    Array<float> out(len, all_of(-1));
    report_ms(name, timed([&] { launch(out.p); }));
    out.download();
    check(sampled(len, sample_step(len), [&](int at) { return out[at] == l.pixel_at(&images[0], &filters[0], at); }));
  };
  dim3 tiles(l.batch, l.outputs, blocks(n, 16) * blocks(n, 16));
  variant("blocks of 16x16", [&](float *out) { tiled<<<tiles, dim3(16, 16)>>>(l, images.p, filters.p, out); });
  variant("flat", [&](float *out) { flat<<<blocks(len, 256), 256>>>(l, len, images.p, filters.p, out); });
}
} // namespace conv

namespace sor {
constexpr float OMEGA = 1.85f;
constexpr int BLOCK = 256;

struct Plate {
  int n;
  const float *centre, *west, *east, *south, *north, *source;
  // Relaxes one cell of t, which has a border of one cell, and returns the squared change.
  BODY float relax(float *t, int colour, int index) const {
    int y = index / (n / 2), x = index % (n / 2) * 2 + (y + colour) % 2;
    int width = n + 2, c = (y + 1) * width + x + 1, k = y * n + x;
    float inflow =
        source[k] + west[k] * t[c - 1] + east[k] * t[c + 1] + south[k] * t[c - width] + north[k] * t[c + width];
    float old = t[c], updated = old * (1 - OMEGA) + OMEGA * (inflow / centre[k]);
    t[c] = updated;
    return (updated - old) * (updated - old);
  }
};

__global__ void sweep(Plate plate, float *t, int colour, float *change) {
  __shared__ float sums[BLOCK];
  int index = thread_x(), me = threadIdx.x;
  sums[me] = index < plate.n * plate.n / 2 ? plate.relax(t, colour, index) : 0;
  UNROLL for (int half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (me < half) sums[me] += sums[me + half];
  }
  if (me == 0) atomicAdd(change, sums[0]);
}

inline void run() {
  int n = size(1024, 16), cells = n * n, len = (n + 2) * (n + 2);
  Array<float> tables(6 * cells, [=](int at) {
    int x = at % n, y = at / n % n, edges = (x == 0 || x == n - 1) + (y == 0 || y == n - 1);
    int values[] = {4 + edges, x > 0, x < n - 1, y > 0, y < n - 1, 2 * (y == n - 1)};
    return 0.01f * values[at / cells];
  });
  auto plate_at = [=](const float *p) {
    return Plate{n, p, p + cells, p + 2 * cells, p + 3 * cells, p + 4 * cells, p + 5 * cells};
  };
  Plate here = plate_at(&tables[0]), there = plate_at(tables.p);
  Array<float> t(len, all_of(0)), change(1, all_of(0));
  auto iterate = [&] {
    float total = 0;
    for (int colour = 0; colour < 2; colour++) {
      CK(cudaMemsetAsync(change.p, 0, sizeof(float)));
      sweep<<<blocks(cells / 2, BLOCK), BLOCK>>>(there, t.p, colour, change.p);
      change.download(), total += change[0];
    }
    return total;
  };
  std::vector<float> want(len);
  bool same_changes = true;
  for (int i = 0; i < 10; i++) {
    double want_change = 0;
    for (int colour = 0; colour < 2; colour++)
      for (int index = 0; index < cells / 2; index++) want_change += here.relax(want.data(), colour, index);
    same_changes &= near(iterate(), want_change, 1e-3);
  }
  t.download();
  report_ms("plain", timed(iterate));
  check(same_changes && std::isfinite(change[0]) && sampled(len, 1, [&](int c) { return near(t[c], want[c], 1e-4); }));
}
} // namespace sor

// Three kernels for each block column, as in Rodinia. o is the first row and column of the diagonal block.
namespace lud {
constexpr int B = 16;

__global__ void diagonal(float *a, int n, int o) {
  __shared__ float d[B][B + 1];
  int i = threadIdx.y, j = threadIdx.x;
  d[i][j] = a[(o + i) * n + o + j];
  for (int k = 0; k < B - 1; k++) {
    __syncthreads();
    if (i > k && j == k) d[i][k] /= d[k][k];
    __syncthreads();
    if (i > k && j > k) d[i][j] -= d[i][k] * d[k][j];
  }
  a[(o + i) * n + o + j] = d[i][j];
}

// The threads with y = 0 solve the columns of a block of U, and the others the rows of a block of L.
__global__ void perimeter(float *a, int n, int o) {
  __shared__ float d[B][B], tiles[2][B][B + 1];
  int me = threadIdx.x, below = threadIdx.y, far = o + (blockIdx.x + 1) * B;
  float(*tile)[B + 1] = tiles[below], *corner = a + (below ? far * n + o : o * n + far);
  UNROLL for (int i = 0; i < B; i += 2) d[i + below][me] = a[(o + i + below) * n + o + me];
  UNROLL for (int i = 0; i < B; i++) tile[i][me] = corner[i * n + me];
  __syncthreads();
  if (below) {
    UNROLL for (int j = 0; j < B; j++) {
      UNROLL for (int k = 0; k < j; k++) tile[me][j] -= tile[me][k] * d[k][j];
      tile[me][j] /= d[j][j];
    }
  } else {
    UNROLL for (int i = 1; i < B; i++)
      UNROLL for (int k = 0; k < i; k++) tile[i][me] -= d[i][k] * tile[k][me];
  }
  __syncthreads();
  UNROLL for (int i = 0; i < B; i++) corner[i * n + me] = tile[i][me];
}

__global__ void interior(float *a, int n, int o) {
  __shared__ float lower[B][B], upper[B][B];
  int x = threadIdx.x, y = threadIdx.y, i = o + B + thread_y(), j = o + B + thread_x();
  lower[y][x] = a[i * n + o + x], upper[y][x] = a[(o + y) * n + j];
  __syncthreads();
  float sum = 0;
  UNROLL for (int k = 0; k < B; k++) sum += lower[y][k] * upper[k][x];
  a[i * n + j] -= sum;
}

inline void decompose(float *a, int n) {
  for (int o = 0; o < n; o += B) {
    diagonal<<<1, dim3(B, B)>>>(a, n, o);
    if (int rest = (n - o) / B - 1) {
      perimeter<<<rest, dim3(B, 2)>>>(a, n, o);
      interior<<<dim3(rest, rest), dim3(B, B)>>>(a, n, o);
    }
  }
}

inline void run() {
  int n = B * size(512, 4);
  auto decay = filled<float>(n, [](int distance) { return 10 * expf(-0.001f * distance); });
  Array<float> original(n * n, [&](int at) { return decay[std::abs(at / n - at % n)]; }), a(n * n, all_of(0));
  report_ms("plain", median_trial([&] {
    restore(original, a.p);
    return waited([&] { decompose(a.p, n); });
  }));
  a.download();
  check(sampled(n * n, sample_step(n * n), [&](int at) {
    int i = at / n, j = at % n;
    double product = 0;
    for (int k = 0; k <= std::min(i, j); k++) product += (k == i ? 1.0 : a[i * n + k]) * a[k * n + j];
    return near(product - original[at], 0, 1e-3);
  }));
}
} // namespace lud

namespace gemm {
constexpr int TILE = 32;

__global__ void __launch_bounds__(TILE * TILE)
    multiply(int n, const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, i = thread_y(), j = thread_x();
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    left[y][x] = a[i * n + first + x], right[y][x] = b[(first + y) * n + j];
    __syncthreads();
    UNROLL for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[i * n + j] = sum;
}

inline void of_order(int n) {
  Array<float> a(n * n, integers_below(16, 0)), b(n * n, integers_below(16, 1)), c(n * n, all_of(-1));
  dim3 grid(n / TILE, n / TILE);
  auto verify = [&] {
    c.download();
    check(sampled(n * n, sample_step(n * n), [&](int at) { return c[at] == product_element(n, &a[0], &b[0], at / n, at % n); }));
  };
  report_ms("shared tiles of 32x32", timed([&] { multiply<<<grid, dim3(TILE, TILE)>>>(n, a.p, b.p, c.p); }));
  verify();
  libraries::matrix_product(n, a.p, b.p, c), verify();
}

inline void run() { of_order(size(4096, 64)); }
} // namespace gemm
