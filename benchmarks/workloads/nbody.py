"""Gravity between all pairs of bodies over several steps: broadcasts with an innermost extent of 3."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

BODIES, STEPS = 500, 10
DT, SOFTENING = 1e-3, 0.01


def accelerations(position: np.ndarray, mass: np.ndarray) -> np.ndarray:
    offset = position[None, :, :] - position[:, None, :]
    distance = np.sqrt((offset**2).sum(axis=2) + SOFTENING)
    return (offset * (mass / distance**3)[:, :, None]).sum(axis=1)


def nbody(position: np.ndarray, velocity: np.ndarray, mass: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    for _ in range(steps):
        velocity = velocity + DT * accelerations(position, mass)
        position = position + DT * velocity
    return position, velocity


def for_numba(njit: Function) -> Function:
    import numba

    def simulate(position: np.ndarray, velocity: np.ndarray, mass: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        r, v = position.T.copy(), velocity.copy()  # A row for each coordinate, so that pairs vectorise.
        for _ in range(steps):
            for i in numba.prange(len(mass)):
                ax = ay = az = 0.0
                for j in range(len(mass)):
                    dx, dy, dz = r[0, j] - r[0, i], r[1, j] - r[1, i], r[2, j] - r[2, i]
                    square = dx * dx + dy * dy + dz * dz + SOFTENING
                    pull = mass[j] / (square * np.sqrt(square))
                    ax += dx * pull
                    ay += dy * pull
                    az += dz * pull
                v[i, 0] += DT * ax
                v[i, 1] += DT * ay
                v[i, 2] += DT * az
            for k in range(3):
                for i in range(len(mass)):
                    r[k, i] += DT * v[i, k]
        return r.T.copy(), v

    return njit(simulate)


def step_by_coordinate(r: Any, v: Any, mass: Any, xp: Any) -> tuple[Any, Any]:
    """One step, on arrays with a row for each coordinate."""
    dx, dy, dz = [r[k, None, :] - r[k, :, None] for k in range(3)]
    square = dx * dx + dy * dy + dz * dz + SOFTENING
    pull = mass / (square * xp.sqrt(square))
    v = v + DT * xp.stack([(offset * pull).sum(1) for offset in (dx, dy, dz)])
    return r + DT * v, v


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def simulate(position: Any, velocity: Any, mass: Any, steps: int) -> tuple[Any, Any]:
        start = position.T, velocity.T
        r, v = jax.lax.fori_loop(0, steps, lambda _, state: step_by_coordinate(*state, mass, jnp), start)
        return r.T, v.T

    return simulate


def for_torch(compile: Function) -> Function:
    import torch

    step = compile(lambda r, v, mass: step_by_coordinate(r, v, mass, torch))

    def simulate(position: Any, velocity: Any, mass: Any, steps: int) -> tuple[Any, Any]:
        r, v = position.T.contiguous(), velocity.T.contiguous()
        for _ in range(steps):
            r, v = step(r, v, mass)
        return r.T, v.T

    return simulate


def inputs(rng: np.random.Generator, bodies: int = BODIES) -> tuple[Any, ...]:
    return rng.standard_normal((bodies, 3)), rng.standard_normal((bodies, 3)), rng.uniform(0.5, 1.5, bodies), STEPS


WORKLOADS = [
    Workload(
        "nbody",
        "10 steps of 500 bodies, float64",
        Kind.ARRAY,
        numpy_program(nbody, inputs),
        small={"bodies": 21},
        work=Work(bytes=13 * 8 * BODIES, flops=18 * STEPS * BODIES**2),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
