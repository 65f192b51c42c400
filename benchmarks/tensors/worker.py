"""The process that runs one PyTorch workload on one peer."""

import importlib
import sys
import time
from pathlib import Path
from typing import Any

import torch

import suture
from benchmarks.peers import BenchmarkError
from benchmarks.stopwatch import Stopwatch
from benchmarks.tensors.workloads import WORKLOADS
from benchmarks.worker import serve

PEERS = {
    "eager": lambda function: function,
    "suture": lambda function: suture.compile(function, fullgraph=True),
    "inductor": lambda function: torch.compile(function, fullgraph=True, dynamic=False, options={"freezing": True}),
}
TOLERANCE = 1e-3  # Of the largest magnitude in the answer.


class Worker:
    def __init__(self, workload: str, peer: str, answer: str) -> None:
        self.peer, self.answer = peer, Path(answer)
        if peer == "inductor":  # The first call would import it, for seconds.
            importlib.import_module("torch._inductor.compile_fx")
            torch._inductor.config.freezing = True  # Dynamo reads it too, to treat parameters as constants.
        torch.set_grad_enabled(False)
        torch.manual_seed(0)
        self.program, self.arguments = WORKLOADS[workload].build()

    def ready(self) -> None:
        """Answered once the program is built."""

    def first_call(self) -> float:
        start = time.perf_counter()
        self.function = PEERS[self.peer](self.program)
        result = self.function(*self.arguments)
        seconds = time.perf_counter() - start
        if self.peer == "eager":
            torch.save(result, self.answer)
        self._check(result)
        self.stopwatch = Stopwatch(self.function, self.arguments)
        return seconds

    def take_turn(self, seconds: float) -> list[float]:
        return self.stopwatch.run(seconds)

    def verify(self) -> None:
        self._check(self.function(*self.arguments))
        runs = [region.runs - region.side_exits for region in suture.report().regions]
        if self.peer == "suture" and runs != [self.stopwatch.calls + 2]:
            raise BenchmarkError(f"one region did not do all the work:\n{suture.report()}")

    def _check(self, result: Any) -> None:
        expected = torch.load(self.answer)
        torch.testing.assert_close(result, expected, rtol=0, atol=TOLERANCE * expected.abs().max().item())


if __name__ == "__main__":
    serve(lambda: Worker(*sys.argv[1:]))
