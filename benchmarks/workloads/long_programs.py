"""Straight-line programs of growing length, whose first calls show how compile time grows."""

import functools

import numpy as np

from benchmarks.workloads import Kind, Program, Workload

OPERATIONS = 500, 5000, 50_000
LINES = {  # Each line has two operations.
    "elementwise": "x = x * 0.5 + {}",
    "reductions": "x = x - x.mean()",
    "slice_writes": "x[{} % 50 :] += 1",
    "results_kept": "kept.append(x * {} + 1)",
    "products": "x = np.tanh(w @ x)",
}


def straight_line(line: str, operations: int) -> Program:
    scope = {"np": np}
    body = "".join(f"    {line.format(index)}\n" for index in range(operations // 2))
    exec(f"def f(x, w):\n    kept = []\n{body}    return x, kept", scope)
    return Program(scope["f"], lambda: (np.ones(64), np.eye(64)))


WORKLOADS = [
    Workload(
        f"{name}_{operations}",
        f"{operations // 2:,} lines of {line.format('i')}, on 64 elements",
        Kind.LONG,
        functools.partial(straight_line, line, operations),
    )
    for name, line in LINES.items()
    for operations in OPERATIONS
]
