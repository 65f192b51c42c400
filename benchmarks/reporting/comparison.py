"""suture's figures on one workload, relative to the peers and to the machine. A missing one is None."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable

from benchmarks.peers import BASELINE, peers_of, reference_of
from benchmarks.results import Measurement, Results
from benchmarks.workloads import Extra, Kind, Workload, all_workloads


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


@dataclasses.dataclass(frozen=True)
class Comparison:
    workload: Workload
    results: Results

    @property
    def reference(self) -> str:
        return reference_of(self.workload)

    def on(self, peer: str) -> Measurement | None:
        return self.results.measurements.get((self.workload.name, peer))

    def failed(self, peer: str) -> bool:
        return (self.workload.name, peer) in self.results.failures

    def tried(self, peer: str) -> bool:
        return self.on(peer) is not None or self.failed(peer)

    def seconds(self, peer: str = "suture") -> float | None:
        return measured.seconds if (measured := self.on(peer)) else None

    def first_call_seconds(self, peer: str = "suture") -> float | None:
        return measured.first_call_seconds if (measured := self.on(peer)) else None

    def extra(self, extra: Extra, peer: str = "suture") -> float | None:
        return measured.extras.get(extra) if (measured := self.on(peer)) else None

    def candidate_rivals(self) -> list[str]:
        if rival := self.workload.kind.rival:
            return [rival]
        return [name for name, peer in peers_of(self.workload).items() if peer.package != "suture"]

    def rival(self) -> str | None:
        """Gives the peer that suture is held against."""
        return min(filter(self.on, self.candidate_rivals()), key=self.seconds, default=None)

    def speed_up(self, over: str | None = None) -> float | None:
        peer = over or self.rival()
        return _ratio(self.seconds(peer), self.seconds()) if peer else None

    def speed_up_over_plain(self) -> float | None:
        return self.speed_up(self.reference)

    def slowdown(self) -> float | None:
        return _ratio(1, self.speed_up())

    def dynamic_slowdown(self) -> float | None:
        return _ratio(self.seconds("suture-dynamic"), self.seconds())

    def first_call_speed_up(self) -> float | None:
        return _ratio(self.first_call_seconds("inductor"), self.first_call_seconds())

    def restart_speed_up(self) -> float | None:
        return _ratio(self.first_call_seconds(), self.extra(Extra.RESTART_SECONDS))

    def bytes_over_plain(self) -> float | None:
        own, plain = self.extra(Extra.PEAK_BYTES), self.extra(Extra.PEAK_BYTES, self.reference)
        return None if own is None or plain is None else max(own - plain, 0)

    def seconds_outside_graph(self) -> float | None:
        share = self.extra(Extra.SHARE_OUTSIDE_GRAPH)
        return None if share is None else share * self.seconds()

    def share_of_prediction(self) -> float | None:
        return _ratio(self.speed_up(), self.extra(Extra.PREDICTED_SPEED_UP))

    def share_of_peak(self) -> tuple[float, str] | None:
        plain, seconds = self.on(self.reference), self.seconds()
        work = self.workload.work or (plain.work if plain else None)
        if not work or not seconds or self.workload.kind.is_overhead:
            return None
        return self.results.share_of_peak(work, seconds)

    def time_over_baseline(self) -> float | None:
        return _ratio(self.seconds(), self.seconds(BASELINE))

    def first_call_over_baseline(self) -> float | None:
        return _ratio(self.first_call_seconds(), self.first_call_seconds(BASELINE))


Figure = Callable[[Comparison], float | None]


def compare(results: Results) -> list[Comparison]:
    names = {name for name, _ in [*results.measurements, *results.failures]}
    return [Comparison(workload, results) for workload in all_workloads().values() if workload.name in names]


def of_kinds(comparisons: Iterable[Comparison], *kinds: Kind) -> list[Comparison]:
    return [comparison for comparison in comparisons if comparison.workload.kind in kinds]


def figures(comparisons: Iterable[Comparison], figure: Figure) -> dict[str, float]:
    return {c.workload.name: value for c in comparisons if (value := figure(c)) is not None}


def geometric_mean(comparisons: Iterable[Comparison], figure: Figure) -> float | None:
    values = figures(comparisons, figure).values()
    return statistics.geometric_mean(values) if values else None
