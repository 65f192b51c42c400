"""The graph of a region, as reports and custom backends see it."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from .shapes import ShapeEnv


class _BFloat16:
    """Stands in for the dtype bfloat16, which NumPy lacks."""

    name, itemsize = "bfloat16", 2

    def __repr__(self) -> str:
        return self.name


_FOREIGN_DTYPES: dict[str, Any] = {"bfloat16": _BFloat16()}


@dataclasses.dataclass(frozen=True)
class Operand:
    """Stands for `node.args[position]` among the `arguments` and `keywords` of a `call` node.

    The function takes it as an ndarray, a NumPy scalar or a Python number. An "object", such as a random generator, is
    one that only the compiled function has. It has no position, and a custom backend never meets one.
    """

    position: int | None
    form: Literal["array", "scalar", "number", "object"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operation. Only a constant has a `value`.

    `attributes` has all that the operation needs beside its operands, such as the `axes` of a sum. There and in
    `shape`, a symbolic size is a string such as "s0" or "2*s0 - 1", which is a Python expression in the symbols.
    """

    name: str
    op: str
    args: tuple["Node", ...]
    shape: tuple[int | str, ...]
    dtype: np.dtype[Any]
    value: Any
    filename: str
    lineno: int
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Node {self.op} {self.dtype}[{', '.join(map(str, self.shape))}]>"


class Graph:
    """A list of operations in program order."""

    def __init__(self, native: _core.Graph) -> None:
        self._native = native

    @functools.cached_property
    def nodes(self) -> list[Node]:
        nodes: list[Node] = []
        for name, op, args, shape, dtype_name, value, filename, lineno, attributes in self._native.nodes():
            dtype = _FOREIGN_DTYPES.get(dtype_name) or np.dtype(dtype_name)
            operands = tuple(nodes[i] for i in args)
            nodes.append(Node(name, op, operands, shape, dtype, value, filename, lineno, attributes))
        return nodes

    @property
    def inputs(self) -> list[Node]:
        """The `input` nodes, in the order in which a call passes their values."""
        return [self.nodes[position] for position in self._native.inputs()]

    @property
    def outputs(self) -> list[Node]:
        return [self.nodes[position] for position in self._native.outputs()]

    @property
    def inputs_may_alias(self) -> bool:
        """Whether an input that the graph stores to may share memory with another input."""
        return self._native.inputs_may_alias()

    @functools.cached_property
    def symbols(self) -> tuple[str, ...]:
        """The symbols whose values follow the inputs in a call, since no input's shape and no `bind` gives them."""
        return self._native.symbols()

    @property
    def sources(self) -> dict[str, str]:
        """What each symbol of the region stands for in the program, as in `{"s0": "x.shape[0]"}`."""
        return self._native.sources()

    @functools.cached_property
    def shape_env(self) -> ShapeEnv:
        """A frozen copy of the region's symbols, with their hints, ranges and guards.

        `shape_env.parse(str(size))` turns a size of a node into a `SymInt`. No question adds a guard to the region, so
        an answer that `shape_env.ignored()` then lists holds only for the call that was traced.
        """
        return ShapeEnv._of(self._native.shape_env())

    def bind(self, *arguments: Any) -> dict[str, int]:
        """Return the values that the arguments of a call give to symbols. A `bind` node sets any other as it runs."""
        inputs = self.inputs
        if len(arguments) != len(inputs) + len(self.symbols):
            raise TypeError(f"the graph takes {len(inputs) + len(self.symbols)} arguments, not {len(arguments)}")
        values: dict[str, int] = {}
        for node, argument in zip(inputs, arguments, strict=False):
            shape = np.shape(argument)
            if len(shape) != len(node.shape):
                raise TypeError(f"`{node.name}` must have {len(node.shape)} axes, not {len(shape)}")
            for size, extent in zip(node.shape, shape, strict=True):
                if isinstance(size, str) and not size.isidentifier():
                    continue
                expected = values.setdefault(size, extent) if isinstance(size, str) else size
                if extent != expected:
                    raise ValueError(f"`{node.name}` must have the shape {node.shape}, which {shape} does not fit")
        values.update(zip(self.symbols, map(operator.index, arguments[len(inputs) :]), strict=True))
        return values

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language, which `dot -Tsvg` draws."""
        from ._report.render import dot

        return dot.to_dot(self.nodes, self.outputs)

    def __str__(self) -> str:
        return self._native.text()

    def __call__(self, *inputs: Any) -> tuple[np.ndarray, ...]:
        """Run the reference evaluator on the inputs, followed by the values of `symbols`."""
        return self._native.evaluate(inputs)


Backend = Callable[[Graph, Sequence[Any]], Callable[..., Any]]
