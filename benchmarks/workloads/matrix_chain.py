"""The covariance that a Kalman filter predicts: a chain of matrix products, one of them with a transpose."""

from typing import Any

from benchmarks.workloads import Kind, Work, Workload, numpy_program

SIZE = 384


def predict_covariance(transition: Any, covariance: Any, noise: Any) -> Any:
    return transition @ covariance @ transition.T + noise


WORKLOADS = [
    Workload(
        "matrix_chain",
        "F @ P @ F.T + Q on 384 x 384, float64",
        Kind.ARRAY,
        numpy_program(
            predict_covariance, lambda rng, size=SIZE: tuple(rng.standard_normal((size, size)) for _ in range(3))
        ),
        small={"size": 37},
        work=Work(bytes=4 * 8 * SIZE**2, flops=4 * SIZE**3),
        numba=lambda njit: njit(predict_covariance),  # It calls SciPy's BLAS, which has threads of its own.
        has_prange=False,
        jax=lambda: predict_covariance,
        torch=lambda compile: compile(predict_covariance),
    )
]
