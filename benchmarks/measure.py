"""Times one workload on one peer, in a process of its own with empty caches."""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import PEERS, BenchmarkError, Peer
from benchmarks.workloads import Function, Workload, all_workloads

BATCH_SECONDS = 0.01  # Long enough to hide the cost of reading the clock.
MIN_BATCHES = 5


@dataclasses.dataclass(frozen=True)
class Measurement:
    first_call_seconds: float  # Decorating, compiling and running once.
    steady_seconds: float  # Of one call, in the median batch.
    best_seconds: float  # The same, in the fastest batch.
    setup: str


def measure_in_new_process(workload: str, peer: str, seconds: float) -> Measurement:
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as folder:
        # Overrides of OpenBLAS's own detection can hold it to slower kernels.
        env = {
            name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        }
        # Inductor keeps its precompiled headers under TMPDIR, wherever its cache is.
        env |= dict.fromkeys(["SUTURE_CACHE_DIR", "NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], folder)
        env |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}
        output = Path(folder, "measurement.json")
        command = [sys.executable, "-m", "benchmarks.measure", workload, peer, str(seconds), str(output)]
        child = subprocess.run(command, cwd=Path(__file__).parent.parent, env=env, capture_output=True, text=True)
        if child.returncode != 0:
            raise BenchmarkError(child.stderr.strip() or f"exit status {child.returncode}")
        return Measurement(**json.loads(output.read_text()))


def check_answer(got: Any, want: Any, tolerance: float) -> None:
    if isinstance(want, tuple):
        for got_part, want_part in zip(got, want, strict=True):
            check_answer(got_part, want_part, tolerance)
        return
    want = np.asarray(want)
    if not np.issubdtype(want.dtype, np.inexact):
        np.testing.assert_array_equal(np.asarray(got), want, strict=True)
        return
    floor = tolerance * np.abs(want).mean()
    np.testing.assert_allclose(np.asarray(got), want, rtol=tolerance, atol=floor, equal_nan=False, strict=True)


def time_batches(function: Function, args: tuple[Any, ...], seconds: float, in_place: bool) -> tuple[list[float], int]:
    """The time per call of each batch, and the number of all calls made."""
    statement = "args[0] = function(*args)" if in_place else "function(*args)"
    timer = timeit.Timer(statement, globals={"function": function, "args": list(args)})
    size = 1
    while timer.timeit(size) < BATCH_SECONDS:
        size *= 2
    samples = []
    deadline = time.perf_counter() + seconds
    while len(samples) < MIN_BATCHES or time.perf_counter() < deadline:
        samples.append(timer.timeit(size) / size)
    return samples, 2 * size - 1 + size * len(samples)


def measure(workload: Workload, peer: Peer, seconds: float) -> Measurement:
    # Made anew for each use, since a workload may write to its inputs.
    def inputs() -> tuple[Any, ...]:
        return workload.inputs(np.random.default_rng(0))

    def native_inputs() -> tuple[Any, ...]:
        return tuple(peer.to_native(arg) if isinstance(arg, np.ndarray) else arg for arg in inputs())

    args = native_inputs()
    start = time.perf_counter()
    function = peer.compile()
    first_answer = function(*args)
    first_call_seconds = time.perf_counter() - start

    expected = workload.function(*inputs())
    check_answer(first_answer, expected, workload.tolerance)
    samples, calls = time_batches(function, native_inputs(), seconds, workload.in_place)
    check_answer(function(*native_inputs()), expected, workload.tolerance)
    return Measurement(first_call_seconds, statistics.median(samples), min(samples), peer.verify(calls + 2))


def main(workload_name: str, peer_name: str, seconds: str, output: str) -> None:
    workload = all_workloads()[workload_name]
    measurement = measure(workload, PEERS[peer_name](workload), float(seconds))
    Path(output).write_text(json.dumps(dataclasses.asdict(measurement)))


if __name__ == "__main__":
    main(*sys.argv[1:])
