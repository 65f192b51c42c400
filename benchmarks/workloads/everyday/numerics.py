"""Numerical loops: library calls on small operands, powers, wide ints and iterations that end when they will."""

import contextlib
import math
import os
from collections.abc import Iterator

import numpy as np

from benchmarks.workloads.everyday.building import everyday


def bin_of_each(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    bins = np.empty(len(values), np.int64)
    for i in range(len(values)):
        bins[i] = np.searchsorted(edges, values[i])
    return bins


def window_medians(x: np.ndarray, width: int) -> np.ndarray:
    medians = np.empty(len(x) - width + 1)
    for i in range(len(medians)):
        medians[i] = np.median(x[i : i + width])
    return medians


def constant_powers(x: np.ndarray) -> float:
    total = 0.0
    for v in x:
        total += v**0.5 + v**6 + math.sqrt(v)
    return total


def inverses(a: np.ndarray) -> np.ndarray:
    out = np.empty_like(a)
    for i in range(len(a)):
        out[i] = np.linalg.inv(a[i])
    return out


def solver_with_progress(source: np.ndarray, sweeps: int) -> np.ndarray:
    """Solves Poisson's equation on a line by Gauss-Seidel sweeps."""
    u = np.zeros(len(source))
    for sweep in range(sweeps):
        change = 0.0
        for i in range(1, len(u) - 1):
            new = 0.5 * (u[i - 1] + u[i + 1] + source[i])
            change = max(change, abs(new - u[i]))
            u[i] = new
        if sweep % 1000 == 0:
            print("sweep", sweep, "change", change)
    return u


def congruential(state: int, n: int) -> np.ndarray:
    """This is the generator of `drand48`. Its product needs 83 bits, of which the mask keeps 48."""
    out = np.empty(n)
    for i in range(n):
        state = (state * 0x5DEECE66D + 11) & (2**48 - 1)
        out[i] = state / 2**48
    return out


def sigma_clip(x: np.ndarray, sigmas: float) -> np.ndarray:
    while True:
        kept = x[np.abs(x - x.mean()) < sigmas * x.std()]
        if len(kept) == len(x):
            return kept
        x = kept


def shrinking_sieve(limit: int) -> np.ndarray:
    candidates = np.arange(2, limit)
    primes = []
    while len(candidates):
        prime = candidates[0]
        primes.append(prime)
        candidates = candidates[candidates % prime != 0]
    return np.array(primes)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    with open(os.devnull, "w") as null, contextlib.redirect_stdout(null):
        yield


WORKLOADS = [
    everyday(
        bin_of_each,
        "a search of 100 edges for each of {} values",
        lambda rng, n: (np.sort(rng.random(100)), rng.random(n)),
        100_000,
    ),
    everyday(window_medians, "windows of 15 over {} samples", lambda rng, n: (rng.random(n), 15), 10_000),
    everyday(constant_powers, "roots and sixth powers of {} numbers", lambda rng, n: (rng.random(n),), 500_000),
    everyday(inverses, "{} matrices of 3 x 3", lambda rng, n: (rng.random((n, 3, 3)),), 5000),
    everyday(
        solver_with_progress,
        "{} sweeps of 64 points, printing every thousandth",
        lambda rng, n: (rng.random(64), n),
        6000,
        mode=silenced,
    ),
    everyday(congruential, "{} numbers from a 48-bit generator", lambda rng, n: (12345, n), 1_000_000),
    everyday(sigma_clip, "clipping {} samples until none goes", lambda rng, n: (rng.standard_t(2, n), 3.0), 100_000),
    everyday(shrinking_sieve, "the primes under {}, from an array that shrinks", lambda rng, n: (n,), 10_000),
]
