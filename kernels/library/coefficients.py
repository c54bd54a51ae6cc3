"""Derives the library's constants and polynomials. Needs mpmath.

    python3 coefficients.py | rustfmt --edition 2024 > coefficients.rs
"""

import struct

from mpmath import mp, mpf, asin, atan, atanh, cos, erf, erfc, exp, expm1, log, log1p, pi, sin, sinh, sqrt, tanh

mp.prec = 400
PRECISION = {"f32": 24, "f64": 53}


def rounded(value, kind, rounding="n"):
    return mpf(value, prec=PRECISION[kind], rounding=rounding)


def literal(value, kind):
    """The shortest decimal that reads back as `value`."""
    for digits in range(17):
        text = f"{float(value):.{digits}e}"
        back = float(text) if kind == "f64" else struct.unpack("f", struct.pack("f", float(text)))[0]
        if back == value:
            return text.replace("e+00", "").replace("e-0", "e-").replace("e+0", "e") if digits else f"{back!r}"


def terms(value, kind, count, rounding="n"):
    """`count` floats whose sum is `value`."""
    parts = []
    for _ in range(count):
        parts.append(rounded(value - sum(parts), kind, rounding))
    return [literal(part, kind) for part in parts]


def fit(target, weight, low, high, count, kind):
    """A polynomial that nearly minimises the largest `weight * |error|`, and that error.

    Lawson's reweighted least squares converges to the minimax fit. The coefficients are then rounded one at a
    time, from the constant term up, and the rest are fitted again to make up for each.
    """
    nodes = [low + (high - low) * (1 - cos(pi * (i + mpf(0.5)) / 240)) / 2 for i in range(240)]
    values, weights = [target(x) for x in nodes], [abs(weight(x)) for x in nodes]
    powers = [[x**j for x in nodes] for j in range(2 * count)]
    emphasis = [mpf(1)] * len(nodes)

    def solver():
        scale = [e * w * w for e, w in zip(emphasis, weights)]
        scaled = [s * v for s, v in zip(scale, values)]
        moments = [mp.fdot(scale, power) for power in powers]
        sums = [mp.fdot(scaled, power) for power in powers[:count]]

        def solve(fixed):
            free = range(len(fixed), count)
            matrix = mp.matrix([[moments[i + j] for j in free] for i in free])
            right = [sums[i] - sum(c * moments[i + j] for j, c in enumerate(fixed)) for i in free]
            return list(mp.lu_solve(matrix, right))

        return solve

    def errors(polynomial):
        return [w * abs(mp.polyval(polynomial[::-1], x) - v) for x, v, w in zip(nodes, values, weights)]

    for _ in range(8):
        found = errors(solver()([]))
        worst = max(found)
        emphasis = [e * error / worst for e, error in zip(emphasis, found)]
    solve, polynomial = solver(), []
    while len(polynomial) < count:
        polynomial.append(rounded(solve(polynomial)[0], kind))
    return polynomial, max(errors(polynomial))


def odd(function, limit, leading=(1,)):
    """`function(x)` as its `leading` odd terms plus the next odd power times `P(x^2)`, by relative error."""
    power = 2 * len(leading) + 1

    def target(z):
        x = sqrt(z)
        return (function(x) - sum(c * x ** (2 * i + 1) for i, c in enumerate(leading))) / x**power

    return target, lambda z: sqrt(z) ** power / function(sqrt(z)), 0, mpf(limit) ** 2


def exponential(relative_to):
    return lambda r: (expm1(r) - r) / r**2, lambda r: r**2 / relative_to(r), -mpf(0.3467), mpf(0.3467)


def scaled_erfc(q):
    x = 3 * (1 + q) / (1 - q)
    return (x + 3) * erfc(x) * exp(x * x)


def log_ratio(u):
    return 2 * atanh(u / 2)


QUADRANT = mpf(0.79)  # A little over pi/4, since the quadrant comes from a rounded product.
ERFC_LIMIT = {"f32": mpf(10.5), "f64": mpf(27.5)}

CONSTANTS = [
    ("LN_2", "ln 2", log(2)),
    ("LN_10", "ln 10", log(10)),
    ("LOG2_E", "1 / ln 2", 1 / log(2)),
    ("LOG10_E", "1 / ln 10", 1 / log(10)),
    ("HALF_PI", "π / 2", pi / 2),
    ("TWELFTH", "1 / 12", mpf(1) / 12),
]

