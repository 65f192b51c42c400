"""Lets a decomposition register itself, call a rule of `ops/torch/` directly, and give up."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from ..._core import tracer

Function = TypeVar("Function", bound=Callable[..., Any])

# The key is the operator's name, with or without that of an overload.
DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}
aten = torch.ops.aten


class _UnsuitedError(Exception):
    pass


def require(condition: Any) -> None:
    if not condition:
        raise _UnsuitedError


def decomposes(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        def attempt(**arguments: Any) -> Any:
            try:
                return function(**arguments)
            except _UnsuitedError:
                return NotImplemented

        DECOMPOSITIONS.update(dict.fromkeys(names, attempt))
        return function

    return register


def rule(name: str, /, **arguments: Any) -> list[Any]:
    results: list[Any] = tracer.lower(name, arguments)
    require(results is not NotImplemented)
    return results


def is_tracked(*tensors: Any) -> bool:
    """Whether any of the tensors needs a gradient."""
    return any(tracer.is_tracked(tensor) for tensor in tensors)


def derived(value: Any, surrogate: Callable[[], Any]) -> Any:
    """Returns `value` with the derivative of `surrogate()`. `ops/torch/derivatives.cc` explains surrogates."""
    return rule("derive", self=value, surrogate=surrogate())[0] if is_tracked(value) else value


def overload_of(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


def differentiates(*names: str) -> Callable[[Function], Function]:
    """Registers the gradient of operators that stay library calls.

    The function returns a surrogate, of which only the derivative is run. The call comes first, so the function sees
    only arguments that PyTorch accepts.
    """

    def add(name: str, surrogate: Function) -> None:
        @decomposes(name)
        def call_and_derive(**arguments: Any) -> Any:
            require(is_tracked(*arguments.values()))
            value = overload_of(name)(**{key: x.detach() if is_tracked(x) else x for key, x in arguments.items()})
            return rule("derive", self=value, surrogate=surrogate(**arguments))[0]

    def register(surrogate: Function) -> Function:
        for name in names:
            add(name, surrogate)
        return surrogate

    return register


def held(tensor: Any) -> Any:
    return rule("hold", self=tensor)[0]


def check(holds: Any) -> None:
    """Takes a side exit unless every element of a tensor of bools is true."""
    tracer.check(holds.all())


def widened(tensor: Any) -> Any:
    """Converts a 16-bit float to float32, which PyTorch computes in."""
    require(tensor.is_floating_point())
    return tensor if tensor.element_size() > 2 else tensor.float()


def in_order_of(result: Any, model: Any) -> Any:
    """Gives the result the strides that `empty_like(model)` has."""
    return rule("in_order_of", self=result, model=model)[0]


def row_major(result: Any) -> Any:
    """Makes the result row-major.

    `contiguous` would keep the strides along axes of extent 1, from which PyTorch guesses an image's format.
    """
    return result.clone(memory_format=torch.contiguous_format) if result.dim() in (4, 5) else result.contiguous()


def have_one_dtype(*tensors: Any) -> bool:
    return len({tensor.dtype for tensor in tensors if tensor is not None}) == 1


def to_axis(dim: Any, rank: int) -> int:
    require(-rank <= dim < rank)
    return int(dim) % rank


def laid_along(vector: Any, axis: int, rank: int) -> Any:
    return vector.view([vector.numel() if each == axis else 1 for each in range(rank)])
