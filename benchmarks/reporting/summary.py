"""Lays results out as tables, followed by the verdicts on suture's targets."""

from collections.abc import Callable, Iterator

from benchmarks.peers import BASELINE, PEERS, peers_of
from benchmarks.reporting.columns import Column, tabulate
from benchmarks.reporting.comparison import Comparison, compare, figures, of_kinds
from benchmarks.reporting.table import Table
from benchmarks.reporting.targets import verdicts
from benchmarks.reporting.units import close_ratio, duration, percent, share, size, times
from benchmarks.results import Results
from benchmarks.workloads import Extra, Kind, Suite
from benchmarks.workloads.pipelines import FRAMES

MEMORY = [
    Column("Memory", lambda c: c.extra(Extra.PEAK_BYTES), size),
    Column("Plain memory", lambda c: c.extra(Extra.PEAK_BYTES, c.reference), size),
]
STANDING = [
    Column("Over plain", Comparison.speed_up_over_plain, times, has_mean=True),
    Column("Over rival", Comparison.speed_up, times, has_mean=True),
    Column("Rival", lambda c: c.rival() if c.on("suture") else None),
    Column("Dynamic / static", Comparison.dynamic_slowdown, times, has_mean=True),
    Column("Share", Comparison.share_of_peak, share),
    *MEMORY,
    Column("Outside the graph", Comparison.seconds_outside_graph, duration),
]
RACE = [
    Column("Old", lambda c: c.seconds(BASELINE), duration),
    Column("New", Comparison.seconds, duration),
    Column("New / old", Comparison.time_over_baseline, close_ratio, has_mean=True),
    Column("Old first call", lambda c: c.first_call_seconds(BASELINE), duration),
    Column("New first call", Comparison.first_call_seconds, duration),
    Column("New / old", Comparison.first_call_over_baseline, close_ratio, has_mean=True),
]


def peers_table(comparisons: list[Comparison], results: Results) -> Table:
    rows = {
        name: [name, results.versions.get(name if name == BASELINE else peer.package, ""), measured.setup]
        for c in comparisons
        for name, peer in peers_of(c.workload).items()
        if (measured := c.on(name))
    }
    return Table("Peers", ["Peer", "Version", "Set-up"], list(rows.values()))


def peaks_table(results: Results) -> Table:
    rows = [
        [f"bandwidth over {size(peak.working_set)}", f"{size(peak.per_second)}/s", peak.loop]
        if peak.resource == "bytes"
        else [f"{peak.resource} arithmetic", f"{peak.per_second / 1e9:,.0f} GFLOP/s", peak.loop]
        for _, peak in sorted(results.peaks.items())
    ]
    return Table("The machine", ["Peak", "Rate", "Loop"], rows)


def peer_columns(suite: Suite, describe: Callable[[Comparison, str], str]) -> list[Column]:
    def column(peer: str) -> Column:
        return Column(peer, lambda c: "FAILED" if c.failed(peer) else describe(c, peer) if c.on(peer) else None)

    return [column(peer) for peer in PEERS[suite]]


def first_calls_table(suite: Suite, comparisons: list[Comparison]) -> Table:
    def describe(comparison: Comparison, peer: str) -> str:
        measured = comparison.on(peer)
        return ("" if measured.caches_were_empty else "†") + duration(measured.first_call_seconds)

    columns = [
        *peer_columns(suite, describe),
        Column("inductor / suture", Comparison.first_call_speed_up, times, has_mean=True),
        Column("suture, warm disk cache", lambda c: c.extra(Extra.RESTART_SECONDS), duration),
    ]
    shared = any(c.on(peer) and not c.on(peer).caches_were_empty for c in comparisons for peer in PEERS[suite])
    note = "† The headers and probes that it builds once for a machine were already cached." if shared else ""
    return tabulate(f"First call ({suite})", comparisons, columns, note)


def pipelines_table(comparisons: list[Comparison]) -> Table:
    def for_each_frame(seconds: float) -> str:
        return duration(seconds / FRAMES)

    columns = [
        Column("In turn, one thread", lambda c: c.seconds("suture-one-thread"), for_each_frame),
        Column("In turn, all threads", lambda c: c.seconds("suture-in-turn"), for_each_frame),
        Column("Pipeline", Comparison.seconds, for_each_frame),
        Column("Speed-up", Comparison.speed_up, times),
        Column("Predicted", lambda c: c.extra(Extra.PREDICTED_SPEED_UP), times),
        Column("Reached", Comparison.share_of_prediction, percent),
    ]
    return tabulate("Time for each frame", of_kinds(comparisons, Kind.PIPELINE), columns)


def everyday_table(comparisons: list[Comparison]) -> Table:
    group = of_kinds(comparisons, Kind.EVERYDAY)
    columns = [
        Column("Plain", lambda c: c.seconds(c.reference), duration),
        Column("Numba", lambda c: c.seconds("numba"), duration),
        Column("suture", lambda c: "FAILED" if c.failed("suture") else duration(c.seconds())),
        Column("Breaks", lambda c: c.extra(Extra.BREAKS)),
        Column("Over Numba", Comparison.speed_up, times, has_mean=True),
    ]
    return tabulate("Against serial Numba", group, columns, f"The minimum is {least_speed_up(group)}.")


def least_speed_up(comparisons: list[Comparison]) -> str:
    ratios = figures(comparisons, Comparison.speed_up)
    return f"{times(min(ratios.values()))}, on {min(ratios, key=ratios.get)}" if ratios else "not measured"


def tables(comparisons: list[Comparison], results: Results) -> Iterator[Table]:
    yield peers_table(comparisons, results)
    columns = [Column("Kind", lambda c: c.workload.kind.label), Column("Size", lambda c: c.workload.description)]
    yield tabulate("Workloads", comparisons, columns)
    yield peaks_table(results)
    for suite in Suite:
        group = [c for c in comparisons if c.workload.kind.suite is suite]
        yield first_calls_table(suite, group)
        yield tabulate(f"Warm call ({suite})", group, peer_columns(suite, lambda c, peer: duration(c.seconds(peer))))
        yield tabulate(f"Where suture stands ({suite})", group, STANDING)
    yield everyday_table(comparisons)
    yield pipelines_table(comparisons)
    raced = [c for c in comparisons if c.tried(BASELINE)]
    note = "A ratio under 1 means that this build is faster. A mean covers the workloads that both builds ran."
    yield tabulate("Against the baseline", raced, RACE, note, mean_of_overheads=True)


def summarise(results: Results, markdown: bool = False) -> str:
    comparisons = compare(results)
    parts = [table.markdown() if markdown else table.text() for table in tables(comparisons, results) if table.rows]
    item = "- " if markdown else ""
    lines = [f"{item}{'met' if v.met else 'MISSED':<8}{v.target}: {v.measured}" for v in verdicts(comparisons)]
    return "\n\n".join(filter(None, ["\n".join(results.runs), *parts, "\n".join(lines)]))
