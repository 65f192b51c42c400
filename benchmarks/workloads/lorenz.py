"""The Lorenz system by the classical Runge-Kutta method: a 3-vector stepped many times, bound by latency."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

STEPS = 20_000
DT = 5e-4
SIGMA, RHO, BETA = 10.0, 28.0, 8 / 3


def lorenz(state: np.ndarray) -> np.ndarray:
    x, y, z = state
    return np.array([SIGMA * (y - x), x * (RHO - z) - y, x * y - BETA * z])


def rk4_step(f: Function, state: Any) -> Any:
    k1 = f(state)
    k2 = f(state + 0.5 * DT * k1)
    k3 = f(state + 0.5 * DT * k2)
    k4 = f(state + DT * k3)
    return state + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def trajectory(state: np.ndarray, steps: int) -> np.ndarray:
    path = np.empty((steps, 3))
    for i in range(steps):
        state = rk4_step(lorenz, state)
        path[i] = state
    return path


def slopes(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    return SIGMA * (y - x), x * (RHO - z) - y, x * y - BETA * z


def scalar_step(f: Function) -> Function:
    """The step on three scalars, which stay in registers."""

    def step(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
        x1, y1, z1 = f(x, y, z)
        x2, y2, z2 = f(x + 0.5 * DT * x1, y + 0.5 * DT * y1, z + 0.5 * DT * z1)
        x3, y3, z3 = f(x + 0.5 * DT * x2, y + 0.5 * DT * y2, z + 0.5 * DT * z2)
        x4, y4, z4 = f(x + DT * x3, y + DT * y3, z + DT * z3)
        return (
            x + DT / 6 * (x1 + 2 * x2 + 2 * x3 + x4),
            y + DT / 6 * (y1 + 2 * y2 + 2 * y3 + y4),
            z + DT / 6 * (z1 + 2 * z2 + 2 * z3 + z4),
        )

    return step


def for_numba(njit: Function) -> Function:
    step = njit(scalar_step(njit(slopes)))

    def integrate(state: np.ndarray, steps: int) -> np.ndarray:
        path = np.empty((steps, 3))
        x, y, z = state
        for i in range(steps):
            x, y, z = step(x, y, z)
            path[i, 0], path[i, 1], path[i, 2] = x, y, z
        return path

    return njit(integrate)


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def advance(state: Any, _: None) -> tuple[Any, Any]:
        state = scalar_step(slopes)(*state)
        return state, jnp.stack(state)

    return lambda state, steps: jax.lax.scan(advance, tuple(state), length=steps)[1]


def for_torch(compile: Function) -> Function:
    import torch

    scalars = scalar_step(slopes)
    step = compile(lambda state: torch.stack(scalars(state[0], state[1], state[2])))

    def integrate(state: Any, steps: int) -> Any:
        return torch.stack([state := step(state) for _ in range(steps)])

    return integrate


WORKLOADS = [
    Workload(
        "lorenz",
        "20,000 Runge-Kutta steps of a 3-vector, float64",
        Kind.ARRAY,
        numpy_program(trajectory, lambda rng, steps=STEPS: (np.array([1.0, 1.0, 1.0]), steps)),
        small={"steps": 50},
        work=Work(bytes=3 * 8 * STEPS, flops=71 * STEPS),
        numba=for_numba,
        has_prange=False,
        jax=for_jax,
        torch=for_torch,
    )
]
