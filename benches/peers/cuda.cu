// Hand-written CUDA baselines; see ../README.md. Usage: cuda [workload...]
// Build: nvcc -arch=sm_90 -O3 -std=c++20 --extended-lambda cuda.cu -o cuda
#include "bodies.cuh"
#include "common.h"
#include "device.cuh"
#include <atomic>
#include <barrier>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cuda.h>

// ---- Small conveniences ----

struct Stream {
  cudaStream_t s;
  Stream() { CK(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking)); }
  ~Stream() { cudaStreamDestroy(s); }
  operator cudaStream_t() const { return s; }
  void sync() const {
    CK(cudaGetLastError());
    CK(cudaStreamSynchronize(s));
  }
  template <class T> void copy(T *to, const T *from, size_t n) const {
    CK(cudaMemcpyAsync(to, from, n * sizeof(T), cudaMemcpyDefault, s));
  }
};

template <class F> __global__ void each_kernel(int n, F f) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) f(i);
}
// One thread per index.
template <class F> void each(cudaStream_t s, int n, F f, int block = 256) {
  each_kernel<<<(n + block - 1) / block, std::min(n, block), 0, s>>>(n, f);
}

// The work that f() puts on s, as a graph to replay.
struct Graph {
  cudaGraphExec_t exec;
  template <class F> Graph(Stream &s, F f) {
    cudaGraph_t g;
    CK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    f();
    CK(cudaStreamEndCapture(s, &g));
    CK(cudaGraphInstantiate(&exec, g));
    CK(cudaGraphDestroy(g));
  }
  ~Graph() { cudaGraphExecDestroy(exec); }
  void run(Stream &s) {
    CK(cudaGraphLaunch(exec, s));
    s.sync();
  }
};

// A completion flag in pinned memory: one device thread raises it, the host spins on it.
struct Signal {
  volatile unsigned *flag = nullptr;
  unsigned value = 0;
  __device__ void raise() const {
    if (flag) __threadfence_system(), *flag = value;
  }
  Signal next() { return value++, *this; }
  void spin() const {
    while (*flag != value) {}
    std::atomic_thread_fence(std::memory_order_acquire);
  }
};
static Signal new_signal() {
  unsigned *flag;
  CK(cudaMallocHost(&flag, 64));
  *flag = 0;
  return {flag};
}

// Median seconds of a round in which n long-lived host threads each run f(thread).
template <class F> double median_team(int reps, int n, F f) {
  std::barrier gate(n);
  auto round = [&](int t) { gate.arrive_and_wait(), f(t), gate.arrive_and_wait(); };
  std::vector<std::jthread> team;
  for (int t = 1; t < n; t++)
    team.emplace_back([&, t] {
      for (int r = calls(reps); r > 0; r--) round(t);
    });
  return median(reps, [&] { round(0); });
}

// Sum of f(i) in one launch: the last block to finish adds up the blocks' partial sums.
struct SumScratch {
  unsigned done;
  double partial[2048];
};
template <int Block, class F> __global__ void sum_kernel(int n, F f, SumScratch *w, double *out, Signal signal) {
  using Reduce = cub::BlockReduce<double, Block>;
  __shared__ typename Reduce::TempStorage tmp;
  double v = 0;
#pragma unroll 4
  for (int i = blockIdx.x * Block + threadIdx.x; i < n; i += gridDim.x * Block) v += f(i);
  v = Reduce(tmp).Sum(v);
  if (gridDim.x > 1) {
    bool last = false;
    if (threadIdx.x == 0) {
      w->partial[blockIdx.x] = v;
      __threadfence();
      last = atomicInc(&w->done, gridDim.x - 1) == gridDim.x - 1; // Wraps to 0 for the next launch.
      if (last) __threadfence();
    }
    if (!__syncthreads_or(last)) return;
    v = 0;
    for (int b = threadIdx.x; b < gridDim.x; b += Block) v += __ldcg(&w->partial[b]);
    v = Reduce(tmp).Sum(v);
  }
  if (threadIdx.x == 0) *out = v, signal.raise();
}
struct Scratch : Buffer<SumScratch> {
  Scratch() : Buffer(1, std::make_unique<SumScratch>().get()) {}
};

static void increment(cudaStream_t s, int *x, int n) {
  each(s, n, [=] __device__(int i) { x[i]++; });
}

// ---- Workloads ----

static void startup() {
  int devices, x = 1, *d;
  double driver = seconds([&] { CK(cudaGetDeviceCount(&devices)); });
  double context = seconds([&] { CK(cudaSetDevice(0)); });
  double first = seconds([&] {
    CK(cudaMalloc(&d, sizeof x));
    copy(d, &x, 1), increment(0, d, 1), copy(&x, d, 1);
  });
  report_since_spawn("spawn to first region done");
  report_ms("driver init", driver), report_ms("context", context), report_ms("first region alone", first);
  check(x == 2);
  if (!every_variant) return;
  std::unique_ptr<Stream[]> few, rest;
  double t32 = seconds([&] { few.reset(new Stream[32]); });
  report_ms("create 32 streams", t32);
  report_ms("create 256 streams", t32 + seconds([&] { rest.reset(new Stream[256 - 32]); }));
  report_ms("first 16 MiB pinned", seconds([&] { CK(cudaMallocHost(&d, 16 << 20)); }));
}

