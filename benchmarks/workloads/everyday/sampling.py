"""Simulations that draw one number at a time. Numba's streams are NumPy's, so the answers can be compared exactly."""

import math
from typing import Any

import numpy as np

from benchmarks.workloads import Function
from benchmarks.workloads.everyday.building import everyday


def darts(n: int) -> int:
    hits = 0
    for _ in range(n):
        hits += np.random.rand() ** 2 + np.random.rand() ** 2 < 1
    return hits


def ising(side: int, beta: float, steps: int) -> np.ndarray:
    spins = np.ones((side, side), np.int64)
    for _ in range(steps):
        i, j = np.random.randint(0, side), np.random.randint(0, side)
        around = spins[i - 1, j] + spins[(i + 1) % side, j] + spins[i, j - 1] + spins[i, (j + 1) % side]
        cost = 2 * spins[i, j] * around
        if cost <= 0 or np.random.random() < math.exp(-beta * cost):
            spins[i, j] = -spins[i, j]
    return spins


def double_well(x: float) -> float:
    return (x * x - 1) ** 2


def metropolis(rng: np.random.Generator, steps: int) -> np.ndarray:
    chain = np.empty(steps)
    x = 0.0
    for step in range(steps):
        proposal = x + rng.normal(0.0, 0.5)
        if rng.random() < math.exp(double_well(x) - double_well(proposal)):
            x = proposal
        chain[step] = x
    return chain


def random_walk(rng: np.random.Generator, walkers: int, wall: int) -> np.ndarray:
    """Gives the number of steps that each walker takes to reach a wall."""
    steps = np.zeros(walkers, np.int64)
    for walker in range(walkers):
        position = 0
        while abs(position) < wall:
            position += 1 if rng.random() < 0.5 else -1
            steps[walker] += 1
    return steps


def seed() -> None:
    np.random.seed(0)


def seeded(function: Function, seed: Function = seed) -> Function:
    """Numba has a global generator of its own, which only a jitted `seed` reaches. Seeding takes microseconds."""

    def call(*args: Any) -> Any:
        seed()
        return function(*args)

    return call


WORKLOADS = [
    everyday(
        darts,
        "{} pairs of draws from the global generator",
        lambda rng, n: (n,),
        200_000,
        step=seeded,
        numba=lambda njit: seeded(njit(darts), njit(seed)),
    ),
    everyday(
        ising,
        "{} trial flips of 32 x 32 spins, from the global generator",
        lambda rng, n: (32, 0.4, n),
        60_000,
        step=seeded,
        numba=lambda njit: seeded(njit(ising), njit(seed)),
    ),
    everyday(metropolis, "{} steps, from a Generator", lambda rng, n: (rng, n), 100_000, callees=(double_well,)),
    everyday(random_walk, "{} walkers between walls, from a Generator", lambda rng, n: (rng, n, 20), 1000, small=5),
]
