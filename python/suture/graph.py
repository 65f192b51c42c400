"""The graph of a region, as reports and custom backends see it."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core
from .errors import CheckError, CompileError


class _BFloat16:
    """Stands for the dtype that NumPy lacks."""

    name, itemsize = "bfloat16", 2

    def __repr__(self) -> str:
        return self.name


_FOREIGN_DTYPES: dict[str, Any] = {"bfloat16": _BFloat16()}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operation. A symbolic extent is a string such as "s0", and only a constant has a `value`."""

    name: str
    op: str
    args: tuple["Node", ...]
    shape: tuple[int | str, ...]
    dtype: np.dtype[Any]
    value: Any
    filename: str
    lineno: int

    def __repr__(self) -> str:
        return f"<Node {self.op} {self.dtype}[{', '.join(map(str, self.shape))}]>"


class Graph:
    """A list of operations in program order."""

    def __init__(self, native: _core.Graph) -> None:
        self._native = native

    @functools.cached_property
    def nodes(self) -> list[Node]:
        nodes: list[Node] = []
        for name, op, args, shape, dtype_name, value, filename, lineno in self._native.nodes():
            dtype = _FOREIGN_DTYPES.get(dtype_name) or np.dtype(dtype_name)
            nodes.append(Node(name, op, tuple(nodes[i] for i in args), tuple(shape), dtype, value, filename, lineno))
        return nodes

    @property
    def outputs(self) -> list[Node]:
        return [self.nodes[position] for position in self._native.outputs()]

    def to_dot(self) -> str:
        """In Graphviz's language: `dot -Tsvg` draws it."""
        from ._report.render import dot

        return dot.to_dot(self)

    def __str__(self) -> str:
        return self._native.text()

    def __call__(self, *inputs: Any) -> tuple[np.ndarray, ...]:
        """Run the reference evaluator on the inputs, followed by any symbols that their shapes do not give."""
        return self._native.evaluate(inputs)


Filler = Callable[[np.ndarray], None]
Backend = Callable[[Graph, Sequence[Any]], Callable[..., Any]]


def compile_with(
    backend: Backend, native: _core.Graph, inputs: list[Any]
) -> Callable[[list[Any], int], list[Filler] | None]:
    """A function that runs a region on its inputs, and gives what fills each output, or None if a check fails."""
    name = getattr(backend, "__name__", type(backend).__name__)
    try:
        # The backend may try its examples, and the graph may write to them.
        compiled = backend(Graph(native), [x.copy("K") if isinstance(x, np.ndarray) else x for x in inputs])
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
