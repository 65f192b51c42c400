"""Calls PyTorch's own kernels from inside a region."""

import contextlib
from typing import Any

import torch

from .._core import tracer
from .._prelude.tensors.attention import SWITCHES
from .._prelude.tensors.modes import CPU_AUTOCAST, CPU_AUTOCAST_DTYPE, GRADIENTS, in_modes
from .exits import as_ndarray, on_ndarray
from .operators import Operator
from .probes import Probe, UnsupportedError, replace, tensors_in
from .shape_probing import (
    RANKS_WITH_FORMATS,
    ProbedResults,
    copied,
    has_gaps,
    layouts_of,
    probe_shapes,
    results_of,
    shares_memory,
)
from .symbols import SYMBOLS

_SEEN_BY_KERNELS = GRADIENTS, *SWITCHES
_AS_THEY_ARE = contextlib.nullcontext()


class _Place:
    """Stands for an operand that only the running region has."""

    def __init__(self, index: int, dtype: Any) -> None:
        self.index, self.dtype = index, dtype
        self.unit_strides: dict[int, Any] = {}  # A graph keeps no strides for axes of extent 1, yet PyTorch reads them.

    def filled(self, operands: tuple[Any, ...]) -> Any:
        if self.dtype is None:
            return operands[self.index]
        tensor = on_ndarray(operands[self.index], self.dtype)
        if not self.unit_strides:
            return tensor
        strides = [self.unit_strides.get(axis, stride) for axis, stride in enumerate(tensor.stride())]
        return tensor.as_strided(tensor.shape, _filled(strides, operands))


def _filled(value: Any, operands: tuple[Any, ...]) -> Any:
    return replace(value, lambda leaf: leaf.filled(operands) if type(leaf) is _Place else leaf)


class Invocation:
    """The region calls this with ndarrays on its own memory. It returns None if a result is not as traced."""

    def __init__(self, operator: Operator, arguments: dict[str, Any], orders: list[list[int]]) -> None:
        self.operator, self.arguments, self.orders = operator, arguments, orders
        self.draws = operator.draws_with(arguments)
        # The region changes modes only at its exit. PyTorch's own kernels read none of these, but an extension's may.
        self.modes = {} if operator.is_builtin else {mode: tracer.mode(mode) for mode in _SEEN_BY_KERNELS}
        if operator.casts_parts():
            self.modes |= {CPU_AUTOCAST: True, CPU_AUTOCAST_DTYPE: CPU_AUTOCAST_DTYPE.get()}

    def __call__(self, *operands: Any) -> Any:
        operator, arguments = self.operator, _filled(self.arguments, operands)
        # The operator writes to copies, so that the interpreter finds the tensors as they were if it raises.
        arguments |= {name: copied(arguments[name]) for name in operator.written if name in arguments}
        with torch._C._DisableAutocast(), in_modes(self.modes) if self.modes else _AS_THEY_ARE:
            # This way of calling sends the operator's warnings through `warnings`.
            returned = torch._C._disabled_torch_function_impl(operator.overload, (), (), arguments)
        results = results_of(operator, arguments, returned)
        # At some sizes a composite operator returns a view, and one in Python may use a parameter of its own.
        if operator.is_composite and (
            shares_memory(operator, arguments, results) or any(x.requires_grad for x in results)
        ):
            return None
        is_as_traced = len(results) == len(self.orders) and (
            self.draws or all(x.permute(order).is_contiguous() for x, order in zip(results, self.orders, strict=True))
        )
        return [as_ndarray(x.resolve_conj()) for x in results] if is_as_traced else None


def call_library(operator: Operator, arguments: dict[str, Any], probed: ProbedResults | None = None) -> Any:
    if operator.gives_view or operator.changes_layout or operator.writes_secretly:
        raise UnsupportedError(" with these arguments")
    probed = probed or probe_shapes(operator, arguments)
    layouts = layouts_of(probed, operator, arguments)
    draws = operator.draws_with(arguments)
    targets = tensors_in([arguments.get(name) for name in operator.written])
    # The random stream depends on the strides of the tensor that it fills.
    if draws and any(not x.is_contiguous() and has_gaps(x) for x in targets):
        raise UnsupportedError(" on a view with gaps")

    operands: list[Any] = []

    def place(leaf: Any) -> Any:
        if type(leaf) is not Probe and not isinstance(leaf, (*SYMBOLS, torch.Generator)):
            return leaf
        operands.append(leaf)
        made = _Place(len(operands) - 1, leaf.dtype if type(leaf) is Probe else None)
        if type(leaf) is Probe and leaf.dim() in RANKS_WITH_FORMATS:
            units = [axis for axis, size in enumerate(leaf.shape) if type(size) is int and size == 1]
            made.unit_strides = {axis: place(leaf.stride(axis)) for axis in units}
        return made

    invocation = Invocation(operator, replace(arguments, place), [layout["order"] for layout in layouts])
    made = tracer.call_library(operator.reported_name, invocation, operands, layouts, draws=draws)
    if made is NotImplemented:
        raise UnsupportedError(", whose result is of a dtype or size that no graph holds")
    for target, result in zip(targets, made, strict=False):
        tracer.write(
            target, result, [x for x in tensors_in(operands) if x is not target], counts_version=operator.counts_writes
        )
    probes = dict(zip(map(id, probed.results), targets + made[len(targets) :], strict=True))
    return replace(probed.returned, lambda leaf: probes.get(id(leaf)))
