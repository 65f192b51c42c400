"""Answers questions about PyTorch and its modules without importing it."""

import sys
from typing import Any

from .._prelude.intrinsics import is_compiling


def is_module(fn: Any) -> bool:
    torch = sys.modules.get("torch")
    return issubclass(type(fn), getattr(getattr(torch, "nn", None), "Module", ()))


def is_dynamo_tracing() -> bool:
    """Returns whether `torch.compile` is tracing. It cannot follow a wrapper into C++, so it gets what is wrapped."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_traced() -> bool:
    """Returns whether suture or Dynamo is tracing. A tracer compiles submodules itself, and needs no proxies."""
    return is_compiling() or is_dynamo_tracing()


def structure_of(fn: Any) -> int:
    """Returns a hash of the types of a module's submodules, or 0 if `fn` is no module.

    Containers such as `Sequential` share a class, but should not share a limit on recompilations.
    """
    is_whole = is_module(fn) and "_modules" in vars(fn)  # A module that is being unpickled may still be empty.
    return hash(tuple(id(type(module)) for module in fn.modules())) if is_whole else 0
