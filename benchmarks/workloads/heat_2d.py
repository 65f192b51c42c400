"""The heat equation on a plate: a five-point stencil that overwrites the array that it reads."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE, STEPS = 512, 40
ALPHA = 0.2


def heat(u: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        u[1:-1, 1:-1] += ALPHA * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
    return u


def for_numba(njit: Function) -> Function:
    import numba

    @njit
    def sweep(old: np.ndarray, new: np.ndarray) -> None:
        for i in numba.prange(old.shape[0] - 2):
            above, row, below, out = old[i], old[i + 1], old[i + 2], new[i + 1]
            for j in range(len(row) - 2):
                out[j + 1] = row[j + 1] + ALPHA * (above[j + 1] + below[j + 1] + row[j] + row[j + 2] - 4 * row[j + 1])

    @numba.njit
    def simulate(u: np.ndarray, steps: int) -> np.ndarray:
        old, new = u, u.copy()
        for _ in range(steps):
            sweep(old, new)
            old, new = new, old
        for i in range(len(u) if steps % 2 else 0):  # A slice assignment takes seconds to compile.
            for j in range(u.shape[1]):
                u[i, j] = old[i, j]
        return u

    return simulate


def next_interior(u: Any) -> Any:
    return u[1:-1, 1:-1] + ALPHA * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def for_jax() -> Function:
    import jax

    # With two buffers that keep their places in the loop's state, XLA copies neither.
    def two_steps(_: Any, buffers: tuple[Any, Any]) -> tuple[Any, Any]:
        u, other = buffers
        other = other.at[1:-1, 1:-1].set(next_interior(u))
        return u.at[1:-1, 1:-1].set(next_interior(other)), other

    def simulate(u: Any, steps: int) -> Any:
        u, _ = jax.lax.fori_loop(0, steps // 2, two_steps, (u, u))
        return u.at[1:-1, 1:-1].set(next_interior(u)) if steps % 2 else u

    return simulate


def for_torch(compile: Function) -> Function:
    # Given the view to fill, Inductor stores straight into it. A slice assignment would become a masked copy.
    sweep = compile(lambda old, interior: interior.copy_(next_interior(old)))

    def simulate(u: Any, steps: int) -> Any:
        old, new = u, u.clone()
        for _ in range(steps):
            sweep(old, new[1:-1, 1:-1])
            old, new = new, old
        return u.copy_(old) if steps % 2 else u

    return simulate


WORKLOADS = [
    Workload(
        "heat_2d",
        "40 steps on 512 x 512, in place, float64",
        Kind.ARRAY,
        numpy_program(heat, lambda rng, size=SIZE: (rng.random((size, size)), STEPS)),
        small={"size": 21},
        work=Work(bytes=2 * 8 * SIZE**2, flops=7 * STEPS * (SIZE - 2) ** 2),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
        in_place=True,
    )
]
