"""Turns measurements into tables, geometric means and verdicts on suture's targets."""

import dataclasses
import statistics
from collections.abc import Callable

from benchmarks.measure import Measurement
from benchmarks.workloads import Kind, Workload, all_workloads

TARGET_SPEED_UP = 4.0
TARGET_FIRST_CALL_SECONDS = 0.1


def duration(seconds: float) -> str:
    for unit, scale in [("s", 1.0), ("ms", 1e-3), ("us", 1e-6)]:
        if seconds >= scale * 0.9995:  # Or else it would round to 1e+03 of the next unit.
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


@dataclasses.dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


@dataclasses.dataclass
class Summary:
    workloads: list[Workload]
    peers: list[str]
    measurements: dict[tuple[str, str], Measurement] = dataclasses.field(default_factory=dict)  # By workload and peer.
    failures: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)

    def speed_up(self, workload: Workload, peer: str) -> float | None:
        baseline, measured = (self.measurements.get((workload.name, name)) for name in ("numpy", peer))
        return baseline.steady_seconds / measured.steady_seconds if baseline and measured else None

    def mean_speed_up(self, peer: str) -> float | None:
        """Over all headline workloads, or nothing: means over different sets would not compare."""
        ratios = [self.speed_up(workload, peer) for workload in all_workloads().values() if workload.kind is Kind.ARRAY]
        return None if None in ratios else statistics.geometric_mean(ratios)

    def verdicts(self) -> list[Verdict]:
        verdicts = []
        if mean := self.mean_speed_up("suture"):
            target = f"geometric mean at least {TARGET_SPEED_UP:g}x NumPy"
            verdicts.append(Verdict(target, f"{mean:.2f}x", mean >= TARGET_SPEED_UP))

        def limit(what: str, seconds: float, target: float) -> None:
            verdicts.append(Verdict(f"{what} under {duration(target)}", duration(seconds), seconds < target))

        for workload in self.workloads:
            if (measured := self.measurements.get((workload.name, "suture"))) is None:
                continue
            if workload.kind is Kind.ARRAY:
                limit(f"first call of {workload.name}", measured.first_call_seconds, TARGET_FIRST_CALL_SECONDS)
            if workload.target_seconds:
                limit(f"warm {workload.name}", measured.steady_seconds, workload.target_seconds)
            if workload.target_slowdown and (ratio := self.speed_up(workload, "suture")):
                target = f"warm {workload.name} at most {workload.target_slowdown:g}x its plain time"
                verdicts.append(Verdict(target, f"{1 / ratio:.2f}x", 1 / ratio <= workload.target_slowdown))
        return verdicts

    def __str__(self) -> str:
        steady = self._rows(lambda w, peer: duration(self.measurements[w.name, peer].steady_seconds))
        first = self._rows(lambda w, peer: duration(self.measurements[w.name, peer].first_call_seconds))
        speed_ups = self._rows(lambda w, peer: _times(self.speed_up(w, peer)))
        means = [self.mean_speed_up(peer) for peer in self.peers]
        if any(means):  # Headline workloads come first, so the mean goes under those that it covers.
            speed_ups.insert(
                sum(w.kind is Kind.ARRAY for w in self.workloads), ["  geometric mean", *map(_times, means)]
            )
        tables = {"Steady state (median)": steady, "Speed-up over NumPy": speed_ups, "First call (empty caches)": first}
        width = max(len(row[0]) for title, rows in tables.items() for row in [[title], *rows])
        lines = []
        for title, rows in tables.items():
            for label, *cells in [[title, *self.peers], *rows]:
                columns = (cell.rjust(max(len(peer), 8) + 2) for cell, peer in zip(cells, self.peers, strict=True))
                lines.append(label.ljust(width) + "".join(columns))
            lines.append("")
        lines += [f"{'met' if v.met else 'MISSED':<8}{v.target}: {v.measured}" for v in self.verdicts()]
        return "\n".join(lines).rstrip()

    def _rows(self, describe: Callable[[Workload, str], str]) -> list[list[str]]:
        def cell(workload: Workload, peer: str) -> str:
            if (workload.name, peer) in self.measurements:
                return describe(workload, peer)
            return "FAILED" if (workload.name, peer) in self.failures else "-"

        return [[workload.name, *(cell(workload, peer) for peer in self.peers)] for workload in self.workloads]


def _times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"