// W elements per thread, moved with one instruction.
template <class T, int W> struct alignas(sizeof(T) * W) Pack {
  T v[W];
};
template <class T, int W, class F> __device__ Pack<T, W> zip(Pack<T, W> x, Pack<T, W> y, F f) {
  for (int k = 0; k < W; k++) x.v[k] = f(x.v[k], y.v[k]);
  return x;
}

// A and B are host arrays that receive the results.
template <class T, int W> void stream_variant(T *A, T *B) {
  constexpr int n = STREAM_BYTES / sizeof(T);
  std::string tag = ", " + std::to_string(sizeof(T) * W) + "-byte accesses";
  Buffer<T> da(n), db(n), dc(n);
  Stream s;
  T *first_a = da.p, *first_b = db.p, *first_c = dc.p;
  each(s, n, [=] __device__(int i) { first_a[i] = T(1 + noise(i, 0)), first_b[i] = first_c[i] = -1; }), s.sync();
  auto *a = (Pack<T, W> *)da.p, *b = (Pack<T, W> *)db.p, *c = (Pack<T, W> *)dc.p;
  auto run = [&](const char *name, int arrays, auto f) {
    report_stream<T>(name, tag, arrays, median(50, [&] { each(s, n / W, f), s.sync(); }));
  };
  run("copy", 2, [=] __device__(int i) { c[i] = a[i]; });
  run("mul", 2, [=] __device__(int i) { b[i] = zip(c[i], c[i], [](T x, T) { return T(STREAM_S) * x; }); });
  run("add", 3, [=] __device__(int i) { c[i] = zip(a[i], b[i], [](T x, T y) { return x + y; }); });
  run("triad", 3, [=] __device__(int i) { a[i] = zip(b[i], c[i], [](T x, T y) { return x + T(STREAM_S) * y; }); });
  Scratch w;
  Pinned<double> dot(1);
  auto product = [=] __device__(int i) {
    Pack<T, W> x = a[i], y = b[i];
    double v = 0;
    for (int k = 0; k < W; k++) v += x.v[k] * y.v[k];
    return v;
  };
  int sms;
  CK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  report_stream<T>("dot", tag, 2, median(50, [&] {
    sum_kernel<256><<<sms * 8, 256, 0, s>>>(n / W, product, w.p, dot.p, {}), s.sync();
  }));
  copy(A, da.p, n), copy(B, db.p, n);
  check(stream_ok(A, B, *dot.p));
}

template <class T> void stream_in() {
  auto A = poisoned<T>(STREAM_BYTES / sizeof(T)), B = poisoned<T>(STREAM_BYTES / sizeof(T));
  stream_variant<T, 1>(A.get(), B.get()), stream_variant<T, 16 / sizeof(T)>(A.get(), B.get());
}

static void stream() { stream_in<double>(), stream_in<float>(); }

// One block: out[i] = in[i] + 1, then the signal.
__global__ void increment_and_raise(const int *in, int *out, Signal signal) {
  out[threadIdx.x] = in[threadIdx.x] + 1;
  __syncthreads();
  if (threadIdx.x == 0) signal.raise();
}

static void launch() {
  auto X = counters(1);
  Buffer<int> d(1, X.get());
  Stream s;
  Signal signal = new_signal();
  int *x = d.p, total = 0;
  auto run = [&](const char *name, int reps, int regions, auto f) {
    report_us(name, median(reps, f) / regions);
    s.sync(), copy(X.get(), x, 1);
    check(counted(X.get(), 1, total += calls(reps) * regions));
  };
  run("sync, stream sync", LATENCY_REPS, 1, [&] { increment(s, x, 1), s.sync(); });
  run("sync, poll stream query", LATENCY_REPS, 1, [&] {
    increment(s, x, 1);
    while (cudaStreamQuery(s) == cudaErrorNotReady) {}
  });
  run("sync, spin on kernel's flag", LATENCY_REPS, 1,
      [&] { increment_and_raise<<<1, 1, 0, s>>>(x, x, signal.next()), signal.spin(); });
  decltype(&cuStreamWriteValue32) write_value;
  CK(cudaGetDriverEntryPointByVersion("cuStreamWriteValue32", (void **)&write_value, 12000, cudaEnableDefault));
  run("sync, spin on cuStreamWriteValue32", LATENCY_REPS, 1, [&] {
    increment(s, x, 1);
    CK(cudaError_t(write_value(s, CUdeviceptr(signal.flag), ++signal.value, 0)));
    signal.spin();
  });
  auto burst = [&] {
    for (int k = 0; k < BURST; k++) increment(s, x, 1);
  };
  run("10000 in one stream", 5, BURST, [&] { burst(), s.sync(); });
  if (!every_variant) return;
  cudaEvent_t event;
  CK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  run("10000 in one stream, an event after each", 5, BURST, [&] {
    for (int k = 0; k < BURST; k++) increment(s, x, 1), cudaEventRecord(event, s);
    s.sync();
  });
  Graph graph(s, burst);
  run("10000 as a graph, replay", 5, BURST, [&] { graph.run(s); });
  run("10000 as a graph, built each time", 5, BURST, [&] { Graph(s, burst).run(s); });
}

