"""A call with almost no work in it, which leaves the cost of guards, dispatch and allocation."""

import numpy as np

from benchmarks.workloads import Function, Kind, Workload, numpy_program


def multiply_add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a * b + 1


def for_numba(njit: Function) -> Function:
    import numba

    def loop(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        out = np.empty_like(a)
        for i in numba.prange(a.size):
            out[i] = a[i] * b[i] + 1
        return out

    return njit(loop)


WORKLOADS = [
    Workload(
        "tiny_call",
        "a * b + 1 on 8 elements, float64",
        Kind.OVERHEAD,
        numpy_program(multiply_add, lambda rng: (rng.random(8), rng.random(8))),
        numba=for_numba,
        jax=lambda: multiply_add,
        torch=lambda compile: compile(multiply_add),
        target_seconds=1e-6,
    )
]
