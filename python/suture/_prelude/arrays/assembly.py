"""Routines for the NumPy functions that assemble, split or rotate arrays."""

from typing import Any

import numpy as np

from .grids import is_count, slice_bounds
from .modelling import decline, models, one_or_many, require, to_axes, to_int


def _split_along(axis: int, least_rank: int) -> Any:
    def routine(ary: Any, indices_or_sections: Any) -> Any:
        require(np.ndim(ary) >= least_rank)
        return np.split(ary, indices_or_sections, min(axis, ary.ndim - 1))

    return routine


models(np.vsplit)(_split_along(0, least_rank=2))
models(np.hsplit)(_split_along(1, least_rank=1))
models(np.dsplit)(_split_along(2, least_rank=3))


@models(np.rot90)
def _rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    m = np.asarray(m)
    first, second = to_axes(one_or_many(axes), m.ndim)
    turns = to_int(k) % 4
    if turns % 2 == 0:
        return np.flip(m, (first, second) if turns else ())
    return np.flip(m, second if turns == 1 else first).swapaxes(first, second)


def _blocks(nested: Any, depth: int) -> list[Any]:
    require(type(nested) is not tuple and (type(nested) is list) == (depth > 0))
    return [block for item in nested for block in _blocks(item, depth - 1)] if depth else [np.asarray(nested)]


def _assembled(nested: Any, depth: int, rank: int) -> Any:
    if depth == 0:
        return np.array(nested, copy=None, ndmin=rank)
    return np.concatenate([_assembled(item, depth - 1, rank) for item in nested], -depth)


@models(np.block)
def _block(arrays: Any) -> Any:
    depth, first = 0, arrays
    while type(first) is list:
        depth, first = depth + 1, first[0]
    whole = _assembled(arrays, depth, max([depth, *[block.ndim for block in _blocks(arrays, depth)]]))
    return whole if depth else whole.copy()


@models(type(np.r_).__getitem__)
def _join(self: Any, key: Any) -> Any:
    items = key if type(key) is tuple else (key,)
    if type(self) not in (type(np.r_), type(np.c_)) or str in [type(item) for item in items]:
        decline("`np.r_` or `np.c_` with a directive")
    pieces = []
    for item in items:
        if type(item) is slice:
            start, stop, step = slice_bounds(item)
            item = np.linspace(start, stop, int(abs(step))) if is_count(step) else np.arange(start, stop, step)
        pieces.append(item if np.isscalar(item) else np.asarray(item))
    dtype = np.result_type(*pieces)
    arrays = [np.atleast_1d(np.asarray(piece, dtype)) for piece in pieces]
    if type(self) is type(np.r_):
        return np.concatenate(arrays)
    return np.concatenate([array[:, None] if array.ndim == 1 else array for array in arrays], -1)


@models(np.diagflat)
def _diagflat(v: Any, k: int = 0) -> Any:
    return np.diag(np.ravel(v), k)


def _unstack(x: Any, /, *, axis: int = 0) -> Any:
    require(type(x) is np.ndarray)
    return tuple(np.moveaxis(x, to_int(axis), 0))


if hasattr(np, "unstack"):
    models(np.unstack)(_unstack)
