"""Suture's figures on one workload, relative to the peers and to the machine. A missing one is None."""

import dataclasses

from benchmarks.results import Measurement, Results
from benchmarks.workloads import Kind, Workload

RIVALS = ["numpy", "numba", "numba-parallel", "jax", "torch"]


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


@dataclasses.dataclass(frozen=True)
class Comparison:
    workload: Workload
    results: Results

    def on(self, peer: str) -> Measurement | None:
        return self.results.measurements.get((self.workload.name, peer))

    def seconds(self, peer: str) -> float | None:
        return measured.seconds if (measured := self.on(peer)) else None

    def first_call_seconds(self, peer: str) -> float | None:
        return measured.first_call_seconds if (measured := self.on(peer)) else None

    def peak_bytes(self, peer: str) -> int | None:
        return measured.peak_bytes if (measured := self.on(peer)) else None

    def rival(self) -> str:
        """The peer that suture is held against."""
        if self.workload.kind is Kind.ARRAY:
            return min(filter(self.on, RIVALS), key=self.seconds, default="numpy")
        return "numba" if self.workload.kind is Kind.SCALAR else "numpy"

    def speed_up(self, over: str | None = None) -> float | None:
        return _ratio(self.seconds(over or self.rival()), self.seconds("suture"))

    def dynamic_slowdown(self) -> float | None:
        return _ratio(self.seconds("suture-dynamic"), self.seconds("suture"))

    def first_call_speed_up(self) -> float | None:
        return _ratio(self.first_call_seconds("torch"), self.first_call_seconds("suture"))

    def share_of_peak(self) -> tuple[float, str] | None:
        work, seconds = self.workload.work, self.seconds("suture")
        return self.results.share_of_peak(work, seconds) if work and seconds else None
