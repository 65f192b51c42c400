"""The process that runs one PyTorch workload on one peer."""

import dataclasses
import functools
import importlib
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

import suture
from benchmarks.memory import peak_bytes
from benchmarks.peers import BenchmarkError
from benchmarks.stopwatch import Stopwatch
from benchmarks.tensors import training
from benchmarks.tensors.workloads import TRAINING, WORKLOADS
from benchmarks.worker import serve
from benchmarks.workloads import Work

PEERS = {
    "eager": lambda function: function,
    "suture": lambda function: suture.compile(function, fullgraph=True),
    "inductor": lambda function: torch.compile(function, fullgraph=True, dynamic=False),
}
TOLERANCE = 1e-3  # Of the largest magnitude in the answer.


class Worker:
    def __init__(self, workload: str, peer: str, answer: str) -> None:
        self.peer, self.answer = peer, Path(answer)
        self.trains = WORKLOADS[workload].kind == TRAINING
        if peer == "inductor":  # The first call would import it, for seconds.
            importlib.import_module("torch._inductor.compile_fx")
            torch._inductor.config.freezing = not self.trains  # Dynamo reads it too, to make parameters constants.
        torch.set_grad_enabled(self.trains)
        torch.manual_seed(0)
        self.program, self.arguments = WORKLOADS[workload].build()

    def ready(self) -> None:
        """Answered once the program is built."""

    def first_call(self) -> float:
        start = time.perf_counter()
        self.function = PEERS[self.peer](self.program)
        if self.trains:
            self.function = functools.partial(training.step, self.program, self.function)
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
        calls = self.stopwatch.calls + 2
        runs = [(region.runs - region.side_exits, region.backward_runs >= calls) for region in suture.report().regions]
        if self.peer == "suture" and runs != [(calls, self.trains)]:
            raise BenchmarkError(f"one region did not do all the work:\n{suture.report()}")

    def share_outside_the_graph(self) -> float:
        """Of a call's time: the guards, and making the results."""
        [before], calls, start = suture.report().regions, 50, time.perf_counter()
        for _ in range(calls):
            self.function(*self.arguments)
        seconds = time.perf_counter() - start
        return 1 - (suture.report().regions[0].run_seconds - before.run_seconds) / seconds

    def peak_bytes(self) -> int:
        self.program.zero_grad()
        return peak_bytes(self.function, self.arguments)

    def work(self) -> dict[str, Any]:
        """Flops are those of products and convolutions. Of an embedding table, next to nothing is read."""
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            result = self.function(*self.arguments)
        modules = self.program.modules() if isinstance(self.program, torch.nn.Module) else []
        weights = {p for module in modules if type(module) is not torch.nn.Embedding for p in module.parameters(False)}
        tensors = [*weights, *tree_leaves((self.arguments, result))]
        return dataclasses.asdict(Work(sum(tensor.nbytes for tensor in tensors), counter.get_total_flops(), "float32"))

    def _check(self, result: Any) -> None:
        actual, expected = tree_leaves(result), tree_leaves(torch.load(self.answer))
        largest = max(tensor.abs().max().item() for tensor in expected)
        torch.testing.assert_close(actual, expected, rtol=0, atol=TOLERANCE * largest)


if __name__ == "__main__":
    serve(lambda: Worker(*sys.argv[1:]))
