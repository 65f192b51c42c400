"""Runs a function of PyTorch on probes, and finds a way to trace each operator that reaches the dispatcher.

The first of these that applies is used: a rule in `ops/torch/`, one of suture's decompositions, the operator's
functional form followed by a write, PyTorch's own decomposition, and a library call.
"""

from collections.abc import Callable
from typing import Any

import torch

from .._core import tracer
from .._prelude.tensors.modes import CPU_AUTOCAST, in_modes
from .autocast import as_cached
from .decompositions import DECOMPOSITIONS, from_constant
from .delegation import is_faster_in_library
from .library import call_library
from .operators import Operator, describe
from .probes import Ndarray, Probe, UnsupportedError, fixed, is_symbolic, leaves, replace, tensors_in
from .shape_probing import probe_composite_shapes
from .symbols import SYMBOLS

NATIVE = frozenset(tracer.native_operators())
_core = torch._C
_GET_ITEM, _SET_ITEM = _core.TensorBase.__getitem__, _core.TensorBase.__setitem__
# The parts of PyTorch that take no symbols use these operators to ask a symbolic tensor for its layout.
_PLAIN_SIZES = {
    torch.ops.aten.size.default: lambda probe: probe.shape,
    torch.ops.aten.stride.default: lambda probe: probe.stride(),
}
_INDICES = torch.int64, torch.int32
_FUSED_UPDATES = (torch._fused_adagrad_, torch._fused_adam_, torch._fused_adamw_, torch._fused_sgd_)


def run(callee: Callable[..., Any], args: list[Any], kwargs: dict[str, Any], autocast: Any) -> Any:
    """`autocast` is the dtype that autocast casts to in the traced code, or None if it is off."""
    if callee is _core.TensorBase.pin_memory:
        tracer.use_handles("a pinned tensor")
    if callee in _FUSED_UPDATES and torch.SymFloat in map(type, kwargs.values()):
        return _call_fused_update(getattr(torch.ops.aten, callee.__name__), args, kwargs)
    outer = torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
    torch.set_autocast_enabled("cpu", autocast is not None)
    torch.set_autocast_dtype("cpu", autocast or outer[1])
    try:
        with _core._InferenceMode(True), _Dispatcher(autocast is not None):
            return _fixing_if_needed(lambda call: _call(callee, *call), (args, kwargs))
    finally:
        torch.set_autocast_enabled("cpu", outer[0])
        torch.set_autocast_dtype("cpu", outer[1])


