"""Implements `suture.fx_backend`, without importing PyTorch."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass(frozen=True)
class FxBackend:
    """A backend of `torch.compile`, as the argument `backend` of `suture.compile` takes it. Pickles name this class."""

    backend: str | Callable[..., Any]

    @property
    def is_named(self) -> bool:
        return isinstance(self.backend, str)

    @property
    def name(self) -> str:
        return (
            self.backend
            if isinstance(self.backend, str)
            else getattr(self.backend, "__name__", type(self.backend).__name__)
        )

    def compile(self, graph_module: Any, example_inputs: list[Any]) -> Any:
        from torch._dynamo.backends.registry import lookup_backend

        function = lookup_backend(self.backend)
        if self.backend == "inductor":
            from ._torch.recording.inductor import config_patches

            function = functools.partial(function, config_patches=config_patches())
        return function(graph_module, example_inputs)

    def make_segment(self, fullgraph: bool, *parts: Any) -> Any:
        from ._torch.recording.fx import FxSegment  # It imports Dynamo, which takes seconds.

        return FxSegment(self, fullgraph, *parts)


def fx_backend(backend: str | Callable[..., Any]) -> FxBackend:
    """Return a `backend` for `suture.compile` that hands PyTorch's operators to a backend of `torch.compile`.

    Args:
        backend: The name of such a backend, or a function `backend(graph_module, example_inputs) -> callable`.
    """
    if isinstance(backend, str) and backend != "inductor":
        from torch._dynamo import list_backends

        if backend not in (names := list_backends(exclude_tags=())):
            raise ValueError(f"torch.compile has no backend {backend!r}; it has {', '.join(names)}")
    elif not isinstance(backend, str) and not callable(backend):
        raise TypeError(f"suture.fx_backend needs a name or a callable, not {type(backend).__name__}")
    return FxBackend(backend)
