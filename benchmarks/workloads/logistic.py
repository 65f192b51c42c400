"""Logistic regression by gradient descent: two products of a matrix and a vector, with a sigmoid between them."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SAMPLES, FEATURES, STEPS, RATE = 20_000, 32, 20, 0.5
BLOCK = 500


def fit(x: np.ndarray, y: np.ndarray, steps: int) -> np.ndarray:
    weights = np.zeros(x.shape[1])
    for _ in range(steps):
        predicted = 1 / (1 + np.exp(-(x @ weights)))
        weights -= RATE * (x.T @ (predicted - y)) / len(y)
    return weights


def for_numba(njit: Function) -> Function:
    import numba

    def descend(x: np.ndarray, y: np.ndarray, steps: int) -> np.ndarray:
        samples, features = x.shape
        weights, blocks = np.zeros(features), (samples + BLOCK - 1) // BLOCK
        for _ in range(steps):
            gradients = np.zeros((blocks, features))
            for block in numba.prange(blocks):
                for i in range(block * BLOCK, min((block + 1) * BLOCK, samples)):
                    score = 0.0
                    for k in range(features):
                        score += x[i, k] * weights[k]
                    error = 1 / (1 + np.exp(-score)) - y[i]
                    for k in range(features):
                        gradients[block, k] += error * x[i, k]
            for block in range(blocks):
                for k in range(features):
                    weights[k] -= RATE * gradients[block, k] / samples
        return weights

    return njit(descend)


def for_jax() -> Function:
    import jax

    def descend(x: Any, y: Any, steps: int) -> Any:
        def step(_: Any, weights: Any) -> Any:
            return weights - RATE * ((jax.nn.sigmoid(x @ weights) - y) @ x) / len(y)

        return jax.lax.fori_loop(0, steps, step, jax.numpy.zeros(x.shape[1]))

    return descend


def for_torch(compile: Function) -> Function:
    step = compile(lambda x, y, weights: weights - RATE * (((x @ weights).sigmoid() - y) @ x) / len(y))

    def descend(x: Any, y: Any, steps: int) -> Any:
        weights = x.new_zeros(x.shape[1])
        for _ in range(steps):
            weights = step(x, y, weights)
        return weights

    return descend


def inputs(rng: np.random.Generator, samples: int = SAMPLES) -> tuple[Any, ...]:
    x = rng.standard_normal((samples, FEATURES))
    return x, (x @ rng.standard_normal(FEATURES) > rng.standard_normal(samples)).astype(float), STEPS


WORKLOADS = [
    Workload(
        "logistic",
        "20 steps on 20,000 samples of 32 features, float64",
        Kind.ARRAY,
        numpy_program(fit, inputs),
        small={"samples": 300},
        work=Work(bytes=8 * SAMPLES * (FEATURES + 1), flops=STEPS * SAMPLES * (4 * FEATURES + 5)),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
