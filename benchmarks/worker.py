"""The process that runs one workload on one peer. It takes requests on its input, a line of JSON each."""

import dataclasses
import json
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.answers import CHECKS
from benchmarks.peers import peers_of, reference_of
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import Workload, all_workloads

NAP_SECONDS = 0.02


class Worker:
    """Each public method answers the request of its name."""

    def __init__(self, workload: Workload, peer: str, answer: Path) -> None:
        self.workload, self.program, self.answer = workload, workload.build(), answer
        self.peer = peers_of(workload)[peer](workload, self.program)
        self.is_reference = peer == reference_of(workload)

    def ready(self) -> str | None:
        """Gives the path of suture's extension, if this process has imported it."""
        core = sys.modules.get("suture._core")
        return core.__file__ if core else None

    def first_call(self) -> float:
        args = self.peer.arguments()
        start = time.perf_counter()
        self.call = self.program.step(self.peer.compile())
        result = self.call(*args)
        seconds = time.perf_counter() - start
        if self.is_reference:
            self.answer.write_bytes(pickle.dumps(result))
        self._check(result)
        self.stopwatch = Stopwatch(self.call, self.peer.arguments(), self.workload.in_place)
        return seconds

    def take_turn(self, seconds: float) -> list[float]:
        return self.stopwatch.run(seconds)

    def verify(self) -> str:
        self._check(self.call(*self.peer.arguments()))
        return self.peer.verify(self.stopwatch.calls + 2)

    def count_work(self) -> dict[str, Any] | None:
        work = self.peer.count_work(self.call)
        return dataclasses.asdict(work) if work else None

    def extra(self, name: str) -> float:
        return getattr(self.peer, name)(self.call)

    def _check(self, result: Any) -> None:
        CHECKS[self.workload.kind.suite](result, pickle.loads(self.answer.read_bytes()), self.workload.tolerance)


def wait_until_idle() -> None:
    """A pool's threads spin after their work, OpenBLAS's for over 0.1 s, and would take a core from the next peer."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 10:
            return


def serve(workload: str, peer: str, answer: str) -> None:
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # What a library prints must not pass for a reply.
        worker = Worker(all_workloads()[workload], peer, Path(answer))
        with worker.program.mode():
            for line in sys.stdin:
                method, *args = json.loads(line)
                reply = getattr(worker, method)(*args)
                wait_until_idle()
                print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)  # Some peers take seconds to tear down.


if __name__ == "__main__":
    serve(*sys.argv[1:])
