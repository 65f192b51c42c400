"""Holds the routines that are traced in place of those functions of PyTorch that cannot run on probes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._subclasses import FakeTensor
from torch.distributions import Distribution, constraints
from torch.distributions.utils import lazy_property
from torch.utils.checkpoint import checkpoint

from .. import intrinsics
from ..arrays.modelling import decline, require, standing_in
from ..registry import ROUTINES, Routine, stands_for

_Tensor = torch._C.TensorBase


def _models(*functions: Any) -> Callable[[Routine], Routine]:
    """Registers a routine for functions of PyTorch, as `arrays.modelling.models` does for NumPy."""

    def register(routine: Routine) -> Routine:
        ROUTINES.extend((function, standing_in(function, routine, "torch")) for function in functions)
        return routine

    return register


@stands_for(torch.compiler.is_compiling)
def _is_compiling() -> bool:
    return intrinsics.is_compiling()


@stands_for(torch._C._log_api_usage_once)
def _log_nothing(event: str) -> None:
    """The original does nothing, except in a build that collects statistics."""


@stands_for(FakeTensor.device.fget)
def _device_of_fake(self: Any) -> Any:
    """The original reads attributes that a handle made in the region does not have."""
    return super(FakeTensor, self).device


@_models(torch._check_with)
def _check_with(error_type: type, cond: Any, message: Any) -> None:
    require(type(cond) is bool)
    require(cond)


@_models(_Tensor.__bool__, _Tensor.is_nonzero)
def _truth(self: Any) -> bool:
    return bool(self.item())


@_models(_Tensor.__float__)
def _float(self: Any) -> float:
    require(not self.requires_grad)  # Otherwise PyTorch warns.
    return float(self.item())


@_models(_Tensor.__int__)
def _int(self: Any) -> int:
    return int(self.item())


@_models(_Tensor.__index__)
def _index(self: Any) -> int:
    return operator.index(self.item())


@_models(torch.equal, _Tensor.equal)
def _equal(input: Any, other: Any) -> Any:
    require(isinstance(other, torch.Tensor))
    return input.shape == other.shape and (input.detach() == other.detach()).all().item()


@_models(torch.allclose, _Tensor.allclose)
def _all_close(input: Any, other: Any, *args: Any, **kwargs: Any) -> Any:
    return torch.isclose(input.detach(), other.detach(), *args, **kwargs).all().item()


@_models(_Tensor.tolist)
def _to_list(self: Any) -> Any:
    if self.numel() > 128:
        decline("`Tensor.tolist` on more than 128 elements")
    return [_to_list(row) for row in self.detach().unbind()] if self.dim() else self.item()


@_models(torch._C._group_tensors_by_device_and_dtype)
def _one_group(columns: Any, with_indices: bool, /) -> Any:
    """Handles only one group, since several would come in the order of a C++ hash table."""
    require(len(columns) == 1 and len(columns[0]) > 0)
    tensors = list(columns[0])
    for tensor in tensors:
        require(isinstance(tensor, torch.Tensor))
        require(tensor.dtype is tensors[0].dtype and tensor.device == tensors[0].device)
    return {(tensors[0].device, tensors[0].dtype): ([tensors], list(range(len(tensors))) if with_indices else [])}


def _from_sizes_or_data(dtype: Any, args: tuple[Any, ...], device: Any = "cpu") -> Any:
    """Works like PyTorch's legacy constructors, which take ints as sizes."""
    if all([type(size) is int for size in args]):  # noqa: C419
        return torch.empty(args or 0, dtype=dtype, device=device)
    [given] = args
    if type(given) is torch.Size:
        return torch.empty(given, dtype=dtype, device=device)
    if type(given) in (list, tuple) or (type(given) is np.ndarray and given.ndim > 0):
        return torch.as_tensor(given, dtype=dtype, device=device)
    decline("a constructor of tensors on this argument")


@_models(torch.Tensor)
def _construct(*args: Any) -> Any:
    return _from_sizes_or_data(torch.get_default_dtype(), args)


@_models(_Tensor.new)
def _construct_like(self: Any, *args: Any) -> Any:
    return _from_sizes_or_data(self.dtype, args, self.device)


def _model_constructor(cls: Any) -> None:
    dtype = cls.dtype

    @_models(cls)
    def construct(*args: Any) -> Any:
        return _from_sizes_or_data(dtype, args)


for _kind in ("Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double"):
    _model_constructor(getattr(torch, f"{_kind}Tensor"))


_SCALAR = torch.Size()


