"""Softmax of each row: two reductions and an exponential between them."""

import functools

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE = 1024


def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def for_numba(njit: Function) -> Function:
    import numba

    def rows(x: np.ndarray) -> np.ndarray:
        out = np.empty_like(x)
        for i in numba.prange(x.shape[0]):
            largest = x[i, 0]
            for j in range(x.shape[1]):
                largest = max(largest, x[i, j])
            total = np.float32(0)
            for j in range(x.shape[1]):
                out[i, j] = np.exp(x[i, j] - largest)
                total += out[i, j]
            scale = np.float32(1) / total
            for j in range(x.shape[1]):
                out[i, j] *= scale
        return out

    return njit(rows)


def for_jax() -> Function:
    import jax

    return functools.partial(jax.nn.softmax, axis=-1)


def for_torch(compile: Function) -> Function:
    import torch

    return compile(lambda x: torch.softmax(x, dim=-1))


WORKLOADS = [
    Workload(
        "softmax",
        "rows of 1024 x 1024, float32",
        Kind.ARRAY,
        numpy_program(softmax, lambda rng, size=SIZE: (rng.standard_normal((size, size), np.float32),)),
        small={"size": 37},
        work=Work(bytes=2 * 4 * SIZE**2, flops=5 * SIZE**2, dtype="float32"),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
        tolerance=1e-5,
    )
]