def _call_fused_update(overloads: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Bypasses PyTorch's argument parser, which would specialise on each rate that a scheduler changes."""
    operator = describe(overloads.tensor_lr if type(kwargs.get("lr")) is Probe else overloads.default)
    call_library(operator, operator.bind(tuple(args), kwargs))


def _call(callee: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    if Ndarray in map(type, leaves((args, kwargs))):
        return _call_with_ndarrays(callee, args, kwargs)
    # These would specialise a symbol in order to make a real tensor of it.
    if callee in (torch.tensor, torch.as_tensor) and len(args) == 1 and isinstance(args[0], SYMBOLS):
        return torch.full((), args[0], **kwargs)
    if callee is _GET_ITEM or callee is _SET_ITEM:
        args = [*_select_symbols(args[0], args[1]), *args[2:]]
    if callee is _SET_ITEM and isinstance(args[-1], SYMBOLS):
        return callee(*args[:-1], torch.full((), args[-1], dtype=args[0].dtype))
    return callee(*args, **kwargs)


def _call_with_ndarrays(callee: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    first, *others = replace(args, lambda leaf: leaf.probe if type(leaf) is Ndarray else leaf)
    is_conversion = callee in (torch.tensor, torch.as_tensor) and not others and kwargs.keys() <= {"dtype", "device"}
    if is_conversion and type(args[0]) is Ndarray:
        return first.to(**kwargs, copy=callee is torch.tensor) if kwargs or callee is torch.tensor else first
    if callee in (_GET_ITEM, _SET_ITEM) and type(args[1]) is not list and Ndarray not in map(type, leaves(args[2:])):
        indices = [leaf.probe for leaf in leaves(args[1]) if type(leaf) is Ndarray]
        if all(index.dim() and index.dtype in (torch.int64, torch.int32, torch.bool) for index in indices):
            return _call(callee, [first, *others], kwargs)
    raise UnsupportedError(" on an ndarray")


def _select_symbols(tensor: Any, index: Any) -> tuple[Any, Any]:
    """Applies the integer indices that are not constants, and returns the view and the rest of the index."""

    def is_position(item: Any) -> bool:
        return isinstance(item, torch.SymInt) or (type(item) is Probe and not item.dim() and item.dtype in _INDICES)

    def axes(item: Any) -> int:
        is_mask = type(item) is Probe and item.dtype in (torch.bool, torch.uint8)
        return item.dim() if is_mask else int(item is not None and type(item) is not bool)

    items = list(index) if type(index) is tuple else [index]
    if not any(map(is_position, items)) or any(
        type(item) is list and type(leaves(item or [0])[0]) is bool for item in items
    ):
        return tensor, index
    for at in reversed(range(len(items))):
        if is_position(items[at]):
            from_end = any(item is ... for item in items[:at])
            axis = -sum(map(axes, items[at:])) if from_end else sum(map(axes, items[:at]))
            position = items.pop(at)
            tensor = tensor.select(axis, position.item() if type(position) is Probe else position)
    return tensor, tuple(items) or ...


def _is_about_symbols(error: RuntimeError) -> bool:
    return "symbolic" in str(error) or "SymInt" in str(error)


def _may_stay_whole(operator: Operator, arguments: dict[str, Any]) -> bool:
    """Whether a composite operator can be one library call, in case decomposing it would specialise its sizes."""
    if operator.written or operator.gives_view or operator.writes_secretly or operator.has_unknown_shape:
        return False
    if not operator.is_builtin or operator.draws_with(arguments) or not is_symbolic(arguments):
        return False
    # The operator may read indices or lengths, whose values shape probing does not have.
    return not any(x.dtype in _INDICES or tracer.is_tracked(x) for x in tensors_in(arguments))


def _fixing_if_needed(attempt: Callable[[Any], Any], arguments: Any) -> Any:
    try:
        return attempt(arguments)
    except RuntimeError as error:
        if not _is_about_symbols(error):
            raise
        if not is_symbolic(arguments) or tracer.has_had_effects():
            raise UnsupportedError(" with symbolic sizes") from None
    return attempt(fixed(arguments))


def _require_cpu(arguments: dict[str, Any]) -> None:
    device, layout = arguments.get("device"), arguments.get("layout")
    if layout not in (None, torch.strided):
        raise UnsupportedError(" for a sparse tensor")
    if arguments.get("pin_memory"):
        tracer.use_handles("a pinned tensor")
    if device is not None and (device.type != "cpu" or device.index is not None):
        tracer.use_handles(f"a tensor on the device `{device}`")


class _Dispatcher:
    """This dispatch mode traces each operator. Deriving it from PyTorch's class would import Dynamo."""

    def __init__(self, autocasts: bool, *, fixes_sizes: bool = True) -> None:
        self.autocasts, self.fixes_sizes = autocasts, fixes_sizes

    def __enter__(self) -> None:
        _core._push_on_torch_dispatch_stack(self)

    def __exit__(self, *error: Any) -> None:
        _core._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(self, overload: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (ask := _PLAIN_SIZES.get(overload)) is not None:
            if not self.fixes_sizes and not tracer.has_had_effects():
                raise RuntimeError("a plain size was asked of a symbolic tensor")
            return fixed(ask(args[0]))
        operator = describe(overload)
        arguments = operator.bind(args, kwargs or {})
        _require_cpu(arguments)
        if any(type(tensor) is not Probe for tensor in tensors_in(arguments)):
            arguments = replace(arguments, self._lift)
        if self.autocasts and operator.is_autocast:
            arguments = replace(arguments, as_cached)
        result = self._trace(operator, arguments)
        if self.autocasts and overload is torch.ops.aten._to_copy.default:
            result.cast_from = arguments["self"]
        return result

    def _lift(self, value: Any) -> Any:
        """Turns a real tensor into a probe. PyTorch makes such tensors of the numbers and lists among the arguments."""
        if type(value) is Probe or not isinstance(value, torch.Tensor):
            return value
        _require_cpu({"device": value.device, "layout": value.layout})
        if value.requires_grad or not value.is_contiguous():
            raise UnsupportedError(", which uses a tensor of its own")
        items = value.flatten().tolist()
        with _Dispatcher(False):
            made = from_constant(items, value.shape, value.dtype)
        return call_library(describe(torch.ops.aten.clone.default), {"self": value}) if made is None else made

    def _trace(self, operator: Operator, arguments: dict[str, Any]) -> Any:
        if self.autocasts and operator.has_autocast_parts and not operator.is_composite:
            with in_modes({CPU_AUTOCAST: True}):
                return call_library(operator, arguments)
        if not operator.outs and is_faster_in_library(operator.name, arguments):
            return call_library(operator, arguments)
        result = NotImplemented if operator.outs else self._trace_natively(operator, arguments)
        if result is not NotImplemented:
            return result
        # A composite in-place operator may refuse what its functional form allows, or write twice.
        if (functional := operator.functional) is not None and (operator.outs or not operator.is_composite):
            return self._trace_and_write(operator, functional, arguments)
        autocasts = self.autocasts and not operator.is_autocast
        # A kernel that is written in Python may read state that no guard sees, so the region calls it each time.
        if operator.is_composite and not operator.has_python_kernel():
            try:
                return self._decompose(operator, arguments, autocasts)
            except Exception:
                if tracer.has_had_effects():
                    raise
        if autocasts and (operator.is_composite or not operator.is_builtin):
            raise UnsupportedError(" under autocast")
        if operator.imitates and tracer.is_tracked(arguments["self"]):
            with _Dispatcher(False):  # The operator reads only the layout of `self`, so no gradient flows there.
                arguments = arguments | {"self": torch.empty_like(arguments["self"])}
        return call_library(operator, arguments)

    def _trace_natively(self, operator: Operator, given: dict[str, Any]) -> Any:
        arguments = operator.defaults | given
        # If an overload's own rule gives up, the general rule must not be tried, since it would ignore an argument.
        key = next((key for key in operator.keys if key in NATIVE or key in DECOMPOSITIONS), None)
        if key in NATIVE and (results := tracer.lower(key, arguments)) is not NotImplemented:
            return arguments["self"] if operator.written else operator.pack(results)
        if key not in DECOMPOSITIONS:
            return NotImplemented
        with _Dispatcher(False):
            return DECOMPOSITIONS[key](**arguments)

    def _trace_and_write(self, operator: Operator, functional: Operator, arguments: dict[str, Any]) -> Any:
        inputs = {name: value for name, value in arguments.items() if name not in operator.outs}
        targets = tensors_in([arguments[name] for name in operator.written])
        results = tensors_in(self._trace(functional, inputs))
        # Some operators compute in the dtype of `out=`.
        if operator.outs and [x.dtype for x in results] != [x.dtype for x in targets]:
            raise UnsupportedError(" with an `out=` of another dtype")
        for target, result in zip(targets, results, strict=True):
            tracer.write(target, result, [x for x in tensors_in(inputs) if x is not target], counts_version=True)
        return operator.pack(targets)

    def _decompose(self, operator: Operator, arguments: dict[str, Any], autocasts: bool) -> Any:
        if not autocasts and _may_stay_whole(operator, arguments):
            result = self._keep_symbols(operator, arguments)
            if result is not NotImplemented:
                return result
        with _core._RestorePythonTLSSnapshot(), _Dispatcher(autocasts):
            torch.set_autocast_enabled("cpu", autocasts)
            return _fixing_if_needed(operator.decompose, arguments)

    def _keep_symbols(self, operator: Operator, arguments: dict[str, Any]) -> Any:
        """Decomposes a composite operator if that needs no plain size, and otherwise makes it one library call."""
        is_unrolled = operator.is_recurrent and is_symbolic(arguments["input"].shape[int(arguments["batch_first"])])
        if not is_unrolled:
            try:
                with _core._RestorePythonTLSSnapshot(), _Dispatcher(False, fixes_sizes=False):
                    torch.set_autocast_enabled("cpu", False)
                    return operator.decompose(arguments)
            except RuntimeError as error:
                if not _is_about_symbols(error):
                    raise
                if tracer.has_had_effects():
                    raise UnsupportedError(" with symbolic sizes") from None
        probed = probe_composite_shapes(operator, arguments)
        try:
            return NotImplemented if probed is None else call_library(operator, arguments, probed)
        except UnsupportedError:  # Its parts may give what a library call cannot, such as a tensor with gaps.
            return NotImplemented
