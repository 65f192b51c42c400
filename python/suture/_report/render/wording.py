"""Words the summaries of reports and regions that the text and HTML formats share."""

import collections

from ..._records import Region
from .contents import ReportContents
from .quantities import counted, duration, ranges


def summary(report: ReportContents) -> str:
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


def library_calls_of(region: Region) -> str:
    counts = collections.Counter(region.library_calls)
    return ", ".join(name if count == 1 else f"{name} ({count} times)" for name, count in counts.items())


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
