"""Fits a mixture of Gaussians by expectation-maximisation, with plain NumPy and then with suture."""

import math
import time
from collections.abc import Callable

import numpy as np

import suture

# The weight, mean and variance of each component, as columns.
Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]
STEPS = 20


def responsibilities(x: np.ndarray, weight: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The probability that each component (row) produced each sample (column)."""
    distance = x - mean
    density = weight / np.sqrt(2 * math.pi * variance) * np.exp(-0.5 * distance * distance / variance)
    return density / density.sum(axis=0)


def improve(x: np.ndarray, weight: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Mixture:
    share = responsibilities(x, weight, mean, variance)
    count = share.sum(axis=1, keepdims=True)
    mean = (share * x).sum(axis=1, keepdims=True) / count
    distance = x - mean
    variance = (share * distance * distance).sum(axis=1, keepdims=True) / count
    return count / x.size, mean, variance


def fit(step: Callable[..., Mixture], x: np.ndarray, mixture: Mixture) -> tuple[Mixture, float]:
    """The fitted mixture, and the median time of a step."""
    seconds = []
    for _ in range(STEPS):
        start = time.perf_counter()
        mixture = step(x, *mixture)
        seconds.append(time.perf_counter() - start)
    return mixture, float(np.median(seconds))


def main() -> None:
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(-4, 1, 200_000), rng.normal(0, 0.5, 300_000), rng.normal(5, 1.5, 500_000)])
    guess = (np.full((3, 1), 1 / 3), np.array([[-3.0], [1.0], [3.0]]), np.ones((3, 1)))
    print(f"Fitting 3 Gaussians to {x.size:,} samples. One step, as suture sees it:\n")
    print(suture.explain(improve)(x, *guess))

    expected, numpy_seconds = fit(improve, x, guess)
    fitted, suture_seconds = fit(suture.compile(improve, fullgraph=True), x, guess)
    np.testing.assert_allclose(fitted, expected, rtol=1e-7, atol=1e-9)

    print(f"\nAfter {STEPS} steps, both find:")
    for weight, mean, variance in np.hstack(fitted):
        print(f"  {weight:4.0%} of the samples at {mean:5.2f} +- {math.sqrt(variance):.2f}")
    print(f"\nNumPy   {numpy_seconds * 1e3:6.2f} ms a step")
    print(f"suture  {suture_seconds * 1e3:6.2f} ms a step, on {suture.get_num_threads()} threads")
    print(f"Speed-up: {numpy_seconds / suture_seconds:.1f}x")


if __name__ == "__main__":
    main()
