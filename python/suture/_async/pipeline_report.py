"""Reports the timings of a pipeline, and the speed-up that they predict."""

import dataclasses

from .._report.render.quantities import duration
from .._report.terminal import printable


@dataclasses.dataclass(frozen=True)
class StageReport:
    """The timings of one stage, in seconds per frame.

    `time` leaves out waiting for a core, or for the GIL while another stage holds it. `kernels` is None unless the
    pipeline has divided one function into stages.
    """

    name: str
    time: float
    cpu_time: float
    gil_time: float
    utilisation: float
    kernels: int | None = None

    @property
    def utilization(self) -> float:
        return self.utilisation


@dataclasses.dataclass(frozen=True)
class PipelineReport:
    """The timings of a pipeline's latest stream.

    Speed-ups are relative to running the same stages one after another, on one thread.
    """

    stages: list[StageReport]
    frames: int
    cores: int
    source_time: float
    measured_interval: float

    @property
    def latency(self) -> float:
        return sum(stage.time for stage in self.stages)

    @property
    def interval(self) -> float:
        return max(stage.time for stage in self.stages)

    @property
    def bottleneck(self) -> int:
        return [stage.time for stage in self.stages].index(self.interval)

    @property
    def predicted_interval(self) -> float:
        """The expected time between results: that of the slowest stage, unless the cores or the GIL limit it more.

        The source's time is added to the first stage's, since they share a thread.
        """
        on_cores = sum(stage.cpu_time for stage in self.stages) / self.cores
        with_gil = sum(stage.gil_time for stage in self.stages)
        return max(self.interval, self.source_time + self.stages[0].time, on_cores, with_gil)

    def _speedup(self, interval: float) -> float:
        return (self.source_time + self.latency) / interval if interval else 1.0

    @property
    def predicted_speedup(self) -> float:
        return self._speedup(self.predicted_interval)

    @property
    def measured_speedup(self) -> float:
        return self._speedup(self.measured_interval)

    def __str__(self) -> str:
        if not self.frames:
            return "No frame has passed through this pipeline."
        names = [printable(stage.name) for stage in self.stages]
        lines = [
            f"stage {index}  {name:{max(map(len, names))}}  {duration(stage.time):>10}"
            + f"  utilisation {stage.utilisation:4.0%}"
            + (f"  {duration(stage.gil_time)} with the GIL" if stage.gil_time > stage.time / 10 else "")
            + ("  <- bottleneck" if index == self.bottleneck else "")
            for index, (name, stage) in enumerate(zip(names, self.stages, strict=True))
        ]
        lines.append(f"{self.frames} frames: latency {duration(self.latency)}, interval {duration(self.interval)}")
        lines.append(
            f"speed-up: measured {self.measured_speedup:.2f}x, predicted {self.predicted_speedup:.2f}x"
            f" on {self.cores} core{'s' * (self.cores != 1)}"
        )
        return "\n".join(lines)
