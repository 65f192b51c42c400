"""Normalising a table of samples along each of its axes: z-scores of columns, and rows of unit length."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

ROWS, COLUMNS = 16_000, 64
BLOCK = 500


def standardise_columns(x: Any) -> Any:
    return (x - x.mean(axis=0)) / x.std(axis=0)


def unit_rows(x: Any, xp: Any = np) -> Any:
    return x / xp.linalg.norm(x, axis=1, keepdims=True)


def columns_for_numba(njit: Function) -> Function:
    import numba

    @numba.njit
    def column_means(partial_sums: np.ndarray, count: int) -> np.ndarray:
        means = np.zeros(partial_sums.shape[1])
        for sums in partial_sums:
            for j in range(len(means)):
                means[j] += sums[j] / count
        return means

    def columns(x: np.ndarray) -> np.ndarray:
        count, width = x.shape
        blocks = (count + BLOCK - 1) // BLOCK
        sums, out = np.zeros((blocks, width)), np.empty_like(x)
        for block in numba.prange(blocks):
            total, part = sums[block], x[block * BLOCK : (block + 1) * BLOCK]
            for i in range(len(part)):
                for j in range(width):
                    total[j] += part[i, j]
        mean, sums = column_means(sums, count), np.zeros((blocks, width))
        for block in numba.prange(blocks):
            total, part = sums[block], x[block * BLOCK : (block + 1) * BLOCK]
            for i in range(len(part)):
                for j in range(width):
                    total[j] += (part[i, j] - mean[j]) ** 2
        scale = column_means(sums, count)
        for j in range(width):
            scale[j] = 1 / np.sqrt(scale[j])
        for i in numba.prange(count):
            for j in range(width):
                out[i, j] = (x[i, j] - mean[j]) * scale[j]
        return out

    return njit(columns)


def rows_for_numba(njit: Function) -> Function:
    import numba

    def rows(x: np.ndarray) -> np.ndarray:
        out = np.empty_like(x)
        for i in numba.prange(x.shape[0]):
            squares = 0.0
            for j in range(x.shape[1]):
                squares += x[i, j] * x[i, j]
            scale = 1 / np.sqrt(squares)
            for j in range(x.shape[1]):
                out[i, j] = x[i, j] * scale
        return out

    return njit(rows)


def rows_for_jax() -> Function:
    import jax.numpy as jnp

    return lambda x: unit_rows(x, jnp)


def columns_for_torch(compile: Function) -> Function:
    @compile
    def columns(x: Any) -> Any:
        centred = x - x.mean(dim=0)
        return centred * (centred * centred).mean(dim=0).rsqrt()  # `std` would take Welford's slower recurrence.

    return columns


def inputs(rng: np.random.Generator, rows: int = ROWS) -> tuple[np.ndarray]:
    return (rng.normal(3, 2, (rows, COLUMNS)),)


WORKLOADS = [
    Workload(
        "z_columns",
        "z-scores of the columns of 16,000 x 64, float64",
        Kind.ARRAY,
        numpy_program(standardise_columns, inputs),
        small={"rows": 37},
        work=Work(bytes=2 * 8 * ROWS * COLUMNS, flops=5 * ROWS * COLUMNS),
        numba=columns_for_numba,
        jax=lambda: standardise_columns,
        torch=columns_for_torch,
    ),
    Workload(
        "unit_rows",
        "the rows of 16,000 x 64 over their norms, float64",
        Kind.ARRAY,
        numpy_program(unit_rows, inputs),
        small={"rows": 37},
        work=Work(bytes=2 * 8 * ROWS * COLUMNS, flops=3 * ROWS * COLUMNS),
        numba=rows_for_numba,
        jax=rows_for_jax,
        torch=lambda compile: compile(lambda x: x / x.norm(dim=1, keepdim=True)),
    ),
]
