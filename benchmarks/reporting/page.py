"""Rewrites the figures in docs/performance.md, and its chart. The prose around them is left alone."""

import re
from pathlib import Path

from benchmarks.errors import BenchmarkError
from benchmarks.peers import BASELINE, peers_of
from benchmarks.reporting.chart import draw_chart
from benchmarks.reporting.columns import Column, tabulate
from benchmarks.reporting.comparison import Comparison, Figure, compare, geometric_mean, of_kinds
from benchmarks.reporting.summary import least_speed_up, pipelines_table
from benchmarks.reporting.table import Table
from benchmarks.reporting.units import duration, size, times
from benchmarks.results import Results
from benchmarks.workloads import Extra, Kind, all_workloads
from benchmarks.workloads.long_programs import LINES, OPERATIONS

BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
LIBRARIES = {"numpy": "NumPy", "numba": "Numba", "jax": "JAX", "torch": "PyTorch"}
HEADLINES = {
    Kind.ARRAY: "NumPy array programs",
    Kind.SCALAR: "scalar loops, against Numba",
    Kind.EVERYDAY: "everyday loops, against Numba",
    Kind.BLOCK: "fused PyTorch blocks",
    Kind.LAYER: "single layers",
    Kind.MODEL: "models",
    Kind.DECODING: "steps of one-token decoding",
    Kind.TRAINING: "training steps",
}


def headlines(comparisons: list[Comparison]) -> Table:
    columns = {
        "Over the fastest peer": Comparison.speed_up,
        "Over plain NumPy or eager": Comparison.speed_up_over_plain,
        "First call, over torch.compile": Comparison.first_call_speed_up,
    }
    rows = []
    for kind, title in HEADLINES.items():
        group = of_kinds(comparisons, kind)
        rows.append([f"{len(group)} {title}", *(times(geometric_mean(group, figure)) for figure in columns.values())])
    return Table("", ["Geometric mean of", *columns], rows)


def blocks(results: Results) -> dict[str, str]:
    comparisons = compare(results)
    by_name = {comparison.workload.name: comparison for comparison in comparisons}

    def mean(kind: Kind, figure: Figure) -> str:
        return times(geometric_mean(of_kinds(comparisons, kind), figure))

    def listed(rows: list[list[str]]) -> str:
        return Table("", ["Figure", "Measured"], rows).markdown_grid()

    versions = ", ".join(f"{title} {results.versions[package]}" for package, title in LIBRARIES.items())
    machines = dict.fromkeys(run.partition(", load average")[0] for run in results.runs)
    svml = results.measurements["tiny_call", "numba"].setup
    tiny_call, guards = by_name["tiny_call"], by_name["guards"]
    numpy = [
        [
            "Time with symbolic sizes over static ones, mean of the array programs",
            mean(Kind.ARRAY, Comparison.dynamic_slowdown),
        ],
        ["A warm call of `a * b + 1` on 8 elements", duration(tiny_call.seconds())],
        ["Its speed over Numba", times(tiny_call.speed_up("numba"))],
        ["The least speed of an everyday loop over Numba", least_speed_up(of_kinds(comparisons, Kind.EVERYDAY))],
    ]
    pytorch = [
        [
            "Speed of a model's first call with a warm disk cache over an empty one, mean",
            mean(Kind.MODEL, Comparison.restart_speed_up),
        ],
        ["Time outside the graph, in a call of BERT with 12 layers", duration(guards.seconds_outside_graph())],
    ]
    memory = [Column(peer, lambda c, peer=peer: c.extra(Extra.PEAK_BYTES, peer), size) for peer in ("eager", "suture")]
    lengths = [[name, *(duration(by_name[f"{name}_{n}"].first_call_seconds()) for n in OPERATIONS)] for name in LINES]
    return {
        "machine": f"The machine is {'; '.join(machines)}. The peers are {versions}. Numba runs with {svml}.",
        "headlines": headlines(comparisons).markdown_grid(),
        "numpy": listed(numpy),
        "pytorch": listed(pytorch),
        "training": tabulate("", of_kinds(comparisons, Kind.TRAINING), memory).markdown_grid(),
        "pipelines": pipelines_table(comparisons).markdown_grid(),
        "scaling": Table("", ["Program", *map("{:,}".format, OPERATIONS)], lengths).markdown_grid(),
    }


def require_full_run(results: Results) -> None:
    """A mean over fewer workloads or peers would pass for the published one."""
    wanted = [(w.name, peer) for w in all_workloads().values() for peer in peers_of(w) if peer != BASELINE]
    if missing := [f"{name} on {peer}" for name, peer in wanted if (name, peer) not in results.measurements]:
        raise BenchmarkError(f"the docs need a full run, and this lacks {len(missing)}: {', '.join(missing[:5])}")


def update_docs(results: Results, docs: Path) -> None:
    require_full_run(results)
    page, figures = docs / "performance.md", blocks(results)
    text = page.read_text("utf-8")
    if unmatched := sorted({name for _, name, _ in BLOCK.findall(text)} ^ figures.keys()):
        raise BenchmarkError(f"{page} and the benchmark disagree on these blocks of figures: {', '.join(unmatched)}")
    page.write_text(BLOCK.sub(lambda block: f"{block[1]}\n{figures[block[2]]}\n\n{block[3]}", text), "utf-8")
    (docs / "performance.svg").write_text(draw_chart(compare(results)), "utf-8")
