"""Builds a table with a row for each workload from a list of columns."""

import dataclasses
from collections.abc import Callable
from typing import Any

from benchmarks.reporting.comparison import Comparison, geometric_mean, of_kinds
from benchmarks.reporting.table import Table
from benchmarks.workloads import Kind


@dataclasses.dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Comparison], Any]  # It gives None for a figure that was not measured.
    show: Callable[[Any], str] = str
    has_mean: bool = False

    def cell(self, comparison: Comparison) -> str:
        value = self.value(comparison)
        return "-" if value is None else self.show(value)

    def mean_cell(self, comparisons: list[Comparison]) -> str:
        mean = geometric_mean(comparisons, self.value) if self.has_mean else None
        return "" if mean is None else self.show(mean)


def tabulate(
    title: str, comparisons: list[Comparison], columns: list[Column], note: str = "", mean_of_overheads: bool = False
) -> Table:
    """Columns and rows with no figure are left out. A kind's geometric means go under its rows."""
    columns = [column for column in columns if any(column.value(c) is not None for c in comparisons)]
    comparisons = [c for c in comparisons if any(column.value(c) is not None for column in columns)]
    rows = []
    for kind in Kind:
        group = of_kinds(comparisons, kind)
        rows += [[c.workload.name, *(column.cell(c) for column in columns)] for c in group]
        means = [column.mean_cell(group) for column in columns]
        if any(means) and (mean_of_overheads or not kind.is_overhead):
            rows.append([f"{kind.label}: geometric mean", *means])
    return Table(title, ["Workload", *(column.title for column in columns)], rows, note)
