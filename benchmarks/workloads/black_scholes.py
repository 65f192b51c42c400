"""Prices of European options: a long pointwise chain with transcendental functions."""

import functools
import math
from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

OPTIONS = 1_000_000
RATE = 0.02
VOLATILITY = 0.3
# Abramowitz and Stegun's approximation 26.2.17 of the normal distribution.
P, B1, B2, B3, B4, B5 = 0.2316419, 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429
DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


def cumulative_normal(d: Any, xp: Any) -> Any:
    k = 1.0 / (1.0 + P * xp.abs(d))
    tail = DENSITY_AT_ZERO * xp.exp(-0.5 * d * d) * (k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5)))))
    return xp.where(d > 0, 1.0 - tail, tail)


def black_scholes(spot: Any, strike: Any, years: Any, xp: Any = np) -> tuple[Any, Any]:
    spread = VOLATILITY * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread
    n1 = cumulative_normal(d1, xp)
    n2 = cumulative_normal(d1 - spread, xp)
    discounted = strike * xp.exp(-RATE * years)
    return spot * n1 - discounted * n2, discounted * (1.0 - n2) - spot * (1.0 - n1)


def for_numba(njit: Function) -> Function:
    import numba

    @numba.njit(inline="always")
    def normal(d: float) -> float:
        k = 1.0 / (1.0 + P * abs(d))
        tail = DENSITY_AT_ZERO * math.exp(-0.5 * d * d) * (k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5)))))
        return 1.0 - tail if d > 0 else tail

    def price(spot: np.ndarray, strike: np.ndarray, years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        call, put = np.empty_like(spot), np.empty_like(spot)
        for i in numba.prange(spot.size):
            spread = VOLATILITY * math.sqrt(years[i])
            d1 = (math.log(spot[i] / strike[i]) + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years[i]) / spread
            n1 = normal(d1)
            n2 = normal(d1 - spread)
            discounted = strike[i] * math.exp(-RATE * years[i])
            call[i] = spot[i] * n1 - discounted * n2
            put[i] = discounted * (1.0 - n2) - spot[i] * (1.0 - n1)
        return call, put

    return njit(price)


def for_jax() -> Function:
    import jax.numpy as jnp

    return functools.partial(black_scholes, xp=jnp)


def for_torch(compile: Function) -> Function:
    import torch

    return compile(functools.partial(black_scholes, xp=torch))


def inputs(rng: np.random.Generator, count: int = OPTIONS) -> tuple[np.ndarray, ...]:
    return rng.uniform(5, 30, count), rng.uniform(1, 100, count), rng.uniform(0.25, 10, count)


WORKLOADS = [
    Workload(
        "black_scholes",
        "1,000,000 calls and puts, float64",
        Kind.ARRAY,
        numpy_program(black_scholes, inputs),
        small={"count": 100},
        work=Work(bytes=5 * 8 * OPTIONS, flops=54 * OPTIONS),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
