"""Routines for `np.delete` and `np.insert`."""

from typing import Any

import numpy as np

from .modelling import along, decline, models, require, to_axis


def _prepared(arr: Any, axis: Any) -> tuple[Any, int]:
    if issubclass(type(arr), np.ndarray) and type(arr) is not np.ndarray:
        decline("an edit of a subclass of `ndarray`")
    arr = np.asarray(arr)
    return (arr.ravel(), 0) if axis is None else (arr, to_axis(axis, arr.ndim))


def _resized(arr: Any, axis: int, extent: int) -> Any:
    return np.empty_like(arr, order="A", shape=(*arr.shape[:axis], extent, *arr.shape[axis + 1 :]))


def _spliced(arr: Any, axis: int, start: int, removed: int, added: int) -> Any:
    """Copies all but `removed` slices from `start` on, and leaves room for `added` in their place."""
    new = _resized(arr, axis, arr.shape[axis] - removed + added)
    new[along(axis, slice(start))] = arr[along(axis, slice(start))]
    new[along(axis, slice(start + added, None))] = arr[along(axis, slice(start + removed, None))]
    return new


def _indices(obj: Any) -> Any:
    indices = np.asarray(obj)
    return indices.astype(np.intp) if type(obj) is not np.ndarray and indices.size == 0 else indices


def _one_index(obj: Any) -> int | None:
    """NumPy takes a single index, however it is wrapped, as it takes an int."""
    if type(obj) is int:
        return obj
    indices = np.asarray(obj)
    return indices.item() if indices.dtype.kind in "iu" and indices.size == 1 else None


def _from_start(index: int, extent: int, end: int) -> int:
    require(index >= -extent)
    require(index < end)
    return index + extent * (index < 0)


@models(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = _prepared(arr, axis)
    extent = arr.shape[axis]
    keep = np.ones(extent, bool)
    if type(obj) is slice:
        if obj.step is None:
            return _spliced(arr, axis, extent - len(keep[obj.start :]), len(keep[obj]), 0)
        keep[obj] = False
        new = _resized(arr, axis, extent - len(keep[obj]))
        new[...] = arr[along(axis, keep)]
        return new
    if (index := _one_index(obj)) is not None:
        return _spliced(arr, axis, _from_start(index, extent, extent), 1, 0)
    indices = _indices(obj)
    if indices.dtype.kind == "b":
        require(indices.shape == (extent,))
        return arr[along(axis, ~indices)]
    keep[indices] = False
    return arr[along(axis, keep)]


@models(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = _prepared(arr, axis)
    extent = arr.shape[axis]
    obj = np.arange(extent)[obj] if type(obj) is slice else obj
    rank = 0 if type(obj) is int else np.ndim(obj)
    require(rank <= 1)
    if (index := _one_index(obj)) is not None:
        start = _from_start(index, extent, extent + 1)
        values = np.array(values, arr.dtype, copy=None, ndmin=arr.ndim)
        values = np.moveaxis(values, 0, axis) if rank == 0 else values
        new = _spliced(arr, axis, start, 0, values.shape[axis])
        new[along(axis, slice(start, start + values.shape[axis]))] = values
        return new
    indices = _indices(obj)
    if indices.dtype != np.intp:
        decline("`np.insert` at positions that are not of `intp`")
    require(((indices >= -extent) & (indices <= extent)).all())
    # Each value lands as much further on as others are inserted before it.
    places = np.where(indices < 0, indices + extent, indices)
    places[places.argsort(kind="stable")] += np.arange(len(places))
    new = _resized(arr, axis, extent + len(places))
    is_old = np.ones(new.shape[axis], bool)
    is_old[places] = False
    new[along(axis, places)] = values
    new[along(axis, is_old)] = arr
    return new
