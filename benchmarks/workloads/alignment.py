"""The Needleman-Wunsch table of two sequences: dynamic programming, one element at a time."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

LENGTH = 640
MATCH, MISMATCH, GAP = 2, -1, -2


def alignment_table(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    score = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        score[i, 0] = i * GAP
    for j in range(len(b) + 1):
        score[0, j] = j * GAP
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:  # noqa: SIM108
                diagonal = score[i - 1, j - 1] + MATCH
            else:
                diagonal = score[i - 1, j - 1] + MISMATCH
            score[i, j] = max(diagonal, score[i - 1, j] + GAP, score[i, j - 1] + GAP)
    return score


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def cell(left: Any, from_above: Any) -> tuple[Any, Any]:
        best = jnp.maximum(from_above, left + GAP)
        return best, best

    def table(a: Any, b: Any) -> Any:
        def next_row(above: Any, letter: Any) -> tuple[Any, Any]:
            from_above = jnp.maximum(above[:-1] + jnp.where(b == letter, MATCH, MISMATCH), above[1:] + GAP)
            row = jnp.concatenate([above[:1] + GAP, jax.lax.scan(cell, above[0] + GAP, from_above)[1]])
            return row, row

        top = jnp.arange(len(b) + 1) * GAP
        return jnp.vstack([top, jax.lax.scan(next_row, top, a)[1]])

    return table


WORKLOADS = [
    # torch.compile sits out: it cannot branch on an element, and it would unroll every turn.
    Workload(
        "alignment",
        "two sequences of 640 letters, int64",
        Kind.SCALAR,
        numpy_program(
            alignment_table,
            lambda rng, length=LENGTH: (rng.integers(0, 4, length, np.uint8), rng.integers(0, 4, length, np.uint8)),
        ),
        small={"length": 21},
        work=Work(bytes=8 * (LENGTH + 1) ** 2, flops=0),
        numba=lambda njit: njit(alignment_table),
        has_prange=False,
        jax=for_jax,
    )
]
