"""Which Gaussian of a mixture each sample is from: a log-sum-exp over a few components."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SAMPLES, COMPONENTS = 200_000, 5


def responsibilities(x: np.ndarray, means: np.ndarray, scales: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    scores = np.log(weights / scales) - 0.5 * ((x[:, None] - means) / scales) ** 2
    peak = scores.max(axis=1, keepdims=True)
    total = peak + np.log(np.exp(scores - peak).sum(axis=1, keepdims=True))
    return np.exp(scores - total), total[:, 0]


def for_numba(njit: Function) -> Function:
    import numba

    def samples(x: np.ndarray, means: np.ndarray, scales: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
        shares, totals = np.empty((len(x), len(means))), np.empty(len(x))
        offsets = np.log(weights / scales)
        for i in numba.prange(len(x)):
            peak, total = -1e300, 0.0
            for k in range(len(means)):
                shares[i, k] = offsets[k] - 0.5 * ((x[i] - means[k]) / scales[k]) ** 2
                peak = max(peak, shares[i, k])
            for k in range(len(means)):
                shares[i, k] = np.exp(shares[i, k] - peak)
                total += shares[i, k]
            for k in range(len(means)):
                shares[i, k] /= total
            totals[i] = peak + np.log(total)
        return shares, totals

    return njit(samples)


def for_jax() -> Function:
    import jax

    def samples(x: Any, means: Any, scales: Any, weights: Any) -> tuple[Any, Any]:
        scores = jax.numpy.log(weights / scales) - 0.5 * ((x[:, None] - means) / scales) ** 2
        return jax.nn.softmax(scores, axis=1), jax.nn.logsumexp(scores, axis=1)

    return samples


def for_torch(compile: Function) -> Function:
    def samples(x: Any, means: Any, scales: Any, weights: Any) -> tuple[Any, Any]:
        scores = (weights / scales).log() - 0.5 * ((x[:, None] - means) / scales) ** 2
        return scores.softmax(1), scores.logsumexp(1)

    return compile(samples)


def inputs(rng: np.random.Generator, samples: int = SAMPLES) -> tuple[Any, ...]:
    return rng.normal(0, 3, samples), rng.normal(0, 3, COMPONENTS), *(0.5 + rng.random((2, COMPONENTS)))


WORKLOADS = [
    Workload(
        "mixture",
        "200,000 samples and 5 components, float64",
        Kind.ARRAY,
        numpy_program(responsibilities, inputs),
        small={"samples": 300},
        work=Work(bytes=8 * SAMPLES * (COMPONENTS + 2), flops=11 * SAMPLES * COMPONENTS),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