constexpr int STEP_N = 1 << 14, STEP_KERNELS = 8;
BODY double stage(int k, double x, double a) { return fma(x, 1 + (k - 3.5) * 1e-4, a * (k % 2 ? -k : k + 1)); }
template <int K> __global__ void stage_kernel(const double *__restrict__ from, double *__restrict__ to, double a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < STEP_N) to[i] = stage(K, from[i], a);
}

static void stepper() {
  int steps = getenv("PEERS_QUICK") ? 12 : 2000;
  std::vector<double> X(STEP_N);
  Buffer<double> x(STEP_N), y(STEP_N);
  Stream s;
  double a = 0;
  void *arguments[2][3] = {{&x.p, &y.p, &a}, {&y.p, &x.p, &a}};
  decltype(&stage_kernel<0>) kernels[] = {stage_kernel<0>, stage_kernel<1>, stage_kernel<2>, stage_kernel<3>,
                                          stage_kernel<4>, stage_kernel<5>, stage_kernel<6>, stage_kernel<7>};
  cudaKernelNodeParams launches[STEP_KERNELS];
  cudaGraphNode_t nodes[STEP_KERNELS];
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  CK(cudaGraphCreate(&graph, 0));
  for (int k = 0; k < STEP_KERNELS; k++) {
    launches[k] = {(void *)kernels[k], STEP_N / 256, 256, 0, arguments[k % 2], nullptr};
    CK(cudaGraphAddKernelNode(&nodes[k], graph, k ? &nodes[k - 1] : nullptr, k > 0, &launches[k]));
  }
  CK(cudaGraphInstantiate(&exec, graph));
  auto run = [&](std::string name, auto start_step) {
    for (bool each_step : {false, true}) {
      for (int i = 0; i < STEP_N; i++) X[i] = noise(i, 0);
      s.copy(x.p, X.data(), STEP_N), s.sync();
      double time = median(5, [&] {
        for (int step = 0; step < steps; step++) {
          a = noise(step, 1) * 1e-3, start_step();
          if (each_step || step == steps - 1) s.sync();
        }
      });
      report_us(((each_step ? "a wait in each step, " : "one wait, ") + name).c_str(), time / (steps * STEP_KERNELS));
      copy(X.data(), x.p, STEP_N);
      check(0 == count_bad(STEP_N / 61, [&](size_t sample) {
        double v = noise(sample * 61, 0);
        for (int step = 0, last = calls(5) * steps; step < last; step++)
          for (int k = 0; k < STEP_KERNELS; k++) v = stage(k, v, noise(step % steps, 1) * 1e-3);
        return v == X[sample * 61];
      }));
    }
  };
  run("launches", [&] {
    for (auto &it : launches) CK(cudaLaunchKernel(it.func, it.gridDim, it.blockDim, it.kernelParams, 0, s));
  });
  run("a graph with every node updated", [&] {
    for (int k = 0; k < STEP_KERNELS; k++) CK(cudaGraphExecKernelNodeSetParams(exec, nodes[k], &launches[k]));
    CK(cudaGraphLaunch(exec, s));
  });
  cudaGraphExecDestroy(exec), cudaGraphDestroy(graph);
}

__global__ void copy_kernel(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x]; }

struct SmallArgs {
  int v[SMALL_N];
};
__global__ void increment_args(const __grid_constant__ SmallArgs in, int *out, Signal signal) {
  out[threadIdx.x] = in.v[threadIdx.x] + 1;
  __syncthreads();
  if (threadIdx.x == 0) signal.raise();
}

