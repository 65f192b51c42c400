"""The ways to send a list of frames through the stages of a model."""

import functools
import time
from typing import Any

from benchmarks.peers.peer import Peer
from benchmarks.workloads import Extra, Function, Program, Workload


class EagerStages(Peer):
    package = "torch"

    def compile(self) -> Function:
        return lambda frames: [self.program.function(frame) for frame in frames]


class CompiledStages(Peer):
    """Each frame goes through all the stages before the next frame starts."""

    package = "suture"

    def stages(self) -> list[Function]:
        return [self.library.compile(stage, fullgraph=True) for stage in self.program.function]

    def compile(self) -> Function:
        stages = self.stages()
        return lambda frames: [functools.reduce(lambda x, stage: stage(x), stages, frame) for frame in frames]

    def verify(self, calls: int) -> str:
        return f"{self.library.get_num_threads()} threads"


class CompiledStagesOnOneThread(CompiledStages):
    def __init__(self, workload: Workload, program: Program) -> None:
        super().__init__(workload, program)
        self.library.set_num_threads(1)


class Pipeline(CompiledStages):
    extras = (Extra.PREDICTED_SPEED_UP,)

    def compile(self) -> Function:
        pipeline = self.library.pipeline(*self.stages())
        self.predictions: dict[float, float] = {}  # The key is the time of the stream that gave the prediction.

        def stream(frames: list[Any]) -> list[Any]:
            start = time.perf_counter()
            results = list(pipeline.map(frames))
            seconds = time.perf_counter() - start
            self.predictions[seconds] = pipeline.report().predicted_speedup
            return results

        return stream

    def predicted_speed_up(self, call: Function) -> float:
        """The prediction rests on the stages' times, so it comes from the fastest stream, as the measured time does."""
        return self.predictions[min(self.predictions)]
