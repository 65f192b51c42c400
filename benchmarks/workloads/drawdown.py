"""The worst fall of each simulated price path from its peak so far: two scans and a reduction along each row."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

PATHS, DAYS, DRIFT, VOLATILITY = 4000, 252, 2e-4, 0.012


def worst_drawdown(shocks: np.ndarray) -> np.ndarray:
    prices = 100 * np.exp(np.cumsum(DRIFT + VOLATILITY * shocks, axis=1))
    peaks = np.maximum.accumulate(prices, axis=1)
    return (1 - prices / peaks).max(axis=1)


def for_numba(njit: Function) -> Function:
    import numba

    def paths(shocks: np.ndarray) -> np.ndarray:
        out = np.empty(len(shocks))
        for i in numba.prange(len(shocks)):
            level = peak = worst = 0.0
            for j in range(shocks.shape[1]):
                level += DRIFT + VOLATILITY * shocks[i, j]
                price = 100 * np.exp(level)
                peak = max(peak, price)
                worst = max(worst, 1 - price / peak)
            out[i] = worst
        return out

    return njit(paths)


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def paths(shocks: Any) -> Any:
        prices = 100 * jnp.exp(jnp.cumsum(DRIFT + VOLATILITY * shocks, axis=1))
        return (1 - prices / jax.lax.cummax(prices, axis=1)).max(axis=1)

    return paths


def for_torch(compile: Function) -> Function:
    def paths(shocks: Any) -> Any:
        prices = 100 * (DRIFT + VOLATILITY * shocks).cumsum(1).exp()
        return (1 - prices / prices.cummax(1).values).amax(1)

    return compile(paths)


WORKLOADS = [
    Workload(
        "drawdown",
        "4,000 paths of 252 days, float64",
        Kind.ARRAY,
        numpy_program(worst_drawdown, lambda rng, paths=PATHS: (rng.standard_normal((paths, DAYS)),)),
        small={"paths": 37},
        work=Work(bytes=8 * PATHS * (DAYS + 1), flops=9 * PATHS * DAYS),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
