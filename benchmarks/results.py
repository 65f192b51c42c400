"""What a run has measured, and its form as JSON."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Self

from benchmarks.workloads import Work


@dataclasses.dataclass(frozen=True)
class Measurement:
    first_call_seconds: float  # Decorating, compiling and running once.
    caches_were_empty: bool  # Or else they held what the peer had built for other workloads.
    seconds: float  # Of one warm call, in the fastest batch: noise only ever adds time.
    median_seconds: float  # The same, in the median batch. Far from `seconds`, it shows a busy machine.
    peak_bytes: int | None
    setup: str


@dataclasses.dataclass(frozen=True)
class Peak:
    resource: str  # "bytes", or the dtype of the flops.
    working_set: int  # In bytes, for a bandwidth.
    per_second: float
    means: str


@dataclasses.dataclass
class Results:
    runs: list[str] = dataclasses.field(default_factory=list)  # The machine and its load, for each run merged.
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    measurements: dict[tuple[str, str], Measurement] = dataclasses.field(default_factory=dict)  # By workload and peer.
    failures: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)
    peaks: dict[tuple[str, int], Peak] = dataclasses.field(default_factory=dict)  # By resource and working set.

    def add_peaks(self, peaks: Iterable[Peak]) -> None:
        for peak in peaks:
            key = peak.resource, peak.working_set
            self.peaks[key] = max(self.peaks.get(key, peak), peak, key=lambda peak: peak.per_second)

    def share_of_peak(self, work: Work, seconds: float) -> tuple[float, str] | None:
        """The least time that the machine's peaks allow over `seconds`, and the resource that sets it."""
        if not self.peaks:
            return None
        # That of the next smaller working set, or of any larger one that was measured as faster.
        bandwidths = {size: peak.per_second for (resource, size), peak in self.peaks.items() if resource == "bytes"}
        fitting = max((size for size in bandwidths if size <= work.bytes), default=0)
        bandwidth = max(rate for size, rate in bandwidths.items() if size >= fitting)
        least, resource = max(
            (work.bytes / bandwidth, "bandwidth"), (work.flops / self.peaks[work.dtype, 0].per_second, "FLOP peak")
        )
        return least / seconds, resource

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
            "runs": self.runs,
            "versions": self.versions,
            "results": [{"workload": name, "peer": peer, **outcome} for (name, peer), outcome in outcomes.items()],
            "peaks": [dataclasses.asdict(peak) for peak in self.peaks.values()],
        }
        return json.dumps(document, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        document = json.loads(text)
        results = cls(document["runs"], document["versions"])
        for outcome in document["results"]:
            key = outcome.pop("workload"), outcome.pop("peer")
            if "error" in outcome:
                results.failures[key] = outcome["error"]
            else:
                results.measurements[key] = Measurement(**outcome)
        results.add_peaks(Peak(**peak) for peak in document["peaks"])
        return results
