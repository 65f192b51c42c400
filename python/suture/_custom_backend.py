"""Compiles a region with a backend that the user has supplied, and checks what the backend's code returns."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from .errors import CheckError, CompileError
from .graph import Backend, Graph

Filler = Callable[[np.ndarray], None]  # It copies one result into the array that suture has allocated for it.


def _copy_with_strides(array: np.ndarray) -> np.ndarray:
    """Copies an array with any gaps that it has, since the graph's addresses count on its strides."""
    if array.flags.forc:
        return array.copy("K")
    low, high = np.lib.array_utils.byte_bounds(array)
    offset = array.__array_interface__["data"][0] - low
    copy: np.ndarray = np.ndarray(array.shape, array.dtype, np.zeros(high - low, np.uint8), offset, array.strides)
    copy[...] = array
    return copy


def compile_with(
    backend: Backend, native: _core.Graph, inputs: list[Any]
) -> Callable[[list[Any], int], list[Filler] | None]:
    """Compiles a graph with `backend`, and returns a function that runs it.

    That function takes the inputs and the number of outputs. It returns a `Filler` for each output, or None if a check
    in the graph fails.
    """
    name = getattr(backend, "__name__", type(backend).__name__)
    try:
        # The inputs are copied, since the backend may run the graph on them and the graph may write to them.
        compiled = backend(Graph(native), [_copy_with_strides(x) if isinstance(x, np.ndarray) else x for x in inputs])
    except Exception as error:
        raise CompileError(f"the backend `{name}` raised {type(error).__name__}: {error}") from error
    if not callable(compiled):
        raise CompileError(f"the backend `{name}` must return a callable, not {type(compiled).__name__}")

    def fill(result: Any, output: np.ndarray) -> None:
        if np.shape(result) != output.shape:
            raise CompileError(
                f"code from the backend `{name}` gave a result of shape {np.shape(result)}, not {output.shape}"
            )
        output[...] = result

    def run(inputs: list[Any], count: int) -> list[Filler] | None:
        try:
            results = compiled(*inputs)
        except CheckError:
            return None
        if not isinstance(results, tuple | list):
            results = () if results is None else (results,)
        if len(results) != count:
            raise CompileError(f"code from the backend `{name}` gave {len(results)} results, not {count}")
        return [functools.partial(fill, result) for result in results]

    return run
