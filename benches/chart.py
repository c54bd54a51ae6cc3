"""Draws the main table of docs/performance.md, with its geometric mean. Usage: chart.py > docs/images/speeds.svg"""

from collections import defaultdict
from math import ceil, floor, log2
from pathlib import Path
from statistics import geometric_mean

PAGE = Path(__file__).parent.parent / "docs/performance.md"
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 900, 380, 50, 15, 45, 100


def workloads():
    """Each workload's ratio. One with several rows counts once, as their geometric mean."""
    table = PAGE.read_text().split("| The best CUDA variant |\n")[1].split("\n\n")[0]
    rows = defaultdict(list)
    for row in table.splitlines()[1:]:
        name, _, _, _, ratio, _ = (cell.strip() for cell in row.strip("|").split("|"))
        rows[name.split(",")[0]].append(float(ratio))
    return {name: geometric_mean(ratios) for name, ratios in rows.items()}


def draw(ratios):
    low, high = floor(log2(min(ratios.values()))), ceil(log2(max(ratios.values())))
    step = (WIDTH - LEFT - RIGHT) / len(ratios)
    mean = geometric_mean(ratios.values())

    def y(ratio):
        return round(TOP + (high - log2(ratio)) / (high - low) * (HEIGHT - TOP - BOTTOM), 1)

    def rule(ratio, style):
        return f'<line x1="{LEFT}" x2="{WIDTH - RIGHT}" y1="{y(ratio)}" y2="{y(ratio)}" {style}/>'

    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12">'
    yield f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>'
    yield f'<text x="{LEFT}" y="25" font-size="15">Our time over that of the best CUDA that we have. Lower is better.</text>'
    for power in range(low, high + 1):
        yield rule(2**power, 'stroke="black"' if power == 0 else 'stroke="#ddd"')
        yield f'<text x="{LEFT - 6}" y="{y(2**power) + 4}" text-anchor="end">{2**power:g} ×</text>'
    for place, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: item[1])):
        x, top, bottom = LEFT + place * step, min(y(ratio), y(1)), max(y(ratio), y(1))
        colour = "#c8602a" if ratio > 1 else "#2a72b5"
        yield f'<rect x="{x + 2:.1f}" y="{top}" width="{step - 4:.1f}" height="{bottom - top:.1f}" fill="{colour}"/>'
        label = f"translate({x + step / 2 + 4:.1f} {HEIGHT - BOTTOM + 8}) rotate(-60)"
        yield f'<text transform="{label}" text-anchor="end">{name}</text>'
    yield rule(mean, 'stroke="black" stroke-dasharray="5 4"')
    yield f'<text x="{LEFT + 6}" y="{y(mean) - 6:.1f}">geometric mean of {len(ratios)} workloads: {mean:.2f} ×</text>'
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(draw(workloads())))