static void map_small() {
  constexpr int n = SMALL_N, size = n * sizeof(int);
  Pinned<int> pin(n);
  Stream s;
  Signal signal = new_signal();
  auto run = [&](const char *name, auto f) {
    auto x = counters(n);
    report_us(name, median(LATENCY_REPS, [&] { f(x.get()); }));
    s.sync(), check(counted(x.get(), n, calls(LATENCY_REPS)));
  };
  auto staged = [&](const char *name, auto f) {
    run(name, [&](int *x) { memcpy(pin.p, x, size), f(), memcpy(x, pin.p, size); });
  };
  auto allocating = [&](int *x) {
    Buffer<int> t(n);
    copy(t.p, x, n), increment(0, t.p, n), copy(x, t.p, n);
  };
  run("cudaMalloc, pageable copies, cudaFree; no other allocation", allocating);
  Buffer<int> d(n);
  run("cudaMalloc, pageable copies, cudaFree", allocating);
  auto round_trip = [&](int *h) { s.copy(d.p, h, n), increment(s, d.p, n), s.copy(h, d.p, n); };
  run("pageable copies", [&](int *x) { round_trip(x), s.sync(); });
  staged("pinned copies", [&] { round_trip(pin.p), s.sync(); });
  Graph graph(s, [&] { round_trip(pin.p); });
  staged("pinned copies as a graph", [&] { graph.run(s); });
  staged("copy kernels around the kernel", [&] {
    copy_kernel<<<1, n, 0, s>>>(d.p, pin.p), increment(s, d.p, n), copy_kernel<<<1, n, 0, s>>>(pin.p, d.p), s.sync();
  });
  staged("zero-copy, stream sync", [&] { increment(s, pin.p, n), s.sync(); });
  staged("zero-copy, spin", [&] { increment_and_raise<<<1, n, 0, s>>>(pin.p, pin.p, signal.next()), signal.spin(); });
  run("in by kernel argument, out zero-copy, spin", [&](int *x) {
    increment_args<<<1, n, 0, s>>>(*(SmallArgs *)x, pin.p, signal.next()), signal.spin();
    memcpy(x, pin.p, size);
  });
}

__global__ void sum_atomic(const double *x, double *out) {
  using Reduce = cub::BlockReduce<double, 256>;
  __shared__ Reduce::TempStorage tmp;
  double v = Reduce(tmp).Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) atomicAdd(out, v);
}

static void reduce_small() {
  Buffer<double> dx(SUM_N, addends().get()), d(SUMS);
  Buffer<char> tmp(1 << 16);
  Pinned<double> pin(SUMS);
  Scratch w[4];
  Stream streams[4], &s = streams[0];
  Signal signal = new_signal();
  double *x = dx.p, *out = pin.p, pageable;
  auto load = [=] __device__(int i) { return x[i]; };
  auto cub_sum = [&](double *to) {
    size_t size = 1 << 16;
    CK(cub::DeviceReduce::Sum(tmp.p, size, x, to, SUM_N, s));
  };
  auto last_block = [&](int k, Signal sig, int q = 0) {
    sum_kernel<256><<<SUM_N / 256, 256, 0, streams[q]>>>(SUM_N, load, w[q].p, out + k, sig);
  };
  auto one_block = [&](int k, Signal sig) { sum_kernel<512><<<1, 512, 0, s>>>(SUM_N, load, nullptr, out + k, sig); };
  auto spin_on_value = [&] { // The result is its own flag, so the kernel needs no fence.
    while (*(volatile double *)out == -1) {}
  };
  auto run = [&](const char *name, int sums, auto f) {
    bool ok = true;
    report_us(name, median(sums == 1 ? LATENCY_REPS : 200, [&] {
      std::fill_n(out, sums, -1), f();
      ok &= std::count(out, out + sums, SUM_WANT) == sums;
    }));
    s.sync(), check(ok);
  };
  run("sync, memset + atomics + pageable copy", 1, [&] {
    CK(cudaMemsetAsync(d.p, 0, sizeof(double), s));
    sum_atomic<<<SUM_N / 256, 256, 0, s>>>(x, d.p), s.copy(&pageable, d.p, 1), s.sync(), *out = pageable;
  });
  run("sync, CUB + pageable copy", 1, [&] { cub_sum(d.p), s.copy(&pageable, d.p, 1), s.sync(), *out = pageable; });
  run("sync, CUB + pinned copy", 1, [&] { cub_sum(d.p), s.copy(out, d.p, 1), s.sync(); });
  run("sync, CUB into pinned", 1, [&] { cub_sum(out), s.sync(); });
  run("sync, last block into pinned, stream sync", 1, [&] { last_block(0, {}), s.sync(); });
  run("sync, last block into pinned, spin on flag", 1, [&] { last_block(0, signal.next()), signal.spin(); });
  run("sync, last block into pinned, spin on value", 1, [&] { last_block(0, {}), spin_on_value(); });
  run("sync, one block into pinned, stream sync", 1, [&] { one_block(0, {}), s.sync(); });
  run("sync, one block into pinned, spin on flag", 1, [&] { one_block(0, signal.next()), signal.spin(); });
  run("sync, one block into pinned, spin on value", 1, [&] { one_block(0, {}), spin_on_value(); });

  auto all = [](auto f) {
    for (int k = 0; k < SUMS; k++) f(k);
  };
  run("32, CUB + pinned copy each", SUMS, [&] { all([&](int k) { cub_sum(d.p + k), s.copy(out + k, d.p + k, 1); }), s.sync(); });
  run("32, last block, one stream", SUMS, [&] { all([&](int k) { last_block(k, {}); }), s.sync(); });
  run("32, last block, 4 streams", SUMS, [&] {
    all([&](int k) { last_block(k, {}, k % 4); });
    for (Stream &q : streams) q.sync();
  });
  run("32, one block, one stream", SUMS, [&] { all([&](int k) { one_block(k, {}); }), s.sync(); });
  Graph graph(s, [&] { all([&](int k) { one_block(k, {}); }); });
  run("32, one block, graph replay", SUMS, [&] { graph.run(s); });
}

