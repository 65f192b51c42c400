"""A backend takes a region's graph and returns the function that runs it. This one writes that function in NumPy.

It covers pointwise operations, reductions, views and products, for sizes that are constant or symbolic.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

import suture

SAME_NAME = ("abs", "cos", "exp", "log", "matmul", "maximum", "minimum", "sin", "sqrt", "tanh")
FUNCTIONS = {name: name for name in SAME_NAME} | {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "select": "where",
}
REDUCTIONS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


def affine(shape: Sequence[int], offset: int, strides: Sequence[int]) -> np.ndarray:
    """Returns `offset + strides[0] * i0 + strides[1] * i1 + ...` for each index of `shape`."""
    terms = (stride * index for stride, index in zip(strides, np.indices(shape, sparse=True), strict=True))
    return sum(terms, np.full(shape, offset))


def view(source: Any, shape: Sequence[int], index_map: Sequence[tuple[int, Sequence[int]]]) -> np.ndarray:
    return np.broadcast_to(source[tuple(affine(shape, *index) for index in index_map)], shape)


def load(array: np.ndarray, shape: Sequence[int], offset: int, strides: Sequence[int]) -> np.ndarray:
    """Reads the elements at the given addresses, which count from the array's first element."""
    start = as_strided(array, (2,), (offset * array.itemsize,))[1:]
    return as_strided(start, shape, [stride * array.itemsize for stride in strides])


def code(size: Any) -> str:
    """Writes a size, or nested tuples of sizes. A symbolic one is already a Python expression."""
    return f"[{', '.join(map(code, size))}]" if isinstance(size, tuple) else str(size)


def expression(node: suture.Node, args: list[str]) -> str:
    attributes = node.attributes
    match node.op:
        case "constant":
            return f"np.{node.dtype.type.__name__}({attributes['value']!r})"
        case "cast":
            return f"{args[0]}.astype(np.{node.dtype.type.__name__})"
        case "index":
            return f"affine({code(node.shape)}, {attributes['offset']}, {code(attributes['strides'])})"
        case "load":
            return f"load({args[0]}, {code(node.shape)}, {attributes['offset']}, {code(attributes['strides'])})"
        case "view":
            return f"view({args[0]}, {code(node.shape)}, {code(attributes['index_map'])})"
        case op if op in REDUCTIONS:
            return f"np.{REDUCTIONS[op]}.reduce({args[0]}, axis={attributes['axes']})"
        case op if op in FUNCTIONS:
            return f"np.{FUNCTIONS[op]}({', '.join(args)})"
    raise NotImplementedError(f"`{node.op}` at {node.filename}:{node.lineno}")


def numpy_backend(graph: suture.Graph, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    names = {node: f"v{position}" for position, node in enumerate(graph.nodes)}
    lines = [f"def run({', '.join([names[node] for node in graph.inputs] + list(graph.symbols))}):"]
    for node in graph.inputs:
        lines += [f"{size} = {names[node]}.shape[{i}]" for i, size in enumerate(node.shape) if isinstance(size, str)]
    for node in graph.nodes:
        if node.op != "input":
            lines.append(f"{names[node]} = {expression(node, [names[arg] for arg in node.args])}")
    lines.append(f"return [{', '.join(names[node] for node in graph.outputs)}]")
    source = "\n    ".join(lines)
    print(f"# This serves all calls with {graph.shape_env.guards()}, where {graph.sources}.\n{source}")
    scope: dict[str, Any] = {"np": np, "inf": np.inf, "nan": np.nan, "affine": affine, "load": load, "view": view}
    exec(source, scope)
    return scope["run"]


def standardised_steps(x: np.ndarray) -> np.ndarray:
    steps = x[1:] - x[:-1]
    centred = steps - steps.mean(axis=0)
    return centred / np.sqrt((centred * centred).sum(axis=1, keepdims=True))


def main() -> None:
    compiled = suture.compile(standardised_steps, backend=numpy_backend, dynamic=True, fullgraph=True)
    rng = np.random.default_rng(0)
    for shape in (5, 3), (40, 7):  # The guards hold for the second shape, so the backend is called once.
        x = rng.random(shape)
        print(f"{shape}: same as NumPy: {np.allclose(compiled(x), standardised_steps(x))}")


if __name__ == "__main__":
    main()
