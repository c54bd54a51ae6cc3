// The same work by cuBLAS and cuSPARSE. Each function times one call, and leaves its result on the device.
#pragma once
#include "measure.cuh"
#include <cublas_v2.h>
#include <cusparse.h>

namespace libraries {
#define LIBRARY(call) \
  if (int status = (call)) fprintf(stderr, "line %d: status %d\n", __LINE__, status), _Exit(1)

constexpr float ONE = 1, ZERO = 0;

// Its default mode keeps the full precision of `float`.
inline cublasHandle_t blas() {
  static cublasHandle_t handle;
  if (!handle) { LIBRARY(cublasCreate(&handle)); }
  return handle;
}

// So that the check that follows cannot pass on an earlier variant's result.
template <class T> void spoil(Array<T> &result) { CK(cudaMemset(result.p, 0xff, result.n * sizeof(T))); }

// cuBLAS stores by columns, so it is given each product transposed.
inline void matrix_product(int n, const float *a, const float *b, Array<float> &c) {
  spoil(c);
  report_ms("cuBLAS", timed([&] { LIBRARY(cublasSgemm(blas(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &ONE, b, n, a, n, &ZERO, c.p, n)); }));
}

inline void matrix_times_vector(std::string name, int width, const float *a, const float *x, Array<float> &y) {
  spoil(y);
  report_ms((name + "cuBLAS").c_str(),
            timed([&] { LIBRARY(cublasSgemv(blas(), CUBLAS_OP_T, width, y.n, &ONE, a, width, x, 1, &ZERO, y.p, 1)); }));
}

// The analysis of the matrix is not timed.
inline void sparse_product(std::string name, Array<int> &starts, Array<int> &columns, Array<double> &values, Array<double> &x,
                           Array<double> &y) {
  cusparseHandle_t handle;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t from, to;
  LIBRARY(cusparseCreate(&handle));
  LIBRARY(cusparseCreateCsr(&matrix, y.n, x.n, values.n, starts.p, columns.p, values.p, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  LIBRARY(cusparseCreateDnVec(&from, x.n, x.p, CUDA_R_64F));
  LIBRARY(cusparseCreateDnVec(&to, y.n, y.p, CUDA_R_64F));
  double one = 1, zero = 0;
  auto call = [&](auto step, auto last) {
    LIBRARY(step(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, from, &zero, to, CUDA_R_64F, CUSPARSE_SPMV_CSR_ALG1, last));
  };
  size_t bytes;
  call(cusparseSpMV_bufferSize, &bytes);
  Buffer<char> scratch(bytes + 1);
  call(cusparseSpMV_preprocess, scratch.p);
  spoil(y);
  report_ms((name + "cuSPARSE").c_str(), timed([&] { call(cusparseSpMV, scratch.p); }));
  cusparseDestroyDnVec(to), cusparseDestroyDnVec(from), cusparseDestroySpMat(matrix), cusparseDestroy(handle);
}

// The matrix of `spmv` in ../cuda.cu. That program links no library, whose loading would count as its start-up.
inline void spmv() {
  Sparse m;
  Array<int> starts(SPARSE_ROWS + 1, [&](int row) { return m.starts[row]; }), columns(m.entries, [&](int k) { return m.columns[k]; });
  Array<double> values(m.entries, [&](int k) { return m.values[k]; }), x(SPARSE_ROWS, [&](int row) { return m.x[row]; });
  Array<double> y(SPARSE_ROWS, all_of(-1));
  sparse_product("", starts, columns, values, x, y);
  copy(m.y.get(), y.p, y.n), check(m.ok());
}
} // namespace libraries
