"""Conway's Life on a torus: neighbours by `np.roll`, on bytes."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

SIZE, GENERATIONS = 1024, 20
NEIGHBOURS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def life(board: np.ndarray, generations: int) -> np.ndarray:
    for _ in range(generations):
        count = sum(np.roll(board, shift, (0, 1)) for shift in NEIGHBOURS)
        board = ((count == 3) | ((board == 1) & (count == 2))).astype(np.uint8)
    return board


def for_numba(njit: Function) -> Function:
    import numba

    @numba.njit(inline="always")
    def fate(above: np.ndarray, own: np.ndarray, below: np.ndarray, left: int, j: int, right: int) -> bool:
        around = above[left] + above[j] + above[right] + below[left] + below[j] + below[right]
        count = np.uint8(around + own[left] + own[right])
        return (count == 3) | ((own[j] == 1) & (count == 2))

    def evolve(start: np.ndarray, generations: int) -> np.ndarray:
        board, following = start.copy(), np.empty_like(start)
        rows, columns = board.shape
        for _ in range(generations):
            for row in numba.prange(rows):
                i = np.int64(row)
                above, own, below, out = board[i - 1], board[i], board[(i + 1) % rows], following[i]
                out[0] = fate(above, own, below, columns - 1, 0, 1)
                for j in range(columns - 2):
                    out[j + 1] = fate(above, own, below, j, j + 1, j + 2)
                out[-1] = fate(above, own, below, columns - 2, columns - 1, 0)
            board, following = following, board
        return board

    return njit(evolve)


def for_jax() -> Function:
    import jax
    import jax.numpy as jnp

    def step(_: Any, board: Any) -> Any:
        count = sum(jnp.roll(board, shift, (0, 1)) for shift in NEIGHBOURS)
        return ((count == 3) | ((board == 1) & (count == 2))).astype(jnp.uint8)

    return lambda board, generations: jax.lax.fori_loop(0, generations, step, board)


def for_torch(compile: Function) -> Function:
    @compile
    def step(board: Any) -> Any:
        count = sum(board.roll(shift, (0, 1)) for shift in NEIGHBOURS)
        return ((count == 3) | ((board == 1) & (count == 2))).byte()

    def evolve(board: Any, generations: int) -> Any:
        for _ in range(generations):
            board = step(board)
        return board

    return evolve


WORKLOADS = [
    Workload(
        "life",
        "20 generations on 1024 x 1024, uint8",
        Kind.ARRAY,
        numpy_program(life, lambda rng, size=SIZE: (rng.integers(0, 2, (size, size), np.uint8), GENERATIONS)),
        small={"size": 37},
        work=Work(bytes=2 * SIZE**2, flops=0),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