static void threads() {
  constexpr int n = REGION_N, size = n * sizeof(int);
  Stream streams[THREADS];
  auto run = [&](const char *name, auto region) {
    auto x = counters(THREADS * n);
    report_ms(name, median_team(3, THREADS, [&](int t) {
      for (int k = 0; k < REGIONS / THREADS; k++) region(&x[t * n], t * n, streams[t]);
    }));
    check(counted(x.get(), THREADS * n, calls(3) * REGIONS / THREADS));
  };
  auto round_trip = [](int *h, int *d, Stream &s) { s.copy(d, h, n), increment(s, d, n), s.copy(h, d, n), s.sync(); };
  if (every_variant)
    run("cudaMalloc and cudaFree per region", [&](int *x, int, Stream &s) { round_trip(x, Buffer<int>(n).p, s); });
  Buffer<int> d(THREADS * n);
  Pinned<int> pin(THREADS * n);
  if (every_variant)
    run("pre-allocated, pageable copies", [&](int *x, int at, Stream &s) { round_trip(x, d.p + at, s); });
  run("pre-allocated, staged through pinned", [&](int *x, int at, Stream &s) {
    memcpy(pin.p + at, x, size), round_trip(pin.p + at, d.p + at, s), memcpy(x, pin.p + at, size);
  });
  run("staged through pinned, zero-copy", [&](int *x, int at, Stream &s) {
    memcpy(pin.p + at, x, size), increment(s, pin.p + at, n), s.sync(), memcpy(x, pin.p + at, size);
  });
}

__global__ void raise_kernel(Signal signal) { signal.raise(); }

static void pow_region(cudaStream_t s, double *out, int first, int n) {
  each(s, n, [=] __device__(int i) { out[first + i] = pow_chain(first + i); }, 128);
}

static void concurrent() {
  constexpr int n = CALLERS * POW_N;
  Stream streams[CALLERS];
  auto run = [&](std::string name, int callers, auto f) {
    auto out = poisoned<double>(n);
    Buffer<double> d(n, out.get());
    report_ms(name.c_str(), median_team(40, callers, [&](int t) { f(d.p, t); }));
    copy(out.get(), d.p, n), check(pow_ok(out.get()));
  };
  for (int k : {1, 8, 32, 64}) {
    if (!every_variant && k != 32) continue;
    std::string tag = std::to_string(k) + (k == 1 ? " stream" : " streams");
    run("64 threads, " + tag, CALLERS,
        [&](double *out, int t) { pow_region(streams[t % k], out, t * POW_N, POW_N), streams[t % k].sync(); });
    run("1 thread, " + tag, 1, [&](double *out, int) {
      for (int t = 0; t < CALLERS; t++) pow_region(streams[t % k], out, t * POW_N, POW_N);
      for (int q = 0; q < k; q++) streams[q].sync();
    });
  }
  if (!every_variant) return;
  // Waiting threads give their core away, and stay out of the driver's locks.
  Pinned<unsigned> flags(CALLERS * 16);
  run("64 threads, 64 streams, yield on a flag", CALLERS, [&](double *out, int t) {
    Signal signal{flags.p + t * 16, 1};
    *signal.flag = 0;
    pow_region(streams[t], out, t * POW_N, POW_N), raise_kernel<<<1, 1, 0, streams[t]>>>(signal);
    while (!*signal.flag) std::this_thread::yield();
  });
  run("all in one launch", 1, [&](double *out, int) { pow_region(streams[0], out, 0, n), streams[0].sync(); });
}

static void saxpy(cudaStream_t s, const float *x, float *y, int n) {
  each(s, n / 4, [=] __device__(int i) {
    float4 u = ((const float4 *)x)[i], v = ((float4 *)y)[i];
    ((float4 *)y)[i] = {v.x + 2 * u.x, v.y + 2 * u.y, v.z + 2 * u.z, v.w + 2 * u.w};
  });
}

