"""Linear interpolation in a table, zero outside it: a mask that selects, two gathers and a masked store."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SAMPLES, ENTRIES = 1_000_000, 4096


def interpolate(x: np.ndarray, table: np.ndarray) -> np.ndarray:
    out = np.zeros_like(x)
    inside = (x >= 0) & (x < 1)
    position = x[inside] * (len(table) - 1)
    index = position.astype(np.intp)
    fraction = position - index
    out[inside] = (1 - fraction) * table[index] + fraction * table[index + 1]
    return out


def for_numba(njit: Function) -> Function:
    import numba

    def samples(x: np.ndarray, table: np.ndarray) -> np.ndarray:
        out = np.empty_like(x)
        for i in numba.prange(len(x)):
            inside = (x[i] >= 0) & (x[i] < 1)
            position = x[i] * inside * (len(table) - 1)  # A branch would be mispredicted.
            index = np.uint32(position)
            fraction = position - index
            out[i] = inside * ((1 - fraction) * table[index] + fraction * table[index + np.uint32(1)])
        return out

    return njit(samples)


def without_selection(x: Any, table: Any, xp: Any, truncate: Function) -> Any:
    inside = (x >= 0) & (x < 1)
    position = xp.where(inside, x, 0.0) * (len(table) - 1)
    index = truncate(position)
    fraction = position - index
    return xp.where(inside, (1 - fraction) * table[index] + fraction * table[index + 1], 0.0)


def for_jax() -> Function:
    import jax.numpy as jnp

    return lambda x, table: without_selection(x, table, jnp, jnp.int32)


def for_torch(compile: Function) -> Function:
    import torch

    return compile(lambda x, table: without_selection(x, table, torch, lambda position: position.int()))


WORKLOADS = [
    Workload(
        "interpolation",
        "1,000,000 samples, a sixth of them outside a table of 4,096, float64",
        Kind.ARRAY,
        numpy_program(interpolate, lambda rng, samples=SAMPLES: (rng.uniform(-0.1, 1.1, samples), rng.random(ENTRIES))),
        small={"samples": 100},
        work=Work(bytes=8 * (2 * SAMPLES + ENTRIES), flops=5 * SAMPLES),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
