"""The entry point behind `torch.compile(model, backend="suture")`."""

from collections.abc import Callable
from typing import Any

from ._compile import compile


def compile_graph(graph: Any, example_inputs: list[Any], **settings: Any) -> Callable[..., Any]:
    """Dynamo makes Python source of its graph, which is traced like any other. `settings`: `mode` and `options`."""
    if hasattr(graph, "real_recompile"):  # Its source is made on first use.
        graph.real_recompile()
    compiled: Callable[..., Any] = compile(graph.forward, **settings)
    return compiled
