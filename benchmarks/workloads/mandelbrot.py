"""Escape times of the Mandelbrot set: a loop on complex scalars that ends when the data says so."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE, LIMIT = 256, 100
TURNS = 1_613_048  # Of the inner loop, over the whole picture.


def escape_times(xs: np.ndarray, ys: np.ndarray, limit: int) -> np.ndarray:
    counts = np.zeros((len(ys), len(xs)), np.int32)
    for i in range(len(ys)):
        for j in range(len(xs)):
            c, z, n = complex(xs[j], ys[i]), 0j, 0
            while n < limit and z.real * z.real + z.imag * z.imag <= 4:
                z = z * z + c
                n += 1
            counts[i, j] = n
    return counts


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def picture(xs: Any, ys: Any, limit: int) -> Any:
        def point(c: Any) -> Any:
            def bounded(state: tuple[Any, Any]) -> Any:
                z, n = state
                return (n < limit) & (z.real * z.real + z.imag * z.imag <= 4)

            return jax.lax.while_loop(bounded, lambda s: (s[0] * s[0] + c, s[1] + 1), (0j, jnp.int32(0)))[1]

        return jax.lax.map(point, (xs + 1j * ys[:, None]).ravel()).reshape(len(ys), len(xs))

    return picture


WORKLOADS = [
    # torch.compile sits out: it cannot end a loop on the value of an element.
    Workload(
        "mandelbrot",
        "256 x 256 points, up to 100 turns each, complex128",
        Kind.SCALAR,
        numpy_program(
            escape_times, lambda rng, size=SIZE: (np.linspace(-2, 1, size), np.linspace(-1.25, 1.25, size), LIMIT)
        ),
        small={"size": 21},
        work=Work(bytes=4 * SIZE**2, flops=8 * TURNS),
        numba=lambda njit: njit(escape_times),
        has_prange=False,
        jax=for_jax,
    )
]
