"""The process that measures the machine's bandwidth and FLOP rate by one library's means, on all its threads."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.results import Peak
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import Function

WORKING_SETS = [2**power for power in (18, 20, 22, 23, 24, 28)]  # In bytes: caches are faster than memory.
MATRIX_SIZES = [384, 768]
PROBE_SECONDS = 0.03
ROUNDS = 2


@dataclasses.dataclass(frozen=True)
class Probes:
    streams: dict[str, Function]  # Each reads or writes every element of two arrays once.
    product: Function | None = None


def numpy_probes() -> Probes:
    return Probes({"BLAS dot": np.dot, "NumPy copy": np.copyto}, np.matmul)


def suture_probes() -> Probes:
    import suture

    def scale(a: np.ndarray, b: np.ndarray) -> None:
        np.multiply(b, 0.5, out=a)

    compile = suture.compile(fullgraph=True, dynamic=False, options={"back_off": False})
    streams = {"suture dot": compile(lambda a, b: (a * b).sum()), "suture scale": compile(scale)}
    return Probes(streams, compile(lambda a, b: a @ b))


def numba_probes() -> Probes:
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def dot(a: np.ndarray, b: np.ndarray) -> float:
        total = 0.0
        for i in numba.prange(len(a)):
            total += a[i] * b[i]
        return total

    @numba.njit(parallel=True)
    def scale(a: np.ndarray, b: np.ndarray) -> None:
        for i in numba.prange(len(a)):
            a[i] = 0.5 * b[i]

    return Probes({"Numba dot": dot, "Numba scale": scale})


PROBES: dict[str, Callable[[], Probes]] = {
    "numpy": numpy_probes,
    "suture": suture_probes,
    "numba-parallel": numba_probes,
}


def best_seconds(function: Function, *args: np.ndarray) -> float:
    function(*args)
    return min(Stopwatch(function, args).run(PROBE_SECONDS))


def peaks(peer: str) -> Iterator[Peak]:
    probes = PROBES[peer]()
    pair = np.ones((2, max(WORKING_SETS) // 16))
    for _ in range(ROUNDS):
        for size in WORKING_SETS:
            for means, stream in probes.streams.items():
                yield Peak("bytes", size, size / best_seconds(stream, *pair[:, : size // 16]), means)
        for dtype in ("float32", "float64") if probes.product else ():
            for size in MATRIX_SIZES:
                seconds = best_seconds(probes.product, *np.ones((2, size, size), dtype))
                yield Peak(dtype, 0, 2 * size**3 / seconds, f"{peer} matmul of {size} x {size}")


if __name__ == "__main__":
    print(json.dumps([dataclasses.asdict(peak) for peak in peaks(sys.argv[1])]))