# Name, meaning, the number of coefficients for f32 and for f64, and the problem. One with no f64 count is for f32 only.
POLYNOMIALS = [
    ("EXP", "`e^r = 1 + r + r² P(r)` for `|r| ≤ ln 2 / 2`", 5, 10, exponential(exp)),
    ("EXPM1", "`e^r - 1 = r + r² P(r)` for `|r| ≤ ln 2 / 2`", 6, 11, exponential(expm1)),
    ("SINH", "`sinh x = x + x³ P(x²)` for `|x| ≤ 1`", 4, 7, odd(sinh, 1)),
    ("TANH", "`tanh x = x + x³ P(x²)` for `|x| ≤ 3/4`", 6, 13, odd(tanh, 0.75)),
    ("LOG", "`2 atanh(u / 2) = u + u³ P(u²)` for `|u| ≤ 0.344`", 3, 7, odd(log_ratio, 0.344)),
    ("LOG_EXTENDED", "`2 atanh(u / 2) = u + u³ / 12 + u⁵ P(u²)` for `|u| ≤ 0.344`", 3, 8,
     odd(log_ratio, 0.344, (1, mpf(1) / 12))),
    ("SIN", "`sin r = r + r³ P(r²)` for `|r| ≤ 0.79`", 3, 6, odd(sin, QUADRANT)),
    ("COS", "`cos r = 1 + r² P(r²)` for `|r| ≤ 0.79`", 4, 7,
     (lambda z: (cos(sqrt(z)) - 1) / z, lambda z: z / cos(sqrt(z)), 0, QUADRANT**2)),
    ("ASIN", "`asin x = x + x³ P(x²)` for `|x| ≤ 1/2`", 5, 12, odd(asin, 0.5)),
    ("ATAN", "`atan x = x + x³ P(x²)` for `|x| ≤ 1`", 9, 20, odd(atan, 1)),
    ("ERF", "`erf x = x P(x²)` for `|x| ≤ 3/4`", 5, 11, odd(erf, 0.75, ())),
    ("ERFC", "`erfc x = e^(-x²) P(q) / (x + 3)` with `q = (x - 3) / (x + 3)`, from 0 until it underflows", 9, 23,
     lambda kind: (scaled_erfc, lambda q: 1 / scaled_erfc(q), -1, (ERFC_LIMIT[kind] - 3) / (ERFC_LIMIT[kind] + 3))),
    ("LOG_DIRECT", "`ln(1 + f) = f + f² P(f)` for `√½ ≤ 1 + f ≤ √2`", 9, None,
     (lambda f: (log1p(f) - f) / f**2, lambda f: f**2 / log1p(f), sqrt(0.5) - 1, sqrt(2) - 1)),
    ("ERF_TAIL", "`erf x = 1 - 2^P(x)` for `3/4 ≤ x ≤ 4`", 7, None,
     (lambda x: log(erfc(x), 2), lambda x: log(2) * erfc(x) / erf(x), mpf(0.75), mpf(4))),
]


def table(problem, count, kind):
    polynomial, error = fit(*(problem(kind) if callable(problem) else problem), count, kind)
    return f"&[{', '.join(literal(c, kind) for c in polynomial)}]", f"// Relative error 2^{float(log(error, 2)):.1f}."


print("//! Constants and polynomials, the constant term first. Generated by `coefficients.py`.")
print("#![allow(clippy::approx_constant)]\n\nuse super::pair::Pair;\n")
print("/// What each precision has its own values of.\npub trait Coefficients: Sized + 'static {")
for name, meaning, _ in CONSTANTS:
    print(f"/// {meaning}.\nconst {name}: Pair<Self>;")
print("/// π / 2 as a sum of positive terms.\nconst HALF_PI_TERMS: [Self; 3];")
for name, meaning, _, double, _ in POLYNOMIALS:
    if double:
        print(f"/// {meaning}.\nconst {name}: &[Self];")
print("}")
for kind in PRECISION:
    print(f"\nimpl Coefficients for {kind} {{")
    for name, _, value in CONSTANTS:
        print("const {}: Pair<Self> = Pair {{ high: {}, low: {} }};".format(name, *terms(value, kind, 2)))
    print(f"const HALF_PI_TERMS: [Self; 3] = [{', '.join(terms(pi / 2, kind, 3, 'd'))}];")
    for name, _, single, double, problem in POLYNOMIALS:
        if double:
            text, note = table(problem, single if kind == "f32" else double, kind)
            print(f"{note}\nconst {name}: &[Self] = {text};")
    print("}")
for name, meaning, single, double, problem in POLYNOMIALS:
    if not double:
        text, note = table(problem, single, "f32")
        print(f"\n/// {meaning}.\n{note}\npub const {name}: &[f32] = {text};")
with mp.workprec(1400):
    words = [int(2 / pi * mpf(2) ** (64 * i)) % 2**64 for i in range(20)]
print("\n/// 2 / π in base 2^64, starting with its integer part.")
print(f"pub static TWO_OVER_PI: [u64; 20] = [{', '.join(f'{word:#018x}' for word in words)}];")
