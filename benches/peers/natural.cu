// The CUDA baselines of ../natural; see ../README.md. Usage: natural-cuda [workload...]
// Build: build-cuda.sh natural-cuda natural
#include "natural/flat.cuh"
#include "natural/ordered.cuh"
#include "natural/sorts.cuh"
#include "natural/suites.cuh"
#include "natural/teams.cuh"
#include "natural/tuned.cuh"

int main(int argc, char **argv) {
  std::initializer_list<Workload> all = {
      {"md5", md5::run},
      {"lbm3d", lbm3d::run},
      {"conv", conv::run},
      {"sor", sor::run},
      {"lud", lud::run},
      {"gemm", gemm::run},
      {"transpose", transpose::run},
      {"conv5x5", conv5x5::run},
      {"stencil7", stencil7::run},
      {"gravity", [] { gravity::run(), pairs::run(); }},
      {"stencil25", stencil25::run},
      {"csr", csr::run},
      {"coo", coo::run},
      {"kmeans", kmeans::run},
      {"floyd", floyd::run},
      {"blur", blur::run},
      {"separable", separable::run},
      {"lennard-jones", lennard_jones::run},
      {"softmax", softmax::run},
      {"gemv", gemv::run},
      {"ragged", ragged::run},
      {"pairs", pairs::run},
      {"tiles", gemm::run},
      {"cg", cg::run},
      {"paths", paths::run},
      {"scan", ordered::scan},
      {"keep", ordered::keep},
      {"search", ordered::sum},
      {"chains", ordered::sum},
      {"sort-keys", sorts::keys},
      {"sort-pairs", sorts::pairs},
      {"sort-records", sorts::records},
      // More variants of workloads that cuda.cu holds.
      {"matmul", [] { gemm::of_order(ORDER); }},
      {"spmv", libraries::spmv},
  };
  return run_workloads(argc, argv, all);
}
