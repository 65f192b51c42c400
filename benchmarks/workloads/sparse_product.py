"""A matrix in compressed sparse rows times a vector: loop bounds and indices that are read from arrays."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

ROWS, MEAN_ROW_LENGTH = 50_000, 16
ENTRIES = ROWS * MEAN_ROW_LENGTH


def csr_product(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    y = np.empty(len(starts) - 1)
    for row in range(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total
    return y


def for_jax() -> Function:
    import jax

    def product(starts: Any, columns: Any, values: Any, x: Any) -> Any:
        def row(bounds: tuple[Any, Any]) -> Any:
            return jax.lax.fori_loop(*bounds, lambda k, total: total + values[k] * x[columns[k]], 0.0)

        return jax.lax.map(row, (starts[:-1], starts[1:]))

    return product


def inputs(rng: np.random.Generator, rows: int = ROWS) -> tuple[np.ndarray, ...]:
    entries = rows * MEAN_ROW_LENGTH
    lengths = np.bincount(rng.integers(0, rows, entries), minlength=rows)
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    return starts, rng.integers(0, rows, entries, np.int32), rng.random(entries), rng.random(rows)


WORKLOADS = [
    # torch.compile sits out: it cannot take the bounds of a loop from a tensor.
    Workload(
        "sparse_product",
        "50,000 rows with 800,000 entries, float64",
        Kind.SCALAR,
        numpy_program(csr_product, inputs),
        small={"rows": 37},
        work=Work(bytes=12 * ENTRIES + 20 * ROWS, flops=2 * ENTRIES),
        numba=lambda njit: njit(csr_product),
        has_prange=False,
        jax=for_jax,
    )
]
