"""A backend takes a region's graph and returns the function that runs it. This one counts operations."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import suture


def counting_backend(graph: suture.Graph, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    print(f"compiling for inputs of shapes {[np.shape(value) for value in example_inputs]}:\n{graph}")
    print("operations:", dict(collections.Counter(node.op for node in graph.nodes)))
    return graph  # Calling a graph runs the reference evaluator.


@suture.compile(backend=counting_backend)
def normalise(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt((x * x).sum(axis=-1, keepdims=True))


def main() -> None:
    print(normalise(np.array([[3.0, 4.0], [5.0, 12.0]])))
    print(normalise(np.array([[8.0, 15.0], [7.0, 24.0]])))  # The guards hold, so the backend is not called again.


if __name__ == "__main__":
    main()
