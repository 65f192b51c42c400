"""Arrays to test with: every dtype, its awkward values, and every kind of layout."""

import numpy as np

FLOATS = [np.float32, np.float64]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
DTYPES = [np.bool, *INTEGERS, *FLOATS]
COMPLEXES = [np.complex64, np.complex128]
ALL_DTYPES = [*DTYPES, np.float16, *COMPLEXES]  # The last three are computed through the others.


def awkward(dtype):
    """The values at which operations on this dtype tend to go wrong, and some plain ones."""
    if dtype is np.bool:
        return np.array([False, True])
    if dtype in COMPLEXES:
        parts = awkward(np.finfo(dtype).dtype.type)
        return np.array([complex(real, imag) for real in parts for imag in parts], dtype)
    if issubclass(dtype, np.floating):
        limits = np.finfo(dtype)
        low, high = (1e-3, 1e3) if dtype is np.float16 else (1e-9, 1e10)
        magnitudes = [0, limits.smallest_subnormal, low, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 80, high, limits.max, np.inf]
        return np.array([np.nan, *magnitudes, *(-float(value) for value in magnitudes)], dtype)
    limits = np.iinfo(dtype)
    values = {limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, limits.bits - 1, limits.bits, 100, limits.max}
    return np.array(sorted(value for value in values | {limits.max // 2 + 1} if value >= limits.min), dtype)


def small(shape, dtype=np.float64, seed=0):
    """Values so small and round that sums and products of them are exact, in whatever order they are taken."""
    values = np.random.default_rng(seed).integers(-9, 10, shape)
    if dtype is np.bool:
        return np.asarray(values > 0)
    if dtype in COMPLEXES:
        return np.asarray(values / 2 + 1j * small(shape, seed=seed + 100)).astype(dtype)
    if issubclass(dtype, np.floating):
        return np.asarray(values / 2).astype(dtype)
    return np.asarray(values if np.iinfo(dtype).min else abs(values)).astype(dtype)


def _gapped(x):
    return np.zeros([2 * n + 1 for n in x.shape], x.dtype)[(*[slice(1, None, 2)] * x.ndim, ...)]


def _rotated(x):
    return np.moveaxis(np.zeros(x.shape[1:] + x.shape[:1], x.dtype), -1, 0) if x.ndim else x.copy()


def _filled(blank):
    def lay_out(x):
        array = blank(x)
        array[...] = x
        return array

    return lay_out


WRITEABLE_LAYOUTS = {
    "row-major": np.copy,
    "column-major": lambda x: x.copy(order="F"),
    "rotated": _filled(_rotated),
    "gapped": _filled(_gapped),
    "gapped column-major": _filled(lambda x: _gapped(x.T).T),
    "reversed": _filled(lambda x: x.copy()[(*[slice(None, None, -1)] * x.ndim, ...)]),
}
LAYOUTS = WRITEABLE_LAYOUTS | {"broadcast": lambda x: np.broadcast_to(x[:1] if x.ndim else x, x.shape)}


def vocabulary(rows=4, columns=6, depth=3, layout=np.copy):
    """The arguments that the programs in tables may name."""
    arrays = {
        "v": small(columns),
        "w": small(columns, seed=1),
        "x": small((rows, columns), seed=2),
        "y": small((rows, columns), seed=3),
        "column": small((rows, 1), seed=4),
        "square": small((columns, columns), seed=5),
        "cube": small((depth, rows, columns), seed=6),
        "single": small((rows, columns), np.float32, seed=7),
        "ints": small((rows, columns), np.int64, seed=8),
        "narrow": small((rows, columns), np.int8, seed=9),
        "unsigned": small((rows, columns), np.uint8, seed=10),
        "mask": small((rows, columns), np.bool, seed=11),
        "half": small((rows, columns), np.float16, seed=13),
        "z": small((rows, columns), np.complex128, seed=14),
        "phasor": small(columns, np.complex64, seed=15),
        "empty": small((0, columns)),
        "point": np.array(2.5),
    }
    numbers = {"n": depth, "real": rows / 4, "scalar": np.float64(columns / 4), "count": np.int64(depth), "flag": True}
    numbers |= {"c": complex(rows / 4, -depth), "complex_scalar": np.complex64(depth, columns / 4)}
    frozen = small((rows, columns), seed=12)
    frozen.flags.writeable = False
    return {name: layout(array) for name, array in arrays.items()} | numbers | {"frozen": frozen}


# The same program on three sets of sizes and numbers.
CALLS = [vocabulary(), vocabulary(8, 10, 5), vocabulary(6, 14, 2)]


def table(text):
    """One program for each line that is not blank."""
    return [line.strip() for line in text.splitlines() if line.strip()]
