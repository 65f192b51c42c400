"""What `compile` asks about PyTorch and its modules, without importing it."""

import sys
from typing import Any

from ._prelude.intrinsics import is_compiling


def is_module(fn: Any) -> bool:
    torch = sys.modules.get("torch")
    return issubclass(type(fn), getattr(getattr(torch, "nn", None), "Module", ()))


def is_dynamo_tracing() -> bool:
    """torch.compile cannot follow a wrapper into C++, and so is given what that wraps."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_traced() -> bool:
    """A tracer compiles the submodules that it meets as they are."""
    return is_compiling() or is_dynamo_tracing()


def structure_of(fn: Any) -> int:
    """Containers such as `Sequential` share a class, but should not share a limit on recompilations."""
    is_whole = is_module(fn) and "_modules" in vars(fn)  # One that is being unpickled may still be empty.
    return hash(tuple(id(type(part)) for part in fn.modules())) if is_whole else 0
