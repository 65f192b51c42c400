"""Implements `suture.pipeline`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import _core
from .._compile import compilation_of
from .pipeline_report import PipelineReport, StageReport
from .streams import CutStream, StagedStream, Stream
from .workers import name_of

MOST_STAGES = 256
MOST_DEPTH = 1 << 20


class Pipeline:
    """Stages that work on a stream of frames concurrently. Make one with `suture.pipeline`."""

    def __init__(self, stages: tuple[Callable[[Any], Any], ...], depth: int) -> None:
        if not 1 <= len(stages) <= MOST_STAGES:
            raise ValueError(f"a pipeline needs from 1 to {MOST_STAGES} stages, not {len(stages)}")
        for index, stage in enumerate(stages):
            if not callable(stage):
                raise TypeError(f"stage {index} must be a callable, not {type(stage).__name__}")
        if type(depth) is not int:
            raise TypeError(f"depth must be an int, not {type(depth).__name__}")
        if not 1 <= depth <= MOST_DEPTH:
            raise ValueError(f"depth must be from 1 to {MOST_DEPTH}, not {depth}")
        self.stages, self.depth = stages, depth
        self._latest: Stream | None = None

    def map(self, frames: Iterable[Any]) -> Iterator[Any]:
        """Yield the result of each frame, in order. Work starts at the first `next`, and stops on `close`."""
        if len(self.stages) == 1 and compilation_of(self.stages[0]):
            count = min(max(_core.get_num_threads(), 2), MOST_STAGES)
            self._latest = CutStream(frames, self.stages[0], count, self.depth)
        else:
            self._latest = StagedStream(frames, self.stages, self.depth)
        return self._latest.results()

    def report(self) -> PipelineReport:
        """Return the timings of the latest stream so far. A forked child does not see its parent's stream."""
        latest = self._latest if self._latest and not self._latest.is_inherited else None
        stage_queue = latest.stage_queue if latest else _core.StageQueue(len(self.stages), 1)
        times, source_time, elapsed, interval = stage_queue.times()
        labels: list[tuple[str, int | None]] = [(name_of(stage), None) for stage in self.stages]
        if isinstance(latest, CutStream) and (counts := latest.balancer.kernel_counts()):
            starts = [sum(counts[:index]) for index in range(len(counts))]
            labels = [
                (f"{labels[0][0]}[{start}:{start + count}]", count) for start, count in zip(starts, counts, strict=True)
            ]
        stages = [
            StageReport(name, own, cpu, locked, min(busy / elapsed, 1.0) if elapsed else 0.0, kernels)
            for (name, kernels), (_, own, cpu, locked, busy) in zip(labels, times, strict=False)
        ]
        return PipelineReport(stages, times[-1][0], _core.available_cores(), source_time, interval)


def pipeline(*stages: Callable[[Any], Any], depth: int = 2) -> Pipeline:
    """Run different stages on different frames at once. Each stage takes the result of the one before.

    Given one compiled function or model, the pipeline divides its kernels into balanced stages. A stage runs at most
    `depth` frames ahead of the next stage, and the last stage at most that far ahead of the consumer.
    """
    return Pipeline(stages, depth)