def _is_pending(owner: Any, name: str) -> bool:
    """Whether the attribute is a lazy property that has not been computed."""
    definitions = [vars(each)[name] for each in type(owner).__mro__ if name in vars(each)]
    return name not in vars(owner) and len(definitions) > 0 and isinstance(definitions[0], lazy_property)


@_models(Distribution.__init__)
def _validated(self: Any, batch_shape: Any = _SCALAR, event_shape: Any = _SCALAR, validate_args: Any = None) -> None:
    """Replaces the original, which detects a lazy parameter by making a `property`. The tracer cannot make one."""
    self._batch_shape, self._event_shape = batch_shape, event_shape
    if validate_args is not None:
        self._validate_args = validate_args
    for name, allowed in self.arg_constraints.items() if self._validate_args else ():
        if not (constraints.is_dependent(allowed) or _is_pending(self, name)):
            require(bool(torch._is_all_true(allowed.check(getattr(self, name)))))
    super(Distribution, self).__init__()


def leave_to_autograd(what: str) -> None:
    """Breaks the graph with the message "PyTorch's own autograd is left with <what>"."""


def _leave_to_autograd(function: Any, what: str) -> None:
    @stands_for(function)
    def routine(*args: Any, _what: str = what, **kwargs: Any) -> None:
        leave_to_autograd(_what)


_leave_to_autograd(torch.Tensor.register_hook, "a hook on a tensor")
_leave_to_autograd(_Tensor.retain_grad, "`retain_grad`")
_leave_to_autograd(torch.Tensor.backward, "the call of `backward`")
_leave_to_autograd(torch.autograd.backward, "the call of `backward`")
_leave_to_autograd(torch.autograd.grad, "the call of `torch.autograd.grad`")


@stands_for(checkpoint)
def _checkpoint(function: Any, *args: Any, use_reentrant: Any = None, **kwargs: Any) -> Any:
    """Calls the function directly if gradients are off, since nothing is then recomputed."""
    options = [name for name in ("context_fn", "determinism_check", "debug", "early_stop") if name in kwargs]
    if torch.is_grad_enabled():
        leave_to_autograd("`torch.utils.checkpoint`")
    if use_reentrant is not False or options:
        intrinsics.cannot_trace("a checkpoint that is reentrant or has options", function)
    kwargs.pop("preserve_rng_state", None)
    return function(*args, **kwargs)


class _IdleContext:
    """Serves as the `ctx` of an `autograd.Function` whose result needs no gradient."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple([isinstance(x, torch.Tensor) and x.requires_grad for x in args])

    def save_for_backward(self, *tensors: Any) -> None:
        pass

    save_for_forward = mark_dirty = mark_non_differentiable = set_materialize_grads = save_for_backward


_APPLY = vars(torch.autograd.Function)["apply"]  # This class method is written in C from 2.14 on.


@stands_for(getattr(_APPLY, "__func__", _APPLY))
def _apply_function(cls: Any, *args: Any, **kwargs: Any) -> Any:
    tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
    requiring = [x for x in tensors if x.requires_grad]
    if torch.overrides.has_torch_function(tensors) or (torch.is_grad_enabled() and requiring):
        leave_to_autograd("a custom `autograd.Function`")
    if kwargs or cls.setup_context is not torch.autograd.function._SingleLevelFunction.setup_context:
        intrinsics.cannot_trace("an `autograd.Function` with `setup_context` or keywords", cls)
    with torch.no_grad():
        result = cls.forward(_IdleContext(args), *args)
        return result.view_as(result) if any([result is x for x in tensors]) else result  # noqa: C419


@stands_for(torch.Size.__getitem__)
def _size_item(self: Any, index: Any, /) -> Any:
    item = tuple.__getitem__(self, index)
    return torch.Size(item) if type(index) is slice else item


@stands_for(torch.Size.__add__)
def _size_add(self: Any, other: Any, /) -> Any:
    return torch.Size((*self, *other)) if isinstance(other, tuple) else NotImplemented


@stands_for(torch.Size.__radd__)
def _size_reflected_add(self: Any, other: Any, /) -> Any:
    return torch.Size((*other, *self)) if isinstance(other, tuple) else NotImplemented


@stands_for(torch.Size.__mul__, torch.Size.__rmul__)
def _size_repeat(self: Any, count: Any, /) -> Any:
    return torch.Size((*self,) * count)


@stands_for(torch.Size.__repr__)
def _size_text(self: Any, /) -> str:
    return f"torch.Size({[*self]})"


@stands_for(torch.Size.numel)
def _size_count(self: Any, /) -> Any:
    return math.prod(self)
