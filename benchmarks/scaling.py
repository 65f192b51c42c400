"""Times the first call of straight-line programs of growing length, to show how compile time grows."""

import os
import time

import numpy as np

import suture
from benchmarks.table import Table
from benchmarks.units import duration

OPERATIONS = 500, 5000, 50_000
PROGRAMS = {  # Two operations a line.
    "elementwise": "x = x * 0.5 + {}",
    "reductions": "x = x - x.mean()",
    "writes to slices": "x[{} % 50 :] += 1",
    "all results kept": "kept.append(x * {} + 1)",
    "products": "x = np.tanh(w @ x)",
}


def first_call(line: str, operations: int) -> float:
    scope = {"np": np}
    body = "".join(f"    {line.format(index)}\n" for index in range(operations // 2))
    exec(f"def f(x, w):\n    kept = []\n{body}    return x, kept", scope)
    start = time.perf_counter()
    suture.compile(scope["f"], fullgraph=True)(np.ones(64), np.eye(64))
    seconds = time.perf_counter() - start
    suture.reset()
    return seconds


def main() -> None:
    os.environ["SUTURE_CACHE_MB"] = "0"
    first_call("x = x + 1", 2)
    rows = [[name, *(duration(first_call(line, count)) for count in OPERATIONS)] for name, line in PROGRAMS.items()]
    print(
        Table("First call, by the number of operations", ["Program", *map("{:,}".format, OPERATIONS)], rows).markdown()
    )


if __name__ == "__main__":
    main()
