"""The process that runs one workload on one peer. It takes requests on its input, a line of JSON each."""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.answers import check_answer
from benchmarks.memory import peak_bytes
from benchmarks.peers import PEERS, Peer
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import Kind, all_workloads

NAP_SECONDS = 0.02


class Worker:
    def __init__(self, peer: Peer, answer: Path) -> None:
        self.peer, self.workload, self.answer = peer, peer.workload, answer

    def ready(self) -> None:
        """Answered once the imports are done."""

    def first_call(self) -> float:
        args = self._arguments()
        start = time.perf_counter()
        self.function = self.peer.compile()
        result = self.function(*args)
        seconds = time.perf_counter() - start
        if self.peer.is_reference:
            self.answer.write_bytes(pickle.dumps(result))
        self._check(result)
        self.stopwatch = Stopwatch(self.function, self._arguments(), self.workload.in_place)
        return seconds

    def take_turn(self, seconds: float) -> list[float]:
        return self.stopwatch.run(seconds)

    def verify(self) -> str:
        if not self.peer.is_reference:
            self._check(self.function(*self._arguments()))
        return self.peer.verify(self.stopwatch.calls + 2)

    def peak_bytes(self) -> int | None:
        if not self.peer.survives_fork or self.workload.kind is Kind.OVERHEAD:
            return None
        return peak_bytes(self.function, self._arguments())

    def _arguments(self) -> tuple[Any, ...]:
        return tuple(self.peer.to_native(a) if isinstance(a, np.ndarray) else a for a in self.workload.arguments())

    def _check(self, result: Any) -> None:
        check_answer(result, pickle.loads(self.answer.read_bytes()), self.workload.tolerance)


def wait_until_idle() -> None:
    """A pool's threads spin after their work, OpenBLAS's for over 0.1 s, and would take a core from the next peer."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 10:
            return


def serve(make_worker: Callable[[], Any]) -> None:
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # What a library prints must not pass for a reply.
        worker = make_worker()
        for line in sys.stdin:
            method, *args = json.loads(line)
            reply = getattr(worker, method)(*args)
            wait_until_idle()
            print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)  # Some peers take seconds to tear down.


if __name__ == "__main__":
    serve(lambda: Worker(PEERS[sys.argv[2]](all_workloads()[sys.argv[1]]), Path(sys.argv[3])))
