"""The 0/1 knapsack by dynamic programming: one table, updated in place from its end."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

ITEMS, CAPACITY = 200, 5000


def best_values(weights: np.ndarray, values: np.ndarray, capacity: int) -> np.ndarray:
    best = np.zeros(capacity + 1, np.int64)
    for item in range(len(weights)):
        for room in range(capacity, weights[item] - 1, -1):
            best[room] = max(best[room], best[room - weights[item]] + values[item])
    return best


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def solve(weights: Any, values: Any, capacity: int) -> Any:
        def add(best: Any, item: tuple[Any, Any]) -> tuple[Any, None]:
            def step(turn: Any, best: Any) -> Any:
                room = capacity - turn
                return best.at[room].set(jnp.maximum(best[room], best[room - item[0]] + item[1]))

            return jax.lax.fori_loop(0, capacity - item[0] + 1, step, best), None

        return jax.lax.scan(add, jnp.zeros(capacity + 1, jnp.int64), (weights, values))[0]

    return solve


def inputs(rng: np.random.Generator, capacity: int = CAPACITY) -> tuple[Any, ...]:
    return rng.integers(1, 100, ITEMS), rng.integers(1, 1000, ITEMS), capacity


WORKLOADS = [
    Workload(
        "knapsack",
        "200 items and a capacity of 5,000, int64",
        Kind.SCALAR,
        numpy_program(best_values, inputs),
        small={"capacity": 137},
        work=Work(bytes=8 * (2 * ITEMS + CAPACITY), flops=2 * ITEMS * CAPACITY),
        numba=lambda njit: njit(best_values),
        has_prange=False,
        jax=for_jax,
    )
]
