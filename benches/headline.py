"""Prints the main table of docs/performance.md. Usage: headline.py OURS.tsv PEERS.tsv

Each workload is timed in the spelling that was written first, against the fastest CUDA variant of the same work.
"""

import sys
from collections import namedtuple

from table import ROW_LENGTHS, STREAM, best, is_fault, our_figure, ratio, read

# `ours` is one of our variants, and `cuda` a pattern that the CUDA variants of that work match from their start. `bare`
# describes the variant that has no more to its name than that.
Case = namedtuple("Case", "workload ours cuda name bare", defaults=["plain", "", "", "plain"])


def sizes(workload, names, bare="tuned by hand"):
    return [Case(workload, name, name, name, bare) for name in names]


CASES = [
    *sizes("stream", [f"{loop} {real}" for real in ["f64", "f32"] for loop in STREAM]),
    *map(Case, ["black-scholes", "mandelbrot", "jacobi", "nbody", "matmul", "spmv"]),
    Case("histogram", "array reduction"),
    *map(Case, ["md5", "lbm3d", "conv", "sor", "lud"]),
    Case("gemm", "map and sum"),
    Case("transpose", "reads in order"),
    *map(Case, ["conv5x5", "stencil7"]),
    Case("gravity", "indices"),
    *map(Case, ["stencil25", "csr", "coo", "kmeans"]),
    Case("floyd", "in place"),
    *map(Case, ["blur", "separable", "lennard-jones"]),
    *sizes("softmax", ROW_LENGTHS),
    *sizes("gemv", ROW_LENGTHS),
    *sizes("ragged", ["100 a row", "power law"]),
    *map(Case, ["pairs", "tiles"]),
    *sizes("cg", ["small", "large"]),
    Case("paths"),
    *sizes("scan", ["u32", "f32"], "CUB"),
    Case("keep", "push"),
    Case("search", "never hits"),
    *(Case("chains", ours, "", ours.removesuffix(", chain")) for ours in ["sum, chain", "reduce", "max_by_key"]),
    *(Case(name, "random") for name in ["sort-keys", "sort-pairs", "sort-records"]),
    Case("startup", "spawn to first region done", "spawn to first region done"),
    Case("launch", "sync", "sync"),
    *sizes("stepper", ["one wait", "a wait in each step"]),
    Case("map-small", "sync"),
    Case("reduce-small", "sync", "sync"),
    Case("threads", "16 threads"),
    Case("concurrent", "64 threads"),
    Case("map-large", "pageable"),
]


def digits(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def line(case, figures):
    ours = our_figure(figures, case.workload, case.ours)
    cuda = best(figures, "cuda", case.workload, case.cuda)
    if not ours or not cuda:
        sys.exit(f"{case.workload} ({case.ours}) lacks a figure, and a mean without it would mislead")
    kind = cuda.variant.removeprefix(case.cuda).strip(", ") or case.bare
    name = f"{case.workload}, {case.name}" if case.name else case.workload
    unit = ours.unit.replace("us", "µs")
    return f"| {name} | {unit} | {digits(ours.value)} | {digits(cuda.value)} | {ratio(ours, cuda):.2f} | {kind} |"


def main(ours_path, peers_path):
    (machine, ours), (peers_machine, peers) = read(ours_path), read(peers_path)
    if machine != peers_machine:
        sys.exit("the two files are from different machines")
    if any(map(is_fault, ours + peers)):
        sys.exit("a program failed or gave a wrong result; table.py says which")
    print("| Workload | Unit | Ours | Best CUDA | Ratio | The best CUDA variant |\n|---|---|--:|--:|--:|---|")
    for case in CASES:
        print(line(case, ours + peers))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
