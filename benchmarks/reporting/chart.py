"""Draws suture's speed over the fastest peer as an SVG."""

import math
from xml.sax.saxutils import escape

from benchmarks.reporting.comparison import Comparison, figures, of_kinds
from benchmarks.reporting.units import times
from benchmarks.workloads import Kind, Suite

ROW, TOP, PANEL, PARITY, PER_DOUBLING = 18, 46, 450, 215, 50  # These are pixels.
STYLE = "text{font:12px sans-serif;fill:#222}.title{font-weight:bold}line{stroke:#ccc}.parity{stroke:#222}"
FASTER, SLOWER = "#2a78b8", "#d9782d"


def place(ratio: float) -> float:
    return round(PARITY + PER_DOUBLING * math.log2(min(max(ratio, 0.4), 16)), 1)


def panel(left: int, title: str, ratios: dict[str, float]) -> str:
    bottom = TOP + ROW * len(ratios)
    parts = [f'<text class="title" x="10" y="18">{escape(title)}</text>']
    for tick in 0.5, 1, 2, 4, 8:
        x, kind = place(tick), "parity" if tick == 1 else "grid"
        parts.append(f'<line class="{kind}" x1="{x}" x2="{x}" y1="{TOP - 4}" y2="{bottom}"/>')
        parts.append(f'<text x="{x}" y="{TOP - 8}" text-anchor="middle">{tick}x</text>')
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y, (start, end) = TOP + ROW * row, sorted([PARITY, place(ratio)])
        colour = FASTER if ratio >= 1 else SLOWER
        parts.append(f'<text x="10" y="{y + 12}">{escape(name)}</text>')
        parts.append(f'<rect x="{start}" y="{y + 2}" width="{end - start:.1f}" height="{ROW - 5}" fill="{colour}"/>')
        parts.append(f'<text x="{end + 4}" y="{y + 12}">{times(ratio)}</text>')
    return "\n".join([f'<g transform="translate({left})">', *parts, "</g>"])


def draw_chart(comparisons: list[Comparison]) -> str:
    numpy = figures(of_kinds(comparisons, Kind.ARRAY, Kind.SCALAR), Comparison.speed_up)
    torch = figures((c for c in comparisons if c.workload.kind.suite is Suite.TORCH), Comparison.speed_up)
    height = TOP + ROW * max(len(numpy), len(torch)) + 10
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL}" height="{height}"><style>{STYLE}</style>',
        '<rect width="100%" height="100%" fill="white"/>',
        panel(0, "NumPy: speed over the fastest peer", numpy),
        panel(PANEL, "PyTorch: speed over the faster of eager and torch.compile", torch),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
