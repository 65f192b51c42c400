"""Sharpening and white balance of a colour image: bytes in and out, with an innermost extent of 3."""

from typing import Any

import numpy as np

from benchmarks.workloads import Function, Kind, Work, Workload, numpy_program

HEIGHT, WIDTH = 720, 1280


def filter_image(image: np.ndarray, kernel: np.ndarray, gains: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    padded = np.pad(image.astype(np.float32), ((1, 1), (1, 1), (0, 0)))
    total = np.zeros(image.shape, np.float32)
    for dy in range(3):
        for dx in range(3):
            total += kernel[dy, dx] * padded[dy : dy + height, dx : dx + width]
    return np.clip(total * gains, 0, 255).astype(np.uint8)


def for_numba(njit: Function) -> Function:
    import numba

    @njit
    def rows(flat: np.ndarray, kernel: np.ndarray, gains: np.ndarray, padded: np.ndarray, out: np.ndarray) -> None:
        for y in numba.prange(len(flat)):
            source, target = flat[y], padded[y + 1]
            for x in range(len(source)):
                target[x + 3] = source[x]
        for y in numba.prange(len(flat)):
            a, b, c, row = padded[y], padded[y + 1], padded[y + 2], out[y]
            k0, k1, k2 = kernel[0, 0], kernel[0, 1], kernel[0, 2]
            k3, k4, k5 = kernel[1, 0], kernel[1, 1], kernel[1, 2]
            k6, k7, k8 = kernel[2, 0], kernel[2, 1], kernel[2, 2]
            for x in range(len(row)):
                total = k0 * np.float32(a[x]) + k1 * np.float32(a[x + 3]) + k2 * np.float32(a[x + 6])
                total += k3 * np.float32(b[x]) + k4 * np.float32(b[x + 3]) + k5 * np.float32(b[x + 6])
                total += k6 * np.float32(c[x]) + k7 * np.float32(c[x + 3]) + k8 * np.float32(c[x + 6])
                row[x] = np.int32(min(max(total * gains[x], np.float32(0)), np.float32(255)))

    @numba.njit
    def apply(image: np.ndarray, kernel: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Pixels and channels become one long axis, which vectorises."""
        height, length = len(image), image.shape[1] * 3
        tiled = np.empty(length, np.float32)
        for x in range(length):
            tiled[x] = gains[x % 3]
        padded, out = np.zeros((height + 2, length + 6), np.uint8), np.empty_like(image)
        rows(image.reshape(height, length), kernel, tiled, padded, out.reshape(height, length))
        return out

    return apply


def filter_flat(padded: Any, kernel: Any, gains: Any) -> Any:
    """The filter on padded rows in which pixels and channels are one axis."""
    height, length = padded.shape[0] - 2, padded.shape[1] - 6
    taps = [kernel[y, x] * padded[y : y + height, 3 * x : 3 * x + length] for y in range(3) for x in range(3)]
    return (sum(taps) * gains).clip(0, 255)


def for_jax() -> Function:
    import jax.numpy as jnp

    def apply(image: Any, kernel: Any, gains: Any) -> Any:
        padded = jnp.pad(image.reshape(len(image), -1), ((1, 1), (3, 3)))
        return filter_flat(padded, kernel, jnp.tile(gains, image.shape[1])).astype(jnp.uint8).reshape(image.shape)

    return apply


def for_torch(compile: Function) -> Function:
    import torch

    flat = compile(lambda padded, kernel, gains: filter_flat(padded, kernel, gains).to(torch.uint8))

    # Inside the graph, the padding and the tiling would become a mask and a remainder on every load.
    def apply(image: Any, kernel: Any, gains: Any) -> Any:
        padded = torch.nn.functional.pad(image.flatten(1), (3, 3, 1, 1))
        return flat(padded, kernel, gains.repeat(image.shape[1])).view(image.shape)

    return apply


def inputs(rng: np.random.Generator, height: int = HEIGHT, width: int = WIDTH) -> tuple[np.ndarray, ...]:
    # These weights make every sum exact, so that its order cannot change a byte.
    kernel = np.array([[-1, -2, -1], [-2, 28, -2], [-1, -2, -1]], np.float32) / 16
    return rng.integers(0, 256, (height, width, 3), np.uint8), kernel, np.array([1.125, 1.0, 0.875], np.float32)


WORKLOADS = [
    Workload(
        "image_filter",
        "a 3 x 3 kernel on 720 x 1280 x 3, uint8 through float32",
        Kind.ARRAY,
        numpy_program(filter_image, inputs),
        small={"height": 13, "width": 21},
        work=Work(bytes=2 * 3 * HEIGHT * WIDTH, flops=20 * 3 * HEIGHT * WIDTH, dtype="float32"),
        numba=for_numba,
        jax=for_jax,
        torch=for_torch,
    )
]
