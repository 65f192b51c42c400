"""Times a call in batches."""

import math
import time
import timeit
from typing import Any

from benchmarks.workloads import Function

BATCH_SECONDS = 0.005  # Long enough to hide the cost of reading the clock.


class Stopwatch:
    def __init__(self, function: Function, args: tuple[Any, ...], in_place: bool = False) -> None:
        statement = "args[0] = function(*args)" if in_place else "function(*args)"
        self._timer = timeit.Timer(statement, globals={"function": function, "args": list(args)})
        self._batch_size = 1
        self.calls = 0

    def run(self, seconds: float) -> list[float]:
        """The time of one call in each batch. There is at least one, however slow the call is."""
        samples: list[float] = []
        deadline = time.perf_counter() + seconds
        while not samples or time.perf_counter() < deadline:
            elapsed = self._timer.timeit(self._batch_size)
            self.calls += self._batch_size
            if elapsed >= BATCH_SECONDS:
                samples.append(elapsed / self._batch_size)
            else:
                self._batch_size = math.ceil(self._batch_size * min(1.2 * BATCH_SECONDS / elapsed, 10))
        return samples
