"""Distances between two sets of points: a reduction of a broadcast that must never be stored."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

POINTS, DIMENSIONS = 1000, 16


def distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(((x[:, None, :] - y[None, :, :]) ** 2).sum(axis=-1))


def for_numba(njit: Function) -> Function:
    import numba

    def rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        out = np.empty((len(x), len(y)))
        coordinates = y.T.copy()  # So that the long axis is the vectorised one.
        for i in numba.prange(len(x)):
            row = out[i]
            row[:] = 0.0
            for k in range(x.shape[1]):
                own, others = x[i, k], coordinates[k]
                for j in range(len(row)):
                    row[j] += (own - others[j]) ** 2
            for j in range(len(row)):
                row[j] = np.sqrt(row[j])
        return out

    return njit(rows)


def by_coordinate(x: Any, y: Any) -> Any:
    """Squared distances as one elementwise expression, which fuses where a sum over a short axis may not."""
    return sum((x[:, k, None] - y[:, k]) ** 2 for k in range(x.shape[1]))


def for_jax() -> Function:
    import jax.numpy as jnp

    return lambda x, y: jnp.sqrt(by_coordinate(x, y))


def for_torch(compile: Function) -> Function:
    return compile(lambda x, y: ((x[:, None, :] - y[None, :, :]) ** 2).sum(dim=-1).sqrt())


def inputs(rng: np.random.Generator, points: int = POINTS) -> tuple[np.ndarray, ...]:
    return rng.random((points, DIMENSIONS)), rng.random((points, DIMENSIONS))


WORKLOADS = [
    Workload(
        "distances",
        "1,000 x 1,000 pairs of points in 16 dimensions, float64",
        Kind.ARRAY,
        numpy_program(distances, inputs),
        small={"points": 37},
        work=Work(bytes=8 * POINTS * (POINTS + 2 * DIMENSIONS), flops=3 * DIMENSIONS * POINTS**2),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