static void map_large() {
  constexpr int n = SAXPY_N, reps = 5, MiB = (1 << 20) / sizeof(float);
  constexpr size_t size = n * sizeof(float);
  auto X = filled<float>(n, saxpy_x), Y = filled<float>(n, saxpy_y);
  float *x = X.get(), *y = Y.get();
  Buffer<float> dx(n), dy(n);
  Stream streams[32], &s = streams[0];
  int times = 0;
  auto done = [&](std::string name, double t) { report_ms(name.c_str(), t), check(saxpy_ok(y, times += calls(reps))); };
  auto chunk = [&](Stream &q, float *hx, float *hy, size_t at, int len) {
    q.copy(dx.p + at, hx, len), q.copy(dy.p + at, hy, len), saxpy(q, dx.p + at, dy.p + at, len);
    q.copy(hy, dy.p + at, len);
  };
  auto overlapped = [&](float *hx, float *hy) {
    for (int c = 0, len = 16 * MiB; c < n / len; c++) chunk(streams[c % 3], hx + c * len, hy + c * len, c * len, len);
    for (int q = 0; q < 3; q++) streams[q].sync();
  };
  if (every_variant) done("pageable copies", median(reps, [&] { chunk(s, x, y, 0, n), s.sync(); }));

  auto wanted = [=](int team, int len) { return every_variant || (team >= 8 && len == MiB); }; // The fastest shapes.

  // Each host thread moves its share through two pinned slots, a stream per slot.
  std::vector<std::pair<int, int>> shapes{{1, MiB}, {2, MiB}};
  for (int team : {4, 8, 16})
    for (int len : {MiB / 4, MiB, 4 * MiB, 16 * MiB}) shapes.emplace_back(team, len);
  for (auto [team, len] : shapes) {
    if (!wanted(team, len)) continue;
    Pinned<float> ring(size_t(team) * 4 * len);
    double t = median_team(reps, team, [&, team = team, len = len](int t) {
      int chunks = n / len / team;
      for (int c = 0; c < chunks + 2; c++) {
        int slot = t * 2 + c % 2;
        size_t at = size_t(t * chunks + c) * len;
        float *px = ring.p + slot * 2 * len, *py = px + len;
        if (c >= 2) streams[slot].sync(), memcpy(y + at - 2 * len, py, len * sizeof(float));
        if (c >= chunks) continue;
        memcpy(px, x + at, len * sizeof(float)), memcpy(py, y + at, len * sizeof(float));
        chunk(streams[slot], px, py, at, len);
      }
    });
    done("staged, " + std::to_string(team) + " threads, " + std::to_string(len / 256) + " KiB chunks", t);
  }
  // The same without splitting the kernel: everything goes up, one launch, everything comes down.
  for (int team : {4, 8, 16})
    for (int len : {MiB / 4, MiB, 2 * MiB, 4 * MiB}) {
      if (!wanted(team, len)) continue;
      Pinned<float> ring(size_t(team) * 2 * len);
      std::barrier phase(team);
      double t = median_team(reps, team, [&](int t) {
        int chunks = n / len / team;
        size_t first = size_t(t) * chunks * len, bytes = len * sizeof(float);
        Stream *q = streams + t * 2;
        float *slot[] = {ring.p + t * 2 * len, ring.p + (t * 2 + 1) * len};
        for (size_t c = 0, at = first; c < chunks; c++, at += len) {
          q[0].sync(), memcpy(slot[0], x + at, bytes), q[0].copy(dx.p + at, slot[0], len);
          q[1].sync(), memcpy(slot[1], y + at, bytes), q[1].copy(dy.p + at, slot[1], len);
        }
        q[0].sync(), q[1].sync(), phase.arrive_and_wait();
        if (t == 0) saxpy(s, dx.p, dy.p, n), s.sync();
        phase.arrive_and_wait();
        for (size_t c = 0, at = first; c < chunks + 2; c++, at += len) {
          if (c >= 2) q[c % 2].sync(), memcpy(y + at - 2 * len, slot[c % 2], bytes);
          if (c < chunks) q[c % 2].copy(slot[c % 2], dy.p + at, len);
        }
      });
      done("staged, one launch, " + std::to_string(team) + " threads, " + std::to_string(len / 256) + " KiB chunks", t);
    }
  if (!every_variant) return;
  done("no GPU, 16 host threads", median_team(reps, 16, [&](int t) {
    for (int i = n / 16 * t; i < n / 16 * (t + 1); i++) y[i] += 2 * x[i];
  }));

  std::vector<double> pin_times, unpin_times;
  done("register, overlap, unregister", median(reps, [&] {
    for (float *p : {x, y}) pin_times.push_back(seconds([&] { CK(cudaHostRegister(p, size, 0)); }));
    overlapped(x, y);
    for (float *p : {x, y}) unpin_times.push_back(seconds([&] { CK(cudaHostUnregister(p)); }));
  }));
  report_ms("cudaHostRegister 1 GiB", middle(pin_times)), report_ms("cudaHostUnregister 1 GiB", middle(unpin_times));

  auto rate = [&](const char *name, int ways, auto f) { report(name, ways * size / median(reps, f) / 1e9, "GB/s"); };
  rate("raw pageable H2D", 1, [&] { s.copy(dy.p, y, n), s.sync(); });
  rate("raw pageable D2H", 1, [&] { s.copy(y, dy.p, n), s.sync(); });
  double t0 = now();
  Pinned<float> px(n), py(n);
  report_ms("cudaMallocHost 1 GiB", (now() - t0) / 2);
  memcpy(px.p, x, size), memcpy(py.p, y, size), x = px.p, y = py.p;
  done("pinned, no overlap", median(reps, [&] { chunk(s, x, y, 0, n), s.sync(); }));
  done("pinned, 3-stream overlap", median(reps, [&] { overlapped(x, y); }));
  done("pinned, zero-copy", median(reps, [&] { saxpy(s, x, y, n), s.sync(); }));
  rate("raw pinned H2D", 1, [&] { s.copy(dx.p, x, n), s.sync(); });
  rate("raw pinned D2H", 1, [&] { s.copy(y, dy.p, n), s.sync(); });
  rate("raw pinned both ways, sum", 2,
       [&] { s.copy(dx.p, x, n), streams[1].copy(y, dy.p, n), s.sync(), streams[1].sync(); });
}

