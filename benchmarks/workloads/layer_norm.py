"""Layer normalisation: three cheap passes over each row, bound by memory."""

import functools
from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE = 1024
EPSILON = 1e-5


def layer_norm(x: Any, gain: Any, bias: Any, xp: Any = np) -> Any:
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return centred / xp.sqrt(variance + EPSILON) * gain + bias


def for_numba(njit: Function) -> Function:
    import numba

    def rows(x: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
        out = np.empty_like(x)
        width = np.float32(x.shape[1])
        for i in numba.prange(x.shape[0]):
            total = np.float32(0)
            for j in range(x.shape[1]):
                total += x[i, j]
            mean = total / width
            squares = np.float32(0)
            for j in range(x.shape[1]):
                squares += (x[i, j] - mean) * (x[i, j] - mean)
            scale = np.float32(1) / np.sqrt(squares / width + np.float32(EPSILON))
            for j in range(x.shape[1]):
                out[i, j] = (x[i, j] - mean) * scale * gain[j] + bias[j]
        return out

    return njit(rows)


def for_jax() -> Function:
    import jax.numpy as jnp

    return functools.partial(layer_norm, xp=jnp)


def for_torch(compile: Function) -> Function:
    import torch

    return compile(lambda x, gain, bias: torch.nn.functional.layer_norm(x, gain.shape, gain, bias, EPSILON))


def inputs(rng: np.random.Generator, size: int = SIZE) -> tuple[np.ndarray, ...]:
    return tuple(rng.standard_normal(shape, np.float32) for shape in [(size, size), size, size])


WORKLOADS = [
    Workload(
        "layer_norm",
        "rows of 1024 x 1024, float32",
        Kind.ARRAY,
        numpy_program(layer_norm, inputs),
        small={"size": 37},
        work=Work(bytes=2 * 4 * SIZE**2, flops=7 * SIZE**2, dtype="float32"),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
        tolerance=1e-5,
    )
]
