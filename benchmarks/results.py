"""What a run has measured, and its form as JSON."""

import dataclasses
import json
import math
from collections.abc import Iterable
from typing import Self

from benchmarks.errors import BenchmarkError
from benchmarks.workloads import Work

FORMAT = 2  # It changes whenever saved figures would no longer mean the same.


@dataclasses.dataclass(frozen=True)
class Measurement:
    first_call_seconds: float  # It covers decorating, compiling and running once.
    caches_were_empty: bool  # Or else they held what the peer had built earlier in the run.
    seconds: float  # This is one warm call in the fastest batch, since noise only ever adds time.
    median_seconds: float  # This is the same in the median batch. Far from `seconds`, it shows a busy machine.
    setup: str = ""
    extras: dict[str, float] = dataclasses.field(default_factory=dict)  # The keys are the values of `Extra`.
    work: Work | None = None  # It is here if the peer counted it.

    def with_repeat(self, repeat: Self) -> Self:
        """Keeps the better of each time. A first call does not count if it could find this very program in a cache."""
        first_call = min(self.first_call_seconds, repeat.first_call_seconds if repeat.caches_were_empty else math.inf)
        faster = min(self, repeat, key=lambda measured: measured.seconds)
        return dataclasses.replace(faster, first_call_seconds=first_call, caches_were_empty=self.caches_were_empty)


@dataclasses.dataclass(frozen=True)
class Peak:
    resource: str  # It is "bytes", or the dtype of the flops.
    working_set: int  # A bandwidth was measured over this many bytes.
    per_second: float
    loop: str


@dataclasses.dataclass
class Results:
    """Measurements and failures are keyed by workload and peer, and peaks by resource and working set."""

    runs: list[str] = dataclasses.field(default_factory=list)  # Each merged run describes its machine and load.
    versions: dict[str, str] = dataclasses.field(default_factory=dict)  # The keys are packages, and the baseline.
    measurements: dict[tuple[str, str], Measurement] = dataclasses.field(default_factory=dict)
    failures: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)
    peaks: dict[tuple[str, int], Peak] = dataclasses.field(default_factory=dict)

    def add_peaks(self, peaks: Iterable[Peak]) -> None:
        for peak in peaks:
            key = peak.resource, peak.working_set
            self.peaks[key] = max(self.peaks.get(key, peak), peak, key=lambda peak: peak.per_second)

    def share_of_peak(self, work: Work, seconds: float) -> tuple[float, str] | None:
        """Gives the least time that the machine's peaks allow over `seconds`, and the resource that sets it."""
        if not self.peaks:
            return None
        # The bandwidth is that of the next smaller working set, or of any larger one that was measured as faster.
        bandwidths = {size: peak.per_second for (resource, size), peak in self.peaks.items() if resource == "bytes"}
        fitting = max((size for size in bandwidths if size <= work.bytes), default=0)
        bandwidth = max(rate for size, rate in bandwidths.items() if size >= fitting)
        least, resource = max(
            (work.bytes / bandwidth, "bandwidth"), (work.flops / self.peaks[work.dtype, 0].per_second, "FLOP peak")
        )
        return least / seconds, resource

    def add_repeat(self, repeat: Self) -> None:
        """A peer that failed in any repeat has failed, since a wrong answer may come only now and then."""
        self.failures |= repeat.failures
        for key, measured in repeat.measurements.items():
            self.measurements[key] = self.measurements.get(key, measured).with_repeat(measured)
        for key in self.failures:
            self.measurements.pop(key, None)

    def merge(self, newer: Self) -> None:
        """The newer outcome of a workload on a peer replaces the older one. The higher peak stays."""
        for key in [*newer.measurements, *newer.failures]:
            self.measurements.pop(key, None)
            self.failures.pop(key, None)
        self.runs += newer.runs
        self.versions |= newer.versions
        self.measurements |= newer.measurements
        self.failures |= newer.failures
        self.add_peaks(newer.peaks.values())

    def to_json(self) -> str:
        outcomes = {key: dataclasses.asdict(measured) for key, measured in self.measurements.items()}
        outcomes |= {key: {"error": error} for key, error in self.failures.items()}
        document = {
            "format": FORMAT,
            "runs": self.runs,
            "versions": self.versions,
            "results": [{"workload": name, "peer": peer, **outcome} for (name, peer), outcome in outcomes.items()],
            "peaks": [dataclasses.asdict(peak) for peak in self.peaks.values()],
        }
        return json.dumps(document, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise BenchmarkError(f"it does not hold benchmark results in format {FORMAT}")
        results = cls(document["runs"], document["versions"])
        for outcome in document["results"]:
            key = outcome.pop("workload"), outcome.pop("peer")
            if "error" in outcome:
                results.failures[key] = outcome["error"]
            else:
                work = outcome.pop("work")
                results.measurements[key] = Measurement(**outcome, work=Work(**work) if work else None)
        results.add_peaks(Peak(**peak) for peak in document["peaks"])
        return results