// Times launch(stream), which must rewrite the n elements of d, then checks them in `out` with ok().
template <class T, class F, class Ok>
void compute(const char *name, T *out, T *d, size_t n, F launch, Ok ok, int reps = 50) {
  Stream s;
  CK(cudaMemsetAsync(d, 0xff, n * sizeof(T), s));
  report_ms(name, median(reps, [&] { launch(s), s.sync(); }));
  copy(out, d, n), check(ok());
}

static void black_scholes() {
  Options o;
  Buffer<float> S(OPTIONS, o.s.get()), K(OPTIONS, o.k.get()), T(OPTIONS, o.t.get()), C(OPTIONS), P(OPTIONS);
  float *s = S.p, *k = K.p, *t = T.p, *call = C.p, *put = P.p;
  auto one = [=] __device__(int i) { price(s[i], k[i], t[i], call[i], put[i]); };
  auto four = [=] __device__(int i) {
    float4 a = ((float4 *)s)[i], b = ((float4 *)k)[i], y = ((float4 *)t)[i], c, p;
    price(a.x, b.x, y.x, c.x, p.x), price(a.y, b.y, y.y, c.y, p.y);
    price(a.z, b.z, y.z, c.z, p.z), price(a.w, b.w, y.w, c.w, p.w);
    ((float4 *)call)[i] = c, ((float4 *)put)[i] = p;
  };
  auto ok = [&] { return copy(o.put.get(), put, OPTIONS), o.ok(); };
  compute("plain", o.call.get(), call, OPTIONS, [&](Stream &q) { each(q, OPTIONS, one); }, ok);
  compute("16-byte accesses", o.call.get(), call, OPTIONS, [&](Stream &q) { each(q, OPTIONS / 4, four); }, ok);
}

static void mandelbrot() {
  constexpr int n = SIDE * SIDE;
  auto out = poisoned<int>(n);
  Buffer<int> D(n);
  int *d = D.p;
  auto rows = [=] __device__(int i) { d[i] = escape(i / SIDE, i % SIDE); };
  auto tiles = [=] __device__(int i) { // A warp covers 8 x 4 pixels, so it diverges less.
    int warp = i / 32, row = warp / (SIDE / 8) * 4 + i % 32 / 8, col = warp % (SIDE / 8) * 8 + i % 8;
    d[row * SIDE + col] = escape(row, col);
  };
  auto ok = [&] { return mandelbrot_ok(out.get()); };
  compute("plain", out.get(), d, n, [&](Stream &q) { each(q, n, rows); }, ok);
  compute("8x4 warps", out.get(), d, n, [&](Stream &q) { each(q, n, tiles); }, ok);
}

// Each thread relaxes Rows points of one column.
template <int Rows> __global__ void jacobi_kernel(const double *__restrict__ a, double *__restrict__ b) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, first = blockIdx.y * Rows;
  if (col == 0 || col == GRID - 1) return;
  double v[Rows];
#pragma unroll
  for (int r = 0; r < Rows; r++) v[r] = relax(a, min(max(first + r, 1), GRID - 2) * GRID + col);
#pragma unroll
  for (int r = 0; r < Rows; r++)
    if (first + r > 0 && first + r < GRID - 1) b[(first + r) * GRID + col] = v[r];
}

static void jacobi() {
  constexpr int n = GRID * GRID;
  auto a = random_array<double>(n, 0, 1, 2);
  Buffer<double> da(n, a.get());
  Stream s;
  auto run = [&](const char *name, int rows, auto kernel) {
    auto b = poisoned<double>(n);
    Buffer<double> db(n, b.get());
    report_ms(name, median(50, [&] { kernel<<<dim3(GRID / 256, GRID / rows), 256, 0, s>>>(da.p, db.p), s.sync(); }));
    copy(b.get(), db.p, n), check(jacobi_ok(a.get(), b.get()));
  };
  run("plain", 1, jacobi_kernel<1>);
  run("4 rows per thread", 4, jacobi_kernel<4>);
}

template <class Rsqrt> __global__ void nbody_tiled(const Body *b, Body *out) {
  __shared__ Body tile[128];
  int i = blockIdx.x * 128 + threadIdx.x;
  Body p = b[i], acc{};
  for (int first = 0; first < BODIES; first += 128) {
    tile[threadIdx.x] = b[first + threadIdx.x];
    __syncthreads();
#pragma unroll 16
    for (int j = 0; j < 128; j++) attract<Rsqrt>(p, tile[j], acc);
    __syncthreads();
  }
  out[i] = acc;
}

