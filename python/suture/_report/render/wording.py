"""Phrases that the text and HTML reports share."""

import itertools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._records import Fallback, Location, Recompile, Region

if TYPE_CHECKING:
    from ...reports import Report


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else noun + "s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(count, noun)}"


def times(count: int) -> str:
    return "once" if count == 1 else counted(count, "time")


def duration(seconds: float) -> str:
    """In milliseconds, however few, since "µ" is more than some streams can take."""
    number, unit = (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms")
    decimals = min(4, max(0, 1 - math.floor(math.log10(number)))) if number > 0 else 0
    return f"{number:.{decimals}f} {unit}"


def ranges(numbers: Iterable[int]) -> str:
    """Ascending numbers as "3-5, 9"."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def place_of(record: Region | Recompile | Fallback) -> Location:
    return Location(record.filename, record.lineno, -1, record.function, source=record.source)


def summary(report: "Report") -> str:
    counts = [counted(len(report.regions), "region"), counted(len(report.breaks), "break")]
    extras = (report.recompiles, "recompile"), (report.fallbacks, "fallback")
    counts += [counted(len(records), noun) for records, noun in extras if records]
    raised = f"; raised {report.outcome.type}" if report.outcome and report.outcome.kind == "raised" else ""
    return ", ".join(counts) + raised


def work_of(region: Region) -> str:
    calls = [counted(len(region.library_calls), "library call")] if region.library_calls else []
    work = ", ".join([counted(region.kernels, "native kernel"), *calls])
    if not region.autograd_nodes:
        return work
    nodes, kernels = counted(region.autograd_nodes, "autograd node"), counted(region.backward_kernels, "kernel")
    return f"{work}; backward: {nodes}, {kernels}, {region.saved_bytes:,} bytes saved"


def cost_of(region: Region) -> str:
    exits = f" ({counted(region.side_exits, 'side exit')})" if region.side_exits else ""
    made = "loaded" if region.cached else "compiled"
    runs = f"{counted(region.runs, 'run')}{exits} in {duration(region.run_seconds)}"
    return f"{runs}, {made} in {duration(region.compile_seconds)}"


def lines_of(region: Region) -> str:
    return "; ".join(
        ranges(numbers) + ("" if filename == region.filename else f" of {filename}")
        for filename, numbers in region.lines.items()
    )


def callers_of(stack: list[Location]) -> list[tuple[Location, int]]:
    """Innermost first, each with how many times in a row it is there."""
    return [(caller, len(list(same))) for caller, same in itertools.groupby(reversed(stack[:-1]))]
