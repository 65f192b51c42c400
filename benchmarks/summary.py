"""Lays results out as tables, followed by the verdicts on suture's targets."""

import statistics
from collections.abc import Callable, Iterator

from benchmarks.comparison import Comparison
from benchmarks.peers import PEERS
from benchmarks.results import Results
from benchmarks.table import Table
from benchmarks.targets import figures, verdicts
from benchmarks.units import duration, share, size, times
from benchmarks.workloads import Kind, all_workloads


class Summary:
    def __init__(self, results: Results) -> None:
        self.results = results
        tried = [*results.measurements, *results.failures]
        self.peers = [peer for peer in PEERS if any(peer == key[1] for key in tried)]
        names = {name for name, _ in tried}
        self.comparisons = [Comparison(w, results) for w in all_workloads().values() if w.name in names]
        self.programs = [c for c in self.comparisons if c.workload.kind is not Kind.OVERHEAD]

    def text(self) -> str:
        lines = [f"{'met' if v.met else 'MISSED':<8}{v.target}: {v.measured}" for v in verdicts(self.comparisons)]
        tables = [table.text() for table in self._tables() if table.rows]
        return "\n\n".join(["\n".join(self.results.runs), *tables, "\n".join(lines)])

    def markdown(self) -> str:
        rows = [[v.target, v.measured, "yes" if v.met else "no"] for v in verdicts(self.comparisons)]
        tables = [*self._tables(), Table("Targets", ["Target", "Measured", "Met"], rows)]
        return "\n\n".join(["\n".join(self.results.runs), *(table.markdown() for table in tables if table.rows)])

    def _tables(self) -> Iterator[Table]:
        setups = {peer: measured.setup for (_, peer), measured in self.results.measurements.items()}
        rows = [[peer, self.results.versions.get(peer, ""), setups.get(peer, "")] for peer in self.peers]
        yield Table("Peers", ["Peer", "Version", "Set-up"], rows)
        rows = [[c.workload.name, c.workload.kind.value, c.workload.description] for c in self.comparisons]
        yield Table("Workloads", ["Workload", "Kind", "Size"], rows)
        rows = [
            [f"bandwidth over {size(peak.working_set)}", f"{size(peak.per_second)}/s", peak.means]
            if peak.resource == "bytes"
            else [f"{peak.resource} arithmetic", f"{peak.per_second / 1e9:.3g} GFLOP/s", peak.means]
            for _, peak in sorted(self.results.peaks.items())
        ]
        yield Table("The machine", ["Peak", "Rate", "Reached by"], rows)
        yield self._first_calls()
        yield Table("Warm call", ["Workload", *self.peers], self._by_peer(lambda c, peer: duration(c.seconds(peer))))
        if "suture" in self.peers:
            yield self._standing()

    def _by_peer(self, describe: Callable[[Comparison, str], str]) -> list[list[str]]:
        def cell(comparison: Comparison, peer: str) -> str:
            return "FAILED" if (comparison.workload.name, peer) in self.results.failures else describe(comparison, peer)

        return [[c.workload.name, *(cell(c, peer) for peer in self.peers)] for c in self.comparisons]

    def _first_calls(self) -> Table:
        def describe(comparison: Comparison, peer: str) -> str:
            measured = comparison.on(peer)
            mark = "†" if measured and not measured.caches_were_empty else ""
            return mark + duration(comparison.first_call_seconds(peer))

        rows = self._by_peer(describe)
        for row, comparison in zip(rows, self.comparisons, strict=True):
            row.append(times(comparison.first_call_speed_up()))
        shared = not all(measured.caches_were_empty for measured in self.results.measurements.values())
        note = "† With the headers and probes that it builds once for a machine already cached." if shared else ""
        return Table("First call", ["Workload", *self.peers, "torch / suture"], rows, note)

    def _standing(self) -> Table:
        def row(c: Comparison) -> list[str]:
            return [
                c.workload.name,
                times(c.speed_up("numpy")),
                times(c.speed_up()),
                c.rival(),
                times(c.dynamic_slowdown()),
                share(c.share_of_peak()),
                size(c.peak_bytes("suture")),
                size(c.peak_bytes("numpy")),
            ]

        def mean(figure: Callable[[Comparison], float | None]) -> str:
            values = figures(arrays, figure).values()
            return times(statistics.geometric_mean(values) if values else None)

        arrays = [c for c in self.programs if c.workload.kind is Kind.ARRAY]
        rows = [row(c) for c in self.programs]
        if arrays:  # They come first, so the mean goes under the rows that it covers.
            means = [
                mean(lambda c: c.speed_up("numpy")),
                mean(Comparison.speed_up),
                "",
                mean(Comparison.dynamic_slowdown),
            ]
            rows.insert(len(arrays), ["geometric mean", *means, "", "", ""])
        header = ["Workload", "Over NumPy", "Over rival", "Rival", "Dynamic / static", "Share", "Memory", "NumPy's"]
        return Table("Where suture stands", header, rows)
