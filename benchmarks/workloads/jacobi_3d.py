"""Jacobi sweeps for Poisson's equation in a cube: a seven-point stencil on two buffers that swap."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE, STEPS = 64, 20


def relaxed(u: Any, source: Any) -> Any:
    return (
        u[:-2, 1:-1, 1:-1]
        + u[2:, 1:-1, 1:-1]
        + u[1:-1, :-2, 1:-1]
        + u[1:-1, 2:, 1:-1]
        + u[1:-1, 1:-1, :-2]
        + u[1:-1, 1:-1, 2:]
        + source[1:-1, 1:-1, 1:-1]
    ) / 6


def jacobi(source: np.ndarray, steps: int) -> np.ndarray:
    u, new = np.zeros_like(source), np.zeros_like(source)
    for _ in range(steps):
        new[1:-1, 1:-1, 1:-1] = relaxed(u, source)
        u, new = new, u
    return u


def for_numba(njit: Function) -> Function:
    import numba

    @njit
    def sweep(u: np.ndarray, source: np.ndarray, new: np.ndarray) -> None:
        for i in numba.prange(u.shape[0] - 2):
            back, plane, front, added, out = u[i], u[i + 1], u[i + 2], source[i + 1], new[i + 1]
            for j in range(u.shape[1] - 2):
                for k in range(u.shape[2] - 2):
                    across = back[j + 1, k + 1] + front[j + 1, k + 1]
                    within = plane[j, k + 1] + plane[j + 2, k + 1] + plane[j + 1, k] + plane[j + 1, k + 2]
                    out[j + 1, k + 1] = (across + within + added[j + 1, k + 1]) / 6

    @numba.njit
    def solve(source: np.ndarray, steps: int) -> np.ndarray:
        u, new = np.zeros_like(source), np.zeros_like(source)
        for _ in range(steps):
            sweep(u, source, new)
            u, new = new, u
        return u

    return solve


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def solve(source: Any, steps: int) -> Any:
        def sweep(u: Any, new: Any) -> Any:
            return new.at[1:-1, 1:-1, 1:-1].set(relaxed(u, source))

        # With two buffers that keep their places in the loop's state, XLA copies neither.
        def two_sweeps(_: Any, buffers: tuple[Any, Any]) -> tuple[Any, Any]:
            new = sweep(*buffers)
            return sweep(new, buffers[0]), new

        u, new = jax.lax.fori_loop(0, steps // 2, two_sweeps, (jnp.zeros_like(source), jnp.zeros_like(source)))
        return sweep(u, new) if steps % 2 else u

    return solve


def for_torch(compile: Function) -> Function:
    import torch

    sweep = compile(lambda u, source, interior: interior.copy_(relaxed(u, source)))

    def solve(source: Any, steps: int) -> Any:
        u, new = torch.zeros_like(source), torch.zeros_like(source)
        for _ in range(steps):
            sweep(u, source, new[1:-1, 1:-1, 1:-1])
            u, new = new, u
        return u

    return solve


WORKLOADS = [
    Workload(
        "jacobi_3d",
        "20 sweeps of 64 x 64 x 64, float64",
        Kind.ARRAY,
        numpy_program(jacobi, lambda rng, size=SIZE: (rng.random((size, size, size)), STEPS)),
        small={"size": 11},
        work=Work(bytes=2 * 8 * SIZE**3, flops=7 * STEPS * (SIZE - 2) ** 3),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
