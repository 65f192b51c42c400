"""Forward substitution: a dot product for each row, of slices that grow with the index."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE = 2000


def forward_substitution(lower: np.ndarray, b: np.ndarray) -> np.ndarray:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


def for_numba(njit: Function) -> Function:
    def solve(lower: np.ndarray, b: np.ndarray) -> np.ndarray:
        x = np.empty_like(b)
        for i in range(len(b)):
            known = 0.0
            for j in range(i):
                known += lower[i, j] * x[j]
            x[i] = (b[i] - known) / lower[i, i]
        return x

    return njit(solve)


# JAX and torch.compile need slices of one length, so they take whole rows. The rest of `x` is still zero.
def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def solve(lower: Any, b: Any) -> Any:
        def step(i: Any, x: Any) -> Any:
            return x.at[i].set((b[i] - lower[i] @ x) / lower[i, i])

        return jax.lax.fori_loop(0, len(b), step, jnp.zeros_like(b))

    return solve


def for_torch(compile: Function) -> Function:
    import torch

    @compile
    def step(lower: Any, b: Any, x: Any, i: Any) -> None:
        x[i] = (b[i] - (lower[i] * x).sum()) / lower[i, i]
        i += 1

    def solve(lower: Any, b: Any) -> Any:
        x, i = torch.zeros_like(b), torch.zeros(1, dtype=torch.int64)
        for _ in range(len(b)):
            step(lower, b, x, i)
        return x

    return solve


def inputs(rng: np.random.Generator, size: int = SIZE) -> tuple[np.ndarray, ...]:
    return np.tril(rng.random((size, size))) + size * np.eye(size), rng.random(size)


WORKLOADS = [
    Workload(
        "triangular_solve",
        "2,000 unknowns, float64",
        Kind.ARRAY,
        numpy_program(forward_substitution, inputs),
        small={"size": 37},
        work=Work(bytes=8 * (SIZE * (SIZE + 1) // 2 + 2 * SIZE), flops=SIZE**2),
        numba=for_numba,
        has_prange=False,
        jax=for_jax,
        torch=for_torch,
    )
]
