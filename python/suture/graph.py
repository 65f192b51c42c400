"""The graph of a region, as reports and custom backends see it."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core


class _BFloat16:
    """Stands in for the dtype bfloat16, which NumPy lacks."""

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
        """Return the graph in Graphviz's language, which `dot -Tsvg` draws."""
        from ._report.render import dot

        return dot.to_dot(self.nodes, self.outputs)

    def __str__(self) -> str:
        return self._native.text()

    def __call__(self, *inputs: Any) -> tuple[np.ndarray, ...]:
        """Run the reference evaluator on the inputs, followed by any symbols that their shapes do not give."""
        return self._native.evaluate(inputs)


Backend = Callable[[Graph, Sequence[Any]], Callable[..., Any]]
