"""Provides the entry point for `torch.compile(model, backend="suture")`."""

from collections.abc import Callable
from typing import Any

from ._compile import compile


def compile_graph(graph: Any, example_inputs: list[Any], **settings: Any) -> Callable[..., Any]:
    """Compiles the Python source that Dynamo generates for its graph. `settings` may have `mode` and `options`."""
    if hasattr(graph, "real_recompile"):  # A lazy graph module generates its source only on first use.
        graph.real_recompile()
    compiled: Callable[..., Any] = compile(graph.forward, **settings)
    return compiled
