"""Calls of PyTorch's own kernels from inside a region. Its meta kernels give the shapes of their results."""

from typing import Any

import torch

from ..._core import ask_tracer
from .exits import as_ndarray, on_ndarray
from .operators import Operator
from .probes import Probe, UnsupportedError, fixed, is_symbolic, leaves, replace, tensors_in
from .symbols import SYMBOLS, is_dense

_aten = torch.ops.aten
_META = torch.device("meta")
# Their meta kernels give a GPU's layouts, or are missing. Zeros are safe to run them on.
_WITHOUT_GOOD_META = {
    "_linalg_svd",
    "_embedding_bag_forward_only",
    "_native_multi_head_attention",
    "mkldnn_rnn_layer",
    "geqrf",
    "histogram",
    "linalg_eig",
    "_fft_r2c",
    "_fft_c2c",
}
# Likewise, unless their operands are contiguous.
_FOLLOWING_STRIDES = (
    "max_pool",
    "max_unpool",
    "upsample_",
    "_upsample_",
    "convolution",
    "normal",
    "reflection_pad",
    "replication_pad",
)
# Their meta kernels take no symbols, unlike those of these twins, whose results have the same layouts.
_TWINS = {
    _aten.upsample_linear1d.default: _aten.upsample_nearest1d.default,
    _aten.upsample_bilinear2d.default: _aten.upsample_nearest2d.default,
    _aten.upsample_trilinear3d.default: _aten.upsample_nearest3d.default,
}

# The data gives the size of these results along `dim`, or else along their first axis.
_COUNTED = {
    "_unique2": (0, 2),
    "unique_dim": (0, 2),
    "unique_consecutive": (0, 2),
    "bincount": (0,),
    "repeat_interleave": (0,),
}


class _Place:
    """Stands for an operand that only the running region has."""

    def __init__(self, index: int, dtype: Any) -> None:
        self.index, self.dtype = index, dtype


class Invocation:
    """What the region calls, with ndarrays on its own memory. It gives None if a result is not as traced."""

    def __init__(self, operator: Operator, arguments: dict[str, Any], orders: list[list[int]]) -> None:
        self.operator, self.arguments, self.orders = operator, arguments, orders

    def __call__(self, *operands: Any) -> Any:
        def fill(leaf: Any) -> Any:
            if type(leaf) is not _Place:
                return leaf
            return operands[leaf.index] if leaf.dtype is None else on_ndarray(operands[leaf.index], leaf.dtype)

        operator, arguments = self.operator, replace(self.arguments, fill)
        # It works on copies, so that the interpreter finds the tensors as they were if it raises.
        arguments |= {name: _copied(arguments[name]) for name in operator.written if name in arguments}
        with torch._C._DisableAutocast():
            # Called in this way, its warnings go through `warnings`.
            returned = torch._C._disabled_torch_function_impl(operator.overload, (), (), arguments)
        results = _results(operator, arguments, returned)
        is_as_traced = len(results) == len(self.orders) and (
            operator.draws
            or all(x.permute(order).is_contiguous() for x, order in zip(results, self.orders, strict=True))
        )
        return [as_ndarray(x.resolve_conj()) for x in results] if is_as_traced else None


def _copied(value: Any) -> Any:
    return replace(value, lambda leaf: leaf if leaf is None else leaf.clone())


def _results(operator: Operator, arguments: dict[str, Any], returned: Any) -> list[Any]:
    """The tensors that it has written to, and then its other results."""
    written = tensors_in([arguments.get(name) for name in operator.written])
    return written + [x for x in tensors_in(returned) if all(x is not other for other in written)]


def _needs_real_rehearsal(operator: Operator, arguments: dict[str, Any]) -> bool:
    if operator.name.startswith(_FOLLOWING_STRIDES):
        return not all(x.is_contiguous() for x in tensors_in(arguments))
    return operator.name in _WITHOUT_GOOD_META


