#!/bin/bash
# Runs our benchmark and its peers on this machine's GPU, and prints each ratio beside its limit.
set -uo pipefail
export LC_ALL=C
here=$(dirname "$(realpath "$0")")

usage() {
  cat <<END
Usage: $0 [option...] [workload...]
  --out DIR       where ours.tsv, peers.tsv and table.txt go (default: $here/results)
  --saved FILE    run only our program, and take the peers' figures from an earlier peers.tsv of this machine
  --openmp FILE   the OpenMP program that peers/build-openmp.sh made (default: $here/peers/out/openmp, if it exists)
  --all-variants  also run the peers' slow variants, which the table does not use
Workloads (default: all): ${basic[*]}
  and these, for which 'natural' stands: ${natural[*]}
Fails if a program fails or gives a wrong result, but not if a limit is missed.
END
}

fail() {
  echo "$0: $*" >&2
  exit 2
}

basic=(startup stream launch stepper map-small reduce-small threads concurrent map-large
  black-scholes mandelbrot jacobi nbody histogram matmul spmv cpu cpu-chains cpu-inner growth)
natural=(md5 lbm3d conv sor lud gemm transpose conv5x5 stencil7 gravity
  stencil25 csr coo kmeans floyd blur separable lennard-jones softmax gemv ragged pairs tiles cg paths
  scan keep search chains sort-keys sort-pairs sort-records)
all=("${basic[@]}" "${natural[@]}")
out=$here/results saved='' openmp='' workloads=()
export PEERS_BRIEF=1
while [ $# -gt 0 ]; do
  case $1 in
  --out) out=${2:?--out needs a folder} && shift ;;
  --saved) saved=${2:?--saved needs a file} && shift ;;
  --openmp) openmp=${2:?--openmp needs a file} && shift ;;
  --all-variants) unset PEERS_BRIEF ;;
  natural) workloads+=("${natural[@]}") ;;
  -h | --help) usage && exit ;;
  *)
    [[ " ${all[*]} " == *" $1 "* ]] || fail "unknown option or workload '$1'; see --help"
    workloads+=("$1")
    ;;
  esac
  shift
done
[ ${#workloads[@]} -gt 0 ] || workloads=("${all[@]}")
[ -z "$saved" ] || [ -f "$saved" ] || fail "$saved does not exist"
[ -z "$openmp" ] || [ -x "$openmp" ] || fail "$openmp is not a program"
mkdir -p "$out" || exit

is_natural() { [[ " ${natural[*]} " == *" $workload "* ]]; }

# A bundle holds the program where a checkout holds its sources.
find_ours() { # BENCH
  if [ -f "$here/$1" ]; then
    echo "$here/$1"
  else
    cd "$here/.." && cargo bench --bench "$1" --no-run --message-format=json-render-diagnostics |
      sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
  fi
}

find_cuda() { # PROGRAM SOURCE
  if [ -x "$here/peers/$1" ]; then
    echo "$here/peers/$1"
  elif command -v nvcc >/dev/null; then
    if [ ! -x "$out/$1" ] || [ -n "$(find "$here/peers" \( -name '*.cu*' -o -name '*.h' \) -newer "$out/$1")" ]; then
      "$here/peers/build-cuda.sh" "$out/$1" "$2" >&2 || return
    fi
    echo "$out/$1"
  else
    echo "No nvcc on the PATH, so $2.cu is left out." >&2
  fi
}

# Sets `ours` and `cuda` to the programs that hold the workload. Each is built only once, and only if it is needed.
declare -A ours_of cuda_of
choose_programs() {
  local bench=workloads peer=(cuda cuda)
  if is_natural; then bench=natural peer=(natural-cuda natural); fi
  if [ -z "${ours_of[$bench]:-}" ]; then
    ours_of[$bench]=$(find_ours $bench) || fail "the benchmark '$bench' did not build"
    [ -n "$saved" ] || cuda_of[$bench]=$(find_cuda "${peer[@]}") || fail "${peer[1]}.cu did not build"
  fi
  ours=${ours_of[$bench]} cuda=${cuda_of[$bench]:-}
}
for workload in "${workloads[@]}"; do choose_programs; done
[ -n "$openmp" ] || [ ! -x "$here/peers/out/openmp" ] || openmp=$here/peers/out/openmp

machine() {
  local gpu
  gpu=$(nvidia-smi --query-gpu=name,uuid,driver_version --format=csv,noheader 2>/dev/null | head -1)
  echo "# ${gpu:-no GPU}; $(nproc) cores"
}

# Each workload gets a process of its own. Prints: program and settings, workload, variant, median, unit.
run() { # PROGRAM [NAME=VALUE...]
  [ -n "${!1}" ] || return 0
  {
    PEERS_T0=$EPOCHREALTIME timeout "${LIMIT:-120}" env "${@:2}" "${!1}" "$workload" ||
      printf '%s\tFAILED\t%s\tstatus\n' "$workload" $?
  } | sed "s/^/$*\t/"
}

# By default, and with the settings that have been fastest for the workload. The table takes the best.
run_openmp() {
  local full_teams=LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT=128 no_events=LIBOMPTARGET_MAP_FORCE_ATOMIC=0
  local pool=LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=4294967296 no_helpers=LIBOMP_USE_HIDDEN_HELPER_TASK=0
  run openmp
  case $workload in
  launch) run openmp $no_helpers ;;
  map-small) run openmp $full_teams $no_events ;;
  reduce-small) run openmp $no_helpers && run openmp $full_teams $no_events ;;
  threads) run openmp $pool $no_events ;;
  map-large) run openmp $pool ;;
  concurrent) run openmp $full_teams CUDA_DEVICE_MAX_CONNECTIONS=32 ;;
  nbody) run openmp $full_teams ;;
  stream | black-scholes | mandelbrot | jacobi | matmul | spmv)
    run openmp LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT=0
    ;;
  esac
}

export OFFLOAD_TARGET=${OFFLOAD_TARGET:-gpu} OMP_TARGET_OFFLOAD=mandatory
peers=${saved:-$out/peers.tsv}
machine >"$out/ours.tsv"
[ -n "$saved" ] || cp "$out/ours.tsv" "$peers"

run_all_programs() {
  case $workload in
  cpu*) OFFLOAD_TARGET=cpu run ours ;;
  *) run ours ;;
  esac >>"$out/ours.tsv"
  if [ -z "$saved" ] && [[ $workload != cpu* ]] && [ "$workload" != growth ]; then
    run cuda >>"$peers"
    is_natural || [ "$workload" = stepper ] || run_openmp >>"$peers"
    # Only the other CUDA program links cuBLAS and cuSPARSE.
    if [[ $workload == matmul || $workload == spmv ]]; then
      cuda=$(find_cuda natural-cuda natural) || fail "natural.cu did not build"
      run cuda >>"$peers"
    fi
  fi
}

for workload in "${workloads[@]}"; do
  choose_programs
  started=$SECONDS rounds=1
  # Times that the host bounds drift from one second to the next, so the programs take turns and the median counts.
  case $workload in startup | launch | stepper | map-small | reduce-small | cpu*) rounds=5 ;; esac
  for _ in $(seq $rounds); do run_all_programs; done
  echo "$workload: $((SECONDS - started)) s" >&2
done

python3 "$here/table.py" "$out/ours.tsv" "$peers" | tee "$out/table.txt"
