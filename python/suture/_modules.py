"""What is particular to compiling a `torch.nn.Module`. Nothing here imports PyTorch."""

import sys
import weakref
from collections.abc import Callable
from typing import Any

# They return the module, and so would lose its compilation in `model = suture.compile(model).eval()`.
_CHAINED = ("apply", "bfloat16", "cpu", "double", "eval", "float", "half", "requires_grad_", "to", "train", "type")


def is_module(fn: Any) -> bool:
    torch = sys.modules.get("torch")
    return issubclass(type(fn), getattr(getattr(torch, "nn", None), "Module", ()))


def structure_of(fn: Any) -> int:
    """Containers such as `Sequential` share a class, but should not share a limit on recompilations."""
    is_whole = is_module(fn) and "_modules" in vars(fn)  # One that is being unpickled may still be empty.
    return hash(tuple(id(type(part)) for part in fn.modules())) if is_whole else 0


def chained_methods(module: Any, wrapper: Any, wrap_again: Callable[[], Any]) -> dict[str, Callable[..., Any]]:
    held = weakref.ref(wrapper)

    def chained(name: str) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            result = getattr(module, name)(*args, **kwargs)
            return (held() or wrap_again()) if result is module else result

        return method

    return {name: chained(name) for name in _CHAINED if callable(getattr(type(module), name, None))}
