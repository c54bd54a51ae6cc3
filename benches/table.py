"""Prints our figures beside the peers', with each ratio's limit. Usage: table.py OURS.tsv PEERS.tsv"""

import re
import sys
from collections import defaultdict, namedtuple
from statistics import median

Figure = namedtuple("Figure", "program workload variant value unit")

# `ours` is one of our variants. `baseline` and `openmp` are patterns that a variant must match from its start, and
# the best match counts. The baseline is a variant of the program `against`. `limit` bounds our time over its time.
Row = namedtuple("Row", "workload ours baseline openmp limit against", defaults=["cuda"])

STREAM = ["copy", "mul", "add", "triad", "dot"]
ROW_LENGTHS = ["short rows", "middling rows", "long rows"]

ROWS = [
    Row("startup", "spawn to first region done", "spawn", "spawn", 1.1),
    *(
        Row("stream", name, name, name, 1.03)
        for name in (f"{loop} {real}" for real in ["f64", "f32"] for loop in STREAM)
    ),
    Row("launch", "sync", "sync, stream sync", "sync", 1.0),
    Row("launch", "10000 nowait", "10000 in one stream$", "10000", 0.45),
    Row("stepper", "one wait", "one wait, a graph", None, 1.3),
    Row("stepper", "a wait in each step", "a wait in each step, a graph", None, None),
    Row("map-small", "sync", "", "sync", 1.35),
    Row("reduce-small", "sync", "sync", "sync", 1.25),
    Row("reduce-small", "32 nowait", "32, last block", "32", 1.3),
    Row("threads", "16 threads", "", "", 1.25),
    Row("concurrent", "64 threads", "64 threads, 32 streams", "64 threads", 1.25),
    Row("concurrent", "64 threads", "64 threads, 1 stream", None, 1 / 5.4, "ours"),
    Row("concurrent", "64 threads, fast_math", "64 threads, 32 streams", "64 threads", 1.25),
    Row("concurrent", "1 thread, nowait", "1 thread, 32 streams", "1 thread, nowait", None),
    Row("map-large", "pageable", "staged", "", 1.15),
    Row("black-scholes", "plain", "plain", "plain", 1.6),
    Row("black-scholes", "fast_math", "plain", "plain", 1.05),
    Row("mandelbrot", "plain", "plain", "plain", 1.3),
    Row("mandelbrot", "fast_math", "plain", "plain", 1.05),
    Row("jacobi", "plain", "plain", "plain", 1.05),
    Row("nbody", "plain", "plain$", "plain", 1.3),
    Row("nbody", "fast_math", "plain, rsqrtf", "plain", 1.05),
    Row("histogram", "array reduction", "CUB", "", 1.5),
    *(Row(product, ours, "plain", "plain", 1.1) for product in ["matmul", "spmv"] for ours in ["plain", "fast_math"]),
    *(
        Row("cpu", f"{loop}, {array}", f"{loop}, rayon", None, 1.1, "ours")
        for loop in [*STREAM, "jacobi", "mandelbrot", "integer sum", "tiny"]
        for array in ["slices", "Vec", "Buffer"]
    ),
    *(
        Row("cpu-inner", f"{loop}, rows of {width}, marked", f"{loop}, rows of {width}, unmarked", None, 1.1, "ours")
        for loop in ["gemv", "scale", "softmax"]
        for width in [32, 1024]
    ),
    *(
        Row("cpu-chains", f"{chain}, marked", f"{chain}, unmarked", None, 1.2, "ours")
        for chain in ["sum", "count", "map", "keep", "max", "min_by_key", "reduce", "search", "sort", "scan"]
    ),
    # Ten times the work may cost a fifth more than ten times as much.
    *(
        Row("growth", f"{loop}, {large}, {cost}", f"{loop}, {small}, {cost}", None, 12, "ours")
        for loop, costs in [
            ("triad on Buffers", ["time", "GPU memory"]),
            ("saxpy on slices", ["time", "GPU memory", "host memory"]),
        ]
        for cost in costs
        for small, large in [("x0.1", "x1"), ("x1", "x10")]
    ),
    # The workloads of `natural`, which have no OpenMP peer.
    Row("md5", "plain", "plain", None, 1.1),
    Row("lbm3d", "plain", "plain", None, 1.5),
    Row("conv", "plain", "blocks of 16x16", None, 1.1),
    Row("conv", "plain", "flat", None, None),
    Row("sor", "plain", "plain", None, 1.5),
    Row("lud", "plain", "plain", None, 2.5),
    *(Row("gemm", ours, "shared tiles", None, 0.8) for ours in ["map and sum", "for loop", "row slice"]),
    *(Row("transpose", ours, "shared tiles", None, 1.15) for ours in ["reads in order", "writes in order"]),
    Row("conv5x5", "plain", "4x4", None, 1.4),
    Row("stencil7", "plain", "aligned", None, 1.15),
    *(Row("gravity", ours, "rsqrtf", None, 1.05) for ours in ["indices", "zip", "structs", "arrays"]),
    *(Row(name, "plain", "plain", None, None) for name in ["stencil25", "csr", "coo", "kmeans"]),
    *(Row("floyd", ours, ours, None, None) for ours in ["in place", "two arrays"]),
    *(Row(name, "plain", "plain", None, None) for name in ["blur", "separable", "lennard-jones"]),
    *(Row("softmax", rows, rows + "$", None, 1.2) for rows in ROW_LENGTHS),
    *(Row("gemv", rows, rows + "$", None, 1.15) for rows in ROW_LENGTHS),
    Row("ragged", "100 a row", "100 a row$", None, 1.15),
    Row("ragged", "power law", "power law$", None, 1.2),
    Row("pairs", "plain", "a warp", None, 1.15),
    Row("tiles", "plain", "shared tiles", None, 1.15),
    *(Row("cg", size, size, None, 1.4) for size in ["small", "large"]),
    Row("paths", "plain", "plain", None, 1.15),
    *(Row("scan", number, number, None, 1.3) for number in ["u32", "f32"]),
    *(Row("keep", spelling, "CUB", None, 1.4) for spelling in ["push", "collect"]),
    Row("search", "hits at once", None, None, None),
    Row("search", "never hits", "CUB", None, None),
    *(Row("chains", f"{work}, chain", f"{work}, loop", None, 1.03, "ours") for work in ["sum", "map"]),
    *(Row("chains", end, "CUB", None, None) for end in ["max_by_key", "reduce"]),
    *(Row(name, "random", "CUB", None, 1.6) for name in ["sort-keys", "sort-pairs"]),
    Row("sort-records", "random", "CUB", None, 1.4),
]


