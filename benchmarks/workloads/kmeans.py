"""Lloyd's k-means: distances, an arg-reduction and a mean under each mask, several times over."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program
from benchmarks.workloads.distances import by_coordinate

POINTS, DIMENSIONS, CLUSTERS, ITERATIONS = 10_000, 8, 16, 10
BLOCK = 256


def kmeans(points: np.ndarray, start: np.ndarray, iterations: int) -> tuple[np.ndarray, np.ndarray]:
    centres = start.copy()
    for _ in range(iterations):
        squares = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = squares.argmin(axis=1)
        for j in range(len(centres)):
            centres[j] = points[labels == j].mean(axis=0)
    return centres, labels


def for_numba(njit: Function) -> Function:
    import numba

    @numba.njit(fastmath=True, error_model="numpy")
    def assign(coordinates: np.ndarray, first: int, centres: np.ndarray, labels: np.ndarray) -> None:
        """Labels a block of points, with one point in each vector lane."""
        count = len(labels)
        squares, least = np.empty(count), np.full(count, 1e300)
        for j in range(len(centres)):
            squares[:] = 0.0
            for k in range(centres.shape[1]):
                own, others = centres[j, k], coordinates[k, first : first + count]
                for i in range(count):
                    squares[i] += (others[i] - own) ** 2
            for i in range(count):
                labels[i] = j if squares[i] < least[i] else labels[i]
                least[i] = min(squares[i], least[i])

    def lloyd(points: np.ndarray, start: np.ndarray, iterations: int) -> tuple[np.ndarray, np.ndarray]:
        centres, coordinates = start.copy(), points.T.copy()
        clusters, dimensions = centres.shape
        labels = np.empty(len(points), np.int64)
        blocks = (len(points) + BLOCK - 1) // BLOCK
        sums = np.empty((blocks, clusters, dimensions + 1))  # The last column counts.
        for _ in range(iterations):
            for block in numba.prange(blocks):
                first = block * BLOCK
                own = labels[first : first + BLOCK]
                assign(coordinates, first, centres, own)
                sums[block] = 0.0
                for i in range(len(own)):
                    for k in range(dimensions):
                        sums[block, own[i], k] += points[first + i, k]
                    sums[block, own[i], dimensions] += 1.0
            for block in range(1, blocks):
                for j in range(clusters):
                    for k in range(dimensions + 1):
                        sums[0, j, k] += sums[block, j, k]
            for j in range(clusters):
                for k in range(dimensions):
                    centres[j, k] = sums[0, j, k] / sums[0, j, dimensions]
        return centres, labels

    return njit(lloyd)


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def lloyd(points: Any, start: Any, iterations: int) -> tuple[Any, Any]:
        def step(_: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
            labels = by_coordinate(points, state[0]).argmin(axis=1)
            sums = jax.ops.segment_sum(points, labels, len(start))
            return sums / jnp.bincount(labels, length=len(start))[:, None], labels

        return jax.lax.fori_loop(0, iterations, step, (start, jnp.zeros(len(points), jnp.int64)))

    return lloyd


def for_torch(compile: Function) -> Function:
    import torch

    @compile
    def step(points: Any, centres: Any) -> tuple[Any, Any]:
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(dim=2).argmin(dim=1)
        # A product, since a scatter would add atomically.
        members = (labels[:, None] == torch.arange(len(centres))).to(points.dtype)
        return members.T @ points / members.sum(dim=0)[:, None], labels

    def lloyd(points: Any, centres: Any, iterations: int) -> tuple[Any, Any]:
        for _ in range(iterations):
            centres, labels = step(points, centres)
        return centres, labels

    return lloyd


def inputs(rng: np.random.Generator, count: int = POINTS) -> tuple[Any, ...]:
    points = rng.standard_normal((count, DIMENSIONS))
    return points, points[:CLUSTERS].copy(), ITERATIONS


WORKLOADS = [
    Workload(
        "kmeans",
        "10 iterations on 10,000 points in 8 dimensions, 16 clusters, float64",
        Kind.ARRAY,
        numpy_program(kmeans, inputs),
        small={"count": 300},
        work=Work(bytes=8 * POINTS * (DIMENSIONS + 1), flops=ITERATIONS * POINTS * DIMENSIONS * (3 * CLUSTERS + 1)),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