def _rehearse(operator: Operator, arguments: dict[str, Any], device: Any = _META) -> tuple[Any, list[Any]]:
    """What it returns on made-up tensors, and its results."""

    def make_up(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return None if isinstance(value, torch.Generator) else value
        if device is _META:
            return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=_META)
        span = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(value.shape, value.stride(), strict=True))
        return torch.zeros(span, dtype=value.dtype).as_strided(value.shape, value.stride())

    stand_ins = replace(arguments, make_up)
    stand_ins |= {name: _copied(stand_ins[name]) for name in operator.written if name in stand_ins}
    if "device" in operator.names:
        stand_ins["device"] = device
    if "generator" in operator.names and device is not _META:
        stand_ins["generator"] = torch.Generator()
    if device is _META and operator.overload in _TWINS:
        returned = _TWINS[operator.overload](stand_ins["self"], stand_ins["output_size"])
    else:
        returned = operator.overload(**stand_ins) if operator.result_count else None
    results = _results(operator, stand_ins, returned)
    read = tensors_in({name: value for name, value in stand_ins.items() if name not in operator.written})
    if any(torch._C._is_alias_of(result, x) for result in results for x in read):
        raise UnsupportedError(", which may give a view")
    return returned, results


def _order(tensor: Any) -> list[int]:
    """The axes, from the slowest in memory to the fastest."""
    axes = list(range(tensor.dim()))
    return axes if tensor.is_contiguous() else sorted(axes, key=tensor.stride, reverse=True)


def _has_gaps(tensor: Any) -> bool:
    return not (tensor.numel() == 0 or is_dense(tensor.shape, tensor.stride(), _order(tensor)[::-1]))


def _layout(result: Any) -> dict[str, Any]:
    if result.is_conj() or result.layout != torch.strided or _has_gaps(result):
        raise UnsupportedError(", whose result is not a plain dense tensor")
    return {"dtype": result.dtype, "size": list(result.shape), "order": _order(result)}


def _mark_counted(layouts: list[dict[str, Any]], counted: tuple[int, ...], arguments: dict[str, Any]) -> None:
    values, *counts = (layouts[position] for position in counted)
    axis = (arguments.get("dim") or 0) % len(values["size"])
    values["size"][axis] = -1
    values["order"].sort(key=lambda each: each != axis)
    for layout in counts:
        if layout["size"] != [0]:  # Else it has not been asked for.
            layout["size"][0] = -1


def call_library(operator: Operator, arguments: dict[str, Any]) -> Any:
    if operator.gives_view or operator.changes_layout or operator.writes_secretly:
        raise UnsupportedError(" with these arguments")
    is_counted = operator.has_unknown_shape and not operator.outs and operator.name in _COUNTED
    if operator.has_unknown_shape and not is_counted:
        raise UnsupportedError(", whose result has a size or value that only the data can give")
    try:
        is_real = is_counted or _needs_real_rehearsal(operator, arguments)
        returned, results = _rehearse(operator, fixed(arguments), "cpu") if is_real else _rehearse(operator, arguments)
    except NotImplementedError:
        raise UnsupportedError(
            f", since `{operator.name}` has no meta kernel to give the shape of its result"
        ) from None
    except Exception:
        if not is_symbolic(arguments):
            raise
        returned, results = _rehearse(operator, fixed(arguments))
    if any(not isinstance(x, torch.Tensor | None) for x in leaves(returned)):
        raise UnsupportedError(", which gives a Python value")
    targets = tensors_in([arguments.get(name) for name in operator.written])
    # The stream of a draw depends on the strides that it fills.
    if operator.draws and any(not x.is_contiguous() and _has_gaps(x) for x in targets):
        raise UnsupportedError(" on a view with gaps")

    operands: list[Any] = []

    def place(leaf: Any) -> Any:
        if type(leaf) is not Probe and not isinstance(leaf, (*SYMBOLS, torch.Generator)):
            return leaf
        operands.append(leaf)
        return _Place(len(operands) - 1, leaf.dtype if type(leaf) is Probe else None)

    layouts = [_layout(x) for x in results]
    if is_counted:
        _mark_counted(layouts, _COUNTED[operator.name], arguments)
    invocation = Invocation(operator, replace(arguments, place), [layout["order"] for layout in layouts])
    name = f"aten.{operator.name}" if operator.is_builtin else operator.name.replace("::", ".")
    made = ask_tracer("call", name, invocation, operands, layouts, operator.draws)
    if made is NotImplemented:
        raise UnsupportedError(", whose result is of a dtype or size that no graph holds")
    for target, result in zip(targets, made, strict=False):
        ask_tracer(
            "write", target, result, [x for x in tensors_in(operands) if x is not target], operator.counts_writes
        )
    probes = dict(zip(map(id, results), targets + made[len(targets) :], strict=True))
    return replace(returned, lambda leaf: probes.get(id(leaf)))