def read(path):
    """The description of the machine, and the figures, each the median of its rounds."""
    with open(path) as file:
        machine, *lines = file.read().splitlines() or [""]
    if not machine.startswith("# "):
        sys.exit(f"{path} was not written by compare.sh")
    rounds = defaultdict(list)
    for line in lines:
        fields = line.split("\t")
        if len(fields) != 5:
            sys.exit(f"{path}: not a figure: {line}")
        program, workload, variant, value, unit = fields
        rounds[program, workload, variant, unit].append(float(value))
    return machine[2:], [
        Figure(program.split()[0], workload, variant, median(values), unit)
        for (program, workload, variant, unit), values in rounds.items()
    ]


def cost(figure):
    return 1 / figure.value if figure.unit == "GB/s" else figure.value


def best(figures, program, workload, pattern):
    if pattern is None:
        return None
    found = [f for f in figures if (f.program, f.workload) == (program, workload) and re.match(pattern, f.variant)]
    return min(found, key=cost, default=None)


def our_figure(figures, workload, variant):
    return best(figures, "ours", workload, re.escape(variant) + "$")


def is_fault(figure):
    return figure.variant in ("FAILED", "WRONG RESULT")


def ratio(ours, other):
    return cost(ours) / cost(other) if ours and other and cost(other) > 0 else None


def number(value, form):
    return "-" if value is None else format(value, form)


def cells(row, figures, faults):
    ours = our_figure(figures, row.workload, row.ours)
    baseline = best(figures, row.against, row.workload, row.baseline)
    openmp = best(figures, "openmp", row.workload, row.openmp)
    over_baseline = ratio(ours, baseline)
    fault = next((f for f in faults if f.workload == row.workload and f.program in ("ours", row.against)), None)
    if fault:
        verdict = f"{fault.variant.split()[0]} ({fault.program})"
    elif over_baseline is None or row.limit is None:
        verdict = "-"
    else:
        verdict = "ok" if over_baseline <= row.limit else "MISSED"
    return [
        f"{row.workload}: {row.ours}",
        ours.unit if ours else "-",
        number(ours and ours.value, ".4g"),
        number(baseline and baseline.value, ".4g"),
        number(over_baseline, ".3f"),
        number(row.limit, ".3g"),
        verdict,
        number(openmp and openmp.value, ".4g"),
        number(ratio(ours, openmp), ".3f"),
        f"{baseline.program}: {baseline.variant}" if baseline else "-",
    ]


def main(ours_path, peers_path):
    machine, ours = read(ours_path)
    peers_machine, peers = read(peers_path)
    ran = {figure.workload for figure in ours}
    figures = [figure for figure in ours + peers if figure.workload in ran]
    faults = [figure for figure in figures if is_fault(figure)]
    figures = [figure for figure in figures if figure not in faults]

    rows = [cells(row, figures, faults) for row in ROWS if row.workload in ran]
    header = ["workload", "unit", "ours", "baseline", "ratio", "limit", "verdict", "OpenMP", "ratio", "the baseline is"]
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    print(machine)
    for line in [header, *rows]:
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "<<>>>><>><", widths)).rstrip())

    verdicts = [row[header.index("verdict")] for row in rows]
    print(f"A ratio is our time over the other's. {verdicts.count('ok')} ok, {verdicts.count('MISSED')} missed.")
    if peers_machine != machine:
        print(f"WARNING: the peers' figures are from another machine ({peers_machine}), so the ratios do not count.")
    for fault in faults:
        print(f"{fault.variant}: {fault.workload} in {fault.program}")
    return 1 if faults else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