static void nbody() {
  auto B = bodies(0), A = bodies(4);
  Buffer<Body> db(BODIES, B.get()), da(BODIES);
  Body *b = db.p, *acc = da.p;
  auto plain = [=] __device__(int i) { acc[i] = acceleration(b, i); };
  auto approximate = [=] __device__(int i) { acc[i] = acceleration<HardwareRsqrt>(b, i); };
  auto run = [&](const char *name, auto f) { compute(name, A.get(), acc, BODIES, f, [&] { return nbody_ok(B.get(), A.get()); }); };
  run("plain", [&](Stream &q) { each(q, BODIES, plain, 128); });
  run("plain, rsqrtf", [&](Stream &q) { each(q, BODIES, approximate, 128); });
  run("a warp for each body, rsqrtf", [&](Stream &q) { nbody_by_warps<<<BODIES / 8, 256, 0, q>>>(b, acc, BODIES); });
  if (!every_variant) return;
  run("tiled", [&](Stream &q) { nbody_tiled<ExactRsqrt><<<BODIES / 128, 128, 0, q>>>(b, acc); });
  run("tiled, rsqrtf", [&](Stream &q) { nbody_tiled<HardwareRsqrt><<<BODIES / 128, 128, 0, q>>>(b, acc); });
}

// Bins in each block's shared memory; a thread reads one Word at a time.
template <class Word> __global__ void histogram_shared(const Word *data, unsigned *bins) {
  __shared__ unsigned local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + threadIdx.x; i < BYTES / sizeof(Word); i += gridDim.x * 256) {
    Word w = data[i];
#pragma unroll
    for (int k = 0; k < sizeof w; k++) atomicAdd(&local[((uint8_t *)&w)[k]], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

static void histogram() {
  Bytes bytes;
  Buffer<uint8_t> dd(BYTES, bytes.data.get()), tmp(16 << 20);
  Buffer<unsigned> db(256);
  uint8_t *data = dd.p;
  unsigned *bins = db.p;
  Stream s;
  auto run = [&](const char *name, int reps, auto count) {
    unsigned out[256];
    report_ms(name, median(reps, [&] {
      CK(cudaMemsetAsync(bins, 0, sizeof out, s));
      count(), s.copy(out, bins, 256), s.sync();
    }));
    check(bytes.ok(out));
  };
  auto global = [=] __device__(int i) { atomicAdd(&bins[data[i]], 1); };
  if (every_variant) run("global atomics", 5, [&] { each(s, BYTES, global); });
  run("shared bins, 1-byte loads", 50, [&] { histogram_shared<<<1024, 256, 0, s>>>(data, bins); });
  run("shared bins, 16-byte loads", 50, [&] { histogram_shared<<<1024, 256, 0, s>>>((uint4 *)data, bins); });
  run("CUB", 50, [&] {
    size_t size = 16 << 20;
    CK(cub::DeviceHistogram::HistogramEven(tmp.p, size, data, bins, 257, 0, 256, BYTES, s));
  });
}

__global__ void matmul_kernel(int n, const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && col < n) c[row * n + col] = product_element(n, a, b, row, col);
}

static void matmul() {
  Matrices m;
  int n = m.n;
  Buffer<float> a(n * n, m.a.get()), b(n * n, m.b.get()), c(n * n);
  auto run = [&](const char *name, dim3 block) {
    auto launch = [&](Stream &q) { matmul_kernel<<<dim3(n / block.x, n / block.y), block, 0, q>>>(n, a.p, b.p, c.p); };
    compute(name, m.c.get(), c.p, n * n, launch, [&] { return m.ok(); }, 20);
  };
  run("plain, 256x1 blocks", dim3(256, 1)), run("plain, 32x8 blocks", dim3(32, 8));
}

static void spmv() {
  Sparse m;
  Buffer<int> S(SPARSE_ROWS + 1, m.starts.get()), C(m.entries, m.columns.get());
  Buffer<double> V(m.entries, m.values.get()), X(SPARSE_ROWS, m.x.get()), Y(SPARSE_ROWS);
  int *starts = S.p, *columns = C.p;
  double *values = V.p, *x = X.p, *y = Y.p;
  auto one_row = [=] __device__(int row) { y[row] = row_dot(starts, columns, values, x, row); };
  compute("plain", m.y.get(), y, SPARSE_ROWS, [&](Stream &q) { each(q, SPARSE_ROWS, one_row); }, [&] { return m.ok(); });
}

int main(int argc, char **argv) {
  // Waiting threads sleep instead of spinning, as they do in LLVM's OpenMP runtime.
  if (getenv("PEERS_BLOCKING_SYNC")) { CK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)); }
  return run_workloads(argc, argv, {
      {"startup", startup}, {"stream", stream}, {"launch", launch}, {"stepper", stepper}, {"map-small", map_small},
      {"reduce-small", reduce_small}, {"threads", threads}, {"concurrent", concurrent},
      {"map-large", map_large}, {"black-scholes", black_scholes}, {"mandelbrot", mandelbrot},
      {"jacobi", jacobi}, {"nbody", nbody}, {"histogram", histogram},
      {"matmul", matmul}, {"spmv", spmv}});
}
